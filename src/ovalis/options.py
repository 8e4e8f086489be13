"""Numbers as people type them in options, on the command line and in an address."""

import math
import re
from typing import Any

from ovalis.errors import OvalisError

_NUMBER = r"\s*-?\d+(\.\d*)?\s*"
_MILLIMETRES_IN = {
    **{"mm": 1.0, "cm": 10.0, "m": 1000.0},
    **dict.fromkeys(("in", "inch", "inches", '"'), 25.4),
    **dict.fromkeys(("ft", "foot", "feet", "'"), 304.8),
}


def parse_pair(text: str, option: str, separators: str, example: str) -> tuple[float, float]:
    """Two numbers above zero, such as `140x38`."""
    try:
        first, second = map(float, re.split(f"[{separators}]", text))
        if 0 < first < math.inf and 0 < second < math.inf:
            return first, second
    except ValueError:
        pass
    raise OvalisError(f"{option} takes numbers above 0, as in {example}; not '{text}'")


def parse_size(text: str) -> tuple[tuple[float, float], float | None]:
    """A board's width and thickness, such as `5.5x1.5in`, and the millimetres in any stated unit."""
    parts = [_with_unit(part) for part in re.split("[xX×*]", text)]
    if len(parts) != 2 or not (parts[0] and parts[1]):
        raise OvalisError(f"--size takes numbers above 0, as in 140x38 or 5.5x1.5in; not '{text}'")
    (width, width_unit), (thickness, unit) = parts[0], parts[1]
    if width_unit and unit:
        width *= width_unit / unit
    return (width, thickness), unit or width_unit


def parse_length(text: str) -> tuple[float, float | None]:
    """A board's length, such as `3.6m`, and the millimetres in any stated unit."""
    if parsed := _with_unit(text):
        return parsed
    raise OvalisError(f"--length takes a number above 0, as in 3660, 3.6m or 12ft; not '{text}'")


def _with_unit(text: str) -> tuple[float, float | None] | None:
    # A comma before three digits may part thousands, so it is not taken for a decimal point.
    found = re.fullmatch(r"\s*(\d+,\d\d?|\d+\.?\d*|\.\d+)\s*(\D*?)\s*", text.lower())
    if not found or (found[2] and found[2] not in _MILLIMETRES_IN):
        return None
    number = float(found[1].replace(",", "."))
    return (number, _MILLIMETRES_IN.get(found[2])) if number else None


def parse_mm_per_px(text: str) -> tuple[float, float]:
    """The scale along x and y, from one number or two. `1,25` could be either, and is refused."""
    if whole := re.fullmatch(r"\s*(\d+),(\d+)\s*", text):
        first, second = whole.groups()
        pair = (
            f", or {first}.0,{second}.0 for two scales" if int(first) and second[0] != "0" else ""
        )
        raise OvalisError(
            f"--mm-per-px {text} is ambiguous. Use a decimal point: {first}.{second}{pair}"
        )
    return parse_pair(
        text if "," in text else f"{text},{text}", "--mm-per-px", ",", "0.05 or 0.05,0.2"
    )


def parse_diameter(text: str | None) -> dict[str, Any]:
    """`20:60` or `5:7mm` as the keyword argument `diameter` or `diameter_mm`."""
    if text is None:
        return {}
    numbers, units = re.subn(r"\s*mm\s*(?=:|$)", "", text, flags=re.IGNORECASE)
    try:
        low, high = numbers.split(":")
        ends = float(low or 0), float(high or math.inf)
    except ValueError:
        raise OvalisError(
            f"--diameter takes MIN:MAX in pixels or millimetres, as in 20:60 or 4.5:6mm; not '{text}'"
        ) from None
    return {"diameter_mm" if units else "diameter": ends}


def parse_numbers(text: str, option: str, fields: str) -> tuple[float, ...]:
    """As many numbers, with commas between them, as `fields` names: such as `X,Y`."""
    if is_numbers(text) and text.count(",") == fields.count(","):
        return tuple(map(float, text.split(",")))
    raise OvalisError(f"{option} takes {fields} in pixels; not '{text}'")


def is_numbers(text: str) -> bool:
    """Whether this is numbers with commas between them, and so not a file's name."""
    return bool(re.fullmatch(f"{_NUMBER}(,{_NUMBER})*", text))
