"""The reference circles of ISO 12181 for a traced edge: inscribed, enclosing and minimum zone."""

import math

import numpy as np

from ovalis.arrays import Floats, Ints
from ovalis.jit import Indices, Matrix, Vector, loop

_MOST_STEPS = 36
_SHRINK = 0.87  # of the step each time, which ends at 0.3% of the first zone
_FINE_ENOUGH = 0.004  # px, of a step
_FURTHEST = 0.6  # of the largest radius that a centre may move, which keeps it inside the hole


def reference_circles(points: Floats, starts: Ints, centres: Floats, pixel: Floats) -> Floats:
    """(3, N): each edge's largest inscribed diameter, smallest enclosing one and least radial zone.

    Edge k has the (x, y) `points` from `starts[k]` to `starts[k + 1]`, round about `centres[k]`,
    where a pixel is `pixel[k]` wide.
    """
    results, fine = np.full((3, len(centres)), np.nan), _FINE_ENOUGH * pixel
    for own, weights in zip(results, ((0.0, 1.0), (1.0, 0.0), (1.0, 1.0)), strict=True):
        _least(points, starts, centres, fine, *weights, own)
    return np.asarray(results * [[-2], [2], [1]])


@loop
def _least(
    points: Matrix,
    starts: Indices,
    centres: Matrix,
    fine: Vector,
    of_far: float,
    of_near: float,
    results: Vector,
) -> None:
    """The least, over centres, of `of_far` times the largest radius less `of_near` times the least.

    Subgradient descent: the centre steps towards the farthest point and away from the nearest.
    """
    for row in range(len(centres)):
        x, y, best, step, limit = centres[row, 0], centres[row, 1], math.inf, 0.0, 0.0
        for attempt in range(_MOST_STEPS if starts[row + 1] > starts[row] else 0):
            nearest, farthest, near, far = 0, 0, math.inf, 0.0
            for k in range(starts[row], starts[row + 1]):
                dx, dy = points[k, 0] - x, points[k, 1] - y
                square = dx * dx + dy * dy
                nearest, farthest = k if square < near else nearest, k if square > far else farthest
                near, far = min(near, square), max(far, square)
            near, far = math.sqrt(near) + 1e-12, math.sqrt(far) + 1e-12
            if attempt == 0:
                step, limit = (far - near) / (2 * (of_far + of_near)), _FURTHEST * far
            dx, dy = x - centres[row, 0], y - centres[row, 1]
            if dx * dx + dy * dy <= limit * limit:
                results[row] = best = min(best, of_far * far - of_near * near)
            if step < fine[row]:
                break
            pull, push = step * of_far / far, step * of_near / near
            x += pull * (points[farthest, 0] - x) - push * (points[nearest, 0] - x)
            y += pull * (points[farthest, 1] - y) - push * (points[nearest, 1] - y)
            step *= _SHRINK
