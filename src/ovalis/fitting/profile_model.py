"""A model of how a camera made an edge's profile.

Blur is symmetric in linear light. So a profile's skew shows the camera's tone curve, a corner shows
clipping, and an overshoot shows sharpening. A misfit is a sum of squares over a profile's pixels.
Shapes: N profiles, B bins. Constants are empirical.
"""

import math
from typing import NamedTuple

import numpy as np

from ovalis.arrays import Array, Floats, Ints
from ovalis.fitting.curves import curve_shift, curve_shifts, curve_table, stored_value, to_linear
from ovalis.fitting.edge_profile import MOST_BINS, Profile, Profiles
from ovalis.fitting.numerics import normal_distribution, solve
from ovalis.fitting.spokes import whole_lanes
from ovalis.fitting.workspace import LANES
from ovalis.jit import Indices, Matrix, Vector, kernel, loop

# The terms of the model.
SHIFT = 0  # px that the true edge lies outside the outline
BLUR = 1  # px, a Gaussian's standard deviation
INSIDE = 2  # linear light inside the edge
OUTSIDE = 3  # linear light outside it
SHARPENING = 4  # the amount of an unsharp mask
HALO = 5  # px, that mask's standard deviation
SECOND_RISE = 6  # the change of light beyond a second edge, such as a chamfer's or a ring's
SECOND_GAP = 7  # px from the edge outward to that one
TAILS = 8  # 0 for a Gaussian blur; above 0 for shorter tails, as defocus and a pixel's area give
MODEL_TERMS = 9
GAUSSIAN = np.array([SHIFT, BLUR, INSIDE, OUTSIDE])
DEFOCUSED = np.array([*GAUSSIAN, TAILS])
SHARPENED = np.array([*GAUSSIAN, SHARPENING, HALO])
DOUBLE = np.array([*GAUSSIAN, SECOND_RISE, SECOND_GAP])
"""The terms that are free in each kind of fit."""
_LOWEST = np.array([-30, 0.2, -1, -1, -0.4, 0.7, -2, -30, -0.2])
_HIGHEST = np.array([30, 30, 12, 12, 5, 12, 2, 30, 1.2])

_SMOOTHED_BINS = 4  # each residual is the mean of so many
_SHAPE_ERROR = 0.0015  # of the contrast: no real blur is closer to the model than this
_MOST_STEPS = 16
_SETTLED = 0.01  # the share of the misfit that a step must remove
_NUDGE = 1e-4  # of a term, for its derivative
_CLEAR_BLURS = 2.5  # from an edge to where a second one is clear of it


class Fits(NamedTuple):
    """Of N profiles."""

    terms: Floats
    residuals: Floats
    """(N, B), each weighted by the root of its bin's pixels."""
    misfit: Floats


def noise_misfit(profiles: Profiles) -> Floats:
    """The misfit that noise alone leaves."""
    return np.asarray(profiles["noise"] * profiles["bins"] / _SMOOTHED_BINS)


def least_misfit(profiles: Profiles) -> Floats:
    """The misfit that even the right model leaves."""
    error = _SHAPE_ERROR * (profiles["outside"] - profiles["inside"])
    return np.asarray(noise_misfit(profiles) + error**2 * profiles["pixels"].sum(axis=1))


def first_terms(inside: Floats, outside: Floats, blur: Floats, curve: float) -> Floats:
    """(N, `MODEL_TERMS`) to start fits from, for edges that look like this."""
    terms = np.zeros((MODEL_TERMS, len(blur)))
    terms[SHIFT] = blur * curve_shifts(inside, outside, curve)
    terms[BLUR] = blur
    terms[HALO] = 1 + blur
    terms[INSIDE : OUTSIDE + 1] = to_linear(np.array([inside, outside]), curve)
    return terms.T


def fit_profiles(profiles: Profiles, start: Floats, free: Ints, curve: float) -> Fits:
    """Fit the `free` terms by Levenberg-Marquardt."""
    fits = Fits(start.copy(), np.zeros((len(start), MOST_BINS)), np.zeros(len(start)))
    rows, system = np.zeros((len(free) + 3, MOST_BINS)), np.zeros((len(free), len(free) + 1))
    _fit_rows(profiles, free, curve_table(curve), rows, system, *fits)
    return fits


def fit_double(profiles: Profiles, plain: Floats, curve: float) -> Fits:
    """From the terms of one Gaussian edge, fit two."""
    # Three starts: a second edge inside, one outside, and two like steps within one another's blur.
    starts, rows, blur = np.array([plain] * 3), np.arange(len(plain)), plain[:, BLUR]
    sides, lights = np.array([[-1], [1]]), plain[:, INSIDE : OUTSIDE + 1].T
    slope = np.abs(profiles["value"][:, 4:] - profiles["value"][:, :-4]) * (
        profiles["pixels"][:, 4:] > 0
    )
    distance = profiles["distance"][:, 2:-2]
    slope = slope * (sides[..., None] * distance > _CLEAR_BLURS * blur[:, None])
    steepest = distance[rows, slope.argmax(axis=2)]
    starts[:2, :, SECOND_GAP] = np.where(slope.any(axis=2), steepest, sides * _CLEAR_BLURS * blur)
    starts[2, :, SECOND_GAP], starts[2, :, SHIFT] = 1.5 * blur, -0.75 * blur
    starts[:, :, BLUR] *= [[0.9], [0.9], [0.6]]
    near = np.array([[0.9, 0.1], [0.1, 0.9], [0.5, 0.5]]) @ lights
    starts[0, :, INSIDE], starts[1:, :, OUTSIDE] = near[0], near[1:]
    starts[:, :, SECOND_RISE] = to_linear(profiles["ends"].T[[0, 1, 1]], curve) - near + 1e-6
    fits = fit_profiles(np.tile(profiles, 3), starts.reshape(-1, MODEL_TERMS), DOUBLE, curve)
    best = fits.misfit.reshape(3, -1).argmin(axis=0) * len(rows) + rows
    return Fits(*(field[best] for field in fits))


@loop
def _fit_rows(
    profiles: Profiles,
    free: Indices,
    table: Vector,
    rows: Matrix,
    system: Matrix,
    all_terms: Matrix,
    all_residuals: Matrix,
    misfits: Vector,
) -> None:
    """`rows` is room for each free term's slopes, the residuals, a trial's, and the trial's terms."""
    size = len(free)
    residuals, trial, tried = rows[size], rows[size + 1], rows[size + 2]
    for row in range(len(profiles)):
        profile, terms = profiles[row], all_terms[row]
        lanes, damping, misfit = whole_lanes(profile.bins), 5e-3, math.inf
        for term in range(MODEL_TERMS):
            tried[term] = terms[term]
        for _ in range(1 + _MOST_STEPS):
            own = _residuals(profile, tried, table, trial)
            damping *= 0.2 if own < misfit else 10.0
            if own < misfit:
                gain, misfit = misfit - own, own
                for term in range(MODEL_TERMS):
                    terms[term] = tried[term]
                for k in range(lanes):
                    residuals[k] = all_residuals[row, k] = trial[k]
                if gain < _SETTLED * misfit:
                    break
                for i in range(size):
                    tried[free[i]] += _NUDGE
                    _residuals(profile, tried, table, trial)
                    tried[free[i]] -= _NUDGE
                    for k in range(lanes):
                        rows[i, k] = (residuals[k] - trial[k]) / _NUDGE
            for i in range(size):
                for j in range(size + 1):
                    total = 0.0
                    for k in range(lanes):
                        total += rows[i, k] * rows[j, k]
                    system[i, j] = total
                system[i, i] += damping * (system[i, i] + misfit) + 1e-12
            solve(system)
            for i in range(size):
                term = free[i]
                tried[term] = min(max(terms[term] + system[i, size], _LOWEST[term]), _HIGHEST[term])
        misfits[row] = misfit


@kernel
def _residuals(profile: Profile, terms: Floats, table: Floats, values: Floats) -> float:
    """Fill `values` with the profile less the model, and return their sum of squares."""
    blur, lanes, sharpening = terms[BLUR], whole_lanes(profile.bins), terms[SHARPENING]
    inside, outside, gap = terms[INSIDE], terms[OUTSIDE], terms[SECOND_GAP]
    # Blur draws a curved edge inward by blur² · curvature / 2.
    edge = terms[SHIFT] - blur * min(blur * profile.curvature, 1.0) / 2
    for k in range(lanes + LANES):
        values[k] = inside
    _add_step(profile, edge, blur, terms[TAILS], outside - inside, values)
    _add_step(profile, edge + gap, math.copysign(blur, gap), 0.0, terms[SECOND_RISE], values)
    for k in range(profile.bins if len(table) else 0):
        values[k] = stored_value(table, values[k])
    low = 0.0
    if sharpening != 0:
        halo, low = terms[HALO], stored_value(table, inside)
        edge -= (
            blur * curve_shift(table, inside, outside)
            + halo * min(halo * profile.curvature, 1.0) / 2
        )
        rise = (low - stored_value(table, outside)) * sharpening / (1 + sharpening)
        _add_step(profile, edge, math.sqrt(blur * blur + halo * halo), 0.0, rise, values)
    for k in range(lanes + LANES):
        value = min(max(values[k] + sharpening * (values[k] - low), 0.0), profile.ceiling)
        values[k] = (profile.value[k] - value) * math.sqrt(profile.pixels[k])
    # The pixel grid leaves a ripple about four bins long on a sharp edge, which this takes out.
    total = 0.0
    for k in range(lanes):
        values[k] = (values[k] + values[k + 1] + values[k + 2] + values[k + 3]) / _SMOOTHED_BINS
        total += values[k] * values[k]
    return total


@kernel
def _add_step(
    profile: Profile, edge: float, blur: float, tails: float, rise: float, values: Array
) -> None:
    for k in range(whole_lanes(profile.bins) if rise else 0):
        z = (profile.distance[k] - edge) / blur
        values[k] += rise * normal_distribution(z + z * tails * (z * z / (z * z + 9) - 0.18) * 3)[0]
