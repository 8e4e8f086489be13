"""Raw detections, and how duplicates among them become one."""

from collections.abc import Callable, Sequence
from typing import NamedTuple

import numpy as np

from ovalis.arrays import Array, Bools, Floats, Ints, Pixels
from ovalis.geometry import gaussian
from ovalis.geometry.overlap import common_area, iou, overlapping_pairs, suppress
from ovalis.geometry.rims import concentric

VOTING_SHARE = 0.7
"""A duplicate has a say in the outline if it scores at least this share of the best one."""
_VOTING_IOU = 0.7  # and if it overlaps the best one by this much
_DUPLICATE_IOU = 0.35  # outlines that overlap by more claim one object
_DISTINCT_RIM_IOU = 0.62  # but concentric ones are two rims up to this, which is 27% apart in size
_NESTED_SHARE = 0.7  # a knot with more of its area inside another is part of that one


class Candidates(NamedTuple):
    """A finder's outlines, as (N, 5) shapes with scores."""

    params: Floats
    score: Floats
    classes: Floats
    """(N, K) probabilities."""

    @staticmethod
    def none(classes: int) -> "Candidates":
        """No outline, for a model with this many classes."""
        return Candidates(np.empty((0, 5)), np.empty(0), np.empty((0, classes)))

    def take(self, rows: Bools | Ints) -> "Candidates":
        """Only these rows."""
        return Candidates(self.params[rows], self.score[rows], self.classes[rows])

    def moved(self, affine: Array) -> "Candidates":
        """Mapped through a (2, 3) affine matrix."""
        return self._replace(params=gaussian.transform(self.params, affine))

    @property
    def radius(self) -> Floats:
        """Of the circle of equal area, in pixels."""
        return np.sqrt(self.params[:, 2] * self.params[:, 3])


Predict = Callable[[Pixels, float], Candidates]
"""Everything in an 8-bit RGBA tile that scores at least this much."""


def join(parts: Sequence[Candidates]) -> Candidates:
    """All rows of all parts."""
    return (
        parts[0] if len(parts) == 1 else Candidates(*map(np.concatenate, zip(*parts, strict=True)))
    )


def softmax(logits: Array) -> Floats:
    """(N, K) logits to probabilities."""
    weights = np.exp(logits - logits.max(axis=1, keepdims=True), dtype=np.float64)
    return np.asarray(weights / weights.sum(axis=1, keepdims=True))


def merge(found: Candidates, rims: bool) -> Candidates:
    """One row for each outline: the weighted mean of its close duplicates, at the best score."""
    if len(found.score) < 2:
        return found
    leader = suppress(found.params, found.score, _DISTINCT_RIM_IOU if rims else _DUPLICATE_IOU)
    voters = np.flatnonzero(found.score >= VOTING_SHARE * found.score[leader])
    voters = voters[iou(found.params[voters], found.params[leader[voters]]) >= _VOTING_IOU]
    kept = np.flatnonzero(leader == np.arange(len(leader)))
    best_scores, group = found.score[kept], kept.searchsorted(leader[voters])
    found = found.take(voters)
    weight = np.square(found.score * found.score)
    terms = [*found.params[:, :2].T, *gaussian.covariance_terms(found.params), *found.classes.T]
    means = np.array([np.bincount(group, weight * term) for term in terms]) / np.bincount(
        group, weight
    )
    params = gaussian.from_covariance(means[:2].T, means[[2, 3, 3, 4]].T.reshape(-1, 2, 2))
    merged = Candidates(params, best_scores, means[5:].T)
    return merged.take(~_outranked(merged, rims)) if len(kept) > 1 else merged


def _outranked(found: Candidates, rims: bool) -> Bools:
    """Rows that claim the same place as a better one, and are not another rim of it."""
    i, j, overlap = overlapping_pairs(found.params, found.params)
    if rims:
        clash = (overlap > _DUPLICATE_IOU) & ~concentric(found.params[i], found.params[j])
    else:
        area = found.radius**2
        common = common_area(overlap, area[i], area[j])
        clash = common > _NESTED_SHARE * np.minimum(area[i], area[j])
    beaten = np.zeros(len(found.score), bool)
    beaten[i[clash & (found.score[i] < found.score[j])]] = True
    return beaten
