"""The range of values that holds a picture, apart from hot pixels, no-data values and offsets."""

import itertools
import math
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
_DARK_8_BIT = 64
"""An 8-bit picture is searched for hot pixels if all but a few are under this grey level."""
_MOST_NO_DATA_VALUES = 2  # at either end
_SAMPLE_SIDE = 96  # pixels
_FEW_BRIGHT_SHARE = 0.002
_STRIP_BYTES = 120_000  # what stays in a core's cache
_ROWS_FOR_A_GLANCE = 24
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
        """Leave out specks up to 4 pixels wide, and no-data values far from all the others."""
        patches = cv2.medianBlur(np.ascontiguousarray(pixels[::2, ::2]), 3)
        lows, highs = [float(patches.min())], [float(patches.max())]
        for _ in range(_MOST_NO_DATA_VALUES):
            lows.append(float(patches.min(where=patches > lows[-1], initial=highs[0])))
            highs.append(float(patches.max(where=patches < highs[-1], initial=lows[0])))
        for (low, gap_below), (high, gap_above) in itertools.product(_ends(lows), _ends(highs)):
            gap = min(gap_below, gap_above)
            if 0 < _OUTLIER_SPANS * (high - low) < gap:
                levels = Levels(low, high, _noise(pixels, low, high))
                if _OUTLIER_SPANS * levels.span < gap:
                    return levels
        return Levels(lows[0], highs[0], 0.0)  # a single value


def without_outliers(pixels: Pixels) -> Pixels:
    """The picture itself or, if it has outliers, a copy with them brought near the other values.

    A hot or dead pixel takes the median of its neighbours. A no-data area stays the darkest or
    the brightest part, since it is often the hole that is looked for.
    """
    if pixels.dtype == np.uint8 and not _is_dark_but_for_a_few(pixels):
        return pixels
    levels = Levels.of(pixels)
    reach = _OUTLIER_SPANS * levels.span
    if (
        not reach
        or max(levels.low - float(pixels.min()), float(pixels.max()) - levels.high) <= reach
    ):
        return pixels
    least, most = levels.low - levels.span, levels.high + levels.span
    outlying = (pixels < np.float64(least)) | (pixels > np.float64(most))
    medians = cv2.medianBlur(np.ascontiguousarray(pixels), 5)[outlying].astype(np.float64)
    mended = pixels.copy()
    mended[outlying] = medians.clip(least, most)
    return mended


def black_and_white(pixels: Pixels) -> tuple[float, float]:
    """The values to show as black and as white, in a picture without outliers.

    Black is 0, as in a photograph, unless the data are negative or on an offset.
    """
    rows = pixels.reshape(len(pixels), -1)
    white = _brightest_pair(rows)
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
    """Replace NaN and infinity in a float32 picture, in place.

    A lone one takes the median of its neighbours, and an area becomes darker than all the rest.
    """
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
        values[gaps] = cv2.medianBlur(np.ascontiguousarray(values), 5).reshape(gaps.shape)[gaps]
    return values


def _brightest_pair(rows: Array) -> float:
    """The most that a pixel and the one below it both reach, so that a lone one sets no scale."""
    upper, lower = (rows[:-1], rows[1:]) if len(rows) > 1 else (rows, rows)
    strip, brightest = 1 + _STRIP_BYTES // rows[0].nbytes, -math.inf
    for top in range(0, len(upper), strip):
        brightest = max(
            brightest, float(np.minimum(upper[top : top + strip], lower[top : top + strip]).max())
        )
        if brightest == 255 and rows.dtype == np.uint8:
            break
    return brightest


def _ends(extremes: list[float]) -> list[tuple[float, float]]:
    """Each value at which a picture may end, innermost first, with the gap to the next beyond it."""
    gaps = [math.inf, *(abs(inner - outer) for outer, inner in itertools.pairwise(extremes))]
    return list(zip(extremes, gaps, strict=True))[::-1]


def _sample(pixels: Pixels) -> Pixels:
    down, across = (max(1, side // _SAMPLE_SIDE) for side in pixels.shape[:2])
    return pixels[::down, ::across]


def _is_dark_but_for_a_few(pixels: Pixels) -> bool:
    rows = pixels[:: max(1, len(pixels) // _ROWS_FOR_A_GLANCE)]
    return bool(np.count_nonzero(rows > _DARK_8_BIT) <= _FEW_BRIGHT_SHARE * rows.size)


def _noise(pixels: Pixels, low: float, high: float) -> float:
    """From the steps between neighbours that are both near the range from low to high."""
    rows = pixels[:: max(1, len(pixels) // _SAMPLE_SIDE)]
    stride = max(1, pixels.shape[1] // _SAMPLE_SIDE)
    pairs = np.array([rows[:, :-1:stride], rows[:, 1::stride]], np.float64)
    is_near = (np.abs(pairs - (low + high) / 2) <= high - low).all(axis=0)
    steps = np.abs(pairs[0] - pairs[1])[is_near]
    return _SIGMA_PER_MEDIAN_STEP * float(np.median(steps)) if steps.size else 0.0
