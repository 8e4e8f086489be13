"""Second step of the edge fit: a blurred ellipse fitted to the pixels themselves.

Gauss-Newton finds twelve unknowns: the frame, the blur, and a tilted plane of brightness on each
side of the edge. The band of pixels round the outline is cut into sectors.

- Each sector has its own brightness, held to the planes as tightly as the sectors agree. So a clean
  picture is measured at the noise limit, and a mottled one by its local contrast.
- A sector loses its weight if its edge is out of place (a burr) or its profile is wrong (a scratch).

The arrays are described in `workspace`. Constants with no stated source are empirical.
"""

import math
from typing import NamedTuple

from ovalis.arrays import Array, Floats
from ovalis.fitting.band import (
    MOST_SECTOR_PIXELS,
    Band,
    gather_band,
    sort_into_sectors,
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
    semi_axes,
    solve,
)
from ovalis.fitting.sides import (
    FEWEST_PIXELS,
    eliminate_brightness,
    pixel_variance,
    start_brightness,
    update_brightness,
)
from ovalis.fitting.spokes import add_up_spokes, place_spokes, spread_step, whole_lanes
from ovalis.fitting.workspace import (
    BLUR_UNKNOWN,
    INSIDE,
    INSIDE_PLANE,
    MOST_SPOKES,
    OFFSET,
    OUTSIDE,
    OUTSIDE_PLANE,
    RESIDUAL,
    STEP,
    TILT_X,
    TILT_Y,
    UNKNOWNS,
    Workspace,
)
from ovalis.jit import kernel

_DIAMETER = STEP - 1  # the column of `system` that is solved for the diameter's covariances

# The band.
_FEWEST_SECTORS = 12  # from there to `MOST_SPOKES`, a sector is about pi px of outline
_SECTOR_PIXELS = MOST_SECTOR_PIXELS / 2  # at most, in the mean; an oval's sectors differ in size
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
_HOPELESS_COVERAGE = 0.2  # with less, no other band is tried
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
def fit_edge_model(work: Workspace, band: Band, grey: Array, frame: Floats, edge: Edge) -> Quality:
    """Refine `frame` in place, from the edge that capture found. `NO_FIT` if the edge is lost."""
    a, b = semi_axes(frame)
    sectors = min(MOST_SPOKES, max(_FEWEST_SECTORS, 4 * int((a + b) / 4)))
    lanes, system, planes, state = whole_lanes(sectors), work.system, work.planes, work.state
    blur, noise = min(edge.blur, _LARGEST_FIRST_BLUR * b), 0.0
    for sector in range(lanes):
        state[INSIDE, sector] = state[OUTSIDE, sector] = 0.0

    for attempt in range(_MOST_BANDS):
        inward = max(_NARROWEST_SIDE, min(_BAND_BLURS * blur + _INNER_MARGIN, edge.room_inside, b))
        outward = max(_NARROWEST_SIDE, min(_BAND_BLURS * blur + _OUTER_MARGIN, edge.room_outside))
        count = gather_band(band, grey, frame, inward, outward, sectors, _SECTOR_PIXELS * sectors)
        most = sort_into_sectors(work, band, count, lanes)
        place_spokes(work, frame, sectors)
        for sector in range(lanes):
            state[OFFSET, sector] = 0.0
        if attempt == 0:
            sum_sectors(work, band, lanes, most, blur)
            start_brightness(work, lanes)
        first_blur, moved = blur, 0.0
        for iteration in range(_MOST_STEPS):
            sum_sectors(work, band, lanes, most, blur)
            noise = pixel_variance(work, lanes)
            eliminate_brightness(work, lanes, noise)
            # Tightened step by step, or a first error would throw out the sectors that can mend it.
            tolerance = _FIRST_TOLERANCE * math.pow(_TIGHTENING, float(iteration + attempt))
            agreement = _weigh_sectors(work, sectors, noise, tolerance)
            _solve_step(work, lanes, noise, attempt + iteration == 0)
            stride = _apply_step(work, lanes, frame)
            wanted_blur = blur + system[BLUR_UNKNOWN, STEP]
            blur = min(max(wanted_blur, _BLUR_SHRINK * blur, _LEAST_BLUR), _BLUR_GROWTH * blur)
            moved += stride
            a, b = semi_axes(frame)
            near_start = moved < _LOST_AFTER * (1 + first_blur)
            if not (b > LEAST_SEMI_AXIS and near_start and blur < 1 + b):
                return NO_FIT
            if iteration > 0 and stride < _SETTLED_STEP + _SETTLED_SHARE * agreement.residual:
                break
        centred = moved < _RECENTRE_AFTER + _RECENTRE_BLURS * blur + agreement.residual
        centred &= blur < _RECENTRE_BLUR_GROWTH * first_blur
        if centred or agreement.coverage < _HOPELESS_COVERAGE:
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
def _weigh_sectors(work: Workspace, sectors: int, noise: float, tolerance: float) -> _Agreement:
    """Fill `weight`, from 0 to 1. An offset within `tolerance` pixels is never cut off."""
    sums, misfits, weights, lanes = work.sums, work.misfit, work.scratch, whole_lanes(sectors)
    in_view = 0
    for sector in range(lanes):
        information = sums[OFFSET, OFFSET, sector]
        counts = (work.pixels[sector] >= FEWEST_PIXELS) & (information > 0)
        misfit = abs(sums[OFFSET, RESIDUAL, sector]) / math.sqrt(information * noise)
        misfits[sector] = misfit if counts else math.nan
        in_view += counts
    cut_off = _CUT_OFF * max(1.0, MAD_TO_SIGMA * median(misfits, lanes))

    seen, offset_squares, misfit_squares, total_weight = 0, 0.0, 0.0, 1e-9
    for sector in range(lanes):
        counts = misfits[sector] >= 0
        misfit, pixels = misfits[sector] if counts else 0.0, work.pixels[sector] + 1e-9
        information = sums[OFFSET, OFFSET, sector] if counts else 1.0
        unexplained = sums[RESIDUAL, RESIDUAL, sector] / noise - misfit * misfit
        roughness = unexplained / (pixels + _CHI_SQUARE_SLACK * math.sqrt(pixels))
        own_cut_off = max(cut_off, tolerance * math.sqrt(information / noise))
        weight = counts * biweight(misfit / own_cut_off) / max(1.0, roughness * roughness)
        weights[sector] = work.weight[sector] = weight
        misfit_squares += weight * misfit * misfit
        total_weight += weight
        in_place = counts & (misfit < _SEEN_MISFIT * cut_off) & (roughness < _SEEN_ROUGHNESS)
        in_place &= work.sharpness[sector] > _SEEN_PRECISION * noise
        offset_squares += in_place * misfit * misfit * noise / information
        seen += in_place

    # Lower the weights beside a rejected sector, since a flaw reaches into its neighbours.
    before = weights[sectors - 1]
    for sector in range(sectors):
        after = weights[sector + 1 if sector + 1 < sectors else 0]
        work.weight[sector] *= min(1.0, _NEIGHBOUR_FLOOR + _NEIGHBOUR_GAIN * min(before, after))
        before = weights[sector]
    return _Agreement(
        residual=math.sqrt(offset_squares / max(seen, 1)),
        coverage=seen / sectors,
        in_view=in_view / sectors,
        overdispersion=max(1.0, misfit_squares / total_weight),
    )


@kernel
def _solve_step(work: Workspace, lanes: int, noise: float, first: bool) -> None:
    """Add up the sectors' equations and solve them, into columns `STEP` and `_DIAMETER`."""
    system, planes = work.system, work.planes
    add_up_spokes(work, lanes, UNKNOWNS)
    for i in range(UNKNOWNS):
        # Damped, so that weak evidence moves the frame and the blur by a pixel or so at most.
        system[i, i] += noise if i < INSIDE_PLANE else 1e-12
    for plane in (INSIDE_PLANE, OUTSIDE_PLANE):
        # Pull each tilt towards 0 unless it stands out from the noise, since a tilt mimics a shift.
        x, y = plane + TILT_X, plane + TILT_Y
        tilt_variance = (planes[x] * planes[x] + planes[y] * planes[y]) / 2
        stiffness = 1.0 if first else noise / (tilt_variance + _LEAST_TILT_VARIANCE * noise)
        for i in (x, y):
            system[i, i] += stiffness
            system[i, STEP] -= stiffness * planes[i]
    system[XX, _DIAMETER] = system[YY, _DIAMETER] = 1.0
    solve(system[:UNKNOWNS])


@kernel
def _apply_step(work: Workspace, lanes: int, frame: Floats) -> float:
    """Update the frame, the planes and the sectors. Returns the outline's largest move in pixels."""
    for k in range(FRAME_SIZE):
        frame[k] += work.system[k, STEP]
    for k in range(INSIDE_PLANE, UNKNOWNS):
        work.planes[k] += work.system[k, STEP]
    spread_step(work, lanes, UNKNOWNS)
    update_brightness(work, lanes)
    furthest = 0.0
    for sector in range(lanes):
        work.state[OFFSET, sector] += work.change[OFFSET, sector]
        furthest = max(furthest, abs(work.change[OFFSET, sector]))
    return furthest
