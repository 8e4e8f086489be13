"""Drafting a spec from photographs of good parts.

The draft is tried on copies of the photograph that are moved and given noise. A rim that does not
measure alike in all of them is left out, and the limits cover the rest. Constants are empirical.
"""

import os
from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any, NamedTuple

import cv2
import numpy as np

from ovalis.api import Detector
from ovalis.arrays import Bools, Floats, Pixels
from ovalis.drawing import FLAW, GOOD, draw
from ovalis.errors import OvalisError
from ovalis.gauging.calibration import Calibration
from ovalis.gauging.millimetres import Scale, points_to_plane, to_plane
from ovalis.geometry import Ellipses
from ovalis.geometry.gaussian import half_sides, mahalanobis
from ovalis.inspection import tolerances
from ovalis.inspection.camera import SURE_CURVE
from ovalis.inspection.readings import Readings, take_readings
from ovalis.inspection.scene import Scene
from ovalis.inspection.slots import Slots
from ovalis.inspection.spec import HoleSpec, RimSpec, Spec
from ovalis.inspection.tolerances import Observed, rounded
from ovalis.io.images import ImageLike

_MOVES = ((2, -3), (-2.5, 1.5), (3.3, 2.7), (-1.8, -3.4), (0.5, 4), (-4, 0), (1.2, -0.6))  # px
_NOISE = 3 / 255  # of the picture's brightest value
_BORDER_PX = 10  # a hole this near the border leaves the picture when the part moves a little
_PLAIN_CLEAN = 0.8  # the share of a plain hole's edge that is clean
_IGNORED_SCORE = 0.4  # of the model's threshold: what scores more may be found another time
_SAME_THING = 0.15  # of a diameter, in place and size, between two sightings of an ignored thing
_STRICTNESS = 0.07  # of the contrast; what comes this near to being a flaw may be one next time
_COVERAGE_MARGIN = 0.15

# A rim that can be gauged varies by at most this many pixels, plus this share of its diameter.
_STEADY_PX = 0.8
_STEADY_SHARE = 0.015
_LEAST_COVERAGE = 0.45
# One that is not the bore must do better.
_GOOD_COVERAGE = 0.7
_GOOD_EDGE_PX = 2.5
_SPECK = 0.4  # of the next rim's diameter

_NO_EDGE = "no clean edge"
_NEAR_BORDER = "at the border of the image"
_ENCLOSES = "surrounds other holes"
_UNSTEADY = "does not measure alike when the picture moves"
_UNCALIBRATED = "not measured in every picture, or beyond the calibrated area"


class LeftOut(NamedTuple):
    """A round thing that the draft does not gauge."""

    outline: Floats
    """cx, cy, a, b and theta, in pixels."""
    reason: str


@dataclass(frozen=True)
class Draft:
    """A drafted spec, with what it gauges in the first picture and what it leaves out."""

    spec: Spec
    gauged: Ellipses
    left_out: list[LeftOut]

    def overlay(self, pixels: Pixels) -> Pixels:
        """The first picture in RGB, with the gauged rims green and those left out yellow."""
        outlines = Ellipses([*self.gauged.params, *(own.outline for own in self.left_out)])
        colours = [GOOD] * len(self.gauged) + [FLAW] * len(self.left_out)
        return draw(pixels, outlines, colours, [("gauged", GOOD), ("left out", FLAW)])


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
    outer = filters.pop("rims", "all") == "outer"
    chosen = detector(images[0], scale=scale, rims="outer" if outer else "all", **filters)
    if not len(chosen):
        raise OvalisError("No hole was found, so there is nothing to draft a spec from")
    base = Spec(
        unit="px" if scale is None else "mm",
        mm_per_px=None if isinstance(scale, Calibration) else scale,
        gamma=gamma,
        holes=[HoleSpec(diameter=1, tolerance=1, count=1)],
    )
    objects, left_out = _candidates(chosen, first.picture.grey.shape)
    plain = np.zeros(0, bool)
    if objects:
        objects, plain, camera = _find_bores(first, base, objects, may_be_plain=not outer)
        base = base.model_copy(update={"camera": camera})
    rng = np.random.default_rng(0)
    scenes += [_moved(first, detector, move, rng) for move in _MOVES]

    while (
        True
    ):  # until every rim that is left holds, since dropping one changes what the others see
        if not objects:
            reasons = ", ".join(dict.fromkeys(own.reason for own in left_out))
            raise OvalisError(f"None of the {len(left_out)} round things can be gauged: {reasons}")
        slots = Slots.of(_trial_spec(base, objects, plain, first))
        pictures = [take_readings(scene, slots, _STRICTNESS) for scene in scenes]
        _check_same_part(pictures[:parts], images)
        observed = Observed.of(pictures)
        reasons_by_slot = _why_unfit(observed, slots, parts)
        still_plain = plain & (observed.open_share[:, slots.is_hole] == 1).all(axis=0)
        if not any(reasons_by_slot) and (still_plain == plain).all():
            break
        objects, plain = _without(objects, still_plain, reasons_by_slot, left_out)
    spec = _finished(base, pictures, observed, parts, detector, filters)
    return Draft(spec, pictures[0].outlines[pictures[0].part == 0], left_out)


def _candidates(chosen: Ellipses, shape: tuple[int, ...]) -> tuple[list[Floats], list[LeftOut]]:
    """Each object's usable rims from the innermost, and the objects that have none."""
    centres, reach = chosen.params[:, :2], half_sides(chosen.params) + _BORDER_PX
    clear = ((centres > reach) & (centres + reach < shape[::-1])).all(axis=1)
    reasons = np.where(clear, np.where(chosen.fitted, "", _NO_EDGE), _NEAR_BORDER).astype(object)
    if not (reasons == "").any():  # the part fills the picture, so it is not going to move
        reasons[chosen.fitted & ~chosen.cut] = ""
    usable = np.flatnonzero(reasons == "")
    objects, left_out = [], []
    for number in np.unique(chosen.object):
        rows = np.flatnonzero(chosen.object == number)
        rows = rows[np.argsort(chosen.diameter[rows])]
        own = rows[reasons[rows] == ""]
        others = chosen.params[usable[chosen.object[usable] != number]]
        if len(own) and (mahalanobis(chosen.params[own[0]], others[:, :2]) < 1).any():
            left_out.append(LeftOut(chosen.params[own[0]], _ENCLOSES))
        elif len(own):
            objects.append(chosen.params[own])
        else:
            left_out.append(LeftOut(chosen.params[rows[0]], reasons[rows[0]]))
    return objects, left_out


def _trial_spec(base: Spec, objects: list[Floats], plain: Bools, scene: Scene) -> Spec:
    """An entry for each object, at its place in the first picture."""
    holes, pixels = [], []
    for rims, is_plain in zip(objects, plain, strict=True):
        x, y, a, b, _ = to_plane(rims, scene.scale).T
        diameters = 2 * np.sqrt(a * b)
        pixels.append(float(diameters[0] / (2 * np.sqrt(rims[0, 2] * rims[0, 3]))))
        step = scene.contrast(rims)
        keys: list[dict[str, Any]] = [
            {"diameter": size, "tolerance": pixels[-1], "polarity": "bright" if up else "dark"}
            for size, up in zip(diameters.tolist(), step > 0, strict=True)
        ]
        others = [RimSpec(**own, concentricity=pixels[-1]) for own in keys[1:]]
        place, least = (x[0], y[0]), None if is_plain else 0.0
        holes.append(
            HoleSpec(**keys[0], count=1, positions=[place], min_open=least, other_rims=others)
        )
    # The other outlines tell the pattern's turn where its holes alone do not.
    ignore = scene.others(np.array([rims[0] for rims in objects]), scene.sure)
    settings = {
        "holes": holes,
        "position_tolerance": float(np.median(pixels)),
        "ignore": ignore.tolist(),
    }
    return base.model_copy(update=settings)


def _find_bores(
    scene: Scene, base: Spec, objects: list[Floats], may_be_plain: bool
) -> tuple[list[Floats], Bools, Any]:
    """The objects with any bore that the detector missed, which are plain, and the camera's look."""
    every = np.full(len(objects), may_be_plain)
    readings = take_readings(scene, Slots.of(_trial_spec(base, objects, every, scene)))
    slots, edges = readings.slots, readings.edges
    plain, objects = np.zeros(len(objects), bool), list(objects)
    clean = (edges.open_share == 1) & (edges.clean > _PLAIN_CLEAN) & (readings.part == 0)
    for row in np.flatnonzero(clean & slots.is_plain[readings.slot]):
        number = int(slots.is_hole[: readings.slot[row]].sum())
        bore, rims = readings.outlines.params[row], objects[number]
        plain[number] = True
        objects[number] = np.vstack([bore, rims[rims[:, 3] > bore[3] + 2 * _STEADY_PX]])
    return objects, plain, readings.camera


def _moved(
    scene: Scene, detector: Detector, move: tuple[float, float], rng: np.random.Generator
) -> Scene:
    """The same picture as the camera might take it next."""
    pixels = scene.picture.pixels
    shift = np.array([[1, 0, move[0]], [0, 1, move[1]]], float)
    size, top = pixels.shape[1::-1], float(pixels.max())
    moved = cv2.warpAffine(pixels.astype(np.float32), shift, size, borderMode=cv2.BORDER_REFLECT)
    noise = rng.standard_normal(pixels.shape[:2], np.float32) * (_NOISE * top)
    moved = moved + (noise[..., None] if pixels.ndim == 3 else noise)
    if pixels.dtype.kind == "u":
        moved = moved.round().clip(0, np.iinfo(pixels.dtype).max).astype(pixels.dtype)
    return Scene.of(moved, detector, scene.scale, scene.picture.gamma)


def _check_same_part(pictures: list[Readings], images: list[ImageLike]) -> None:
    for number, (own, image) in enumerate(zip(pictures[1:], images[1:], strict=True), 2):
        found = (own.slots.is_hole[own.slot] & (own.part == 0)).sum()
        wanted = own.slots.is_hole.sum()
        if (found < wanted and not own.slots.spec.ignore) or found < wanted / 2:
            name = image if isinstance(image, str | os.PathLike) else f"Image {number}"
            raise OvalisError(
                f"{name} shows {found} of the {wanted} holes of the first image. "
                "A draft takes only good parts of one kind."
            )


def _why_unfit(observed: Observed, slots: Slots, parts: int) -> list[str]:
    """For each slot, why it cannot be gauged, or ""."""
    copies = observed.only([0, *range(parts, len(observed.pixel))], slice(None))
    allowed = _STEADY_PX * copies.pixel[0] + _STEADY_SHARE * copies.diameter[0]
    wander = np.hypot(np.ptp(copies.x, axis=0), np.ptp(copies.y, axis=0))
    steady = np.maximum(np.ptp(copies.diameter, axis=0), wander) < allowed
    steady &= np.ptp(observed.polarity, axis=0) == 0
    reasons = np.where(steady, "", _UNSTEADY).astype(object)
    reasons[observed.coverage.min(axis=0) < _LEAST_COVERAGE] = _NO_EDGE
    rough = np.maximum(observed.burr, observed.chip).max(axis=0) > _GOOD_EDGE_PX * copies.pixel[0]
    rough |= observed.coverage.min(axis=0) < _GOOD_COVERAGE
    rough |= np.maximum(np.ptp(copies.diameter, axis=0), wander) > allowed / 2
    speck = slots.diameter < _SPECK * np.where(
        np.roll(slots.is_hole, -1), 0, np.roll(slots.diameter, -1)
    )
    reasons[rough & (speck | ~slots.is_hole)] = _NO_EDGE
    reasons[np.isnan(observed.diameter[:parts]).any(axis=0)] = _UNCALIBRATED
    return list(reasons)


def _without(
    objects: list[Floats], plain: Bools, reasons: list[str], left_out: list[LeftOut]
) -> tuple[list[Floats], Bools]:
    """Drop the rims that have a reason. An object that loses them all joins `left_out`."""
    kept, still_plain, start = [], [], 0
    for rims, is_plain in zip(objects, plain, strict=True):
        own, start = np.array(reasons[start : start + len(rims)]), start + len(rims)
        if own[0] and len(rims) > 1:  # the next rim is now the bore, and is judged as one
            kept.append(rims[1:])
            still_plain.append(False)
        elif not own[0]:
            kept.append(rims[own == ""])
            still_plain.append(is_plain)
        else:
            left_out.append(LeftOut(rims[0], str(own[0])))
    return kept, np.array(still_plain, bool)


def _finished(
    base: Spec,
    pictures: list[Readings],
    observed: Observed,
    parts: int,
    detector: Detector,
    filters: dict[str, Any],
) -> Spec:
    """The spec with its limits, about the middle of its holes."""
    slots, pixel = pictures[0].slots, float(np.median(observed.pixel))
    places = slots.place + (observed.x + 1j * observed.y)[:parts].mean(axis=0)
    middle = places[slots.is_hole].mean()
    objects = np.split(np.arange(len(places)), np.flatnonzero(slots.is_hole)[1:])
    ignore = _ignored(pictures, _IGNORED_SCORE * detector.card.threshold)
    ignore[:, :2] -= middle.real, middle.imag
    area = _area(pictures[0], filters.get("region") is not None, bool(len(ignore)))
    coverage = np.maximum(observed.coverage, observed.clean).min() - _COVERAGE_MARGIN
    return Spec(
        **base.model_dump(include={"unit", "mm_per_px", "gamma"}),
        camera=base.camera if _tone_is_doubtful(pictures[0]) else None,
        position_tolerance=tolerances.position_tolerance(
            observed.only(slice(None), slots.is_hole), parts
        ),
        min_coverage=min(round(float(coverage), 2), base.min_coverage),
        ignore=rounded(ignore, pixel),
        area=None if area is None else rounded(area - (middle.real, middle.imag), pixel),
        holes=tolerances.draft_holes(observed, parts, objects, places - middle, slots.is_plain),
    )


def _tone_is_doubtful(own: Readings) -> bool:
    distorted = own.doubts.clipping.any() or own.doubts.sharpening.any()
    return bool(distorted or (own.camera and own.camera.curve_error > SURE_CURVE))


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


def _area(first: Readings, regional: bool, cluttered: bool) -> Floats | None:
    """Where extra holes count, if not everywhere. What enters at the border was never seen good."""
    if regional:
        rims = first.outlines.params[first.part == 0]
        corners = rims[:, None, :2] + 2 * rims[:, None, 2:3] * [(-1, -1), (1, -1), (1, 1), (-1, 1)]
        corners = cv2.convexHull(corners.reshape(-1, 2).astype(np.float32))[:, 0]
    elif cluttered:
        height, width = first.scene.picture.grey.shape
        corners = (
            np.array([(0, 0), (1, 0), (1, 1), (0, 1)])
            * (width - 2 * _BORDER_PX, height - 2 * _BORDER_PX)
            + _BORDER_PX
        )
    else:
        return None
    return points_to_plane(corners.astype(float), first.scene.scale)
