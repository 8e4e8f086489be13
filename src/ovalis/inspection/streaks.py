"""Hairline cracks: thin open lines that start at a rim's edge. Constants are empirical."""

import math

import numpy as np

from ovalis.arrays import Floats, Ints
from ovalis.inspection.light import Light
from ovalis.inspection.rays import (
    INSIDE,
    LONG,
    OUTSIDE,
    SEEN_OUTSIDE,
    STREAK,
    openness,
    rim_of_rays,
    wrapped,
)
from ovalis.inspection.trace import BLUR, OUTWARD, Traces
from ovalis.jit import Indices, Matrix, Matrix32, Vector, kernel, loop

_FAINT = 0.1  # of the contrast; a fainter line is not followed
_FLANK_BLURS = 2.5  # to each side of a streak, plus ...
_FLANK_PX = 2.0  # ... this
_START = 1.5  # blurs from the outline
_LENGTH = 2.5  # px past where the light outside is read
_SAME_SCRATCH = 0.55  # of a streak's strength, which a scratch has where it leaves the hole again
_SCRATCH_LENGTH = 16.0  # px from the outline, on one side at least
_SURE_CRACK = 0.5  # of the contrast; a line this strong is never excused as a scratch


def follow_streaks(light: Light, traces: Traces) -> None:
    """Fill the rays' STREAK and LONG."""
    _follow_streaks(*light, traces.rims, traces.rays, traces.starts)


def strongest_streaks(traces: Traces) -> tuple[Floats, Ints]:
    """Each rim's, as its openness and its ray. A scratch, which crosses the hole and runs on, is none."""
    rays, starts = traces.rays, traces.starts
    strongest, at = np.zeros(len(traces.rims)), np.zeros(len(traces.rims), np.intp)
    streaks = np.flatnonzero(rays[:, STREAK])
    rims = rim_of_rays(starts)[streaks]
    for rim in set(rims.tolist()):
        own, count = streaks[rims == rim], starts[rim + 1] - starts[rim]
        strength, long, apart = rays[own, STREAK], rays[own, LONG] > 0, (own - own[:, None]) % count
        again = (apart >= count // 4) & (apart < 3 * count // 4) & (long | long[:, None])
        scratch = (again & (strength > _SAME_SCRATCH * strength[:, None])).any(axis=1)
        strength *= ~scratch | (strength > _SURE_CRACK)
        strongest[rim], at[rim] = strength.max(), own[strength.argmax()] - starts[rim]
    return strongest, at


@loop
def _follow_streaks(
    grey: Matrix32, table: Vector, rims: Matrix, every_ray: Matrix, starts: Indices
) -> None:
    light = (grey, table)
    for row in range(len(rims)):
        rays, count = every_ray[starts[row] : starts[row + 1]], starts[row + 1] - starts[row]
        blur, outward = rims[row, BLUR], rims[row, OUTWARD]
        for k in range(count):
            flank = min(int(_FLANK_BLURS * blur + _FLANK_PX), count // 6)
            sides = (rays[k - flank, SEEN_OUTSIDE] + rays[k + flank - count, SEEN_OUTSIDE]) / 2
            if (rays[k, SEEN_OUTSIDE] - sides) / (rays[k, INSIDE] - rays[k, OUTSIDE]) > _FAINT:
                weakest = _ridge(light, rays, k, outward, flank)
                weakest = min(weakest, _follow(light, rays, k, outward, _START * blur, flank))
                if weakest > _FAINT:
                    near = _follow(light, rays, k, outward, outward + _LENGTH, flank)
                    far = _follow(light, rays, k, outward, _SCRATCH_LENGTH, flank)
                    rays[k, STREAK] = max(min(weakest, near), 0.0)
                    rays[k, LONG] = far > _SAME_SCRATCH * min(weakest, near)


@kernel
def _follow(light: Light, rays: Floats, k: int, start: float, end: float, flank: int) -> float:
    """The least openness of a line between two distances. It may cross one ray for each pixel."""
    step = 1.0 if end > start else -1.0
    weakest, distance = math.inf, start + step
    while (end - distance) * step >= 0 and weakest > _FAINT:
        best, middle = -math.inf, k
        for j in range(3):
            ray = wrapped(middle + j - 1, len(rays))
            ridge = _ridge(light, rays, ray, distance, flank)
            if ridge > best:
                best, k = ridge, ray
        weakest, distance = min(weakest, best), distance + step
    return weakest


@kernel
def _ridge(light: Light, rays: Floats, k: int, distance: float, flank: int) -> float:
    """How much more open a ray is than the rays on both sides of it."""
    beside = 0.0
    for _ in range(2):
        # Each side is read twice, so that a speck there does not hide a crack.
        near = openness(light, rays, wrapped(k + flank, len(rays)), distance)
        far = openness(light, rays, wrapped(k + 2 * flank, len(rays)), distance)
        beside, flank = max(beside, min(near, far)), -flank
    return openness(light, rays, k, distance) - beside
