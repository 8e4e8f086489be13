"""The stage that takes each object's rims from the pixels, and gives like objects the same ones.

A network tells close rims apart poorly, and which it reports changes with a shift of one pixel.
The edges in an object's radial profile do not.
"""

from collections.abc import Mapping
from functools import partial
from pathlib import Path
from typing import Any

import numpy as np

from ovalis.arrays import Array, Bools, Floats, Ints
from ovalis.detectors.card import ModelCard
from ovalis.detectors.picture import Picture
from ovalis.detectors.pipeline import Stage
from ovalis.detectors.stages.edge_fit import SAME_EDGE_IOU
from ovalis.detectors.stages.retry import replaced, retry_fits
from ovalis.detectors.stages.straddlers import without_straddlers
from ovalis.fitting.common_size import to_common_size
from ovalis.fitting.rim_edges import ONE_RIM, RimEdges, find_rim_edges
from ovalis.fitting.rim_profiles import to_bins, to_radii
from ovalis.fitting.settle import settle_outlines
from ovalis.geometry import Ellipses
from ovalis.geometry.outline import crosses_border
from ovalis.geometry.overlap import overlapping_pairs
from ovalis.geometry.rims import concentric_pairs, outermost_rim

# All empirical. A roughness is the fit's residual over the diameter.
_SAME_EDGE_PX = 0.9  # a fitted outline this close to an edge, plus ...
_SAME_EDGE_SHARE = 0.03  # ... this share of its radius, lies on it
_CLEAN_PX = 0.2  # a fit with less residual than this, plus ...
_CLEAN_SHARE = 0.002  # ... this share of its diameter, does not depend on where it started
_UNMOVED_PX = 0.3  # an outline that settles within this of where it was is not fitted again
_RAGGED_PX = 0.5  # of residual
_LEAST_SEMI_AXIS = 1.4  # px, of a new rim
_NEW_RIM_PX = 0.12  # the most residual that a new rim may have, plus ...
_NEW_RIM_SHARE = 0.012  # ... this share of its diameter
_UNRESOLVED_PX = 2.0  # of diameter; no two edges that close can be told apart
_GUESS_RATIO = (
    1.45  # an outline with no edge, this close inside a fitted one, is a guess at that one
)

# A thin ring has two rims that are closer than `ONE_RIM`. Both must be beyond doubt.
_RING_STRENGTH = 0.6
_RING_LEAST_WIDTH = 4.0  # px
_RING_RATIOS = (1.07, 1.27)
_RING_ROUGHEST = 0.002
_RING_COVERAGE = 0.9
_RING_SAME_IOU = 0.93

_NOT_FITTED = {"fitted": False, "residual": np.nan, "coverage": np.nan, "diameter_se": np.nan}


def open_stage(folder: Path, card: ModelCard, settings: Mapping[str, Any], threads: int) -> Stage:
    """The stage has no settings and no files."""
    add_rims = card.rims and len(card.classes) == 1  # the class of a new rim would be a guess
    return partial(steady_rims, threshold=card.threshold, add_rims=add_rims)


def steady_rims(picture: Picture, found: Ellipses, threshold: float, add_rims: bool) -> Ellipses:
    """Move, add and drop rims of objects that reach `threshold`: the model's own, not the user's."""
    sure, doubtful = found[found.score >= threshold], found[found.score < threshold]
    if not len(sure) or min(picture.pixels.shape[:2]) < 2:  # nothing lies between pixels there
        return found
    sure = retry_fits(picture, sure)
    sure = without_straddlers(sure, _flawless(sure))
    outer = outermost_rim(sure.params) if add_rims else np.arange(len(sure))
    outermost, owner = np.unique(outer, return_inverse=True)
    outer_radii = sure.diameter[outermost] / 2
    anchors = _best_rim_of_each(sure, owner)
    edges = find_rim_edges(picture.grey, anchors.params, outer_radii, picture.threads)

    taken = _nearest_edges(owner, sure.diameter / 2, edges)
    radii = np.where(taken < 0, sure.diameter / 2, np.append(edges.radii, 0)[taken])
    sure = _moved_to_edges(picture, sure, radii, np.append(edges.signs, 0)[taken])
    sure = _with_common_size(picture, sure, outermost)
    if add_rims:
        new = _all_but(taken[taken >= 0], len(edges.radii))
        new &= (edges.radii < outer_radii[edges.objects]) & anchors.fitted[edges.objects]
        rings = _other_side_of_rings(picture, sure, edges.profiles[owner])
        added = _new_rims(picture, anchors[edges.objects[new]], edges.radii[new], edges.signs[new])
        on_edge = np.append(taken >= 0, np.ones(len(added), bool))
        sure = _without_repeats(Ellipses.concatenate([sure, added]), on_edge)
        if len(rings):
            sure = Ellipses.concatenate([sure, _apart_from(rings, sure, _RING_SAME_IOU)])
    return Ellipses.concatenate([sure, _apart_from(doubtful, sure, SAME_EDGE_IOU)])


def _best_rim_of_each(rims: Ellipses, owner: Ints) -> Ellipses:
    """For each object, the rim whose edge is seen best, with the best score of any of its rims."""
    order = np.lexsort((-rims.score, -np.fmax(rims.coverage, 0), owner))
    first = np.unique(owner[order], return_index=True)[1]
    return rims[order[first]].with_columns(score=np.maximum.reduceat(rims.score[order], first))


def _nearest_edges(owner: Ints, radii: Floats, edges: RimEdges) -> Ints:
    """For each outline, the edge of its object that stands for its rim, or -1."""
    if not len(edges.radii):
        return np.full(len(owner), -1)
    apart = 1000  # more than any difference in log radius, so that objects do not mix
    places, wanted = apart * edges.objects + np.log(edges.radii), apart * owner + np.log(radii)
    nearest = np.searchsorted((places[1:] + places[:-1]) / 2, wanted)
    return np.where(np.abs(places[nearest] - wanted) < np.log(ONE_RIM), nearest, -1)


def _lies_at(rows: Ellipses, radii: Floats) -> Bools:
    return np.asarray(np.abs(rows.diameter / 2 - radii) < _SAME_EDGE_PX + _SAME_EDGE_SHARE * radii)


def _settled_at(picture: Picture, rows: Ellipses, radii: Floats, signs: Floats) -> Ellipses:
    """The rows resized to these radii and drawn to the edges there, with no other columns."""
    params = rows.params.copy()
    params[:, 2:4] *= (2 * radii / rows.diameter)[:, None]
    settled = settle_outlines(picture.grey, params, signs, picture.threads)
    return Ellipses(settled, rows.score, rows.label)


def _fitted_in_place(picture: Picture, guesses: Ellipses) -> Ellipses:
    """The guesses fitted. A fit that leaves for another edge is undone."""
    fitted = picture.fit(guesses)
    stayed = fitted.fitted & _lies_at(fitted, guesses.diameter / 2)
    quality = {name: np.where(stayed, values, np.nan) for name, values in fitted.columns.items()}
    params = np.where(stayed[:, None], fitted.params, guesses.params)
    return Ellipses(params, guesses.score, guesses.label, quality | {"fitted": stayed})


def _moved_to_edges(picture: Picture, rims: Ellipses, radii: Floats, signs: Floats) -> Ellipses:
    """The same rows, each on the edge at its radius. One whose sign is 0 has none, and stays."""
    clean = _clean(rims) & _lies_at(rims, radii)
    rows = np.flatnonzero((signs != 0) & ~clean & _whole(picture, rims))
    if not len(rows):
        return rims
    before = rims[rows]
    settled = _settled_at(picture, before, radii[rows], signs[rows])
    moved = np.abs(settled.to_boxes() - before.to_boxes()).mean(axis=1) > _UNMOVED_PX
    # A second fit to the same ragged edge would be no steadier than the first.
    ragged = ~(before.residual < _RAGGED_PX) & _lies_at(before, settled.diameter / 2)
    refitted, unfitted = moved & ~ragged, moved & ragged
    if refitted.any():
        again = _fitted_in_place(picture, settled[refitted])
        no_worse = again.fitted | ~_clean(before)[refitted]
        rims = replaced(rims, rows[refitted][no_worse], again[no_worse])
    return replaced(rims, rows[unfitted], settled[unfitted].with_columns(**_NOT_FITTED))


def _with_common_size(picture: Picture, rims: Ellipses, outermost: Ints) -> Ellipses:
    """The same rows, with stray outermost ones on the edge that most objects have."""
    movable = (~_clean(rims) & _whole(picture, rims))[outermost]
    rows, edges = to_common_size(picture.grey, rims.params[outermost], movable, picture.threads)
    if not len(rows):
        return rims
    strays = rims[outermost[rows]]
    guesses = Ellipses(edges, strays.score, strays.label)
    return replaced(rims, outermost[rows], _fitted_in_place(picture, guesses))


def _all_but(rows: Ints, count: int) -> Bools:
    return np.asarray(np.bincount(rows, minlength=count) == 0)


def _whole(picture: Picture, rims: Ellipses) -> Bools:
    """Half an edge does not tell an ellipse as well as the network does."""
    return ~crosses_border(rims.params, *picture.grey.shape[::-1])


def _clean(rims: Ellipses) -> Bools:
    return np.asarray(rims.residual < _CLEAN_PX + _CLEAN_SHARE * rims.diameter)


def _new_rims(picture: Picture, anchors: Ellipses, radii: Floats, signs: Floats) -> Ellipses:
    """Those of the edges that can be fitted."""
    wide = radii * np.sqrt(anchors.b / anchors.a) >= _LEAST_SEMI_AXIS
    if not wide.any():
        return anchors[wide]
    rims = _fitted_in_place(picture, _settled_at(picture, anchors[wide], radii[wide], signs[wide]))
    return rims[rims.residual < _NEW_RIM_PX + _NEW_RIM_SHARE * rims.diameter]


def _flawless(rims: Ellipses) -> Bools:
    return (rims.residual < _RING_ROUGHEST * rims.diameter) & (rims.coverage > _RING_COVERAGE)


def _other_side_of_rings(picture: Picture, rims: Ellipses, profiles: Array) -> Ellipses:
    """For each rim of a thin and exact ring, its other one. Each rim has its object's profile."""
    flawless = _flawless(rims)
    rims, profiles = rims[flawless], profiles[flawless]
    if not len(rims):
        return rims
    radius, radii = rims.diameter / 2, to_radii(np.arange(profiles.shape[1]))
    bins = to_bins(radius).round().astype(int).clip(0, len(radii) - 1)
    signs = -np.sign(profiles[np.arange(len(rims)), bins])
    ratio = np.maximum(radii / radius[:, None], radius[:, None] / radii)
    beside = (ratio > _RING_RATIOS[0]) & (ratio < _RING_RATIOS[1])
    strength = signs[:, None] * profiles * beside
    other = radii[strength.argmax(axis=1)]
    ring = (strength.max(axis=1) > _RING_STRENGTH) & (np.abs(other - radius) >= _RING_LEAST_WIDTH)
    added = _new_rims(picture, rims[ring], other[ring], signs[ring])
    return added[_flawless(added)]


def _without_repeats(rims: Ellipses, on_edge: Bools) -> Ellipses:
    """Of two rims that are one, keep the fitted or else the better one, at the better score.

    A rim is `on_edge` if its object's profile has an edge there, however ragged.
    """
    first, second, overlap = overlapping_pairs(rims.params, rims.params)
    same = (overlap > SAME_EDGE_IOU) & (first < second)
    inner, around = concentric_pairs(rims.params)
    guess = rims.fitted[inner] != rims.fitted[around]
    # An object's outer edge is often too soft to fit, and is no guess at a rim inside it.
    reach = np.where(rims.fitted[around] & ~on_edge[inner], _GUESS_RATIO, ONE_RIM)
    gap = rims.diameter[around] - rims.diameter[inner]
    guess &= gap < np.maximum((reach - 1) * rims.diameter[inner], _UNRESOLVED_PX)
    first, second = np.append(first[same], inner[guess]), np.append(second[same], around[guess])
    merit = rims.fitted + rims.score
    kept, dropped = np.where(merit[first] >= merit[second], (first, second), (second, first))
    score = rims.score.copy()
    np.maximum.at(score, kept, rims.score[dropped])
    return rims.with_columns(score=score)[_all_but(dropped, len(rims))]


def _apart_from(rows: Ellipses, others: Ellipses, most_iou: float) -> Ellipses:
    """The rows that repeat none of the others."""
    if not len(rows):
        return rows
    row, _, overlap = overlapping_pairs(rows.params, others.params)
    return rows[_all_but(row[overlap > most_iou], len(rows))]
