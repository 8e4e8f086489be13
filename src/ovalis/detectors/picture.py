"""The picture that a finder and its stages work on."""

from functools import cached_property

import cv2
import numpy as np

from ovalis.arrays import Array, Pixels
from ovalis.fitting.subpixel import Seen, fit_as_seen
from ovalis.fitting.tone import Tone, read_tone
from ovalis.geometry import Ellipses
from ovalis.pixels import to_8_bit, to_grey


class Picture:
    """One frame's pixels, in the forms that several steps need. Each form is made once."""

    def __init__(self, pixels: Pixels, threads: int = 1, gamma: float | None = None) -> None:
        self.pixels, self.threads = pixels, threads
        self.gamma = gamma
        """The tone curve that the file or the user states, if either does."""
        self.fits: list[Seen] = []
        """What `fit` has found, for an inspection to go on from."""
        self.tone: Tone | None = None
        """The camera's tone, once `fit` has had an edge to read it from."""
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

    def fit(self, ellipses: Ellipses) -> Ellipses:
        """Fit outlines to their edges as `fit_outlines` does, with one tone for the whole picture."""
        pixels = self.grey if len(ellipses) else self.pixels
        seen = fit_as_seen(pixels, ellipses.params, self.threads)
        tone = self.tone or read_tone(pixels, seen.edges, self.gamma)
        if seen.fitted.any():
            self.tone = tone
            self.fits.append(seen)
        return seen.in_linear_light(ellipses, tone)

    @cached_property
    def eight_bit(self) -> Pixels:
        """Scaled to the picture's own peak, so that exposure and bit depth do not matter."""
        return to_8_bit(self.pixels)

    @cached_property
    def grey(self) -> Array:
        """(H, W) float32 luminance with all its bits, in the picture's own units."""
        return to_grey(self.pixels).astype(np.float32)
