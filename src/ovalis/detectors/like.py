"""Finding the things that are like the user's examples."""

from pathlib import Path

import numpy as np
from numpy.typing import ArrayLike

from ovalis.arrays import Floats, Ints
from ovalis.detectors.card import SHIPPED, ModelCard
from ovalis.detectors.likeness import LIKENESS_FILE, PAIR_EVIDENCE_LENGTH, Traits, pair_evidence
from ovalis.detectors.picture import Picture
from ovalis.detectors.stages.patches import PatchReader
from ovalis.detectors.stages.perceptron import Perceptron
from ovalis.errors import OvalisError
from ovalis.fitting.brightness import brightness_beside
from ovalis.fitting.snap import snap
from ovalis.geometry import Ellipses
from ovalis.geometry.gaussian import mahalanobis
from ovalis.geometry.overlap import overlapping_pairs
from ovalis.geometry.rims import concentric_pairs

Marks = Ellipses | ArrayLike
"""Outlines, or (N, 2) points that each lie on an object, in one picture."""

_SAME_OBJECT_IOU = 0.5
_CENTRE_PULL = 2.0  # how much a point near an outline's centre counts against the outline's score
_LEAST_POINTED_SCORE = 0.02  # a point on nothing better is tried for an outline of its own
_MISSED_SCORE = 0.3  # of an example that the model did not find
_MOST_EXAMPLES = 32  # of more, this many that differ most from each other stand for all
_SIZE_WEIGHT = 6.0  # a difference in log diameter, against one in looks


class Matcher:
    """Compares outlines with examples. A model that has no judge borrows the eyes of `round`."""

    def __init__(self, folder: Path, card: ModelCard, threads: int) -> None:
        home = folder if (folder / LIKENESS_FILE).exists() else SHIPPED / "round"
        self._card = card
        self._reader = PatchReader(home, threads)
        self._weigh = Perceptron.load(home / LIKENESS_FILE, PAIR_EVIDENCE_LENGTH)

    def traits_of_marks(self, picture: Picture, found: Ellipses, marks: Marks) -> Traits:
        """The traits of the marked objects, among all the outlines of their picture."""
        found, rows = self._locate(picture, found, marks)
        return self._traits(picture, found[rows])

    def score_by_marks(self, picture: Picture, found: Ellipses, marks: Marks) -> Ellipses:
        """Score each outline by its likeness to examples in this picture. They score 1."""
        found, rows = self._locate(picture, found, marks)
        traits = self._traits(picture, found)
        chances = self._chances(traits, traits.take(rows), same_picture=True)
        chances[rows] = 1.0
        return self._with_other_rims(found, chances)

    def score_by_traits(self, picture: Picture, found: Ellipses, examples: Traits) -> Ellipses:
        """Score each outline by its likeness to examples from other pictures."""
        if not len(found):
            return found
        chances = self._chances(self._traits(picture, found), examples, same_picture=False)
        return self._with_other_rims(found, chances)

    def _traits(self, picture: Picture, found: Ellipses) -> Traits:
        brightness = brightness_beside(picture.eight_bit, found.params)
        return Traits.of(found, self._reader(picture, found.params), brightness)

    def _chances(self, found: Traits, examples: Traits, same_picture: bool) -> Floats:
        each = [
            self._weigh(pair_evidence(found, examples.take(slice(row, row + 1)), same_picture))
            for row in _most_varied(examples).tolist()
        ]
        return np.asarray(np.max(each, axis=0))

    def _with_other_rims(self, found: Ellipses, chances: Floats) -> Ellipses:
        """An object that is like an example keeps every rim that the model is sure of."""
        score = chances.copy()
        if self._card.rims:
            inner, around = concentric_pairs(found.params)
            for own, other in ((inner, around), (around, inner)):
                np.maximum.at(score, own, np.minimum(found.score[own], chances[other]))
        return found.with_columns(score=score)

    def _locate(self, picture: Picture, found: Ellipses, marks: Marks) -> tuple[Ellipses, Ints]:
        """The outlines, with any marked one that the model missed, and the rows that are marked."""
        table = _checked(marks, picture.pixels.shape)
        if table.shape[1] == 2:
            pointed = [self._pointed_at(picture, found, point) for point in table]
            table = np.concatenate(pointed)
        marked, rows, overlap = overlapping_pairs(table, found.params)
        order = np.argsort(overlap)
        order = order[overlap[order] >= _SAME_OBJECT_IOU]
        best = np.full(len(table), -1)
        best[marked[order]] = rows[order]
        missed = Ellipses(table[best < 0], _MISSED_SCORE, self._card.classes[0])
        if self._card.refine:
            missed = picture.fit(missed)
        best[best < 0] = len(found) + np.arange(len(missed))
        return Ellipses.concatenate([found, missed]), np.unique(best)

    def _pointed_at(self, picture: Picture, found: Ellipses, point: Floats) -> Floats:
        """The outline that a person means by a point, as (1, 5)."""
        distance = mahalanobis(found.params, point)
        claim = (distance < 1) * found.score * np.exp(-_CENTRE_PULL * distance**2)
        if not (found.score[distance < 1] >= _LEAST_POINTED_SCORE).any():
            if len(snapped := snap(picture.pixels, *point)):
                return snapped.params
            if not claim.any():
                raise OvalisError(
                    f"There is no round thing at the example {point[0]:g},{point[1]:g} (x,y). "
                    "Point at another, or give its outline."
                )
        return found.params[[claim.argmax()]]


def _checked(marks: Marks, shape: tuple[int, ...]) -> Floats:
    """(N, 2) points or (N, 5) outlines that lie in a picture of this shape."""
    try:
        table = np.array(marks.params if isinstance(marks, Ellipses) else marks, float, ndmin=2)
    except (TypeError, ValueError):
        table = np.empty((0, 0))
    if table.shape[1:] not in ((2,), (5,)) or not table.size:
        raise OvalisError(
            "Examples are one or more points (x, y) or outlines (cx, cy, a, b, theta)"
        )
    table = Ellipses(table).params if table.shape[1] == 5 else table
    reach = table[:, 3:4] if table.shape[1] == 5 else 0
    inside = (table[:, :2] + reach >= -0.5) & (table[:, :2] - reach < shape[1::-1])
    if not inside.all():
        x, y = table[inside.all(axis=1).argmin(), :2]
        raise OvalisError(f"The example {x:g},{y:g} lies outside the {shape[1]}x{shape[0]} image")
    return table


def _most_varied(examples: Traits) -> Ints:
    """The rows of at most `_MOST_EXAMPLES`, each as far as it can be from those chosen before."""
    if len(examples.size) <= _MOST_EXAMPLES:
        return np.arange(len(examples.size))
    places = np.column_stack([_SIZE_WEIGHT * examples.size, examples.look])
    chosen, nearest = [0], np.full(len(places), np.inf)
    while len(chosen) < _MOST_EXAMPLES:
        nearest = np.minimum(nearest, np.linalg.norm(places - places[chosen[-1]], axis=1))
        chosen.append(int(nearest.argmax()))
    return np.array(chosen)
