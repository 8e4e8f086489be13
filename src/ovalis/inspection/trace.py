"""Tracing the whole edge of each rim, flaws included.

The edge is where a ray's openness passes a half, on the way from the fitted outline. A scratch or
a speck beside the edge moves that place too, but unlike a flaw it also disturbs the light beyond
the edge. A deviation counts only as far as that disturbance cannot explain it. Constants are empirical.
"""

import math
from typing import NamedTuple

import numpy as np

from ovalis.arrays import Floats, Ints
from ovalis.fitting.edge_model import Quality
from ovalis.fitting.frames import to_frames
from ovalis.fitting.numerics import (
    CX,
    CY,
    FRAME_SIZE,
    MAD_TO_SIGMA,
    biweight,
    median,
    outline_at,
    solve,
)
from ovalis.inspection.light import Light
from ovalis.inspection.rays import (
    DEVIATION,
    DISTURBANCE,
    FOUND,
    INSIDE,
    NEARBY,
    NORMAL_X,
    NORMAL_Y,
    OUTSIDE,
    RAY_COLUMNS,
    SEEN_INSIDE,
    SEEN_OUTSIDE,
    SHAPE,
    X,
    Y,
    light_on,
    openness,
    ray_starts,
    wrapped,
)
from ovalis.jit import Indices, Matrix, Matrix32, Vector, kernel, loop

# The columns of `Traces.rims`.
BLUR, SEMI_MINOR, STRICTNESS = 0, 1, 2
INWARD, OUTWARD = 3, 4  # px from the outline, where the light on each side is read
CONTRAST = 5  # the light inside less that outside
GRAIN = 6  # the standard deviation of the openness inside
LEVEL, PER_X, PER_Y = (
    7,
    8,
    9,
)  # the plane of the light inside: its mean, and its rise for each pixel
NOISE = 10  # px, the standard deviation of one ray's deviation
CLEAN = 11  # the share of rays with an undisturbed edge on the outline
BURR, CHIP = 12, 13  # px, the largest deviation inward and outward
WORST_RAY = 14
_RIM_COLUMNS = 15

_LEVEL_BLURS = 2.5  # the light on each side is read this many blurs from the edge, plus ...
_LEVEL_PX = 0.5  # ... this
_DEEPEST_LEVEL = 0.85  # of the minor semi-axis
_LEVEL_ROUNDS = 3
_LEVEL_CUT_OFF = 0.3  # of the contrast; light that differs more is not that side's
_LEVEL_RAYS = 36  # are enough for a plane ...
_MEDIAN_RAYS = 56  # ... and for a median
_STEP = 0.5  # px along a ray
_LEAK_PX = 1.0  # between the edges at two nearby levels, above which the edge is not one step
_LEAST_REACH = 8.0  # px that an edge is followed outward; otherwise one minor semi-axis

_DISTURBANCE_NOISES = 2.5  # a smaller disturbance is noise ...
_MOST_NOISE = 0.06  # ... unless it is above this share of the contrast
_SHIFT_PER_DISTURBANCE = 2.4  # blurs; the slope of a Gaussian edge gives 2.5
_MOST_EXCUSED = 1.1  # blurs
_LEAST_WINDOW = 4  # px along the outline, within which a disturbance counts
_SHAPE_FILTER = 0.0125  # of the outline: a Gaussian filter of 15 undulations a turn (ISO 12181)
_LEAST_SHAPE_FILTER = 2.0  # px
_FILTER_REACH = 2.5  # of its standard deviations
_UNFILTERED = 0.75  # px; a larger deviation is no noise, and stays whole in the shape
_NOISE_SPAN = 3  # rays to each side, against which noise is judged, so that lobes are none
_NOISE_PER_GRAIN = 5  # blurs: twice what the slope of an edge gives
_GRID_NOISE = 0.08  # px, from the pixel grid and from JPEG
_CLEAN_DEVIATION = 0.5  # px
_CLEAN_DISTURBANCE = 0.2  # of the contrast


class Traces(NamedTuple):
    """The traced edges of a picture's rims."""

    frames: Floats
    rims: Floats
    """A row for each, whose results are NaN if it was not fitted."""
    rays: Floats
    starts: Ints
    """As from `ray_starts`."""


def trace_edges(light: Light, params: Floats, quality: Quality, strictness: Floats) -> Traces:
    """Fill the rays' DEVIATION, and the rims' columns up to CLEAN.

    What comes within `strictness` of the contrast of being a flaw is one; below 0, a flaw must be
    that much plainer.
    """
    blur, b = np.asarray(quality.blur), params[:, 3]
    wanted = _LEVEL_BLURS * blur + _LEVEL_PX
    rims = np.full((len(params), _RIM_COLUMNS), np.nan)
    rims[:, BLUR], rims[:, SEMI_MINOR], rims[:, STRICTNESS] = blur, b, strictness
    rims[:, INWARD] = np.minimum(np.minimum(wanted, quality.room_inside), _DEEPEST_LEVEL * b)
    rims[:, OUTWARD] = np.minimum(wanted, quality.room_outside)
    starts = ray_starts(np.where(blur > 0, params[:, 2], np.nan))
    frames, rays = to_frames(params), np.zeros((starts[-1], RAY_COLUMNS))
    scratch = np.zeros(2 * _MEDIAN_RAYS + FRAME_SIZE)
    _read_sides(*light, frames, rims, rays, starts, scratch, np.zeros((3, 4)))
    _find_edges(*light, rims, rays, starts, scratch)
    # A ragged edge is not noise, so the noise is no more than the pixels' own explains.
    explained = _NOISE_PER_GRAIN * rims[:, GRAIN] * blur + _GRID_NOISE
    rims[:, NOISE] = np.minimum(rims[:, NOISE], explained)
    return Traces(frames, rims, rays, starts)


def find_shapes(traces: Traces) -> None:
    """From the rays' DEVIATION, fill their SHAPE, and the rims' BURR, CHIP and WORST_RAY."""
    scratch = np.zeros((2, 2 * np.diff(traces.starts).max(initial=0)))
    _find_shapes(traces.rims, traces.rays, traces.starts, *scratch)


@loop
def _read_sides(
    grey: Matrix32,
    table: Vector,
    frames: Matrix,
    rims: Matrix,
    every_ray: Matrix,
    starts: Indices,
    scratch: Vector,
    system: Matrix,
) -> None:
    """Lay out the rays, and find the light on each side."""
    for row in range(len(rims)):
        rays, frame, rim = every_ray[starts[row] : starts[row + 1]], frames[row], rims[row]
        if not len(rays):
            continue
        cos, sin, angle = 1.0, 0.0, 2 * math.pi / len(rays)
        step_cos, step_sin = math.cos(angle), math.sin(angle)
        for k in range(len(rays)):
            rays[k, X], rays[k, Y] = outline_at(frame, cos, sin, scratch)
            rays[k, NORMAL_X], rays[k, NORMAL_Y] = scratch[CX], scratch[CY]
            rays[k, SEEN_INSIDE] = light_on((grey, table), rays, k, -rim[INWARD])
            rays[k, SEEN_OUTSIDE] = light_on((grey, table), rays, k, rim[OUTWARD])
            cos, sin = cos * step_cos - sin * step_sin, sin * step_cos + cos * step_sin
        inside = _median_of(rays, SEEN_INSIDE, scratch)
        outside = _median_of(rays, SEEN_OUTSIDE, scratch)
        rim[CONTRAST] = inside - outside + 1e-12
        _fit_plane(rays, frame, rim, outside, SEEN_OUTSIDE, OUTSIDE, system)
        _fit_plane(rays, frame, rim, inside, SEEN_INSIDE, INSIDE, system)
        scatter = MAD_TO_SIGMA * _median_of(rays, DISTURBANCE, scratch)
        rim[GRAIN] = scatter / abs(rim[CONTRAST])


@kernel
def _median_of(rays: Floats, column: int, scratch: Floats) -> float:
    stride = max(len(rays) // _MEDIAN_RAYS, 1)
    for k in range(len(rays) // stride):
        scratch[k] = rays[k * stride, column]
    return median(scratch, len(rays) // stride)


@kernel
def _fit_plane(
    rays: Floats, frame: Floats, rim: Floats, level: float, seen: int, fitted: int, system: Floats
) -> None:
    """Fit the rim's plane to most of one column, and fill another. DISTURBANCE gets the misfit."""
    per_x, per_y, stride = 0.0, 0.0, max(len(rays) // _LEVEL_RAYS, 1)
    for _ in range(_LEVEL_ROUNDS):
        for i in range(3):
            for j in range(4):
                system[i, j] = 1e-3 if i == j else 0.0
        for k in range(len(rays) // stride):
            x, y = rays[k * stride, X] - frame[CX], rays[k * stride, Y] - frame[CY]
            terms = (1.0, x, y, rays[k * stride, seen] - level - per_x * x - per_y * y)
            weight = biweight(terms[3] / (_LEVEL_CUT_OFF * rim[CONTRAST]))
            for j in range(4):
                system[0, j] += weight * terms[j]
                system[1, j] += weight * terms[j] * x
                system[2, j] += weight * terms[j] * y
        solve(system)
        level, per_x, per_y = level + system[0, 3], per_x + system[1, 3], per_y + system[2, 3]
    rim[LEVEL], rim[PER_X], rim[PER_Y] = level, per_x, per_y
    for k in range(len(rays)):
        light = level + per_x * (rays[k, X] - frame[CX]) + per_y * (rays[k, Y] - frame[CY])
        rays[k, fitted], rays[k, DISTURBANCE] = light, abs(rays[k, seen] - light)


@loop
def _find_edges(
    grey: Matrix32, table: Vector, rims: Matrix, every_ray: Matrix, starts: Indices, scratch: Vector
) -> None:
    light = (grey, table)
    for row in range(len(rims)):
        rays, rim = every_ray[starts[row] : starts[row + 1]], rims[row]
        b, strictness = rim[SEMI_MINOR], rim[STRICTNESS]
        for k in range(len(rays)):
            found = _crossing(light, rays, k, b, 0.5 - abs(strictness))
            if strictness != 0:
                found = _choose(
                    _crossing(light, rays, k, b, 0.5 + abs(strictness)), found, strictness
                )
            rays[k, FOUND] = found
        for k in range(len(rays)):
            inside = openness(light, rays, k, max(rays[k, FOUND] - rim[INWARD], -b))
            outside = openness(light, rays, k, rays[k, FOUND] + rim[OUTWARD])
            rays[k, DISTURBANCE] = max(abs(inside - 1), abs(outside))
        if len(rays):
            _excuse(rays, rim, scratch)


@kernel
def _crossing(light: Light, rays: Floats, k: int, b: float, level: float) -> float:
    """Walk out from the outline while the ray is open, or in while it is not."""
    distance, here = 0.0, openness(light, rays, k, 0.0) - level
    step, reach = (_STEP, max(b, _LEAST_REACH)) if here > 0 else (-_STEP, b)
    while abs(distance) < reach:
        ahead = openness(light, rays, k, distance + step) - level
        if (ahead > 0) != (here > 0):
            return distance + step * here / (here - ahead)
        distance, here = distance + step, ahead
    return distance


@kernel
def _choose(inner: float, outer: float, strictness: float) -> float:
    """Between the edges at two levels."""
    if outer - inner < _LEAK_PX:  # on a clean edge the two lie close about its true place
        return (inner + outer) / 2
    if strictness < 0:
        return min(max(0.0, inner), outer)
    return outer if outer > -inner else inner


@kernel
def _excuse(rays: Floats, rim: Floats, scratch: Floats) -> None:
    """Fill DEVIATION, and the rim's NOISE and CLEAN."""
    count, blur, clean = len(rays), rim[BLUR], 0
    window = math.sqrt(rim[SEMI_MINOR] * (_LEVEL_BLURS * blur + _LEVEL_PX))
    reach = min(max(int(window), _LEAST_WINDOW), count // 2)
    middle = _median_of(rays, FOUND, scratch)
    usual = min(_DISTURBANCE_NOISES * _median_of(rays, DISTURBANCE, scratch), _MOST_NOISE)
    for k in range(count):
        for j in range(2 * reach + 1 if rays[k, DISTURBANCE] > usual else 0):
            other = wrapped(k + j - reach, count)
            rays[other, NEARBY] = max(rays[other, NEARBY], rays[k, DISTURBANCE] - usual)
    for k in range(count):
        found = rays[k, FOUND]
        deviation = (rays[k - 1, FOUND] + 2 * found + rays[k + 1 - count, FOUND]) / 4 - middle
        if abs(found - middle) > 2 * (_UNFILTERED + blur):  # too far to be noise
            deviation = found - middle
        excused = blur * min(_SHIFT_PER_DISTURBANCE * rays[k, NEARBY], _MOST_EXCUSED)
        size = min(abs(deviation), max(1.5 * (abs(deviation) - excused), 0.0))
        rays[k, DEVIATION] = size if deviation > 0 else -size
        beside = rays[k - _NOISE_SPAN, FOUND] + rays[k + _NOISE_SPAN - count, FOUND]
        rays[k, SHAPE] = abs(found - beside / 2)  # that column is free until `find_shapes`
        clean += (abs(deviation) < _CLEAN_DEVIATION) & (rays[k, DISTURBANCE] < _CLEAN_DISTURBANCE)
    rim[NOISE] = MAD_TO_SIGMA * _median_of(rays, SHAPE, scratch) / math.sqrt(1.5)
    rim[CLEAN] = clean / count


@loop
def _find_shapes(
    rims: Matrix, every_ray: Matrix, starts: Indices, padded: Vector, sums: Vector
) -> None:
    for row in range(len(rims)):
        rays, count = every_ray[starts[row] : starts[row + 1]], starts[row + 1] - starts[row]
        if not count:
            continue
        width = min(max(_SHAPE_FILTER * count, _LEAST_SHAPE_FILTER), count / 16)
        reach, total = int(_FILTER_REACH * width), 0.0
        for k in range(count + 2 * reach):
            deviation = rays[wrapped(k - reach, count), DEVIATION]
            padded[k], sums[k] = min(max(deviation, -_UNFILTERED), _UNFILTERED), 0.0
        for j in range(2 * reach + 1):
            weight = math.exp(-(j - reach) * (j - reach) / (2 * width * width))
            total += weight
            for k in range(count):
                sums[k] += weight * padded[k + j]
        burr, chip, worst = 0.0, 0.0, 0
        for k in range(count):
            deviation = rays[k, DEVIATION]
            rays[k, SHAPE] = deviation if abs(deviation) > _UNFILTERED else sums[k] / total
            worst = k if abs(deviation) > max(burr, chip) else worst
            burr, chip = max(burr, -deviation), max(chip, deviation)
        rims[row, BURR], rims[row, CHIP], rims[row, WORST_RAY] = burr, chip, worst
