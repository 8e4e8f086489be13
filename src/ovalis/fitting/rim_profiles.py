"""How brightness steps along the radius of each object, at radii that all objects share."""

import math

import numpy as np

from ovalis.arrays import Array, Floats
from ovalis.fitting.numerics import sample
from ovalis.jit import kernel

BIN = 0.03
"""The step in log radius from one entry of a profile to the next."""
_FIRST_RADIUS = 1.3  # px
_RAYS = 16
_LEAST_REACH = 0.7  # px to each side of a radius, over which the step is taken ...
_REACH_SHARE = 0.025  # ... or this share of the radius


def to_bins(radii: Floats) -> Floats:
    """Where radii in pixels lie in a profile."""
    return np.asarray(np.log(radii / _FIRST_RADIUS) / BIN)


def to_radii(bins: Array) -> Floats:
    """The radii in pixels of places in a profile."""
    return np.asarray(_FIRST_RADIUS * np.exp(BIN * bins))


def step_profiles(grey: Array, shapes: Floats, least: Floats, most: Floats) -> tuple[Array, Array]:
    """The outward step in brightness round ellipses with the centre and proportions of `shapes`.

    Returns two (N, bins) tables that are 0 outside each row's radii: the mean of the step over
    the rays, and the mean of its size. The two are equal where all rays step the same way.
    """
    first, last = to_bins(least).clip(0).astype(np.intp), to_bins(most).clip(0).astype(np.intp)
    steps, sizes = np.zeros((2, len(shapes), last.max() + 2), np.float32)
    radii = to_radii(np.arange(steps.shape[1]))
    _sample(grey, np.ascontiguousarray(shapes), radii, first, last, steps, sizes)
    return steps, sizes


def strengths(steps: Array, sizes: Array) -> Array:
    """The steps that `step_profiles` gives, weakened where the rays disagree."""
    return np.asarray(steps * (steps / (sizes + 1e-12)) ** 2)


@kernel
def _sample(
    grey: Array,
    shapes: Floats,
    radii: Floats,
    first: Array,
    last: Array,
    steps: Array,
    sizes: Array,
) -> None:
    right, bottom = grey.shape[1] - 1, grey.shape[0] - 1
    rays_seen = np.empty(len(radii))
    for row in range(len(shapes)):
        cx, cy, theta = shapes[row, 0], shapes[row, 1], shapes[row, 4]
        stretch = math.sqrt(shapes[row, 2] / shapes[row, 3])
        cos, sin = math.cos(theta), math.sin(theta)
        rays_seen[:] = 0
        for ray in range(_RAYS):
            # Rays do not turn with `theta`, which is arbitrary for a circle.
            turn = 2 * math.pi * (ray + 0.5) / _RAYS - theta
            u, v = stretch * math.cos(turn), math.sin(turn) / stretch
            dx, dy = u * cos - v * sin, u * sin + v * cos
            for k in range(first[row], last[row] + 1):
                reach = max(_LEAST_REACH, _REACH_SHARE * radii[k])
                near, far = radii[k] - reach, radii[k] + reach
                x0, y0, x1, y1 = cx + near * dx, cy + near * dy, cx + far * dx, cy + far * dy
                if min(x0, x1, y0, y1) >= 0 and max(x0, x1) < right and max(y0, y1) < bottom:
                    step = sample(grey, x1, y1) - sample(grey, x0, y0)
                    steps[row, k] += step
                    sizes[row, k] += abs(step)
                    rays_seen[k] += 1
        for k in range(first[row], last[row] + 1):
            steps[row, k] /= max(rays_seen[k], _RAYS / 2)
            sizes[row, k] /= max(rays_seen[k], _RAYS / 2)
