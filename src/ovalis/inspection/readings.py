"""Everything that is measured of a picture's holes, before any of it is judged."""

from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from ovalis.arrays import Array, Bools, Floats, Ints
from ovalis.fitting.frames import to_frames
from ovalis.fitting.subpixel import Seen
from ovalis.gauging.calibration import Calibration
from ovalis.gauging.millimetres import (
    Scale,
    picture_origin,
    points_to_plane,
    to_plane,
    with_lens_error,
)
from ovalis.geometry import Ellipses
from ovalis.inspection import trace
from ovalis.inspection.bore import inner_rims, obstructions
from ovalis.inspection.camera import Sizing, size_outlines
from ovalis.inspection.chamfer import bore_shifts, shoulders
from ovalis.inspection.circles import reference_circles
from ovalis.inspection.light import Light, light_table
from ovalis.inspection.locate import NONE, find_extras, locate_parts
from ovalis.inspection.nearest import Points
from ovalis.inspection.pattern import Placement, refine
from ovalis.inspection.rays import DEVIATION, SHAPE, STREAK, edge_points, rim_of_rays
from ovalis.inspection.scene import Scene
from ovalis.inspection.seek import Sought, seek_rims
from ovalis.inspection.slots import SECTORS, Slots
from ovalis.inspection.spec import CameraSpec
from ovalis.inspection.streaks import follow_streaks, strongest_streaks
from ovalis.inspection.trace import Traces

_NEIGHBOURS = 3  # holes that one is compared with
_CHAMFER_ERROR = 0.06  # px of diameter, where a second edge had to be fitted with the first
_INFERRED_ERROR = 0.15  # px of diameter, where the bore has its chamfer's shape
_BENEFIT_OF_DOUBT = 0.07  # of the contrast, for a hole that is not plain even on a good part
_SOFTER = 1.25  # times its neighbours' blur, above which an edge may be a chamfer and a bore in one
_SHOULDER = 0.12  # of the contrast; on renders, good holes reach 0.03 and chamfers start at 0.19
_ALIKE = 0.05  # of the blur, the contrast and the room, between holes that look alike
_SPOKESMEN = 6  # of such holes, whose profiles are fitted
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
    streak_ray: Ints
    """As `strongest_streaks` gives them."""
    contrast: Floats
    burr: Floats
    chip: Floats
    worst_ray: Floats
    """These four, `noise` and `clean` are columns of `Traces.rims`."""
    open_share: Floats
    reach: Floats
    """As `obstructions` gives them."""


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
    traces: Traces
    camera: CameraSpec | None
    extras: Ints
    """The rows of `scene.found` that are holes too many."""

    @property
    def error(self) -> Floats:
        """The diameter's standard error."""
        return np.asarray(self.outlines.diameter_se * self.pixel)

    def rays_of(self, row: int) -> Floats:
        """The rays of one rim."""
        return self.traces.rays[self.traces.starts[row] : self.traces.starts[row + 1]]

    @property
    def sectors(self) -> Ints:
        """Each ray's direction on its part, as a row of `Slots.leeway`."""
        return _sectors(self.traces, [self.placements[part] for part in self.part])


def take_readings(scene: Scene, slots: Slots, strictness: float = 0.0) -> Readings:
    """Find the parts in a picture, and measure every rim that the spec names.

    With `strictness`, a share of the contrast, what is that near to being a flaw counts as one.
    """
    spec, grey, scale = slots.spec, scene.picture.grey, scene.scale
    parts = locate_parts(scene, slots)
    sought = seek_rims(scene, slots, parts)
    seen, holes = sought.seen, slots.is_hole[sought.slot]
    sizing = size_outlines(scene.picture, seen, spec.camera)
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

    placements = [part.placement for part in parts]
    expected = _expected_places(slots, sought, placements, at, outlines.fitted & ~outlines.cut)

    bores = holes & seen.fitted
    if spec.rims != "inner" and bores.any():  # washers are no bores, but one slug makes no washer
        ringed = inner_rims(grey, seen.only(bores), any_kind=True) != 0
        if spec.rims == "all" or ringed.mean() > 0.5:
            bores[bores] = ~ringed
    textured = np.isfinite(slots.given("min_open"))[slots.hole[sought.slot]]
    strictnesses = np.where(textured, strictness or -_BENEFIT_OF_DOUBT, strictness)
    light = grey, light_table(sizing.tone)
    traces = trace.trace_edges(light, outlines.params, seen.quality, strictnesses)
    follow_streaks(light, traces)
    if slots.has_leeway:
        sectors = _sectors(traces, [placements[part] for part in sought.part])
        rim = rim_of_rays(traces.starts)
        _allow(traces.rays, slots.leeway[sought.slot[rim], sectors] / pixel[rim, None])
    specks = np.where(bores, (spec.ignore_below or 0) / pixel, np.nan)
    edges = _summarise(light, traces, specks)
    inscribed, enclosing, zone = _circles(traces, np.column_stack([x, y]), pixel, scale)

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
        traces=traces,
        camera=sizing.camera,
        extras=find_extras(scene, slots, placements, outlines.params[holes], taken),
    )


def _sectors(traces: Traces, placements: list[Placement | None]) -> Ints:
    """Each ray's direction on its part, as a row of `Slots.leeway`, from each rim's placement."""
    lying, rim = [own or Placement() for own in placements], rim_of_rays(traces.starts)
    x, y = (traces.rays[:, :2] - traces.frames[rim, :2]).T
    angles = np.arctan2(y, x) - np.angle([own.turn for own in lying])[rim]
    angles *= np.where([own.flipped for own in lying], -1, 1)[rim]
    return np.asarray(np.floor(angles * (SECTORS / (2 * np.pi))).astype(np.intp) % SECTORS)


def _allow(rays: Floats, leeway: Floats) -> None:
    """Take off each ray's leeway, in pixels inward and outward."""
    rays[:, DEVIATION] -= rays[:, DEVIATION].clip(-leeway[:, 0], leeway[:, 1])
    rays[:, STREAK] *= leeway[:, 1] == 0


def _summarise(light: Light, traces: Traces, specks: Floats) -> Edges:
    trace.find_shapes(traces)
    rims, (streak, streak_ray) = traces.rims, strongest_streaks(traces)
    open_share, reach = obstructions(light, traces, specks)
    unless_unfitted = 0 * rims[:, trace.CONTRAST]
    return Edges(
        noise=rims[:, trace.NOISE],
        clean=rims[:, trace.CLEAN],
        streak=streak + unless_unfitted,
        streak_ray=streak_ray,
        contrast=rims[:, trace.CONTRAST],
        burr=rims[:, trace.BURR],
        chip=rims[:, trace.CHIP],
        worst_ray=rims[:, trace.WORST_RAY],
        open_share=open_share + unless_unfitted,
        reach=reach,
    )


def _circles(traces: Traces, centres: Floats, pixel: Floats, scale: Scale | None) -> Floats:
    """The `reference_circles`. Every other ray is enough where the shape is smoothed."""
    used = traces.rays[:, SHAPE] == traces.rays[:, DEVIATION]
    used[::2] = True
    rays = np.flatnonzero(used)
    points = points_to_plane(edge_points(traces.rays[rays, : SHAPE + 1], SHAPE), scale)
    return reference_circles(points, np.searchsorted(rays, traces.starts), centres, pixel)


def _neighbours(seen: Seen, holes: Bools) -> Ints:
    """For each rim, the nearest other holes of its polarity.

    A lone hole has its next rim if that is a washer's outside, and otherwise itself.
    """
    table = np.tile(np.arange(len(holes))[:, None], _NEIGHBOURS)
    step = np.subtract(seen.quality.inside, seen.quality.outside)
    table[:-1][holes[:-1] & ~holes[1:] & (step[:-1] * step[1:] < 0)] += 1
    for rows in (np.flatnonzero(holes & (step > 0)), np.flatnonzero(holes & (step < 0))):
        places, gaps = seen.params[rows, :2] @ (1, 1j), np.zeros(len(rows))
        index = Points(places)
        for rank in range(min(_NEIGHBOURS, len(rows) - 1)):
            gaps, nearest = index.nearest(places, beyond=gaps)
            table[rows[nearest >= 0], rank:] = rows[nearest[nearest >= 0], None]
    return table


def _over_neighbours(values: Floats, neighbours: Ints) -> Floats:
    return np.asarray(values / _usual(values, neighbours))


def _usual(values: Floats, neighbours: Ints) -> Floats:
    """For each rim, along the last axis, the median of its neighbours' values."""
    return np.sort(values[..., neighbours])[..., _NEIGHBOURS // 2]


def _allow_for_chamfers(
    grey: Array, sought: Sought, sizing: Sizing, plain: Bools, neighbours: Ints, strictness: float
) -> Floats:
    """Move plain holes whose edge is two in one onto the bore. Returns the errors that this adds."""
    blur, tone = np.asarray(sought.seen.quality.blur), sizing.tone
    softer = _over_neighbours(blur, neighbours)
    errors = np.zeros(len(plain))
    soft = plain & (softer > _SOFTER - strictness) & ~sought.inferred
    errors[soft] = blur[soft] * np.sqrt(1 - softer[soft] ** -2)
    shoulder = shoulders(grey, sought.seen)
    shouldered = plain & (shoulder - _usual(shoulder, neighbours) > _SHOULDER - strictness / 2)
    errors[shouldered] = np.maximum(errors, blur)[shouldered]
    errors[sought.inferred] = _INFERRED_ERROR
    # Neither a clipped nor a sharpened edge has the profile that two edges are fitted with.
    undistorted = (sizing.correction.from_clipping == 0) & (tone.overshoot == 0)
    rows = np.flatnonzero(plain & (undistorted | sought.inferred) & (sizing.from_master == 0))
    # Holes that look alike have one profile, so a few speak for all unless they show a second edge.
    odd = sought.inferred | (np.abs(softer - 1) > _ALIKE) | _has_odd_sides(sought.seen, neighbours)
    odd[rows[:: len(rows) // _SPOKESMEN + 1]] = True
    for tried in (rows[odd[rows]], rows):
        frames = to_frames(sizing.params[tried])
        shifts, double = bore_shifts(grey, frames, blur[tried], tone.white, tone.curve)
        if not double.any() or len(tried) == len(rows):
            rows = tried
            break
    moved = double | sought.inferred[rows]
    sizing.params[rows[moved], 2:4] += shifts[moved, None].clip(-frames[moved, 2:3] / 4)
    errors[rows[double]] = _CHAMFER_ERROR
    return errors


def _has_odd_sides(seen: Seen, neighbours: Ints) -> Bools:
    """Which rims differ from their neighbours in the light on one side, or have another edge near."""
    quality = seen.quality
    sides = np.array([quality.inside, quality.outside])
    usual = _usual(sides, neighbours)
    unlike = np.abs(sides - usual).max(axis=0) > _ALIKE * np.abs(sides[0] - sides[1])
    room = _over_neighbours(np.add(quality.room_inside, quality.room_outside), neighbours)
    return np.asarray(unlike | (room < 1 - _ALIKE))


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
