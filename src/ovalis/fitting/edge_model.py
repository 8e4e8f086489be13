"""Second step of the edge fit: a blurred ellipse fitted to the pixels themselves.

Gauss-Newton finds twelve unknowns: the frame, the blur, and a tilted plane of brightness on each
side of the edge. The band of pixels round the outline is cut into sectors.

- Each sector has its own brightness, held to the planes as tightly as the sectors agree. So a clean
  picture is measured at the noise limit, and a mottled one by its local contrast.
- A sector loses its weight if its edge is out of place (a burr) or its profile is wrong (a scratch).

The arrays, for S sectors; OFFSET, BLUR, INSIDE, OUTSIDE and RESIDUAL are defined in `band`:

    state    (S, 4)     each sector's OFFSET and its INSIDE and OUTSIDE brightness
    sums     (S, 5, 6)  each sector's normal equations, from `sum_sectors`
    reduced  (S, 6, 5)  the same with the sector's own brightness solved out
    slopes   (S, 12)    how much each unknown changes its quantity in each sector
    planes   (12,)      the planes' coefficients, at their places among the unknowns
    spread   (4,)       the sectors' variance about the INSIDE and the OUTSIDE plane
    system   (12, 14)   the normal equations of the whole outline, with two right-hand sides

Constants with no stated source are empirical.
"""

import math
from typing import NamedTuple

import numpy as np

from ovalis.arrays import Array, Floats
from ovalis.fitting.band import (
    BAND_COLUMNS,
    BLUR,
    INSIDE,
    OFFSET,
    OUTSIDE,
    PIXELS,
    QUANTITIES,
    RESIDUAL,
    TERMS,
    gather_band,
    sum_sectors,
)
from ovalis.fitting.capture import Edge
from ovalis.fitting.numerics import (
    FRAME_SIZE,
    LEAST_SEMI_AXIS,
    MAD_TO_SIGMA,
    XX,
    YY,
    biweight,
    median,
    outline_at,
    semi_axes,
    solve,
)
from ovalis.fitting.sides import (
    BLUR_UNKNOWN,
    FEWEST_PIXELS,
    INSIDE_PLANE,
    OUTSIDE_PLANE,
    OWN_INSIDE,
    OWN_OUTSIDE,
    PLANE_SIZE,
    TILT_X,
    TILT_Y,
    UNKNOWNS,
    eliminate_brightness,
    measure_spread,
    start_brightness,
)
from ovalis.jit import kernel

_MOVES = np.array([OFFSET] * FRAME_SIZE + [BLUR] + [INSIDE] * PLANE_SIZE + [OUTSIDE] * PLANE_SIZE)
"""Which quantity of a sector each unknown changes."""
_STEP = UNKNOWNS  # the column of `system` that is solved for the step
_DIAMETER = UNKNOWNS + 1  # the column that is solved for the diameter's covariances

# The band.
_FEWEST_SECTORS = 12
_MOST_SECTORS = 96  # between these, a sector is about pi px of outline
_BAND_BLURS = 2.5  # blurs to each side, which hold 99% of a Gaussian step
_INNER_MARGIN = 1.5  # px beyond that, to measure the brightness inside
_OUTER_MARGIN = 2.5  # px, the same outside
_NARROWEST_SIDE = 1.3  # px, however near another edge is

# The iteration.
_MOST_BANDS = 3  # the band is gathered again if the outline leaves its middle
_MOST_STEPS = 7  # on one band
_FIRST_TOLERANCE = 1.2  # px that a sector may be out of place at the first step
_TIGHTENING = 0.4  # the factor on that tolerance at each step
_SETTLED_STEP = 0.005  # px; a smaller step ends the iteration ...
_SETTLED_SHARE = 0.12  # ... as does one below this share of the residual
_RECENTRE_AFTER = 0.25  # px moved, plus ...
_RECENTRE_BLURS = 0.2  # ... this many blurs and the residual, after which the band is off centre
_RECENTRE_BLUR_GROWTH = 1.4  # the factor on the blur after which the band is too narrow
_LOST_AFTER = 2  # px moved, plus as many blurs, after which the fit has lost its edge
_LARGEST_FIRST_BLUR = 0.6  # minor semi-axes
_LEAST_BLUR = 0.25  # px; a pixel's own area blurs by 0.29
_BLUR_SHRINK = 0.6  # the least factor on the blur in one step
_BLUR_GROWTH = 1.5  # the greatest
_LEAST_TILT_VARIANCE = 1e-4  # pixel variances

# Weights. A misfit is a sector's offset in standard errors. Roughness is its unexplained variance
# over the most that noise would give.
_CUT_OFF = 5  # typical misfits; Tukey's usual constant is 4.685
_CHI_SQUARE_SLACK = 3  # times the root of the pixel count: about two deviations of chi-square
_NEIGHBOUR_FLOOR = 0.3  # the share of its weight that a sector keeps beside a rejected one
_NEIGHBOUR_GAIN = 4  # the share that it regains for each unit of that neighbour's weight
_SEEN_MISFIT = 0.8  # cut-offs, up to which a sector counts towards coverage
_SEEN_ROUGHNESS = 12  # the same for roughness
_SEEN_PRECISION = 3  # 1 / px², the least: the sector alone places its edge to 0.6 px


class Quality(NamedTuple):
    """How well an outline fits its edge."""

    residual: float
    """The RMS offset of the sectors that lie in place, in pixels."""
    coverage: float
    """The share of sectors that have a clear edge in place."""
    diameter_se: float
    """The diameter's standard error, in pixels."""
    in_view: float
    """The share of sectors that lie in the image and can be measured."""
    blur: float
    """The standard deviation of the edge's Gaussian, in pixels."""
    inside: float
    outside: float
    """The mean brightness on each side of the edge."""
    room_inside: float
    room_outside: float
    """How far from the edge, in pixels, that brightness was read."""


class _Agreement(NamedTuple):
    """How well the sectors agree with the outline. The shared fields are those of `Quality`."""

    residual: float
    coverage: float
    in_view: float
    overdispersion: float
    """The variance of their offsets over what noise would give; at least 1."""


NO_FIT = Quality._make([math.nan] * len(Quality._fields))


@kernel
def fit_edge_model(grey: Array, frame: Floats, edge: Edge) -> Quality:
    """Refine `frame` in place, from the edge that capture found. `NO_FIT` if the edge is lost."""
    a, b = semi_axes(frame)
    sectors = min(_MOST_SECTORS, max(_FEWEST_SECTORS, 4 * int((a + b) / 4)))
    state = np.zeros((sectors, QUANTITIES))
    sums = np.zeros((sectors, TERMS, TERMS + 1))
    reduced = np.zeros((sectors, OWN_OUTSIDE + 1, TERMS))
    slopes = np.ones((sectors, UNKNOWNS))
    weight = np.ones(sectors)
    planes = np.zeros(UNKNOWNS)
    spread = np.zeros(QUANTITIES)
    system = np.zeros((UNKNOWNS, _DIAMETER + 1))
    blur, noise = min(edge.blur, _LARGEST_FIRST_BLUR * b), 0.0

    for attempt in range(_MOST_BANDS):
        inward = max(_NARROWEST_SIDE, min(_BAND_BLURS * blur + _INNER_MARGIN, edge.room_inside, b))
        outward = max(_NARROWEST_SIDE, min(_BAND_BLURS * blur + _OUTER_MARGIN, edge.room_outside))
        longest_outline = 4 * (a + b + 2 * outward)
        band = np.empty((int(longest_outline * (inward + outward + 1)), BAND_COLUMNS))
        count = gather_band(grey, frame, inward, outward, sectors, band)
        for sector in range(sectors):
            angle = 2 * math.pi * sector / sectors
            cos, sin = math.cos(angle), math.sin(angle)
            outline_at(frame, cos, sin, slopes[sector])
            for plane in (INSIDE_PLANE, OUTSIDE_PLANE):
                slopes[sector, plane + TILT_X], slopes[sector, plane + TILT_Y] = cos, sin
            state[sector, OFFSET] = 0.0
        if attempt == 0:
            sum_sectors(band, count, blur, state, sums)
            start_brightness(sums, state, planes)
        first_blur, moved = blur, 0.0
        for iteration in range(_MOST_STEPS):
            sum_sectors(band, count, blur, state, sums)
            noise = measure_spread(sums, state, slopes, planes, spread)
            eliminate_brightness(sums, state, slopes, planes, spread, noise, reduced)
            # Tightened step by step, or a first error would throw out the sectors that can mend it.
            tolerance = _FIRST_TOLERANCE * _TIGHTENING ** (iteration + attempt)
            agreement = _weigh_sectors(sums, reduced, noise, tolerance, weight)
            _solve_step(reduced, slopes, weight, planes, noise, attempt + iteration == 0, system)
            stride = _apply_step(system, slopes, reduced, frame, planes, state)
            wanted_blur = blur + system[BLUR_UNKNOWN, _STEP]
            blur = min(max(wanted_blur, _BLUR_SHRINK * blur, _LEAST_BLUR), _BLUR_GROWTH * blur)
            moved += stride
            a, b = semi_axes(frame)
            near_start = moved < _LOST_AFTER * (1 + first_blur)
            if not (b > LEAST_SEMI_AXIS and near_start and blur < 1 + b):
                return NO_FIT
            if iteration > 0 and stride < _SETTLED_STEP + _SETTLED_SHARE * agreement.residual:
                break
        centred = moved < _RECENTRE_AFTER + _RECENTRE_BLURS * blur + agreement.residual
        if centred and blur < _RECENTRE_BLUR_GROWTH * first_blur:
            break
    # The diameter is very nearly XX + YY.
    variance = system[XX, _DIAMETER] + system[YY, _DIAMETER]
    diameter_se = math.sqrt(noise * agreement.overdispersion * variance)
    return Quality(
        agreement.residual,
        agreement.coverage,
        diameter_se,
        agreement.in_view,
        blur,
        planes[INSIDE_PLANE],
        planes[OUTSIDE_PLANE],
        inward,
        outward,
    )


@kernel
def _weigh_sectors(
    sums: Floats, reduced: Floats, noise: float, tolerance: float, weight: Floats
) -> _Agreement:
    """Fill `weight`, from 0 to 1. An offset within `tolerance` pixels is never cut off."""
    sectors, in_view = len(sums), 0
    scratch, misfits = np.empty(sectors), np.zeros(sectors)
    for sector in range(sectors):
        information = reduced[sector, OFFSET, OFFSET]
        if sums[sector, 0, PIXELS] >= FEWEST_PIXELS and information > 0:
            misfit = abs(reduced[sector, OFFSET, RESIDUAL]) / math.sqrt(information * noise)
            misfits[sector] = scratch[in_view] = misfit
            in_view += 1
    cut_off = _CUT_OFF * max(1.0, MAD_TO_SIGMA * median(scratch, in_view))

    seen, offset_squares, misfit_squares, total_weight = 0, 0.0, 0.0, 1e-9
    for sector in range(sectors):
        weight[sector] = 0.0
        information, pixels = reduced[sector, OFFSET, OFFSET], sums[sector, 0, PIXELS]
        if pixels >= FEWEST_PIXELS and information > 0:
            misfit = misfits[sector]
            unexplained = sums[sector, RESIDUAL, RESIDUAL] / noise - misfit * misfit
            roughness = unexplained / (pixels + _CHI_SQUARE_SLACK * math.sqrt(pixels))
            own_cut_off = max(cut_off, tolerance * math.sqrt(information / noise))
            weight[sector] = biweight(misfit / own_cut_off) / max(1.0, roughness * roughness)
            misfit_squares += weight[sector] * misfit * misfit
            total_weight += weight[sector]
            in_place = misfit < _SEEN_MISFIT * cut_off and roughness < _SEEN_ROUGHNESS
            if in_place and sums[sector, OFFSET, OFFSET] / noise > _SEEN_PRECISION:
                offset = reduced[sector, OFFSET, RESIDUAL] / information
                offset_squares += offset * offset
                seen += 1

    # Lower the weights beside a rejected sector, since a flaw reaches into its neighbours.
    before, first = weight[sectors - 1], weight[0]
    for sector in range(sectors):
        after = weight[sector + 1] if sector + 1 < sectors else first
        kept = min(1.0, _NEIGHBOUR_FLOOR + _NEIGHBOUR_GAIN * min(before, after))
        before = weight[sector]
        weight[sector] *= kept
    return _Agreement(
        residual=math.sqrt(offset_squares / max(seen, 1)),
        coverage=seen / sectors,
        in_view=in_view / sectors,
        overdispersion=max(1.0, misfit_squares / total_weight),
    )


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
    """Add up the sectors' equations and solve them, into columns `_STEP` and `_DIAMETER`."""
    for i in range(UNKNOWNS):
        for j in range(_DIAMETER + 1):
            system[i, j] = 0.0
    for sector in range(len(reduced)):
        for i in range(UNKNOWNS):
            factor = weight[sector] * slopes[sector, i]
            for j in range(i + 1):
                system[i, j] += factor * slopes[sector, j] * reduced[sector, _MOVES[i], _MOVES[j]]
            system[i, _STEP] += factor * reduced[sector, _MOVES[i], RESIDUAL]
    for i in range(UNKNOWNS):
        for j in range(i):
            system[j, i] = system[i, j]
        # Damped, so that weak evidence moves the frame and the blur by a pixel or so at most.
        system[i, i] += noise if i < INSIDE_PLANE else 1e-12
    for plane in (INSIDE_PLANE, OUTSIDE_PLANE):
        # Pull each tilt towards 0 unless it stands out from the noise, since a tilt mimics a shift.
        x, y = plane + TILT_X, plane + TILT_Y
        tilt_variance = (planes[x] * planes[x] + planes[y] * planes[y]) / 2
        stiffness = 1.0 if first else noise / (tilt_variance + _LEAST_TILT_VARIANCE * noise)
        for i in (x, y):
            system[i, i] += stiffness
            system[i, _STEP] -= stiffness * planes[i]
    system[XX, _DIAMETER] = system[YY, _DIAMETER] = 1.0
    solve(system)


@kernel
def _apply_step(
    system: Floats, slopes: Floats, reduced: Floats, frame: Floats, planes: Floats, state: Floats
) -> float:
    """Update the frame, the planes and the sectors. Returns the outline's largest move in pixels."""
    change, furthest = np.zeros(QUANTITIES), 0.0
    for k in range(FRAME_SIZE):
        frame[k] += system[k, _STEP]
    for k in range(INSIDE_PLANE, UNKNOWNS):
        planes[k] += system[k, _STEP]
    for sector in range(len(state)):
        change[OFFSET] = change[BLUR] = change[INSIDE] = change[OUTSIDE] = 0.0
        for k in range(UNKNOWNS):
            change[_MOVES[k]] += slopes[sector, k] * system[k, _STEP]
        state[sector, OFFSET] += change[OFFSET]
        furthest = max(furthest, abs(change[OFFSET]))
        for side, row in ((INSIDE, OWN_INSIDE), (OUTSIDE, OWN_OUTSIDE)):
            state[sector, side] += reduced[sector, row, RESIDUAL]
            for k in range(QUANTITIES):
                state[sector, side] -= reduced[sector, row, k] * change[k]
    return furthest
