"""Which faces belong to one knot.

Every plausible pair or triple of faces gets a gain, and the set of them with the greatest total
gain, using no face twice, is found exactly.
"""

import itertools
import math
from typing import NamedTuple

import numpy as np

from ovalis.arrays import Floats, Ints
from ovalis.lumber.section import KnotFaces, Section

# Lengths are in board widths. All are empirical.
_NEIGHBOURS = 10  # faces further along the board that each face may join
_FURTHEST = 1.2  # along the board, between two faces of one knot
_USUAL_OFFSET = 0.04  # along the board, between two faces of one knot, plus ...
_USUAL_LEAN = 0.12  # ... this share of their distance in the cross-section
_OFFSET_COST = 2  # for each width along the board, besides the cost of the lean
_CORNER_SLACK = 0.05  # added to the radii of two faces that meet at an edge
_CORNER_GAP = 0.7  # of those radii's sum; faces up to this far apart meet at no cost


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
    centres = faces.centres(section) / section.width
    sizes = np.sqrt(faces.params[:, 2] * faces.params[:, 3]) / section.width
    order = np.argsort(centres[:, 0], kind="stable")
    groups, gains = [], []
    for rank, row in enumerate(order.tolist()):
        ahead = [
            other
            for other in order[rank + 1 : rank + 1 + _NEIGHBOURS].tolist()
            if faces.face[other] != faces.face[row]
        ]
        for others in (*itertools.combinations(ahead, 1), *itertools.combinations(ahead, 2)):
            group = (row, *others)
            distinct = len(set(faces.face[list(group)])) == len(group)
            if distinct and (gain := _gain(group, faces.face, centres, sizes, weights)) > 0:
                groups.append(group)
                gains.append(gain)
    first = np.arange(len(order))
    for group in _best_disjoint(groups, gains, len(order)):
        first[list(group)] = group[0]
    return np.unique(np.argsort(order)[first], return_inverse=True)[1] + 1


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
    groups: list[tuple[int, ...]], gains: list[float], count: int
) -> list[tuple[int, ...]]:
    """The groups with the greatest total gain that use no face twice, by integer programming."""
    from scipy.optimize import LinearConstraint, milp
    from scipy.sparse import coo_array

    if not groups:
        return []
    rows, columns = zip(*((row, k) for k, group in enumerate(groups) for row in group), strict=True)
    uses = coo_array((np.ones(len(rows)), (rows, columns)), shape=(count, len(groups)))
    chosen = milp(
        -np.array(gains),
        constraints=LinearConstraint(uses, ub=1),
        integrality=1,
        options={"mip_rel_gap": 0},
    ).x
    return [group for group, taken in zip(groups, chosen, strict=True) if taken > 0.5]
