"""How bright a picture is just inside and just outside each outline."""

import numpy as np

from ovalis.arrays import Floats, Pixels
from ovalis.geometry import Ellipses
from ovalis.pixels import LUMINANCE

_RAYS = 12
_DISTANCES = np.array([0.15, 0.35])  # from the outline, as shares of the way to the centre
_SIDES = np.array([[-1], [1]])
_COS, _SIN = (wave(2 * np.pi * np.arange(_RAYS) / _RAYS) for wave in (np.cos, np.sin))
_LEAST_DISTANCE = 1.5  # px, to clear the blur of the edge


def with_brightness(pixels: Pixels, found: Ellipses) -> Ellipses:
    """Add the columns `brightness_inside` and `brightness_outside`."""
    inside, outside = brightness_beside(pixels, found.params)
    return found.with_columns(brightness_inside=inside, brightness_outside=outside)


def brightness_beside(pixels: Pixels, params: Floats) -> tuple[Floats, Floats]:
    """The median luminance inside and outside, in the picture's own units.

    Both are NaN where nothing of that side lies in the picture.
    """
    height, width = pixels.shape[:2]
    cx, cy, a, b, theta = params.T[:, :, None, None]
    shares = np.maximum(_DISTANCES, np.minimum(_LEAST_DISTANCE / b, 1))
    reach = (1 + _SIDES * shares)[..., None]  # (N, sides, distances, 1)
    spokes = ((a * _COS + 1j * b * _SIN) * np.exp(1j * theta))[:, None]
    x = np.rint(cx[..., None] + reach * spokes.real)
    y = np.rint(cy[..., None] + reach * spokes.imag)
    seen = ((x >= 0) & (x < width) & (y >= 0) & (y < height)).reshape(-1, len(_DISTANCES) * _RAYS)
    values = pixels.reshape(height * width, -1).take(
        (y * width + x).astype(np.intp).ravel(), 0, mode="clip"
    )
    values = values[:, 0] if pixels.ndim == 2 else sum(map(np.multiply, values.T, LUMINANCE))
    values = np.sort(np.where(seen, np.reshape(values, seen.shape), np.nan))
    middle = values[np.arange(len(seen)), seen.sum(axis=1) // 2].astype(np.float64)
    return middle[::2], middle[1::2]
