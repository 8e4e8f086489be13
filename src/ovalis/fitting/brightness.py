"""How bright a picture is just inside and just outside each outline."""

import numpy as np

from ovalis.arrays import Floats, Pixels
from ovalis.geometry import Ellipses
from ovalis.geometry.outline import outline_points
from ovalis.pixels import LUMINANCE

_RAYS = 12
_DISTANCES = np.array([0.15, 0.35])  # from the outline, as shares of the way to the centre
_LEAST_DISTANCE = 1.5  # px, to clear the blur of the edge


def with_brightness(pixels: Pixels, found: Ellipses) -> Ellipses:
    """Add the columns `brightness_inside` and `brightness_outside`."""
    inside, outside = brightness_beside(pixels, found.params)
    return found.with_columns(brightness_inside=inside, brightness_outside=outside)


def brightness_beside(pixels: Pixels, params: Floats) -> tuple[Floats, Floats]:
    """The median luminance inside and outside, in the picture's own units.

    Both are NaN where nothing of that side lies in the picture.
    """
    centres = params[:, None, :2]
    spokes = outline_points(params, _RAYS) - centres
    shares = np.maximum(_DISTANCES, np.minimum(_LEAST_DISTANCE / params[:, 3:4], 1))
    reach = 1 + np.stack([-shares, shares], axis=1)  # (N, sides, distances)
    points = centres[:, None, None] + reach[..., None, None] * spokes[:, None, None]
    x, y = np.moveaxis(np.rint(points).reshape(len(params), 2, 2 * _RAYS, 2).astype(np.intp), -1, 0)
    seen = (x >= 0) & (x < pixels.shape[1]) & (y >= 0) & (y < pixels.shape[0])
    values = pixels[y * seen, x * seen]
    values = np.sort(np.where(seen, values @ LUMINANCE if pixels.ndim == 3 else values, np.nan))
    middle = np.take_along_axis(values, seen.sum(axis=2, keepdims=True) // 2, axis=2)
    return middle[:, 0, 0].astype(np.float64), middle[:, 1, 0].astype(np.float64)
