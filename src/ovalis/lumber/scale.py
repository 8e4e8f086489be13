"""Millimetres for a board's scans, from what the user states. A slip in a unit is refused."""

import math
from dataclasses import dataclass

from ovalis.errors import OvalisError
from ovalis.lumber.face import Face
from ovalis.lumber.section import Section

_NARROWEST_MM = 24  # a batten; the width of any board in inches, and of most in cm, is less
_WIDEST_MM = 1500  # a slab
_THINNEST_MM = 3  # a lamella
_SHORTEST_MM = 30
_LONGEST_MM = 30_000
_FINEST_ALONG = 1 / 3  # of a pixel's width; scanners are seldom finer along the board than across
_COARSEST_ALONG = 12
_AGREEMENT = 0.1  # the share by which two statements of one measure may differ
_UNITS = "A bare number is in millimetres; a unit may follow, as in 5.5x1.5in or 3.6m."


@dataclass(frozen=True)
class StatedScale:
    """What the user says of a board's size, in millimetres. Any part may be unknown."""

    section: Section | None = None
    length: float | None = None
    mm_per_px: tuple[float, float] | None = None
    """Along and across the first face."""

    def __post_init__(self) -> None:
        given = (*(self.mm_per_px or ()), *([] if self.length is None else [self.length]))
        if not all(0 < value < math.inf for value in given):
            raise OvalisError("The length and the millimetres per pixel must be above 0")
        if self.length and not (self.section or self.mm_per_px):
            raise OvalisError("A length needs the board's size too, such as --size 140x38")
        if self.section:
            _require_within(self.section.width, _NARROWEST_MM, _WIDEST_MM, "wide")
            _require_within(self.section.thickness, _THINNEST_MM, _WIDEST_MM, "thick")
        if self.length:
            _require_within(self.length, _SHORTEST_MM, _LONGEST_MM, "long")

    @property
    def assumes_square_pixels(self) -> bool:
        """Whether only the scale across the board is known."""
        return bool(self.section) and not (self.length or self.mm_per_px)

    def measure(self, face: Face) -> tuple[float, float] | None:
        """The length and width of the first face in millimetres, or None if there is no scale."""
        length, width = self.length, self.section.width if self.section else None
        if self.mm_per_px:
            length = _agreed(length, self.mm_per_px[0] * face.length, face, "long")
            width = _agreed(width, self.mm_per_px[1] * face.width, face, "wide")
        if width is None:
            return None
        length = length or face.length * width / face.width
        _require_within(width, _NARROWEST_MM, _WIDEST_MM, "wide")
        _require_within(length, _SHORTEST_MM, _LONGEST_MM, "long")
        along, across = length / face.length, width / face.width
        if not _FINEST_ALONG <= along / across <= _COARSEST_ALONG:
            raise OvalisError(
                f"{face.name}: a board {length:.0f} mm long and {width:.0f} mm wide would make each "
                f"pixel {along:.3g} mm along and {across:.3g} mm across, unlike any scanner's. {_UNITS}"
            )
        return length, width


def _require_within(value: float, least: float, most: float, measure: str) -> None:
    if not least <= value <= most:
        raise OvalisError(f"No board is {value:g} mm {measure}. {_UNITS}")


def _agreed(stated: float | None, seen: float, face: Face, measure: str) -> float:
    if stated and abs(seen - stated) > _AGREEMENT * stated:
        raise OvalisError(
            f"{face.name}: by --mm-per-px the board is {seen:.0f} mm {measure}, not {stated:g} mm"
        )
    return stated or seen
