"""The brightness on each side of an edge: a tilted plane, and each sector's departure from it.

The arrays are described in `workspace`. Constants with no stated source are empirical.
"""

import math

from ovalis.fitting.numerics import median
from ovalis.fitting.workspace import (
    INSIDE,
    INSIDE_PLANE,
    OFFSET,
    OUTSIDE,
    OUTSIDE_PLANE,
    PLANE_SIZE,
    QUANTITIES,
    RESIDUAL,
    TERMS,
    TILT_X,
    TILT_Y,
    Workspace,
)
from ovalis.jit import kernel

_MODEL_ERROR = 0.004  # no real blur is closer than this to a Gaussian, as a share of the contrast
_ROUNDING = 2e-7  # of a float32 value
_MEDIAN_OF_SQUARE = 0.455  # of a standard normal
FEWEST_PIXELS = 3  # in a sector that counts
_LEAST_SIDE_AREA = 0.3  # px² on one side of a sector, to measure its brightness there
_START_PRIOR_AREA = 0.1  # px² of the mean brightness in each sector's first estimate
_NOISE_ALLOWANCE = 1.5  # times the spread between sectors that pixel noise alone would cause
_LEAST_SPREAD = 1e-3  # pixel variances


@kernel
def start_brightness(work: Workspace, lanes: int) -> None:
    """Start each plane level at its side's mean brightness, and each sector at its own mean."""
    sums, areas = work.sums, work.scratch
    for k in range(2):
        side, level, total, area = INSIDE + k, INSIDE_PLANE + PLANE_SIZE * k, 0.0, 1e-9
        totals = sums[side, RESIDUAL]
        for sector in range(lanes):
            areas[sector] = sums[side, side, sector] + sums[INSIDE, OUTSIDE, sector]
            total += totals[sector]
            area += areas[sector]
        work.planes[level] = mean = total / area
        work.planes[level + TILT_X] = work.planes[level + TILT_Y] = 0.0
        for sector in range(lanes):
            own_total = totals[sector] + _START_PRIOR_AREA * mean
            work.state[side, sector] = own_total / (areas[sector] + _START_PRIOR_AREA)


@kernel
def pixel_variance(work: Workspace, lanes: int) -> float:
    """About the model, in the median sector."""
    brightest = 0.0
    for sector in range(lanes):
        brightest = max(
            brightest, abs(work.state[INSIDE, sector]), abs(work.state[OUTSIDE, sector])
        )
        pixels = work.pixels[sector]
        variance = work.sums[RESIDUAL, RESIDUAL, sector] / (pixels - 1)
        work.scratch[sector] = variance if pixels >= FEWEST_PIXELS else math.nan
    least = _MODEL_ERROR * (work.planes[OUTSIDE_PLANE] - work.planes[INSIDE_PLANE])
    # In a saturated or drawn area, rounding would otherwise pass for a clear edge.
    rounding = _ROUNDING * brightest
    return float(median(work.scratch, lanes) + least * least + rounding * rounding + 1e-30)


@kernel
def _stiffness(work: Workspace, lanes: int, k: int, noise: float) -> float:
    """Fill side k's `departure`. Returns the pixels' variance over that of the true departures."""
    side = INSIDE + k
    level = INSIDE_PLANE + PLANE_SIZE * k
    planes = work.planes
    slopes = work.slopes
    mean, tilt_x, tilt_y = planes[level], planes[level + TILT_X], planes[level + TILT_Y]
    departure, state = work.departure[k], work.state[side]
    cos, sin = slopes[INSIDE_PLANE + TILT_X], slopes[INSIDE_PLANE + TILT_Y]
    for sector in range(lanes):
        departure[sector] = state[sector] - mean - tilt_x * cos[sector] - tilt_y * sin[sector]
    areas, residuals, count, area = work.sums[side, side], work.sums[side, RESIDUAL], 0.0, 1e-9
    for sector in range(lanes):
        seen = departure[sector] + residuals[sector] / areas[sector]
        counts = areas[sector] > _LEAST_SIDE_AREA
        work.scratch[sector] = seen * seen if counts else math.nan
        count += counts
        area += counts * areas[sector]
    variance = median(work.scratch, lanes) / _MEDIAN_OF_SQUARE
    from_noise = _NOISE_ALLOWANCE * noise * count / area
    return noise / max(variance - from_noise, _LEAST_SPREAD * noise)


@kernel
def eliminate_brightness(work: Workspace, lanes: int, noise: float) -> None:
    """Solve each sector's two departures out of its `sums` (a Schur complement).

    That leaves equations for the offset, the blur and the planes. `coupling` and `compliance` give
    the departures back once those are known.
    """
    sums = work.sums
    stiffnesses = _stiffness(work, lanes, 0, noise), _stiffness(work, lanes, 1, noise)
    for sector in range(lanes):
        work.sharpness[sector] = sums[OFFSET, OFFSET, sector]
    for k in range(2):
        side, stiffness, departure = INSIDE + k, stiffnesses[k], work.departure[k]
        coupling, compliance = work.coupling[k], work.compliance[k]
        for i in range(TERMS):
            products = sums[min(i, side), max(i, side)]
            for sector in range(lanes):
                coupling[i, sector] = products[sector]
        for sector in range(lanes):
            pull = stiffness * departure[sector]
            coupling[RESIDUAL, sector] -= pull
            compliance[sector] = 1 / (coupling[side, sector] + stiffness)
            # An unusual brightness counts against a sector just as a wrong profile does.
            sums[RESIDUAL, RESIDUAL, sector] += pull * departure[sector]
        for i in range(QUANTITIES):
            for j in range(i, TERMS):
                products, first, second = sums[i, j], coupling[i], coupling[j]
                for sector in range(lanes):
                    products[sector] -= first[sector] * second[sector] * compliance[sector]


@kernel
def update_brightness(work: Workspace, lanes: int) -> None:
    """Move each sector's brightness with the planes, and by the departure that `change` implies."""
    change = work.change
    for side in (OUTSIDE, INSIDE):  # the reverse of the order of elimination
        coupling, left = work.coupling[side - INSIDE], work.coupling[side - INSIDE, RESIDUAL]
        for i in range(QUANTITIES):
            for sector in range(lanes):
                left[sector] -= coupling[i, sector] * change[i, sector]
        for sector in range(lanes):
            change[side, sector] += left[sector] * work.compliance[side - INSIDE, sector]
            work.state[side, sector] += change[side, sector]
