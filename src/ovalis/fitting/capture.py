"""First step of the edge fit: pull a rough outline onto the edge by profiles along its normals."""

import math

import numpy as np

from ovalis.arrays import Array, Floats
from ovalis.fitting.numerics import biweight, median, outline_at, semi_axes, solve
from ovalis.jit import kernel

_REACH = 10  # samples to each side of the outline
_SAMPLES = 2 * _REACH + 1
_FITTED, _WEIGHT, _SLOPES, _OFFSET, _STRENGTH = 0, 1, 2, 7, 8


@kernel
def capture_edge(grey: Array, frame: Floats, edge: Floats) -> float:
    """Move `frame` onto the nearest strong edge; return the rays' scatter about it in pixels.

    Fills `edge` with its blur and the room inside and outside it before another edge begins.
    """
    a, b = semi_axes(frame)
    step = max(0.5, (2 + 0.13 * b) / _REACH)
    rays = np.zeros((min(64, max(16, int(a + b))), 9))
    gradients = np.zeros((len(rays), _SAMPLES))
    scatter = math.inf
    while True:
        _sample_gradients(grey, frame, step, rays, gradients)
        polarity = _pick_edges(gradients, step, min(_REACH * step, 1.5 + 0.16 * b), rays)
        scatter = _fit_rays(rays, frame, step)
        a, b = semi_axes(frame)
        if not (b > 0.7 and scatter < math.inf):
            return math.inf
        _describe_edge(gradients, rays, polarity, step, edge)
        # A large outline is found in coarse steps first; a sharp edge then needs finer ones.
        if step <= 0.8 or edge[0] > 1.6 * step or scatter > step:
            return scatter
        step = max(0.5, step / 3)


@kernel
def _sample_gradients(
    grey: Array, frame: Floats, step: float, rays: Floats, gradients: Floats
) -> None:
    height, width = grey.shape
    slopes, profile = np.zeros(5), np.zeros(_SAMPLES + 2)
    for ray in range(len(rays)):
        angle = 2 * math.pi * ray / len(rays)
        x0, y0 = outline_at(frame, math.cos(angle), math.sin(angle), slopes)
        for k in range(5):
            rays[ray, _SLOPES + k] = slopes[k]
        rays[ray, _STRENGTH] = (
            1.0 if 0.5 <= x0 <= width - 1.5 and 0.5 <= y0 <= height - 1.5 else 0.0
        )
        for k in range(_SAMPLES + 2):
            distance = (k - _REACH - 1) * step
            x = min(max(x0 + distance * slopes[0], 0.0), width - 1.001)
            y = min(max(y0 + distance * slopes[1], 0.0), height - 1.001)
            i, j = int(y), int(x)
            upper = grey[i, j] + (x - j) * (grey[i, j + 1] - grey[i, j])
            lower = grey[i + 1, j] + (x - j) * (grey[i + 1, j + 1] - grey[i + 1, j])
            profile[k] = upper + (y - i) * (lower - upper)
        for k in range(_SAMPLES):
            gradients[ray, k] = (profile[k + 2] - profile[k]) * rays[ray, _STRENGTH]


@kernel
def _pick_edges(gradients: Floats, step: float, reach: float, rays: Floats) -> float:
    """Each ray's best peak, preferring near ones of the usual sign; returns that sign."""
    nearness = np.zeros(_SAMPLES)
    polarity = 0.0
    for k in range(_SAMPLES):
        # Centred a little outward, so that a thin ring is always taken by its outer edge.
        share = ((k - _REACH) * step - 0.2) / reach
        nearness[k] = math.exp(-1.5 * share * share)
        for ray in range(len(rays)):
            polarity += gradients[ray, k] * abs(gradients[ray, k]) * nearness[k] * nearness[k]
    polarity = 1.0 if polarity >= 0 else -1.0
    for ray in range(len(rays)):
        best, rays[ray, _STRENGTH] = 0.0, 0.0
        for k in range(1, _SAMPLES - 1):
            before, here, after = (
                abs(gradients[ray, k - 1]),
                abs(gradients[ray, k]),
                abs(gradients[ray, k + 1]),
            )
            merit = here * nearness[k] * (1.0 if gradients[ray, k] * polarity > 0 else 0.4)
            if here >= before and here > after and merit > best:
                best = merit
                vertex = (after - before) / (2 * (2 * here - before - after))
                rays[ray, _OFFSET], rays[ray, _STRENGTH] = (k - _REACH + vertex) * step, here
    return polarity


@kernel
def _fit_rays(rays: Floats, frame: Floats, step: float) -> float:
    """Robust least squares. Leaves the fitted outline's offset along each ray in `rays[:, _FITTED]`."""
    system, scratch = np.zeros((5, 6)), np.zeros(len(rays))
    count = 0
    for ray in range(len(rays)):
        rays[ray, _FITTED] = 0.0
        if rays[ray, _STRENGTH] > 0:
            scratch[count], count = rays[ray, _STRENGTH], count + 1
    if count < 6:
        return math.inf
    usual, scatter = median(scratch, count), 0.0
    for iteration in range(5):
        count = 0
        for ray in range(len(rays)):
            if rays[ray, _STRENGTH] > 0:
                scratch[count], count = abs(rays[ray, _OFFSET] - rays[ray, _FITTED]), count + 1
        scatter = 1.48 * median(scratch, count)
        cut_off = max(3.5 * scatter, 3 * step / (1 + iteration))
        for i in range(5):
            for j in range(6):
                system[i, j] = 0.02 if i == j else 0.0  # steadies a short arc
        for ray in range(len(rays)):
            weight = biweight((rays[ray, _OFFSET] - rays[ray, _FITTED]) / cut_off)
            rays[ray, _WEIGHT] = weight = weight * min(1.0, rays[ray, _STRENGTH] / usual)
            for i in range(5):
                for j in range(6):  # the offset follows the five slopes
                    system[i, j] += weight * rays[ray, _SLOPES + i] * rays[ray, _SLOPES + j]
        solve(system)
        for ray in range(len(rays)):
            rays[ray, _FITTED] = 0.0
            for i in range(5):
                rays[ray, _FITTED] += system[i, 5] * rays[ray, _SLOPES + i]
    for i in range(5):
        frame[i] += system[i, 5]
    return scatter


@kernel
def _describe_edge(
    gradients: Floats, rays: Floats, polarity: float, step: float, edge: Floats
) -> None:
    """From the mean gradient across the fitted outline."""
    mean = np.zeros(_SAMPLES)
    for ray in range(len(rays)):
        shift = math.floor(rays[ray, _FITTED] / step + 0.5)
        sign = polarity
        if abs(shift) <= _REACH and gradients[ray, _REACH + shift] * polarity < 0:
            sign = -polarity
        for k in range(max(0, -shift), min(_SAMPLES, _SAMPLES - shift)):
            mean[k] += rays[ray, _WEIGHT] * sign * gradients[ray, k + shift]
    peak, area = mean[_REACH] + 1e-30, mean[_REACH]
    for side in range(2):
        edge[1 + side] = math.inf
        lowest, lowest_at = peak, 0
        for k in range(1, _REACH + 1):
            value = mean[_REACH + (k if side else -k)]
            if value < -0.2 * peak or (lowest < 0.6 * peak and value > lowest + 0.15 * peak):
                edge[1 + side] = lowest_at * step
                break
            area += max(value, 0.0)
            if abs(value) < lowest - 0.03 * peak:
                lowest, lowest_at = abs(value), k
    width = area / peak * step / math.sqrt(2 * math.pi)
    edge[0] = math.sqrt(max(width * width - 0.6 * step * step - 0.1, 0.2))
