"""Fitting outlines' profiles as each kind of camera would have made them. Constants are empirical."""

from typing import NamedTuple

import numpy as np

from ovalis.arrays import Bools, Floats, Ints
from ovalis.fitting import profile_model as model
from ovalis.fitting.curves import LINEAR, SRGB, to_linear
from ovalis.fitting.edge_profile import MOST_BINS, Profiles
from ovalis.fitting.profile_model import Fits, first_terms, fit_double, fit_profiles, least_misfit

LENSES = 4
"""An unclipped edge is tried as Gaussian, as defocused, as sharpened and beside a second edge."""
DEFOCUSED_LENS = 1
SHARPENED_LENS = 2
DOUBLE_LENS = 3
EXPOSURES = np.array([1.0, 1.2, 1.6, 2.3, 3.5, 6.0])
"""A clipped edge is tried with this much more light than the camera can hold."""

_CURVES = (LINEAR, SRGB)
_GOOD_ENOUGH = 1.5  # times the least misfit, below which no other lens is tried
_SECOND_EDGE = 4  # the factor by which a second edge must lower the misfit
_CORNER = 0.12  # of the contrast; this near the clipped level, JPEG and resizing round the corner
_CORNER_WEIGHT = 0.05
_MID_GREY = 0.5
_OVERSHOOT_PER_AMOUNT = 0.25  # of an unsharp mask that is much wider than the blur


class CurveTrials(NamedTuple):
    """Of N profiles. The first four are (N, `LENSES`).

    The misfit of a curve t is about `linear_misfit - 2 t * pull + t² * stiffness`.
    """

    linear_misfit: Floats
    pull: Floats
    stiffness: Floats
    srgb_shift: Floats
    """Pixels from the outline out to an sRGB camera's true edge."""
    overshoot: Floats
    """Of the sharpened edge, as a share of its contrast."""
    double: Bools
    """Whether there surely is a second edge, so that every entry is of that fit."""
    excess: Floats
    """The best misfit of all, over the least that the right model would leave."""


def try_curves(profiles: Profiles, most_rough: int) -> CurveTrials:
    """Fit unclipped edges as a linear and as an sRGB camera's, through each lens.

    It stops after so many rough ones, of which a Gaussian edge leaves far more than noise: more
    profiles average noise away, but not a misfit that they share.
    """
    floor, count = least_misfit(profiles), len(profiles)
    starts = [
        first_terms(profiles["inside"], profiles["outside"], profiles["blur"], c) for c in _CURVES
    ]
    # By profile, lens and curve. A lens that is not tried keeps the Gaussian's fit.
    terms = np.zeros((count, LENSES, 2, model.MODEL_TERMS))
    residuals = np.zeros((count, LENSES, 2, MOST_BINS))
    best, double, rows = np.full(count, np.inf), np.zeros(count, bool), np.arange(count)
    for lens in range(LENSES):
        own, lenses = profiles[rows], slice(lens, lens + 1 if lens else LENSES)
        fits = [
            _fit_lens(own, start[rows], lens, curve)
            for start, curve in zip(starts, _CURVES, strict=True)
        ]
        for k, fit in enumerate(fits):
            terms[rows, lenses, k] = fit.terms[:, None]
            residuals[rows, lenses, k] = fit.residuals[:, None]
        least = np.minimum(fits[0].misfit, fits[1].misfit)
        if lens == DOUBLE_LENS:
            double[rows] = least * _SECOND_EDGE < best[rows]
            terms[double], residuals[double] = terms[double, -1:], residuals[double, -1:]
        best[rows] = np.minimum(best[rows], least)
        rows = rows[best[rows] > _GOOD_ENOUGH * floor[rows]]
        if lens == 0 and len(rows) >= most_rough:
            rows, count = rows[:most_rough], rows[most_rough - 1] + 1
        if not len(rows):
            break

    linear, apart = residuals[:, :, 0], residuals[:, :, 0] - residuals[:, :, 1]
    linear_misfit = np.vecdot(linear, linear)
    pull = np.vecdot(linear, apart)
    stiffness = np.vecdot(apart, apart)
    srgb_is_better = (2 * pull > stiffness)[:, SHARPENED_LENS, None]
    sharpened = np.where(srgb_is_better, terms[:, SHARPENED_LENS, 1], terms[:, SHARPENED_LENS, 0]).T
    wider = 1 - sharpened[model.BLUR] / np.hypot(sharpened[model.BLUR], sharpened[model.HALO])
    overshoot = np.maximum(sharpened[model.SHARPENING], 0) * _OVERSHOOT_PER_AMOUNT * wider
    fields = (
        linear_misfit,
        pull,
        stiffness,
        terms[:, :, 1, model.SHIFT],
        overshoot,
        double,
        best / floor,
    )
    return CurveTrials._make(field[:count] for field in fields)


def _fit_lens(profiles: Profiles, start: Floats, lens: int, curve: float) -> Fits:
    if lens == DOUBLE_LENS:
        return fit_double(profiles, start, curve)
    if lens == SHARPENED_LENS:
        inside, outside = profiles["ends"].T
        start = first_terms(inside, outside, 1.2 * profiles["blur"], curve)
        start[:, model.SHARPENING] = 0.6
    return fit_profiles(
        profiles, start, (model.GAUSSIAN, model.DEFOCUSED, model.SHARPENED)[lens], curve
    )


def as_clipped(profiles: Profiles, sides: Ints) -> Profiles:
    """A copy for `try_exposures`, of edges that are each clipped on their INSIDE or OUTSIDE."""
    profiles, level = profiles.copy(), profiles["ends"][np.arange(len(sides)), sides - model.INSIDE]
    contrast = np.abs(profiles["outside"] - profiles["inside"])
    corner = np.abs(profiles["value"] - level[:, None]) < _CORNER * contrast[:, None]
    profiles["pixels"][corner] *= _CORNER_WEIGHT
    profiles["ceiling"] = np.where(level > _MID_GREY, level, 1.0)
    return profiles


def try_exposures(profiles: Profiles, clipped: int) -> tuple[Floats, Floats]:
    """Fit edges whose INSIDE or OUTSIDE is `clipped`, under both curves and all `EXPOSURES`.

    Returns the misfits, and the shifts in blurs towards the clipped side. Each is (2, exposures),
    summed over the edges. Clipping in the dark is tried as that many times the contrast.
    """
    other, outward = model.INSIDE + model.OUTSIDE - clipped, 1 if clipped == model.OUTSIDE else -1
    inside = profiles["inside"]
    outside = profiles["outside"]
    blur = profiles["blur"]
    level = profiles["ends"][:, clipped - model.INSIDE]
    bright = level > _MID_GREY
    misfits, shifts = np.zeros((2, len(_CURVES), len(EXPOSURES)))
    free = np.array([model.SHIFT, model.BLUR, other])
    for k, curve in enumerate(_CURVES):
        terms, light = first_terms(inside, outside, blur, curve), to_linear(level, curve)
        for step, exposure in enumerate(EXPOSURES):
            terms[:, clipped] = light + (exposure - 1) * np.where(
                bright, light, -terms[:, other] / 4
            )
            terms, _, misfit = fit_profiles(profiles, terms, free, curve)
            misfits[k, step] = misfit.sum()
            shifts[k, step] = terms[:, model.SHIFT] @ (outward / blur)
            terms[:, model.SHIFT] += outward * 0.3 * blur
    return misfits, shifts
