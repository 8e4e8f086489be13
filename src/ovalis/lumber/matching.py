"""Which faces belong to one knot.

Every plausible pair or triple of faces gets a gain, and the set of them with the greatest total
gain, using no face twice, is found exactly.
"""

import itertools
import math
from collections import defaultdict
from functools import cache
from typing import Any, NamedTuple

import numpy as np

from ovalis.arrays import Floats, Ints
from ovalis.geometry.gaussian import half_sides
from ovalis.lumber.outlines import touches_edge
from ovalis.lumber.section import KnotFaces, Section

# Lengths are in board widths. All are empirical.
_NEIGHBOURS = 10  # faces further along the board that each face may join
_FURTHEST = 1.2  # along the board, between two faces of one knot
_USUAL_OFFSET = 0.04  # along the board, between two faces of one knot, plus ...
_USUAL_LEAN = 0.12  # ... this share of their distance in the cross-section
_OFFSET_COST = 2  # for each width along the board, besides the cost of the lean
_CORNER_SLACK = 0.05  # added to the radii of two faces that meet at an edge
_CORNER_GAP = 0.7  # of those radii's sum; faces up to this far apart meet at no cost
_WORST_REGISTER = 0.35  # along the board, between two faces' scans
_MOST_UNLIKE = 5  # the ratio of the widths of two faces, unless an edge cuts the smaller
_CHANCE_GAIN = 7.5  # that of two like faces which are about a width apart along the board
_UNREACHED = (-math.inf, None)

Group = frozenset[int]
"""The rows of the faces of one knot."""


class Weights(NamedTuple):
    """The gain and the costs of joining faces into a knot. Lengths are in board widths."""

    link: float = 12.0
    """The gain of joining two faces, before the costs below."""
    lean: float = 1.0
    """A branch leaves the stem nearly square, so its faces lie at nearly the same x."""
    size: float = 0.5
    """For each unit of log size ratio."""
    length: float = 1.0
    """For each width between the faces, in the cross-section."""
    corner: float = 1.5
    """A third face exists where a knot wraps round an edge, so two of the three must be close."""
    third: float = 4.0
    """The cost of having a third face at all."""


def match_faces(faces: KnotFaces, section: Section, weights: Weights = Weights()) -> Ints:
    """Work out which faces belong to one knot. A knot has one to three faces.

    Args:
        faces: the outlines on all four faces of one board, in any order.
        section: the board's cross-section, in the same unit of length.
        weights: the gain and the costs of joining faces.

    Returns:
        A knot number for each face, counted from 1 along the board.

    Example:
        >>> outlines = np.array([(300, 70, 6, 6, 0), (900, 40, 5, 5, 0), (304, 75, 9, 9, 0)], float)
        >>> match_faces(KnotFaces(np.array([0, 0, 2]), outlines), Section(140, 38)).tolist()
        [1, 2, 1]
    """
    gain_of = _candidates(faces, section, weights)
    order = np.argsort(faces.params[:, 0], kind="stable").tolist()
    numbers = np.zeros(len(order), int)
    for number, group in enumerate(_best_grouping(gain_of, order), 1):
        numbers[list(group)] = number
    return numbers


def match_confidence(
    faces: KnotFaces, numbers: Ints, section: Section, weights: Weights = Weights()
) -> Floats:
    """Tell how sure each match is, from how much worse the best grouping without it would be.

    Args:
        faces: as for `match_faces`.
        numbers: its result.
        section: the board's cross-section, in the same unit of length.
        weights: as for `match_faces`.

    Returns:
        For each face, that of its knot: 0.5 or less if another grouping is as good or the faces
        fit poorly, and near 1 if no other comes close. It ranks the matches, and is not a calibrated chance.

    Example:
        >>> outlines = np.array([(300, 60, 6, 6, 0), (300, 80, 6, 6, 0), (300, 70, 6, 6, 0)], float)
        >>> faces, section = KnotFaces(np.array([0, 0, 2]), outlines), Section(140, 38)
        >>> match_confidence(faces, match_faces(faces, section), section).round(2).tolist()
        [0.5, 0.5, 0.5]
    """
    gain_of = _candidates(faces, section, weights)
    order = np.argsort(faces.params[:, 0], kind="stable").tolist()
    knots = [frozenset(np.flatnonzero(numbers == knot).tolist()) for knot in np.unique(numbers)]
    confidence = np.ones(len(numbers))
    for knot in knots:
        rivals = {row for group in gain_of if group & knot for row in group}
        nearby = [other for other in knots if other & rivals]
        rows = frozenset().union(*nearby)
        others = {group: gain for group, gain in gain_of.items() if group <= rows and group != knot}
        if chosen := _best_grouping(others, [row for row in order if row in rows]):
            lead = sum(gain_of.get(other, 0) for other in nearby) - sum(
                map(others.__getitem__, chosen)
            )
            if len(knot) > 1:  # with no rival, a poor fit may still be two knots
                lead = min(lead, gain_of[knot] - _CHANCE_GAIN)
            confidence[list(knot)] = 1 / (1 + math.exp(-lead))
    return confidence


def _candidates(faces: KnotFaces, section: Section, weights: Weights) -> dict[Group, float]:
    """Every group that could be one knot, and its gain. A face by itself is one with no gain."""
    centres = (faces.centres(section) / section.width).tolist()
    sizes = (np.sqrt(faces.params[:, 2] * faces.params[:, 3]) / section.width).tolist()
    reach = (half_sides(faces.params)[:, 0] / section.width).tolist()
    face, widths, cut = (
        faces.face.tolist(),
        faces.params[:, 3].tolist(),
        touches_edge(faces, section),
    )

    def offsets(i: int, j: int) -> tuple[float, float]:
        """Along the board, and in its cross-section."""
        return abs(centres[i][0] - centres[j][0]), math.dist(centres[i][1:], centres[j][1:])

    @cache
    def is_possible(i: int, j: int) -> bool:
        """A branch goes through a board at 45° at most, and does not swell many times over."""
        along, through = offsets(i, j)
        small, large = sorted((i, j), key=widths.__getitem__)
        is_far = along > reach[i] + reach[j] + _WORST_REGISTER + through
        if is_far and {face[i], face[j]} == {0, 2}:
            return False
        return bool(widths[large] / widths[small] < _MOST_UNLIKE or (cut[small] and not is_far))

    @cache
    def link(i: int, j: int) -> float:
        """The gain of taking two faces as one knot."""
        along, through = offsets(i, j)
        if not along < _FURTHEST:
            return -math.inf
        usual = _USUAL_OFFSET + _USUAL_LEAN * through
        lean = math.log1p((along / usual) ** 2) / 2 + _OFFSET_COST * along
        unlike = abs(math.log(sizes[i] / sizes[j]))
        return weights.link - weights.lean * lean - weights.size * unlike - weights.length * through

    def wrapped(i: int, j: int, far: int) -> float:
        """The gain of a knot that wraps round the edge of two faces, and reaches a third."""
        if (face[i] - face[j]) % 2 == 0:  # they share no edge
            return 0.0
        gap = math.dist(centres[i], centres[j]) / (sizes[i] + sizes[j] + _CORNER_SLACK)
        apart = math.log(max(gap, _CORNER_GAP) / _CORNER_GAP)
        round_the_edge = link(i, j) - weights.corner * apart - weights.third
        return round_the_edge + (link(i, far) + link(j, far)) / 2

    order = np.argsort(faces.params[:, 0], kind="stable").tolist()
    gains: dict[Group, float] = {}
    for rank, i in enumerate(order):
        ahead = [j for j in order[rank + 1 : rank + 1 + _NEIGHBOURS] if face[j] != face[i]]
        gains |= {frozenset([i, j]): link(i, j) for j in ahead if is_possible(i, j)}
        for j, k in itertools.combinations(ahead, 2):
            if (
                face[j] != face[k]
                and is_possible(i, j) + is_possible(i, k) + is_possible(j, k) >= 2
            ):
                gains[frozenset([i, j, k])] = max(
                    wrapped(i, j, k), wrapped(j, k, i), wrapped(k, i, j)
                )
    alone = {frozenset([row]): 0.0 for row in order}
    return {group: gain for group, gain in gains.items() if gain > 0} | alone


def _best_grouping(gain_of: dict[Group, float], order: list[int]) -> list[Group]:
    """The groups that use each face of `order` once with the greatest total gain; none if none do.

    Dynamic programming along the board. A group reaches only `_NEIGHBOURS` faces ahead, so all that
    matters of the faces behind is which of those they have taken. The groups come in that order.
    """
    bit_of = {row: 1 << rank for rank, row in enumerate(order)}
    starting_at = defaultdict(list)
    for group, gain in gain_of.items():
        bits = sum(map(bit_of.__getitem__, group))
        starting_at[bits & -bits].append((bits, gain, group))
    # For each set of faces that are taken: the best total, and its groups as nested pairs.
    best: dict[int, tuple[float, Any]] = {0: (0.0, None)}
    for bit in bit_of.values():
        free = [(taken, *best.pop(taken)) for taken in list(best) if not taken & bit]
        for taken, total, chain in free:
            for bits, gain, group in starting_at[bit]:
                if not taken & bits and total + gain > best.get(taken | bits, _UNREACHED)[0]:
                    best[taken | bits] = total + gain, (group, chain)
    groups = []
    _, chain = next(iter(best.values()), _UNREACHED)
    while chain:
        group, chain = chain
        groups.append(group)
    return groups[::-1]
