"""An ellipse as the contour of a Gaussian at Mahalanobis distance 1 (Pan et al. 2021, 4.2.1).

`params` is always (N, 5): cx, cy, a, b, theta.
"""

import math
from types import ModuleType
from typing import Any, TypeVar, cast

import numpy as np

from ovalis.arrays import Array, Floats

Table = TypeVar("Table")  # a NumPy array or a torch tensor, (..., 5)
TRANSPOSE = np.array([[0.0, 1, 0], [1, 0, 0]])


def normalise(params: Floats) -> Floats:
    """The same ellipses with a >= b and theta in [-pi/2, pi/2)."""
    if ((params[:, 2] >= params[:, 3]) & (np.abs(params[:, 4]) < np.pi / 2)).all():
        return params
    cx, cy, a, b, theta = params.T
    theta = np.where(a < b, theta + np.pi / 2, theta)
    outside = (theta < -np.pi / 2) | (theta >= np.pi / 2)
    theta = np.where(outside, (theta + np.pi / 2) % np.pi - np.pi / 2, theta)
    theta[theta >= np.pi / 2] = -np.pi / 2  # the remainder can round up to pi
    return np.stack([cx, cy, np.maximum(a, b), np.minimum(a, b), theta], axis=1)


def covariance(params: Floats) -> Floats:
    """(N, 2, 2) matrices whose eigenvalues are a² and b² (Eq. 8)."""
    xx, xy, yy = covariance_terms(params)
    return np.stack([xx, xy, xy, yy], axis=1).reshape(-1, 2, 2)


def covariance_terms(params: Table, xp: ModuleType = np) -> tuple[Table, Table, Table]:
    """Σxx, Σxy and Σyy. `xp` is numpy or torch, so that losses share these formulas."""
    _, _, a, b, theta = _unstack(params)
    cos, sin = xp.cos(theta), xp.sin(theta)
    return (
        (a * cos) ** 2 + (b * sin) ** 2,
        (a * a - b * b) * cos * sin,
        (a * sin) ** 2 + (b * cos) ** 2,
    )


def from_covariance(centres: Array, matrices: Array) -> Floats:
    """(N, 5) ellipses from (N, 2) centres and (N, 2, 2) covariances."""
    xx, xy, yy = matrices[:, 0, 0], matrices[:, 0, 1], matrices[:, 1, 1]
    major = (xx + yy) / 2 + np.hypot((xx - yy) / 2, xy)
    minor = np.maximum(xx * yy - xy * xy, 0) / np.maximum(major, 1e-300)
    theta = np.arctan2(2 * xy, xx - yy) / 2
    return normalise(np.column_stack([centres, np.sqrt(major), np.sqrt(minor), theta]))


def transform(params: Floats, affine: Array) -> Floats:
    """Map ellipses through a (2, 3) affine matrix, or through (N, 2, 3), one for each: A·Σ·Aᵀ."""
    linear, shift = affine[..., :2, :2], affine[..., :2, 2]
    centres = (linear @ params[:, :2, None])[..., 0] + shift
    return from_covariance(centres, linear @ covariance(params) @ np.swapaxes(linear, -1, -2))


def rotation(angle: float) -> Floats:
    """The (2, 2) matrix that turns by this many radians, from +x towards +y."""
    return np.array([[math.cos(angle), -math.sin(angle)], [math.sin(angle), math.cos(angle)]])


def resize_affine(scale_x: float, scale_y: float) -> Floats:
    """The (2, 3) map of pixel centres under an image resize."""
    return np.array([[scale_x, 0, (scale_x - 1) / 2], [0, scale_y, (scale_y - 1) / 2]])


def half_sides(params: Floats) -> Floats:
    """(N, 2) half width and half height of the tight upright boxes."""
    axes, theta = params[:, 2:4], params[:, 4:]
    return np.hypot(axes * np.cos(theta), axes[:, ::-1] * np.sin(theta))


def mahalanobis(params: Floats, points: Array) -> Floats:
    """How far (..., 2) points are from (..., 5) ellipses' centres; 1 on the outline."""
    cx, cy, a, b, theta = _unstack(params)
    local = (points[..., 0] - cx + 1j * (points[..., 1] - cy)) * np.exp(-1j * theta)
    return np.asarray(np.hypot(local.real / a, local.imag / b))


def kl_divergence(proposal: Table, target: Table, xp: ModuleType = np) -> Table:
    """KL(proposal ‖ target), Eq. 9, row by row."""
    px, py, pa, pb, pt = _unstack(proposal)
    tx, ty, ta, tb, tt = _unstack(target)
    along = (px - tx) * xp.cos(tt) + (py - ty) * xp.sin(tt)
    across = (py - ty) * xp.cos(tt) - (px - tx) * xp.sin(tt)
    cos2, sin2 = xp.cos(pt - tt) ** 2, xp.sin(pt - tt) ** 2
    spread = (pa**2 * cos2 + pb**2 * sin2 + along**2) / ta**2
    spread = spread + (pa**2 * sin2 + pb**2 * cos2 + across**2) / tb**2
    return cast(Table, spread / 2 + xp.log(ta * tb / (pa * pb)) - 1)


def wasserstein_squared(proposal: Table, target: Table, xp: ModuleType = np) -> Table:
    """The exact squared 2-Wasserstein distance in px², Eq. 11, row by row.

    Written so that nothing cancels in float32, whichever axis of either ellipse is the longer.
    """
    px, py, pa, pb, pt = _unstack(proposal)
    tx, ty, ta, tb, tt = _unstack(target)
    aligned = pa * ta + pb * tb
    crossed = pa * tb + pb * ta
    cos2, sin2 = xp.cos(pt - tt) ** 2, xp.sin(pt - tt) ** 2
    twist = (pa**2 - pb**2) * (ta**2 - tb**2) * sin2
    rotation = 2 * twist / (aligned + xp.sqrt(aligned**2 * cos2 + crossed**2 * sin2))
    return cast(Table, (px - tx) ** 2 + (py - ty) ** 2 + (pa - ta) ** 2 + (pb - tb) ** 2 + rotation)


def _unstack(params: Any) -> tuple[Any, ...]:
    return tuple(params[..., k] for k in range(5))
