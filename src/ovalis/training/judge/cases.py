"""Pictures as a judge meets them: a finder's outlines, their patches, and the truth about each."""

from dataclasses import dataclass

import numpy as np

from ovalis.api import Detector
from ovalis.arrays import Bools, Floats, Ints, Pixels
from ovalis.detectors.picture import Picture
from ovalis.detectors.stages.patches import cut_patches
from ovalis.evaluation import Rules, match
from ovalis.fitting.brightness import brightness_beside
from ovalis.geometry import Ellipses

_MOST_OUTLINES = 1500  # a picture with more is a field of texture, and only costs memory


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

    def alike(self, rows: Ints, example: int) -> tuple[Bools, Bools]:
        """Which of these rows are like a real one, and for which that is known."""
        same_kind = self.kind[rows] == self.kind[example]
        alike = same_kind & (self.rim[rows] == self.rim[example])
        return alike, (self.real | self.false)[rows] & (alike | ~same_kind) & (rows != example)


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
