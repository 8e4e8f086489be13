"""Which way a board runs in a picture and how wide it is, which sets the working scale.

The constants are empirical, from sawmill frames and rendered scans.
"""

from dataclasses import dataclass

import cv2
import numpy as np

from ovalis.arrays import Array, Pixels
from ovalis.pixels import to_rgb

_THUMBNAIL = 128  # px on a side
_MOST_ZOOM = 2.0  # for a board whose edges show; one without is never enlarged
_LONG_SCAN = 4  # length over width, from which the thumbnail is too squeezed to show the grain

# The grain. Contrasts are values of `grain_contrast`, or their inverses.
_DECISIVE_CONTRAST = 3.0  # in the middle square, which then settles the direction alone
_OVERRULING_CONTRAST = 2.5  # in the whole picture, which then outweighs the margins
_CLEAR_CONTRAST = 1.25  # in both at once, which outweighs them too
_GRAIN_BLUR = 5  # thumbnail px along the direction that is tested

# Margins of background.
_STEP_SPAN = 3  # thumbnail px over which a step is measured
_LEAST_STEP = 0.25  # of the profile's brightest value
_NARROWEST_BOARD = 0.05  # of the picture
_WIDEST_BOARD = 0.97  # of the picture; a thinner margin says nothing about direction
_MOST_MIXED = 0.04  # of the picture may be out of place in a plain frame
_BRIGHTNESS_IN_REDNESS = 0.1  # so that in a grey picture the brighter side is the wood


@dataclass(frozen=True)
class BoardView:
    """How a board lies in a picture."""

    horizontal: bool
    """Whether it runs left to right."""
    width: float
    """Across the board in pixels; the picture's own extent where no background shows."""
    has_background: bool
    is_plain: bool
    """Whether one board lies square between margins, with nothing else in the picture."""

    def zoom(self, working_width: float) -> float:
        """The factor that brings the board to this width, short of blowing a small picture up."""
        return min(working_width / self.width, _MOST_ZOOM if self.has_background else 1.0)


def view_board(pixels: Pixels) -> BoardView:
    """Judge an 8-bit frame, close-up or whole scan. A transposed picture gets the transposed answer."""
    height, width = pixels.shape[:2]
    small = thumbnail(pixels)
    columns, rows = _board_share(_profile(small, 0)), _board_share(_profile(small, 1))
    horizontal = _runs_horizontally(pixels, small, _shows_margins(columns), _shows_margins(rows))
    share, extent = (rows, height) if horizontal else (columns, width)
    is_plain = share < 1 and _fills_its_band(small, share, horizontal)
    return BoardView(horizontal, share * extent, share < 1, is_plain)


def thumbnail(pixels: Pixels) -> Pixels:
    """A small RGB square of point samples, which keep the grain that averaging would wash out."""
    return to_rgb(cv2.resize(pixels, (_THUMBNAIL, _THUMBNAIL), interpolation=cv2.INTER_NEAREST))


def grain_contrast(small: Pixels) -> float:
    """How many times more a thumbnail varies along x than along y: above 1 for upright grain."""
    green = cv2.extractChannel(small, 1)
    return _variation_along_x(green) / _variation_along_x(green.T)


def _runs_horizontally(pixels: Pixels, small: Pixels, at_sides: bool, at_top_or_foot: bool) -> bool:
    """Judge by the grain and by where the margins of background lie."""
    # The thumbnail of a long scan is squeezed, which makes its grain seem to run the short way.
    # The middle square is not squeezed, but it holds less wood.
    height, width = pixels.shape[:2]
    side = min(height, width)
    top, left = (height - side) // 2, (width - side) // 2
    middle = grain_contrast(thumbnail(pixels[top : top + side, left : left + side]))
    if max(middle, 1 / middle) > _DECISIVE_CONTRAST:
        return middle < 1
    whole = grain_contrast(small)
    if at_sides and at_top_or_foot:
        return (middle if max(height, width) > _LONG_SCAN * side else whole * middle) < 1
    both_agree = min(whole, middle) > _CLEAR_CONTRAST or max(whole, middle) < 1 / _CLEAR_CONTRAST
    grain_is_sure = both_agree or max(whole, 1 / whole) > _OVERRULING_CONTRAST
    if (at_sides or at_top_or_foot) and not grain_is_sure:
        return at_top_or_foot
    return whole < 1


def _fills_its_band(small: Pixels, share: float, horizontal: bool) -> bool:
    """Whether the bright pixels are this share of all, and lie in whole lines."""
    red = cv2.blur(cv2.extractChannel(small, 0), (3, 3))
    level = cv2.threshold(red, 0, 1, cv2.THRESH_OTSU)[0]
    lines = (red > level).mean(axis=int(horizontal))
    mixed = np.minimum(lines, 1 - lines).mean()
    return bool(mixed < _MOST_MIXED and abs(lines.mean() - share) < _MOST_MIXED)


def _shows_margins(share: float) -> bool:
    return _NARROWEST_BOARD < share < _WIDEST_BOARD


def _profile(small: Pixels, axis: int) -> Array:
    """(N, 3) mean colours: of each column for axis 0, of each row for axis 1."""
    return cv2.reduce(small, axis, cv2.REDUCE_AVG, dtype=cv2.CV_32F).reshape(-1, 3)


def _board_share(profile: Array) -> float:
    """The share of a colour profile that is board. A margin is even in colour and ends in a step."""
    steps = np.abs(profile[_STEP_SPAN:] - profile[:-_STEP_SPAN]).max(axis=1)
    least = _LEAST_STEP * profile.max()
    margins = []
    for colours, jumps in ((profile, steps), (profile[::-1], steps[::-1])):
        edge = int(np.argmax(jumps > least))
        even = np.ptp(colours[: edge + 1], axis=0).max() < least
        margins.append(edge + _STEP_SPAN - 1 if jumps[edge] > least and even else 0)
    if sum(margins) >= len(profile):  # a single step: the wood is the redder side
        red, _, blue = profile.T
        redness = red - blue + _BRIGHTNESS_IN_REDNESS * red
        margins[int(redness[: margins[0]].mean() < redness[-margins[1] :].mean())] = 0
    return max(1 - sum(margins) / len(profile), _NARROWEST_BOARD)


def _variation_along_x(grey: Pixels) -> float:
    smooth = cv2.blur(grey, (1, _GRAIN_BLUR))
    return cv2.mean(cv2.absdiff(smooth[:, 1:], smooth[:, :-1]))[0] + 1e-3
