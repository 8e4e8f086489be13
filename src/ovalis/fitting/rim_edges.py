"""The clear edges in objects' radial profiles. Like objects pool theirs, and so agree on them.

Shapes: N objects, B bins of a profile, E edges.
"""

from typing import NamedTuple

import numpy as np

from ovalis.arrays import Array, Floats, Ints
from ovalis.fitting.products import product
from ovalis.fitting.rim_profiles import BIN, step_profiles, strengths, to_radii

ONE_RIM = 1.21
"""Edges whose radii are within this ratio are one rim, and the strongest stands for it."""

# All empirical. A strength is a share of the object's strongest step.
_SEARCHED = (0.13, 1.3)  # of the outermost radius
_LEAST_STRENGTH = 0.2
_LEAST_AGREEMENT = 0.75  # of the rays, on the direction of the step
_LEAST_STEP = 0.5  # beside the largest step of either direction on the same rim
_KIN_CORRELATION = (0.5, 0.8)  # of two profiles: from unrelated, to certainly like objects
_KIN_RATIO = 1.35  # of their outermost radii
_MOST_KIN = 96  # objects, spread over the sizes, that all are compared with
_OWN_PEAK_BINS = 2  # how far an object's own edge may lie from that of its kin
_LEAST_OWN_STRENGTH = 0.3  # beside its kin's at the same edge
_TINY = 1e-12


class RimEdges(NamedTuple):
    """E edges, by object and then by radius, and the profiles that they were found in."""

    objects: Ints
    radii: Floats
    """In pixels."""
    signs: Floats
    """1 where the outside is the brighter, else -1."""
    profiles: Array
    """(N, B): each object's own signed strength of step."""


def find_rim_edges(grey: Array, shapes: Floats, outer_radii: Floats, threads: int) -> RimEdges:
    """For objects that have the centres and proportions of (N, 5) `shapes`."""
    least, most = np.multiply.outer(_SEARCHED, outer_radii)
    steps, sizes = step_profiles(grey, shapes, least, most, threads)
    own = strengths(steps, sizes)
    peak = np.abs(own).max(axis=1, keepdims=True) + _TINY
    own, steps, sizes = own / peak, steps / peak, sizes / peak
    some, kinship = _kinship(own, outer_radii)
    tables = np.hstack([own, steps, sizes])
    pooled, steps, sizes = (
        (tables + product(kinship, tables[some])).reshape(len(own), 3, -1).swapaxes(0, 1)
    )
    pooled /= np.abs(pooled).max(axis=1, keepdims=True) + _TINY
    objects, bins = _strongest_peaks(np.abs(pooled), np.abs(steps), sizes)

    around = _bins_around(bins, _OWN_PEAK_BINS, own.shape[1])
    strength = (own[objects[:, None], around] / pooled[objects, bins, None]).clip(0)
    weight = strength**4 + _TINY
    radii = to_radii((weight * around).sum(axis=1) / weight.sum(axis=1))
    seen = strength.max(axis=1) > _LEAST_OWN_STRENGTH
    return RimEdges(objects[seen], radii[seen], np.sign(pooled[objects, bins])[seen], own)


def _kinship(profiles: Array, outer_radii: Floats) -> tuple[Ints, Array]:
    """The rows of K objects, and (N, K) how surely each other object is like each of them."""
    by_size, kin = np.argsort(outer_radii, kind="stable"), min(len(profiles), _MOST_KIN)
    some = by_size[np.arange(kin) * (len(by_size) - 1) // max(kin - 1, 1)]
    unit = profiles / (np.linalg.norm(profiles, axis=1, keepdims=True) + _TINY)
    unrelated, certain = _KIN_CORRELATION
    kinship = ((product(unit, unit[some].T) - unrelated) / (certain - unrelated)).clip(0, 1)
    size = np.log(outer_radii).astype(np.float32)
    kinship *= np.abs(size[:, None] - size[some]) < np.log(_KIN_RATIO)
    kinship[some, np.arange(len(some))] = 0
    return some, kinship


def _strongest_peaks(strength: Array, steps: Array, sizes: Array) -> tuple[Ints, Ints]:
    """The object and the bin of each clear edge that is the strongest of its rim."""
    peaks = (strength > _LEAST_STRENGTH) & (steps > _LEAST_AGREEMENT * sizes)
    peaks[:, 1:] &= strength[:, 1:] > strength[:, :-1]
    peaks[:, :-1] &= strength[:, :-1] >= strength[:, 1:]
    objects, bins = np.nonzero(peaks)
    around = _bins_around(bins, round(np.log(ONE_RIM) / BIN), peaks.shape[1])
    strongest = (strength * peaks)[objects[:, None], around].max(axis=1) <= strength[objects, bins]
    # Where objects overlap, the true edge steps both ways, and a neighbour's must not replace it.
    strongest &= steps[objects, bins] > _LEAST_STEP * sizes[objects[:, None], around].max(axis=1)
    return objects[strongest], bins[strongest]


def _bins_around(bins: Ints, reach: int, count: int) -> Ints:
    return np.asarray(
        np.minimum(np.maximum(bins[:, None] + np.arange(-reach, reach + 1), 0), count - 1)
    )
