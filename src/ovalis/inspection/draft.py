"""Drafting a spec from photographs of good parts. Constants are empirical."""

import os
from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

import cv2
import numpy as np

from ovalis.api import Detector
from ovalis.arrays import Floats, Pixels
from ovalis.drawing import FLAW, GOOD, draw
from ovalis.errors import OvalisError
from ovalis.gauging.calibration import Calibration
from ovalis.gauging.millimetres import Scale, points_to_plane
from ovalis.gauging.regions import RegionsLike, as_regions, region_numbers
from ovalis.geometry import Ellipses
from ovalis.inspection import tolerances, trials
from ovalis.inspection.camera import SURE_CURVE
from ovalis.inspection.candidates import (
    BORDER_PX,
    PLAIN_CLEAN,
    LeftOut,
    choose,
    trial_spec,
    with_bores,
)
from ovalis.inspection.look_draft import moved_look, record_looks, shows_flaws
from ovalis.inspection.readings import Readings, take_readings
from ovalis.inspection.rough import rough_depths, rough_lines, with_rough_stretches
from ovalis.inspection.scene import Scene
from ovalis.inspection.slots import Slots
from ovalis.inspection.spec import HoleSpec, LookSpec, Spec
from ovalis.inspection.tolerances import Observed, rounded
from ovalis.io.images import ImageLike
from ovalis.limits import MAX_SETTINGS_BYTES

_COPIES = 5
_COPIES_IF_ROUGH = 10
_STRICTNESS = 0.1  # of the contrast; what comes this near to being a flaw may be one next time
_IGNORED_SCORE = 0.2  # of the model's threshold: what scores more may be found another time
_SAME_THING = 0.3  # of a diameter, in place and size, between two sightings of an ignored thing
_COVERAGE_MARGIN = 0.15
_AREA_STEP = 4  # px between the points that outline the area


@dataclass(frozen=True)
class Draft:
    """A drafted spec, with what it gauges in the first picture and what it leaves out."""

    spec: Spec
    gauged: Ellipses
    left_out: list[LeftOut]
    rough: list[Floats]
    """The stretches of gauged rims that have leeway, as lines in pixels."""

    def overlay(self, pixels: Pixels) -> Pixels:
        """The first picture in RGB, with the gauged rims green and those left out yellow."""
        outlines = Ellipses([*self.gauged.params, *(own.outline for own in self.left_out)])
        colours = [GOOD] * len(self.gauged) + [FLAW] * len(self.left_out)
        return draw(
            pixels,
            outlines,
            colours,
            [("gauged", GOOD), ("left out, or rough", FLAW)],
            None,
            self.rough,
        )


def draft_spec(
    image: "ImageLike | Sequence[ImageLike]",
    detector: Detector | None = None,
    scale: Scale | None = None,
    **filters: Any,
) -> Spec:
    """Draft a spec that good parts pass, with tolerances of about a pixel to edit.

    Args:
        image: a path, a NumPy array (grey or RGB) or a Pillow image of one good part, or a list of
            such. With several, the tolerances follow their spread.
        detector: a model that fits edges; by default `round`.
        scale: millimetres per pixel, as one number or (x, y), or a `Calibration`. Without one the spec
            is in pixels. A `Calibration` is not stored in the spec, so give it to `inspect` too.
        **filters: those of `Detector.__call__`, which choose the holes in the first image.

    Returns:
        A spec with an entry for each kind of hole, and every hole's position. `make_draft` takes the
        same arguments and also says what was left out.

    Raises:
        OvalisError: if no hole can be gauged, or the images show different parts.

    Example:
        >>> plate = cv2.circle(np.full((120, 160), 200, np.uint8), (70, 60), 20, 30, -1)
        >>> [(hole.count, round(hole.diameter)) for hole in draft_spec(plate, scale=0.1).holes]
        [(1, 4)]
    """
    return make_draft(image, detector, scale, **filters).spec


def make_draft(
    image: "ImageLike | Sequence[ImageLike]",
    detector: Detector | None = None,
    scale: Scale | None = None,
    **filters: Any,
) -> Draft:
    """As `draft_spec`, with what the spec gauges and leaves out."""
    images = [image] if isinstance(image, str) or not isinstance(image, Sequence) else list(image)
    if not images:
        raise OvalisError("A draft needs an image of a good part")
    detector, gamma = detector or Detector(), filters.get("gamma")
    scenes = [Scene.of(own, detector, scale, gamma) for own in images]
    first, parts = scenes[0], len(scenes)
    found = detector(images[0], scale=scale, **filters)
    if not len(found):
        raise OvalisError("No hole was found, so there is nothing to draft a spec from")
    base = Spec(
        unit="px" if scale is None else "mm",
        mm_per_px=None if isinstance(scale, Calibration) else scale,
        gamma=gamma,
        holes=[HoleSpec(diameter=1, tolerance=1, count=1)],
    )
    bores = filters.get("rims") != "outer"
    candidates, left_out = choose(found, first.picture.grey.shape, bores)
    if candidates:
        readings = take_readings(first, Slots.of(trial_spec(base, candidates, first)))
        candidates = with_bores(candidates, readings)
        base = base.model_copy(update={"camera": readings.camera})
    rng = np.random.default_rng(0)
    copies = _COPIES if all(own.plain for own in candidates) else _COPIES_IF_ROUGH
    scenes += [trials.moved_copy(first, detector, number, rng) for number in range(copies)]

    # Dropping a rim changes what the others are compared with, so each time all are tried again.
    watched: list[LookSpec] = []
    while candidates:
        trial = trial_spec(base, candidates, first)
        pictures = _readings(scenes, trial, _STRICTNESS)
        _check_same_part(pictures[:parts], images)
        slots, depths = pictures[0].slots, rough_depths(pictures)
        reasons = trials.why_unfit(pictures, parts, depths.max(axis=2) > 0)
        candidates = trials.still_plain(candidates, pictures, parts)
        demoted = slots.is_plain.copy()
        demoted[slots.is_hole] &= [not own.plain for own in candidates]
        reasons[demoted] = ""  # such a hole is tried again, with the rim of its own size
        settled = not (any(reasons) or demoted.any())
        shows_turn = len(candidates) > 1 or bool(trial.ignore)  # one hole alone does not
        looks = record_looks(pictures, parts) if settled and shows_turn and bores else {}
        blind = [slot for slot, look in looks.items() if not shows_flaws(look)]
        reasons[blind] = trials.BLIND
        has_other_rim = ~np.roll(slots.is_hole, -1)
        watched += [looks[slot] for slot in blind if not has_other_rim[slot]]
        if settled and not blind:
            if depths.any() and shows_turn:
                rough = with_rough_stretches(trial, depths, float(np.median(pictures[0].pixel)))
                pictures = _readings(scenes, rough, _STRICTNESS)
            spec, middle = _finished(base, pictures, parts, detector, filters.get("region"), looks)
            checks = _readings(scenes[: parts + 2], spec, 0.0)
            if not any(reasons := trials.why_failing(checks, pictures[0], middle)):
                spec = _with_looks(spec, [*looks.values(), *watched], middle)
                gauged = checks[0].outlines[checks[0].part == 0]
                return Draft(spec, gauged, left_out, rough_lines(checks[0]))
        candidates, dropped = trials.without(candidates, reasons)
        left_out += dropped
    causes = ", ".join(dict.fromkeys(own.reason for own in left_out))
    raise OvalisError(f"None of the {len(left_out)} round things can be gauged: {causes}")


def _readings(scenes: list[Scene], spec: Spec, strictness: float) -> list[Readings]:
    slots = Slots.of(spec)
    return [take_readings(scene, slots, strictness) for scene in scenes]


def _with_looks(spec: Spec, looks: list[LookSpec], middle: complex) -> Spec:
    """The spec, whose origin is at `middle` of the first picture, with looks from that picture."""
    spec = spec.model_copy(update={"looks": [moved_look(look, -middle) for look in looks]})
    if looks and len(spec.to_toml()) > MAX_SETTINGS_BYTES:
        raise OvalisError(
            f"The pictures of {len(looks):,} holes that are not plain make too large a spec. "
            "Choose fewer holes by region or diameter, or use a backlight."
        )
    return spec


def _check_same_part(pictures: list[Readings], images: list[ImageLike]) -> None:
    first = pictures[0]
    clean = first.slot[first.slots.is_hole[first.slot] & (first.edges.clean > PLAIN_CLEAN)]
    holes = first.slot[first.slots.is_hole[first.slot]]
    for number, (own, image) in enumerate(zip(pictures[1:], images[1:], strict=True), 2):
        seen = own.slot[own.part == 0]
        found, wanted = np.isin(holes, seen).sum(), len(holes)
        if found < wanted / 2 or not np.isin(clean, seen).all():
            name = image if isinstance(image, str | os.PathLike) else f"Image {number}"
            raise OvalisError(
                f"{name} shows {found} of the {wanted} holes of the first image. "
                "A draft takes only good parts of one kind."
            )


def _finished(
    base: Spec,
    pictures: list[Readings],
    parts: int,
    detector: Detector,
    region: RegionsLike,
    looks: dict[int, LookSpec],
) -> tuple[Spec, complex]:
    """The spec with its limits, and its origin: the middle of its holes in the first picture."""
    observed = Observed.of(pictures)
    slots, pixel = pictures[0].slots, float(np.median(observed.pixel))
    places = slots.place + (observed.x + 1j * observed.y)[:parts].mean(axis=0)
    middle = places[slots.is_hole].mean()
    ignore = _ignored(pictures, _IGNORED_SCORE * detector.card.threshold)
    ignore[:, :2] -= middle.real, middle.imag
    area = _area(pictures[0].scene, region) if region is not None or len(ignore) else None
    coverage = np.maximum(observed.coverage, observed.clean).min() - _COVERAGE_MARGIN
    position = tolerances.position_tolerance(observed.only(slice(None), slots.is_hole), parts)
    has_look = np.isin(slots.hole, list(looks))
    spec = Spec(
        **base.model_dump(include={"unit", "mm_per_px", "gamma"}),
        camera=base.camera if _tone_is_doubtful(pictures[0]) else None,
        position_tolerance=position,
        min_coverage=min(round(float(coverage), 2), base.min_coverage),
        ignore=rounded(ignore, pixel),
        area=None if area is None else rounded(area - (middle.real, middle.imag), pixel),
        holes=tolerances.draft_holes(observed, parts, slots, places - middle, position, has_look),
    )
    return spec, complex(middle)


def _tone_is_doubtful(own: Readings) -> bool:
    """Only the plain holes of a linear camera show it beyond doubt in every picture."""
    distorted = own.doubts.clipping.any() or own.doubts.sharpening.any()
    plain = own.slots.is_plain[own.slots.is_hole].all()
    linear = own.camera and own.camera.curve == 0 and own.camera.curve_error < SURE_CURVE
    return bool(distorted or not (plain and linear))


def _ignored(pictures: list[Readings], least_score: float) -> Floats:
    """The x, y and diameter of every other round thing that these good pictures show."""
    known = np.zeros((0, 3))
    for own in pictures:
        if placement := own.placements[0]:
            holes = own.outlines.params[(own.part == 0) & own.slots.is_hole[own.slot]]
            x, y, diameter = own.scene.others(holes, own.scene.found.score >= least_score).T
            at = (x + 1j * y - placement.shift) / placement.turn
            for thing in np.column_stack([at.real, at.imag, diameter]):
                if not (np.abs(known - thing).max(axis=1) < _SAME_THING * thing[2]).any():
                    known = np.vstack([known, thing])
    return known


def _area(scene: Scene, region: RegionsLike) -> Floats:
    """The corners of where extra holes count. What enters at the border was never seen good."""
    height, width = shape = scene.picture.grey.shape
    inset = min(BORDER_PX, height // 4, width // 4)
    y, x = np.mgrid[inset : height - inset : _AREA_STEP, inset : width - inset : _AREA_STEP]
    points = np.column_stack([x.ravel(), y.ravel()]).astype(np.float64)
    if region is not None:
        inside = points[region_numbers(as_regions(region), points, shape) > 0]
        points = inside if len(inside) and np.ptp(inside, axis=0).all() else points
    corners = cv2.convexHull(points.astype(np.float32))[:, 0]
    return points_to_plane(corners.astype(np.float64), scene.scale)
