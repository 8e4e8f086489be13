"""The knot models on other views of the same frames, and their speed beside YOLO11n-OBB.

The speed part needs YOLO_ONNX, the path of that network exported for 224x640.
"""

import os
from collections.abc import Callable, Iterator
from functools import partial
from pathlib import Path

import cv2
import numpy as np

import ovalis
from benchmarks.blemishes import MAKERS, blemished_frames
from benchmarks.common import (
    Labelled,
    blind,
    load,
    median_time,
    milliseconds,
    run_parts,
    stretched,
    table,
)
from benchmarks.scenes import scenes
from ovalis.detectors.board_finder import BELT_COLOUR
from ovalis.detectors.runtime import Network
from ovalis.evaluation import score
from ovalis.geometry import Ellipses
from ovalis.geometry.gaussian import TRANSPOSE
from ovalis.geometry.outline import visible_parts
from ovalis.pixels import to_grey

MODELS = ("knots", "knots-rcnn")
NEAR = 10  # px beyond a knot's long radius, within which a blemish counts as reported
LARGE = 44  # px across; about one knot in seven is larger
STRIP = 270  # px, half a board's width


def columns(image: Labelled, left: int, right: int) -> Labelled:
    knots = image[1].transform([[1, 0, -left], [0, 1, 0]])
    parts, share = visible_parts(knots.params, right - left, len(image[0]))
    return image[0][:, left:right], knots.with_params(parts).with_columns(ignore=share < 0.5)[
        share > 0.01
    ]


VIEWS: dict[str, Callable[[Labelled], Labelled]] = {
    "as they are": lambda image: image,
    "turned 90°": lambda image: (cv2.transpose(image[0]), image[1].transform(TRANSPOSE)),
    "stretched 2.5x along the board": partial(stretched, x=1, y=2.5),
    "enlarged 4x": partial(stretched, x=4, y=4),
    "grey": lambda image: (cv2.cvtColor(image[0], cv2.COLOR_RGB2GRAY), image[1]),
    "background cut off": partial(columns, left=50, right=570),
    "a 224 px close-up": partial(columns, left=200, right=424),
}


def accuracy(data: Path) -> None:
    frames, board = load(data / "knots/val"), load(data / "board")
    cases = [(f"`knots/val`, {name}", frames, view) for name, view in VIEWS.items()]
    cases += [("`board`, full size", board, VIEWS["as they are"])]
    cases += [("`board`, reduced", board, partial(stretched, x=612 / 2800, y=612 / 2800))]

    def figures(
        model: str, images: list[Labelled], view: Callable[[Labelled], Labelled]
    ) -> list[float]:
        scores = score(
            [(ovalis.detect(pixels, model), truth) for pixels, truth in map(view, images)]
        )
        return [scores["f1"], scores["iou_of_hits"]]

    header = ["Frames", *(f"`{model}` {figure}" for model in MODELS for figure in ("F1", "IoU"))]
    table(
        header,
        (
            [name, *(x for model in MODELS for x in figures(model, images, view))]
            for name, images, view in cases
        ),
    )


def blemishes(data: Path) -> None:
    """How often a thing that is no knot is reported as one."""

    def rows() -> Iterator[list[object]]:
        for name, maker in MAKERS.items():
            frames = list(blemished_frames(data, maker(data)))
            counts = [
                sum(has_knot_at(ovalis.detect(pixels, model), place) for pixels, place in frames)
                for model in MODELS
            ]
            yield [name, len(frames), *counts]

    table(["Blemish", "Frames", *(f"Knots to `{model}`" for model in MODELS)], rows())


def has_knot_at(found: Ellipses, place: tuple[int, int]) -> bool:
    return bool((np.hypot(found.cx - place[0], found.cy - place[1]) < found.a + NEAR).any())


def pale_knots(data: Path) -> None:
    """Recall of the palest third of the large knots, and of the same on a narrower board."""
    large = [
        (pixels, knots[[row]])
        for pixels, knots in load(data / "knots/val")
        for row in np.flatnonzero(knots.diameter > LARGE)
    ]
    pale = sorted(large, key=paleness)[-len(large) // 3 :]
    views = {
        "As they are": VIEWS["as they are"],
        "In true proportions": partial(stretched, x=1, y=2.5),
        "The same, on a board half as wide": lambda image: stretched(ripped(image), 1, 2.5),
    }

    def recall(model: str, view: Callable[[Labelled], Labelled]) -> float:
        pairs = [(ovalis.detect(pixels, model), knot) for pixels, knot in map(view, pale)]
        return score(pairs)["recall"]

    table(
        [f"{len(pale)} large pale knots", *(f"Recall of `{model}`" for model in MODELS)],
        ([name, *(recall(model, view) for model in MODELS)] for name, view in views.items()),
    )


def paleness(image: Labelled) -> float:
    """The brightness of an image's one knot over that of the wood."""
    grey, (cx, cy, a, b, theta) = to_grey(image[0]), image[1].params[0]
    inside = cv2.ellipse(np.zeros_like(grey), ((cx, cy), (a, b), np.degrees(theta)), 1, -1)
    return float(np.median(grey[inside > 0]) / np.median(grey[:, 100:-100]))


def ripped(image: Labelled) -> Labelled:
    """A strip round the one knot, on a belt. At the working scale the knot is twice as large."""
    left = int(np.clip(image[1].cx[0] - STRIP / 2, 30, 580 - STRIP))
    pixels, knot = columns(image, left, left + STRIP)
    on_belt = cv2.copyMakeBorder(pixels, 0, 0, 30, 30, cv2.BORDER_CONSTANT, value=BELT_COLOUR)
    return on_belt, knot.transform([[1, 0, 30], [0, 1, 0]])


def photographs(data: Path) -> None:
    detector, rows = ovalis.load("knots"), []
    for layout, count in (("slanted", 60), ("small", 60), ("several", 25)):
        made = list(scenes(data, layout, count))
        whole = score([(detector(pixels), truth) for (pixels, truth), _ in made])
        alone = score([(detector(pixels), truth) for _, own in made for pixels, truth in own])
        rows.append(
            [layout, *(part[name] for name in ("recall", "precision") for part in (alone, whole))]
        )
    table(
        ["Scenes", "Recall, frames alone", "in the scene", "Precision, alone", "in the scene"], rows
    )


def speed(data: Path) -> None:
    frames, rows = load(data / "knots/val", 15), []
    for threads in (2, 1):
        cv2.setNumThreads(threads)
        network = Network(Path(os.environ["YOLO_ONNX"]), threads)
        peer = milliseconds(partial(network, np.zeros((1, 3, 224, 640), np.float32)), 100)
        ours, two_stage = (
            median_time(blind(ovalis.load(model, threads=threads)), frames) for model in MODELS
        )
        rows.append(
            [threads, f"{ours:.2f}", f"{two_stage:.2f}", f"{peer:.2f}", f"{peer / ours:.1f}x"]
        )
    table(
        ["Threads", "`knots`, ms", "`knots-rcnn`", "YOLO11n-OBB network alone", "`knots` ahead by"],
        rows,
    )


if __name__ == "__main__":
    run_parts(__doc__, accuracy, blemishes, pale_knots, photographs, speed)
