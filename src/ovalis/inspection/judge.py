"""From readings to a verdict, with every hole and fault under its part."""

import numpy as np

from ovalis.arrays import Floats, Ints
from ovalis.gauging.millimetres import to_pixels
from ovalis.geometry import Ellipses
from ovalis.geometry.gaussian import mahalanobis
from ovalis.geometry.rims import number_objects
from ovalis.geometry.text import plain_values
from ovalis.inspection.faults import Fault, Flaw, Limits, flaw_of_change, flaws_of
from ovalis.inspection.looks import Change, find_changes, just_as_drafted
from ovalis.inspection.rays import DEVIATION
from ovalis.inspection.readings import Readings
from ovalis.inspection.results import HoleResult, Part, Verdict

EXTRA = "extra"
"""The name of a hole that the spec does not have."""
_FORM_FAULTS = ("blocked", "burr", "chip", "crack")
_PLAIN_IN_A_LOOK = 2.0  # px; a smaller flaw may lie within a look's play


def judge(readings: Readings) -> Verdict:
    """Pass or fail each part."""
    limits, numbers = Limits(readings), _part_numbers(readings)
    flaws = {row: flaws_of(limits, row) for row in np.flatnonzero(limits.broken).tolist()}
    ungauged = _compare_looks(readings, flaws)
    holes = _outlines(readings, numbers)
    unit, extras = readings.slots.spec.unit, readings.scene.diameter[readings.extras].tolist()
    for row, diameter in enumerate(extras, len(readings.slot)):
        flaws[row] = [Flaw("extra", f"not in the spec; diameter {diameter:.3f} {unit}")]
    results = _hole_results(readings, holes, flaws)

    parts, missing = [], []
    for index in np.argsort(numbers).tolist():
        number = int(numbers[index])
        prefix = f"part {number}, " if len(numbers) > 1 else ""
        rows = np.flatnonzero(holes.part == number).tolist()
        faults = [
            Fault(flaw.kind, f"{prefix}{_describe(holes, row)}: {flaw.text}", row)
            for row in rows
            for flaw in flaws.get(row, ())
        ]
        by_slot = {
            int(readings.slot[row]): results[row] for row in rows if row < len(readings.slot)
        }
        absent, absences, circles = _absent(readings, index, set(by_slot))
        faults += [Fault("missing", prefix + text) for text in absences]
        for change, flaw in ungauged:
            if change.part == index and not (mahalanobis(circles.params, change.centre) < 1).any():
                x, y = change.centre
                text = f"{prefix}ungauged hole at ({x:.0f}, {y:.0f}) px: {flaw.text}"
                faults.append(Fault(flaw.kind, text))
        by_slot |= absent
        listed = [by_slot[slot] for slot in sorted(by_slot)]
        listed += [results[row] for row in rows if row >= len(readings.slot)]
        placement = readings.placements[index]
        parts.append(Part(number, faults, listed, bool(placement and placement.flipped)))
        missing.append(circles)
    stretches = [f.stretch for own in flaws.values() for f in own if f.stretch is not None]
    stretches += [change.points for change, _ in ungauged]
    every_fault = [fault for part in parts for fault in part.faults]
    return Verdict(holes, every_fault, Ellipses.concatenate(missing), parts, stretches)


def _compare_looks(readings: Readings, flaws: dict[int, list[Flaw]]) -> list[tuple[Change, Flaw]]:
    """Amend each row's `flaws` by the spec's looks. Returns those of the holes that are not gauged."""
    # The trace of such a hole can run astray through a thread or a glint that a good one has too.
    for row in just_as_drafted(readings, list(flaws)):
        deep = max(readings.edges.burr[row], readings.edges.chip[row]) > _PLAIN_IN_A_LOOK
        false = (*_FORM_FAULTS, "roundness") if deep else ("blocked",)
        flaws[row] = [flaw for flaw in flaws[row] if flaw.kind not in false]
    ungauged = []
    for change in find_changes(readings):
        flaw = flaw_of_change(change)
        if change.row is None:
            ungauged.append((change, flaw))
        elif not any(own.kind in (*_FORM_FAULTS, "polarity") for own in flaws.get(change.row, ())):
            flaws.setdefault(change.row, []).append(flaw)
    return ungauged


def _describe(holes: Ellipses, row: int) -> str:
    name = "hole" if holes.name[row] == EXTRA else f"hole {holes.name[row]}"
    return f"{name} at ({holes.cx[row]:.0f}, {holes.cy[row]:.0f}) px"


def _part_numbers(readings: Readings) -> Ints:
    """Each part's number in reading order."""
    count = len(readings.placements)
    if count == 1:
        return np.ones(1, np.intp)
    circles = np.tile([0.0, 0, 1, 1, 0], (count, 1))
    for part in np.unique(readings.part):
        own = readings.outlines.params[readings.part == part]
        circles[part, :2] = own[:, :2].mean(axis=0)
        circles[part, 2:4] = (np.hypot(*(own[:, :2] - circles[part, :2]).T) + own[:, 2]).max()
    ordered = number_objects(Ellipses(circles, columns={"index": np.arange(count)}), False)
    return np.argsort(ordered.columns["index"]) + 1


def _outlines(readings: Readings, numbers: Ints) -> Ellipses:
    """The rims and then the extra holes, each of which goes with the nearest part."""
    slots, outlines = readings.slots, readings.outlines
    rims = outlines.with_columns(
        object=np.cumsum(slots.is_hole[readings.slot]),
        part=numbers[readings.part],
        name=np.array(slots.names)[readings.slot],
    )
    if len(readings.extras):
        extras = readings.scene.found[readings.extras].found_in(outlines.origin)
        gaps = np.abs(readings.scene.at[readings.extras, None] - readings.at)
        extras = extras.with_columns(
            object=len(rims) + 1 + np.arange(len(extras)),
            part=rims.part[gaps.argmin(axis=1)] if len(rims) else 1,
            name=EXTRA,
        )
        rims = Ellipses.concatenate([rims, extras])
    return rims.found_in(outlines.origin)


def _hole_results(
    readings: Readings, holes: Ellipses, flaws: dict[int, list[Flaw]]
) -> list[HoleResult]:
    """One for each row of `holes`."""
    slots, edges = readings.slots, readings.edges
    known = readings.outlines.fitted & ~readings.outlines.cut
    flaw, degrees = np.zeros((2, len(known)))
    rays, starts = readings.traces.rays, readings.traces.starts
    worst = rays[starts[:-1][known] + edges.worst_ray[known].astype(int)]
    x, y = (worst[:, :2] - readings.outlines.params[known, :2]).T
    flaw[known], degrees[known] = worst[:, DEVIATION], np.degrees(np.arctan2(y, x)) % 360
    measures = {
        "measured": readings.diameter,
        "deviation": readings.diameter - slots.diameter[readings.slot],
        "error": readings.error,
        "off_position": np.abs(readings.at - readings.expected),
        "inscribed": readings.inscribed,
        "enclosing": readings.enclosing,
        "roundness": readings.zone,
        "flaw": flaw * readings.pixel,
        "flaw_degrees": degrees.round(),
        "open_share": np.where(slots.is_hole[readings.slot], edges.open_share, np.nan),
    }
    columns: dict[str, Floats] = {
        name: np.where(known, values, np.nan) for name, values in measures.items()
    }
    columns |= {
        "nominal": slots.diameter[readings.slot],
        "tolerance": slots.tolerance[readings.slot],
    }
    unknown = np.full(len(readings.extras), np.nan)
    columns = {name: np.concatenate([values, unknown]) for name, values in columns.items()}
    columns["measured"][len(known) :] = readings.scene.diameter[readings.extras]
    table = {name: plain_values(values) for name, values in columns.items()}
    table |= {
        "hole": holes.name.tolist(),
        "cx": plain_values(holes.cx),
        "cy": plain_values(holes.cy),
    }
    table["faults"] = [" ".join(f.kind for f in flaws.get(row, ())) for row in range(len(holes))]
    table["verdict"] = ["FAIL" if kinds else "PASS" for kinds in table["faults"]]
    return list(map(HoleResult, *(table[name] for name in HoleResult._fields)))


def _absent(
    readings: Readings, part: int, found: set[int]
) -> tuple[dict[int, HoleResult], list[str], Ellipses]:
    """For the slots that a part lacks: their results, the faults' wording and where they belong."""
    slots, placement = readings.slots, readings.placements[part]
    absent = [slot for slot in range(len(slots.names)) if slot not in found]
    placed = [slot for slot in absent if placement and np.isfinite(slots.place[slot])]
    circles = Ellipses()
    if placement and placed:
        at, radii = placement(slots.place[placed]), slots.diameter[placed] / 2
        flat = Ellipses(np.column_stack([at.real, at.imag, radii, radii, 0 * radii]))
        circles = to_pixels(flat, readings.scene.scale)
    places = dict(zip(placed, circles.params[:, :2].round(1).tolist(), strict=True))

    results, texts = {}, []
    for slot in absent:
        edge, (x, y) = slots.edge(slot), places.get(slot, (None, None))
        results[slot] = HoleResult(
            slots.names[slot],
            edge.diameter,
            edge.tolerance,
            None,
            None,
            "FAIL",
            "missing",
            cx=x,
            cy=y,
        )
        where = "" if x is None else f", expected at ({x:.0f}, {y:.0f}) px"
        if slots.is_hole[slot]:
            texts.append(f"missing: hole {slots.names[slot]}{where}")
        elif slots.hole[slot] in found:
            size = f"{edge.diameter:g} {slots.spec.unit}"
            texts.append(f"missing: the rim of {size} round hole {slots.names[slots.hole[slot]]}")
    if not found and not len(readings.extras):
        texts = [f"no hole was found; the spec has {slots.is_hole.sum()}"]
    return results, texts, circles
