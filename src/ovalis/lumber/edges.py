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
_SAME_WIDTH_SHARE = 0.015  # lines that differ by less have the same width
_SAME_WIDTH_PX = 3
_FEWEST_UNBROKEN = 0.15  # the share of lines with no gap, from which only those tell the width
_ABRUPT_LINES = 8  # a board does not widen within so few lines, but a patch beside it begins so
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
    crowded: Bools
    """For each line, whether something bright on the belt hid an edge, which was then inferred."""


def survey(pixels: Pixels, horizontal: bool | None = None) -> Scan:
    """Find the board in a raw scan, and its direction unless given. Raises if there is none."""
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
    horizontal = view_board(grey).horizontal if horizontal is None else horizontal
    lines = cv2.transpose(grey) if horizontal else grey
    first, last, gaps = np.empty((3, len(lines)), np.intp)
    _find_edges(lines, threshold, polarity, first, last, gaps)
    on_board = _lines_on_board(last - first + 1, lines.shape[1])
    crowded = np.zeros(len(lines), bool)
    first[on_board], last[on_board], crowded[on_board] = _without_patches(
        first[on_board], last[on_board], gaps[on_board]
    )
    has_belt = belt is not None
    return Scan(lines, horizontal, threshold, polarity, first, last, on_board, has_belt, crowded)


def commonest(values: Array, tolerance: float) -> float:
    """The value that most others lie within `tolerance` of."""
    ordered = np.sort(values)
    alike = np.searchsorted(ordered, ordered + tolerance) - np.searchsorted(
        ordered, ordered - tolerance
    )
    return float(np.median(ordered[np.abs(ordered - ordered[alike.argmax()]) <= tolerance]))


def runs_of(marked: Bools) -> list[slice]:
    """Each unbroken run of True."""
    ends = np.flatnonzero(np.diff(marked, prepend=False, append=False)).tolist()
    return list(map(slice, ends[::2], ends[1::2]))


def _without_patches(first: Ints, last: Ints, gaps: Ints) -> tuple[Ints, Ints, Bools]:
    """The edges with bright patches on the belt cut off them, and the lines that had one."""
    widths, lines = last - first, np.arange(len(first))
    tolerance = max(_SAME_WIDTH_PX, _SAME_WIDTH_SHARE * float(np.median(widths)))
    present = widths > _WIDE_LINE * np.median(widths)
    unbroken = present & (gaps == 0)
    width = round(
        commonest(widths[unbroken if unbroken.mean() > _FEWEST_UNBROKEN else present], tolerance)
    )
    crowded = np.zeros(len(first), bool)
    for run in runs_of(widths > width + tolerance):
        ends = (
            widths[run][:_ABRUPT_LINES] * (run.start > 0),
            widths[run][-_ABRUPT_LINES:] * (run.stop < len(first)),
        )
        crowded[run] = np.max(ends) > width + 2 * tolerance
    whole = np.abs(widths - width) <= tolerance
    expected = np.interp(lines, lines[whole], first[whole]).round().astype(np.intp)
    # The edge that stays nearer its course is the board's. With a patch on each side, neither is.
    starts = np.stack([first, last - width])
    start = starts[np.abs(starts - expected).argmin(axis=0), lines]
    start = np.where(np.abs(start - expected) > 2 * tolerance, expected.clip(*starts), start)
    return np.where(crowded, start, first), np.where(crowded, start + width, last), crowded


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
def _find_edges(
    lines: Array, threshold: float, polarity: int, firsts: Ints, lasts: Ints, gaps: Ints
) -> None:
    """Each line's run with the most board and least belt, which bridges cracks and skips debris.

    `gaps` gets the number of belt-coloured pixels within each run.
    """
    level = np.int32(threshold)
    for row in range(len(lines)):
        line, best, total, start, first, last = lines[row], 0, 0, 0, 0, -1
        for x in range(len(line)):
            total += 1 if (line[x] - level) * polarity > 0 else -1
            if total <= 0:
                total, start = 0, x + 1
            elif total > best:
                best, first, last = total, start, x
        firsts[row], lasts[row], gaps[row] = first, last, (last - first + 1 - best) // 2
