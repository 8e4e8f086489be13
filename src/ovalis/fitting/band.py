"""The pixels in a band round an outline, and their sums under a model of a blurred edge."""

import math

import numpy as np

from ovalis.arrays import Array, Floats
from ovalis.jit import kernel

DISTANCE, CURVATURE, VALUE, SECTOR = range(4)
"""The columns of a band."""
OFFSET, BLUR, INSIDE, OUTSIDE, RESIDUAL = range(5)
"""What a sector's sums of products are indexed by."""

_TABLE_STEPS, _TABLE_REACH = 64, 5
_Z = np.arange(-_TABLE_REACH * _TABLE_STEPS, _TABLE_REACH * _TABLE_STEPS + 2) / _TABLE_STEPS
_STEP = np.array([(1 + math.erf(z / math.sqrt(2))) / 2 for z in _Z])


@kernel
def gather_band(
    grey: Array, frame: Floats, inward: float, outward: float, sectors: int, band: Floats
) -> int:
    """Fill `band` with the pixels from `inward` inside to `outward` outside; return their number."""
    determinant = frame[2] * frame[3] - frame[4] * frame[4]
    xx, yy, xy = frame[3] / determinant, frame[2] / determinant, -frame[4] / determinant
    count = 0
    reach = math.sqrt(frame[3] * frame[3] + frame[4] * frame[4]) + outward + 1
    for y in range(max(0, int(frame[1] - reach)), min(grey.shape[0], int(frame[1] + reach) + 1)):
        dy = y - frame[1]
        middle, outer = _chord(frame, outward + 0.3, dy)
        inner_middle, inner = _chord(frame, -inward - 0.3, dy)
        x, last = max(0, int(middle - outer) + 1), min(grey.shape[1] - 1, int(middle + outer))
        while x <= last and count < len(band):
            if abs(x - inner_middle) < inner - 1e-6:
                x = max(x + 1, int(inner_middle + inner))
                continue
            dx = x - frame[0]
            u, v = xx * dx + xy * dy + 1e-9, xy * dx + yy * dy
            radius = math.sqrt(u * u + v * v)
            gx, gy = xx * u + xy * v, xy * u + yy * v
            unit = radius / math.sqrt(gx * gx + gy * gy)
            distance = (radius - 1) * unit
            curvature = unit * unit * unit / (determinant * determinant)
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
    """Each sector's Gauss-Newton sums, (sectors, 5, 6) with the pixel count at [0, 5].

    `state` holds each sector's OFFSET and its INSIDE and OUTSIDE brightness.
    """
    for sector in range(len(sums)):
        for i in range(5):
            for j in range(6):
                sums[sector, i, j] = 0.0
    sharpness, last = 1 / blur, len(_STEP) - 2.0
    for row in range(count):
        sector = int(band[row, SECTOR])
        # Blur draws a curved edge inward by blur² · curvature / 2.
        bend = min(blur * band[row, CURVATURE], 1.0)
        z = (band[row, DISTANCE] - state[sector, OFFSET]) * sharpness + bend / 2
        at = min(max((z + _TABLE_REACH) * _TABLE_STEPS, 0.0), last)
        rise = _STEP[int(at) + 1] - _STEP[int(at)]
        outside = _STEP[int(at)] + (at - int(at)) * rise
        contrast = state[sector, OUTSIDE] - state[sector, INSIDE]
        by_offset = -contrast * rise * _TABLE_STEPS * sharpness
        residual = band[row, VALUE] - state[sector, INSIDE] - contrast * outside
        terms = (by_offset, by_offset * (z - bend), 1 - outside, outside, residual)
        for i in range(5):
            for j in range(i, 5):
                sums[sector, i, j] += terms[i] * terms[j]
        sums[sector, 0, 5] += 1


@kernel
def _chord(frame: Floats, growth: float, dy: float) -> tuple[float, float]:
    """The middle and half length of a row's chord through the ellipse grown on both axes."""
    p, q, r = frame[2] + growth, frame[3] + growth, frame[4]
    yy = q * q + r * r
    if p <= 0 or p * q <= r * r or dy * dy >= yy:
        return frame[0], 0.0
    return frame[0] + dy * r * (p + q) / yy, (p * q - r * r) * math.sqrt(yy - dy * dy) / yy


@kernel
def _turn(u: float, v: float) -> float:
    """A direction as a share of a full turn, good to 0.001 and several times faster than atan2."""
    ratio = min(abs(u), abs(v)) / max(abs(u), abs(v))
    turn = ratio * (0.125 + 0.04345 * (1 - ratio))
    turn = 0.25 - turn if abs(v) > abs(u) else turn
    turn = 0.5 - turn if u < 0 else turn
    return 1 - turn if v < 0 else turn
