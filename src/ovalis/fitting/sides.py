"""The brightness on each side of an edge: a tilted plane, and each sector's departure from it.

The arrays are described in `edge_model`. Constants with no stated source are empirical.
"""

import numpy as np

from ovalis.arrays import Floats
from ovalis.fitting.band import BLUR, INSIDE, OFFSET, OUTSIDE, PIXELS, QUANTITIES, RESIDUAL, TERMS
from ovalis.fitting.numerics import FRAME_SIZE, median
from ovalis.jit import kernel

# The unknowns are the frame, the blur, then each plane's level and its tilts in x and in y.
BLUR_UNKNOWN = FRAME_SIZE
INSIDE_PLANE = BLUR_UNKNOWN + 1
PLANE_SIZE = 3
OUTSIDE_PLANE = INSIDE_PLANE + PLANE_SIZE
UNKNOWNS = OUTSIDE_PLANE + PLANE_SIZE
TILT_X, TILT_Y = 1, 2  # places within a plane
OWN_INSIDE, OWN_OUTSIDE = 4, 5  # the rows of `reduced` that give a sector's brightness back

_MODEL_ERROR = 0.004  # no real blur is closer than this to a Gaussian, as a share of the contrast
_MEDIAN_OF_SQUARE = 0.455  # of a standard normal
FEWEST_PIXELS = 3  # in a sector that counts
_LEAST_SIDE_AREA = 0.3  # px² on one side of a sector, to measure its brightness there
_START_PRIOR_AREA = 0.1  # px² of the mean brightness in each sector's first estimate
_NOISE_ALLOWANCE = 1.5  # times the spread between sectors that pixel noise alone would cause
_LEAST_SPREAD = 1e-3  # pixel variances


@kernel
def start_brightness(sums: Floats, state: Floats, planes: Floats) -> None:
    """Start each plane level at its side's mean brightness, and each sector at its own mean."""
    for side, plane in ((INSIDE, INSIDE_PLANE), (OUTSIDE, OUTSIDE_PLANE)):
        total, area = 0.0, 1e-9
        for sector in range(len(sums)):
            total += sums[sector, side, RESIDUAL]
            area += sums[sector, side, side] + sums[sector, INSIDE, OUTSIDE]
        mean = planes[plane] = total / area
        for sector in range(len(sums)):
            own_total = sums[sector, side, RESIDUAL] + _START_PRIOR_AREA * mean
            own_area = sums[sector, side, side] + sums[sector, INSIDE, OUTSIDE]
            state[sector, side] = own_total / (own_area + _START_PRIOR_AREA)


@kernel
def _departure(state: Floats, slopes: Floats, planes: Floats, sector: int, side: int) -> float:
    """How much brighter one side of a sector is than that side's plane."""
    level = INSIDE_PLANE + PLANE_SIZE * (side - INSIDE)
    x, y = level + TILT_X, level + TILT_Y
    expected = planes[level] + planes[x] * slopes[sector, x] + planes[y] * slopes[sector, y]
    return float(state[sector, side] - expected)


@kernel
def measure_spread(
    sums: Floats, state: Floats, slopes: Floats, planes: Floats, spread: Floats
) -> float:
    """Return the pixels' variance; put the sectors' variance about each plane in `spread`."""
    scratch, count = np.empty(len(sums)), 0
    for sector in range(len(sums)):
        pixels = sums[sector, 0, PIXELS]
        if pixels >= FEWEST_PIXELS:
            scratch[count] = sums[sector, RESIDUAL, RESIDUAL] / (pixels - 1)
            count += 1
    contrast = planes[OUTSIDE_PLANE] - planes[INSIDE_PLANE]
    noise = median(scratch, count) + (_MODEL_ERROR * contrast) ** 2 + 1e-30
    for side in (INSIDE, OUTSIDE):
        count, area = 0, 1e-9
        for sector in range(len(sums)):
            if sums[sector, side, side] > _LEAST_SIDE_AREA:
                departure = sums[sector, side, RESIDUAL] / sums[sector, side, side]
                departure += _departure(state, slopes, planes, sector, side)
                scratch[count] = departure * departure
                count += 1
                area += sums[sector, side, side]
        variance = median(scratch, count) / _MEDIAN_OF_SQUARE
        from_noise = _NOISE_ALLOWANCE * noise * count / area
        spread[side] = max(variance - from_noise, _LEAST_SPREAD * noise)
    return float(noise)


@kernel
def eliminate_brightness(
    sums: Floats,
    state: Floats,
    slopes: Floats,
    planes: Floats,
    spread: Floats,
    noise: float,
    reduced: Floats,
) -> None:
    """Solve each sector's own brightness out of its equations (a Schur complement).

    The first four rows of `reduced[sector]` are the equations left for the offset, the blur and the
    planes. Rows `OWN_INSIDE` and `OWN_OUTSIDE` give the sector's brightness once those are known.
    """
    stiffness_in, stiffness_out = noise / spread[INSIDE], noise / spread[OUTSIDE]
    for sector in range(len(sums)):
        own, out = sums[sector], reduced[sector]
        pull_in = stiffness_in * _departure(state, slopes, planes, sector, INSIDE)
        pull_out = stiffness_out * _departure(state, slopes, planes, sector, OUTSIDE)
        # The 2x2 block of the two brightnesses, and how each is coupled to the other terms.
        in_in = own[INSIDE, INSIDE] + stiffness_in
        out_out = own[OUTSIDE, OUTSIDE] + stiffness_out
        in_out = own[INSIDE, OUTSIDE]
        inverse = 1 / (in_in * out_out - in_out * in_out)
        coupling_in = (
            own[OFFSET, INSIDE],
            own[BLUR, INSIDE],
            -stiffness_in,
            0.0,
            own[INSIDE, RESIDUAL] - pull_in,
        )
        coupling_out = (
            own[OFFSET, OUTSIDE],
            own[BLUR, OUTSIDE],
            0.0,
            -stiffness_out,
            own[OUTSIDE, RESIDUAL] - pull_out,
        )
        for j in range(TERMS):
            inside = (out_out * coupling_in[j] - in_out * coupling_out[j]) * inverse
            outside = (in_in * coupling_out[j] - in_out * coupling_in[j]) * inverse
            out[OWN_INSIDE, j], out[OWN_OUTSIDE, j] = inside, outside
            for i in range(QUANTITIES):
                out[i, j] = -coupling_in[i] * inside - coupling_out[i] * outside
        for i in (OFFSET, BLUR):
            out[i, OFFSET] += own[OFFSET, i]
            out[i, BLUR] += own[i, BLUR]
            out[i, RESIDUAL] += own[i, RESIDUAL]
        out[INSIDE, INSIDE] += stiffness_in
        out[OUTSIDE, OUTSIDE] += stiffness_out
        out[INSIDE, RESIDUAL] += pull_in
        out[OUTSIDE, RESIDUAL] += pull_out
        # An unusual brightness counts against a sector just as a wrong profile does.
        own[RESIDUAL, RESIDUAL] += (
            pull_in * pull_in / stiffness_in + pull_out * pull_out / stiffness_out
        )
