"""Telling the board from the belt, and where its two edges lie on each scan line."""

from dataclasses import dataclass

import cv2
import numpy as np

from ovalis.arrays import Array, Bools, Ints, Pixels
from ovalis.detectors.board_view import grain_contrast, thumbnail, view_board
from ovalis.errors import OvalisError
from ovalis.fitting.numerics import MAD_TO_SIGMA
from ovalis.jit import kernel
from ovalis.pixels import resize, to_8_bit, to_grey

# All are empirical, from sawmill frames and rendered scans.
_SMALLEST_SCAN = 16  # px on a side
_REDUCED_SIDE = 256  # px at most, of the copy in which the belt is sought
_LEAST_STEP = 12  # grey levels between board and belt
_LEAST_STEP_SIGMAS = 5  # the same, in standard deviations of the belt
_LEAST_STEP_SHARE = 0.17  # the same, as a share of the board's brightness
_DARK_BELT_LEVEL = 0.35  # the threshold's place from belt to board; low, to keep dark wood
_BRIGHT_BELT_LEVEL = 0.5
_LEAST_GRAIN_CONTRAST = 1.3  # for a picture with no belt to count as wood
_LEAST_WOOD_STEPS = 4  # and its least mean brightness, in least steps
_USUAL_WIDTH_QUANTILE = 0.95  # of the lines' widths
_WIDE_LINE = 0.5  # of the usual width, from which a line holds board
_NARROWEST_PX = 8
_NARROWEST_SHARE = 0.02  # of the scan's width
_SHORTEST_SHARE = 0.1  # of the scan's lines
_DEBRIS_SHARE = 0.015  # of the longest run of wide lines; a shorter run is debris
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
    """For each line, whether it lies between the board's two ends."""
    has_belt: bool


def survey(pixels: Pixels) -> Scan:
    """Find the board in a raw scan. Raises `OvalisError` if there is none."""
    grey = to_grey(pixels)
    if min(grey.shape) < _SMALLEST_SCAN:
        raise OvalisError(_NO_BOARD)
    known_range = grey.dtype == np.uint8
    brightest, grey = float(grey.max()), to_8_bit(grey)
    small = resize(grey, *(min(_REDUCED_SIDE, side) for side in grey.shape[::-1]))
    least_step = _LEAST_STEP * 255 / max(brightest, 1) if known_range else _LEAST_STEP
    if (belt := _tell_belt(small, least_step)) is None:
        contrast = grain_contrast(thumbnail(grey))
        has_grain = max(contrast, 1 / contrast) >= _LEAST_GRAIN_CONTRAST
        if not has_grain or small.mean() < _LEAST_WOOD_STEPS * least_step:
            raise OvalisError(_NO_BOARD)
    threshold, polarity = belt or (-1.0, 1)  # with no belt, every pixel is wood
    horizontal = view_board(grey).horizontal
    lines = cv2.transpose(grey) if horizontal else grey
    first, last = np.empty((2, len(lines)), np.intp)
    _find_edges(lines, threshold, polarity, first, last)
    on_board = _lines_on_board(last - first + 1, lines.shape[1])
    return Scan(lines, horizontal, threshold, polarity, first, last, on_board, belt is not None)


def _lines_on_board(widths: Ints, scan_width: int) -> Bools:
    """Mark the lines from the first to the last run of wide ones that is too long to be debris."""
    usual = np.quantile(widths, _USUAL_WIDTH_QUANTILE)
    wide = np.flatnonzero(widths > _WIDE_LINE * usual)
    too_narrow = usual < max(_NARROWEST_PX, _NARROWEST_SHARE * scan_width)
    if too_narrow or len(wide) < _SHORTEST_SHARE * len(widths):
        raise OvalisError(_NO_BOARD)
    runs = np.split(wide, np.flatnonzero(np.diff(wide) > 1) + 1)
    runs = [run for run in runs if len(run) >= _DEBRIS_SHARE * max(map(len, runs))]
    on_board = np.zeros(len(widths), bool)
    on_board[runs[0][0] : runs[-1][-1] + 1] = True
    return on_board


def _tell_belt(small: Pixels, least_step: float) -> tuple[float, int] | None:
    """The dividing grey level, and 1 if the board is the brighter; None if there is no belt."""
    level = cv2.threshold(small, 0, 255, cv2.THRESH_OTSU)[0]
    bright = small > level
    if bright.all() or not bright.any():
        return None
    # The belt is the side that is commoner on the picture's rim than in the whole.
    rim = np.concatenate([bright[0], bright[-1], bright[:, 0], bright[:, -1]]).mean()
    polarity = 1 if rim <= bright.mean() else -1
    belt, board = small[bright != (polarity > 0)], small[bright == (polarity > 0)]
    step = float(np.median(board)) - float(np.median(belt))
    unevenness = MAD_TO_SIGMA * np.median(np.abs(belt - np.median(belt)))
    if abs(step) < max(
        least_step, _LEAST_STEP_SIGMAS * unevenness, _LEAST_STEP_SHARE * np.median(board)
    ):
        return None
    place = _DARK_BELT_LEVEL if polarity > 0 else _BRIGHT_BELT_LEVEL
    return float(np.median(belt) + place * step), polarity


@kernel
def _find_edges(lines: Array, threshold: float, polarity: int, firsts: Ints, lasts: Ints) -> None:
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
        firsts[row], lasts[row] = first, last
