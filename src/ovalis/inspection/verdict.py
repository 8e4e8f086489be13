"""Pass or fail, with the reason for each hole. What was not measured never passes."""

import os
from collections.abc import Iterator
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from ovalis.api import Detector
from ovalis.arrays import Array, Floats, Ints, Pixels
from ovalis.drawing import BAD, GOOD, draw
from ovalis.errors import OvalisError
from ovalis.gauging.calibration import Calibration
from ovalis.gauging.millimetres import Scale, to_pixels
from ovalis.geometry import Ellipses
from ovalis.geometry.size_classes import group_sizes
from ovalis.inspection.pattern import place_pattern
from ovalis.inspection.spec import HoleSpec, Spec
from ovalis.io.images import ImageLike, as_pixels

EXTRA = -1
"""The slot of a hole that the spec does not have. A slot is one hole of the spec."""
_SAME_HOLE_RATIO = 1.5  # a diameter further than this from the nominal one is another hole's
_STANDARD_ERRORS = 2  # by which a diameter must be inside its tolerance: about 95% confidence
_DRAFT_SLACK_PX = 0.5  # added to the good part's worst deviation in diameter
_FAULTS_IN_LEGEND = 8


class Fault(NamedTuple):
    """One reason for which a part fails."""

    kind: str
    """missing, extra, unmeasured, diameter, roundness or position."""
    message: str
    row: int | None = None
    """In `Verdict.holes`."""


@dataclass(frozen=True)
class Verdict:
    """What `inspect` found on one part."""

    holes: Ellipses
    """The holes that were found, with their measures."""
    faults: list[Fault]
    missing: Ellipses
    """Where, in pixels, the missing holes of a pattern belong."""

    @property
    def passed(self) -> bool:
        """Whether the part has no fault."""
        return not self.faults

    def overlay(self, pixels: Pixels) -> Pixels:
        """The picture in RGB, with good holes green, faulty ones red and missing ones crossed."""
        bad = {fault.row for fault in self.faults}
        colours = [BAD if row in bad else GOOD for row in range(len(self.holes))]
        legend = (
            [("PASS", GOOD)]
            if self.passed
            else [("FAIL", BAD), *((f.message, BAD) for f in self.faults[:_FAULTS_IN_LEGEND])]
        )
        return draw(pixels, self.holes, colours, legend, crossed=self.missing)


class _Measures(NamedTuple):
    """In the spec's unit."""

    at: Array
    """The centres, as complex numbers."""
    diameter: Floats
    error: Floats
    """The diameter's standard error."""
    out_of_round: Floats

    @staticmethod
    def of(holes: Ellipses) -> "_Measures":
        """In millimetres if the holes have them, else in pixels."""
        in_mm = "x_mm" in holes.columns
        x, y, a, b = (holes.columns[f"{n}_mm"] for n in "xyab") if in_mm else holes.params.T[:4]
        diameter = 2 * np.sqrt(a * b)
        return _Measures(
            x + 1j * y,
            diameter,
            holes.columns["diameter_se"] * diameter / holes.diameter,
            2 * (a - b),
        )


def spec_scale(spec: Spec, given: Scale | None = None) -> Scale | None:
    """The scale to measure with: the one given, or else the spec's own."""
    scale = given
    if scale is None:
        scale = Calibration.load(spec.calibration) if spec.calibration else spec.mm_per_px
    if (scale is None) != (spec.unit == "px"):
        need = "needs --mm-per-px or --calibration" if scale is None else "takes no scale"
        raise OvalisError(f"The spec is in {spec.unit}, so it {need}")
    return scale


def inspect(
    image: ImageLike,
    spec: Spec | str | os.PathLike[str],
    detector: Detector | None = None,
    scale: Scale | None = None,
) -> Verdict:
    """Pass or fail one part against a spec. The part may be moved and turned, but not flipped.

    Args:
        image: a path, a NumPy array (grey or RGB) or a Pillow image.
        spec: a `Spec`, or the path of its TOML file.
        detector: a model that fits edges; by default `round`. Pass one to spare loading it each time.
        scale: millimetres per pixel, as one number or (x, y), or a `Calibration`; by default the spec's.

    Returns:
        The verdict, with `passed`, the `faults` and the measured `holes`.

    Raises:
        OvalisError: if a file cannot be read, or the scale does not suit the spec or the image.

    Example:
        >>> import cv2
        >>> plate = cv2.circle(np.full((120, 160), 200, np.uint8), (70, 60), 20, 30, -1)
        >>> spec = Spec(unit="mm", holes=[HoleSpec(diameter=4, tolerance=0.2, count=2)])
        >>> verdict = inspect(plate, spec, scale=0.1)
        >>> verdict.passed, [fault.message for fault in verdict.faults]
        (False, ['missing: 4 mm hole 2 of 2'])
    """
    spec = spec if isinstance(spec, Spec) else Spec.load(spec)
    pixels, scale = as_pixels(image), spec_scale(spec, scale)
    holes = _measure(pixels, spec, detector, scale)
    measures = _Measures.of(holes)
    slots = [(hole, k) for hole in spec.holes for k in range(hole.count)]
    slot_of, expected = _assign(measures, slots, spec)
    faults = []
    for row, slot in enumerate(slot_of.tolist()):
        name = (
            f"hole {holes.columns['object'][row]} at ({holes.cx[row]:.0f}, {holes.cy[row]:.0f}) px"
        )
        if slot == EXTRA:
            found = [
                ("extra", f"not in the spec; diameter {measures.diameter[row]:.3f} {spec.unit}")
            ]
        elif reason := _why_unmeasured(holes, row, spec):
            found = [("unmeasured", f"cannot be measured: {reason}")]
        else:
            found = list(_deviations(measures, row, slots[slot][0], expected[slot], spec))
        faults += [Fault(kind, f"{name}: {text}", row) for kind, text in found]

    empty = np.setdiff1d(np.arange(len(slots)), slot_of).tolist()
    if not len(holes):
        return Verdict(
            holes, [Fault("missing", f"no hole was found; the spec has {len(slots)}")], Ellipses()
        )
    placed = [k for k in empty if np.isfinite(expected[k])]
    circles = [
        (expected[k].real, expected[k].imag, *[slots[k][0].diameter / 2] * 2, 0) for k in placed
    ]
    missing = to_pixels(Ellipses(circles), scale)
    places = {
        k: f", expected at ({x:.0f}, {y:.0f}) px"
        for k, x, y in zip(placed, missing.cx, missing.cy, strict=True)
    }
    for k in empty:
        hole, number = slots[k]
        what = f"{hole.name or f'{hole.diameter:g} {spec.unit}'} hole {number + 1} of {hole.count}"
        faults.append(Fault("missing", f"missing: {what}{places.get(k, '')}"))
    return Verdict(holes, faults, missing)


def draft_spec(
    image: ImageLike, detector: Detector | None = None, scale: Scale | None = None
) -> Spec:
    """Draft a spec that this good part passes, with tolerances of about a pixel to edit.

    Args:
        image: a path, a NumPy array (grey or RGB) or a Pillow image.
        detector: a model that fits edges; by default `round`.
        scale: millimetres per pixel, as one number or (x, y), or a `Calibration`. Without one the spec
            is in pixels. A `Calibration` is not stored in the spec, so give it to `inspect` too.

    Returns:
        A spec with one entry for each size of hole, and every hole's position.

    Raises:
        OvalisError: if there is no hole, or one cannot be measured.

    Example:
        >>> import cv2
        >>> plate = cv2.circle(np.full((120, 160), 200, np.uint8), (70, 60), 20, 30, -1)
        >>> [(hole.count, round(hole.diameter)) for hole in draft_spec(plate, scale=0.1).holes]
        [(1, 4)]
    """
    spec = Spec(
        unit="px" if scale is None else "mm", holes=[HoleSpec(diameter=1, tolerance=1, count=1)]
    )
    holes = _measure(as_pixels(image), spec, detector, scale)
    if not len(holes):
        raise OvalisError("No hole was found, so there is nothing to draft a spec from")
    for row in range(len(holes)):
        if reason := _why_unmeasured(holes, row, spec):
            raise OvalisError(
                f"The hole at ({holes.cx[row]:.0f}, {holes.cy[row]:.0f}) px cannot be measured: {reason}"
            )
    measures = _Measures.of(holes)
    pixel = float(np.median(measures.diameter / holes.diameter))  # its size in the spec's unit
    classes = group_sizes(measures.diameter)
    digits = max(2, 2 - int(np.floor(np.log10(pixel))))  # to a hundredth of a pixel
    sizes = []
    for own in (classes == number for number in np.unique(classes)):
        nominal = float(np.median(measures.diameter[own]))
        worst = float(
            (np.abs(measures.diameter - nominal) + _STANDARD_ERRORS * measures.error)[own].max()
        )
        places = measures.at[own] - measures.at.mean()
        sizes.append(
            HoleSpec(
                diameter=round(nominal, digits),
                tolerance=round(worst + _DRAFT_SLACK_PX * pixel, digits),
                count=int(own.sum()),
                roundness=round(float(measures.out_of_round[own].max()) + pixel, digits),
                positions=np.column_stack([places.real, places.imag]).round(digits).tolist(),
            )
        )
    mm_per_px = None if isinstance(scale, Calibration) else scale
    return Spec(
        unit=spec.unit, mm_per_px=mm_per_px, position_tolerance=round(pixel, digits), holes=sizes
    )


def _measure(
    pixels: Pixels, spec: Spec, detector: Detector | None, scale: Scale | None
) -> Ellipses:
    detector = detector or Detector()
    if not detector.card.refine:
        raise OvalisError(
            f"The model {detector.folder.name} does not fit edges, so it cannot gauge"
        )
    holes = detector(pixels, rims=spec.rims, scale=scale)
    diameter = _Measures.of(holes).diameter
    return holes[
        (diameter >= (spec.ignore_below or 0)) & (diameter <= (spec.ignore_above or np.inf))
    ]


def _why_unmeasured(holes: Ellipses, row: int, spec: Spec) -> str:
    """The reason that a hole cannot be gauged, or "" if it can."""
    if holes.columns["cut"][row]:
        return "the border of the image cuts it"
    if not holes.columns["fitted"][row]:
        return "it has no clean edge"
    coverage = holes.columns["coverage"][row]
    return f"only {coverage:.0%} of its outline is in place" if coverage < spec.min_coverage else ""


def _assign(
    measures: _Measures, slots: list[tuple[HoleSpec, int]], spec: Spec
) -> tuple[Ints, Array]:
    """Each hole's slot or EXTRA, and where each slot lies (NaN for those without a position)."""
    nominal = np.array([hole.diameter for hole, _ in slots])
    expected = np.array(
        [complex(*hole.positions[k]) if hole.positions else np.nan for hole, k in slots], complex
    )
    slot_of, free = np.full(len(measures.at), EXTRA), np.ones(len(slots), bool)
    if spec.position_tolerance and len(slot_of):
        placed = np.flatnonzero(np.isfinite(expected))
        expected[placed], gate = place_pattern(
            expected[placed],
            nominal[placed],
            measures.at,
            measures.diameter,
            spec.position_tolerance,
        )
        for slot in placed:
            unlike = np.abs(np.log(measures.diameter / nominal[slot]))
            gaps = np.where(
                (slot_of == EXTRA) & (unlike < np.log(_SAME_HOLE_RATIO)),
                np.abs(measures.at - expected[slot]),
                np.inf,
            )
            if gaps.min() < gate:  # among the rims of one hole, the size decides
                slot_of[np.argmin(gaps + unlike * nominal[slot])] = slot
        free[placed] = False
    # The rest go by size, best fit first.
    waiting = np.flatnonzero(slot_of == EXTRA)
    unlike = np.abs(np.log(measures.diameter[waiting, None] / np.unique(nominal)))
    for row in waiting[np.argsort(unlike.min(axis=1))]:
        misfit = np.where(free, np.abs(np.log(measures.diameter[row] / nominal)), np.inf)
        if misfit.min() < np.log(_SAME_HOLE_RATIO):
            slot_of[row], free[misfit.argmin()] = misfit.argmin(), False
    return slot_of, expected


def _deviations(
    measures: _Measures, row: int, hole: HoleSpec, expected: complex, spec: Spec
) -> Iterator[tuple[str, str]]:
    """The kind and the wording of each tolerance that one hole breaks."""
    diameter, doubt = measures.diameter[row], _STANDARD_ERRORS * measures.error[row]
    if abs(diameter - hole.diameter) + doubt > hole.tolerance:
        verdict = (
            "outside" if abs(diameter - hole.diameter) > hole.tolerance else "not surely within"
        )
        yield (
            "diameter",
            f"diameter {diameter:.3f} {spec.unit} is {verdict} {hole.diameter:g} +/- {hole.tolerance:g}",
        )
    if hole.roundness and measures.out_of_round[row] > hole.roundness:
        yield (
            "roundness",
            f"{measures.out_of_round[row]:.3f} {spec.unit} out of round, above {hole.roundness:g}",
        )
    if (
        spec.position_tolerance
        and (gap := abs(measures.at[row] - expected)) > spec.position_tolerance
    ):
        yield (
            "position",
            f"{gap:.3f} {spec.unit} out of position, above {spec.position_tolerance:g}",
        )
