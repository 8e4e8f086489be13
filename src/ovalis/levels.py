"""The range of values that holds a picture, apart from hot pixels, no-data values and offsets."""

from dataclasses import dataclass

import cv2
import numpy as np

from ovalis.arrays import Array, Pixels

_OUTLIER_SPANS = 2
"""A value is an outlier if it lies this many times the picture's span beyond the rest."""
_LEAST_SPAN_IN_SIGMAS = 32
"""No span counts as less than this many sigmas of noise, which then stays under 8 grey levels."""
_OFFSET_SHARE = 0.8
"""Data are on an offset if their darkest part has this share of their brightest part's value."""
_FOOTROOM = 0.2
"""The share of the span that is left below data on an offset, as a photograph's shadows have."""
_DARK_8_BIT_SHARE = 0.25
"""An 8-bit picture is searched for hot pixels if all but a few are under this share of its peak."""
_SAMPLE_SIDE = 96  # pixels
_FEW_PIXELS = 8
_SIGMA_PER_MEDIAN_STEP = 1.05  # for the step between two pixels of Gaussian noise


@dataclass(frozen=True)
class Levels:
    """The darkest and the brightest patch of a picture, and the sigma of its noise."""

    low: float
    high: float
    noise: float

    @property
    def span(self) -> float:
        """From low to high, or more in a picture of little but noise."""
        return max(self.high - self.low, _LEAST_SPAN_IN_SIGMAS * self.noise)

    @staticmethod
    def of(pixels: Pixels) -> "Levels":
        """Leave out specks up to 4 pixels wide, and one value far from all others at either end."""
        patches = cv2.medianBlur(np.ascontiguousarray(pixels[::2, ::2]), 3)
        lowest, highest = float(patches.min()), float(patches.max())
        low = float(patches.min(where=patches > lowest, initial=highest))
        high = float(patches.max(where=patches < highest, initial=lowest))
        for inner in ((low, high), (low, highest), (lowest, high)):
            levels = Levels(*inner, _noise(pixels, *inner))
            gaps = [gap for gap in (inner[0] - lowest, highest - inner[1]) if gap]
            if gaps and inner[0] < inner[1] and min(gaps) > _OUTLIER_SPANS * levels.span:
                return levels
        return Levels(lowest, highest, _noise(pixels, lowest, highest))


def without_outliers(pixels: Pixels) -> Pixels:
    """The picture itself or, if it has outliers, a copy with them brought near the other values.

    A hot or dead pixel takes the median of its neighbours. A no-data area stays the darkest or
    the brightest part, since it is often the hole that is looked for.
    """
    if pixels.dtype == np.uint8 and not _is_dark_but_for_a_few(pixels):
        return pixels
    levels = Levels.of(pixels)
    reach = _OUTLIER_SPANS * levels.span
    least, most = levels.low - reach, levels.high + reach
    if not reach or (least <= float(pixels.min()) and float(pixels.max()) <= most):
        return pixels
    outlying = (pixels < np.float64(least)) | (pixels > np.float64(most))
    medians = cv2.medianBlur(np.ascontiguousarray(pixels), 5)[outlying].astype(np.float64)
    mended = pixels.copy()
    mended[outlying] = medians.clip(levels.low - levels.span, levels.high + levels.span)
    return mended


def black_and_white(pixels: Pixels) -> tuple[float, float]:
    """The values to show as black and as white, in a picture without outliers.

    Black is 0, as in a photograph, unless the data are negative or on an offset.
    """
    rows = pixels.reshape(len(pixels), -1)
    # A lone bright pixel does not set the scale.
    white = float(cv2.erode(rows, np.ones((2, 1), np.uint8))[min(1, len(rows) - 1) :].max())
    if pixels.dtype == np.uint8:
        return 0.0, white
    if (lowest := float(rows.min())) < 0:
        return lowest, white
    if np.median(_sample(pixels)) > _OFFSET_SHARE * white:
        levels = Levels.of(pixels)
        if levels.low > _OFFSET_SHARE * white:
            span = max(levels.span, white - levels.low)
            return max(0.0, white - (1 + _FOOTROOM) * span) if span else 0.0, white
    return 0.0, white


def fill_gaps(values: Array) -> Array:
    """Give NaN and infinity, in place, a value that is darker than the rest of a float32 picture."""
    gaps = ~np.isfinite(values)
    if gaps.all():
        values[:] = 0
    elif gaps.any():
        values[gaps] = np.finfo(np.float32).min
        levels = Levels.of(values)
        if levels.low == np.finfo(np.float32).min:  # the rest is too even to have a span
            levels = Levels(float(values[~gaps].min()), float(values[~gaps].max()), 0)
        darker = levels.low - (levels.span or abs(levels.low) or 1)
        values[gaps] = max(darker, 0) if levels.low > 0 else darker
    return values


def _sample(pixels: Pixels) -> Pixels:
    down, across = (max(1, side // _SAMPLE_SIDE) for side in pixels.shape[:2])
    return pixels[::down, ::across]


def _is_dark_but_for_a_few(pixels: Pixels) -> bool:
    bright = np.count_nonzero(_sample(pixels) > _DARK_8_BIT_SHARE * 255)
    return bool(bright <= _FEW_PIXELS)


def _noise(pixels: Pixels, low: float, high: float) -> float:
    """From the steps between neighbours that are both near the range from low to high."""
    rows = pixels[:: max(1, len(pixels) // _SAMPLE_SIDE)]
    stride = max(1, pixels.shape[1] // _SAMPLE_SIDE)
    pairs = np.array([rows[:, :-1:stride], rows[:, 1::stride]], np.float64)
    is_near = (np.abs(pairs - (low + high) / 2) <= high - low).all(axis=0)
    steps = np.abs(pairs[0] - pairs[1])[is_near]
    return _SIGMA_PER_MEDIAN_STEP * float(np.median(steps)) if steps.size else 0.0
