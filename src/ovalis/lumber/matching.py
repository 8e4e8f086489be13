"""Which faces belong to one knot.

Every plausible pair or triple of faces gets a gain, and the set of them with the greatest total
gain, using no face twice, is found exactly.
"""

import itertools
import math
from collections.abc import Iterable
from typing import NamedTuple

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
    groups, gains = _candidates(faces, section, weights)
    count = len(faces.face)
    order = np.argsort(faces.params[:, 0], kind="stable")
    first = np.arange(count)
    for chosen in _best_disjoint(groups, gains, count):
        first[list(groups[chosen])] = groups[chosen][0]
    return np.unique(np.argsort(order)[first], return_inverse=True)[1] + 1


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
    groups, gains = _candidates(faces, section, weights)
    knots = [frozenset(np.flatnonzero(numbers == knot).tolist()) for knot in np.unique(numbers)]
    # A face by itself is a group with no gain, so that it can be ruled out like any other.
    groups += [(row,) for row in range(len(numbers))]
    gains += [0.0] * len(numbers)
    gain_of = dict(zip(map(frozenset, groups), gains, strict=True))
    confidence = np.ones(len(numbers))
    for knot in knots:
        rivals = {row for group in gain_of if group & knot for row in group}
        nearby = [other for other in knots if other & rivals]
        rows = frozenset().union(*nearby)
        others = [group for group in gain_of if group <= rows and group != knot]
        values = [gain_of[group] for group in others]
        if chosen := _best_disjoint(list(map(tuple, others)), values, len(numbers), rows):
            lead = sum(gain_of.get(other, 0) for other in nearby) - sum(values[k] for k in chosen)
            if len(knot) > 1:  # with no rival, a poor fit may still be two knots
                lead = min(lead, gain_of[knot] - _CHANCE_GAIN)
            confidence[list(knot)] = 1 / (1 + math.exp(-lead))
    return confidence


def _candidates(
    faces: KnotFaces, section: Section, weights: Weights
) -> tuple[list[tuple[int, ...]], list[float]]:
    """Every group that could be one knot, and its gain."""
    centres = faces.centres(section) / section.width
    sizes = np.sqrt(faces.params[:, 2] * faces.params[:, 3]) / section.width
    order = np.argsort(centres[:, 0], kind="stable")
    reach, cut = half_sides(faces.params)[:, 0] / section.width, touches_edge(faces, section)

    def is_possible(i: int, j: int) -> bool:
        """A branch goes through a board at 45° at most, and does not swell many times over."""
        along, *through = (centres[i] - centres[j]).tolist()
        small, large = sorted((i, j), key=lambda row: faces.params[row, 3])
        unlike = faces.params[large, 3] / faces.params[small, 3]
        is_far = abs(along) > reach[i] + reach[j] + _WORST_REGISTER + math.hypot(*through)
        is_through = {faces.face[i], faces.face[j]} == {0, 2}
        if faces.face[i] == faces.face[j] or (is_far and is_through):
            return False
        return bool(unlike < _MOST_UNLIKE or (cut[small] and not is_far))

    groups, gains = [], []
    for rank, row in enumerate(order.tolist()):
        ahead = order[rank + 1 : rank + 1 + _NEIGHBOURS].tolist()
        for others in (*itertools.combinations(ahead, 1), *itertools.combinations(ahead, 2)):
            group = (row, *others)
            if len(set(faces.face[list(group)])) < len(group):
                continue
            links = sum(itertools.starmap(is_possible, itertools.combinations(group, 2)))
            is_joined = links >= len(others)
            if is_joined and (gain := _gain(group, faces.face, centres, sizes, weights)) > 0:
                groups.append(group)
                gains.append(gain)
    return groups, gains


def _gain(
    group: tuple[int, ...], face: Ints, centres: Floats, sizes: Floats, weights: Weights
) -> float:
    """The gain of taking two or three faces as one knot."""

    def link(i: int, j: int) -> float:
        along, *through = (centres[i] - centres[j]).tolist()
        distance = math.hypot(*through)
        if not abs(along) < _FURTHEST:
            return -math.inf
        usual = _USUAL_OFFSET + _USUAL_LEAN * distance
        lean = math.log1p((along / usual) ** 2) / 2 + _OFFSET_COST * abs(along)
        unlike = abs(math.log(sizes[i] / sizes[j]))
        return float(
            weights.link - weights.lean * lean - weights.size * unlike - weights.length * distance
        )

    if len(group) == 2:
        return link(*group)
    gains = [0.0]
    for i, j, far in (group, group[1:] + group[:1], group[2:] + group[:2]):
        if (face[i] - face[j]) % 2:  # i and j share an edge
            gap = np.linalg.norm(centres[i] - centres[j]) / (sizes[i] + sizes[j] + _CORNER_SLACK)
            apart = np.log(max(gap, _CORNER_GAP) / _CORNER_GAP)
            wrapped = link(i, j) - weights.corner * apart - weights.third
            gains.append(wrapped + (link(i, far) + link(j, far)) / 2)
    return float(max(gains))


def _best_disjoint(
    groups: list[tuple[int, ...]], gains: list[float], count: int, needed: Iterable[int] = ()
) -> list[int]:
    """Which groups have the greatest total gain and use no face twice, by integer programming.

    There are none if the `needed` faces cannot all be used.
    """
    from scipy.optimize import LinearConstraint, milp
    from scipy.sparse import coo_array

    if not groups:
        return []
    rows, columns = zip(*((row, k) for k, group in enumerate(groups) for row in group), strict=True)
    uses = coo_array((np.ones(len(rows)), (rows, columns)), shape=(count, len(groups)))
    chosen = milp(
        -np.array(gains),
        constraints=LinearConstraint(uses, np.isin(range(count), list(needed)), 1),
        integrality=1,
        options={"mip_rel_gap": 0},
    ).x
    return [] if chosen is None else np.flatnonzero(chosen > 0.5).tolist()
