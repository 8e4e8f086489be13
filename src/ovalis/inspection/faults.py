"""Holding the readings against the spec. What was not measured never passes."""

from collections.abc import Iterator
from typing import NamedTuple

import numpy as np

from ovalis.arrays import Bools, Floats, Ints
from ovalis.inspection.looks import Change
from ovalis.inspection.rays import DEVIATION, edge_points
from ovalis.inspection.readings import Readings
from ovalis.inspection.spec import CRACK, MIN_CONTRAST

STANDARD_ERRORS = 2
"""By which a diameter must be inside its tolerance: about 95% confidence."""
_EDGE_NOISES = 5.5  # a smaller deviation is noise, in one of a hole's hundreds of rays ...
_MOST_EDGE_NOISE = 1.0  # ... unless it is above this many pixels
_LEAST_FLAW = 0.3  # px; the pixel grid alone moves a traced edge by nearly this
_ZONE_NOISES = 2.0  # of one ray's noise, that the filtered zone of a perfect circle shows ...
_MOST_ZONE_NOISE = 0.4  # ... up to this many pixels
_DOUBT_MATTERS = 0.25  # of the tolerance, above which a doubt is named as the cause
_CRACK_WIDTH = 0.6  # of its depth; a wider gap is a chip
_LOBES = 0.45  # the mean deviation over the largest; a sine wave has 0.64, a local flaw far less
_STRETCH_MARGIN = 2  # rays drawn to each side of a flaw

_CAUSES = (  # in the order of `Doubts`
    "its edge is clipped. Lower the exposure, or measure a master part (--master)",
    "the camera sharpens its edge. Switch sharpening off, or measure a master part (--master)",
    "its edge does not show the camera's tone curve. Put gamma = 1 (linear) or 2.2 (sRGB) in the "
    "spec, or measure a master part (--master)",
    "its edge does not look like the master part's. Restore the light, or measure the master again",
    "its edge is softer or duller than the others', as where a chamfer hides the bore. Focus or zoom in",
)
_BEYOND_AREA = "it lies beyond the calibrated area. Calibrate with a target that covers it"


class Fault(NamedTuple):
    """One reason for which a part fails."""

    kind: str
    """missing, extra, unmeasured, polarity, blocked, burr, chip, crack, diameter, roundness,
    position or concentricity."""
    message: str
    row: int | None = None
    """In `Verdict.holes`."""


class Flaw(NamedTuple):
    """A fault of one rim, before it is given the rim's name."""

    kind: str
    text: str
    stretch: Floats | None = None
    """(K, 2) pixels along the faulty part of the edge."""


class Limits:
    """The spec's limits for each reading, with their defaults, and which of them are broken."""

    def __init__(self, readings: Readings) -> None:
        self.readings = readings
        slots, edges, pixel = readings.slots, readings.edges, readings.pixel
        self.nominal, self.tolerance = slots.diameter[readings.slot], slots.tolerance[readings.slot]
        self.burr, self.chip = self._of("burr", self.tolerance), self._of("chip", self.tolerance)
        self.crack = self._of("crack", CRACK)
        # Beyond this, the longest and the shortest diameter cannot both be within their tolerance.
        self.roundness = self._of("roundness", 2 * self.tolerance)
        self.min_open = self._of("min_open", np.nan)
        position = self._of("position_tolerance", slots.spec.position_tolerance or np.inf)
        self.gap = self._of("concentricity", position)

        noise = np.clip(_EDGE_NOISES * edges.noise, _LEAST_FLAW, _MOST_EDGE_NOISE)
        self.burr_px = np.maximum(self.burr / pixel, noise)
        self.chip_px = np.maximum(self.chip / pixel, noise)
        self.inward, self.outward = edges.burr > self.burr_px, edges.chip > self.chip_px
        self.hairline = edges.streak > self.crack
        self.blocked = np.where(
            np.isnan(self.min_open), edges.reach > self.burr_px, edges.open_share < self.min_open
        )
        self.faint = readings.contrast_share < self._of("min_contrast", MIN_CONTRAST)
        self.reversed = slots.polarity[readings.slot] * edges.contrast < 0
        zone_noise = np.minimum(_ZONE_NOISES * edges.noise, _MOST_ZONE_NOISE) * pixel
        self.oval = readings.out_of_round > self.roundness
        self.lobed = readings.zone - zone_noise > self.roundness
        self.off = np.abs(readings.diameter - self.nominal)
        self.unsure = self.off + STANDARD_ERRORS * readings.error > self.tolerance
        self.astray = np.abs(readings.at - readings.expected) > self.gap
        self.coverage = np.maximum(readings.outlines.coverage, edges.clean)
        self.patchy = self.coverage < slots.spec.min_coverage

    def _of(self, key: str, default: Floats | float) -> Floats:
        given = self.readings.slots.given(key)[self.readings.slot]
        return np.where(np.isnan(given), default, given)

    @property
    def broken(self) -> Bools:
        """Which rims have any flaw."""
        outlines = self.readings.outlines
        unmeasured = outlines.cut | ~outlines.fitted | self.readings.beyond_area | self.patchy
        form = self.inward | self.outward | self.hairline | self.oval | self.lobed
        bore = self.blocked | self.faint | self.reversed
        return np.asarray(unmeasured | form | bore | self.unsure | self.astray)


def flaws_of(limits: Limits, row: int) -> list[Flaw]:
    """What is wrong with one rim. A flaw's own consequences, such as its roundness, are left out."""
    readings = limits.readings
    if readings.outlines.cut[row]:
        return [_unmeasured("the border of the image cuts it")]
    if not readings.outlines.fitted[row]:
        return [_unmeasured("it has no clean edge. It may be blocked or torn")]
    if limits.reversed[row]:
        seen, wanted = ("bright", "dark")[:: 1 if readings.edges.contrast[row] > 0 else -1]
        return [Flaw("polarity", f"is {seen} inside, where a good part is {wanted}")]
    flaws = [*_blockage(limits, row)]
    flaws += [flaw for flaw in _edge_flaws(limits, row) if not (flaws and flaw.kind == "burr")]
    if not flaws and limits.patchy[row]:
        return [_unmeasured(f"only {limits.coverage[row]:.0%} of its outline is in place")]
    if readings.beyond_area[row]:
        return [*flaws, _unmeasured(_BEYOND_AREA)]
    return [*flaws, *_size_flaws(limits, row, misshapen=bool(flaws))]


def flaw_of_change(change: Change) -> Flaw:
    """How a hole differs from its look."""
    if change.blocked:
        return Flaw("blocked", "blocked: the bore does not look like a good part's", change.points)
    x, y = change.points.mean(axis=0) - change.centre
    degrees = np.degrees(np.arctan2(y, x)) % 360
    text = f"a chip or crack at {degrees:.0f} degrees, where a good part shows material"
    return Flaw("chip", text, change.points)


def _direction(readings: Readings, row: int, ray: int) -> float:
    """Where a ray lies on its rim, in degrees from +x towards +y in the picture."""
    x, y = readings.rays_of(row)[ray, :2] - readings.outlines.params[row, :2]
    return float(np.degrees(np.arctan2(y, x)) % 360)


def _traced(rays: Floats) -> Floats:
    return edge_points(rays, DEVIATION)


def _unmeasured(reason: str) -> Flaw:
    return Flaw("unmeasured", f"not measured: {reason}")


def _blockage(limits: Limits, row: int) -> Iterator[Flaw]:
    readings, least = limits.readings, limits.min_open[row]
    edges = readings.edges
    # A burr reaches into the bore too, and is better named as one.
    just_a_burr = (
        limits.inward[row] and edges.reach[row] < edges.burr[row] < readings.outlines.b[row] / 2
    )
    if limits.blocked[row] and not just_a_burr:
        limit = "" if np.isnan(least) else f", below {least:.0%}"
        yield Flaw("blocked", f"blocked: {min(edges.open_share[row], 0.99):.0%} is open{limit}")
    elif limits.faint[row]:
        share = readings.contrast_share[row]
        yield Flaw("blocked", f"blocked: it has {share:.0%} of the contrast of the holes nearby")


def _edge_flaws(limits: Limits, row: int) -> Iterator[Flaw]:
    readings, unit = limits.readings, limits.readings.slots.spec.unit
    rays = readings.rays_of(row)
    is_hole = readings.slots.is_hole[readings.slot[row]]
    deviations = np.abs(rays[:, DEVIATION])
    strays = limits.inward[row] or limits.outward[row]
    if strays and deviations.mean() > _LOBES * deviations.max():
        zone = f"{readings.zone[row]:.3f} {unit}"
        yield Flaw("roundness", f"out of round: lobes, in a radial zone of {zone}", _traced(rays))
        return
    sides = (
        (-1, limits.inward, limits.burr, limits.burr_px),
        (1, limits.outward, limits.chip, limits.chip_px),
    )
    for sign, broken, limit, limit_px in sides:
        if not broken[row]:
            continue
        depths = sign * rays[:, DEVIATION]
        worst = int(depths.argmax())
        span = _run_around(depths > limit_px[row] / 2, worst)
        kind, what = ("burr", "a burr or flat") if sign < 0 else ("chip", "a chip or notch")
        if sign > 0 and (depths[span] > depths[worst] / 2).sum() < _CRACK_WIDTH * depths[worst]:
            kind, what = "crack", "a crack or slit"
        if not is_hole:
            what = f"the edge strays {'inward' if sign < 0 else 'outward'}"
        size = f"{depths[worst] * readings.pixel[row]:.3f} {unit}"
        text = f"{what}: {size} at {_direction(readings, row, worst):.0f} degrees, above {limit[row]:g}"
        yield Flaw(kind, text, _traced(rays[span]))
    if limits.hairline[row] and not limits.outward[row]:
        ray, length = int(readings.edges.streak_ray[row]), readings.outlines.b[row] / 2
        text = f"a hairline crack at {_direction(readings, row, ray):.0f} degrees"
        yield Flaw("crack", text, rays[ray, :2] + np.outer([0, length], rays[ray, 2:4]))


def _run_around(flags: Bools, ray: int) -> Ints:
    """The rays of the unbroken run of `flags` round one, and a few to each side."""
    turned = np.roll(flags, -ray)
    after, before = (int(np.append(side, False).argmin()) for side in (turned, turned[::-1]))
    return np.arange(ray - before - _STRETCH_MARGIN, ray + after + _STRETCH_MARGIN) % len(flags)


def _size_flaws(limits: Limits, row: int, misshapen: bool) -> Iterator[Flaw]:
    readings, unit = limits.readings, limits.readings.slots.spec.unit
    if limits.unsure[row]:
        size = f"diameter {readings.diameter[row]:.3f} {unit}"
        wanted = f"{limits.nominal[row]:g} +/- {limits.tolerance[row]:g}"
        doubts = STANDARD_ERRORS * readings.pixel[row] * np.array([d[row] for d in readings.doubts])
        margin = STANDARD_ERRORS * readings.error[row]
        surely_out = limits.off[row] - margin > limits.tolerance[row]
        if not surely_out and doubts.max() > _DOUBT_MATTERS * limits.tolerance[row]:
            cause = _CAUSES[int(doubts.argmax())]
            yield _unmeasured(
                f"{size} +/- {margin:.3f} is too unsure for {wanted}, because {cause}"
            )
        else:
            outside = limits.off[row] > limits.tolerance[row]
            yield Flaw(
                "diameter", f"{size} is {'outside' if outside else 'not surely within'} {wanted}"
            )
    if not misshapen and (limits.oval[row] or limits.lobed[row]):
        amount, what = readings.zone[row], "wide radial zone"
        if not limits.lobed[row]:
            amount, what = readings.out_of_round[row], "between its longest and shortest diameter"
        text = f"out of round: {amount:.3f} {unit} {what}, above {limits.roundness[row]:g}"
        yield Flaw("roundness", text, _traced(readings.rays_of(row)))
    if limits.astray[row]:
        gap = f"{abs(readings.at[row] - readings.expected[row]):.3f} {unit}"
        if readings.slots.is_hole[readings.slot[row]]:
            yield Flaw("position", f"{gap} out of position, above {limits.gap[row]:g}")
        else:
            yield Flaw("concentricity", f"{gap} off its hole's centre, above {limits.gap[row]:g}")
