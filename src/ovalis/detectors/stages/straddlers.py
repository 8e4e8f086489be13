"""Dropping an outline that a coarse level of the search drew across two close neighbours."""

import numpy as np

from ovalis.arrays import Bools
from ovalis.geometry import Ellipses
from ovalis.geometry.overlap import common_area, overlapping_pairs

# All empirical.
_LEAST_SHARE = 0.15  # of the outline's area, in a neighbour that counts
_STRADDLING_SHARE = 0.45  # no one neighbour holds this much of it, but together they hold more
_LEAST_AREA_RATIO = 0.5  # of a neighbour to the outline; a smaller one may be a hole in it


def without_straddlers(found: Ellipses, exact: Bools) -> Ellipses:
    """All rows but those that have no edge of their own and lie across `exact` ones."""
    guesses = np.flatnonzero(~found.fitted)
    if not len(guesses) or np.count_nonzero(exact) < 2:
        return found
    row, other, overlap = overlapping_pairs(found.params[guesses], found.params[exact])
    own, others = found.diameter[guesses[row]] ** 2, found.diameter[exact][other] ** 2
    share, ratio = common_area(overlap, own, others) / own, others / own
    counts = (share > _LEAST_SHARE) & (share < _STRADDLING_SHARE) & (ratio > _LEAST_AREA_RATIO)
    return found[np.bincount(guesses[row], share * counts, len(found)) <= _STRADDLING_SHARE]
