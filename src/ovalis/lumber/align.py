"""Straightening a line scan by shifting each line (Pan et al. 2021, 3.1 and appendix B)."""

from dataclasses import dataclass
from typing import Any, Literal

import cv2
import numpy as np

from ovalis.arrays import Ints, Pixels
from ovalis.errors import OvalisError
from ovalis.io.images import ImageLike, as_pixels
from ovalis.lumber.edges import Scan, survey
from ovalis.lumber.paper_shifts import paper_shifts
from ovalis.lumber.robust_shifts import robust_shifts
from ovalis.pixels import to_grey

Method = Literal["robust", "paper", "threshold"]


@dataclass(frozen=True)
class Alignment:
    """A straightened scan, and how far each of its lines was moved in pixels."""

    pixels: Pixels
    """Of the scan's size, colour and bit depth."""
    shifts: Ints
    """For each scan line, positive towards larger y, or larger x if the board runs downward."""
    horizontal: bool
    """Whether the board runs left to right, so that the scan lines are columns."""


def align(scan: ImageLike, method: Method = "robust", **options: Any) -> Alignment:
    """Straighten a board by moving each scan line a whole number of pixels.

    Args:
        scan: a path, a NumPy array (grey or RGB) or a Pillow image. The board may run either way.
        method: "robust" follows the grain and the edges, "paper" is Eq. 1 of Pan et al., and
            "threshold" lines up each line's first pixel of board.
        **options: for "paper" only: `n` earlier lines to compare with, the power `p` by which their
            weight falls, the order `k` of the norm, and `max_shift` in pixels.

    Returns:
        The straightened pixels and each line's shift.

    Raises:
        OvalisError: if no board can be told from the background.

    Example:
        >>> scan = np.full((400, 120), 20, np.uint8)
        >>> scan[:300, 30:90] = scan[300:, 35:95] = 200
        >>> align(scan).shifts[[0, -1]].tolist()
        [0, -5]
    """
    if options and method != "paper":
        raise OvalisError(f"Only the paper method takes {', '.join(options)}")
    pixels = as_pixels(scan)
    surveyed = survey(pixels)
    if method == "paper":
        grey = to_grey(pixels)
        shifts = paper_shifts(cv2.transpose(grey) if surveyed.horizontal else grey, **options)
    elif method in ("robust", "threshold"):
        shifts = (robust_shifts if method == "robust" else _threshold_shifts)(surveyed)
    else:
        raise OvalisError(f"The method must be robust, paper or threshold, not '{method}'")
    return Alignment(shift_lines(pixels, shifts, surveyed.horizontal), shifts, surveyed.horizontal)


def shift_lines(pixels: Pixels, shifts: Ints, horizontal: bool) -> Pixels:
    """Move each scan line by its shift. Vacated pixels repeat the end of their line."""
    moved = np.empty_like(pixels)
    source, target = (
        (pixels.swapaxes(0, 1), moved.swapaxes(0, 1)) if horizontal else (pixels, moved)
    )
    width = source.shape[1]
    # Neighbouring lines with one shift are copied together.
    starts = np.flatnonzero(np.diff(shifts, prepend=shifts[0] + 1)).tolist()
    for start, stop in zip(starts, [*starts[1:], len(shifts)], strict=True):
        shift = int(np.clip(shifts[start], -width, width))
        low, high = max(shift, 0), width + min(shift, 0)
        target[start:stop, low:high] = source[start:stop, low - shift : high - shift]
        target[start:stop, :low] = source[start:stop, :1]
        target[start:stop, high:] = source[start:stop, -1:]
    return moved


def _threshold_shifts(scan: Scan) -> Ints:
    """The paper's baseline: line up each line's first pixel that passes the threshold."""
    first = ((scan.grey > scan.threshold) == (scan.polarity > 0)).argmax(axis=1)
    return np.where(scan.on_board, int(np.median(first[scan.on_board])) - first, 0)
