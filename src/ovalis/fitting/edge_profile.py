"""The mean brightness across an outline, as a share of the picture's white.

Constants with no stated source are empirical.
"""

import math
from typing import Annotated, Any

import numpy as np

from ovalis.arrays import Array, Floats
from ovalis.fitting.band import Band, Bands, gather_band, own_band
from ovalis.fitting.numerics import FRAME_SIZE, median, semi_axes
from ovalis.jit import Matrix, Matrix32, kernel, loop

_REACH_BLURS = 3  # a profile reaches this many blurs to each side, plus ...
_REACH_PX = 3.5  # ... this, which takes in a camera's sharpening halo
_BINS = 36  # within that reach
_END_BLURS = 1.5  # over which each end must be flat ...
_FLAT_END = 0.02  # ... to this share of the contrast, plus ...
_FLAT_NOISES = 4  # ... this many of a bin's standard errors
_FURTHER_BLURS = 5  # to each side, if it is not
MOST_BINS = 112  # which leaves a whole vector of empty ones
_MOST_PIXELS = 20_000  # of one outline; more would not show the camera better
_SECTORS = 24
_FLAWED_SECTOR = 2.5  # times the median sector's variance about the profile
_SECTOR_X, _SECTOR_Y = (
    wave(2 * np.pi * np.arange(_SECTORS) / _SECTORS) for wave in (np.cos, np.sin)
)
_NEAR_BLURS = 2.0  # a softer edge differs within this distance, and uneven light as far again ...
_NEAR_SHARE = 0.61  # ... where a Gaussian step has this share of its height within that distance

# The rows of the table of sums: first those of each bin, then those of each sector.
_PIXELS, _DISTANCES, _VALUES, _SQUARED_DISTANCES, _SQUARED_VALUES, _PRODUCTS, _VARIANCE = range(7)
_MISFIT, _SIZE, _STEEPER, _FLAWED = range(7, 11)

_PROFILE = np.dtype(
    [
        ("frame", "f8", FRAME_SIZE),
        ("blur", "f8"),  # px, as the edge fit has it
        ("inside", "f8"),
        ("outside", "f8"),  # the brightness on each side, for the caller to fill in
        ("ceiling", "f8"),  # at which the camera is taken to clip
        # Bins of distance from the outline, from inside to outside. Only those after `bins` are empty.
        ("bins", "i8"),
        ("distance", "f8", MOST_BINS),
        ("value", "f8", MOST_BINS),
        ("pixels", "f8", MOST_BINS),
        ("ends", "f8", 2),  # the first and the last value
        ("noise", "f8"),  # the variance of one pixel
        ("side_noise", "f8", 2),  # the same inside and outside alone
        ("curvature", "f8"),  # of the outline, in 1 / px
        # The brightness by which the edge is softer on one side of the outline, as beside a hole's wall.
        ("lopsidedness", "f8"),
    ]
)
Profiles = Annotated[Array, _PROFILE, 1]
Profile = Any
"""One element of `Profiles`."""


def mean_profiles(grey: Array, frames: Floats, blurs: Floats, white: float) -> Profiles:
    """The profile across each outline. It reaches further if it would end on another edge."""
    profiles = np.zeros(len(frames), _PROFILE)
    profiles["frame"], profiles["blur"], profiles["ceiling"] = frames, blurs, 1.0
    sums = np.zeros((_FLAWED + 1, MOST_BINS))
    if len(frames):
        _fill_profiles(own_band(), np.ascontiguousarray(grey), white, sums, profiles)
    return profiles


@loop
def _fill_profiles(
    bands: Bands, grey: Matrix32, white: float, sums: Matrix, profiles: Profiles
) -> None:
    for row in range(len(profiles)):
        profile, band = profiles[row], bands[0]
        blur, (a, b), values = profile.blur, semi_axes(profile.frame), profile.value
        reach, profile.curvature = _REACH_BLURS * blur + _REACH_PX, 2 / (a + b)
        per_px = _BINS / (2 * reach)
        for _ in range(2):
            inward = min(reach, 0.9 * b)
            count = gather_band(
                band, grey, profile.frame, inward, reach, _SECTORS, _MOST_PIXELS + 0.0
            )
            for sector in range(_SECTORS):
                sums[_FLAWED, sector] = 0.0
            for is_first in (True, False):  # then without the sectors that a burr or scratch spoils
                _sum_bins(band, count, inward, per_px, sums)
                if is_first:
                    lean = _compare_sectors(band, count, inward, per_px, blur, sums)
                    profile.lopsidedness = lean / (math.pi * (a + b) * _NEAR_BLURS * blur * white)
            bins, back = _take_means(sums, white, profile), int(_END_BLURS * blur * per_px) + 1
            if bins <= 2 * back:
                break
            slope = max(
                abs(values[0] - values[back]), abs(values[bins - 1] - values[bins - 1 - back])
            )
            contrast = abs(values[bins // 2 + back] - values[bins // 2 - back])
            if slope < _FLAT_END * contrast + _FLAT_NOISES * math.sqrt(
                profile.noise / profile.pixels[back]
            ):
                break
            reach += _FURTHER_BLURS * blur


@kernel
def _sum_bins(band: Band, count: int, inward: float, per_px: float, sums: Floats) -> None:
    for term in range(_VARIANCE):
        for place in range(MOST_BINS):
            sums[term, place] = 0.0
    for pixel in range(count):
        sector = band.sector[pixel]
        distance = band.distance[pixel] + 0.0
        value = band.value[pixel] + 0.0
        if sector >= 0 and not sums[_FLAWED, sector]:
            k = np.uint32((distance + inward) * per_px)
            sums[_PIXELS, k] += 1
            sums[_DISTANCES, k] += distance
            sums[_VALUES, k] += value
            sums[_SQUARED_DISTANCES, k] += distance * distance
            sums[_SQUARED_VALUES, k] += value * value
            sums[_PRODUCTS, k] += distance * value


@kernel
def _compare_sectors(
    band: Band, count: int, inward: float, per_px: float, blur: float, sums: Floats
) -> float:
    """Mark the flawed sectors. Returns the sum over the others' pixels that gives the lopsidedness."""
    for sector in range(_SECTORS):
        sums[_MISFIT, sector] = sums[_SIZE, sector] = sums[_STEEPER, sector] = 0.0
    for pixel in range(count):
        sector, distance = band.sector[pixel], band.distance[pixel]
        if sector >= 0:
            k = np.uint32((distance + inward) * per_px)
            left = band.value[pixel] - sums[_VALUES, k] / sums[_PIXELS, k]
            away = abs(distance) / (_NEAR_BLURS * blur)
            weight = (1 + _NEAR_SHARE) * (away < 1) - _NEAR_SHARE * (away < 2)
            sums[_MISFIT, sector] += left * left
            sums[_SIZE, sector] += 1
            sums[_STEEPER, sector] += left * weight * math.copysign(1.0, distance)
    for sector in range(_SECTORS):
        sums[_MISFIT, sector] /= sums[_SIZE, sector] + 1e-9
    limit, lean_x, lean_y = _FLAWED_SECTOR * median(sums[_MISFIT], _SECTORS), 0.0, 0.0
    for sector in range(_SECTORS):
        sums[_FLAWED, sector] = sums[_MISFIT, sector] > limit
        steeper = (1 - sums[_FLAWED, sector]) * sums[_STEEPER, sector]
        lean_x, lean_y = lean_x + steeper * _SECTOR_X[sector], lean_y + steeper * _SECTOR_Y[sector]
    return math.sqrt(lean_x * lean_x + lean_y * lean_y)


@kernel
def _take_means(sums: Floats, white: float, profile: Profile) -> int:
    """Fill the profile's bins and its noise. Returns the number of bins."""
    bins, variances = 0, sums[_VARIANCE]
    for k in range(MOST_BINS):
        own, profile.pixels[k] = sums[_PIXELS, k], 0.0
        if own > 0:
            distance, value = sums[_DISTANCES, k] / own, sums[_VALUES, k] / own
            # The scatter about a line, since the brightness changes across a bin on an edge.
            along = sums[_PRODUCTS, k] - own * distance * value
            spread = sums[_SQUARED_DISTANCES, k] - own * distance * distance + 1e-6
            scatter = sums[_SQUARED_VALUES, k] - own * value * value - along * along / spread
            variances[bins] = max(scatter, 0.0) / (max(own - 2, 1.0) * white * white)
            profile.pixels[bins] = own
            profile.distance[bins] = distance
            profile.value[bins] = value / white
            bins += 1
    side = bins // 4
    inner, outer = median(variances, side), median(variances[bins - side :], side)
    profile.side_noise[0], profile.side_noise[1], profile.noise = inner, outer, (inner + outer) / 2
    profile.ends[0], profile.ends[1], profile.bins = profile.value[0], profile.value[bins - 1], bins
    return bins
