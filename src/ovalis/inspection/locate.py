"""Where the parts lie in a picture, and which of its outlines are holes that no part should have.

The detector's outlines serve only for this. Constants are empirical.
"""

from typing import NamedTuple

import cv2
import numpy as np

from ovalis.arrays import Array, Bools, Floats, Ints
from ovalis.fitting.brightness import brightness_beside
from ovalis.geometry.outline import outline_points
from ovalis.geometry.overlap import neighbours
from ovalis.inspection.nearest import Points
from ovalis.inspection.pattern import SAME_HOLE, Placement, Sightings, place_pattern
from ovalis.inspection.scene import Scene
from ovalis.inspection.slots import Slots

NONE = -1
_MOST_FAILED_PLACEMENTS = 8  # on one plate with surplus holes, before the search for parts ends
_MOST_OF_A_PART = 0.75  # of its holes
_LEAST_OF_A_PART = 0.4  # of its holes; fewer are surplus holes of the nearest part
_CLEAR_GAP = 1.2  # times the widest spacing of neighbouring holes, between two parts
_BESIDE_PX = 3  # outside a hole, where its part's material is looked up
_CLEAN_COVERAGE = 0.75
_EXACT_PX = 0.1  # of residual
_EXACT_COVERAGE = 0.95
_IGNORED_SIZES = (0.25, 2.0)  # of an ignored thing's diameter: an outline in it is that thing

# Dust, unless the spec has `ignore_below`. Shares are of the smallest hole's diameter.
_LARGEST_DUST_PX = 12
_DUST_SHARE = 0.4
_OPPOSITE_DUST_SHARE = 0.6  # for a speck that is bright where holes are dark, or the reverse
_FAINT = 0.7  # of the holes' contrast
_STAIN = 0.25  # of the holes' contrast; a fainter speck is no hole, even of their size
_PINHOLE_CONTRAST = 0.85  # of the holes'; no dust is as bright as a backlight
_SMALLEST_PINHOLE_PX = 5


class Located(NamedTuple):
    """One part before it is measured."""

    placement: Placement | None
    rows: Ints
    """For each slot, the outline that seems to be it, or NONE."""


def locate_parts(scene: Scene, slots: Slots) -> list[Located]:
    """At least one part, which may have no hole at all. Parts come in the order of finding."""
    spec = slots.spec
    usable = (scene.diameter >= (spec.ignore_below or 0)) & np.isfinite(scene.diameter)
    usable &= scene.diameter <= (spec.ignore_above or np.inf)
    if spec.rims == "outer":
        usable &= scene.outermost == np.arange(len(usable))
    waiting, parts, failures = usable & scene.sure, list[Located](), 0
    whole = len(slots.placed) == slots.is_hole.sum()
    while len(slots.placed) and waiting.any() and failures < _MOST_FAILED_PLACEMENTS:
        placement = place_pattern(slots.pattern, _sightings(scene, slots, waiting))
        if placement is None:
            break
        part = Located(placement, _match(scene, slots, placement, usable, waiting))
        holes = part.rows[slots.placed][part.rows[slots.placed] != NONE]
        if not parts or _is_another_part(scene, slots, holes, parts):
            parts.append(part)
        else:
            failures += 1
        if not (whole and waiting[holes].any()):
            break
        taken = scene.belongs(scene.found.params[part.rows[part.rows != NONE]], "outer")
        taken |= _is_ignored(scene, slots, placement)
        waiting &= ~taken
        usable &= ~taken
    part = parts[0] if parts else Located(None, np.full(len(slots.hole), NONE))
    if not whole:
        _match_by_size(scene, slots, part.rows, usable & scene.sure)
    return parts or [part]


def find_extras(
    scene: Scene, slots: Slots, placements: list[Placement | None], gauged: Floats, holes: Ints
) -> Ints:
    """The rows of sure or exact outlines that are no part of the (N, 5) `gauged` holes, nor dust or ignored.

    `holes` are the rows that were taken for the parts' holes.
    """
    spec, found = slots.spec, scene.found
    # On a plain part an exact circle is a hole, whatever its score.
    exact = (found.residual < _EXACT_PX) & (found.coverage > _EXACT_COVERAGE) & (not spec.ignore)
    extra = (scene.sure | exact) & (scene.diameter >= (spec.ignore_below or 0))
    extra &= scene.diameter <= (spec.ignore_above or np.inf)
    extra &= ~scene.belongs(gauged, spec.rims)
    extra &= found.fitted | ~scene.belongs(gauged, "outer") if spec.rims == "all" else True
    extra[holes] = False
    placed = [placement for placement in placements if placement]
    for placement in placed if extra.any() else ():
        extra &= ~_is_ignored(scene, slots, placement)
    if spec.ignore:  # in a cluttered picture, only a clean edge makes a hole
        extra &= found.coverage > _CLEAN_COVERAGE
    rows = np.flatnonzero(extra)
    if spec.area and placed:
        corners = np.array(spec.area) @ (1, 1j)
        areas = [_flat(placement(corners)).astype(np.float32) for placement in placed]
        points = _flat(scene.at[rows]).tolist()
        rows = rows[[any(cv2.pointPolygonTest(own, p, False) > 0 for own in areas) for p in points]]
    if len(rows) and len(holes) and spec.ignore_below is None:
        rows = rows[~_is_dust(scene, rows, holes)]
    if spec.rims != "all" and len(rows):  # one fault for each object
        rows = rows[np.argsort(found.diameter[rows] * (1 if spec.rims == "inner" else -1))]
        rows = rows[np.unique(scene.outermost[rows], return_index=True)[1]]
    return rows


def _flat(points: Array) -> Floats:
    return np.column_stack([points.real, points.imag])


def _discs(centres: Array, radii: Floats) -> Floats:
    return np.column_stack([centres.real, centres.imag, radii, radii, 0 * radii])


def _sightings(scene: Scene, slots: Slots, among: Bools) -> Sightings:
    return Sightings(scene.at[among], scene.diameter[among], slots.pattern.gate)


def _match(scene: Scene, slots: Slots, placement: Placement, usable: Bools, sure: Bools) -> Ints:
    """For each placed slot the outline there: a sure one, or else a doubtful one."""
    rows, own = np.full(len(slots.hole), NONE), np.flatnonzero(np.isfinite(slots.place))
    misfit = np.full(len(rows), np.inf)
    for among in (sure, usable):
        own = own[rows[own] == NONE]
        if len(own):
            seen = _sightings(scene, slots, among)
            misfit[own], nearest = seen.nearest(placement(slots.place[own]), slots.diameter[own])
            rows[own] = np.where(nearest >= 0, np.flatnonzero(among)[nearest], NONE)
    order = np.argsort(misfit, kind="stable")
    best_claim = order[np.unique(rows[order], return_index=True)[1]]
    return np.where(np.isin(np.arange(len(rows)), best_claim), rows, NONE)


def _match_by_size(scene: Scene, slots: Slots, rows: Ints, usable: Bools) -> None:
    """Fill `rows` for the holes without a position, best fit first."""
    objects = np.arange(len(usable)) if slots.spec.rims == "all" else scene.outermost
    taken = set(objects[rows[rows != NONE]].tolist())
    waiting = np.flatnonzero(usable)
    free = slots.is_hole & np.isnan(slots.place)
    unlike = np.abs(np.log(scene.diameter[waiting, None] / np.unique(slots.diameter[free])))
    for row in waiting[np.argsort(unlike.min(axis=1), kind="stable")]:
        misfit = np.where(free, np.abs(np.log(scene.diameter[row] / slots.diameter)), np.inf)
        if misfit.min() < SAME_HOLE and objects[row] not in taken:
            rows[misfit.argmin()], free[misfit.argmin()] = row, False
            taken.add(objects[row])


def _is_ignored(scene: Scene, slots: Slots, placement: Placement) -> Bools:
    places, diameters = slots.ignored
    ignored = np.zeros(len(scene.found), bool)
    if len(places) and len(ignored):
        at, reach = placement(places), diameters / 2 + slots.pattern.tolerance
        things, rows = neighbours(_discs(at, reach), _discs(scene.at, 0 * scene.diameter))
        shares = scene.diameter[rows] / diameters[things]
        alike = (shares > _IGNORED_SIZES[0]) & (shares < _IGNORED_SIZES[1])
        ignored[rows[alike & (np.abs(scene.at[rows] - at[things]) <= reach[things])]] = True
    return ignored


def _is_dust(scene: Scene, rows: Ints, holes: Ints) -> Bools:
    own, theirs = (scene.contrast(scene.found.params[which]) for which in (rows, holes))
    size = scene.found.diameter[rows]
    share = size / scene.found.diameter[holes].min()
    opposite = ~np.isin(np.sign(own), np.sign(theirs))
    strength = np.abs(own) / (np.median(np.abs(theirs)) + 1e-30)
    pinhole = ~opposite & (own > 0) & (strength > _PINHOLE_CONTRAST) & (size > _SMALLEST_PINHOLE_PX)
    unlike = (share < _DUST_SHARE) | (strength < _FAINT) | ~scene.found.fitted[rows]
    small = (size < _LARGEST_DUST_PX) & unlike & ~pinhole & (share < 1 / np.exp(SAME_HOLE))
    small |= (size < _LARGEST_DUST_PX) & (strength < _STAIN)
    return np.asarray(small | (opposite & (share < _OPPOSITE_DUST_SHARE)))


def _is_another_part(scene: Scene, slots: Slots, holes: Ints, parts: list[Located]) -> bool:
    """Whether these outlines are a part of their own, and not surplus holes in an earlier one."""
    count = len(slots.placed)
    most = len(holes) >= _MOST_OF_A_PART * count
    if len(holes) < max(min(2, count), _LEAST_OF_A_PART * count) or (
        (slots.spec.area or slots.spec.ignore) and not most
    ):
        return False
    if most and count > 1 and len(np.unique(slots.place[slots.placed])) == 1:
        return True  # the rims of another washer
    earlier = np.concatenate([part.rows[slots.placed] for part in parts])
    earlier = earlier[earlier != NONE]
    if count > 2 and most:
        spacing = Points(slots.place[slots.placed]).spacings().max()
        gap = Points(scene.at[earlier]).nearest(scene.at[holes])[0].min()
        if gap > _CLEAR_GAP * spacing:
            return True
    pieces = _pieces_beside(scene, np.concatenate([earlier, holes]), len(earlier))
    return not np.isin(pieces[len(earlier) :], pieces[: len(earlier)]).any()


def _pieces_beside(scene: Scene, rows: Ints, known: int) -> Ints:
    """For each outline, which connected piece of material it is in, or NONE for the background.

    The first `known` outlines show what holes and material look like.
    """
    params, grey = scene.found.params[rows], scene.picture.grey
    inside, outside = np.nanmedian(brightness_beside(grey, params[:known]), axis=1)
    material = (grey < (inside + outside) / 2) == (outside < inside)
    labels = cv2.connectedComponents(material.view(np.uint8))[1]
    ring = outline_points(params + np.array([0, 0, _BESIDE_PX, _BESIDE_PX, 0]), 9)
    x, y = np.moveaxis(ring.round().astype(int).clip(0, np.array(grey.shape[::-1]) - 1), -1, 0)
    pieces = np.sort(labels[y, x], axis=1)[:, ring.shape[1] // 2].astype(np.intp)
    pieces[known:][pieces[known:] == 0] = NONE
    return pieces
