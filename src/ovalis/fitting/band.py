"""The pixels in a band round an outline, and their sums under a model of a blurred edge."""

import math
from typing import Annotated, Any

import numpy as np

from ovalis.arrays import Array, Floats
from ovalis.fitting.numerics import CX, CY, XX, XY, YY, normal_distribution
from ovalis.fitting.spokes import whole_lanes
from ovalis.fitting.workspace import (
    BLUR,
    INSIDE,
    MOST_SPOKES,
    OFFSET,
    OUTSIDE,
    RESIDUAL,
    TERMS,
    Workspace,
    aligned_record,
)
from ovalis.jit import kernel
from ovalis.parallel import once_for_each_thread

MOST_SECTOR_PIXELS = 256
_MOST_PIXELS = MOST_SPOKES * MOST_SECTOR_PIXELS
_BY_SECTOR = (MOST_SECTOR_PIXELS, MOST_SPOKES)
# Apart from the `Workspace`, so that the compiler can see that sums do not overwrite pixels.
_RECORD = np.dtype(
    [
        ("dx", "f4", _MOST_PIXELS),
        ("dy", "f4", _MOST_PIXELS),  # px from the centre
        ("value", "f4", _MOST_PIXELS),
        ("distance", "f4", _MOST_PIXELS),  # px outward from the outline
        ("curvature", "f4", _MOST_PIXELS),  # 1 / px, of the outline there
        ("sector", "i4", _MOST_PIXELS),  # -1 for a pixel that is not in the band after all
        ("values", "f4", _BY_SECTOR),
        ("distances", "f4", _BY_SECTOR),
        ("curvatures", "f4", _BY_SECTOR),
    ]
)
Bands = Annotated[Array, _RECORD, 1]
"""What `own_band` gives, as a loop's argument. Its one element is the `Band`."""
Band = Any

_CHORD_SLACK = 0.3  # px; an ellipse grown on both axes is not quite a parallel curve
_ATAN_BULGE = 0.04345  # turns: atan(x) is near x * (pi / 4 + 0.273 * (1 - x)) for x from 0 to 1


@once_for_each_thread
def own_band() -> Bands:
    """This thread's memory for a band."""
    return aligned_record(_RECORD)


@kernel
def gather_band(
    band: Band,
    grey: Array,
    frame: Floats,
    inward: float,
    outward: float,
    sectors: int,
    most: float,
) -> int:
    """Fill `band` with the pixels from `inward` inside to `outward` outside; return their number.

    Of a band with over `most` pixels, only every second or third and so on is taken.
    """
    area = math.pi * (frame[XX] + frame[YY] + outward - inward) * (inward + outward)
    count = _list_pixels(band, grey, frame, inward, outward, 1 + int(area / most))
    determinant = frame[XX] * frame[YY] - frame[XY] * frame[XY]
    # The inverse matrix, which maps the ellipse to the unit circle.
    xx, yy, xy = frame[YY] / determinant, frame[XX] / determinant, -frame[XY] / determinant
    for k in range(whole_lanes(count)):
        dx, dy = band.dx[k] + 1e-9, band.dy[k] + 0.0
        u, v = xx * dx + xy * dy, xy * dx + yy * dy
        radius = math.sqrt(u * u + v * v)
        # The gradient of that radius turns it into pixels.
        gx, gy = xx * u + xy * v, xy * u + yy * v
        px_per_radius = radius / math.sqrt(gx * gx + gy * gy)
        distance = (radius - 1) * px_per_radius
        curvature = px_per_radius * px_per_radius * px_per_radius / (determinant * determinant)
        # That was the distance to a tangent, which the ellipse bends away from.
        along_ray = (dx * dx + dy * dy) * (1 - 1 / radius) * (1 - 1 / radius)
        distance += curvature * max(0.0, along_ray - distance * distance) / 2
        sector = int(_turn(u, v) * sectors + 0.5)
        sector *= sector < sectors
        band.distance[k], band.curvature[k] = distance, curvature
        band.sector[k] = sector if (distance >= -inward) & (distance <= outward) else -1
    return count


@kernel
def _list_pixels(
    band: Band, grey: Array, frame: Floats, inward: float, outward: float, stride: int
) -> int:
    """Fill the band's `dx`, `dy` and `value`, from a slanted lattice of one pixel in `stride`."""
    count, slant = 0, int(math.sqrt(stride))
    cx, cy, (height, width) = frame[CX], frame[CY], grey.shape
    reach = math.sqrt(frame[YY] * frame[YY] + frame[XY] * frame[XY]) + outward + 1
    for y in range(max(0, int(cy - reach)), min(height, int(cy + reach) + 1)):
        left, right = _chord(frame, outward + _CHORD_SLACK, y - cy)
        gap_left, gap_right = _chord(frame, -inward - _CHORD_SLACK, y - cy)
        first, stop = left, min(gap_left, right)
        for _ in range(2):  # the arcs on either side of the inside
            first, stop = max(first, 0), min(stop, width)
            x = first + (slant * y - first) % stride if stride > 1 else first
            while (x < stop) & (count < _MOST_PIXELS):
                at = np.uint32(count)
                band.dx[at], band.dy[at], band.value[at] = x - cx, y - cy, grey[y, np.uint32(x)]
                x, count = x + stride, count + 1
            first, stop = max(gap_right, left), right
    return count


@kernel
def sort_into_sectors(work: Workspace, band: Band, count: int, lanes: int) -> int:
    """Fill the tables by sector, and `pixels`. Returns the most pixels that a sector has."""
    pixels, most = work.pixels, 0
    for sector in range(lanes):
        pixels[sector] = 0
    for k in range(count):
        if band.sector[k] >= 0:
            own = np.uint32(band.sector[k])
            place = min(pixels[own], MOST_SECTOR_PIXELS - 1)
            band.distances[place, own] = band.distance[k]
            band.curvatures[place, own] = band.curvature[k]
            band.values[place, own] = band.value[k]
            pixels[own] = place + 1
            most = max(most, place + 1)
    return most


@kernel
def sum_sectors(work: Workspace, band: Band, lanes: int, most: int, blur: float) -> None:
    """Fill `sums` with each sector's Gauss-Newton normal equations, for the model in `state`."""
    sums, state, sharpness = work.sums, work.state, 1 / blur
    for i in range(TERMS):
        for j in range(i, TERMS):
            for s in range(lanes):
                sums[i, j, s] = 0.0
    for k in range(most):
        for s in range(lanes):
            present = 1.0 if k < work.pixels[s] else 0.0
            # Blur draws a curved edge inward by blur² · curvature / 2.
            bend = min(blur * band.curvatures[k, s], 1.0)
            z = (band.distances[k, s] - state[OFFSET, s]) * sharpness + bend / 2
            share, density = normal_distribution(z)
            contrast = state[OUTSIDE, s] - state[INSIDE, s]
            residual = present * (band.values[k, s] - state[INSIDE, s] - contrast * share)
            # The model's derivative by each quantity.
            by_offset = -present * contrast * density * sharpness
            by_blur = by_offset * (z - bend)
            by_inside = present * (1 - share)
            by_outside = present * share
            sums[OFFSET, OFFSET, s] += by_offset * by_offset
            sums[OFFSET, BLUR, s] += by_offset * by_blur
            sums[OFFSET, INSIDE, s] += by_offset * by_inside
            sums[OFFSET, OUTSIDE, s] += by_offset * by_outside
            sums[OFFSET, RESIDUAL, s] += by_offset * residual
            sums[BLUR, BLUR, s] += by_blur * by_blur
            sums[BLUR, INSIDE, s] += by_blur * by_inside
            sums[BLUR, OUTSIDE, s] += by_blur * by_outside
            sums[BLUR, RESIDUAL, s] += by_blur * residual
            sums[INSIDE, INSIDE, s] += by_inside * by_inside
            sums[INSIDE, OUTSIDE, s] += by_inside * by_outside
            sums[INSIDE, RESIDUAL, s] += by_inside * residual
            sums[OUTSIDE, OUTSIDE, s] += by_outside * by_outside
            sums[OUTSIDE, RESIDUAL, s] += by_outside * residual
            sums[RESIDUAL, RESIDUAL, s] += residual * residual


@kernel
def _chord(frame: Floats, growth: float, dy: float) -> tuple[int, int]:
    """The first and the stop of a row's pixels within the ellipse grown on both axes."""
    xx, yy, xy = frame[XX] + growth, frame[YY] + growth, frame[XY]
    half_height_squared, determinant = yy * yy + xy * xy, xx * yy - xy * xy
    middle, half = frame[CX], 0.0
    if (xx > 0) & (determinant > 0) & (dy * dy < half_height_squared):
        middle += dy * xy * (xx + yy) / half_height_squared
        half = determinant * math.sqrt(half_height_squared - dy * dy) / half_height_squared
    return math.ceil(middle - half), math.ceil(middle + half)


@kernel
def _turn(u: float, v: float) -> float:
    """A direction as a share of a full turn, good to 0.001 and several times faster than atan2."""
    ratio = min(abs(u), abs(v)) / max(abs(u), abs(v))
    turn = ratio * (0.125 + _ATAN_BULGE * (1 - ratio))
    turn = 0.25 - turn if abs(v) > abs(u) else turn
    turn = 0.5 - turn if u < 0 else turn
    return 1 - turn if v < 0 else turn
