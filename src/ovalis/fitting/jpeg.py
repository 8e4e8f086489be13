"""Whether a picture has been stored as a JPEG, from its pixels alone. Constants are empirical."""

import numpy as np

from ovalis.arrays import Array, Floats

_SIDE = 8  # px, of a JPEG block
_SHIFTS = np.array([(0, 0), (2, 5), (4, 3), (6, 2)])  # px off the grid of blocks
_FREQUENCIES, _PLACES = np.ogrid[:_SIDE, :_SIDE]
_COSINES = np.cos(np.pi * _FREQUENCIES * (_PLACES + 0.5) / _SIDE) / 2
_FINE = _FREQUENCIES + _PLACES >= 7  # the coefficients that JPEG mostly rounds to nothing
_FINE_WAVES = np.kron(_COSINES, _COSINES)[_FINE.ravel()].T.astype(np.float32, order="C")
_NOTHING = 0.5  # grey levels; rounding the pixels leaves a coefficient of about 0.3
_SURPLUS = (0.15, 0.25)  # of the coefficients: from no sign to a sure one


def jpeg_sign(grey: Array, points: Floats) -> float:
    """From 0 to 1: how much emptier of fine detail the blocks at (N, 2) points are than others.

    The points should lie on edges, where every block would have such detail.
    """
    room = np.array(grey.shape[::-1]) - 2 * _SIDE
    if not len(points) or room.min() < 0:
        return 0.0
    corners = points.clip(0, room).astype(np.intp) // _SIDE * _SIDE + _SHIFTS[:, None]
    firsts = corners[..., 1:] * grey.shape[1] + corners[..., :1]
    blocks = grey.take(firsts + (_FREQUENCIES * grey.shape[1] + _PLACES).ravel())
    fine = (blocks @ _FINE_WAVES).reshape(len(_SHIFTS), -1)  # too small for BLAS to wake a thread
    empty = (np.abs(fine) < _NOTHING).sum(axis=1) / fine.shape[1]
    return float(np.interp(empty[0] - empty[1:].max(), _SURPLUS, (0, 1)))
