"""Which way round each face was scanned, judged by the knots that go on from face to face.

Scores are logs of how much likelier two outlines are as one knot than by chance.
"""

import itertools
from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from ovalis.arrays import Floats
from ovalis.geometry.gaussian import transform
from ovalis.lumber.outlines import chords
from ovalis.lumber.section import KnotFaces, Section

_IN_LINE = 3.0  # the score of two outlines at the same place along the board
_USUAL_OFFSET = 0.07  # widths along the board, between the faces of one knot
_FURTHEST_OFFSET = 0.5  # widths
_FACING = 1.0  # the score of lying opposite each other
_USUAL_SLANT = 0.2  # widths across the board, between the faces of a through knot
_AT_SHARED_EDGE = 1.5  # the score of each outline that reaches the edge between two faces
_USUAL_EDGE_GAP = 0.15  # of a face's width
_CHANGE_COST = 2.5  # the evidence that it takes to overrule the user, for each change
_REVERSAL_COST = 3.0  # added for a face end for end, which gives chance new pairs to find
_FIRST_FACE_COST = 0.01  # so that of two equal answers, the one that keeps the first face wins


class Flip(NamedTuple):
    """How a face's scan must be turned over."""

    along: bool = False
    """End for end."""
    across: bool = False
    """Edge for edge."""

    def affine(self, length: float, width: float) -> Floats:
        """The (2, 3) map of a face whose coordinates end at this length and width."""
        flipped = np.array(self, float)
        return np.column_stack([np.diag(1 - 2 * flipped), flipped * (length, width)])


_FLIPS = [Flip(along, across) for along in (False, True) for across in (False, True)]


def find_flips(faces: KnotFaces, section: Section, length: float | None) -> list[Flip]:
    """The flip of each of the four faces with which the knots fit best.

    A face is left as it is unless the knots clearly say otherwise. With no `length`, none is turned
    end for end.
    """
    flips = _FLIPS if length else _FLIPS[:2]
    flipped = [flip_faces(faces, [flip] * 4, section, length) for flip in flips]
    views = [
        [each.take(np.flatnonzero(faces.face == face)) for each in flipped] for face in range(4)
    ]
    choices = np.array(list(itertools.product(range(len(flips)), repeat=4)))
    along, across = np.array(flips)[choices].transpose(2, 0, 1)
    # Mirroring all four is a single slip: going round the board the other way.
    changes = np.minimum((along | across).sum(axis=1), 1 + (along | ~across).sum(axis=1))
    scores = -_CHANGE_COST * changes - _FIRST_FACE_COST * (choices[:, 0] > 0)
    scores -= _REVERSAL_COST * along.sum(axis=1)
    for first, second in itertools.combinations(range(4), 2):
        table = [[_agreement(p, q, section) for q in views[second]] for p in views[first]]
        scores += np.array(table)[choices[:, first], choices[:, second]]
    return [flips[choice] for choice in choices[scores.argmax()]]


def flip_faces(
    faces: KnotFaces, flips: Sequence[Flip], section: Section, length: float | None
) -> KnotFaces:
    """The outlines after each of the four faces has had its flip."""
    affines = np.array([flip.affine(length or 0, section.span(k)) for k, flip in enumerate(flips)])
    return KnotFaces(faces.face, transform(faces.params, affines[faces.face]))


def describe_flips(flips: Sequence[Flip]) -> list[str]:
    """What was wrong with the faces, in words."""
    if all(flip == Flip(across=True) for flip in flips):
        return ["the faces go round the board the other way"]
    words = {_FLIPS[1]: "mirrored", _FLIPS[2]: "end for end", _FLIPS[3]: "turned by half a turn"}
    return [f"face {face} is {words[flip]}" for face, flip in enumerate(flips) if any(flip)]


def _agreement(first: KnotFaces, second: KnotFaces, section: Section) -> float:
    """The total score of the best pairing of the outlines on two faces."""
    from scipy.optimize import linear_sum_assignment

    if not (len(first.face) and len(second.face)):
        return 0.0
    offsets = np.abs(first.params[:, :1] - second.params[:, 0]) / section.width
    scores = _IN_LINE - np.log1p((offsets / _USUAL_OFFSET) ** 2)
    if (first.face[0] - second.face[0]) % 2:
        gaps = _edge_gaps(first, second.face[0], section)[:, None]
        other_gaps = _edge_gaps(second, first.face[0], section)
        on_wide, on_narrow = (other_gaps, gaps) if first.face[0] % 2 else (gaps, other_gaps)
        # Only a knot that wraps round the edge tells which way the narrow face lies.
        wraps = np.exp(-((on_wide / _USUAL_EDGE_GAP) ** 2))
        scores += _AT_SHARED_EDGE - on_wide / _USUAL_EDGE_GAP
        scores += wraps * (_AT_SHARED_EDGE - on_narrow / _USUAL_EDGE_GAP)
    elif first.face[0] % 2:
        scores -= _FACING  # few knots span the whole width
    else:
        slants = np.abs(first.params[:, 1:2] - second.params[:, 1]) / section.width
        scores += _FACING - slants / _USUAL_SLANT
    gains = np.logaddexp(0, scores) * (offsets < _FURTHEST_OFFSET)
    return float(gains[linear_sum_assignment(gains, maximize=True)].sum())


def _edge_gaps(faces: KnotFaces, neighbour: int, section: Section) -> Floats:
    """From each outline to the edge that its face shares with another, as a share of its face."""
    ends = chords(faces, section) / section.span(faces.face[0])
    return np.asarray(1 - ends[:, 1] if neighbour in (1, 2) else ends[:, 0])
