"""The reference circles of ISO 12181 for a traced edge: inscribed, enclosing and minimum zone."""

import math

import numpy as np

from ovalis.arrays import Floats, Ints
from ovalis.jit import kernel

_STEPS = 36
_SHRINK = 0.87  # of the step each time, which ends at 0.3% of the first zone
_FURTHEST = 0.6  # of the largest radius that a centre may move, which keeps it inside the hole


@kernel
def reference_circles(points: Floats, starts: Ints, centres: Floats) -> Floats:
    """(N, 3): each edge's largest inscribed diameter, smallest enclosing one and least radial zone.

    Edge k has the (x, y) `points` from `starts[k]` to `starts[k + 1]`, round about `centres[k]`.
    """
    results = np.zeros((len(centres), 3))
    for k in range(len(centres)):
        own, x, y = points[starts[k] : starts[k + 1]], centres[k, 0], centres[k, 1]
        results[k, 0] = -2 * _least(own, x, y, 0.0, 1.0)
        results[k, 1] = 2 * _least(own, x, y, 1.0, 0.0)
        results[k, 2] = _least(own, x, y, 1.0, 1.0)
    return results


@kernel
def _least(points: Floats, x0: float, y0: float, of_far: float, of_near: float) -> float:
    """The least, over centres, of `of_far` times the largest radius less `of_near` times the least.

    Subgradient descent: the centre steps towards the farthest point and away from the nearest.
    """
    x, y, best, step, limit = x0, y0, math.inf, 0.0, 0.0
    for attempt in range(_STEPS if len(points) else 0):
        nearest, farthest, near, far = 0, 0, math.inf, 0.0
        for k in range(len(points)):
            square = (points[k, 0] - x) ** 2 + (points[k, 1] - y) ** 2
            if square < near:
                nearest, near = k, square
            if square > far:
                farthest, far = k, square
        near, far = math.sqrt(near) + 1e-12, math.sqrt(far) + 1e-12
        if attempt == 0:
            step, limit = (far - near) / (2 * (of_far + of_near)), _FURTHEST * far
        if math.hypot(x - x0, y - y0) <= limit:
            best = min(best, of_far * far - of_near * near)
        pull, push = step * of_far / far, step * of_near / near
        x += pull * (points[farthest, 0] - x) - push * (points[nearest, 0] - x)
        y += pull * (points[farthest, 1] - y) - push * (points[nearest, 1] - y)
        step *= _SHRINK
    return best if len(points) else math.nan
