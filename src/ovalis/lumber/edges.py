"""Telling the board from the belt, and where its two edges lie on each scan line."""

from dataclasses import dataclass

import cv2
import numpy as np

from ovalis.arrays import Array, Bools, Ints, Pixels
from ovalis.detectors.board_view import grain_contrast
from ovalis.errors import OvalisError
from ovalis.jit import kernel
from ovalis.pixels import resize, to_8_bit, to_grey

_THUMBNAIL = 256
_NO_BOARD = "no board can be told from the background"


@dataclass(frozen=True)
class Scan:
    """A scan in which each row is one scan line, so the board runs downward."""

    grey: Pixels
    """8-bit."""
    horizontal: bool
    """Whether the board runs left to right in the original, which is then this transposed."""
    threshold: float
    """The grey level between board and belt."""
    polarity: int
    """1 if the board is the brighter, -1 if the belt is."""
    first: Ints
    last: Ints
    """The board's first and last pixel on each line."""
    on_board: Bools
    has_belt: bool


def survey(pixels: Pixels) -> Scan:
    grey = to_grey(pixels)
    if min(grey.shape) < 16:
        raise OvalisError(_NO_BOARD)
    known_range = grey.dtype == np.uint8
    brightest, grey = float(grey.max()), to_8_bit(grey)
    small = resize(grey, *(min(_THUMBNAIL, side) for side in grey.shape[::-1]))
    least_step = 12 * 255 / max(brightest, 1) if known_range else 12
    if (belt := _tell_belt(small, least_step)) is None:
        contrast = grain_contrast(cv2.resize(grey, (128, 128), interpolation=cv2.INTER_NEAREST))
        if 1 / 1.3 < contrast < 1.3 or small.mean() < 4 * least_step:
            raise OvalisError(_NO_BOARD)
        horizontal, threshold, polarity = contrast < 1, -1.0, 1  # wood from edge to edge
    else:
        threshold, polarity = belt
        horizontal = _runs_horizontally((small - threshold) * polarity > 0, grey.shape)
    lines = cv2.transpose(grey) if horizontal else grey
    edges = np.empty((2, len(lines)), np.intp)
    _find_edges(lines, threshold, polarity, edges)
    widths = edges[1] - edges[0] + 1
    usual = np.quantile(widths, 0.95)
    wide = np.flatnonzero(widths > 0.5 * usual)
    if usual < max(8, 0.02 * lines.shape[1]) or len(wide) < 0.1 * len(lines):
        raise OvalisError(_NO_BOARD)
    # From the first to the last stretch that is too long to be debris.
    runs = np.split(wide, np.flatnonzero(np.diff(wide) > 1) + 1)
    runs = [run for run in runs if len(run) >= 0.015 * max(map(len, runs))]
    on_board = np.zeros(len(lines), bool)
    on_board[runs[0][0] : runs[-1][-1] + 1] = True
    return Scan(
        lines, horizontal, threshold, polarity, edges[0], edges[1], on_board, belt is not None
    )


def _tell_belt(small: Pixels, least_step: float) -> tuple[float, int] | None:
    """The dividing grey level, and 1 if the board is the brighter; None if there is no belt."""
    level = cv2.threshold(small, 0, 255, cv2.THRESH_OTSU)[0]
    bright = small > level
    if bright.all() or not bright.any():
        return None
    rim = np.concatenate([bright[0], bright[-1], bright[:, 0], bright[:, -1]]).mean()
    polarity = 1 if rim <= bright.mean() else -1
    belt, board = small[bright != (polarity > 0)], small[bright == (polarity > 0)]
    step = float(np.median(board)) - float(np.median(belt))
    unevenness = 1.48 * np.median(np.abs(belt - np.median(belt)))
    if abs(step) < max(least_step, 5 * unevenness, 0.17 * np.median(board)):
        return None
    return float(np.median(belt) + (0.35 if polarity > 0 else 0.5) * step), polarity


def _runs_horizontally(board: Bools, shape: tuple[int, ...]) -> bool:
    """A board leaves the picture at its ends; if it does not, it is longer than wide."""
    sideways = (board[:, 0].sum() + board[:, -1].sum()) / board.sum(axis=0).max()
    upright = (board[0].sum() + board[-1].sum()) / board.sum(axis=1).max()
    if abs(sideways - upright) > 1.4:
        return bool(sideways > upright)
    across, down = (board.mean(axis=axis).max() * shape[axis] for axis in (1, 0))
    return bool(across > down)


@kernel
def _find_edges(lines: Array, threshold: float, polarity: int, edges: Ints) -> None:
    """Each line's run with the most board and least belt, which bridges cracks and skips debris."""
    level = np.int32(threshold)
    for row in range(len(lines)):
        line, best, total, start, first, last = lines[row], 0, 0, 0, 0, -1
        for x in range(len(line)):
            total += 1 if (line[x] - level) * polarity > 0 else -1
            if total <= 0:
                total, start = 0, x + 1
            elif total > best:
                best, first, last = total, start, x
        edges[0, row], edges[1, row] = first, last
