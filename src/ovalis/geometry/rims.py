"""Concentric outlines, such as a washer's two, as rims of one object."""

import math
from typing import Literal, get_args

import numpy as np

from ovalis.arrays import Bools, Floats, Ints
from ovalis.errors import OvalisError
from ovalis.geometry.ellipses import Ellipses
from ovalis.geometry.overlap import neighbours
from ovalis.jit import Flags, Matrix, as_matrix, loop

Rims = Literal["all", "inner", "outer"]
_LARGEST_RATIO = 10


def concentric(first: Floats, second: Floats) -> Bools:
    """Row by row, whether one lies about the other's centre, allowing for depth seen aslant."""
    result = np.empty(len(first), bool)
    _mark_concentric(as_matrix(first), as_matrix(second), result)
    return result


@loop
def _mark_concentric(first: Matrix, second: Matrix, result: Flags) -> None:
    for row in range(len(result)):
        radii = math.sqrt(first[row, 2] * first[row, 3]), math.sqrt(second[row, 2] * second[row, 3])
        small, large = min(radii[0], radii[1]), max(radii[0], radii[1])
        dx, dy = first[row, 0] - second[row, 0], first[row, 1] - second[row, 1]
        most_gap = min(0.45 * small + 0.05 * (large - small), 1.1 * (large - small))
        result[row] = (dx * dx + dy * dy < most_gap * most_gap) & (large < _LARGEST_RATIO * small)


def concentric_pairs(params: Floats) -> tuple[Ints, Ints]:
    """The rows of the inner and of the outer member of every concentric pair."""
    area = params[:, 2] * params[:, 3]
    j, i = neighbours(params, params)
    inside = (area[i] < area[j]) & concentric(params.take(i, 0), params.take(j, 0))
    return i[inside], j[inside]


def outermost_rim(params: Floats) -> Ints:
    """For each row, the row of its object's outermost rim."""
    inner, around = concentric_pairs(params)
    outer = np.arange(len(params))
    if not len(inner):
        return outer
    by_size = np.argsort(params[around, 2] * params[around, 3], kind="stable")
    outer[inner[by_size]] = around[by_size]
    while (outer[outer] != outer).any():
        outer = outer[outer]
    return outer


def number_objects(ellipses: Ellipses, group_rims: bool) -> Ellipses:
    """Add `object`, from 1 in reading order, and sort by it, outer rims first."""
    rows = np.arange(len(ellipses))
    outer = outermost_rim(ellipses.params) if group_rims and len(rows) > 1 else rows
    by_y = np.argsort(ellipses.cy[outer], kind="stable")
    steps = np.diff(ellipses.cy[outer][by_y], prepend=-np.inf)
    line = np.empty_like(rows)
    line[by_y] = np.cumsum(steps > 0.5 * ellipses.b[outer][by_y])
    order = np.lexsort((-ellipses.diameter, outer, ellipses.cx[outer], line))
    return ellipses[order].with_columns(object=np.cumsum(np.diff(outer[order], prepend=-1) != 0))


def select_rims(ellipses: Ellipses, rims: Rims) -> Ellipses:
    """All rows, or each object's innermost or outermost."""
    if rims not in get_args(Rims):
        raise OvalisError(f"rims must be all, inner or outer, not '{rims}'")
    if rims == "all" or "object" not in ellipses.columns:
        return ellipses
    order = np.argsort(ellipses.diameter * (1 if rims == "inner" else -1), kind="stable")
    return ellipses[order[np.unique(ellipses.columns["object"][order], return_index=True)[1]]]
