"""Looking into a hole: for a bore inside a chamfer, and for anything that blocks it.

Constants are empirical.
"""

import math

import numpy as np

from ovalis.arrays import Array, Floats
from ovalis.fitting.numerics import CX, CY, XX, XY, YY, median, sample, semi_axes
from ovalis.fitting.subpixel import Seen
from ovalis.inspection import trace
from ovalis.inspection.light import Light, light_of
from ovalis.inspection.trace import Traces
from ovalis.jit import Indices, Matrix, Matrix32, Vector, kernel, loop

LARGEST_SPECK = 0.35
"""Of a hole's diameter. Nothing larger inside it is passed over, whatever `ignore_below` says."""

# Rims inside a rim. Steps are shares of the outer rim's.
_RAYS = 16
_COS, _SIN = (wave(2 * np.pi * np.arange(_RAYS) / _RAYS) for wave in (np.cos, np.sin))
_MOST_RADII = 64
_FINEST_STEP = 0.7  # px between radii
_AGREEING_RAYS = 13  # must show at least ...
_AGREEING_SHARE = 0.35  # ... this share of the median step; a wall shows on only one side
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
_DEEPEST_MARGIN = 0.6  # of the minor semi-axis

# The columns of `bores`.
_MARGIN = 0  # px inside the outline, which the edge's blur fills
_TOWARDS, _AWAY = 1, 2  # the closure from which a pixel is closed, each way
_DUST, _SPECK = 3, 4  # px across, which are passed over at the edge and clear of it
_SPREAD = 5  # px that blur adds to those
_BLOCKED, _REACH = 6, 7  # the area and the greatest depth of what is not passed over
_BORE_COLUMNS = 8


def inner_rims(grey: Array, seen: Seen, any_kind: bool) -> Floats:
    """For each fitted rim, the size of the innermost one as a share of its own, or 0 if it has none.

    The share is negative if that rim has the other polarity. Unless `any_kind`, only a bore counts.
    """
    edges = seen.edges
    shares, widths = np.zeros(len(edges.blur)), _EDGE_BLURS * edges.blur + _EDGE_PX
    scratch = np.zeros((_MOST_RADII + 1, _RAYS)), np.zeros(_MOST_RADII + 1), np.zeros(_RAYS)
    rises = edges.outside - edges.inside
    _inner_rims(grey, edges.frames, widths, rises, int(any_kind), shares, *scratch)
    return shares


@loop
def _inner_rims(
    grey: Matrix32,
    frames: Matrix,
    widths: Vector,
    rises: Vector,
    any_kind: int,
    shares: Vector,
    profiles: Matrix,
    steps: Vector,
    scratch: Vector,
) -> None:
    for row in range(len(frames)):
        frame, b = frames[row], semi_axes(frames[row])[1]
        radii = max(min(int(b / _FINEST_STEP), _MOST_RADII), 1)
        span = max(1, int(widths[row] * radii / b + 0.5))
        smallest = max(span + 1, 0 if any_kind else int(LARGEST_SPECK * radii))
        for k in range(smallest - span - 1, radii + 1):
            steps[k] = 0.0
            for ray in range(_RAYS):
                x = frame[CX] + (frame[XX] * _COS[ray] + frame[XY] * _SIN[ray]) * k / radii
                y = frame[CY] + (frame[XY] * _COS[ray] + frame[YY] * _SIN[ray]) * k / radii
                profiles[k, ray] = sample(grey, x, y) / rises[row]
        for k in range(smallest - 1, radii - span + 1):
            steps[k] = _agreed_step(profiles[k - span], profiles[k + span], scratch)
        for k in range(smallest, radii - span):
            if abs(steps[k - 1]) <= abs(steps[k]) > abs(steps[k + 1]):
                # A plug looks like the material round the hole, and a bore does not.
                unlike = median(profiles[k - span], _RAYS) - median(profiles[radii], _RAYS) - 0.5
                bore = (abs(unlike) > _LEAST_OPPOSITE_STEP) & (k > _LEAST_OPPOSITE_SIZE * radii)
                opposite = (steps[k] < -_LEAST_OPPOSITE_STEP) & (bore | (any_kind > 0))
                if opposite | (steps[k] > _LEAST_STEP):
                    shares[row] = math.copysign((k + 0.25) / radii, steps[k])
                    break


@kernel
def _agreed_step(inner: Floats, outer: Floats, scratch: Floats) -> float:
    """The median step between two circles, or 0 unless nearly all rays show it."""
    steep = agreeing = 0
    for ray in range(_RAYS):
        scratch[ray] = outer[ray] - inner[ray]
        steep += abs(scratch[ray]) > _AGREEING_SHARE * _LEAST_STEP
    if steep < _AGREEING_RAYS:
        return 0.0
    step = median(scratch, _RAYS)
    for ray in range(_RAYS):
        agreeing += scratch[ray] / step > _AGREEING_SHARE
    return step if agreeing >= _AGREEING_RAYS else 0.0


def obstructions(light: Light, traces: Traces, specks: Floats) -> tuple[Floats, Floats]:
    """The open share of each bore, and how many pixels past the edge's blur the rest reaches.

    Dust is passed over, and so is any speck that is clear of the edge and under `specks` pixels
    across. Where that is NaN the rim is no bore, and gets 1 and 0.
    """
    rows = np.flatnonzero(specks >= 0)
    frames, rims = traces.frames[rows], traces.rims[rows]
    blur, b, strictness = rims[:, [trace.BLUR, trace.SEMI_MINOR, trace.STRICTNESS]].T
    a = frames[:, XX] + frames[:, YY] - b
    least = np.maximum(_CLOSED, _CLOSED_NOISES * rims[:, trace.GRAIN])
    dust = np.minimum(_DUST_SHARE * 2 * b, _DUST_PX)
    bores = np.zeros((len(rows), _BORE_COLUMNS))
    bores[:, _MARGIN] = np.minimum(_EDGE_BLURS * blur + _EDGE_PX, _DEEPEST_MARGIN * b)
    bores[:, _TOWARDS] = np.minimum(least, 0.5) - strictness / 2
    bores[:, _AWAY] = np.maximum(least, _CLOSED_OTHER_WAY) - strictness / 2
    bores[:, _DUST], bores[:, _SPREAD] = dust, _SPECK_BLURS * blur
    bores[:, _SPECK] = np.minimum(np.maximum(specks[rows], dust), LARGEST_SPECK * 2 * b)
    # With a border of one pixel, so that every pixel has eight neighbours.
    height, width = np.minimum(light[0].shape, int(2 * a.max(initial=0)) + 2) + 2
    scratch = *np.zeros((2, height, width)), np.zeros(2 * height * width, np.intp)
    _look_into(*light, frames, rims, bores, *scratch)
    open_share, reach = np.ones(len(specks)), np.zeros(len(specks))
    open_share[rows], reach[rows] = 1 - bores[:, _BLOCKED] / (np.pi * a * b), bores[:, _REACH]
    return open_share, reach


@loop
def _look_into(
    grey: Matrix32,
    table: Vector,
    frames: Matrix,
    rims: Matrix,
    bores: Matrix,
    closure: Matrix,
    depth: Matrix,
    stack: Indices,
) -> None:
    for row in range(len(frames)):
        frame, rim, bore, a = frames[row], rims[row], bores[row], semi_axes(frames[row])[0]
        xx, yy, xy = frame[XX] - bore[_MARGIN], frame[YY] - bore[_MARGIN], frame[XY]
        inverse, closed = 1 / (xx * yy - xy * xy), 0
        left, top = max(int(frame[CX] - a), 0), max(int(frame[CY] - a), 0)
        width = min(int(frame[CX] + a) + 1, grey.shape[1]) - left
        height = min(int(frame[CY] + a) + 1, grey.shape[0]) - top
        for i in range(height):
            for j in range(width):
                dx, dy = left + j - frame[CX], top + i - frame[CY]
                u, v = (yy * dx - xy * dy) * inverse, (xx * dy - xy * dx) * inverse
                if u * u + v * v < 1:
                    expected = rim[trace.LEVEL] + rim[trace.PER_X] * dx + rim[trace.PER_Y] * dy
                    own = (expected - light_of(table, grey[top + i, left + j])) / rim[
                        trace.CONTRAST
                    ]
                    if (own > bore[_TOWARDS]) | (own < -bore[_AWAY]):
                        closure[i + 1, j + 1], closed = min(abs(own), 1.0), closed + 1
                        inset = 1 - math.sqrt(u * u + v * v)
                        depth[i + 1, j + 1] = inset * (rim[trace.SEMI_MINOR] - bore[_MARGIN])
        for i in range(height if closed else 0):
            for j in range(width):
                if closure[i + 1, j + 1] > 0:
                    _add_patch(closure, depth, i + 1, j + 1, bore, stack)


@kernel
def _add_patch(closure: Floats, depth: Floats, i: int, j: int, bore: Floats, stack: Array) -> None:
    """Count the connected patch that starts at a pixel, unless it is a speck, and clear it."""
    area, shallowest, deepest, bottom, left, right = closure[i, j], math.inf, 0.0, i, j, j
    stack[0], stack[1], closure[i, j], waiting = i, j, 0.0, 2
    while waiting:
        waiting -= 2
        y, x = stack[waiting], stack[waiting + 1]
        shallowest, deepest = min(shallowest, depth[y, x]), max(deepest, depth[y, x])
        bottom, left, right = max(bottom, y), min(left, x), max(right, x)
        for k in range(9):
            row, column = y - 1 + k // 3, x - 1 + k % 3
            if closure[row, column] > 0:
                area += closure[row, column]
                stack[waiting], stack[waiting + 1], closure[row, column] = row, column, 0.0
                waiting += 2
    allowed = bore[_SPECK] if shallowest > 1 else bore[_DUST]
    wide = max(bottom - i, right - left) + 1 > allowed + bore[_SPREAD]
    if wide | (area > math.pi * allowed * allowed / 4):
        bore[_BLOCKED] += area
        bore[_REACH] = max(bore[_REACH], deepest)
