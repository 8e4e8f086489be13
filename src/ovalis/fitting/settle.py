"""Drawing an outline to the nearest ridge of gradient, however ragged or soft that edge is.

The edge fit needs one clean edge, and among several it takes the one nearest its start. This
mean shift ends at the same place from any start nearby, so it gives the fit a steady start, and
an outline that cannot be fitted a steady size.
"""

import math

import numpy as np

from ovalis.arrays import Array, Floats
from ovalis.fitting.frames import from_frames, to_frames
from ovalis.fitting.numerics import FRAME_SIZE, XX, YY, semi_axes, solve
from ovalis.fitting.spokes import (
    add_up_spokes,
    is_in_view,
    place_spokes,
    sample_spokes,
    whole_lanes,
)
from ovalis.fitting.workspace import (
    MOST_SPOKES,
    OFFSET,
    RESIDUAL,
    STEP,
    Workspace,
    Workspaces,
    own_workspace,
)
from ovalis.jit import Matrix, Matrix32, Vector, kernel, loop
from ovalis.parallel import over_rows

# All empirical.
_FEWEST_RAYS = 24
_PX_PER_RAY = 1.5  # of the two semi-axes together
_REACH = 5  # samples to each side of the outline
_WINDOW_PX = 0.8  # the standard deviation of the window along a ray, plus ...
_WINDOW_SHARE = 0.045  # ... this share of the minor semi-axis
_WINDOW_STEPS = 2.0  # samples in that length
_WINDOW = np.exp(-((np.arange(-_REACH, _REACH + 1) / _WINDOW_STEPS) ** 2) / 2)
_ROUNDS = 12
_SETTLED_PX = 0.04
_OVERSHOOT = 1.5  # mean shift creeps, so each move is lengthened by this factor
_SHAPE_PULL = 0.02  # towards the start, as a share of the rays' weight; it steadies a short arc
_LEAST_ROWS_A_THREAD = 20
_LEAST_IOU = 0.72  # with the start; an outline that wanders further has left its object


def settle_outlines(grey: Array, params: Floats, signs: Floats, threads: int = 1) -> Floats:
    """(N, 5) outlines, each on its ridge. A sign is 1 for a brighter outside, -1, or 0 for either."""
    grey, frames, signs = np.ascontiguousarray(grey), to_frames(params), signs.astype(np.float64)

    def settle(rows: slice) -> None:
        _settle_rows(own_workspace(), grey, frames[rows].copy(), signs[rows], frames[rows])

    over_rows(settle, len(frames), threads, _LEAST_ROWS_A_THREAD)
    settled, overlap = from_frames(frames, params)
    return np.where((overlap > _LEAST_IOU)[:, None], settled, params)


@loop
def _settle_rows(
    works: Workspaces, grey: Matrix32, starts: Matrix, signs: Vector, frames: Matrix
) -> None:
    work = works[0]
    system = work.system
    for row in range(len(frames)):
        frame = frames[row]
        rays = whole_lanes(
            min(max(int((frame[XX] + frame[YY]) / _PX_PER_RAY), _FEWEST_RAYS), MOST_SPOKES)
        )
        for _ in range(_ROUNDS):
            step = (_WINDOW_PX + _WINDOW_SHARE * semi_axes(frame)[1]) / _WINDOW_STEPS
            place_spokes(work, frame, rays)
            sample_spokes(work, grey, rays, _REACH, step)
            pull = _SHAPE_PULL * _find_ridges(work, grey, rays, step, signs[row])
            add_up_spokes(work, rays, FRAME_SIZE)
            for i in range(FRAME_SIZE):
                system[i, i] += pull
                system[i, STEP] += pull * (starts[row, i] - frame[i]) / 4
            solve(system[:FRAME_SIZE])
            moved = 0.0
            for i in range(FRAME_SIZE):
                frame[i] += _OVERSHOOT * system[i, STEP]
                moved = max(moved, abs(system[i, STEP]))
            if not semi_axes(frame)[1] > 1:
                for i in range(FRAME_SIZE):
                    frame[i] = starts[row, i]
                break
            if moved < _SETTLED_PX:
                break


@kernel
def _find_ridges(work: Workspace, grey: Array, rays: int, step: float, sign: float) -> float:
    """Aim each ray at the centroid of its windowed squared gradient. Returns their total weight."""
    sums, reach, total = work.sums, (_REACH + 1) * step, 1e-12
    for ray in range(rays):
        sums[OFFSET, OFFSET, ray], sums[OFFSET, RESIDUAL, ray] = 1e-24, 0.0
    for k in range(len(_WINDOW)):
        for ray in range(rays):
            gradient = work.samples[k, ray]
            energy = _WINDOW[k] * gradient * gradient * (gradient * sign >= 0)
            sums[OFFSET, OFFSET, ray] += energy
            sums[OFFSET, RESIDUAL, ray] += energy * (k - _REACH) * step
    for ray in range(rays):
        seen = is_in_view(work, grey, ray, reach, 0.0) & is_in_view(work, grey, ray, -reach, 0.0)
        work.weight[ray] = seen / math.sqrt(sums[OFFSET, OFFSET, ray])
        total += work.weight[ray] * sums[OFFSET, OFFSET, ray]
    return total
