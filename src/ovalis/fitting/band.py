"""The pixels in a band round an outline, and their sums under a model of a blurred edge."""

import math

import numpy as np

from ovalis.arrays import Array, Floats
from ovalis.fitting.numerics import CX, CY, XX, XY, YY
from ovalis.jit import kernel

# A band has a row for each pixel, and these columns.
DISTANCE = 0  # px outward from the outline
CURVATURE = 1  # 1 / px, of the outline there
VALUE = 2  # the pixel's brightness
SECTOR = 3
BAND_COLUMNS = 4

# The quantities of a sector's model. Its sums are indexed by these and by the residual.
OFFSET = 0  # px that the edge lies outside the outline on which the band was gathered
BLUR = 1  # px, a Gaussian's standard deviation
INSIDE = 2  # the brightness inside the edge
OUTSIDE = 3  # the brightness outside it
QUANTITIES = 4
RESIDUAL = 4  # a pixel's brightness less the model's
TERMS = 5
PIXELS = 5  # a further column of the sums, whose first row counts the sector's pixels

_CHORD_SLACK = 0.3  # px; an ellipse grown on both axes is not quite a parallel curve
_ATAN_BULGE = 0.04345  # turns: atan(x) is near x * (pi / 4 + 0.273 * (1 - x)) for x from 0 to 1

# A table of the normal distribution function, which is the profile of a blurred step.
_TABLE_STEPS = 64  # entries for each standard deviation
_TABLE_REACH = 5  # standard deviations to each side
_Z = np.arange(-_TABLE_REACH * _TABLE_STEPS, _TABLE_REACH * _TABLE_STEPS + 2) / _TABLE_STEPS
_PROFILE = np.array([(1 + math.erf(z / math.sqrt(2))) / 2 for z in _Z])


@kernel
def gather_band(
    grey: Array, frame: Floats, inward: float, outward: float, sectors: int, band: Floats
) -> int:
    """Fill `band` with the pixels from `inward` inside to `outward` outside; return their number."""
    determinant = frame[XX] * frame[YY] - frame[XY] * frame[XY]
    # The inverse matrix, which maps the ellipse to the unit circle.
    xx, yy, xy = frame[YY] / determinant, frame[XX] / determinant, -frame[XY] / determinant
    count = 0
    reach = math.sqrt(frame[YY] * frame[YY] + frame[XY] * frame[XY]) + outward + 1
    for y in range(max(0, int(frame[CY] - reach)), min(grey.shape[0], int(frame[CY] + reach) + 1)):
        dy = y - frame[CY]
        middle, outer = _chord(frame, outward + _CHORD_SLACK, dy)
        inner_middle, inner = _chord(frame, -inward - _CHORD_SLACK, dy)
        x, last = max(0, int(middle - outer) + 1), min(grey.shape[1] - 1, int(middle + outer))
        while x <= last and count < len(band):
            if abs(x - inner_middle) < inner - 1e-6:  # jump over the inside
                x = max(x + 1, int(inner_middle + inner))
                continue
            dx = x - frame[CX]
            u, v = xx * dx + xy * dy + 1e-9, xy * dx + yy * dy
            radius = math.sqrt(u * u + v * v)
            # The gradient of that radius turns it into pixels.
            gx, gy = xx * u + xy * v, xy * u + yy * v
            px_per_radius = radius / math.sqrt(gx * gx + gy * gy)
            distance = (radius - 1) * px_per_radius
            cubed = px_per_radius * px_per_radius * px_per_radius
            curvature = cubed / (determinant * determinant)
            # That was the distance to a tangent, which the ellipse bends away from.
            along_ray = (dx * dx + dy * dy) * (1 - 1 / radius) * (1 - 1 / radius)
            distance += curvature * max(0.0, along_ray - distance * distance) / 2
            if -inward <= distance <= outward:
                band[count, DISTANCE], band[count, CURVATURE] = distance, curvature
                band[count, VALUE] = grey[y, x]
                band[count, SECTOR] = int(_turn(u, v) * sectors + 0.5) % sectors
                count += 1
            x += 1
    return count


@kernel
def sum_sectors(band: Floats, count: int, blur: float, state: Floats, sums: Floats) -> None:
    """Fill `sums`, (sectors, 5, 6), with each sector's Gauss-Newton normal equations.

    `sums[sector, i, j]`, for i <= j, adds up term i times term j over the sector's pixels. `state`
    holds each sector's OFFSET and its INSIDE and OUTSIDE brightness.
    """
    for sector in range(len(sums)):
        for i in range(TERMS):
            for j in range(TERMS + 1):
                sums[sector, i, j] = 0.0
    sharpness, last = 1 / blur, len(_PROFILE) - 2.0
    for row in range(count):
        sector = int(band[row, SECTOR])
        # Blur draws a curved edge inward by blur² · curvature / 2.
        bend = min(blur * band[row, CURVATURE], 1.0)
        z = (band[row, DISTANCE] - state[sector, OFFSET]) * sharpness + bend / 2
        at = min(max((z + _TABLE_REACH) * _TABLE_STEPS, 0.0), last)
        rise = _PROFILE[int(at) + 1] - _PROFILE[int(at)]
        outside = _PROFILE[int(at)] + (at - int(at)) * rise
        contrast = state[sector, OUTSIDE] - state[sector, INSIDE]
        by_offset = -contrast * rise * _TABLE_STEPS * sharpness
        residual = band[row, VALUE] - state[sector, INSIDE] - contrast * outside
        # The model's derivative by each quantity, then the residual.
        terms = (by_offset, by_offset * (z - bend), 1 - outside, outside, residual)
        for i in range(TERMS):
            for j in range(i, TERMS):
                sums[sector, i, j] += terms[i] * terms[j]
        sums[sector, 0, PIXELS] += 1


@kernel
def _chord(frame: Floats, growth: float, dy: float) -> tuple[float, float]:
    """The middle and half length of a row's chord through the ellipse grown on both axes."""
    xx, yy, xy = frame[XX] + growth, frame[YY] + growth, frame[XY]
    half_height_squared = yy * yy + xy * xy
    if xx <= 0 or xx * yy <= xy * xy or dy * dy >= half_height_squared:
        return frame[CX], 0.0
    middle = frame[CX] + dy * xy * (xx + yy) / half_height_squared
    half = (xx * yy - xy * xy) * math.sqrt(half_height_squared - dy * dy) / half_height_squared
    return middle, half


@kernel
def _turn(u: float, v: float) -> float:
    """A direction as a share of a full turn, good to 0.001 and several times faster than atan2."""
    ratio = min(abs(u), abs(v)) / max(abs(u), abs(v))
    turn = ratio * (0.125 + _ATAN_BULGE * (1 - ratio))
    turn = 0.25 - turn if abs(v) > abs(u) else turn
    turn = 0.5 - turn if u < 0 else turn
    return 1 - turn if v < 0 else turn


@kernel
def blurred_step(z: float) -> float:
    """The normal distribution function: a step of 1, `z` standard deviations of blur past its edge."""
    at = min(max((z + _TABLE_REACH) * _TABLE_STEPS, 0.0), len(_PROFILE) - 2.0)
    return float(_PROFILE[int(at)] + (at - int(at)) * (_PROFILE[int(at) + 1] - _PROFILE[int(at)]))
