"""The picture that a finder and its stages work on."""

from functools import cached_property

import cv2
import numpy as np

from ovalis.arrays import Array, Pixels
from ovalis.pixels import to_8_bit, to_grey


class Picture:
    """One frame's pixels, in the forms that several steps need. Each form is made once."""

    def __init__(self, pixels: Pixels, threads: int = 1) -> None:
        self.pixels, self.threads = pixels, threads
        self._halved: dict[int, Pixels] = {}

    def halved(self, times: int) -> Pixels:
        """`eight_bit` reduced by exactly 2 to this power. An odd last row or column is dropped."""
        if times == 0:
            return self.eight_bit
        if times not in self._halved:
            larger = self.halved(times - 1)
            height, width = (max(1, side // 2) for side in larger.shape[:2])
            self._halved[times] = cv2.resize(larger[: 2 * height, : 2 * width], (width, height))
        return self._halved[times]

    @cached_property
    def eight_bit(self) -> Pixels:
        """Scaled to the picture's own peak, so that exposure and bit depth do not matter."""
        return to_8_bit(self.pixels)

    @cached_property
    def grey(self) -> Array:
        """(H, W) float32 luminance with all its bits, in the picture's own units."""
        return to_grey(self.pixels).astype(np.float32)
