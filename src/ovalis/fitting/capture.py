"""First step of the edge fit: pull a rough outline onto the edge.

Brightness is sampled on rays along the outline's normals. Each ray picks an edge, and a robust
least-squares fit moves the outline onto those edges. The arrays, for R rays:

    gradients  (R, samples)  the outward change of brightness along each ray
    slopes     (R, 5)        how far each entry of the frame moves the outline along each ray
    rays       (R, 4)        what is known of each ray; its columns are named below

Constants with no stated source are empirical.
"""

import math
from typing import NamedTuple

import numpy as np

from ovalis.arrays import Array, Floats
from ovalis.fitting.numerics import (
    CX,
    CY,
    FRAME_SIZE,
    LEAST_SEMI_AXIS,
    MAD_TO_SIGMA,
    biweight,
    median,
    outline_at,
    sample,
    semi_axes,
    solve,
)
from ovalis.jit import kernel

# The columns of `rays`.
_OFFSET = 0  # px outward from the rough outline to the ray's edge
_STRENGTH = 1  # that edge's gradient, or 0 if the ray has none
_FITTED = 2  # px outward from the rough outline to the fitted one
_WEIGHT = 3  # in the fit, 0 to 1
_RAY_COLUMNS = 4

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
def capture_edge(grey: Array, frame: Floats) -> Edge:
    """Move `frame`, in place, onto the nearest strong edge, and describe that edge."""
    a, b = semi_axes(frame)
    step = max(_FINEST_STEP, (_SEARCH_PX + _SEARCH_SHARE * b) / _REACH)
    count = min(_MOST_RAYS, max(_FEWEST_RAYS, int(a + b)))
    rays = np.zeros((count, _RAY_COLUMNS))
    slopes = np.zeros((count, FRAME_SIZE))
    gradients = np.zeros((count, _SAMPLES))
    while True:
        _sample_gradients(grey, frame, step, slopes, gradients)
        near = min(_REACH * step, _NEAR_PX + _NEAR_SHARE * b)
        polarity = _pick_edges(gradients, step, near, rays)
        scatter = _fit_rays(rays, slopes, frame, step)
        a, b = semi_axes(frame)
        if not (b > LEAST_SEMI_AXIS and scatter < math.inf):
            return _NO_EDGE
        edge = _describe_edge(gradients, rays, polarity, step, scatter)
        # A large outline is found in coarse steps first; a sharp edge then needs finer ones.
        if step <= _FINE_ENOUGH or edge.blur > _RESOLVED_BLUR * step or scatter > step:
            return edge
        step = max(_FINEST_STEP, step / _REFINEMENT)


@kernel
def _sample_gradients(
    grey: Array, frame: Floats, step: float, slopes: Floats, gradients: Floats
) -> None:
    """Fill `slopes` and `gradients`. A ray that starts outside the image has no gradient."""
    height, width = grey.shape
    profile = np.zeros(_SAMPLES + 2)
    for ray in range(len(slopes)):
        angle = 2 * math.pi * ray / len(slopes)
        x0, y0 = outline_at(frame, math.cos(angle), math.sin(angle), slopes[ray])
        normal_x, normal_y = slopes[ray, CX], slopes[ray, CY]
        in_image = 1.0 if 0.5 <= x0 <= width - 1.5 and 0.5 <= y0 <= height - 1.5 else 0.0
        for k in range(_SAMPLES + 2):
            distance = (k - _REACH - 1) * step
            profile[k] = sample(grey, x0 + distance * normal_x, y0 + distance * normal_y)
        for k in range(_SAMPLES):
            gradients[ray, k] = (profile[k + 2] - profile[k]) * in_image


@kernel
def _pick_edges(gradients: Floats, step: float, near: float, rays: Floats) -> float:
    """Fill each ray's `_OFFSET` and `_STRENGTH` from its best peak of gradient.

    Peaks within about `near` pixels, and of the outline's usual sign, are preferred. Returns that
    sign: 1 if the outside is the brighter, else -1.
    """
    nearness = np.zeros(_SAMPLES)
    votes = 0.0
    for k in range(_SAMPLES):
        share = ((k - _REACH) * step - _OUTWARD_BIAS) / near
        nearness[k] = math.exp(-_NEAR_FALLOFF * share * share)
        for ray in range(len(rays)):
            votes += gradients[ray, k] * abs(gradients[ray, k]) * nearness[k] * nearness[k]
    polarity = 1.0 if votes >= 0 else -1.0
    for ray in range(len(rays)):
        best = rays[ray, _STRENGTH] = 0.0
        for k in range(1, _SAMPLES - 1):
            before = abs(gradients[ray, k - 1])
            here = abs(gradients[ray, k])
            after = abs(gradients[ray, k + 1])
            usual_sign = gradients[ray, k] * polarity > 0
            merit = here * nearness[k] * (1.0 if usual_sign else _OTHER_SIGN_MERIT)
            if here >= before and here > after and merit > best:
                best = merit
                vertex = (after - before) / (2 * (2 * here - before - after))  # of a parabola
                rays[ray, _OFFSET] = (k - _REACH + vertex) * step
                rays[ray, _STRENGTH] = here
    return polarity


@kernel
def _fit_rays(rays: Floats, slopes: Floats, frame: Floats, step: float) -> float:
    """Move `frame` onto the rays' edges by reweighted least squares; fill `_FITTED` and `_WEIGHT`.

    Returns the edges' scatter in pixels, which is infinite if there are too few of them.
    """
    system, scratch = np.zeros((FRAME_SIZE, FRAME_SIZE + 1)), np.zeros(len(rays))
    count = 0
    for ray in range(len(rays)):
        rays[ray, _FITTED] = 0.0
        if rays[ray, _STRENGTH] > 0:
            scratch[count] = rays[ray, _STRENGTH]
            count += 1
    if count < _FEWEST_EDGES:
        return math.inf
    usual_strength, scatter = median(scratch, count), 0.0
    for iteration in range(_FIT_ROUNDS):
        count = 0
        for ray in range(len(rays)):
            if rays[ray, _STRENGTH] > 0:
                scratch[count] = abs(rays[ray, _OFFSET] - rays[ray, _FITTED])
                count += 1
        scatter = MAD_TO_SIGMA * median(scratch, count)
        cut_off = max(_CUT_OFF_SIGMAS * scatter, _FIRST_CUT_OFF_STEPS * step / (1 + iteration))
        for i in range(FRAME_SIZE):
            for j in range(FRAME_SIZE + 1):
                system[i, j] = _DAMPING if i == j else 0.0
        for ray in range(len(rays)):
            weight = biweight((rays[ray, _OFFSET] - rays[ray, _FITTED]) / cut_off)
            weight *= min(1.0, rays[ray, _STRENGTH] / usual_strength)
            rays[ray, _WEIGHT] = weight
            for i in range(FRAME_SIZE):
                factor = weight * slopes[ray, i]
                for j in range(FRAME_SIZE):
                    system[i, j] += factor * slopes[ray, j]
                system[i, FRAME_SIZE] += factor * rays[ray, _OFFSET]
        solve(system)
        for ray in range(len(rays)):
            fitted = 0.0
            for i in range(FRAME_SIZE):
                fitted += system[i, FRAME_SIZE] * slopes[ray, i]
            rays[ray, _FITTED] = fitted
    for i in range(FRAME_SIZE):
        frame[i] += system[i, FRAME_SIZE]
    return scatter


@kernel
def _describe_edge(
    gradients: Floats, rays: Floats, polarity: float, step: float, scatter: float
) -> Edge:
    """Measure the blur and the room on each side, from the mean gradient across the fitted outline."""
    mean = np.zeros(_SAMPLES)
    for ray in range(len(rays)):
        shift = math.floor(rays[ray, _FITTED] / step + 0.5)
        sign = polarity
        if abs(shift) <= _REACH and gradients[ray, _REACH + shift] * polarity < 0:
            sign = -polarity
        for k in range(max(0, -shift), min(_SAMPLES, _SAMPLES - shift)):
            mean[k] += rays[ray, _WEIGHT] * sign * gradients[ray, k + shift]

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
