"""The pixels that ellipses cover."""

from collections.abc import Iterator

import numpy as np

from ovalis.arrays import Bools, Floats
from ovalis.geometry.gaussian import half_sides, mahalanobis


def covered_pixels(
    params: Floats, height: int, width: int
) -> Iterator[tuple[tuple[slice, slice], Bools]]:
    """For each ellipse, its window of the image and which pixel centres there lie inside it."""
    reach = half_sides(params)
    starts = np.ceil(params[:, :2] - reach).clip(0, (width, height)).astype(int)
    stops = np.floor(params[:, :2] + reach + 1).clip(starts, (width, height)).astype(int)
    for ellipse, (left, top), (right, bottom) in zip(params, starts, stops, strict=True):
        centres = np.mgrid[left:right, top:bottom].T
        yield (slice(top, bottom), slice(left, right)), mahalanobis(ellipse, centres) <= 1
