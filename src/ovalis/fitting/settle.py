"""Drawing an outline to the nearest ridge of gradient, however ragged or soft that edge is.

The edge fit needs one clean edge, and among several it takes the one nearest its start. This
mean shift ends at the same place from any start nearby, so it gives the fit a steady start, and
an outline that cannot be fitted a steady size.
"""

import math

import numpy as np

from ovalis.arrays import Array, Floats
from ovalis.fitting.numerics import CX, CY, FRAME_SIZE, outline_at, sample, semi_axes, solve
from ovalis.fitting.subpixel import from_frames, to_frames
from ovalis.geometry.overlap import iou
from ovalis.jit import kernel

# All empirical.
_RAYS = 24
_REACH = 5  # samples to each side of the outline
_WINDOW_PX = 0.8  # the standard deviation of the window along a ray, plus ...
_WINDOW_SHARE = 0.045  # ... this share of the minor semi-axis
_WINDOW_STEPS = 2.0  # samples in that length
_ROUNDS = 12
_SETTLED_PX = 0.04
_OVERSHOOT = 1.5  # mean shift creeps, so each move is lengthened by this factor
_SHAPE_PULL = 0.02  # towards the start, as a share of the rays' weight; it steadies a short arc
_LEAST_IOU = 0.72  # with the start; an outline that wanders further has left its object


def settle_outlines(grey: Array, params: Floats, signs: Floats) -> Floats:
    """(N, 5) outlines, each on its ridge. A sign is 1 for a brighter outside, -1, or 0 for either."""
    frames = to_frames(params)
    _settle_rows(grey, frames, signs.astype(np.float64))
    settled = from_frames(frames)
    return np.where((iou(settled, params) > _LEAST_IOU)[:, None], settled, params)


@kernel
def _settle_rows(grey: Array, frames: Floats, signs: Floats) -> None:
    system, slopes = np.zeros((FRAME_SIZE, FRAME_SIZE + 1)), np.zeros(FRAME_SIZE)
    samples, start = np.zeros(2 * _REACH + 3), np.zeros(FRAME_SIZE)
    window = np.exp(-((np.arange(-_REACH, _REACH + 1) / _WINDOW_STEPS) ** 2) / 2)
    angles = 2 * math.pi * (np.arange(_RAYS) + 0.5) / _RAYS
    cos, sin = np.cos(angles), np.sin(angles)
    for row in range(len(frames)):
        frame = frames[row]
        start[:] = frame
        for _ in range(_ROUNDS):
            step = (_WINDOW_PX + _WINDOW_SHARE * semi_axes(frame)[1]) / _WINDOW_STEPS
            system[:], total = 0.0, 1e-12
            for ray in range(_RAYS):
                x, y = outline_at(frame, cos[ray], sin[ray], slopes)
                if _sample_ray(grey, x, y, step * slopes[CX], step * slopes[CY], samples):
                    offset, weight = _ridge(samples, window, signs[row])
                    total += weight
                    for i in range(FRAME_SIZE):
                        for j in range(FRAME_SIZE):
                            system[i, j] += weight * slopes[i] * slopes[j]
                        system[i, FRAME_SIZE] += weight * slopes[i] * offset * step
            for i in range(FRAME_SIZE):
                system[i, i] += _SHAPE_PULL * total
                system[i, FRAME_SIZE] += _SHAPE_PULL * total * (start[i] - frame[i]) / 4
            solve(system)
            moved = 0.0
            for i in range(FRAME_SIZE):
                frame[i] += _OVERSHOOT * system[i, FRAME_SIZE]
                moved = max(moved, abs(system[i, FRAME_SIZE]))
            if not semi_axes(frame)[1] > 1:
                frame[:] = start
                break
            if moved < _SETTLED_PX:
                break


@kernel
def _sample_ray(grey: Array, x: float, y: float, dx: float, dy: float, samples: Floats) -> bool:
    """Fill `samples`, which are centred on the point. False if they do not all lie in the image."""
    half = len(samples) // 2
    reach_x, reach_y = half * abs(dx), half * abs(dy)
    if not (
        reach_x < x < grey.shape[1] - 1 - reach_x and reach_y < y < grey.shape[0] - 1 - reach_y
    ):
        return False
    for k in range(len(samples)):
        samples[k] = sample(grey, x + (k - half) * dx, y + (k - half) * dy)
    return True


@kernel
def _ridge(samples: Floats, window: Floats, sign: float) -> tuple[float, float]:
    """The centroid of the windowed squared gradient in steps from the outline, and its weight."""
    energy, moment = 1e-24, 0.0
    for k in range(len(window)):
        gradient = samples[k + 2] - samples[k]
        if gradient * sign >= 0:
            energy += window[k] * gradient * gradient
            moment += window[k] * gradient * gradient * (k - _REACH)
    return moment / energy, math.sqrt(energy)
