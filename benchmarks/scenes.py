"""Scenes made of real frames of wood, laid on real photographs of other things."""

from collections.abc import Iterator
from pathlib import Path

import cv2
import numpy as np

from benchmarks.common import Labelled
from ovalis.geometry import Ellipses
from ovalis.io.sets import read_set
from ovalis.lumber.edges import survey
from ovalis.pixels import to_rgb

SIZE = np.array([1600, 1200])
TABLES = ("washers/val", "nothing/concrete", "nothing/fabric", "kinds/coins", "nothing/textures")
LAYOUTS = {
    "slanted": ([(0.5, 0.5)], (1.0, 1.6)),
    "small": ([(0.35, 0.6)], (0.45, 0.7)),
    "several": ([(0.24, 0.28), (0.76, 0.3), (0.5, 0.75)], (0.6, 0.8)),
}
"""Each board's place as shares of the picture, and the range of its enlargement."""


def wood_only(frame: Labelled) -> Labelled:
    """A frame without its belt, stretched along the board to its true proportions."""
    scan = survey(frame[0])
    left, right = int(np.median(scan.first)) + 2, int(np.median(scan.last)) - 1
    knots = frame[1].transform([[1, 0, -left], [0, 2, 0.5]])
    return cv2.resize(frame[0][:, left:right], None, fx=1, fy=2), knots


def scenes(
    data: Path, layout: str, count: int, seed: int = 11
) -> Iterator[tuple[Labelled, list[Labelled]]]:
    """Each scene with its knots, and the frames that are in it."""
    rng, frames = (
        np.random.default_rng([seed, list(LAYOUTS).index(layout)]),
        read_set(data / "knots/val"),
    )
    tables = [read_set(data / name) for name in TABLES]
    places, zooms = LAYOUTS[layout]
    for number in range(count):
        own = tables[number % len(tables)]
        scene = cv2.resize(to_rgb(own[rng.integers(len(own))].read()), SIZE.tolist())
        chosen = [frames[row] for row in rng.integers(len(frames), size=len(places))]
        alone, knots = [(image.read(), image.ellipses) for image in chosen], []
        for place, (wood, truth) in zip(places, map(wood_only, alone), strict=True):
            middle = np.divide(wood.shape[1::-1], 2)
            affine = cv2.getRotationMatrix2D(
                middle.tolist(), rng.uniform(0, 360), rng.uniform(*zooms)
            )
            affine[:, 2] += SIZE * place - middle
            cv2.warpAffine(wood, affine, SIZE.tolist(), scene, borderMode=cv2.BORDER_TRANSPARENT)
            knots.append(truth.transform(affine))
        yield (scene, Ellipses.concatenate(knots)), alone
