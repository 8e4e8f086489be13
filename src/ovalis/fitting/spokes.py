"""Reading a picture along an outline's normals, and moving the outline by what each one says."""

import math

import numpy as np

from ovalis.arrays import Array, Floats
from ovalis.fitting.numerics import CX, CY, FRAME_SIZE, between_pixels, outline_at, pixel_before
from ovalis.fitting.workspace import (
    BLUR,
    BLUR_UNKNOWN,
    INSIDE,
    INSIDE_PLANE,
    LANES,
    OFFSET,
    OUTSIDE,
    OUTSIDE_PLANE,
    PLANE_SIZE,
    RESIDUAL,
    STEP,
    SYSTEM_WIDTH,
    TILT_X,
    TILT_Y,
    Workspace,
)
from ovalis.jit import kernel

MOVES = np.array([OFFSET] * FRAME_SIZE + [BLUR] + [INSIDE] * PLANE_SIZE + [OUTSIDE] * PLANE_SIZE)
"""Which quantity of a spoke each unknown changes."""


@kernel
def whole_lanes(count: int) -> int:
    """The next multiple of `LANES`."""
    return (count + LANES - 1) & -LANES


@kernel
def place_spokes(work: Workspace, frame: Floats, count: int) -> None:
    """Fill `x`, `y` and `slopes`, evenly round the outline and on to whole lanes."""
    turn_cos, turn_sin = math.cos(2 * math.pi / count), math.sin(2 * math.pi / count)
    cos, sin, slopes = 1.0, 0.0, work.slopes
    for spoke in range(whole_lanes(count)):
        work.x[spoke], work.y[spoke] = outline_at(frame, cos, sin, slopes[:, spoke])
        slopes[BLUR_UNKNOWN, spoke] = 1.0
        for plane in (INSIDE_PLANE, OUTSIDE_PLANE):
            slopes[plane, spoke] = 1.0
            slopes[plane + TILT_X, spoke], slopes[plane + TILT_Y, spoke] = cos, sin
        cos, sin = cos * turn_cos - sin * turn_sin, sin * turn_cos + cos * turn_sin


@kernel
def sample_ring(work: Workspace, grey: Array, count: int, distance: float, values: Floats) -> None:
    """Read each spoke at one distance. As two loops, so that the first vectorises."""
    corner, beyond, slopes, (height, width) = work.corner, work.beyond, work.slopes, grey.shape
    for s in range(count):
        corner[0, s], beyond[0, s] = pixel_before(work.y[s] + distance * slopes[CY, s], height)
        corner[1, s], beyond[1, s] = pixel_before(work.x[s] + distance * slopes[CX, s], width)
    for s in range(count):
        values[s] = between_pixels(grey, corner[0, s], corner[1, s], beyond[0, s], beyond[1, s])


@kernel
def is_in_view(work: Workspace, grey: Array, spoke: int, distance: float, margin: float) -> bool:
    """Whether this place on a spoke lies that far within the picture."""
    x = work.x[spoke] + distance * work.slopes[CX, spoke]
    y = work.y[spoke] + distance * work.slopes[CY, spoke]
    right, bottom = grey.shape[1] - 1 - margin, grey.shape[0] - 1 - margin
    return bool((x >= margin) & (y >= margin) & (x <= right) & (y <= bottom))


@kernel
def sample_spokes(work: Workspace, grey: Array, count: int, reach: int, step: float) -> None:
    """Fill `samples` with the outward gradient at `reach` steps to each side of the outline."""
    samples = work.samples
    for k in range(2 * reach + 3):
        sample_ring(work, grey, count, (k - reach - 1) * step, samples[k])
    for k in range(2 * reach + 1):
        for spoke in range(count):
            samples[k, spoke] = samples[k + 2, spoke] - samples[k, spoke]


@kernel
def add_up_spokes(work: Workspace, count: int, unknowns: int) -> None:
    """Fill `system` for the first few unknowns, from each spoke's `sums` and `weight`."""
    system, slopes, sums, weight = work.system, work.slopes, work.sums, work.weight
    for i in range(unknowns):
        for j in range(SYSTEM_WIDTH):
            system[i, j] = 0.0
        own = slopes[i]
        for j in range(i + 1):
            other, products, total = slopes[j], sums[MOVES[j], MOVES[i]], 0.0
            for spoke in range(count):
                total += weight[spoke] * own[spoke] * other[spoke] * products[spoke]
            system[i, j] = system[j, i] = total
        products, total = sums[MOVES[i], RESIDUAL], 0.0
        for spoke in range(count):
            total += weight[spoke] * own[spoke] * products[spoke]
        system[i, STEP] = total


@kernel
def spread_step(work: Workspace, count: int, unknowns: int) -> None:
    """Fill `change` from the solved `system`."""
    for i in range(unknowns):
        change, slopes, step = work.change[MOVES[i]], work.slopes[i], work.system[i, STEP]
        begun = i > 0 and MOVES[i] == MOVES[i - 1]
        for spoke in range(count):
            change[spoke] = (change[spoke] if begun else 0.0) + step * slopes[spoke]
