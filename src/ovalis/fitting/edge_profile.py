"""The mean brightness across an outline, and a model of how a camera made it.

Blur is symmetric in linear light. So a profile's skew shows the camera's tone curve, a corner shows
clipping, and an overshoot shows sharpening. Brightness here is a share of the picture's white.

A *curve* is a number: 0 is linear, 1 is sRGB, and others lie between and beyond them.
Constants with no stated source are empirical.
"""

import math
from typing import NamedTuple

import numpy as np

from ovalis.arrays import Array, Floats
from ovalis.fitting.band import BAND_COLUMNS, DISTANCE, SECTOR, VALUE, blurred_step, gather_band
from ovalis.fitting.numerics import median, semi_axes, solve
from ovalis.jit import kernel

_SRGB_EXPONENT = 2.4  # IEC 61966-2-1
_SRGB_LIFT = 0.055  # the same

# The terms of the model.
SHIFT = 0  # px that the true edge lies outside the outline
BLUR = 1  # px, a Gaussian's standard deviation
INSIDE = 2  # linear light inside the edge
OUTSIDE = 3  # linear light outside it
SHARPENING = 4  # the amount of an unsharp mask
HALO = 5  # px, that mask's standard deviation
SECOND_RISE = 6  # the change of light beyond a second edge, such as a chamfer's or a ring's
SECOND_GAP = 7  # px from the edge outward to that one
TAILS = 8  # 0 for a Gaussian blur; above 0 for shorter tails, as defocus and a pixel's area give
MODEL_TERMS = 9
GAUSSIAN = np.array([SHIFT, BLUR, INSIDE, OUTSIDE])
DEFOCUSED = np.array([*GAUSSIAN, TAILS])
SHARPENED = np.array([*GAUSSIAN, SHARPENING, HALO])
DOUBLE = np.array([*GAUSSIAN, SECOND_RISE, SECOND_GAP])
"""The terms that are free in each kind of fit."""
_LOWEST = np.array([-30, 0.2, -1, -1, -0.4, 0.7, -2, -30, -0.2])
_HIGHEST = np.array([30, 30, 12, 12, 5, 12, 2, 30, 1.2])

_REACH_BLURS = 3  # a profile reaches this many blurs to each side, plus ...
_REACH_PX = 3.5  # ... this, which takes in a camera's sharpening halo
_BINS = 36  # within that reach
_END_BLURS = 1.5  # over which each end must be flat ...
_FLAT_END = 0.02  # ... to this share of the contrast, plus ...
_FLAT_NOISES = 4  # ... this many of a bin's standard errors
_FURTHER_BLURS = 5
_PIXELS, _DISTANCES, _VALUES, _SQUARED_DISTANCES, _SQUARED_VALUES, _PRODUCTS = range(6)
_SUMS = 6  # of each bin
SMOOTHED_BINS = 4  # each residual is the mean of so many
_SECTORS = 24
_FLAWED_SECTOR = 2.5  # times the median sector's variance about the profile
_SECTOR_X, _SECTOR_Y = (
    wave(2 * np.pi * np.arange(_SECTORS) / _SECTORS) for wave in (np.cos, np.sin)
)
_NEAR_BLURS = 2.0  # a softer edge differs within this distance, and uneven light as far again ...
_NEAR_SHARE = 0.61  # ... where a Gaussian step has this share of its height within that distance
_MOST_STEPS = 16
_SETTLED = 0.01  # the share of the misfit that a step must remove
_NUDGE = 1e-4  # of a term, for its derivative
_CENTROID_NODES = np.linspace(-3.6, 3.6, 9)  # blurs


class Profile(NamedTuple):
    """Bins of distance from an outline, from inside to outside. None is empty."""

    distance: Floats
    value: Floats
    pixels: Floats
    noise: float
    """The variance of one pixel."""
    noise_inside: float
    noise_outside: float
    """The same on each side alone."""
    curvature: float
    """Of the outline, in 1 / px."""
    lopsidedness: float
    """How much softer the edge is on one side of the outline, as where a hole shows its wall.

    It is the brightness by which that side's slope departs from the mean, near the edge.
    """


@kernel
def to_linear(value: float, curve: float) -> float:
    """The light that a camera with this curve stores as `value`."""
    lift = _SRGB_LIFT * max(curve, 0.0)
    return float((max(value + lift, 0.0) / (1 + lift)) ** (1 + (_SRGB_EXPONENT - 1) * curve))


@kernel
def from_linear(light: float, curve: float) -> float:
    """The value that a camera with this curve stores for `light`."""
    if curve == 0:
        return light
    lift = _SRGB_LIFT * max(curve, 0.0)
    return float((1 + lift) * max(light, 0.0) ** (1 / (1 + (_SRGB_EXPONENT - 1) * curve)) - lift)


@kernel
def curve_shift(inside: float, outside: float, curve: float) -> float:
    """How many blurs outside its apparent place a curve's edge between these values truly lies."""
    low, high = to_linear(inside, curve), to_linear(outside, curve)
    if curve == 0 or low == high:
        return 0.0
    total = 0.0
    for z in _CENTROID_NODES:
        seen = from_linear(low + (high - low) * blurred_step(z), curve)
        total += (seen - inside) / (outside - inside) - 0.5
    return float(total * (_CENTROID_NODES[1] - _CENTROID_NODES[0]))


@kernel
def mean_profile(grey: Array, frame: Floats, blur: float, white: float) -> Profile:
    """The profile across an outline. It reaches further if it would end on another edge."""
    reach = _REACH_BLURS * blur + _REACH_PX
    per_px = _BINS / (2 * reach)
    for _ in range(2):
        profile = _profile_within(grey, frame, blur, reach, per_px, white)
        values, back = profile.value, int(_END_BLURS * blur * per_px) + 1
        if len(values) <= 2 * back:
            break
        slope = max(abs(values[0] - values[back]), abs(values[-1] - values[-1 - back]))
        middle = len(values) // 2
        contrast = abs(values[middle + back] - values[middle - back])
        noise = math.sqrt(profile.noise / profile.pixels[back])
        if slope < _FLAT_END * contrast + _FLAT_NOISES * noise:
            break
        reach += _FURTHER_BLURS * blur
    return profile


@kernel
def _profile_within(
    grey: Array, frame: Floats, blur: float, reach: float, per_px: float, white: float
) -> Profile:
    """The profile up to `reach` pixels each way, without the sectors that a burr or scratch spoils."""
    a, b = semi_axes(frame)
    inward = min(reach, 0.9 * b)
    band = np.empty((int(4 * (a + b + 2 * reach) * (inward + reach + 1)), BAND_COLUMNS))
    count = gather_band(grey, frame, inward, reach, _SECTORS, band)
    sums, kept = np.zeros((_SUMS, int((inward + reach) * per_px) + 1)), np.ones(_SECTORS)
    _sum_bins(band[:count], inward, per_px, kept, sums)
    misfit, sizes, steeper = np.zeros(_SECTORS), np.zeros(_SECTORS), np.zeros(_SECTORS)
    for row in range(count):
        k, sector = int((band[row, DISTANCE] + inward) * per_px), int(band[row, SECTOR])
        left = band[row, VALUE] - sums[_VALUES, k] / sums[_PIXELS, k]
        misfit[sector] += left * left
        sizes[sector] += 1
        away = abs(band[row, DISTANCE]) / (_NEAR_BLURS * blur)
        weight = 1.0 if away < 1 else -_NEAR_SHARE if away < 2 else 0.0
        steeper[sector] += left * (weight if band[row, DISTANCE] > 0 else -weight)
    for sector in range(_SECTORS):
        misfit[sector] /= sizes[sector] + 1e-9
    limit = _FLAWED_SECTOR * median(misfit.copy(), _SECTORS)
    lean_x = lean_y = 0.0
    for sector in range(_SECTORS):
        kept[sector] = misfit[sector] <= limit
        lean_x += kept[sector] * steeper[sector] * _SECTOR_X[sector]
        lean_y += kept[sector] * steeper[sector] * _SECTOR_Y[sector]
    near_pixels = math.pi * (a + b) * _NEAR_BLURS * blur  # on each side of the edge
    lean = math.sqrt(lean_x * lean_x + lean_y * lean_y) / (near_pixels * white)
    _sum_bins(band[:count], inward, per_px, kept, sums)

    bins, variances = 0, np.zeros(sums.shape[1])
    pixels, distances, values = variances.copy(), variances.copy(), variances.copy()
    for k in range(sums.shape[1]):
        own = sums[_PIXELS, k]
        if own > 0:
            distance, value = sums[_DISTANCES, k] / own, sums[_VALUES, k] / own
            # The scatter about a line, since the brightness changes across a bin on an edge.
            along = sums[_PRODUCTS, k] - own * distance * value
            spread = sums[_SQUARED_DISTANCES, k] - own * distance * distance + 1e-6
            scatter = sums[_SQUARED_VALUES, k] - own * value * value - along * along / spread
            variances[bins] = max(scatter, 0.0) / max(own - 2, 1) / (white * white)
            pixels[bins], distances[bins], values[bins] = own, distance, value / white
            bins += 1
    side = bins // 4
    inner = median(variances[:side].copy(), side)
    outer = median(variances[bins - side :].copy(), side)
    noise = (inner + outer) / 2
    return Profile(
        distances[:bins], values[:bins], pixels[:bins], noise, inner, outer, 2 / (a + b), lean
    )


@kernel
def _sum_bins(band: Floats, inward: float, per_px: float, kept: Floats, sums: Floats) -> None:
    for k in range(sums.shape[1]):
        for term in range(_SUMS):
            sums[term, k] = 0.0
    for row in range(len(band)):
        if kept[int(band[row, SECTOR])]:
            distance, value = band[row, DISTANCE], band[row, VALUE]
            k = int((distance + inward) * per_px)
            terms = (1.0, distance, value, distance * distance, value * value, distance * value)
            for term in range(_SUMS):
                sums[term, k] += terms[term]


@kernel
def first_terms(inside: float, outside: float, blur: float, curve: float) -> Floats:
    """The terms to start a fit from, for an edge that looks like this."""
    terms = np.zeros(MODEL_TERMS)
    terms[SHIFT] = blur * curve_shift(inside, outside, curve)
    terms[BLUR], terms[HALO] = blur, 1 + blur
    terms[INSIDE], terms[OUTSIDE] = to_linear(inside, curve), to_linear(outside, curve)
    return terms


@kernel
def fit_profile(
    profile: Profile, terms: Floats, free: Array, curve: float, ceiling: float, residuals: Floats
) -> float:
    """Fit the `free` terms in place by Levenberg-Marquardt, for a camera that clips at `ceiling`.

    Fills `residuals`, each weighted by the root of its bin's pixels, and returns their sum of squares.
    """
    size, bins = len(free), len(residuals)
    slopes, system = np.zeros((size, bins)), np.zeros((size, size + 1))
    tried, scratch, damping = terms.copy(), np.zeros(bins), 1e-3
    misfit, moved = _residuals(profile, terms, curve, ceiling, residuals), True
    for _ in range(_MOST_STEPS):
        for i in range(size if moved else 0):
            terms[free[i]] += _NUDGE
            _residuals(profile, terms, curve, ceiling, slopes[i])
            terms[free[i]] -= _NUDGE
            for k in range(bins):
                slopes[i, k] = (residuals[k] - slopes[i, k]) / _NUDGE
        for i in range(size):
            for j in range(size + 1):
                other, total = slopes[j] if j < size else residuals, 0.0
                for k in range(bins):
                    total += slopes[i, k] * other[k]
                system[i, j] = total
            system[i, i] += damping * (system[i, i] + misfit) + 1e-12
        solve(system)
        for i in range(size):
            term = free[i]
            tried[term] = min(max(terms[term] + system[i, size], _LOWEST[term]), _HIGHEST[term])
        gain = misfit - _residuals(profile, tried, curve, ceiling, scratch)
        moved = gain > 0
        damping *= 0.2 if moved else 10
        if moved:
            for term in free:
                terms[term] = tried[term]
            for k in range(bins):
                residuals[k] = scratch[k]
            misfit -= gain
            if gain < _SETTLED * misfit:
                break
    return misfit


@kernel
def _residuals(
    profile: Profile, terms: Floats, curve: float, ceiling: float, residuals: Floats
) -> float:
    """Fill `residuals` with the profile less the model, and return their sum of squares."""
    blur, rise = terms[BLUR], terms[OUTSIDE] - terms[INSIDE]
    # Blur draws a curved edge inward by blur² · curvature / 2.
    edge = terms[SHIFT] - blur * min(blur * profile.curvature, 1.0) / 2
    inside = outside = halo_edge = halo_blur = total = 0.0
    if terms[SHARPENING] != 0:
        inside, outside = from_linear(terms[INSIDE], curve), from_linear(terms[OUTSIDE], curve)
        halo_blur = math.hypot(blur, terms[HALO])
        halo_edge = edge - blur * curve_shift(inside, outside, curve)
        halo_edge -= terms[HALO] * min(terms[HALO] * profile.curvature, 1.0) / 2
    for k in range(len(residuals)):
        past = profile.distance[k] - edge
        z = past / blur
        z *= 1 + terms[TAILS] * (z * z / (z * z + 9) - 0.18) * 3
        light = terms[INSIDE] + rise * blurred_step(z)
        if terms[SECOND_RISE] != 0:
            beyond = math.copysign(1, terms[SECOND_GAP]) * (past - terms[SECOND_GAP])
            light += terms[SECOND_RISE] * blurred_step(beyond / blur)
        value = from_linear(light, curve)
        if terms[SHARPENING] != 0:
            halo = blurred_step((profile.distance[k] - halo_edge) / halo_blur)
            value += terms[SHARPENING] * (value - inside - (outside - inside) * halo)
        value = min(max(value, 0.0), ceiling)
        residuals[k] = (profile.value[k] - value) * math.sqrt(profile.pixels[k])
    # The pixel grid leaves a ripple about four bins long on a sharp edge, which this takes out.
    for k in range(len(residuals)):
        for other in range(k + 1, min(k + SMOOTHED_BINS, len(residuals))):
            residuals[k] += residuals[other]
        residuals[k] /= SMOOTHED_BINS
        total += residuals[k] * residuals[k]
    return total


@kernel
def fit_double(
    profile: Profile, terms: Floats, curve: float, ceiling: float, residuals: Floats
) -> float:
    """From the terms of one Gaussian edge, fit two in place. Returns the sum of squares."""
    plain, best, bins = terms.copy(), math.inf, len(residuals)
    scratch = np.zeros(bins)
    for start in range(3):
        side, near, end = (1, OUTSIDE, bins - 1) if start else (-1, INSIDE, 0)
        # The second edge starts at the steepest place that is clear of the first.
        gap, steepest = side * 2.5 * plain[BLUR], 0.0
        for k in range(2, bins - 2):
            slope = abs(profile.value[k + 2] - profile.value[k - 2])
            if side * profile.distance[k] > 2.5 * plain[BLUR] and slope > steepest:
                gap, steepest = profile.distance[k], slope
        tried, far = plain.copy(), INSIDE + OUTSIDE - near
        tried[BLUR], tried[SECOND_GAP] = 0.9 * plain[BLUR], gap
        tried[near] = 0.9 * plain[near] + 0.1 * plain[far]
        if start == 2:  # two like steps within one another's blur
            tried[SHIFT], tried[BLUR] = -0.75 * plain[BLUR], 0.6 * plain[BLUR]
            tried[SECOND_GAP], tried[near] = 1.5 * plain[BLUR], (plain[near] + plain[far]) / 2
        tried[SECOND_RISE] = to_linear(profile.value[end], curve) - tried[near] + 1e-6
        misfit = fit_profile(profile, tried, DOUBLE, curve, ceiling, scratch)
        if misfit < best:
            best = misfit
            for term in range(MODEL_TERMS):
                terms[term] = tried[term]
            for k in range(len(scratch)):
                residuals[k] = scratch[k]
    return best
