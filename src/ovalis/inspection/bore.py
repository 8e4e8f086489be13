"""Looking into a hole: for a bore inside a chamfer, and for anything that blocks it.

Constants are empirical.
"""

import math

import numpy as np

from ovalis.arrays import Floats
from ovalis.fitting.numerics import CX, CY, MAD_TO_SIGMA, XX, XY, YY, median, semi_axes
from ovalis.inspection.light import LEVEL, PER_X, PER_Y, Light, light_at, light_of
from ovalis.jit import kernel

LARGEST_SPECK = 0.35
"""Of a hole's diameter. Nothing larger inside it is passed over, whatever `ignore_below` says."""

# Rims inside a rim. Steps are shares of the outer rim's.
_RAYS = 16
_MOST_RADII = 64
_FINEST_STEP = 0.7  # px between radii
_AGREEING_RAYS = 13
_LEAST_STEP = 0.1  # the same way as the outer rim's: a chamfer or a counterbore
_LEAST_OPPOSITE_STEP = 0.45  # above any overshoot of a sharpened edge
_LEAST_OPPOSITE_SIZE = 0.6  # of the outer rim; a smaller one is a plug, not a bore

# Obstructions. Closure is the share of the contrast by which a pixel differs from the bore's light.
_EDGE_BLURS = 1.5  # the edge's own blur fills this many blurs inside the outline, plus ...
_EDGE_PX = 0.5  # ... this
_CLOSED = 0.25  # towards the light outside the hole; a wire one blur wide reaches 0.38
_CLOSED_OTHER_WAY = 0.45
_CLOSED_NOISES = 4.5
_DUST_SHARE = 0.1  # of the diameter: the largest speck that is always passed over ...
_DUST_PX = 5.0  # ... and in pixels
_SPECK_BLURS = 3  # that blur adds to a speck's width


@kernel
def inner_rims(
    light: Light, frames: Floats, blurs: Floats, rises: Floats, any_kind: bool
) -> Floats:
    """For each rim, the size of the innermost one as a share of its own, or 0 if it has none inside.

    The share is negative if that rim has the other polarity. A rise is a rim's light outside less that inside.
    Unless `any_kind`, only a bore counts.
    """
    shares = np.zeros(len(frames))
    for k in range(len(frames)):
        shares[k] = _inner_rim(light, frames[k], blurs[k], rises[k], any_kind)
    return shares


@kernel
def _inner_rim(light: Light, frame: Floats, blur: float, rise: float, any_kind: bool) -> float:
    b = semi_axes(frame)[1]
    radii = max(min(int(b / _FINEST_STEP), _MOST_RADII), 1)
    span = max(1, round((_EDGE_BLURS * blur + _EDGE_PX) * radii / b))
    profiles = np.zeros((radii + 1, _RAYS))
    for ray in range(_RAYS):
        cos, sin = math.cos(2 * math.pi * ray / _RAYS), math.sin(2 * math.pi * ray / _RAYS)
        dx, dy = frame[XX] * cos + frame[XY] * sin, frame[XY] * cos + frame[YY] * sin
        for k in range(radii + 1):
            x, y = frame[CX] + dx * k / radii, frame[CY] + dy * k / radii
            profiles[k, ray] = light_at(light, x, y) / rise
    outside = median(profiles[radii].copy(), _RAYS) + 0.5
    steps, scratch = np.zeros(radii + 1), np.zeros(_RAYS)
    for k in range(span, radii - span + 1):
        rising = 0
        for ray in range(_RAYS):
            scratch[ray] = profiles[k + span, ray] - profiles[k - span, ray]
            rising += scratch[ray] > 0
        if max(rising, _RAYS - rising) >= _AGREEING_RAYS:
            steps[k] = median(scratch, _RAYS)
            for ray in range(_RAYS):
                scratch[ray] = abs(scratch[ray] - steps[k])
            steps[k] *= abs(steps[k]) > MAD_TO_SIGMA * median(scratch, _RAYS)
    for k in range(max(span + 1, int(LARGEST_SPECK * radii * (not any_kind))), radii - span):
        if abs(steps[k - 1]) <= abs(steps[k]) > abs(steps[k + 1]):
            # A plug looks like the material round the hole, and a bore does not.
            bore = abs(median(profiles[k - span].copy(), _RAYS) - outside) > _LEAST_OPPOSITE_STEP
            large = any_kind or (bore and k > _LEAST_OPPOSITE_SIZE * radii)
            if steps[k] > _LEAST_STEP or (steps[k] < -_LEAST_OPPOSITE_STEP and large):
                return math.copysign((k + 0.25) / radii, steps[k])
    return 0.0


@kernel
def obstruction(
    light: Light,
    frame: Floats,
    blur: float,
    floor: Floats,
    contrast: float,
    grain: float,
    speck: float,
    strictness: float,
) -> tuple[float, float]:
    """The open share of a bore, and how many pixels past the edge's blur the rest reaches.

    `floor`, `contrast` and `grain` are from `trace_edge`, and `strictness` is as there. Dust is
    passed over, and so is any speck that is clear of the edge and under `speck` pixels across.
    """
    a, b = semi_axes(frame)
    margin = min(_EDGE_BLURS * blur + _EDGE_PX, 0.6 * b)
    xx, yy, xy = frame[XX] - margin, frame[YY] - margin, frame[XY]
    inverse = 1 / (xx * yy - xy * xy)
    left, top = max(int(frame[CX] - a), 0), max(int(frame[CY] - a), 0)
    width = max(min(int(frame[CX] + a) + 1, light.grey.shape[1]) - left, 0)
    height = max(min(int(frame[CY] + a) + 1, light.grey.shape[0]) - top, 0)
    # With a border of one pixel, so that every pixel has eight neighbours.
    closure, depth = np.zeros((height + 2, width + 2)), np.zeros((height + 2, width + 2))
    least, closed = max(_CLOSED, _CLOSED_NOISES * grain), 0
    towards = min(least, 0.5) - strictness / 2
    away = max(least, _CLOSED_OTHER_WAY) - strictness / 2
    for i in range(height):
        for j in range(width):
            dx, dy = left + j - frame[CX], top + i - frame[CY]
            u, v = (yy * dx - xy * dy) * inverse, (xx * dy - xy * dx) * inverse
            if u * u + v * v < 1:
                expected = floor[LEVEL] + floor[PER_X] * dx + floor[PER_Y] * dy
                own = (expected - light_of(light, light.grey[top + i, left + j])) / contrast
                if own > towards or own < -away:
                    closure[i + 1, j + 1] = min(abs(own), 1.0)
                    depth[i + 1, j + 1] = (1 - math.sqrt(u * u + v * v)) * (b - margin)
                    closed += 1
    if not closed:
        return 1.0, 0.0
    dust = min(_DUST_SHARE * 2 * b, _DUST_PX)
    speck = min(max(speck, dust), LARGEST_SPECK * 2 * b)
    blocked, reach = _sum_patches(closure, depth, closed, dust, speck, _SPECK_BLURS * blur)
    return 1 - blocked / (math.pi * a * b), reach


@kernel
def _sum_patches(
    closure: Floats, depth: Floats, closed: int, dust: float, speck: float, spread: float
) -> tuple[float, float]:
    """The area and the greatest depth of the connected patches that count. Clears `closure`."""
    rows, columns = np.zeros(closed, np.intp), np.zeros(closed, np.intp)
    blocked = reach = 0.0
    for i in range(1, closure.shape[0] - 1):
        for j in range(1, closure.shape[1] - 1):
            if closure[i, j] == 0:
                continue
            rows[0], columns[0], waiting = i, j, 1
            area, shallowest, deepest, bottom, left, right = closure[i, j], math.inf, 0.0, i, j, j
            closure[i, j] = 0.0
            while waiting:
                waiting -= 1
                y, x = rows[waiting], columns[waiting]
                shallowest, deepest = min(shallowest, depth[y, x]), max(deepest, depth[y, x])
                bottom, left, right = max(bottom, y), min(left, x), max(right, x)
                for row in range(y - 1, y + 2):
                    for column in range(x - 1, x + 2):
                        if closure[row, column] > 0:
                            area += closure[row, column]
                            closure[row, column] = 0.0
                            rows[waiting], columns[waiting] = row, column
                            waiting += 1
            allowed = speck if shallowest > 1 else dust
            wide = max(bottom - i, right - left) + 1 > allowed + spread
            if wide or area > math.pi * allowed * allowed / 4:
                blocked, reach = blocked + area, max(reach, deepest)
    return blocked, reach
