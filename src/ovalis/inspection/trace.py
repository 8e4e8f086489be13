"""Tracing the whole edge of a hole, flaws included, on rays about a pixel apart.

*Openness* is the light at a point, from 0 for that outside the outline to 1 for that inside. The
edge is where it passes a half, on the way from the fitted outline. A scratch or a speck beside the
edge moves that place too, but unlike a flaw it also disturbs the light beyond the edge. A deviation
counts only as far as that disturbance cannot explain it. Constants are empirical.
"""

import math
from typing import NamedTuple

import numpy as np

from ovalis.arrays import Floats
from ovalis.fitting.numerics import (
    CX,
    CY,
    FRAME_SIZE,
    MAD_TO_SIGMA,
    biweight,
    median,
    outline_at,
    semi_axes,
    solve,
)
from ovalis.inspection.light import LEVEL, PER_X, PER_Y, Light, light_at
from ovalis.jit import kernel

# The columns of `rays`.
X, Y = 0, 1  # px, on the fitted outline
NORMAL_X, NORMAL_Y = 2, 3  # outward
DEVIATION = 4  # px from the fitted outline out to the edge
SHAPE = 5  # the same with its noise smoothed away, as a roundness gauge filters it
STREAK = 6  # the openness of a thin line that starts there
SECTOR = 7  # the ray's direction on the part, as a row of `leeway`
_LONG = 8  # 1 if that line runs on as far as a scratch does
_INSIDE, _OUTSIDE = 9, 10  # the light on each side, as the planes give it
RAY_COLUMNS = 11

_FEWEST_RAYS = 24
_MOST_RAYS = 8000
_LEVEL_BLURS = 2.5  # the light on each side is read this many blurs from the edge, plus ...
_LEVEL_PX = 0.5  # ... this
_LEVEL_ROUNDS = 3
_LEVEL_CUT_OFF = 0.3  # of the contrast; light that differs more is not that side's
_STEP = 0.5  # px along a ray
_LEAK_PX = 1.0  # between the edges at two nearby levels, above which the edge is not one step
_LEAST_REACH = 8  # px that an edge is followed outward; otherwise one minor semi-axis

_DISTURBANCE_NOISES = 2.5  # a smaller disturbance is noise ...
_MOST_NOISE = 0.06  # ... unless it is above this share of the contrast
_SHIFT_PER_DISTURBANCE = 2.4  # blurs; the slope of a Gaussian edge gives 2.5
_MOST_EXCUSED = 1.1  # blurs
_LEAST_WINDOW = 4  # px along the outline, within which a disturbance counts
_SHAPE_FILTER = 0.0125  # of the outline: a Gaussian filter of 15 undulations a turn (ISO 12181)
_LEAST_SHAPE_FILTER = 2.0  # px
_UNFILTERED = 0.75  # px; a larger deviation is no noise, and stays whole in the shape
_NOISE_PER_GRAIN = 5  # blurs: twice what the slope of an edge gives
_GRID_NOISE = 0.08  # px, from the pixel grid and from JPEG
_CLEAN_DEVIATION = 0.5  # px
_CLEAN_DISTURBANCE = 0.2  # of the contrast

_FAINT_STREAK = 0.1  # of the contrast; a fainter line is not followed
_STREAK_FLANK = 1.5  # px past the level's distance, to each side of a streak
_STREAK_START = 1.5  # blurs from the outline
_STREAK_LENGTH = 2.5  # px past the level's distance
_SAME_SCRATCH = 0.55  # of a streak's strength, which a scratch has where it leaves the hole again
_SCRATCH_LENGTH = 16.0  # px from the outline, on one side at least
_SURE_CRACK = 0.5  # of the contrast; a line this strong is never excused as a scratch


class Trace(NamedTuple):
    """What the rays show besides their deviations."""

    noise: float
    """The standard deviation of one ray's deviation, in pixels."""
    clean: float
    """The share of rays with an undisturbed edge on the outline."""
    streak: float
    """The openness of the strongest thin line that starts at the edge: a hairline crack."""
    streak_ray: int
    contrast: float
    """The light inside less that outside."""
    grain: float
    """The standard deviation of the openness inside."""


def edge_points(rays: Floats, column: int) -> Floats:
    """(K, 2) pixels on the traced edge, by its DEVIATION or its SHAPE."""
    return rays[:, X : Y + 1] + rays[:, column, None] * rays[:, NORMAL_X : NORMAL_Y + 1]


@kernel
def ray_count(frame: Floats) -> int:
    """How many rays an outline needs."""
    return min(max(int(2 * math.pi * semi_axes(frame)[0]), _FEWEST_RAYS), _MOST_RAYS)


@kernel
def trace_edge(
    light: Light,
    frame: Floats,
    blur: float,
    room_inside: float,
    room_outside: float,
    strictness: float,
    heading: complex,
    handed: float,
    leeway: Floats,
    rays: Floats,
    floor: Floats,
) -> Trace:
    """Fill `rays`, and `floor` with the plane of the light inside. Rooms are as in `Quality`.

    What comes within `strictness` of the contrast of being a flaw is one; below 0, a flaw must be
    that much plainer. `leeway` has the pixels inward and outward that do not count, for equal sectors.
    These start at the direction `heading`, and go from +x towards +y, or the other way if `handed` is -1.
    """
    count, b = len(rays), semi_axes(frame)[1]
    wanted = _LEVEL_BLURS * blur + _LEVEL_PX
    inward, outward = min(wanted, room_inside, 0.85 * b), min(wanted, room_outside)
    slopes, inner, outer = np.zeros(FRAME_SIZE), np.zeros(count), np.zeros(count)
    for k in range(count):
        angle = 2 * math.pi * k / count
        rays[k, X], rays[k, Y] = outline_at(frame, math.cos(angle), math.sin(angle), slopes)
        rays[k, NORMAL_X], rays[k, NORMAL_Y] = slopes[CX], slopes[CY]
        spoke = complex(rays[k, X] - frame[CX], rays[k, Y] - frame[CY]) * heading.conjugate()
        turns = handed * math.atan2(spoke.imag, spoke.real) / (2 * math.pi) + 1
        rays[k, SECTOR] = int(turns * len(leeway)) % len(leeway)
        inner[k], outer[k] = _light_on(light, rays, k, -inward), _light_on(light, rays, k, outward)
    contrast = median(inner.copy(), count) - median(outer.copy(), count) + 1e-12
    _fit_plane(rays, frame, outer, abs(contrast), _OUTSIDE, floor)
    grain = _fit_plane(rays, frame, inner, abs(contrast), _INSIDE, floor) / abs(contrast)

    found, disturbance = np.zeros(count), np.zeros(count)
    for k in range(count):
        found[k] = _find_edge(light, rays, k, b, strictness)
        inside = _openness(light, rays, k, max(found[k] - inward, -b))
        outside = _openness(light, rays, k, found[k] + outward)
        disturbance[k] = max(abs(inside - 1), abs(outside))
    noise, clean = _excuse(found, disturbance, blur, math.sqrt(b * wanted), rays)
    # A ragged edge is not noise, so the noise is no more than the pixels' own explains.
    noise = min(noise, _NOISE_PER_GRAIN * grain * blur + _GRID_NOISE)
    _follow_streaks(light, rays, outer, blur, outward)
    for k in range(count):
        sector, deviation = int(rays[k, SECTOR]), rays[k, DEVIATION]
        rays[k, DEVIATION] -= min(max(deviation, -leeway[sector, 0]), leeway[sector, 1])
        rays[k, STREAK] *= leeway[sector, 1] == 0
    _smooth_shape(rays)
    streak, streak_ray = _strongest_streak(rays)
    return Trace(noise, clean, streak, streak_ray, contrast, grain)


@kernel
def _light_on(light: Light, rays: Floats, k: int, distance: float) -> float:
    x, y = rays[k, X] + distance * rays[k, NORMAL_X], rays[k, Y] + distance * rays[k, NORMAL_Y]
    return light_at(light, x, y)


@kernel
def _openness(light: Light, rays: Floats, k: int, distance: float) -> float:
    seen = _light_on(light, rays, k, distance)
    return float((seen - rays[k, _OUTSIDE]) / (rays[k, _INSIDE] - rays[k, _OUTSIDE] + 1e-12))


@kernel
def _fit_plane(
    rays: Floats, frame: Floats, seen: Floats, contrast: float, column: int, plane: Floats
) -> float:
    """Fit `plane` to most of the light `seen`, and fill that column. Returns the scatter about it."""
    count, system, scratch = len(rays), np.zeros((3, 4)), seen.copy()
    plane[LEVEL], plane[PER_X], plane[PER_Y] = median(scratch, count), 0.0, 0.0
    for attempt in range(_LEVEL_ROUNDS + 1):
        for i in range(3):
            for j in range(4):
                system[i, j] = 1e-3 if i == j else 0.0
        for k in range(count):
            terms = (1.0, rays[k, X] - frame[CX], rays[k, Y] - frame[CY])
            rays[k, column] = plane[LEVEL] + plane[PER_X] * terms[1] + plane[PER_Y] * terms[2]
            left = seen[k] - rays[k, column]
            scratch[k], weight = abs(left), biweight(left / (_LEVEL_CUT_OFF * contrast))
            for i in range(3):
                for j in range(3):
                    system[i, j] += weight * terms[i] * terms[j]
                system[i, 3] += weight * terms[i] * left
        if attempt < _LEVEL_ROUNDS:
            solve(system)
            for i in range(3):
                plane[i] += system[i, 3]
    return MAD_TO_SIGMA * median(scratch, count)


@kernel
def _find_edge(light: Light, rays: Floats, k: int, b: float, strictness: float) -> float:
    """Walk out from the outline while the ray is open, or in while it is not."""
    outer = _crossing(light, rays, k, b, 0.5 - abs(strictness))
    if strictness == 0:
        return outer
    inner = _crossing(light, rays, k, b, 0.5 + abs(strictness))
    if outer - inner < _LEAK_PX:  # on a clean edge the two lie close about its true place
        return (inner + outer) / 2
    if strictness < 0:
        return min(max(0.0, inner), outer)
    return outer if outer > -inner else inner


@kernel
def _crossing(light: Light, rays: Floats, k: int, b: float, level: float) -> float:
    distance, here = 0.0, _openness(light, rays, k, 0.0) - level
    step, reach = (_STEP, max(b, _LEAST_REACH)) if here > 0 else (-_STEP, b)
    while abs(distance) < reach:
        ahead = _openness(light, rays, k, distance + step) - level
        if (ahead > 0) != (here > 0):
            return distance + step * here / (here - ahead)
        distance, here = distance + step, ahead
    return distance


@kernel
def _excuse(
    found: Floats, disturbance: Floats, blur: float, window: float, rays: Floats
) -> tuple[float, float]:
    """Fill DEVIATION. Returns its noise and the share of clean rays."""
    count, reach = len(rays), int(max(window, _LEAST_WINDOW))
    middle = median(found.copy(), count)
    usual = min(_DISTURBANCE_NOISES * median(disturbance.copy(), count), _MOST_NOISE)
    scratch, clean = np.zeros(count), 0
    for k in range(count):
        deviation = (found[k - 1] + 2 * found[k] + found[(k + 1) % count]) / 4 - middle
        if abs(found[k] - middle) > 2 * (_UNFILTERED + blur):  # too far to be noise
            deviation = found[k] - middle
        nearby = 0.0
        for j in range(k - min(reach, count // 2), k + min(reach, count // 2) + 1):
            nearby = max(nearby, disturbance[j - count if j >= count else j])
        excused = blur * min(_SHIFT_PER_DISTURBANCE * max(nearby - usual, 0.0), _MOST_EXCUSED)
        size = min(abs(deviation), max(1.5 * (abs(deviation) - excused), 0.0))
        rays[k, DEVIATION] = math.copysign(size, deviation)
        # Against the rays a few pixels to each side, so that lobes are not taken for noise.
        scratch[k] = abs(found[k] - (found[k - 3] + found[(k + 3) % count]) / 2)
        clean += abs(deviation) < _CLEAN_DEVIATION and disturbance[k] < _CLEAN_DISTURBANCE
    return MAD_TO_SIGMA * median(scratch, count) / math.sqrt(1.5), clean / count


@kernel
def _smooth_shape(rays: Floats) -> None:
    count = len(rays)
    width = min(max(_SHAPE_FILTER * count, _LEAST_SHAPE_FILTER), count / 16)
    reach = int(2.5 * width)
    weights, total = np.zeros(2 * reach + 1), 0.0
    for j in range(len(weights)):
        weights[j] = math.exp(-(((j - reach) / width) ** 2) / 2)
        total += weights[j]
    for k in range(count):
        mean = 0.0
        for j in range(len(weights)):
            other = k + j - reach
            deviation = rays[other - count if other >= count else other, DEVIATION]
            mean += weights[j] * min(max(deviation, -_UNFILTERED), _UNFILTERED)
        whole = abs(rays[k, DEVIATION]) > _UNFILTERED
        rays[k, SHAPE] = rays[k, DEVIATION] if whole else mean / total


@kernel
def _follow_streaks(light: Light, rays: Floats, outer: Floats, blur: float, outward: float) -> None:
    """Fill STREAK, by following each thin open line outward from the edge."""
    count = len(rays)
    flank = min(int(_LEVEL_BLURS * blur + _STREAK_FLANK + 0.5), count // 6)
    for k in range(count):
        sides = (outer[k - flank] + outer[(k + flank) % count]) / 2
        if (outer[k] - sides) / (rays[k, _INSIDE] - rays[k, _OUTSIDE] + 1e-12) < _FAINT_STREAK:
            continue
        weakest = _ridge(light, rays, k, outward, flank)
        weakest = min(weakest, _follow(light, rays, k, outward, _STREAK_START * blur, flank))
        if weakest > _FAINT_STREAK:
            weakest = min(
                weakest, _follow(light, rays, k, outward, outward + _STREAK_LENGTH, flank)
            )
            far = _follow(light, rays, k, outward, _SCRATCH_LENGTH, flank)
            rays[k, STREAK], rays[k, _LONG] = max(weakest, 0.0), far > _SAME_SCRATCH * weakest


@kernel
def _follow(light: Light, rays: Floats, k: int, start: float, end: float, flank: int) -> float:
    """The least openness of a line between two distances. It may cross one ray for each pixel."""
    step = 1.0 if end > start else -1.0
    weakest, distance = math.inf, start + step
    while (end - distance) * step >= 0 and weakest > _FAINT_STREAK:
        best, middle = -math.inf, k
        for j in range(middle - 1, middle + 2):
            ridge = _ridge(light, rays, j % len(rays), distance, flank)
            if ridge > best:
                best, k = ridge, j % len(rays)
        weakest, distance = min(weakest, best), distance + step
    return weakest


@kernel
def _strongest_streak(rays: Floats) -> tuple[float, int]:
    """Its openness and its ray. A scratch, which crosses the hole and runs on, does not count."""
    count, strengths, strongest, at = len(rays), rays[:, STREAK], 0.0, 0
    for k in range(count):
        if strengths[k] > strongest:
            scratch = False
            for j in range(k + count // 4, k + 3 * count // 4):
                again = strengths[j % count] > _SAME_SCRATCH * strengths[k]
                scratch |= again and rays[k, _LONG] + rays[j % count, _LONG] > 0
            if not scratch or strengths[k] > _SURE_CRACK:
                strongest, at = strengths[k], k
    return strongest, at


@kernel
def _ridge(light: Light, rays: Floats, k: int, distance: float, flank: int) -> float:
    """How much more open a ray is than the rays on both sides of it."""
    beside = 0.0
    for side in (-flank, flank):
        # Each side is read twice, so that a speck there does not hide a crack.
        near = _openness(light, rays, (k + side) % len(rays), distance)
        far = _openness(light, rays, (k + 2 * side) % len(rays), distance)
        beside = max(beside, min(near, far))
    return _openness(light, rays, k, distance) - beside
