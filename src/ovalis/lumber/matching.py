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

_NEIGHBOURS = 10
_FURTHEST = 1.2  # along the board, in widths


class Weights(NamedTuple):
    """Lengths are in board widths."""

    link: float = 12.0
    """The gain of joining two faces, before the costs below."""
    lean: float = 1.0
    """A branch leaves the stem nearly square, so its faces lie at nearly the same x."""
    size: float = 0.5
    """For each unit of log size ratio."""
    length: float = 1.0
    corner: float = 1.5
    """A third face exists where a knot wraps round an edge, so two of the three must be close."""
    third: float = 4.0
    """The cost of having a third face at all."""


def match_faces(faces: KnotFaces, section: Section, weights: Weights = Weights()) -> Ints:
    """A knot number for each face, from 1 along the board. A knot has one to three faces."""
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
    def link(i: int, j: int) -> float:
        along, *through = (centres[i] - centres[j]).tolist()
        distance = math.hypot(*through)
        lean = math.log1p((along / (0.04 + 0.12 * distance)) ** 2) / 2 + 2 * abs(along)
        unlike = abs(math.log(sizes[i] / sizes[j]))
        return (
            weights.link - weights.lean * lean - weights.size * unlike - weights.length * distance
            if abs(along) < _FURTHEST
            else -math.inf
        )

    if len(group) == 2:
        return link(*group)
    gains = [0.0]
    for i, j, far in (group, group[1:] + group[:1], group[2:] + group[:2]):
        if (face[i] - face[j]) % 2:  # i and j share an edge
            gap = np.linalg.norm(centres[i] - centres[j]) / (sizes[i] + sizes[j] + 0.05)
            wrapped = link(i, j) - weights.corner * np.log(max(gap, 0.7) / 0.7) - weights.third
            gains.append(wrapped + (link(i, far) + link(j, far)) / 2)
    return float(max(gains))


def _best_disjoint(
    groups: list[tuple[int, ...]], gains: list[float], count: int
) -> list[tuple[int, ...]]:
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
