"""Between ellipses and their frames, which `numerics` describes."""

import math

import numpy as np

from ovalis.arrays import Floats
from ovalis.fitting.numerics import CX, CY, XX, XY, YY, semi_axes
from ovalis.geometry.overlap import pair_iou
from ovalis.jit import Matrix, Vector, as_matrix, loop


def to_frames(params: Floats) -> Floats:
    """(N, 5) ellipses as frames, whose matrix is the square root of the covariance."""
    frames = np.empty(params.shape)
    _fill_frames(as_matrix(params), frames)
    return frames


def from_frames(frames: Floats, start: Floats) -> tuple[Floats, Floats]:
    """(N, 5) frames as ellipses, and the IoU of each with the ellipse that it started as."""
    params, overlap = np.empty(frames.shape), np.empty(len(frames))
    _fill_ellipses(frames, as_matrix(start), params, overlap)
    return params, overlap


@loop
def _fill_frames(params: Matrix, frames: Matrix) -> None:
    for row in range(len(params)):
        a, b, theta = params[row, 2], params[row, 3], params[row, 4]
        along = (a - b) / 2 * math.cos(2 * theta)
        frames[row, CX], frames[row, CY] = params[row, 0], params[row, 1]
        frames[row, XX], frames[row, YY] = (a + b) / 2 + along, (a + b) / 2 - along
        frames[row, XY] = (a - b) / 2 * math.sin(2 * theta)


@loop
def _fill_ellipses(frames: Matrix, start: Matrix, params: Matrix, overlap: Vector) -> None:
    for row in range(len(frames)):
        frame = frames[row]
        theta = math.atan2(2 * frame[XY], frame[XX] - frame[YY]) / 2
        params[row, 0], params[row, 1] = frame[CX], frame[CY]
        params[row, 2], params[row, 3] = semi_axes(frame)
        params[row, 4] = theta if theta < math.pi / 2 else -theta
        overlap[row] = pair_iou(params[row], start[row])
