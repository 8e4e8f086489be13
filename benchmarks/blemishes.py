"""Things that are no knots, laid on clear frames of `knots/val`.

None is made as those in training are: they are cut from photographs that `knots` has not seen, or
drawn flat. Each maker gives a square RGB patch of factors on the wood's colour.
"""

from collections.abc import Callable, Iterator, Sequence
from pathlib import Path
from typing import TypeVar

import cv2
import numpy as np
from numpy.random import Generator

from ovalis.arrays import Array, Pixels
from ovalis.io.sets import read_set
from ovalis.pixels import resize, to_grey, to_rgb

SIDE = 96  # px, of a patch
BARK_SWATCHES = range(7, 12)  # in `nothing/textures`
WOOD = np.array([215, 180, 130])  # the frames' usual colour
DISTANCE = np.hypot(*(np.indices((SIDE, SIDE)) * 2 / (SIDE - 1) - 1))[..., None]
Maker = Callable[[Generator], Array]
Thing = TypeVar("Thing")


def photographed_holes(data: Path) -> Maker:
    """The dark holes of `holes`, each picture as often as any other."""
    groups = []
    for image in read_set(data / "holes"):
        grey, own = to_grey(image.read()), []
        for cx, cy, a, _, _ in image.ellipses[image.ellipses.b > 4].params:
            cut = resize(cv2.getRectSubPix(grey, (round(3 * a),) * 2, (cx, cy)), SIDE, SIDE)
            patch = cut[..., None] / max(1, np.median(cut[DISTANCE[..., 0] > 0.8]))
            if patch[DISTANCE < 0.5].mean() < 0.5:
                own.append(faded_out(patch))
        groups += [own] if own else []
    return lambda rng: one_of(one_of(groups, rng), rng)


def photographed_print(data: Path) -> Maker:
    """Dark marks on a bright ground in `nothing/fabric`: rulers' numbers, brands and arrows."""
    patches, rng = [], np.random.default_rng(0)
    for image in read_set(data / "nothing/fabric"):
        pixels = to_rgb(image.read())
        ground = cv2.morphologyEx(pixels, cv2.MORPH_CLOSE, np.ones((21, 21), np.uint8))
        for top, left in rng.integers(0, np.subtract(pixels.shape[:2], 48), (150, 2)):
            window = np.s_[top : top + 48, left : left + 48]
            patch = cv2.resize(pixels[window] / (ground[window] + 1.0), (SIDE, SIDE))
            if ground[window].min() > 110 and patch[DISTANCE[..., 0] < 0.6].mean() < 0.8:
                patches.append(faded_out(patch))
    return lambda rng: one_of(patches, rng)


def photographed_bark(data: Path) -> Maker:
    """Swatches of bark, cut to uneven polygons."""
    images = read_set(data / "nothing/textures")
    swatches = [resize(to_rgb(images[row].read()), SIDE, SIDE) for row in BARK_SWATCHES]

    def make(rng: Generator) -> Array:
        turns = np.linspace(0, 2 * np.pi, 18, endpoint=False)
        corners = np.column_stack([rng.uniform(0.4, 1) * np.cos(turns), np.sin(turns)])
        corners = (1 + corners * rng.uniform(0.65, 1, (18, 1))) * SIDE / 2
        mask = cv2.fillPoly(np.zeros((SIDE, SIDE), np.uint8), [corners.astype(np.int32)], 1)
        return np.where(mask[..., None], one_of(swatches, rng) * rng.uniform(0.45, 1) / WOOD, 1)

    return make


def flat_discs(data: Path) -> Maker:
    """Black or blue, as a paint program draws them."""
    colours = [(12, 12, 12), (35, 30, 28), (25, 35, 110)]
    return lambda rng: np.where(DISTANCE < 0.67, one_of(colours, rng) / WOOD, 1)


MAKERS = {
    "Photographed holes": photographed_holes,
    "Photographed print": photographed_print,
    "Photographed bark": photographed_bark,
    "Flat discs": flat_discs,
}


def one_of(things: Sequence[Thing], rng: Generator) -> Thing:
    return things[rng.integers(len(things))]


def faded_out(patch: Array) -> Array:
    return 1 + (patch - 1) * ((1 - DISTANCE) * 5).clip(0, 1)


def blemished_frames(data: Path, make: Maker) -> Iterator[tuple[Pixels, tuple[int, int]]]:
    """Frames with a patch 8 to 35 mm across, and its centre. Every other one is in true proportions."""
    rng = np.random.default_rng(5)
    clear = [image for image in read_set(data / "knots/val") if not len(image.ellipses)]
    for number, image in enumerate(clear):
        stretch = 2.5 if number % 2 else 1
        pixels = cv2.resize(image.read(), None, fx=1, fy=stretch)
        half_width = round(np.exp(rng.uniform(np.log(15), np.log(64))))
        half_height = round(half_width * stretch / 2.5)
        x, y = int(rng.integers(150, 460)), int(rng.integers(70, len(pixels) - 70))
        window = pixels[y - half_height : y + half_height, x - half_width : x + half_width]
        patch = np.broadcast_to(make(rng), (SIDE, SIDE, 3)).astype(np.float32)
        patch = cv2.resize(patch, window.shape[1::-1], interpolation=cv2.INTER_AREA)
        window[:] = (window * patch).clip(0, 255)
        yield pixels, (x, y)
