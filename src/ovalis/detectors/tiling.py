"""Running any network over a picture of any size in bounded memory."""

import itertools
import math

import numpy as np

from ovalis.arrays import Pixels
from ovalis.detectors.candidates import Candidates, Predict, join
from ovalis.pixels import MID_GREY, to_rgba

TILE = 1408
_MARGIN = 96  # more than the longest object at one scale reaches from its centre
_SLACK = 8  # two tiles may disagree a little on which side of their seam a centre lies


def predict_tiled(predict: Predict, pixels: Pixels, floor: float, multiple: int) -> Candidates:
    """Each tile answers for its own part and sees a margin round it."""
    parts = []
    spans = [_spans(side, multiple) for side in pixels.shape[:2]]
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


def _spans(side: int, multiple: int) -> list[tuple[int, int]]:
    count = max(1, math.ceil((side - 2 * _MARGIN) / (TILE - 2 * _MARGIN)))
    step = math.ceil(side / count / multiple) * multiple
    return [(start, min(side, start + step)) for start in range(0, side, step)]
