"""What an inspection gives back: a verdict on the picture, on each part and on each hole."""

from dataclasses import dataclass, field
from typing import Any, NamedTuple

import numpy as np

from ovalis.arrays import Floats, Pixels
from ovalis.drawing import BAD, GOOD, Tag, draw
from ovalis.geometry import Ellipses
from ovalis.inspection.faults import Fault
from ovalis.io.results import to_records

_FAULTS_IN_LEGEND = 8
_LONGEST_LEGEND = 90  # characters of a fault
_MOST_NAMES = 40  # rims; in a fuller picture only those in the legend are named


class HoleResult(NamedTuple):
    """One rim that the spec names, or one extra hole. Lengths are in the spec's unit.

    A value that was not measured is None.
    """

    hole: str
    """Its name, which is the same however the part is turned, unless the pattern is symmetric."""
    nominal: float | None
    tolerance: float | None
    measured: float | None
    deviation: float | None
    verdict: str
    """PASS or FAIL."""
    faults: str
    """The kinds of its faults, with spaces between."""
    error: float | None = None
    """The standard error of `measured`."""
    off_position: float | None = None
    """From its place in the pattern; for another rim, from its hole's centre."""
    inscribed: float | None = None
    enclosing: float | None = None
    roundness: float | None = None
    """The diameters of the largest inscribed and smallest enclosing circle, and the radial zone."""
    flaw: float | None = None
    flaw_degrees: float | None = None
    """The edge's worst deviation from its ellipse, outward, and its direction from +x towards +y."""
    open_share: float | None = None
    cx: float | None = None
    cy: float | None = None
    """In pixels; for a missing hole, where it belongs."""


@dataclass(frozen=True)
class Part:
    """One part of a picture."""

    number: int
    """From 1 in reading order."""
    faults: list[Fault]
    holes: list[HoleResult]
    """In the order of the spec, with missing ones, and then any extra ones."""
    flipped: bool = False

    @property
    def passed(self) -> bool:
        """Whether the part has no fault."""
        return not self.faults


@dataclass(frozen=True)
class Verdict:
    """What `inspect` found in one picture."""

    holes: Ellipses
    """The rims that were found, in pixels, with the `part` and the `name` of each."""
    faults: list[Fault]
    """Those of all the parts."""
    missing: Ellipses
    """Where, in pixels, the missing holes of a pattern belong."""
    parts: list[Part] = field(default_factory=list)
    stretches: list[Floats] = field(default_factory=list, repr=False)
    """The faulty stretches of edge, each (K, 2) in pixels."""

    @property
    def passed(self) -> bool:
        """Whether no part has a fault."""
        return not self.faults

    def to_record(self) -> dict[str, Any]:
        """The verdict as plain values, as `--json` writes it."""
        parts = [
            {
                "part": part.number,
                "passed": part.passed,
                "flipped": part.flipped,
                "faults": [fault._asdict() for fault in part.faults],
                "holes": [hole._asdict() for hole in part.holes],
            }
            for part in self.parts
        ]
        faults = [fault._asdict() for fault in self.faults]
        ellipses = to_records(self.holes)
        return {"passed": self.passed, "faults": faults, "ellipses": ellipses, "parts": parts}

    def overlay(self, pixels: Pixels) -> Pixels:
        """The picture in RGB: good holes green, faulty ones red, flaws yellow, missing ones crossed."""
        holes, bad = self.holes, {fault.row for fault in self.faults}
        colours = [BAD if row in bad else GOOD for row in range(len(holes))]
        named = {fault.row for fault in self.faults[:_FAULTS_IN_LEGEND]}
        reach = holes.diameter / 2 * np.sqrt(0.5)
        tags = [
            Tag(
                holes.name[row],
                holes.cx[row] + reach[row],
                holes.cy[row] - reach[row],
                colours[row],
            )
            for row in range(len(holes))
            if len(holes) <= _MOST_NAMES or row in named
        ]
        for part in self.parts if len(self.parts) > 1 else ():
            if len(own := holes[holes.part == part.number]):
                text = f"part {part.number}: {'PASS' if part.passed else 'FAIL'}"
                tags.append(Tag(text, own.cx.mean(), own.cy.mean(), GOOD if part.passed else BAD))
        legend = [("PASS", GOOD) if self.passed else ("FAIL", BAD)]
        legend += [(own.message[:_LONGEST_LEGEND], BAD) for own in self.faults[:_FAULTS_IN_LEGEND]]
        outlines = Ellipses(holes.params)
        return draw(pixels, outlines, colours, legend, self.missing, self.stretches, tags)
