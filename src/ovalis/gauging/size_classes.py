"""Counting objects by size."""

import itertools
import math
from typing import NamedTuple

import numpy as np

from ovalis.arrays import Floats, Ints
from ovalis.geometry import Ellipses
from ovalis.geometry.rims import select_rims

# All in log diameter. Halves of an even spread are 3.5 deviations apart, so above that a gap is real.
_SEPARATION = 4.2
_BIN, _LEAST_SPREAD, _ASSUMED_SPREAD, _CUT_SLACK = 0.01, 0.007, 0.025, 0.15


class SizeClass(NamedTuple):
    number: int
    objects: int
    median: float
    smallest: float
    largest: float
    unit: str


def group_sizes(diameters: Floats) -> Ints:
    """A class for each diameter, from 1 upward.

    Neighbouring groups merge, closest first, until all are far apart for their own spread.
    """
    sizes = np.log(diameters)
    _, bins, counts = np.unique(sizes // _BIN, return_inverse=True, return_counts=True)
    sums = [counts, np.bincount(bins, sizes), np.bincount(bins, sizes**2), np.ones(len(counts))]
    groups = np.column_stack(sums).tolist()  # count, sum, sum of squares, bins
    costs = [_merging_cost(low, high) for low, high in itertools.pairwise(groups)]
    while costs and (least := min(costs)) < math.inf:
        k = costs.index(least)
        groups[k] = [low + high for low, high in zip(groups[k], groups.pop(k + 1), strict=True)]
        del costs[k]
        for pair in range(max(0, k - 1), min(k + 1, len(costs))):
            costs[pair] = _merging_cost(groups[pair], groups[pair + 1])
    return np.repeat(np.arange(len(groups)) + 1, [int(group[3]) for group in groups])[bins]


def with_size_classes(ellipses: Ellipses) -> Ellipses:
    """Add `size_class`: each object's, by its outermost rim, in millimetres if they are known."""
    objects = select_rims(ellipses, "outer")
    diameters, cut = _diameters(objects)[0].copy(), objects.columns["cut"]
    if (
        cut.any() and not cut.all()
    ):  # a cut outline is too uncertain to found a class beside another
        whole = np.sort(diameters[~cut])
        nearest = whole[np.searchsorted((whole[1:] + whole[:-1]) / 2, diameters[cut])]
        close = np.abs(np.log(nearest / diameters[cut])) < _CUT_SLACK
        diameters[cut] = np.where(close, nearest, diameters[cut])
    rows = np.searchsorted(objects.columns["object"], ellipses.columns["object"])
    return ellipses.with_columns(size_class=group_sizes(diameters)[rows])


def count_by_size(ellipses: Ellipses) -> list[SizeClass]:
    """The size classes of a detector's result, smallest first."""
    objects = select_rims(ellipses, "outer")
    diameters, unit = _diameters(objects)
    classes = []
    for number in np.unique(objects.columns["size_class"]).tolist():
        own = sorted(diameters[objects.columns["size_class"] == number].tolist())
        middle = (own[len(own) // 2] + own[(len(own) - 1) // 2]) / 2
        classes.append(SizeClass(number, len(own), middle, own[0], own[-1], unit))
    return classes


def _diameters(objects: Ellipses) -> tuple[Floats, str]:
    in_mm = objects.columns.get("diameter_mm")
    return (objects.diameter, "px") if in_mm is None else (in_mm, "mm")


def _merging_cost(low: list[float], high: list[float]) -> float:
    """Ward's cost, or infinity where the two are distinct sizes."""
    gap = high[1] / high[0] - low[1] / low[0]
    squares = low[2] - low[1] ** 2 / low[0] + high[2] - high[1] ** 2 / high[0]
    # Two imagined members keep a handful of objects from seeming more exact than they are.
    variance = (squares + 2 * _ASSUMED_SPREAD**2) / (low[0] + high[0])
    if gap > _SEPARATION * math.sqrt(max(variance, _LEAST_SPREAD**2)):
        return math.inf
    return gap**2 * low[0] * high[0] / (low[0] + high[0])
