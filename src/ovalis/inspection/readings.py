"""Everything that is measured of a picture's holes, before any of it is judged."""

from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from ovalis.arrays import Array, Bools, Floats, Ints
from ovalis.fitting.subpixel import Seen, to_frames
from ovalis.gauging.calibration import Calibration
from ovalis.gauging.millimetres import picture_origin, points_to_plane, to_plane, with_lens_error
from ovalis.geometry import Ellipses
from ovalis.inspection import trace
from ovalis.inspection.bore import obstruction
from ovalis.inspection.camera import Sizing, size_outlines
from ovalis.inspection.chamfer import bore_shifts
from ovalis.inspection.circles import reference_circles
from ovalis.inspection.light import Light
from ovalis.inspection.locate import NONE, find_extras, locate_parts
from ovalis.inspection.pattern import Placement, refine
from ovalis.inspection.scene import Scene
from ovalis.inspection.seek import Sought, bore_shares, seek_rims
from ovalis.inspection.slots import Slots
from ovalis.inspection.spec import CameraSpec
from ovalis.jit import kernel

_NEIGHBOURS = 3  # holes that one is compared with
_CHAMFER_ERROR = 0.06  # px of diameter, where a second edge had to be fitted with the first
_INFERRED_ERROR = 0.15  # px of diameter, where the bore has its chamfer's shape
_BENEFIT_OF_DOUBT = 0.07  # of the contrast, for a hole that is not plain even on a good part
_SOFTER = 1.25  # times its neighbours' blur, above which an edge may be a chamfer and a bore in one
_BEYOND_AREA = 0.06  # half diagonals past the calibrated area, where a lens is no longer known


class Doubts(NamedTuple):
    """The standard errors that do not come from noise, by their cause, in pixels of diameter."""

    clipping: Floats
    sharpening: Floats
    curve: Floats
    master: Floats
    chamfer: Floats


class Edges(NamedTuple):
    """What the traces show, with an entry for each rim. Lengths are in pixels."""

    noise: Floats
    clean: Floats
    streak: Floats
    streak_ray: Floats
    contrast: Floats
    """These five are as in `Trace`."""
    burr: Floats
    chip: Floats
    """The largest deviation inward and outward."""
    worst_ray: Floats
    open_share: Floats
    reach: Floats
    """As `obstruction` gives them; 1 and 0 for a rim that is no bore."""


@dataclass(frozen=True)
class Readings:
    """An entry for each rim that was found. Lengths are in the spec's unit, points are complex."""

    scene: Scene
    slots: Slots
    placements: list[Placement | None]
    """One for each part."""
    part: Ints
    slot: Ints
    outlines: Ellipses
    """In pixels, with the fit's columns and `cut`."""
    pixel: Floats
    """The size of a pixel there."""
    at: Array
    expected: Array
    """A hole's place in the pattern, and for another rim its hole's centre; NaN for neither."""
    diameter: Floats
    out_of_round: Floats
    inscribed: Floats
    enclosing: Floats
    zone: Floats
    contrast_share: Floats
    """The edge's contrast over that of the like holes nearby."""
    beyond_area: Bools
    doubts: Doubts
    edges: Edges
    rays: Floats
    starts: Ints
    """Rim k's rays, as `trace_edge` fills them, are those from `starts[k]` to `starts[k + 1]`."""
    camera: CameraSpec | None
    extras: Ints
    """The rows of `scene.found` that are holes too many."""

    @property
    def error(self) -> Floats:
        """The diameter's standard error."""
        return np.asarray(self.outlines.diameter_se * self.pixel)

    def rays_of(self, row: int) -> Floats:
        """The rays of one rim."""
        return self.rays[self.starts[row] : self.starts[row + 1]]


def take_readings(scene: Scene, slots: Slots, strictness: float = 0.0) -> Readings:
    """Find the parts in a picture, and measure every rim that the spec names.

    With `strictness`, a share of the contrast, what is that near to being a flaw counts as one.
    """
    spec, grey, scale = slots.spec, scene.picture.grey, scene.scale
    parts = locate_parts(scene, slots)
    sought = seek_rims(scene, slots, parts)
    seen, holes = sought.seen, slots.is_hole[sought.slot]
    sizing = size_outlines(grey, seen, spec.camera, scene.picture.gamma)
    neighbours = _neighbours(seen, holes)
    plain = slots.is_plain[sought.slot] & seen.fitted
    from_chamfer = _allow_for_chamfers(grey, sought, sizing, plain, neighbours, strictness)
    correction = sizing.correction
    doubts = Doubts(
        correction.from_clipping,
        correction.from_sharpening,
        correction.from_curve,
        sizing.from_master,
        from_chamfer,
    )

    scores = np.append(scene.found.score, 0.0)[sought.row]
    rows = Ellipses(sizing.params, scores, scene.found.label[0] if len(scene.found) else "")
    outlines = seen.as_ellipses(rows, rows.params, np.sqrt(np.square(doubts).sum(axis=0)))
    outlines = with_lens_error(outlines, scale).found_in(picture_origin(grey.shape, scale))
    x, y, a, b, _ = to_plane(outlines.params, scale).T
    at, diameter = x + 1j * y, 2 * np.sqrt(a * b)
    pixel = diameter / outlines.diameter

    bores = holes & seen.fitted
    if spec.rims != "inner" and bores.any():  # washers are no bores, but one slug makes no washer
        ringed = bore_shares(grey, seen.only(bores), any_kind=True) != 0
        if spec.rims == "all" or ringed.mean() > 0.5:
            bores[bores] = ~ringed
    quality, frames = seen.quality, to_frames(outlines.params)
    textured = np.isfinite(slots.given("min_open"))[slots.hole[sought.slot]]
    strictnesses = np.where(textured, strictness or -_BENEFIT_OF_DOUBT, strictness)
    sides = np.column_stack([quality.blur, quality.room_inside, quality.room_outside, strictnesses])
    specks = np.where(bores, (spec.ignore_below or 0) / pixel, np.nan)
    lying = [part.placement or Placement() for part in parts]
    headings = np.array([own.turn for own in lying], complex)[sought.part]
    handed = np.array([-1.0 if own.flipped else 1.0 for own in lying])[sought.part]
    light, leeway = (
        Light.of(grey, sizing.tone),
        slots.leeway[sought.slot] / pixel[:, None, None],
    )
    table, rays, starts = _trace_all(light, frames, sides, specks, headings, handed, leeway)
    edges = Edges(*table.T)
    traced = points_to_plane(trace.edge_points(rays, trace.SHAPE), scale)
    inscribed, enclosing, zone = reference_circles(traced, starts, np.column_stack([x, y])).T

    placements = [part.placement for part in parts]
    expected = _expected_places(slots, sought, placements, at, outlines.fitted & ~outlines.cut)
    beyond = scale.beyond_area(outlines.params[:, :2]) if isinstance(scale, Calibration) else 0 * x
    taken = sought.row[holes & (sought.row != NONE)]
    return Readings(
        scene=scene,
        slots=slots,
        placements=placements,
        part=sought.part,
        slot=sought.slot,
        outlines=outlines,
        pixel=pixel,
        at=at,
        expected=expected,
        diameter=diameter,
        out_of_round=2 * (a - b),
        inscribed=inscribed,
        enclosing=enclosing,
        zone=zone,
        contrast_share=_over_neighbours(np.abs(edges.contrast), neighbours),
        beyond_area=beyond > _BEYOND_AREA,
        doubts=doubts,
        edges=edges,
        rays=rays,
        starts=starts,
        camera=sizing.camera,
        extras=find_extras(scene, slots, placements, outlines.params[holes], taken),
    )


def _neighbours(seen: Seen, holes: Bools) -> Ints:
    """For each rim, the nearest other holes of its polarity.

    A lone hole has its next rim if that is a washer's outside, and otherwise itself.
    """
    from scipy.spatial import KDTree

    table = np.tile(np.arange(len(holes))[:, None], _NEIGHBOURS)
    step = np.subtract(seen.quality.inside, seen.quality.outside)
    table[:-1][holes[:-1] & ~holes[1:] & (step[:-1] * step[1:] < 0)] += 1
    for rows in (np.flatnonzero(holes & (step > 0)), np.flatnonzero(holes & (step < 0))):
        if len(rows) > 1:
            ranks = [min(rank + 2, len(rows)) for rank in range(_NEIGHBOURS)]
            table[rows] = rows[KDTree(seen.params[rows, :2]).query(seen.params[rows, :2], ranks)[1]]
    return table


def _over_neighbours(values: Floats, neighbours: Ints) -> Floats:
    return np.asarray(values / np.sort(values[neighbours], axis=1)[:, _NEIGHBOURS // 2])


def _allow_for_chamfers(
    grey: Array, sought: Sought, sizing: Sizing, plain: Bools, neighbours: Ints, strictness: float
) -> Floats:
    """Move plain holes whose edge is two in one onto the bore. Returns the errors that this adds."""
    blur, tone = np.asarray(sought.seen.quality.blur), sizing.tone
    softer = _over_neighbours(blur, neighbours)
    errors = np.zeros(len(plain))
    soft = plain & (softer > _SOFTER - strictness) & ~sought.inferred
    errors[soft] = blur[soft] * np.sqrt(1 - softer[soft] ** -2)
    errors[sought.inferred] = _INFERRED_ERROR
    # Neither a clipped nor a sharpened edge has the profile that two edges are fitted with.
    undistorted = (sizing.correction.from_clipping == 0) & (tone.overshoot == 0)
    rows = np.flatnonzero(plain & (undistorted | sought.inferred) & (sizing.from_master == 0))
    frames = to_frames(sizing.params[rows])
    shifts, double = bore_shifts(grey, frames, blur[rows], tone.white, tone.curve)
    moved = double | sought.inferred[rows]
    sizing.params[rows[moved], 2:4] += shifts[moved, None].clip(-frames[moved, 2:3] / 4)
    errors[rows[double]] = _CHAMFER_ERROR
    return errors


def _expected_places(
    slots: Slots, sought: Sought, placements: list[Placement | None], at: Array, usable: Bools
) -> Array:
    """Fit each of `placements`, in place, to its measured holes, and give `Readings.expected`."""
    holes, places = slots.is_hole[sought.slot], slots.place[sought.slot]
    expected = np.full(len(at), np.nan, complex)
    for number, placement in enumerate(placements):
        own = (sought.part == number) & holes & np.isfinite(places)
        if placement and (own & usable).any():
            pairs = places[own & usable], at[own & usable]
            placements[number] = placement = refine(placement, *pairs, slots.pattern.tolerance)
        if placement:
            expected[own] = placement(places[own])
    own_hole = np.maximum.accumulate(np.where(holes, np.arange(len(at)), 0))
    return np.where(holes, expected, at[own_hole])


_EDGE_FIELDS = len(Edges._fields)


@kernel
def _trace_all(
    light: Light,
    frames: Floats,
    sides: Floats,
    specks: Floats,
    headings: Array,
    handed: Floats,
    leeway: Floats,
) -> tuple[Floats, Floats, Ints]:
    """The table of `Edges`, the rays and their starts.

    `sides` has each rim's blur and rooms, NaN if it was not fitted, and its strictness.
    `specks` is NaN for no bore.
    """
    starts = np.zeros(len(frames) + 1, np.intp)
    for k in range(len(frames)):
        starts[k + 1] = starts[k] + (trace.ray_count(frames[k]) if sides[k, 0] > 0 else 0)
    rays, floor = np.zeros((starts[-1], trace.RAY_COLUMNS)), np.zeros(3)
    table = np.full((len(frames), _EDGE_FIELDS), np.nan)
    for k in range(len(frames)):
        own, blur = rays[starts[k] : starts[k + 1]], sides[k, 0]
        if not len(own):
            continue
        seen = trace.trace_edge(
            light,
            frames[k],
            blur,
            sides[k, 1],
            sides[k, 2],
            sides[k, 3],
            headings[k],
            handed[k],
            leeway[k],
            own,
            floor,
        )
        burr, chip, worst = 0.0, 0.0, 0
        for ray in range(len(own)):
            deviation = own[ray, trace.DEVIATION]
            worst = ray if abs(deviation) > max(burr, chip) else worst
            burr, chip = max(burr, -deviation), max(chip, deviation)
        open_share, reach = 1.0, 0.0
        if specks[k] >= 0:
            open_share, reach = obstruction(
                light, frames[k], blur, floor, seen.contrast, seen.grain, specks[k], sides[k, 3]
            )
        fields = (seen.noise, seen.clean, seen.streak, float(seen.streak_ray), seen.contrast)
        more = (burr, chip, float(worst), open_share, reach)
        for field in range(len(fields)):
            table[k, field], table[k, len(fields) + field] = fields[field], more[field]
    return table, rays, starts
