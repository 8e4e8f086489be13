"""Fitting the rim that each slot names, in the pixels, whichever rims the detector reported."""

from typing import NamedTuple

import numpy as np

from ovalis.arrays import Array, Bools, Floats, Ints
from ovalis.detectors.picture import Picture
from ovalis.fitting.edge_model import Quality
from ovalis.fitting.subpixel import Seen, fit_as_seen
from ovalis.fitting.tone import white_of
from ovalis.gauging.millimetres import to_pixels, to_plane
from ovalis.geometry import Ellipses
from ovalis.inspection.bore import inner_rims
from ovalis.inspection.camera import known_tone
from ovalis.inspection.locate import NONE, Located
from ovalis.inspection.scene import Scene
from ovalis.inspection.slots import Slots

# A fit's cost is its distance from the spec, in pixels of diameter and of position.
_CLOSE_ENOUGH = 2.5  # below this, no other start is tried; a tone curve alone can add 1.5
_CLOSE_WITH_TONE = 0.8  # the same where the spec knows the camera's tone
_WRONG_POLARITY = 50
_NOT_FITTED = 1e4
_UNSEEN_COVERAGE = 0.5  # that a rim needs if the detector was not sure of it
_NUDGES = np.array(
    [(0, 0, -1, -1, 0), (0, 0, 1, 1, 0), (0.6, 0.6, 0, 0, 0), (-0.6, -0.6, 0, 0, 0)]
)  # px
_ROUGHNESS = 2.0  # times what `detect` fits, since a rough edge is judged by its trace
_CLEAN_COVERAGE = 0.9
_CLEAN_PX = 0.15  # of residual; a second fit of such an edge would change nothing
_SAME_RIM_PX = 1.5  # in radius


class Sought(NamedTuple):
    """The rims that were found, part by part in the order of the slots."""

    part: Ints
    slot: Ints
    row: Ints
    """The detector's outline, or NONE."""
    seen: Seen
    inferred: Bools
    """Bores too faint to fit beside their chamfer, which have its shape and about their own size."""


def seek_rims(scene: Scene, slots: Slots, parts: list[Located]) -> Sought:
    """Fit each hole, then its other rims, and then the bore of any plain hole that has one."""
    count = len(slots.hole)
    part, slot = np.divmod(np.arange(len(parts) * count), count)
    row = np.concatenate([own.rows for own in parts])
    places = np.concatenate(
        [own.placement(slots.place) if own.placement else slots.place * np.nan for own in parts]
    )
    outlines = np.vstack([scene.found.params, np.full(5, np.nan)])
    detected = outlines[row]
    holes, nominal = slots.is_hole[slot], slots.diameter[slot]

    hole_row = part * count + slots.hole[slot]
    # Any rim of a hole shows where it is and how it is foreshortened.
    any_row = np.full(len(row), NONE)
    np.maximum.at(any_row, hole_row, row)
    any_row = np.where(row == NONE, any_row[hole_row], row)
    starts = [detected]
    if slots.spec.rims != "outer":
        resized, circles = (
            _resized(outlines[any_row], nominal, scene),
            _circles(places, nominal, scene),
        )
        starts += [resized, circles, *_nudged(np.where(np.isnan(resized), circles, resized))]
    starts = [np.where(holes[:, None], start, np.nan) for start in starts]
    seen = _best_fit(scene, slots, slot, starts, places)
    if not holes.all():
        own_hole = seen.params[hole_row]
        starts = [detected, _resized(own_hole, nominal, scene), _resized(detected, nominal, scene)]
        starts += _nudged(starts[1])
        starts = [np.where(holes[:, None], np.nan, start) for start in starts]
        _replace(seen, ~holes, _best_fit(scene, slots, slot, starts, places).only(~holes))

    sure = np.append(scene.sure, False)
    found = (
        sure[row]
        | (seen.quality.coverage > _UNSEEN_COVERAGE)
        | (seen.fitted & sure[any_row] & holes)
    )
    found &= np.isfinite(seen.params[:, 0])
    found &= found[hole_row]
    seen = seen.only(found)
    inferred = _move_to_bores(scene, seen, slots.is_plain[slot[found]])
    return Sought(part[found], slot[found], row[found], seen, inferred)


def _replace(seen: Seen, rows: Array, new: Seen) -> None:
    for field, values in zip(seen, new, strict=True):
        field[rows] = values


def _resized(params: Floats, diameters: Floats, scene: Scene) -> Floats:
    """The same shapes at these diameters, which are in the spec's unit."""
    resized, known = params.copy(), np.isfinite(params[:, 0])
    a, b = to_plane(params[known], scene.scale)[:, 2:4].T
    resized[known, 2:4] *= (diameters[known] / (2 * np.sqrt(a * b)))[:, None]
    return resized


def _nudged(params: Floats) -> list[Floats]:
    """Slightly other starts, from which the fit of a rough edge may still succeed."""
    return [params + np.minimum(params[:, 3:4] / 4, 1) * nudge for nudge in _NUDGES]


def _circles(places: Array, diameters: Floats, scene: Scene) -> Floats:
    """Circles of the part's plane, in pixels. NaN for those without a place."""
    params = np.column_stack(
        [places.real, places.imag, diameters / 2, diameters / 2, 0 * diameters]
    )
    known = np.isfinite(places)
    params[known], params[~known] = to_pixels(Ellipses(params[known]), scene.scale).params, np.nan
    return params


def _unfitted(count: int) -> Seen:
    unknown = np.full((count, len(Quality._fields)), np.nan)
    return Seen(np.full((count, 5), np.nan), np.zeros(count, bool), unknown)


def _fit(picture: Picture, starts: Floats, reuse: bool) -> Seen:
    """Fit outlines. With `reuse`, those that the detector fitted cleanly keep that fit."""
    seen = _unfitted(len(starts))
    for earlier in picture.fits if reuse else ():
        quality = earlier.quality
        clean = np.flatnonzero(
            (quality.coverage > _CLEAN_COVERAGE) & (quality.residual < _CLEAN_PX)
        )
        centres = earlier.params[:, :2] @ (1, 1j), starts[:, :2] @ (1, 1j)
        _, theirs, own = np.intersect1d(centres[0][clean], centres[1], return_indices=True)
        # A rim that a stage added may have its neighbour's centre.
        same = np.abs(earlier.params[clean[theirs], 2] - starts[own, 2]) < _SAME_RIM_PX
        _replace(seen, own[same], earlier.only(clean[theirs[same]]))
    if (rest := ~seen.fitted).any():
        _replace(seen, rest, fit_as_seen(picture.grey, starts[rest], picture.threads, _ROUGHNESS))
    return seen


def _best_fit(scene: Scene, slots: Slots, slot: Ints, starts: list[Floats], places: Array) -> Seen:
    """For each row, the fit nearest to the spec among those from each start that is not NaN."""
    nominal, polarity, camera = slots.diameter[slot], slots.polarity[slot], slots.spec.camera
    best, cost = _unfitted(len(slot)), np.full(len(slot), np.inf)
    for start in starts:
        rows = np.flatnonzero(
            (cost > (_CLOSE_WITH_TONE if camera else _CLOSE_ENOUGH)) & np.isfinite(start[:, 0])
        )
        if not len(rows):
            continue
        seen = _fit(scene.picture, start[rows], reuse=start is starts[0])
        params = (
            seen.corrected(known_tone(camera, white_of(seen.edges)))[0] if camera else seen.params
        )
        x, y, a, b, _ = to_plane(params, scene.scale).T
        off = np.abs(2 * np.sqrt(a * b) - nominal[rows])
        off += np.nan_to_num(np.abs(x + 1j * y - places[rows]))
        own = off * np.sqrt(params[:, 2] * params[:, 3] / (a * b))
        own += _WRONG_POLARITY * (polarity[rows] * (seen.quality.inside - seen.quality.outside) < 0)
        own[~seen.fitted] = _NOT_FITTED
        better = own < cost[rows]
        cost[rows[better]] = own[better]
        _replace(best, rows[better], seen.only(better))
    return best


def _move_to_bores(scene: Scene, seen: Seen, plain: Bools) -> Bools:
    """Put each plain hole on its innermost rim. Returns which of those could not be fitted."""
    grey, rows = scene.picture.grey, np.flatnonzero(plain & seen.fitted)
    inferred = np.zeros(len(plain), bool)
    shares = inner_rims(grey, seen.only(rows), any_kind=False)
    rows, shares = rows[shares != 0], shares[shares != 0]
    if len(rows):
        start = seen.params[rows]
        start[:, 2:4] *= np.abs(shares[:, None])
        bores = fit_as_seen(grey, start, scene.picture.threads)
        landed = bores.fitted & (np.abs(bores.params - start)[:, 2:4].max(axis=1) < _SAME_RIM_PX)
        faint = ~landed & (shares > 0)  # what steps the other way and has no round edge is a plug
        seen.params[rows[faint]], inferred[rows[faint]] = start[faint], True
        _replace(seen, rows[landed], bores.only(landed))
    return inferred
