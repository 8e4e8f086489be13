"""Looking up the nearest of some points. SciPy's tree would take longer to import than a detection."""

import math

import numpy as np

from ovalis.arrays import Array, Floats, Ints
from ovalis.jit import Indices, Matrix, Vector, loop


class Points:
    """Complex points, each of which may have a third coordinate."""

    def __init__(self, places: Array, heights: Floats | float = 0.0) -> None:
        self._order = np.argsort(places.real, kind="stable")
        self._table = _table(places, heights)[self._order]

    def nearest(
        self,
        places: Array,
        heights: Floats | float = 0.0,
        beyond: Floats | float = -1.0,
        within: float = math.inf,
    ) -> tuple[Floats, Ints]:
        """For each place, the distance and the row of the nearest point between two distances.

        Where there is none, they are `within` and -1.
        """
        table = _table(places, heights).reshape(-1, 3)
        distances, rows = (
            np.full(len(table), within),
            np.searchsorted(self._table[:, 0], table[:, 0]),
        )
        _search(self._table, table, np.full(len(table), beyond, float), distances, rows)
        return distances.reshape(places.shape), np.append(self._order, -1)[rows].reshape(
            places.shape
        )

    def spacings(self) -> Floats:
        """From each point to the nearest that lies elsewhere, in any order."""
        return self.nearest(self._table[:, 0] + 1j * self._table[:, 1], self._table[:, 2], 0.0)[0]


def _table(places: Array, heights: Floats | float) -> Floats:
    table = np.empty((*places.shape, 3))
    table[..., 0], table[..., 1], table[..., 2] = places.real, places.imag, heights
    return table


@loop
def _search(
    points: Matrix, places: Matrix, beyond: Vector, distances: Vector, rows: Indices
) -> None:
    """Walk along x, to each side of where `rows` starts, until no point can be nearer."""
    for row in range(len(places)):
        start, best, found = rows[row], distances[row], -1
        for side in range(2):
            k = start - side
            while 0 <= k < len(points) and abs(points[k, 0] - places[row, 0]) < best:
                dx, dy = points[k, 0] - places[row, 0], points[k, 1] - places[row, 1]
                if abs(dy) < best:
                    dz = points[k, 2] - places[row, 2]
                    distance = math.sqrt(dx * dx + dy * dy + dz * dz)
                    if beyond[row] < distance < best:
                        best, found = distance, k
                k += 1 - 2 * side
        distances[row], rows[row] = best, found
