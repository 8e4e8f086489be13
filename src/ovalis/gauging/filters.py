"""The user's filters. They choose among finished rows and never change one."""

import math
from dataclasses import dataclass
from typing import Literal, get_args

import numpy as np

from ovalis.arrays import Bools, Floats, Pixels
from ovalis.errors import OvalisError
from ovalis.fitting.brightness import with_brightness
from ovalis.gauging.regions import Region, RegionsLike, as_regions, region_numbers
from ovalis.geometry import Ellipses
from ovalis.geometry.derived import Origin, derived_columns
from ovalis.geometry.rims import outermost_rim

DiameterRange = tuple[float | None, float | None]
Polarity = Literal["dark", "bright"]
_ANY_SIZE = (0.0, math.inf)


@dataclass(frozen=True)
class Filters:
    """The checked filters of one call, for a picture with this origin."""

    origin: Origin
    threshold: float
    pixels: tuple[float, float]
    millimetres: tuple[float, float]
    polarity: Polarity | None
    regions: list[Region]

    @staticmethod
    def checked(
        origin: Origin,
        threshold: float,
        diameter: DiameterRange | None,
        diameter_mm: DiameterRange | None,
        polarity: Polarity | None,
        region: RegionsLike,
    ) -> "Filters":
        """From the arguments of `Detector.__call__`."""
        if not 0 <= threshold <= 1:
            raise OvalisError(f"The threshold is a score from 0 to 1, not {threshold:g}")
        if diameter_mm and origin.plane is None:
            raise OvalisError(
                "A diameter in millimetres needs a scale: --mm-per-px, --calibration or `scale=`"
            )
        if polarity is not None and polarity not in get_args(Polarity):
            raise OvalisError(f"The polarity is dark or bright, not '{polarity}'")
        regions = [] if region is None else as_regions(region)
        return Filters(origin, threshold, _ends(diameter), _ends(diameter_mm), polarity, regions)

    @property
    def sought(self) -> tuple[float, float]:
        """The diameters in pixels that a finder has to search, roughly."""
        if self.millimetres == _ANY_SIZE:
            return self.pixels
        one_pixel = np.array([[self.origin.width / 2, self.origin.height / 2, 0.5, 0.5, 0]])
        low, high = np.divide(self.millimetres, self._diameters_mm(one_pixel)).tolist()
        return low, high

    def apply(self, found: Ellipses, pixels: Pixels, group_rims: bool) -> Ellipses:
        """The rows that pass, with their brightness and, if there are regions, their `region`."""
        found = found[(found.score >= self.threshold) & _within(found.diameter, self.pixels)]
        if self.millimetres != _ANY_SIZE:
            found = found[_within(self._diameters_mm(found.params), self.millimetres)]
        found = with_brightness(pixels, found)
        if self.polarity:
            step = found.brightness_inside - found.brightness_outside
            found = found[step < 0 if self.polarity == "dark" else step > 0]
        if not self.regions:
            return found
        outer = found.params[outermost_rim(found.params)] if group_rims else found.params
        numbers = region_numbers(self.regions, outer[:, :2], pixels.shape)
        return found.with_columns(region=numbers)[numbers > 0]

    def _diameters_mm(self, params: Floats) -> Floats:
        return derived_columns(params, {}, self.origin)["diameter_mm"]


def _ends(diameter: DiameterRange | None) -> tuple[float, float]:
    """The checked ends of a range of diameters, of which either may be open."""
    low, high = diameter or (None, None)
    low, high = low or 0.0, math.inf if high is None else high
    if not 0 <= low < high:
        raise OvalisError(f"The diameter range {low:g} to {high:g} must rise from 0 or above")
    return low, high


def _within(values: Floats, ends: tuple[float, float]) -> Bools:
    return (values >= ends[0]) & (values <= ends[1])
