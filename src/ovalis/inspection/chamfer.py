"""A bore whose edge lies within the blur of its chamfer's. Constants are empirical."""

import numpy as np

from ovalis.arrays import Array, Bools, Floats
from ovalis.fitting import profile_model as model
from ovalis.fitting.brightness import brightness_beside
from ovalis.fitting.edge_profile import mean_profiles
from ovalis.fitting.profile_model import first_terms, fit_double, fit_profiles, least_misfit
from ovalis.fitting.subpixel import Seen

_MIDDLE = np.array([1, 1, 0.6, 0.6, 1])  # shrinks an outline to the middle of its hole
_FAR_BLURS = 2.5  # where the light outside is first read
_POOR_FIT = 3  # times the least misfit
_BETTER_FIT = 5  # the factor by which two edges must lower the misfit
_GOOD_FIT = 6  # times the least misfit, which two edges must reach
_LEAST_GAP = 1.2  # blurs ...
_LEAST_GAP_PX = 1.6  # ... and pixels, since JPEG can put a shoulder on a sharp edge
_LEAST_SECOND_STEP = 0.1  # of the first, and the same way


def shoulders(grey: Array, seen: Seen) -> Floats:
    """How much more open each hole is in its middle than at its edge, as a share of the contrast.

    A chamfer shows so even where its two edges cannot be fitted.
    """
    middle, quality = brightness_beside(grey, seen.params * _MIDDLE)[0], seen.quality
    return np.asarray((middle - quality.inside) / np.subtract(quality.inside, quality.outside))


def bore_shifts(
    grey: Array, frames: Floats, blurs: Floats, white: float, curve: float
) -> tuple[Floats, Bools]:
    """How far outside each outline the bore lies, and whether a chamfer's edge is within its blur."""
    shifts, double = np.zeros(len(frames)), np.zeros(len(frames), bool)
    profiles = mean_profiles(grey, frames, blurs, white)
    rows = np.flatnonzero(profiles["bins"] > model.MODEL_TERMS)
    profiles = profiles[rows]
    near = (profiles["distance"] < _FAR_BLURS * blurs[rows, None]) & (profiles["pixels"] > 0)
    profiles["inside"] = profiles["value"][:, 0]
    profiles["outside"] = profiles["value"][np.arange(len(rows)), near[:, 1:].sum(axis=1)]
    start = first_terms(profiles["inside"], profiles["outside"], blurs[rows], curve)
    start[:, model.SHIFT] = 0.0
    single, floor = fit_profiles(profiles, start, model.GAUSSIAN, curve), least_misfit(profiles)
    shifts[rows] = single.terms[:, model.SHIFT]
    if not (poor := single.misfit > _POOR_FIT * floor).any():
        return shifts, double

    both = fit_double(profiles[poor], single.terms[poor], curve)
    terms = both.terms.T
    gap, rise = terms[model.SECOND_GAP], terms[model.OUTSIDE] - terms[model.INSIDE]
    clear = np.abs(gap) > np.maximum(_LEAST_GAP * terms[model.BLUR], _LEAST_GAP_PX)
    clear &= np.sign(gap * rise) * terms[model.SECOND_RISE] > _LEAST_SECOND_STEP * np.abs(rise)
    clear &= both.misfit < np.minimum(single.misfit / _BETTER_FIT, _GOOD_FIT * floor)[poor]
    chamfered = rows[poor][clear]
    shifts[chamfered], double[chamfered] = (terms[model.SHIFT] + np.minimum(gap, 0.0))[clear], True
    return shifts, double
