"""Bringing the few objects that were outlined on another edge to the edge that the many share.

A well or a tube seen aslant has a near and a far edge with different centres, so no radial
profile shows both. Here the other edge is sought round several centres.
"""

from statistics import median

import numpy as np

from ovalis.arrays import Array, Bools, Floats, Ints
from ovalis.fitting.rim_profiles import step_profiles, strengths
from ovalis.fitting.settle import settle_outlines

# All empirical. Sizes are compared in log radius.
_SAME_SIZE = 0.045
_OTHER_EDGE = (0.08, 0.3)  # how far a stray's size is from the common one
_FEWEST_COMMON = 6  # objects
_LEAST_COMMON_SHARE = 0.42  # of the objects within reach of that size
_LEAST_STRENGTH = 0.35  # of the step at the new edge, beside the usual step at the common size
_STARTS = np.array([(0, 0), (1, 0), (-1, 0), (0, 1), (0, -1)]) * 0.6  # of the change in radius


def to_common_size(
    grey: Array, params: Floats, movable: Bools, threads: int
) -> tuple[Ints, Floats]:
    """The rows of (N, 5) outlines that also have an edge like the commonest, and those edges."""
    if len(params) <= _FEWEST_COMMON or not movable.any():
        return np.empty(0, np.intp), params[:0]
    size = np.log(params[:, 2] * params[:, 3]) / 2
    ordered = np.sort(size)

    def within(reach: float) -> Ints:
        return np.searchsorted(ordered, size + reach) - np.searchsorted(ordered, size - reach)

    usual = within(_SAME_SIZE).argmax()
    apart = np.abs(size - size[usual])
    common = np.flatnonzero(apart < _SAME_SIZE)
    strays = np.flatnonzero(movable & (apart > _OTHER_EDGE[0]) & (apart < _OTHER_EDGE[1]))
    least = max(_FEWEST_COMMON, _LEAST_COMMON_SHARE * np.sum(apart < _OTHER_EDGE[1]))
    if not len(strays) or len(common) < least:
        return strays[:0], params[:0]

    usual_step = median(_step_at(grey, params[common]).tolist())
    starts = np.tile(params[usual], (len(strays), len(_STARTS), 1))
    change = np.abs(np.exp(size[strays]) - np.exp(size[usual]))
    starts[..., :2] = params[strays, None, :2] + change[:, None, None] * _STARTS
    starts = starts.reshape(-1, 5)
    edges = settle_outlines(grey, starts, np.full(len(starts), np.sign(usual_step)), threads)
    merit = _step_at(grey, edges) * usual_step
    merit *= np.abs(np.log(edges[:, 2] * edges[:, 3]) / 2 - size[usual]) < _OTHER_EDGE[0]
    best = merit.reshape(len(strays), -1).argmax(axis=1) + len(_STARTS) * np.arange(len(strays))
    found = merit[best] > _LEAST_STRENGTH * usual_step**2
    return strays[found], edges[best[found]]


def _step_at(grey: Array, params: Floats) -> Array:
    """The signed strength of the step across each outline."""
    radii = np.sqrt(params[:, 2] * params[:, 3])
    profiles = strengths(*step_profiles(grey, params, radii, radii * (1 + _SAME_SIZE)))
    return np.asarray(profiles[np.arange(len(params)), np.abs(profiles).argmax(axis=1)])
