"""Holding a network's outlines against the image's edges: fitted, confirmed, doubted or added to."""

from collections.abc import Mapping
from functools import partial
from pathlib import Path
from typing import Any

import numpy as np

from ovalis.arrays import Floats
from ovalis.detectors.card import ModelCard
from ovalis.detectors.picture import Picture
from ovalis.detectors.pipeline import Stage
from ovalis.fitting.inner_rims import find_inner_rims
from ovalis.geometry import Ellipses
from ovalis.geometry.overlap import overlapping_pairs, suppress
from ovalis.geometry.rims import concentric_pairs

GREATEST_BOOST = 0.15
"""What a flawless edge adds to a doubtful score, and the most that all evidence together can."""
_NO_EDGE_PENALTY = 0.08
# Errors as shares of the diameter. Chance fits to texture are rough; machined edges are exact.
_EXACT, _ROUGH, _SURE_RIM = 0.005, 0.02, 0.027
_SURE_SCORE, _ALIKE, _COMPANY = 0.72, 0.12, 0.1
_SPECK, _SPECK_PENALTY = 9.0, 0.15
_SAME_EDGE_IOU = 0.69


def open_stage(folder: Path, card: ModelCard, settings: Mapping[str, Any], threads: int) -> Stage:
    """The stage has no settings and no files."""
    return partial(check_edges, threshold=card.threshold, rims=card.rims and len(card.classes) == 1)


def check_edges(picture: Picture, found: Ellipses, threshold: float, rims: bool) -> Ellipses:
    """Let the fit move each score. `threshold` is the model's own, never the user's."""
    exactness = (np.log(_ROUGH / _relative_error(found)) / np.log(_ROUGH / _EXACT)).clip(0, 1)
    change = np.where(found.fitted, GREATEST_BOOST * exactness, -_NO_EDGE_PENALTY)
    ceiling = found.score + GREATEST_BOOST
    found.score = _nudged(found.score, change)
    found.score = _nudged(found.score, np.minimum(_company(found), (ceiling - found.score).clip(0)))
    if rims and len(found):
        found = _with_inner_rims(picture, found, threshold)
    return found


def _nudged(score: Floats, change: Floats) -> Floats:
    """In full for a doubtful score, and less as it nears 1."""
    return np.asarray(score + np.minimum(1, 2 * (1 - score)) * change)


def _company(found: Ellipses) -> Floats:
    """Parts repeat their holes, and dust does not: sure outlines of a size vouch for its others."""
    sizes = np.log(found.diameter)
    sure = np.sort(sizes[found.score > _SURE_SCORE])
    alike = np.searchsorted(sure, sizes + _ALIKE) - np.searchsorted(sure, sizes - _ALIKE)
    usual = np.exp(sure[len(sure) // 2]) if len(sure) else 0.0
    speck = (found.diameter < min(_SPECK, usual / 4)) & (alike == 0)
    return np.asarray(np.minimum(alike, 3) / 3 * _COMPANY - speck * _SPECK_PENALTY)


def _relative_error(found: Ellipses) -> Floats:
    error = np.maximum(found.columns["residual"], found.columns["diameter_se"]) / found.diameter
    return np.asarray(error + 1e-9)


def _distinct(found: Ellipses) -> Ellipses:
    """Outlines that the fit drew onto one edge become one, at the best of their scores."""
    if len(found) < 2:
        return found
    leader = suppress(found.params, found.score + 0.2 * found.columns["fitted"], _SAME_EDGE_IOU)
    np.maximum.at(found.score, leader, found.score.copy())
    return found[leader == np.arange(len(found))]


def _with_inner_rims(picture: Picture, found: Ellipses, threshold: float) -> Ellipses:
    """The network tells closely spaced rims apart poorly, but an accepted rim shows where to look."""
    known = found[found.columns["fitted"] & (found.score >= threshold)]
    rows, params = find_inner_rims(picture.grey, known.params)
    outer = known[rows]
    new = np.ones(len(rows), bool)
    proposed, _, overlap = overlapping_pairs(params, found.params[found.columns["fitted"]])
    new[proposed[overlap > _SAME_EDGE_IOU]] = False
    new &= suppress(params, outer.score, _SAME_EDGE_IOU) == np.arange(len(rows))
    if new.any():
        added = picture.fit(Ellipses(params[new], 0.0, outer.label[new]))
        found = _distinct(Ellipses.concatenate([found, added[added.columns["fitted"]]]))

    inner, around = concentric_pairs(found.params)
    fitted, coverage = found.columns["fitted"], found.columns["coverage"]
    # A sharp rim is as sure as the rim round it.
    sure = (_relative_error(found)[inner] < _SURE_RIM) & (coverage[inner] > 0.7 * coverage[around])
    sure &= found.diameter[inner] < 0.8 * found.diameter[around]
    np.maximum.at(found.score, inner[sure], found.score[around[sure]] - 1e-4)
    # One with no edge, between two that have one, is the network's blend of the two.
    firm, every = fitted & (found.score >= threshold), np.arange(len(found))
    between = np.isin(every, inner[firm[around]]) & np.isin(every, around[firm[inner]])
    return found[fitted | ~between]
