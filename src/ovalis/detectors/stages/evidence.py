"""What the judge knows of each outline: of itself, of those that it touches, and of the picture.

No entry says which kind of thing an outline is, so that what is learnt carries over to new kinds.
"""

import numpy as np

from ovalis.arrays import Array, Floats, Ints
from ovalis.detectors.stages.patches import SAME_KIND_LOGIT, Appearance
from ovalis.detectors.stages.perceptron import logit, sigmoid
from ovalis.fitting.products import product
from ovalis.geometry import Ellipses
from ovalis.geometry.gaussian import half_sides, mahalanobis
from ovalis.geometry.overlap import neighbours
from ovalis.geometry.rims import concentric

EVIDENCE_LENGTH = 30

_SURE_FINDER_SCORE = 0.6  # a finder's score from which it no longer doubts
_SIZE_TOLERANCE = 0.15  # in log diameter: the standard deviation of "about the same size"
_RIVAL_RATIO = 1.45  # concentric outlines closer in size than this may claim one edge
_RESOLVED = 30  # px; from this diameter on, size says nothing about how well an outline is seen
_LOGIT_LIMIT = 8
# Outlines are compared with those nearest in size, a block at a time, so the time stays linear.
_BLOCK = 192
_BLOCK_MARGIN = 48


def gather_evidence(found: Ellipses, seen: Appearance, shape: tuple[int, ...]) -> Array:
    """(N, `EVIDENCE_LENGTH`) for fitted outlines with the finder's scores, in a picture of a shape."""
    patch_logit = seen.logit.clip(-_LOGIT_LIMIT, _LOGIT_LIMIT)
    belief = sigmoid(patch_logit) * np.minimum(found.score / _SURE_FINDER_SCORE, 1)
    size = np.log(found.diameter)
    reach, centres = half_sides(found.params), found.params[:, :2]
    border = (np.minimum(centres, np.subtract(shape[1::-1], centres + 1)) / reach).min(axis=1)
    own = [
        logit(found.score),
        patch_logit,
        size.clip(0, np.log(_RESOLVED)),
        found.b / found.a,
        found.fitted,
        roughness(found),
        np.nan_to_num(found.coverage),
        np.log(seen.contrast + 2),
        border.clip(-0.5, 1),
    ]
    company = _company(size, seen.look, belief, patch_logit, found.score)
    return np.column_stack(
        [*own, *company, *_picture(found, size, belief), *_touching(found, belief)]
    )


def roughness(found: Ellipses) -> Floats:
    """The log of the fit's residual over the diameter: about -7 if machined, and -3 with no fit."""
    return np.asarray(np.log(np.fmin(found.residual / found.diameter, 0.05) + 5e-4))


def look_distances(first: Array, second: Array) -> Array:
    """(N, M) squared distances between two tables of looks."""
    squares = (first**2).sum(axis=1)[:, None] + (second**2).sum(axis=1)
    return np.asarray(np.maximum(squares - 2 * product(first, second.T), 0))


def _company(
    size: Floats, look: Array, belief: Floats, patch_logit: Floats, score: Floats
) -> list[Array]:
    """How many others are of an outline's size, and also of its look, and how sure those are."""
    order = np.argsort(size, kind="stable")
    values = np.column_stack([np.ones(len(size)), belief, patch_logit, score]).astype(np.float32)
    by_size, by_both = np.empty(len(size)), np.empty(values.shape)
    for start in range(0, len(order), _BLOCK):
        first = max(0, start - _BLOCK_MARGIN)
        rows, others = order[start : start + _BLOCK], order[first : start + _BLOCK + _BLOCK_MARGIN]
        gaps = ((size[rows, None] - size[others]) / _SIZE_TOLERANCE).astype(np.float32)
        alike = np.exp(-np.minimum(gaps**2 / 2, 30))
        np.fill_diagonal(alike[:, start - first :], 0)
        by_size[rows] = (alike * values[others, 1]).sum(axis=1)
        alike *= sigmoid(SAME_KIND_LOGIT - look_distances(look[rows], look[others]))
        by_both[rows] = product(values[others].T, alike.T).T
    count, believed, logits, scores = by_both.T
    return [
        np.log1p(by_size.clip(0, 60)),
        np.log1p(believed.clip(0, 60)),
        np.log1p(count.clip(0, 60)),
        (logits + patch_logit) / (count + 1),
        (scores + score) / (count + 1),
        by_size / (np.minimum(belief.sum() - belief, _BLOCK) + 1),
    ]


def _picture(found: Ellipses, size: Floats, belief: Floats) -> list[Array]:
    """How an outline stands against all the others that are believed."""
    weight = belief**2
    others = weight.sum() - weight

    def departure(values: Floats) -> tuple[Floats, Floats]:
        """From the others' mean, and their spread. Both fade where there are no others."""
        mean = (weight @ values - weight * values + 0.3 * values) / (others + 0.3)
        squares = (weight @ values**2 - weight * values**2 + 0.3 * values**2) / (others + 0.3)
        return values - mean, np.sqrt((squares - mean**2).clip(0))

    size_departure, size_spread = departure(size)
    return [
        np.log1p(others.clip(0, 100)),
        _best_of_others(belief),
        _best_of_others(found.score),
        size_departure.clip(-3, 3),
        size_spread,
        departure(found.b / found.a)[0],
        *departure(roughness(found)),
    ]


def _touching(found: Ellipses, belief: Floats) -> list[Array]:
    """The belief in the outlines that lie round an outline, inside it or across it."""
    radius = found.diameter / 2
    large, small = neighbours(found.params, found.params)
    gap = np.hypot(*(found.params[large, :2] - found.params[small, :2]).T)
    ordered = (radius[large] > radius[small]) | ((radius[large] == radius[small]) & (large < small))
    touching = ordered & (gap < radius[large] + radius[small])
    large, small, gap = large[touching], small[touching], gap[touching]
    ratio = radius[large] / radius[small]
    rims = concentric(found.params[large], found.params[small])
    rivals = rims & (ratio < _RIVAL_RATIO)
    inside = ~rims & (mahalanobis(found.params[large], found.params[small, :2]) + 0.7 / ratio < 1)
    depth = (~rims & ~inside) * (1 - gap / (radius[large] + radius[small]))

    def most(rows: Ints, values: Floats) -> Floats:
        best = np.zeros(len(found))
        np.maximum.at(best, rows, values)
        return best

    def most_either_way(share: Array) -> Floats:
        return np.maximum(most(small, belief[large] * share), most(large, belief[small] * share))

    return [
        most(small, belief[large] * inside),
        most(small, belief[large] * inside * np.log(ratio)),
        np.log1p(np.bincount(large, belief[small] * inside, len(found)).clip(0, 20)),
        most(small, belief[large] * (rims & ~rivals)),
        most(large, belief[small] * (rims & ~rivals)),
        most_either_way(rivals),
        most_either_way(depth),
    ]


def _best_of_others(values: Floats) -> Floats:
    second, first = np.sort(np.append(values, (0, 0)))[-2:]
    return np.asarray(np.where(values == first, second, first))
