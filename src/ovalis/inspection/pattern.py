"""Laying a pattern of holes over a part that may be moved and turned. Points are complex numbers.

All lengths are in one unit. Constants are empirical.
"""

import math
from collections.abc import Iterator
from typing import NamedTuple

import numpy as np

from ovalis.arrays import Array, Floats, Ints
from ovalis.fitting.numerics import median
from ovalis.inspection.nearest import Points
from ovalis.jit import Matrix, Vector, kernel, loop

SAME_HOLE = math.log(1.5)
"""The log of a ratio of diameters, beyond which two holes are not the same."""
_GATE_SHARE = 0.45  # of the pattern's closest spacing; under a half, so no hole is near two places
_ANCHORS = 6  # outermost holes of the pattern, from which placements are tried
_MOST_STARTS = 400  # holes of the picture on which an anchor is tried
_MOST_TRIALS = 120  # for each pair of anchors
_LENGTH_TOLERANCES = 4  # by which a pair's distance may fit worse than the best pair's
_MOST_LOOK_UPS = 40_000  # points, for all the trials of a pair; beyond it a sample goes first
_SAMPLE = 100  # points
_FINALISTS = 12
_TIE = 0.1  # of a missing hole; placements whose scores differ by less are equally good
_ROUNDS = 25  # of reweighted fitting
_FEWEST_TO_VOTE = 4  # holes; of three, any two agree
_FEW_HOLES = 12
_STRAY_SHARE = 0.25  # of the squared gaps, which the others must keep at most without a stray hole
_SPREAD_MEDIANS = 1.5  # a hole this many median gaps from its place has half the weight
_LEAST_SPREAD = 0.02  # of the tolerance


class Placement(NamedTuple):
    """Where a part lies."""

    turn: complex = 1
    shift: complex = 0
    flipped: bool = False

    def __call__(self, points: Array) -> Array:
        """Points of the spec, on the part."""
        return np.asarray((np.conj(points) if self.flipped else points) * self.turn + self.shift)


class Pattern(NamedTuple):
    """What a part is recognised by."""

    points: Array
    diameters: Floats
    weights: Floats
    """1 for a hole, and less for something that may or may not be found."""
    tolerance: float
    """How far a hole may lie from its place."""
    gate: float
    """How far from its place a hole can be and still be that hole."""
    may_flip: bool


class Sightings:
    """Outlines in a picture, to be looked up by place and size together."""

    def __init__(self, points: Array, diameters: Floats, gate: float) -> None:
        self.points, self.diameters, self._gate = points, diameters, gate
        self._index = Points(points / gate, np.log(diameters) / SAME_HOLE)

    def nearest(self, points: Array, diameters: Floats) -> tuple[Floats, Ints]:
        """For each, a misfit from 0 to 1 and the row; the misfit is 1 and the row -1 for none."""
        return self._index.nearest(points / self._gate, np.log(diameters) / SAME_HOLE, within=1.0)


def gate_for(points: Array, diameters: Floats, tolerance: float) -> float:
    """The `gate` of a pattern of holes."""
    spacing = float(Points(points).spacings().min())
    if spacing == math.inf:
        return max(float(diameters.max()) / 2, tolerance)
    return max(_GATE_SHARE * spacing, tolerance)


def place_pattern(pattern: Pattern, seen: Sightings) -> Placement | None:
    """The placement that puts most of the pattern on outlines; None if none is of a right size.

    It follows the holes that agree, so one that is out of place shows its whole error. Among
    equally good placements of a symmetric pattern it takes the one that turns least.
    """
    settled_by_holes = (pattern.weights == 1).all() or (pattern.weights == 1).sum() > 2
    finalists: list[tuple[float, Placement]] = []
    for turns, shifts, flipped in _trials(pattern, seen):
        for placement in _best_trials(pattern, seen, turns, shifts, flipped):
            rows = seen.nearest(placement(pattern.points), pattern.diameters)[1]
            used = (rows >= 0) & (pattern.weights == 1)
            if used.any():
                placement = refine(
                    placement, pattern.points[used], seen.points[rows[used]], pattern.tolerance
                )
                finalists.append((_score(pattern, seen, placement), placement))
        if finalists and flipped == pattern.may_flip and settled_by_holes:
            best = min(finalists, key=lambda own: own[0])[1](pattern.points)
            rows = seen.nearest(best, pattern.diameters)[1]
            in_place = (rows >= 0) & (np.abs(seen.points[rows] - best) < pattern.tolerance)
            if in_place[pattern.weights == 1].all():
                break
    if not finalists:
        return None
    least = min(score for score, _ in finalists)
    equals = [placement for score, placement in finalists if score <= least + _TIE]
    return min(equals, key=lambda own: (own.flipped, abs(np.angle(own.turn))))


def _score(pattern: Pattern, seen: Sightings, placement: Placement) -> float:
    """The misfits, and the holes' gaps again, which tell apart the placements of a regular grid."""
    points = placement(pattern.points)
    misfits, rows = seen.nearest(points, pattern.diameters)
    gaps = np.where(rows >= 0, np.abs(seen.points[rows] - points) / pattern.tolerance, 1)
    return float(misfits @ pattern.weights + gaps[pattern.weights == 1].clip(0, 1).sum() / 2)


def refine(placement: Placement, own: Array, seen: Array, tolerance: float) -> Placement:
    """Fit a placement to pairs of points of the spec and of the part. One pair keeps its turn."""
    own = np.conj(own) if placement.flipped else own
    pairs = np.column_stack([own.real, own.imag, seen.real, seen.imag])
    pose = np.array([placement.turn.real, placement.turn.imag, 0.0, 0.0])
    _fit_pairs(pairs, tolerance, pose, np.ones(len(own)), np.zeros(len(own)))
    return Placement(complex(*pose[:2]), complex(*pose[2:]), placement.flipped)


@loop
def _fit_pairs(
    pairs: Matrix, tolerance: float, pose: Vector, weights: Vector, gaps: Vector
) -> None:
    """Fit `pose`, which is a turn's cosine and sine and then a shift, to rows of x, y, x and y."""
    count = len(pairs)
    # Among few holes a stray one drags the rest along so far that reweighting cannot find it.
    least, stray = _STRAY_SHARE * _fit_weighted(pairs, weights, tolerance, pose, gaps), -1
    for k in range(count if _FEWEST_TO_VOTE <= count <= _FEW_HOLES else 0):
        weights[k] = 0.0
        squares = _fit_weighted(pairs, weights, tolerance, pose, gaps)
        if squares < least:
            least, stray = squares, k
        weights[k] = 1.0
    if stray >= 0:
        weights[stray] = 0.0
    for _ in range(_ROUNDS):
        _fit_weighted(pairs, weights, tolerance, pose, gaps)
        spread = max(_SPREAD_MEDIANS * median(gaps, count), _LEAST_SPREAD * tolerance)
        for k in range(count):
            weights[k] = 1 / (1 + gaps[k] * gaps[k] / (spread * spread))


@kernel
def _fit_weighted(
    pairs: Floats, weights: Floats, tolerance: float, pose: Floats, gaps: Floats
) -> float:
    """Fill the least-squares `pose` and its `gaps`, and return the weighted sum of their squares.

    Points too close together keep the turn.
    """
    total = x0 = y0 = x1 = y1 = cos = sin = squares = 0.0
    for k in range(len(pairs)):
        total += weights[k]
        x0, y0 = x0 + weights[k] * pairs[k, 0], y0 + weights[k] * pairs[k, 1]
        x1, y1 = x1 + weights[k] * pairs[k, 2], y1 + weights[k] * pairs[k, 3]
    x0, y0, x1, y1 = x0 / total, y0 / total, x1 / total, y1 / total
    for k in range(len(pairs)):
        x, y, u, v = pairs[k, 0] - x0, pairs[k, 1] - y0, pairs[k, 2] - x1, pairs[k, 3] - y1
        cos, sin = cos + weights[k] * (u * x + v * y), sin + weights[k] * (v * x - u * y)
    twist = math.sqrt(cos * cos + sin * sin)
    if twist > total * tolerance * tolerance:
        pose[0], pose[1] = cos / twist, sin / twist
    cos, sin = pose[0], pose[1]
    pose[2], pose[3] = x1 - cos * x0 + sin * y0, y1 - sin * x0 - cos * y0
    for k in range(len(pairs)):
        x = pairs[k, 2] - cos * pairs[k, 0] + sin * pairs[k, 1] - pose[2]
        y = pairs[k, 3] - sin * pairs[k, 0] - cos * pairs[k, 1] - pose[3]
        gaps[k], squares = math.sqrt(x * x + y * y), squares + weights[k] * (x * x + y * y)
    return squares


def _trials(pattern: Pattern, seen: Sightings) -> Iterator[tuple[Array, Array, bool]]:
    """Batches of turns and shifts that put two far-apart points of the pattern on two outlines.

    The last batch only shifts, for a pattern of one hole or a picture that shows one.
    """
    holes = np.flatnonzero(pattern.weights == 1)
    ends = holes if len(holes) > 1 else np.arange(len(pattern.points))
    sizes = np.log(seen.diameters)
    outermost = np.argsort(-np.abs(seen.points - seen.points.mean()), kind="stable")

    def alike(point: int) -> Array:
        unlike = np.abs(sizes[outermost] - np.log(pattern.diameters[point]))
        return np.asarray(seen.points[outermost[unlike < SAME_HOLE]])

    from_middle = np.abs(pattern.points[holes] - pattern.points[holes].mean())
    anchors = holes[np.argsort(-from_middle, kind="stable")[:_ANCHORS]]
    for first in anchors:
        reach = np.abs(pattern.points - pattern.points[first])
        starts = alike(first)[:_MOST_STARTS]
        for second in ends[np.argsort(-reach[ends], kind="stable")[: 2 if len(holes) > 1 else 8]]:
            if reach[second] < pattern.gate:
                continue
            spans = alike(second) - starts[:, None]
            errors = np.where(spans == 0, np.inf, np.abs(np.abs(spans) - reach[second])).ravel()
            near = np.flatnonzero(errors < pattern.gate)
            near = near[np.argsort(errors[near], kind="stable")[:_MOST_TRIALS]]
            near = near[errors[near] <= errors[near[:1]] + _LENGTH_TOLERANCES * pattern.tolerance]
            for flipped in (False, True)[: 1 + pattern.may_flip] if len(near) else ():
                start, end = Placement(flipped=flipped)(pattern.points[[first, second]])
                turns = np.exp(1j * np.angle(spans.flat[near] * np.conj(end - start)))
                yield turns, starts[near // spans.shape[1]] - turns * start, flipped
    shifts = np.concatenate([alike(own)[:_MOST_STARTS] - pattern.points[own] for own in anchors])
    yield np.ones_like(shifts), shifts, False


def _best_trials(
    pattern: Pattern, seen: Sightings, turns: Array, shifts: Array, flipped: bool
) -> list[Placement]:
    """The few trials that are about as good as the best."""
    points = Placement(flipped=flipped)(pattern.points)

    def misfits(trials: Ints, own: slice) -> Floats:
        placed = turns[trials, None] * points[own] + shifts[trials, None]
        return np.asarray(seen.nearest(placed, pattern.diameters[own])[0] @ pattern.weights[own])

    trials = np.arange(len(turns))
    if not len(trials):
        return []
    if len(trials) * len(points) > _MOST_LOOK_UPS:
        rough = misfits(trials, slice(None, None, max(len(points) // _SAMPLE, 1)))
        trials = np.argsort(rough)[: max(_MOST_LOOK_UPS // len(points), _FINALISTS)]
    whole = misfits(trials, slice(None))
    order = np.lexsort((np.abs(np.angle(turns[trials])), whole.round(1)))[:_FINALISTS]
    order = order[whole[order] < 1.5 * whole.min() + 0.5]
    return [Placement(complex(turns[k]), complex(shifts[k]), flipped) for k in trials[order]]
