"""Pictures as a judge meets them: a finder's outlines, their patches, and the truth about each."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from ovalis.api import Detector
from ovalis.arrays import Bools, Floats, Ints, Pixels
from ovalis.detectors.picture import Picture
from ovalis.detectors.stages.patches import Appearance, PatchReader, cut_patches
from ovalis.evaluation import Rules, match
from ovalis.fitting.brightness import brightness_beside
from ovalis.geometry import Ellipses
from ovalis.geometry.overlap import overlapping_pairs
from ovalis.training.samples import IGNORED, Sample

_MOST_OUTLINES = 1500  # a picture with more is a field of texture, and only costs memory
_CROWDING = 0.75  # a picture's N outlines each weigh N to minus this, since F1 is judged by picture


@dataclass(frozen=True)
class Case:
    """One picture's N outlines."""

    found: Ellipses
    """Fitted, and with the finder's scores."""
    shape: tuple[int, ...]
    patches: Pixels
    contrast: Floats
    brightness: tuple[Floats, Floats]
    real: Bools
    false: Bools
    """An outline that is neither real nor false is excused, and nothing is learnt from it."""
    kind: Ints
    rim: Ints
    """For real outlines: the kind of object, and which of its rims. -1 for the others."""

    @property
    def row_weight(self) -> float:
        """How much each of its outlines matters."""
        return float((self.real.sum() + self.false.sum() / 4 + 3) ** -_CROWDING)

    def appearance(self, reader: PatchReader) -> Appearance:
        """What a patch network makes of its outlines."""
        return reader.read(self.patches, self.contrast)

    def alike(self, rows: Ints, example: int) -> tuple[Bools, Bools]:
        """Which of these rows are like a real one, and for which that is known."""
        same_kind = self.kind[rows] == self.kind[example]
        alike = same_kind & (self.rim[rows] == self.rim[example])
        return alike, (self.real | self.false)[rows] & (alike | ~same_kind) & (rows != example)

    def thinned(self, objects: int, rng: np.random.Generator) -> "Case":
        """As if the picture held at most so many objects: the others go, with all that they touch.

        Training pictures are crowded. Without this a judge would learn that what is alone is false.
        """
        chosen = rng.permutation(np.flatnonzero(self.real))[:objects]
        rows, others, _ = overlapping_pairs(self.found.params, self.found.params)
        every = np.arange(len(self.found))
        stays = np.isin(every, rows[np.isin(others, chosen)])
        stays |= ~np.isin(every, rows[self.real[others]])
        inside, outside = self.brightness
        return Case(
            self.found[stays],
            self.shape,
            self.patches[stays],
            self.contrast[stays],
            (inside[stays], outside[stays]),
            self.real[stays],
            self.false[stays],
            self.kind[stays],
            self.rim[stays],
        )


class Pool(NamedTuple):
    """Cases of one origin, and their share of the training."""

    share: float
    cases: Sequence[Case]
    one_kind: bool = False
    """Whether all its pictures show one kind of object, so that an example serves for any."""


def make_case(finder: Detector, pixels: Pixels, truth: Ellipses, one_rim: bool) -> Case | None:
    """What a model without a judge finds in a picture; None if there is nothing to learn from.

    `one_rim` says that the truth has only one rim of each object. It may have `kind` and `rim`.
    """
    picture = Picture(pixels)
    found = finder.outlines(picture)
    if not 0 < len(found) <= _MOST_OUTLINES:
        return None
    matching = match(found, truth, Rules(excuse_other_rims=one_rim))
    real = np.isin(np.arange(len(found)), matching.found)
    if not (real | matching.false).any():
        return None
    kind, rim = np.full((2, len(found)), -1)
    for own, name in ((kind, "kind"), (rim, "rim")):
        own[matching.found] = truth.columns[name][matching.truth] if name in truth.columns else 0
    patches, contrast = cut_patches(picture, found.params)
    brightness = brightness_beside(pixels, found.params)
    return Case(found, pixels.shape, patches, contrast, brightness, real, matching.false, kind, rim)


def case_of_view(finder: Detector, view: Sample, one_rim: bool) -> Case | None:
    """The case of a labelled picture, in which each class is a kind."""
    columns = {"ignore": view.classes == IGNORED, "kind": view.classes}
    return make_case(finder, view.pixels, Ellipses(view.params, columns=columns), one_rim)
