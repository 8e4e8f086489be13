"""The chance that an outline is a real object and of the same sort as an example."""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from ovalis.arrays import Array, Floats
from ovalis.detectors.stages.evidence import look_distances, roughness
from ovalis.detectors.stages.patches import SAME_KIND_LOGIT, Appearance
from ovalis.detectors.stages.perceptron import logit, sigmoid
from ovalis.geometry import Ellipses

LIKENESS_FILE = "likeness.npz"
PAIR_EVIDENCE_LENGTH = 17
# In log diameter.
_SAME_SIZE = 0.07
_NEAR_SIZE = 0.12
_OTHER_SIZE = 0.3
_ASSUMED_SPREAD = 0.06

_EXACT_ROUGHNESS = (-6.0, -5.5)  # residuals of 0.2 and 0.36% of the diameter


class Traits(NamedTuple):
    """What is compared of N outlines. None of it depends on where they lie."""

    size: Floats
    """The log of the diameter."""
    ratio: Floats
    polarity: Floats
    """From -1, much darker than its surroundings, to 1. Near 0 where the difference is one of colour."""
    logit: Floats
    """Of the model's own score."""
    exactness: Floats
    """From 0 to 1 for a machined edge under a sharp lens, where a size is meant exactly."""
    look: Array

    @staticmethod
    def of(found: Ellipses, seen: Appearance, brightness: tuple[Floats, Floats]) -> "Traits":
        """For outlines with their appearance, and the brightness inside and outside them."""
        inside, outside = brightness
        polarity = np.tanh(
            4 * np.nan_to_num((inside - outside) / (abs(inside) + abs(outside) + 1e-9))
        )
        size, ratio = np.log(found.diameter), found.b / found.a
        exactness = np.zeros(len(found))
        if "residual" in found.columns:
            exactness = np.interp(roughness(found), _EXACT_ROUGHNESS, (1, 0))
        return Traits(
            size, ratio, polarity * seen.greyness, logit(found.score), exactness, seen.look
        )

    @staticmethod
    def join(parts: Sequence["Traits"]) -> "Traits":
        """All rows of all parts."""
        return Traits(*map(np.concatenate, zip(*parts, strict=True)))

    def take(self, rows: Array | slice) -> "Traits":
        """Only these rows."""
        return Traits(*(values[rows] for values in self))


def pair_evidence(found: Traits, example: Traits, same_picture: bool) -> Array:
    """(N, `PAIR_EVIDENCE_LENGTH`) for all the outlines of a picture against one example."""
    distance = look_distances(found.look, example.look)[:, 0]
    larger = found.size - example.size
    # The sure outlines that look like the example show how much such things vary in size.
    kin = sigmoid(found.logit) * sigmoid(SAME_KIND_LOGIT - distance)
    order = np.argsort(larger)
    below = np.concatenate([[0], np.cumsum(kin[order])])

    def kin_between(low: Floats | float, high: Floats | float) -> Floats:
        ends = np.searchsorted(larger[order], low), np.searchsorted(larger[order], high)
        return np.asarray(below[np.maximum(ends[1], ends[0])] - below[ends[0]])

    between = kin_between(np.minimum(larger, 0) + _SAME_SIZE, np.maximum(larger, 0) - _SAME_SIZE)
    kin_look = (kin @ found.look + example.look) / (kin.sum() + 1)
    # Machined parts repeat a size exactly, and then a small difference tells two sorts apart.
    near = kin * (np.abs(larger) < _NEAR_SIZE)
    spread = np.sqrt((near @ larger**2 + _ASSUMED_SPREAD**2) / (near.sum() + 1))
    columns = [
        found.logit,
        np.log1p(distance),
        np.log1p(look_distances(found.look, kin_look.astype(np.float32))[:, 0]),
        larger.clip(-2, 2),
        np.sqrt(np.abs(larger).clip(0, 2)),
        np.log1p(np.abs(larger) / spread),
        np.log(spread),
        np.abs(found.ratio - example.ratio),
        found.polarity * example.polarity,
        np.abs(found.polarity - example.polarity),
        between / (kin.sum() + 1),
        kin_between(larger - _SAME_SIZE, larger + _SAME_SIZE) / (kin.sum() + 1),
        kin_between(-_SAME_SIZE, _SAME_SIZE) / (kin.sum() + 1),
        np.log1p(min(kin.sum(), 60)),
        found.exactness * example.exactness * np.abs(larger).clip(0, _OTHER_SIZE),
        example.logit,
        float(same_picture),
    ]
    return np.column_stack(np.broadcast_arrays(*columns))
