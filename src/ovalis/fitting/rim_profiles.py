"""How brightness steps along the radius of each object, at radii that all objects share."""

import numpy as np

from ovalis.arrays import Array, Floats
from ovalis.fitting.numerics import CX, CY, XX, XY, YY
from ovalis.fitting.spokes import is_in_view, sample_ring
from ovalis.fitting.subpixel import to_frames
from ovalis.fitting.workspace import Workspaces, own_workspace
from ovalis.jit import Indices, Matrix, Matrix32, Vector, loop

BIN = 0.03
"""The step in log radius from one entry of a profile to the next."""
_FIRST_RADIUS = 1.3  # px
_RAYS = 16
_COS, _SIN = (wave(2 * np.pi * (np.arange(_RAYS) + 0.5) / _RAYS) for wave in (np.cos, np.sin))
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
    frames = to_frames(shapes)
    frames[:, XX:] /= np.sqrt(shapes[:, 2:3] * shapes[:, 3:4])
    _sample(own_workspace(), np.ascontiguousarray(grey), frames, radii, first, last, steps, sizes)
    return steps, sizes


def strengths(steps: Array, sizes: Array) -> Array:
    """The steps that `step_profiles` gives, weakened where the rays disagree."""
    return np.asarray(steps * (steps / (sizes + 1e-12)) ** 2)


@loop
def _sample(
    works: Workspaces,
    grey: Matrix32,
    frames: Matrix,
    radii: Vector,
    first: Indices,
    last: Indices,
    steps: Matrix32,
    sizes: Matrix32,
) -> None:
    work = works[0]
    near, far = work.samples[0], work.samples[1]
    for row in range(len(frames)):
        for ray in range(_RAYS):
            work.x[ray], work.y[ray] = frames[row, CX], frames[row, CY]
            work.slopes[CX, ray] = frames[row, XX] * _COS[ray] + frames[row, XY] * _SIN[ray]
            work.slopes[CY, ray] = frames[row, XY] * _COS[ray] + frames[row, YY] * _SIN[ray]
        for k in range(first[row], last[row] + 1):
            reach = max(_LEAST_REACH, _REACH_SHARE * radii[k])
            inner, outer = radii[k] - reach, radii[k] + reach
            sample_ring(work, grey, _RAYS, inner, near)
            sample_ring(work, grey, _RAYS, outer, far)
            step = size = rays = 0.0
            for ray in range(_RAYS):
                seen = is_in_view(work, grey, ray, inner, 0.0) & is_in_view(
                    work, grey, ray, outer, 0.0
                )
                step += seen * (far[ray] - near[ray])
                size += seen * abs(far[ray] - near[ray])
                rays += seen
            steps[row, k], sizes[row, k] = step / max(rays, _RAYS / 2), size / max(rays, _RAYS / 2)
