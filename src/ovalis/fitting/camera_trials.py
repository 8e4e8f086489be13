"""Fitting one outline's profile as each kind of camera would have made it.

A misfit is a sum of squares over the profile's pixels. Constants are empirical.
"""

import math
from typing import NamedTuple

import numpy as np

from ovalis.arrays import Floats
from ovalis.fitting import edge_profile as model
from ovalis.fitting.edge_profile import Profile, first_terms, fit_double, fit_profile
from ovalis.jit import kernel

LENSES = 4
"""An unclipped edge is tried as Gaussian, as defocused, as sharpened and beside a second edge."""
DEFOCUSED_LENS = 1
SHARPENED_LENS = 2
DOUBLE_LENS = 3
EXPOSURES = np.array([1.0, 1.2, 1.6, 2.3, 3.5, 6.0])
"""A clipped edge is tried with this much more light than the camera can hold."""

_SHAPE_ERROR = 0.0015  # of the contrast: no real blur is closer to the model than this
_GOOD_ENOUGH = 1.5  # times the misfit of noise and that error, below which no other lens is tried
_SECOND_EDGE = 4  # the factor by which a second edge must lower the misfit
_CORNER = 0.12  # of the contrast; this near the clipped level, JPEG and resizing round the corner
_OVERSHOOT_PER_AMOUNT = 0.25  # of an unsharp mask that is much wider than the blur


class CurveTrials(NamedTuple):
    """Each array has an entry for each of the `LENSES`.

    The misfit of a curve t is about `linear_misfit - 2 t * pull + t² * stiffness`.
    """

    linear_misfit: Floats
    pull: Floats
    stiffness: Floats
    srgb_shift: Floats
    """Pixels from the outline out to an sRGB camera's true edge."""
    overshoot: float
    """Of the sharpened edge, as a share of its contrast."""
    rough: bool
    """Whether a Gaussian edge leaves far more than noise."""
    double: bool
    """Whether there surely is a second edge, so that every entry is of that fit."""
    excess: float
    """The best misfit of all, over the least that the right model would leave."""


@kernel
def noise_misfit(profile: Profile) -> float:
    """The misfit that noise alone leaves."""
    return profile.noise * len(profile.value) / model.SMOOTHED_BINS


@kernel
def least_misfit(profile: Profile, contrast: float) -> float:
    """The misfit that even the right model leaves."""
    pixels = 0.0
    for count in profile.pixels:
        pixels += count
    return noise_misfit(profile) + (_SHAPE_ERROR * contrast) ** 2 * pixels


@kernel
def try_curves(profile: Profile, blur: float, inside: float, outside: float) -> CurveTrials:
    """Fit an unclipped edge as a linear and as an sRGB camera's, through each lens."""
    bins, floor = len(profile.value), least_misfit(profile, outside - inside)
    # The second index is the curve.
    terms = np.zeros((LENSES, 2, model.MODEL_TERMS))
    residuals = np.zeros((LENSES, 2, bins))
    best, tried, double = math.inf, 0, False
    while tried < LENSES and best > _GOOD_ENOUGH * floor:
        least = math.inf
        for k in range(2):
            own, left, curve = terms[tried, k], residuals[tried, k], float(k)
            start = first_terms(inside, outside, blur, curve)
            if tried == SHARPENED_LENS:
                start = first_terms(profile.value[0], profile.value[-1], 1.2 * blur, curve)
                start[model.SHARPENING] = 0.6
            for term in range(model.MODEL_TERMS):
                own[term] = start[term]
            if tried == DOUBLE_LENS:
                misfit = fit_double(profile, own, curve, 1.0, left)
            else:
                free = (model.GAUSSIAN, model.DEFOCUSED, model.SHARPENED)[tried]
                misfit = fit_profile(profile, own, free, curve, 1.0, left)
            least = min(least, misfit)
        double = tried == DOUBLE_LENS and least * _SECOND_EDGE < best
        best, tried = min(best, least), tried + 1

    trials = CurveTrials(
        np.zeros(LENSES),
        np.zeros(LENSES),
        np.zeros(LENSES),
        np.zeros(LENSES),
        0.0 if double else _overshoot(terms[SHARPENED_LENS], residuals[SHARPENED_LENS]),
        tried > 1,
        double,
        best / floor,
    )
    for lens in range(LENSES):
        fit = DOUBLE_LENS if double else lens if lens < tried else 0
        for k in range(bins):
            linear, srgb = residuals[fit, 0, k], residuals[fit, 1, k]
            trials.linear_misfit[lens] += linear * linear
            trials.pull[lens] += linear * (linear - srgb)
            trials.stiffness[lens] += (linear - srgb) * (linear - srgb)
        trials.srgb_shift[lens] = terms[fit, 1, model.SHIFT]
    return trials


@kernel
def _overshoot(terms: Floats, residuals: Floats) -> float:
    """Of the better of the two curves' fits."""
    advantage = 0.0
    for k in range(residuals.shape[1]):
        advantage += residuals[0, k] * residuals[0, k] - residuals[1, k] * residuals[1, k]
    own = terms[1 if advantage > 0 else 0]
    if own[model.SHARPENING] <= 0:
        return 0.0
    wider = 1 - own[model.BLUR] / math.hypot(own[model.BLUR], own[model.HALO])
    return float(own[model.SHARPENING] * _OVERSHOOT_PER_AMOUNT * wider)


@kernel
def try_exposures(
    profile: Profile, blur: float, inside: float, outside: float, clipped: int
) -> tuple[Floats, Floats]:
    """Fit an edge whose INSIDE or OUTSIDE is `clipped`, under both curves and all `EXPOSURES`.

    Returns the misfits and the edge's shifts in pixels, each (2, exposures). Clipping in the dark
    is tried as that many times the contrast.
    """
    other = model.INSIDE + model.OUTSIDE - clipped
    level = profile.value[-1] if clipped == model.OUTSIDE else profile.value[0]
    outward = 1 if clipped == model.OUTSIDE else -1
    bright = level > 0.5
    for k in range(len(profile.value)):
        if abs(profile.value[k] - level) < _CORNER * abs(outside - inside):
            profile.pixels[k] *= 0.05
    misfits, shifts = np.zeros((2, len(EXPOSURES))), np.zeros((2, len(EXPOSURES)))
    residuals, free = np.zeros(len(profile.value)), np.array([model.SHIFT, model.BLUR, other])
    for k in range(2):
        terms = first_terms(inside, outside, blur, float(k))
        light = model.to_linear(level, float(k))
        for step in range(len(EXPOSURES)):
            beyond = (EXPOSURES[step] - 1) * (light if bright else -terms[other] / 4)
            terms[clipped] = light + beyond
            terms[model.SHIFT] += outward * 0.3 * blur * min(step, 1)
            ceiling = level if bright else 1.0
            misfits[k, step] = fit_profile(profile, terms, free, float(k), ceiling, residuals)
            shifts[k, step] = terms[model.SHIFT]
    return misfits, shifts
