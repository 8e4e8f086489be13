"""Whether a picture has been stored as a JPEG, from its pixels alone. Constants are empirical."""

import numpy as np
from numpy.lib.stride_tricks import sliding_window_view

from ovalis.arrays import Array, Floats
from ovalis.fitting.products import product

_SIDE = 8  # px, of a JPEG block
_SHIFTS = np.array([(0, 0), (2, 5), (4, 3), (6, 2)])  # px off the grid of blocks
_FREQUENCIES, _PLACES = np.ogrid[:_SIDE, :_SIDE]
_COSINES = np.cos(np.pi * _FREQUENCIES * (_PLACES + 0.5) / _SIDE) / 2
_FINE = _FREQUENCIES + _PLACES >= 7  # the coefficients that JPEG mostly rounds to nothing
_FINE_WAVES = np.kron(_COSINES, _COSINES)[_FINE.ravel()].T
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
    blocks = sliding_window_view(grey, (_SIDE, _SIDE))[corners[..., 1], corners[..., 0]]
    fine = product(blocks.reshape(-1, _SIDE * _SIDE), _FINE_WAVES).reshape(len(_SHIFTS), -1)
    empty = np.count_nonzero(np.abs(fine) < _NOTHING, axis=1) / fine.shape[1]
    return float(np.interp(empty[0] - empty[1:].max(), _SURPLUS, (0, 1)))
