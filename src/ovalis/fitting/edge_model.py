"""Second step of the edge fit: a blurred ellipse fitted to the pixels themselves.

Twelve unknowns: the frame, the blur, and a tilted plane of brightness inside and outside. The band
is cut into sectors. Each may depart from the planes as far as the picture shows that sectors do, so
a clean picture is measured at the noise limit and a mottled one by its local contrast. A sector
whose edge is out of place (a burr) or whose profile is wrong (a scratch) loses its weight.
"""

import math

import numpy as np

from ovalis.arrays import Array, Floats
from ovalis.fitting.band import BLUR, INSIDE, OFFSET, OUTSIDE, RESIDUAL, gather_band, sum_sectors
from ovalis.fitting.numerics import biweight, median, outline_at, semi_axes, solve
from ovalis.jit import kernel

_UNKNOWNS = 12
_MOVES = np.array([OFFSET] * 5 + [BLUR] + [INSIDE] * 3 + [OUTSIDE] * 3)
"""Which quantity of a sector each unknown changes."""
_MODEL_ERROR = 0.004  # no real blur is closer than this to a Gaussian, as a share of the contrast
_MEDIAN_OF_SQUARE = 0.455  # of a standard normal


@kernel
def fit_edge_model(grey: Array, frame: Floats, edge: Floats, quality: Floats) -> bool:
    """Refine `frame`. Fills `quality`: residual, coverage, diameter error, share in the image."""
    a, b = semi_axes(frame)
    sectors = min(96, max(12, 4 * int((a + b) / 4)))
    state, sums = np.zeros((sectors, 4)), np.zeros((sectors, 5, 6))
    slopes, reduced = np.ones((sectors, _UNKNOWNS)), np.zeros((sectors, 6, 5))
    weight, planes, spread = np.ones(sectors), np.zeros(_UNKNOWNS), np.zeros(4)
    system = np.zeros((_UNKNOWNS, _UNKNOWNS + 2))
    blur, noise = min(edge[0], 0.6 * b), 0.0

    for attempt in range(3):
        inward = max(1.3, min(2.5 * blur + 1.5, edge[1], b))
        outward = max(1.3, min(2.5 * blur + 2.5, edge[2]))
        band = np.empty((int(4 * (a + b + 2 * outward) * (inward + outward + 1)), 4))
        count = gather_band(grey, frame, inward, outward, sectors, band)
        for sector in range(sectors):
            cos, sin = (
                math.cos(2 * math.pi * sector / sectors),
                math.sin(2 * math.pi * sector / sectors),
            )
            outline_at(frame, cos, sin, slopes[sector])
            slopes[sector, 7] = slopes[sector, 10] = cos
            slopes[sector, 8] = slopes[sector, 11] = sin
            state[sector, OFFSET] = 0.0
        if attempt == 0:
            sum_sectors(band, count, blur, state, sums)
            _start_brightness(sums, state, planes)
        first_blur, moved = blur, 0.0
        for iteration in range(7):
            sum_sectors(band, count, blur, state, sums)
            noise = _measure_spread(sums, state, slopes, planes, spread)
            _eliminate_brightness(sums, state, slopes, planes, spread, noise, reduced)
            # Tightened step by step, or a first error would throw out the sectors that can mend it.
            _weigh_sectors(
                sums, reduced, noise, 1.2 * 0.4 ** (iteration + attempt), weight, quality
            )
            _solve_step(reduced, slopes, weight, planes, noise, attempt + iteration == 0, system)
            stride = _apply_step(system, slopes, reduced, frame, planes, state)
            blur = min(max(blur + system[5, _UNKNOWNS], 0.6 * blur, 0.25), 1.5 * blur)
            moved += stride
            a, b = semi_axes(frame)
            if not (b > 0.7 and moved < 2 + 2 * first_blur and blur < 1 + b):
                return False
            if iteration > 0 and stride < 0.005 + 0.12 * quality[0]:
                break
        if moved < 0.25 + 0.2 * blur + quality[0] and blur < 1.4 * first_blur:
            break
    # The diameter is the sum of the frame's diagonal, nearly.
    variance = system[2, _UNKNOWNS + 1] + system[3, _UNKNOWNS + 1]
    quality[2] = math.sqrt(noise * quality[2] * variance)
    return True


@kernel
def _start_brightness(sums: Floats, state: Floats, planes: Floats) -> None:
    for side in (INSIDE, OUTSIDE):
        total, area = 0.0, 1e-9
        for sector in range(len(sums)):
            total += sums[sector, side, RESIDUAL]
            area += sums[sector, side, side] + sums[sector, INSIDE, OUTSIDE]
        mean = planes[3 * side] = total / area
        for sector in range(len(sums)):
            own = sums[sector, side, side] + sums[sector, INSIDE, OUTSIDE]
            state[sector, side] = (sums[sector, side, RESIDUAL] + 0.1 * mean) / (own + 0.1)


@kernel
def _departure(state: Floats, slopes: Floats, planes: Floats, sector: int, side: int) -> float:
    """Of a sector's brightness from its plane."""
    k = 3 * side
    plane = (
        planes[k] + planes[k + 1] * slopes[sector, k + 1] + planes[k + 2] * slopes[sector, k + 2]
    )
    return float(state[sector, side] - plane)


@kernel
def _measure_spread(
    sums: Floats, state: Floats, slopes: Floats, planes: Floats, spread: Floats
) -> float:
    """Return the pixels' variance; put the sectors' variance about each plane in `spread`."""
    scratch, count = np.empty(len(sums)), 0
    for sector in range(len(sums)):
        if sums[sector, 0, 5] > 2:
            scratch[count] = sums[sector, RESIDUAL, RESIDUAL] / (sums[sector, 0, 5] - 1)
            count += 1
    contrast = planes[3 * OUTSIDE] - planes[3 * INSIDE]
    noise = median(scratch, count) + (_MODEL_ERROR * contrast) ** 2 + 1e-30
    for side in (INSIDE, OUTSIDE):
        count, area = 0, 1e-9
        for sector in range(len(sums)):
            if sums[sector, side, side] > 0.3:
                own = sums[sector, side, RESIDUAL] / sums[sector, side, side]
                own += _departure(state, slopes, planes, sector, side)
                scratch[count], count = own * own, count + 1
                area += sums[sector, side, side]
        excess = median(scratch, count) / _MEDIAN_OF_SQUARE - 1.5 * noise * count / area
        spread[side] = max(excess, 1e-3 * noise)
    return float(noise)


@kernel
def _eliminate_brightness(
    sums: Floats,
    state: Floats,
    slopes: Floats,
    planes: Floats,
    spread: Floats,
    noise: float,
    reduced: Floats,
) -> None:
    """Each sector's equations for offset, blur and planes, with its own brightness solved out.

    Rows 0 to 3 of `reduced[sector]` are those equations; rows 4 and 5 give the brightness back.
    """
    inner, outer = noise / spread[INSIDE], noise / spread[OUTSIDE]
    for sector in range(len(sums)):
        own, out = sums[sector], reduced[sector]
        pull_in = inner * _departure(state, slopes, planes, sector, INSIDE)
        pull_out = outer * _departure(state, slopes, planes, sector, OUTSIDE)
        p, q, r = own[INSIDE, INSIDE] + inner, own[OUTSIDE, OUTSIDE] + outer, own[INSIDE, OUTSIDE]
        inverse = 1 / (p * q - r * r)
        first = (
            own[OFFSET, INSIDE],
            own[BLUR, INSIDE],
            -inner,
            0.0,
            own[INSIDE, RESIDUAL] - pull_in,
        )
        second = (
            own[OFFSET, OUTSIDE],
            own[BLUR, OUTSIDE],
            0.0,
            -outer,
            own[OUTSIDE, RESIDUAL] - pull_out,
        )
        for j in range(5):
            out[4, j] = (q * first[j] - r * second[j]) * inverse
            out[5, j] = (p * second[j] - r * first[j]) * inverse
            for i in range(4):
                out[i, j] = -first[i] * out[4, j] - second[i] * out[5, j]
        for i in (OFFSET, BLUR):
            out[i, OFFSET] += own[OFFSET, i]
            out[i, BLUR] += own[i, BLUR]
            out[i, RESIDUAL] += own[i, RESIDUAL]
        out[INSIDE, INSIDE] += inner
        out[OUTSIDE, OUTSIDE] += outer
        out[INSIDE, RESIDUAL] += pull_in
        out[OUTSIDE, RESIDUAL] += pull_out
        # An unusual brightness counts against a sector just as a wrong profile does.
        own[RESIDUAL, RESIDUAL] += pull_in * pull_in / inner + pull_out * pull_out / outer


@kernel
def _weigh_sectors(
    sums: Floats, reduced: Floats, noise: float, tolerance: float, weight: Floats, quality: Floats
) -> None:
    """Also fills `quality`, with the factor on the variance where the diameter's error will go."""
    sectors, count = len(sums), 0
    scratch, misfit = np.empty(sectors), np.zeros(sectors)
    for sector in range(sectors):
        information = reduced[sector, OFFSET, OFFSET]
        if sums[sector, 0, 5] > 2 and information > 0:
            misfit[sector] = abs(reduced[sector, OFFSET, RESIDUAL]) / math.sqrt(information * noise)
            scratch[count], count = misfit[sector], count + 1
    cut_off = 5 * max(1.0, 1.48 * median(scratch, count))
    seen, squares, misfits, total = 0, 0.0, 0.0, 1e-9
    for sector in range(sectors):
        weight[sector] = 0.0
        information, pixels = reduced[sector, OFFSET, OFFSET], sums[sector, 0, 5]
        if pixels > 2 and information > 0:
            unexplained = sums[sector, RESIDUAL, RESIDUAL] / noise - misfit[sector] * misfit[sector]
            roughness = unexplained / (pixels + 3 * math.sqrt(pixels))
            own_cut_off = max(cut_off, tolerance * math.sqrt(information / noise))
            weight[sector] = biweight(misfit[sector] / own_cut_off) / max(
                1.0, roughness * roughness
            )
            misfits += weight[sector] * misfit[sector] * misfit[sector]
            total += weight[sector]
            offset = reduced[sector, OFFSET, RESIDUAL] / information
            # Seen: in its place, with an edge strong enough to place it to half the blur or so.
            contrast_to_noise = sums[sector, OFFSET, OFFSET] / noise
            if misfit[sector] < 0.8 * cut_off and roughness < 12 and contrast_to_noise > 3:
                seen, squares = seen + 1, squares + offset * offset
    before, first = weight[sectors - 1], weight[0]
    for sector in range(sectors):  # a flaw's shoulders reach into the next sector
        after = weight[sector + 1] if sector + 1 < sectors else first
        before, weight[sector] = (
            weight[sector],
            weight[sector] * min(1.0, 0.3 + 4 * min(before, after)),
        )
    quality[0], quality[1] = math.sqrt(squares / max(seen, 1)), seen / sectors
    quality[2], quality[3] = max(1.0, misfits / total), count / sectors


@kernel
def _solve_step(
    reduced: Floats,
    slopes: Floats,
    weight: Floats,
    planes: Floats,
    noise: float,
    first: bool,
    system: Floats,
) -> None:
    """Leaves the step, then the diameter's row of the inverse, in the last two columns."""
    for i in range(_UNKNOWNS):
        for j in range(_UNKNOWNS + 2):
            system[i, j] = 0.0
    for sector in range(len(reduced)):
        for i in range(_UNKNOWNS):
            factor = weight[sector] * slopes[sector, i]
            for j in range(i + 1):
                system[i, j] += factor * slopes[sector, j] * reduced[sector, _MOVES[i], _MOVES[j]]
            system[i, _UNKNOWNS] += factor * reduced[sector, _MOVES[i], RESIDUAL]
    for i in range(_UNKNOWNS):
        for j in range(i):
            system[j, i] = system[i, j]
        system[i, i] += noise if i < 6 else 1e-12  # no step of much over a pixel on weak evidence
    for k in (7, 10):
        # A tilt of brightness mimics a shift, so it is kept only as far as it stands out.
        size = (planes[k] * planes[k] + planes[k + 1] * planes[k + 1]) / 2
        stiffness = 1.0 if first else noise / (size + 1e-4 * noise)
        for i in (k, k + 1):
            system[i, i] += stiffness
            system[i, _UNKNOWNS] -= stiffness * planes[i]
    system[2, _UNKNOWNS + 1] = system[3, _UNKNOWNS + 1] = 1.0
    solve(system)


@kernel
def _apply_step(
    system: Floats, slopes: Floats, reduced: Floats, frame: Floats, planes: Floats, state: Floats
) -> float:
    """Returns how far the outline moved at most."""
    change, furthest = np.zeros(4), 0.0
    for k in range(5):
        frame[k] += system[k, _UNKNOWNS]
    for k in range(6, _UNKNOWNS):
        planes[k] += system[k, _UNKNOWNS]
    for sector in range(len(state)):
        change[0] = change[1] = change[2] = change[3] = 0.0
        for k in range(_UNKNOWNS):
            change[_MOVES[k]] += slopes[sector, k] * system[k, _UNKNOWNS]
        state[sector, OFFSET] += change[OFFSET]
        furthest = max(furthest, abs(change[OFFSET]))
        for side in (INSIDE, OUTSIDE):
            state[sector, side] += reduced[sector, side + 2, RESIDUAL]
            for k in range(4):
                state[sector, side] -= reduced[sector, side + 2, k] * change[k]
    return furthest
