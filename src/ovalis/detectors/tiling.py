"""Running any network over a picture of any size in bounded memory."""

import itertools
import math

import numpy as np

from ovalis.arrays import Pixels
from ovalis.detectors.candidates import Candidates, Predict, join
from ovalis.pixels import MID_GREY, to_rgba

TILE = 1408
"""A tile has about the area of a square of this side in pixels, or less."""
_LONGEST_SIDE = 2 * TILE
_MARGIN = 96  # more than the longest object at one scale reaches from its centre
_SLACK = 8  # two tiles may disagree a little on which side of their seam a centre lies


def predict_tiled(predict: Predict, pixels: Pixels, floor: float, multiple: int) -> Candidates:
    """Each tile answers for its own part and sees a margin round it."""
    parts = []
    sides = pixels.shape[:2]
    spans = [_spans(*own, multiple) for own in zip(sides, _grid(*sides), strict=True)]
    for (top, bottom), (left, right) in itertools.product(*spans):
        x, y = max(0, left - _MARGIN), max(0, top - _MARGIN)
        tile = _padded(pixels[y : bottom + _MARGIN, x : right + _MARGIN], multiple)
        found = predict(tile, floor)
        if all(len(own) == 1 for own in spans):
            return found
        found.params[:, :2] += (x, y)
        centres = found.params[:, :2].clip(0, np.array(pixels.shape[1::-1]) - 1)
        own = (centres >= (left - _SLACK, top - _SLACK)) & (
            centres < (right + _SLACK, bottom + _SLACK)
        )
        parts.append(found.take(own[:, 0] & own[:, 1]))
    return join(parts)


def _padded(pixels: Pixels, multiple: int) -> Pixels:
    """RGBA, with grey below and to the right up to the next multiples."""
    height, width = pixels.shape[:2]
    tile = np.empty((height + -height % multiple, width + -width % multiple, 4), np.uint8)
    tile[height:], tile[:, width:] = MID_GREY, MID_GREY
    to_rgba(pixels, out=tile[:height, :width])
    return tile


def _grid(height: int, width: int) -> tuple[int, int]:
    """The numbers of rows and columns of tiles that spend the least on margins."""

    def with_margins(side: int, count: int) -> int:
        return side + 2 * _MARGIN * (count - 1)

    def fewest(side: int, longest: float) -> int:
        return max(1, math.ceil((side - 2 * _MARGIN) / (longest - 2 * _MARGIN)))

    grids = [
        (fewest(height, TILE**2 * columns / with_margins(width, columns)), columns)
        for columns in range(fewest(width, _LONGEST_SIDE), fewest(width, TILE) + 1)
    ]
    return min(grids, key=lambda grid: with_margins(height, grid[0]) * with_margins(width, grid[1]))


def _spans(side: int, count: int, multiple: int) -> list[tuple[int, int]]:
    step = math.ceil(side / count / multiple) * multiple
    return [(start, min(side, start + step)) for start in range(0, side, step)]
