"""How much ellipses overlap, and suppression by that overlap."""

import math
from typing import Annotated

import numpy as np

from ovalis.arrays import Floats, Ints
from ovalis.geometry.gaussian import half_sides, mahalanobis
from ovalis.jit import Indices, Matrix, Vector, as_matrix, kernel, loop

# Nodes crowd towards the ends of the range, where a chord's length has a square-root cusp.
_ANGLES = (np.arange(64) + 0.5) * np.pi / 64
_NODES = np.cos(_ANGLES)
_WEIGHTS = np.sin(_ANGLES) * np.pi / 64
_USUAL_NEIGHBOURS = 16  # of an ellipse; with more, they are listed a second time
_Pairs = Annotated[Ints, np.intp, 2]


def iou(first: Floats, second: Floats) -> Floats:
    """Intersection over union of two (N, 5) tables, row by row, good to 0.001."""
    if len(first) != len(second):
        raise ValueError(f"{len(first)} ellipses cannot be paired with {len(second)}")
    overlap = np.empty(len(first))
    _fill_ious(as_matrix(first), as_matrix(second), overlap)
    return overlap


def common_area(overlap: Floats, first_area: Floats, second_area: Floats) -> Floats:
    """The area that two shapes share, from their IoU and their own areas."""
    return overlap * (first_area + second_area) / (1 + overlap)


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
    first_a, second_a = first[:, 2], second[:, 2]
    mine, theirs = first_a[i] >= second_a[j], second_a[other_j] > first_a[other_i]
    i, j = np.concatenate([i[mine], other_i[theirs]]), np.concatenate([j[mine], other_j[theirs]])
    overlap = iou(first.take(i, 0), second.take(j, 0))
    some = overlap > 0
    return i[some], j[some], overlap[some]


def suppress(params: Floats, score: Floats, max_iou: float) -> Ints:
    """Greedy suppression, best score first.

    Returns for each row the row that suppressed it, or itself where it is kept. No row suppresses
    one whose centre is beyond twice its own longer semi-axis in x; those hardly overlap it.
    """
    by_x, by_score = params[:, 0].argsort(), (-score).argsort(kind="stable")
    leader = np.full(len(params), -1, np.intp)
    _suppress(as_matrix(params), by_x, by_score, max_iou, leader)
    return leader


def neighbours(first: Floats, second: Floats) -> tuple[Ints, Ints]:
    """Pairs of rows that may overlap, among them all where the `second` one is no longer."""
    tables = as_matrix(first), as_matrix(second), second[:, 0].argsort(kind="stable")
    pairs = np.empty((2, _USUAL_NEIGHBOURS * len(first)), np.intp)
    while (count := _list_neighbours(*tables, pairs)) > pairs.shape[1]:
        pairs = np.empty((2, count), np.intp)
    return pairs[0, :count], pairs[1, :count]


@kernel
def _window(ellipse: Floats, others: Floats, by_x: Ints) -> tuple[int, int]:
    """The span of `by_x` in which an ellipse no longer than this one can touch it."""
    reach = 2 * ellipse[2]
    return _place(others, by_x, ellipse[0] - reach), _place(others, by_x, ellipse[0] + reach)


@kernel
def _place(table: Floats, by_x: Ints, x: float) -> int:
    """The number of centres that lie left of x."""
    low, high = 0, len(by_x)
    while low < high:
        middle = (low + high) >> 1
        if table[by_x[middle], 0] < x:
            low = middle + 1
        else:
            high = middle
    return low


@loop
def _list_neighbours(first: Matrix, second: Matrix, by_x: Indices, pairs: _Pairs) -> int:
    count = 0
    for i in range(len(first)):
        start, stop = _window(first[i], second, by_x)
        for place in range(start, stop):
            j = by_x[place]
            if abs(first[i, 1] - second[j, 1]) < first[i, 2] + second[j, 2]:
                if count < pairs.shape[1]:
                    pairs[0, count], pairs[1, count] = i, j
                count += 1
    return count


@kernel
def pair_iou(first: Floats, second: Floats) -> float:
    """`iou` of two (5,) ellipses, for compiled code."""
    pa, pb, qa, qb = first[2], first[3], second[2], second[3]
    dx, dy = second[0] - first[0], second[1] - first[1]
    if dx * dx + dy * dy >= (pa + qa) * (pa + qa):
        return 0.0
    # Map the first ellipse to the unit circle...
    cos, sin = math.cos(first[4]), math.sin(first[4])
    x, y = (dx * cos + dy * sin) / pa, (dy * cos - dx * sin) / pb
    cos, sin = math.cos(second[4] - first[4]), math.sin(second[4] - first[4])
    ux, uy, vx, vy = qa * cos / pa, qa * sin / pb, -qb * sin / pa, qb * cos / pb
    xx, xy, yy = ux * ux + vx * vx, ux * uy + vx * vy, uy * uy + vy * vy
    # ...then sum the common part of chords parallel to the second one's major axis.
    excess = math.sqrt((xx - yy) * (xx - yy) / 4 + xy * xy)
    major = math.sqrt((xx + yy) / 2 + excess)
    minor = qa * qb / (pa * pb * major)
    twice = min(max((xx - yy) / (2 * excess), -1.0), 1.0) if excess > 0 else 1.0  # cos 2·angle
    cos, sin = math.sqrt((1 + twice) / 2), math.copysign(math.sqrt((1 - twice) / 2), xy)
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
    common = total * (high - low) / 2 * pa * pb
    return float(min(common / (math.pi * (pa * pb + qa * qb) - common), 1.0))


@loop
def _fill_ious(first: Matrix, second: Matrix, overlap: Vector) -> None:
    for i in range(len(first)):
        overlap[i] = pair_iou(first[i], second[i])


@loop
def _suppress(
    table: Matrix, by_x: Indices, by_score: Indices, max_iou: float, leader: Indices
) -> None:
    for rank in range(len(by_score)):
        i = by_score[rank]
        if leader[i] >= 0:
            continue
        leader[i] = i
        start, stop = _window(table[i], table, by_x)
        for place in range(start, stop):
            j = by_x[place]
            is_open = leader[j] < 0 and _may_overlap_by(table[i], table[j], max_iou)
            if is_open and pair_iou(table[i], table[j]) > max_iou:
                leader[j] = i


@kernel
def _may_overlap_by(first: Floats, second: Floats, share: float) -> bool:
    """A quick test: the common part lies within each ellipse, and within both their circles."""
    dx, dy = second[0] - first[0], second[1] - first[1]
    depth = first[2] + second[2] - math.sqrt(dx * dx + dy * dy)
    areas = math.pi * first[2] * first[3], math.pi * second[2] * second[3]
    most = min(areas[0], areas[1], 2 * depth * min(first[2], second[2]))
    return bool(most > share * (areas[0] + areas[1] - most))
