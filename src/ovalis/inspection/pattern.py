"""Laying a pattern of holes over a part that may be moved and turned. Points are complex numbers."""

import numpy as np
from scipy.spatial import KDTree

from ovalis.arrays import Array, Floats

# All are empirical.
_ANCHORS = 6  # outermost holes of the pattern, from which placements are tried
_MOST_TRIALS = 400  # bounds the holes and the placements that are tried
_SIZE_GATE = 0.3  # the log of a ratio of diameters, beyond which two holes are not the same
_GATE_SHARE = 0.45  # of the pattern's closest spacing; under a half, so no hole is near two places
_ROUNDS = 25  # of reweighted fitting
_SPREAD_MEDIANS = 1.5  # a hole this many median gaps from its place has half the weight
_LEAST_SPREAD = 0.02  # of the tolerance


def place_pattern(
    pattern: Array, nominal: Floats, seen: Array, measured: Floats, tolerance: float
) -> tuple[Array, float]:
    """Move and turn a pattern onto the holes that were found. All lengths are in one unit.

    The placement follows the holes that agree, so one that is out of place shows its whole error.

    Args:
        pattern: the holes' places in the spec.
        nominal: their diameters.
        seen: the centres of the holes that were found.
        measured: their diameters.
        tolerance: how far a hole may lie from its place.

    Returns:
        The pattern's points on the part, and how far from one a hole can be and still be that hole.
    """
    tree = KDTree(_xy(pattern))
    gate = (
        max(_GATE_SHARE * float(tree.query(_xy(pattern), 2)[0][:, 1].min()), tolerance)
        if len(pattern) > 1
        else np.inf
    )
    if not len(seen):
        return pattern, gate
    if min(len(pattern), len(seen)) == 1:
        return pattern - pattern[0] + seen[np.abs(measured - nominal[0]).argmin()], gate

    def misfit(placement: tuple[complex, complex]) -> float:
        turn, shift = placement
        gaps, nearest = tree.query(_xy((seen - shift) / turn))
        unlike = np.abs(np.log(measured / nominal[nearest])) / _SIZE_GATE
        return float(np.minimum(gaps / gate + unlike, 1).sum())

    turn, shift = min(_trials(pattern, nominal, seen, measured, gate), key=misfit)
    for step in range(_ROUNDS):
        gaps, nearest = tree.query(_xy((seen - shift) / turn))
        spread = (
            max(_SPREAD_MEDIANS * float(np.median(gaps[gaps < gate])), _LEAST_SPREAD * tolerance)
            if step and (gaps < gate).any()
            else gate
        )
        weights = (gaps < gate) / (1 + (gaps / spread) ** 2) + 1e-12
        own_middle, middle = (
            np.average(points, weights=weights) for points in (pattern[nearest], seen)
        )
        turn = np.exp(
            1j * np.angle(weights @ ((seen - middle) * np.conj(pattern[nearest] - own_middle)))
        )
        shift = middle - turn * own_middle
    return pattern * turn + shift, gate


def _trials(
    pattern: Array, nominal: Floats, seen: Array, measured: Floats, gate: float
) -> list[tuple[complex, complex]]:
    """Turns and shifts that put two far-apart holes of the pattern on two holes of the part."""
    trials = [(1 + 0j, complex(seen.mean() - pattern.mean()))]
    for first in np.argsort(-np.abs(pattern - pattern.mean()))[:_ANCHORS]:
        reach = np.abs(pattern - pattern[first])
        for second in np.argsort(-reach)[: min(2, len(pattern) - 1)]:
            starts, ends = (
                np.flatnonzero(np.abs(np.log(measured / nominal[k])) < _SIZE_GATE)
                for k in (first, second)
            )
            starts = starts[np.argsort(-np.abs(seen[starts] - seen.mean()))[:_MOST_TRIALS]]
            spans = seen[ends] - seen[starts, None]
            errors = np.where(spans == 0, np.inf, np.abs(np.abs(spans) - reach[second]))
            for k in np.argsort(errors, axis=None)[: _MOST_TRIALS // _ANCHORS]:
                if errors.flat[k] < gate:
                    turn = np.exp(
                        1j * np.angle(spans.flat[k] * np.conj(pattern[second] - pattern[first]))
                    )
                    trials.append((turn, seen[starts[k // len(ends)]] - turn * pattern[first]))
    return trials


def _xy(points: Array) -> Floats:
    return np.column_stack([points.real, points.imag])
