"""How much ellipses overlap, and suppression by that overlap."""

import math
from typing import Annotated

import numpy as np

from ovalis.arrays import Floats, Ints
from ovalis.geometry.gaussian import half_sides, mahalanobis
from ovalis.jit import Indices, Matrix, Vector, kernel, loop

# Nodes crowd towards the ends of the range, where a chord's length has a square-root cusp.
_ANGLES = (np.arange(64) + 0.5) * np.pi / 64
_NODES = np.cos(_ANGLES)
_WEIGHTS = np.sin(_ANGLES) * np.pi / 64
_USUAL_NEIGHBOURS = 16  # of an ellipse; with more, they are listed a second time
_Pairs = Annotated[Ints, np.intp, 2]


def iou(first: Floats, second: Floats) -> Floats:
    """Intersection over union of two (N, 5) tables, row by row, good to 0.001."""
    common = np.empty(len(first))
    _intersections(_table(first), _table(second), common)
    areas = np.pi * (first[:, 2] * first[:, 3] + second[:, 2] * second[:, 3])
    return np.minimum(common / (areas - common), 1.0)


def pixel_grid_iou(first: Floats, second: Floats) -> float:
    """IoU of two (5,) ellipses by counting pixels in the box round both (Pan et al. 2021, 5.1)."""
    both = np.stack([first, second])
    low, high = (
        (both[:, :2] - half_sides(both)).min(axis=0),
        (both[:, :2] + half_sides(both)).max(axis=0),
    )
    grid = np.mgrid[math.floor(low[0]) : high[0] + 1, math.floor(low[1]) : high[1] + 1].T
    inside = [mahalanobis(ellipse, grid) <= 1 for ellipse in both]
    return float((inside[0] & inside[1]).sum() / max(1, (inside[0] | inside[1]).sum()))


def overlapping_pairs(first: Floats, second: Floats) -> tuple[Ints, Ints, Floats]:
    """Rows of `first`, rows of `second` and IoU of every pair that overlaps at all."""
    i, j = neighbours(first, second)
    other_j, other_i = (i, j) if first is second else neighbours(second, first)
    # Each pair is taken from the search round its larger member.
    mine, theirs = first[i, 2] >= second[j, 2], second[other_j, 2] > first[other_i, 2]
    i, j = np.concatenate([i[mine], other_i[theirs]]), np.concatenate([j[mine], other_j[theirs]])
    overlap = iou(first[i], second[j])
    return i[overlap > 0], j[overlap > 0], overlap[overlap > 0]


def suppress(params: Floats, score: Floats, max_iou: float) -> Ints:
    """Greedy suppression, best score first.

    Returns for each row the row that suppressed it, or itself where it is kept.
    """
    by_x = np.argsort(params[:, 0], kind="stable")
    table = _table(params[by_x])
    start, stop = _windows(table, table[:, 0])
    leader = np.full(len(table), -1, np.intp)
    _suppress(table, np.argsort(-score[by_x], kind="stable"), start, stop, max_iou, leader)
    result = np.empty_like(leader)
    result[by_x] = by_x[leader]
    return result


def _table(params: Floats) -> Floats:
    return np.ascontiguousarray(params, np.float64)


def _windows(params: Floats, sorted_x: Floats) -> tuple[Ints, Ints]:
    """The span of `sorted_x` in which an ellipse no longer than each of these can touch it."""
    reach = 2 * params[:, 2]
    return (
        sorted_x.searchsorted(params[:, 0] - reach),
        sorted_x.searchsorted(params[:, 0] + reach, side="right"),
    )


def neighbours(first: Floats, second: Floats) -> tuple[Ints, Ints]:
    """Pairs of rows that may overlap, among them all where the `second` one is no longer."""
    by_x = second[:, 0].argsort(kind="stable")
    table, others = _table(first), _table(second[by_x])
    start, stop = _windows(table, others[:, 0])
    pairs = np.empty((_USUAL_NEIGHBOURS * len(table), 2), np.intp)
    while (count := _list_neighbours(table, others, start, stop, pairs)) > len(pairs):
        pairs = np.empty((count, 2), np.intp)
    return pairs[:count, 0], by_x[pairs[:count, 1]]


@loop
def _list_neighbours(
    first: Matrix, second: Matrix, start: Indices, stop: Indices, pairs: _Pairs
) -> int:
    count = 0
    for i in range(len(first)):
        for j in range(start[i], stop[i]):
            if abs(first[i, 1] - second[j, 1]) < first[i, 2] + second[j, 2]:
                if count < len(pairs):
                    pairs[count, 0], pairs[count, 1] = i, j
                count += 1
    return count


@kernel
def _intersection(first: Floats, i: int, second: Floats, j: int) -> float:
    pa, pb, qa, qb = first[i, 2], first[i, 3], second[j, 2], second[j, 3]
    dx, dy = second[j, 0] - first[i, 0], second[j, 1] - first[i, 1]
    if dx * dx + dy * dy >= (pa + qa) * (pa + qa):
        return 0.0
    # Map the first ellipse to the unit circle...
    cos, sin = math.cos(first[i, 4]), math.sin(first[i, 4])
    x, y = (dx * cos + dy * sin) / pa, (dy * cos - dx * sin) / pb
    cos, sin = math.cos(second[j, 4] - first[i, 4]), math.sin(second[j, 4] - first[i, 4])
    ux, uy, vx, vy = qa * cos / pa, qa * sin / pb, -qb * sin / pa, qb * cos / pb
    xx, xy, yy = ux * ux + vx * vx, ux * uy + vx * vy, uy * uy + vy * vy
    # ...then sum the common part of chords parallel to the second one's major axis.
    major = math.sqrt((xx + yy) / 2 + math.sqrt((xx - yy) * (xx - yy) / 4 + xy * xy))
    minor = qa * qb / (pa * pb * major)
    angle = math.atan2(2 * xy, xx - yy) / 2
    cos, sin = math.cos(angle), math.sin(angle)
    along, across = x * cos + y * sin, y * cos - x * sin
    low, high = max(-1.0, across - minor), min(1.0, across + minor)
    if high <= low:
        return 0.0
    total = 0.0
    for k in range(len(_NODES)):
        t = (low + high) / 2 + (high - low) / 2 * _NODES[k]
        s = (t - across) / minor
        circle = math.sqrt(max(0.0, 1 - t * t))
        other = major * math.sqrt(max(0.0, 1 - s * s))
        total += _WEIGHTS[k] * max(0.0, min(circle, along + other) - max(-circle, along - other))
    return float(total * (high - low) / 2 * pa * pb)


@loop
def _intersections(first: Matrix, second: Matrix, common: Vector) -> None:
    for i in range(len(first)):
        common[i] = _intersection(first, i, second, i)


@loop
def _suppress(
    table: Matrix, order: Indices, start: Indices, stop: Indices, max_iou: float, leader: Indices
) -> None:
    for rank in range(len(order)):
        i = order[rank]
        if leader[i] >= 0:
            continue
        leader[i] = i
        for j in range(start[i], stop[i]):
            if leader[j] < 0 and abs(table[i, 1] - table[j, 1]) < table[i, 2] + table[j, 2]:
                common = _intersection(table, i, table, j)
                areas = math.pi * (table[i, 2] * table[i, 3] + table[j, 2] * table[j, 3])
                if common > max_iou * (areas - common):
                    leader[j] = i
