"""How brightness steps along the radius of each object, at radii that all objects share."""

import math
from functools import cache

import numpy as np

from ovalis.arrays import Array, Floats
from ovalis.fitting.frames import to_frames
from ovalis.fitting.numerics import CX, CY, XX, XY, YY
from ovalis.fitting.spokes import is_in_view, sample_ring
from ovalis.fitting.workspace import Workspaces, own_workspace
from ovalis.jit import Indices, Matrix, Matrix32, loop
from ovalis.parallel import over_rows

BIN = 0.03
"""The step in log radius from one entry of a profile to the next."""
_FIRST_RADIUS = 1.3  # px
_LEAST_ROWS_A_THREAD = 40
_RAYS = 16
_COS, _SIN = (wave(2 * np.pi * (np.arange(_RAYS) + 0.5) / _RAYS) for wave in (np.cos, np.sin))
_LEAST_REACH = 0.7  # px to each side of a radius, over which the step is taken ...
_REACH_SHARE = 0.025  # ... or this share of the radius
# The rays are read on rings, and the steps are interpolated between those.
_RING_GAP = 0.5  # px ...
_RING_SHARE = 0.025  # ... or this share of the radius
_EVEN_RINGS = round(1 / _RING_SHARE)
_WIDER_RINGS = (1 + _RING_SHARE) ** np.arange(360)  # to a radius of 140,000 px
_RINGS = _RING_GAP * np.append(np.arange(_EVEN_RINGS), _EVEN_RINGS * _WIDER_RINGS)


def to_bins(radii: Floats) -> Floats:
    """Where radii in pixels lie in a profile."""
    return np.asarray(np.log(radii / _FIRST_RADIUS) / BIN)


def to_radii(bins: Array) -> Floats:
    """The radii in pixels of places in a profile."""
    return np.asarray(_FIRST_RADIUS * np.exp(BIN * bins))


def step_profiles(
    grey: Array, shapes: Floats, least: Floats, most: Floats, threads: int = 1
) -> tuple[Array, Array]:
    """The outward step in brightness round ellipses with the centre and proportions of `shapes`.

    Returns two (N, bins) tables that are 0 outside each row's radii: the mean of the step over
    the rays, and the mean of its size. The two are equal where all rays step the same way.
    """
    first, last = to_bins(least).clip(0).astype(np.intp), to_bins(most).clip(0).astype(np.intp)
    steps, sizes = np.zeros((2, len(shapes), last.max() + 2), np.float32)
    ends = _step_ends(steps.shape[1])
    frames = to_frames(shapes)
    frames[:, XX:] /= np.sqrt(shapes[:, 2:3] * shapes[:, 3:4])
    grey = np.ascontiguousarray(grey)

    def sample(rows: slice) -> None:
        rings = np.zeros((len(_RINGS) + 1, _RAYS))
        own = (first[rows], last[rows], steps[rows], sizes[rows])
        _sample(own_workspace(), grey, ends, rings, frames[rows], *own)

    over_rows(sample, len(frames), threads, _LEAST_ROWS_A_THREAD)
    return steps, sizes


@cache
def _step_ends(bins: int) -> Floats:
    """(2, bins): where among the rings each step begins and ends."""
    radii = to_radii(np.arange(bins))
    reach = np.maximum(_LEAST_REACH, _REACH_SHARE * radii)
    return np.asarray(np.interp([radii - reach, radii + reach], _RINGS, np.arange(len(_RINGS))))


def strengths(steps: Array, sizes: Array) -> Array:
    """The steps that `step_profiles` gives, weakened where the rays disagree."""
    return np.asarray(steps * (steps / (sizes + 1e-12)) ** 2)


@loop
def _sample(
    works: Workspaces,
    grey: Matrix32,
    ends: Matrix,
    rings: Matrix,
    frames: Matrix,
    first: Indices,
    last: Indices,
    steps: Matrix32,
    sizes: Matrix32,
) -> None:
    work = works[0]
    for row in range(len(frames)):
        for ray in range(_RAYS):
            work.x[ray], work.y[ray] = frames[row, CX], frames[row, CY]
            work.slopes[CX, ray] = frames[row, XX] * _COS[ray] + frames[row, XY] * _SIN[ray]
            work.slopes[CY, ray] = frames[row, XY] * _COS[ray] + frames[row, YY] * _SIN[ray]
        for ring in range(int(ends[0, first[row]]), min(int(ends[1, last[row]]) + 2, len(_RINGS))):
            values, radius = rings[ring], _RINGS[ring]
            sample_ring(work, grey, _RAYS, radius, values)
            for ray in range(_RAYS):
                values[ray] += 0.0 if is_in_view(work, grey, ray, radius, 0.0) else math.nan
        for k in range(first[row], last[row] + 1):
            inner, outer = np.uint32(ends[0, k]), np.uint32(ends[1, k])
            past_inner = ends[0, k] - inner
            past_outer = ends[1, k] - outer
            step, size, rays = 0.0, 0.0, 0
            for ray in range(_RAYS):
                near = rings[inner, ray] + past_inner * (rings[inner + 1, ray] - rings[inner, ray])
                far = rings[outer, ray] + past_outer * (rings[outer + 1, ray] - rings[outer, ray])
                rise = far - near  # NaN beyond the border
                rays += rise == rise
                rise = rise if rise == rise else 0.0
                step, size = step + rise, size + abs(rise)
            rays = max(rays, _RAYS // 2)
            steps[row, k], sizes[row, k] = step / rays, size / rays
