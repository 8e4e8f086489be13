"""Which way a board runs in a picture and how wide it is, which sets the working scale."""

from dataclasses import dataclass

import cv2
import numpy as np

from ovalis.arrays import Array, Pixels
from ovalis.pixels import to_rgb

_THUMBNAIL = 128


@dataclass(frozen=True)
class BoardView:
    horizontal: bool
    width: float
    """Across the board in pixels; the picture's own extent where no background shows."""
    has_background: bool

    def zoom(self, working_width: float) -> float:
        """The factor that brings the board to this width, short of blowing a small picture up."""
        return min(working_width / self.width, 2.0 if self.has_background else 1.0)


def view_board(pixels: Pixels) -> BoardView:
    """Judge from an 8-bit picture. A transposed picture gets the transposed answer."""
    height, width = pixels.shape[:2]
    # Point samples keep the grain's contrast, which averaging would wash out.
    small = to_rgb(cv2.resize(pixels, (_THUMBNAIL, _THUMBNAIL), interpolation=cv2.INTER_NEAREST))
    columns, rows = _board_share(_profile(small, 0)), _board_share(_profile(small, 1))
    if (columns < 1) != (rows < 1) and min(columns, rows) < 0.97:
        horizontal = rows < 1 and not grain_contrast(small) > 2.5
        horizontal |= grain_contrast(small) < 1 / 2.5
    else:
        horizontal = grain_contrast(small) < 1
    share, extent = (rows, height) if horizontal else (columns, width)
    return BoardView(horizontal, share * extent, share < 1)


def _profile(small: Pixels, axis: int) -> Array:
    return cv2.reduce(small, axis, cv2.REDUCE_AVG, dtype=cv2.CV_32F).reshape(-1, 3)


def _board_share(profile: Array) -> float:
    """The share of a colour profile left when even margins that end in a step are taken off."""
    steps = np.abs(profile[3:] - profile[:-3]).max(axis=1)
    least = 0.25 * profile.max()
    margins = []
    for colours, jumps in ((profile, steps), (profile[::-1], steps[::-1])):
        edge = int(np.argmax(jumps > least))
        even = np.ptp(colours[: edge + 1], axis=0).max() < least
        margins.append(edge + 2 if jumps[edge] > least and even else 0)
    if sum(margins) >= len(profile):  # a single step: the wood is the redder side
        redness = profile[:, 0] - profile[:, 2] + 0.1 * profile[:, 0]
        margins[int(redness[: margins[0]].mean() < redness[-margins[1] :].mean())] = 0
    return max(1 - sum(margins) / len(profile), 0.05)


def grain_contrast(small: Pixels) -> float:
    """How much more the picture varies along x than along y; grain makes this large or small."""
    green = cv2.extractChannel(to_rgb(small), 1)
    across = cv2.absdiff(*_neighbours(cv2.blur(green, (1, 5))))
    along = cv2.absdiff(*_neighbours(cv2.blur(green.T, (1, 5))))
    return (cv2.mean(across)[0] + 1e-3) / (cv2.mean(along)[0] + 1e-3)


def _neighbours(grey: Pixels) -> tuple[Pixels, Pixels]:
    return grey[:, 1:], grey[:, :-1]
