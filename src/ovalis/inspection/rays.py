"""The table of rays, about a pixel apart, on which the edge of each rim is traced.

*Openness* is the light at a point, from 0 for that outside the outline to 1 for that inside.
"""

import numpy as np

from ovalis.arrays import Array, Floats, Ints
from ovalis.inspection.light import Light, light_at
from ovalis.jit import kernel

X, Y = 0, 1  # px, on the fitted outline
NORMAL_X, NORMAL_Y = 2, 3  # outward
DEVIATION = 4  # px from the fitted outline out to the edge
SHAPE = 5  # the same with its noise smoothed away, as a roundness gauge filters it
STREAK = 6  # the openness of a thin line that starts there
LONG = 7  # 1 if that line runs on as far as a scratch does
SEEN_INSIDE, SEEN_OUTSIDE = 8, 9  # the light on each side of the outline
INSIDE, OUTSIDE = 10, 11  # the same, from planes fitted round the whole outline
FOUND = 12  # px from the outline out to the edge, before any of that is excused
DISTURBANCE = 13  # how far the openness beside that edge is from 0 and 1
NEARBY = 14  # the most by which that exceeds the usual on the rays nearby
RAY_COLUMNS = 15

_FEWEST_RAYS = 24
_MOST_RAYS = 8000


def ray_starts(semi_major: Floats) -> Ints:
    """Rim k has the rays from `starts[k]` to `starts[k + 1]`, and none if its size is NaN."""
    counts = np.nan_to_num((2 * np.pi * semi_major).clip(_FEWEST_RAYS, _MOST_RAYS))
    return np.append(0, counts.astype(np.intp).cumsum())


def rim_of_rays(starts: Ints) -> Ints:
    """For each ray, which rim it belongs to."""
    return np.repeat(np.arange(len(starts) - 1), np.diff(starts))


def edge_points(rays: Floats, column: int) -> Floats:
    """(K, 2) pixels on the traced edge, by its DEVIATION or its SHAPE."""
    x = rays[:, X] + rays[:, column] * rays[:, NORMAL_X]
    return np.column_stack([x, rays[:, Y] + rays[:, column] * rays[:, NORMAL_Y]])


@kernel
def light_on(light: Light, rays: Array, k: int, distance: float) -> float:
    """At a distance outside the outline."""
    x, y = rays[k, X] + distance * rays[k, NORMAL_X], rays[k, Y] + distance * rays[k, NORMAL_Y]
    return light_at(light, x, y)


@kernel
def openness(light: Light, rays: Array, k: int, distance: float) -> float:
    """At a distance outside the outline."""
    seen = light_on(light, rays, k, distance)
    return float((seen - rays[k, OUTSIDE]) / (rays[k, INSIDE] - rays[k, OUTSIDE] + 1e-12))


@kernel
def wrapped(k: int, count: int) -> int:
    """An index that is less than one turn past either end. This spares a division."""
    return k + count if k < 0 else k - count if k >= count else k
