"""Sorting objects into groups of like size. All spreads and gaps are in log diameter."""

import itertools
import math
from typing import NamedTuple

import numpy as np

from ovalis.arrays import Bools, Floats, Ints

_SEPARATION = 4.2  # deviations; the halves of an even spread are 3.5 apart, so a wider gap is real
_BIN = 0.01  # diameters within about 1% start in one group
_LEAST_SPREAD = 0.007  # no group is taken to be more exact than this
_ASSUMED_SPREAD = 0.025  # of a group with too few members to show its own
_CUT_SLACK = 0.15  # how far off the size of an outline that the border cuts may be


class _Group(NamedTuple):
    members: int
    total: float
    squares: float
    bins: int


def group_sizes(diameters: Floats) -> Ints:
    """A class for each diameter, from 1 upward.

    Neighbouring groups merge, closest first, until all are far apart for their own spread.
    """
    sizes = np.log(diameters)
    _, bins, counts = np.unique(sizes // _BIN, return_inverse=True, return_counts=True)
    sums = counts.tolist(), np.bincount(bins, sizes).tolist(), np.bincount(bins, sizes**2).tolist()
    groups = [_Group(*own, bins=1) for own in zip(*sums, strict=True)]
    costs = [_merging_cost(low, high) for low, high in itertools.pairwise(groups)]
    while costs and (least := min(costs)) < math.inf:
        k = costs.index(least)
        groups[k] = _Group._make(map(sum, zip(groups[k], groups.pop(k + 1), strict=True)))
        del costs[k]
        for pair in range(max(0, k - 1), min(k + 1, len(costs))):
            costs[pair] = _merging_cost(groups[pair], groups[pair + 1])
    return np.repeat(np.arange(len(groups)) + 1, [group.bins for group in groups])[bins]


def size_classes(diameters: Floats, objects: Ints, cut: Bools) -> Ints:
    """For each row, the class of its object's outermost rim."""
    by_size = np.argsort(-diameters, kind="stable")
    numbers, first = np.unique(objects[by_size], return_index=True)
    diameters, cut = diameters[by_size[first]], cut[by_size[first]]
    if cut.any() and not cut.all():
        # A cut outline is too uncertain to found a class of its own beside another.
        whole = np.sort(diameters[~cut])
        nearest = whole[np.searchsorted((whole[1:] + whole[:-1]) / 2, diameters[cut])]
        close = np.abs(np.log(nearest / diameters[cut])) < _CUT_SLACK
        diameters[cut] = np.where(close, nearest, diameters[cut])
    return group_sizes(diameters)[np.searchsorted(numbers, objects)]


def _merging_cost(low: _Group, high: _Group) -> float:
    """Ward's cost, or infinity where the two are distinct sizes."""
    members = low.members + high.members
    gap = high.total / high.members - low.total / low.members
    scatter = sum(group.squares - group.total**2 / group.members for group in (low, high))
    # Two imagined members keep a handful of objects from seeming more exact than they are.
    variance = (scatter + 2 * _ASSUMED_SPREAD**2) / members
    if gap > _SEPARATION * math.sqrt(max(variance, _LEAST_SPREAD**2)):
        return math.inf
    return gap**2 * low.members * high.members / members
