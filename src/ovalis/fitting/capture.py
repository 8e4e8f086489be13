"""First step of the edge fit: pull a rough outline onto the edge.

Each spoke is a ray that picks an edge, and a robust least-squares fit moves the outline onto those edges. The
arrays are described in `workspace`. Constants with no stated source are empirical.
"""

import math
from typing import NamedTuple

from ovalis.arrays import Array, Floats
from ovalis.fitting.numerics import (
    FRAME_SIZE,
    LEAST_SEMI_AXIS,
    MAD_TO_SIGMA,
    biweight,
    median,
    semi_axes,
    solve,
)
from ovalis.fitting.spokes import (
    add_up_spokes,
    is_in_view,
    place_spokes,
    sample_spokes,
    spread_step,
    whole_lanes,
)
from ovalis.fitting.workspace import LANES, OFFSET, RESIDUAL, STEP, Workspace
from ovalis.jit import kernel

# Sampling.
_FEWEST_RAYS = 16
_MOST_RAYS = 64  # between these, there is a ray for every pi px of outline
_REACH = 10  # samples to each side of the outline
_SAMPLES = 2 * _REACH + 1
_SEARCH_PX = 2  # the rays reach this far to each side, plus ...
_SEARCH_SHARE = 0.13  # ... this share of the minor semi-axis
_FINEST_STEP = 0.5  # px between samples
_FINE_ENOUGH = 0.8  # px; a longer step may be followed by a finer pass
_RESOLVED_BLUR = 1.6  # steps; an edge this soft gains nothing from a finer pass
_REFINEMENT = 3  # each pass divides the step by this

# Picking each ray's edge.
_NEAR_PX = 1.5  # an edge is near within this distance, plus ...
_NEAR_SHARE = 0.16  # ... this share of the minor semi-axis
_NEAR_FALLOFF = 1.5  # an edge at that distance counts for exp(-this)
_OUTWARD_BIAS = 0.2  # px, so that a thin ring is always taken by its outer edge
_OTHER_SIGN_MERIT = 0.4  # the factor on an edge whose sign is not the outline's

# The fit.
_FEWEST_EDGES = FRAME_SIZE + 1
_FIT_ROUNDS = 5
_CUT_OFF_SIGMAS = 3.5  # times the rays' scatter, from which a ray has no weight
_FIRST_CUT_OFF_STEPS = 3  # the least cut-off in the first round; it shrinks in later ones
_DAMPING = 0.02  # rays' worth of pull towards the rough outline, which steadies a short arc

# The mean profile. Gradients are shares of its peak.
_OPPOSITE_EDGE = 0.2  # a gradient this far below 0 is another edge
_VALLEY = 0.6  # after a fall below this ...
_NEXT_RISE = 0.15  # ... a rise by this much is another edge
_STILL_FALLING = 0.03  # a smaller fall does not move the valley
_SAMPLING_VARIANCE = 0.6  # steps², added to the blur by differencing and by aligning the rays
_INTERPOLATION_VARIANCE = 0.1  # px², added by bilinear interpolation
_LEAST_VARIANCE = 0.2  # px²


class Edge(NamedTuple):
    """The edge under a captured outline. All fields are in pixels."""

    scatter: float
    """The spread of the rays' edges about the outline; infinite if no edge was found."""
    blur: float
    """The standard deviation of the Gaussian that would soften a sharp step as much."""
    room_inside: float
    room_outside: float
    """How far it is on each side to where another edge begins; infinite if none does."""


_NO_EDGE = Edge(math.inf, math.nan, math.nan, math.nan)


@kernel
def capture_edge(work: Workspace, grey: Array, frame: Floats) -> Edge:
    """Move `frame`, in place, onto the nearest strong edge, and describe that edge."""
    a, b = semi_axes(frame)
    step = max(_FINEST_STEP, (_SEARCH_PX + _SEARCH_SHARE * b) / _REACH)
    count = whole_lanes(min(_MOST_RAYS, max(_FEWEST_RAYS, int(a + b) - LANES // 2)))
    while True:
        place_spokes(work, frame, count)
        sample_spokes(work, grey, count, _REACH, step)
        for ray in range(count):
            for k in range(0 if is_in_view(work, grey, ray, 0.0, 0.5) else _SAMPLES):
                work.samples[k, ray] = 0.0
        near = min(_REACH * step, _NEAR_PX + _NEAR_SHARE * b)
        polarity = _pick_edges(work, count, step, near)
        scatter = _fit_rays(work, count, frame, step)
        a, b = semi_axes(frame)
        if not (b > LEAST_SEMI_AXIS and scatter < math.inf):
            return _NO_EDGE
        edge = _describe_edge(work, count, polarity, step, scatter)
        # A large outline is found in coarse steps first; a sharp edge then needs finer ones.
        if step <= _FINE_ENOUGH or edge.blur > _RESOLVED_BLUR * step or scatter > step:
            return edge
        step = max(_FINEST_STEP, step / _REFINEMENT)


@kernel
def _pick_edges(work: Workspace, count: int, step: float, near: float) -> float:
    """Fill each ray's `offset` and `strength` from its best peak of gradient.

    Peaks within about `near` pixels, and of the outline's usual sign, are preferred. Returns that
    sign: 1 if the outside is the brighter, else -1.
    """
    gradients = work.samples
    nearness = work.across
    best = work.scratch
    places = work.pixels
    votes = 0.0
    for k in range(_SAMPLES):
        share = ((k - _REACH) * step - _OUTWARD_BIAS) / near
        nearness[k] = own = math.exp(-_NEAR_FALLOFF * share * share)
        for ray in range(count):
            votes += gradients[k, ray] * abs(gradients[k, ray]) * own * own
    polarity = math.copysign(1.0, votes)
    for ray in range(count):
        best[ray], places[ray] = 0.0, 1
    for k in range(1, _SAMPLES - 1):
        own = nearness[k]
        for ray in range(count):
            here, merit = abs(gradients[k, ray]), own * polarity * gradients[k, ray]
            is_peak = (here >= abs(gradients[k - 1, ray])) & (here > abs(gradients[k + 1, ray]))
            merit = is_peak * max(merit, -_OTHER_SIGN_MERIT * merit)
            places[ray] += (k - places[ray]) * (merit > best[ray])
            best[ray] = max(best[ray], merit)
    for ray in range(count):
        work.offset[ray], work.strength[ray] = 0.0, math.nan
        if best[ray] > 0:
            k = places[ray]
            before = abs(gradients[k - 1, ray])
            here = abs(gradients[k, ray])
            after = abs(gradients[k + 1, ray])
            vertex = (after - before) / (2 * (2 * here - before - after))  # of a parabola
            work.offset[ray], work.strength[ray] = (k - _REACH + vertex) * step, here
    return polarity


@kernel
def _fit_rays(work: Workspace, count: int, frame: Floats, step: float) -> float:
    """Move `frame` onto the rays' edges by reweighted least squares; fill `change` and `weight`.

    Returns the edges' scatter in pixels, which is infinite if there are too few of them.
    """
    offset, strength, fitted, left = work.offset, work.strength, work.change[OFFSET], work.scratch
    edges = 0
    for ray in range(count):
        fitted[ray] = 0.0
        work.sums[OFFSET, OFFSET, ray] = 1.0
        work.sums[OFFSET, RESIDUAL, ray] = offset[ray]
        edges += strength[ray] > 0
    if edges < _FEWEST_EDGES:
        return math.inf
    usual_strength, scatter, system = median(strength, count), 0.0, work.system
    for iteration in range(_FIT_ROUNDS):
        for ray in range(count):
            left[ray] = abs(offset[ray] - fitted[ray]) + 0 * strength[ray]  # NaN with no edge
        scatter = MAD_TO_SIGMA * median(left, count)
        cut_off = max(_CUT_OFF_SIGMAS * scatter, _FIRST_CUT_OFF_STEPS * step / (1 + iteration))
        for ray in range(count):
            share = strength[ray] / usual_strength
            work.weight[ray] = biweight(left[ray] / cut_off) * (share if share < 1 else 1.0)
        add_up_spokes(work, count, FRAME_SIZE)
        for i in range(FRAME_SIZE):
            system[i, i] += _DAMPING
        solve(system[:FRAME_SIZE])
        spread_step(work, count, FRAME_SIZE)
    for i in range(FRAME_SIZE):
        frame[i] += system[i, STEP]
    return scatter


@kernel
def _describe_edge(
    work: Workspace, count: int, polarity: float, step: float, scatter: float
) -> Edge:
    """Measure the blur and the room on each side, from the mean gradient across the fitted outline."""
    gradients, mean = work.samples, work.across
    for k in range(_SAMPLES):
        mean[k] = 0.0
    for ray in range(count):
        shift = math.floor(work.change[OFFSET, ray] / step + 0.5)
        weight = polarity * work.weight[ray]
        if abs(shift) <= _REACH and gradients[_REACH + shift, ray] * polarity < 0:
            weight = -weight
        for k in range(max(0, -shift), min(_SAMPLES, _SAMPLES - shift)):
            mean[k] += weight * gradients[k + shift, ray]

    # Walk away from the peak on each side until another edge begins.
    peak, area = mean[_REACH] + 1e-30, mean[_REACH]
    room_inside = room_outside = math.inf
    for direction in (-1, 1):
        lowest, lowest_at = peak, 0
        for k in range(1, _REACH + 1):
            value = mean[_REACH + direction * k]
            rises_again = lowest < _VALLEY * peak and value > lowest + _NEXT_RISE * peak
            if value < -_OPPOSITE_EDGE * peak or rises_again:
                if direction < 0:
                    room_inside = lowest_at * step
                else:
                    room_outside = lowest_at * step
                break
            area += max(value, 0.0)
            if abs(value) < lowest - _STILL_FALLING * peak:
                lowest, lowest_at = abs(value), k
    width = area / peak * step / math.sqrt(2 * math.pi)  # of a Gaussian with this area and peak
    variance = width * width - _SAMPLING_VARIANCE * step * step - _INTERPOLATION_VARIANCE
    return Edge(scatter, math.sqrt(max(variance, _LEAST_VARIANCE)), room_inside, room_outside)
