"""Rough outlines of the rims that lie inside known ones."""

import numpy as np

from ovalis.arrays import Floats, Ints, Pixels
from ovalis.geometry.outline import outline_points

_RAYS = 12
_SHARES = np.linspace(0.0, 1.2, 25, dtype=np.float32)
_SPAN = 2  # samples to each side of a step
_LEAST_STEP, _LEAST_AGREEMENT = 0.2, 0.8
_LARGEST_SHARE, _LEAST_SEMI_AXIS = 0.8, 1.4


def find_inner_rims(grey: Pixels, params: Floats) -> tuple[Ints, Floats]:
    """Where brightness steps the same way on nearly every ray. Returns the rows and the rims."""
    centres = params[:, :2].astype(np.float32)
    spokes = outline_points(params, _RAYS).astype(np.float32) - centres[:, None]
    x, y = (
        (centres[:, k, None, None] + 0.5 + spokes[..., k, None] * _SHARES)
        .astype(np.int32)
        .clip(0, side - 1)
        for k, side in enumerate(grey.shape[::-1])
    )
    profiles = grey[y, x]  # (N, rays, shares)
    steps, shares = profiles[..., 2 * _SPAN :] - profiles[..., : -2 * _SPAN], _SHARES[_SPAN:-_SPAN]
    strength = np.abs(steps.mean(axis=1))
    agreed = np.abs(np.sign(steps).mean(axis=1)) >= _LEAST_AGREEMENT
    # A sharp step is flat-topped at this span, so the peak is sought in a smoothed copy.
    smooth = strength + 0.5 * (np.roll(strength, 1, axis=1) + np.roll(strength, -1, axis=1))
    peaks = (smooth >= np.roll(smooth, 1, axis=1)) & (smooth > np.roll(smooth, -1, axis=1))
    strong = strength > _LEAST_STEP * strength.max(axis=1, keepdims=True)
    fits = (shares <= _LARGEST_SHARE) & (shares * params[:, 3:4] >= _LEAST_SEMI_AXIS)
    rows, places = np.nonzero(peaks & strong & agreed & fits)
    rims = params[rows]
    rims[:, 2:4] *= shares[places, None]
    return rows, rims
