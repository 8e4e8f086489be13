"""The user's filters. They choose among finished rows and never change one."""

import math

from ovalis.errors import OvalisError

DiameterRange = tuple[float | None, float | None]


def size_range(diameter: DiameterRange | None) -> tuple[float, float]:
    """The checked ends of a range of diameters, of which either may be open."""
    low, high = diameter or (None, None)
    low, high = low or 0.0, math.inf if high is None else high
    if not 0 <= low < high:
        raise OvalisError(f"The diameter range {low:g} to {high:g} must rise from 0 or above")
    return low, high
