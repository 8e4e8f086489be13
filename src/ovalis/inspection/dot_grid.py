"""Picking a grid of dots out of a detector's results, in order."""

from collections import deque

import numpy as np

from ovalis.arrays import Floats, Ints
from ovalis.errors import OvalisError
from ovalis.geometry import Ellipses
from ovalis.geometry.gaussian import covariance

# All are empirical.
_STARTS = 8  # dots near the middle to grow a grid from, and about as many further out
_NEIGHBOURS = 8  # nearest dots, among which the grid's two directions are sought
_LEAST_SINE = 0.85  # of the angle between those directions; a diagonal has 0.71
_MISS_SHARE = 0.3  # of a step, by which the next dot may miss its expected place
_SIZE_RATIO = 1.45  # the most between the diameters of neighbouring dots


def order_grid(dots: Ellipses, columns: int, rows: int, staggered: bool = False) -> Ellipses:
    """The grid's dots row by row. Rows run as nearly left to right as the picture allows.

    In a `staggered` grid every second row starts half a step further on.
    """
    centres, largest = dots.params[:, :2], 0
    starts: Ints | list[int] = (
        np.argsort(np.hypot(*(centres - np.median(centres, axis=0)).T)) if len(dots) > 4 else []
    )
    for start in [*starts[:_STARTS], *starts[:: max(1, len(starts) // _STARTS)]]:
        lattice = _grow(dots, int(start))
        largest = max(largest, len(lattice))
        if staggered:
            table = _staggered_table(lattice, centres, columns, rows)
        elif (table := _only_full_window(lattice, columns, rows)) is not None:
            table = upright(table, centres, columns)
        if table is not None:
            return dots[table.ravel()]
    kind = "staggered grid" if staggered else "grid"
    swapped = staggered and largest == columns * rows
    raise OvalisError(
        f"no {kind} of exactly {columns}x{rows} dots is in view; "
        f"the largest regular patch has {largest}" + f". Is it {rows}x{columns}?" * swapped
    )


def _staggered_table(
    lattice: dict[tuple[int, int], int], centres: Floats, columns: int, rows: int
) -> Ints | None:
    """The dots as (rows, columns), if the lattice is exactly that grid. It lies on the diagonals."""
    if len(lattice) != columns * rows:
        return None
    dots, diagonal = np.array(list(lattice.values())), np.array(list(lattice)) @ (1, 1j) * (1 + 1j)
    tables = []
    for places in (
        side * turn for side in (diagonal, diagonal.conj()) for turn in (1, 1j, -1, -1j)
    ):
        half_steps, row = (
            (own - own.min()).round().astype(int) for own in (places.real, places.imag)
        )
        if (
            row.max() < rows
            and half_steps.max() < 2 * columns
            and (half_steps % 2 == row % 2).all()
        ):
            table = np.empty((rows, columns), np.intp)
            table[row, half_steps // 2] = dots
            tables.append(table)
    # A grid that is not mirrored comes first, but one seen through its glass serves too.
    return max(tables, key=lambda own: _uprightness(own, centres), default=None)


def _grow(dots: Ellipses, start: int) -> dict[tuple[int, int], int]:
    """The row in `dots` at each place of the lattice that can be reached from `start`.

    Each step is predicted from the one before, so distortion and perspective do no harm.
    """
    centres, sizes = dots.params[:, :2], dots.diameter
    offsets = centres - centres[start]
    # A dot's own outline shows the foreshortening, and undoing it makes the grid square.
    flat = offsets @ np.linalg.cholesky(
        np.linalg.inv(covariance(dots.params[start : start + 1])[0])
    )
    alike = np.abs(np.log(sizes / sizes[start])) < np.log(_SIZE_RATIO)
    near = [k for k in np.argsort(np.hypot(*flat.T))[1 : 1 + _NEIGHBOURS] if alike[k]]
    turns = np.abs(np.sin(np.angle((flat[near] @ (1, 1j)) * np.conj(flat[near[:1]] @ (1, 1j)))))
    if not (turns > _LEAST_SINE).any():
        return {}
    lattice, taken = {(0, 0): start}, {start}
    queue = deque([((0, 0), offsets[[near[0], near[int(np.argmax(turns > _LEAST_SINE))]]])])
    while queue:
        (i, j), steps = queue.popleft()
        here = lattice[i, j]
        for axis, sign in ((0, 1), (0, -1), (1, 1), (1, -1)):
            if (place := (i + sign * (1 - axis), j + sign * axis)) in lattice:
                continue
            misses = np.hypot(
                *((centres - centres[here]) @ np.linalg.inv(steps) - np.eye(2)[axis] * sign).T
            )
            best = int(misses.argmin())
            if (
                misses[best] < _MISS_SHARE
                and best not in taken
                and 1 / _SIZE_RATIO < sizes[best] / sizes[here] < _SIZE_RATIO
            ):
                lattice[place] = best
                taken.add(best)
                onward = steps.copy()
                onward[axis] = sign * (centres[best] - centres[here])
                queue.append((place, onward))
    return lattice


def _only_full_window(lattice: dict[tuple[int, int], int], columns: int, rows: int) -> Ints | None:
    """The lattice's one gapless block of this size, either way round; None if it has none or several."""
    if len(lattice) < columns * rows:
        return None
    places = np.array(list(lattice))
    table = np.full(np.ptp(places, axis=0) + 1, -1)
    table[tuple((places - places.min(axis=0)).T)] = list(lattice.values())
    windows = [
        window
        for shape in {(rows, columns), (columns, rows)}
        if shape[0] <= table.shape[0] and shape[1] <= table.shape[1]
        for line in np.lib.stride_tricks.sliding_window_view(table, shape)
        for window in line
        if (window >= 0).all()
    ]
    return windows[0] if len(windows) == 1 else None


def upright(table: Ints, centres: Floats, columns: int) -> Ints:
    """Turn or flip a table of dots so that it is not mirrored and its rows run most nearly rightward."""
    orders = [np.rot90(side, turn) for side in (table, table.T) for turn in range(4)]
    fitting = [order for order in orders if order.shape[1] == columns]
    return max(fitting, key=lambda order: _uprightness(order, centres))


def _uprightness(table: Ints, centres: Floats) -> tuple[bool, float]:
    steps = centres[[table[0, -1], table[-1, 0]]] - centres[table[0, 0]]
    return bool(np.linalg.det(steps) > 0), float(steps[0, 0])
