"""Sorting objects into groups of like size. All spreads and gaps are in log diameter."""

import itertools
import math

import numpy as np

from ovalis.arrays import Bools, Floats, Ints

_SEPARATION = 4.2  # deviations; the halves of an even spread are 3.5 apart, so a wider gap is real
_BIN = 0.01  # diameters within about 1% start in one group
_LEAST_SPREAD = 0.007  # no group is taken to be more exact than this
_ASSUMED_SPREAD = 0.025  # of a group with too few members to show its own
_CUT_SLACK = 0.15  # how far off the size of an outline that the border cuts may be


_Group = tuple[int, float, float, int]
"""The members, their mean, their sum of squares about it, and the bins."""


def group_sizes(diameters: Floats) -> Ints:
    """A class for each diameter, from 1 upward.

    Neighbouring groups merge, closest first, until all are far apart for their own spread.
    """
    sizes = np.log(diameters)
    _, bins, counts = np.unique(sizes // _BIN, return_inverse=True, return_counts=True)
    means = np.bincount(bins, sizes) / counts
    scatters = np.bincount(bins, (sizes - means[bins]) ** 2)
    groups = list(
        zip(counts.tolist(), means.tolist(), scatters.tolist(), itertools.repeat(1), strict=False)
    )
    costs = [_merging_cost(low, high) for low, high in itertools.pairwise(groups)]
    while costs and (least := min(costs)) < math.inf:
        k = costs.index(least)
        lows, low_mean, low_scatter, low_bins = groups[k]
        highs, high_mean, high_scatter, high_bins = groups.pop(k + 1)
        mean = (lows * low_mean + highs * high_mean) / (lows + highs)
        groups[k] = lows + highs, mean, low_scatter + high_scatter + least, low_bins + high_bins
        del costs[k]
        for pair in range(max(0, k - 1), min(k + 1, len(costs))):
            costs[pair] = _merging_cost(groups[pair], groups[pair + 1])
    return np.repeat(np.arange(len(groups)) + 1, [width for *_, width in groups])[bins]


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
    """Ward's cost, which is the growth of the sum of squares, or infinity where the two are distinct sizes."""
    (lows, low_mean, low_scatter, _), (highs, high_mean, high_scatter, _) = low, high
    gap = high_mean - low_mean
    # Two imagined members keep a handful of objects from seeming more exact than they are.
    variance = (low_scatter + high_scatter + 2 * _ASSUMED_SPREAD**2) / (lows + highs)
    if gap > _SEPARATION * math.sqrt(max(variance, _LEAST_SPREAD**2)):
        return math.inf
    return gap**2 * lows * highs / (lows + highs)
