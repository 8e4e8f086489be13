"""What the camera did to a picture's edges.

An sRGB curve or a clipped highlight moves every edge towards its dark side by about half the blur.
The clearest edges of a picture show how far, and what they leave open goes into the stated error.
Curves are numbered as in `curves`. Constants with no stated source are empirical.
"""

import math
from dataclasses import dataclass
from functools import lru_cache
from statistics import median
from typing import NamedTuple

import numpy as np

from ovalis.arrays import Array, Bools, Floats
from ovalis.errors import OvalisError
from ovalis.fitting import profile_model as model
from ovalis.fitting.camera_trials import (
    DEFOCUSED_LENS,
    DOUBLE_LENS,
    EXPOSURES,
    SHARPENED_LENS,
    CurveTrials,
    as_clipped,
    try_curves,
    try_exposures,
)
from ovalis.fitting.curves import LINEAR, SRGB, curve_shifts
from ovalis.fitting.edge_profile import Profiles, mean_profiles
from ovalis.fitting.jpeg import jpeg_sign
from ovalis.fitting.numerics import CX, CY, XX, XY, YY
from ovalis.fitting.profile_model import least_misfit, noise_misfit

_SRGB_GAMMA = 2.2  # the plain exponent that is nearest to sRGB

_WHITES = np.array([1, 255, 1023, 4095, 16383, 65535])
_ABOVE_WHITE = 1.2  # the most that a fit's level overshoots it
CLIPPED = 0.982  # of white; JPEG leaves a clipped area at 251 to 255
_SIGNED = 0.3  # of an edge's contrast below zero, which no overshoot reaches
_CRUSHED = 0.004  # of white

# The outlines that are read.
_MOST_SAMPLES = 20
_FEWEST_SAMPLES = 4
_ENOUGH_OUTLINE = 900  # px of outline in all the samples together
_LEAST_COVERAGE = 0.7
_LEAST_RADIUS_BLURS = 4.5  # a smaller outline never reaches the brightness of its inside
_CLEAN_RESIDUAL = 0.05  # px; a still smaller residual makes an edge no better to read
_ODD_ONE_OUT = (
    6  # times the best sample's noise or misfit; such an edge is not just the camera's work
)
_ROUGH = (3, 15)  # times the misfit of a real lens: from a clean edge to a rough one
_CURVE_FREEDOM = 48  # one part in this many of a clean edge's misfit looks like a tone curve ...
_CLIPPED_FREEDOM = 8  # ... and like another exposure

# A wall, a bevel or a shadow can mimic any camera. Each range runs from edges that surely show
# the camera to edges that show only the part.
_LOPSIDED = (0.011, 0.022)  # of the contrast
_RAGGED = (0.1, 0.2)  # px of residual
_UNEXPLAINED = (2.5, 4)  # the best camera's misfit beyond noise, over that between linear and sRGB

_DIRECTIONS = np.array([np.cos(np.arange(12)), np.sin(np.arange(12))])  # unevenly round a circle

# What is expected of a camera.
_CURVES = np.arange(-8, 41) / 20
_USUAL_ODDS = (0.55, 0.35)  # of a linear camera and an sRGB one; other curves share the rest
_JPEG_ODDS = 11  # the factor for sRGB in a JPEG, whose standard has that curve
_JPEG_BLURS = (0.75, 1.2)  # px, at which JPEG can make a linear edge seem to have ...
_JPEG_LIFT = (0.2, 0.1)  # ... this curve
_JPEG_RINGING = 1.7  # the factor by which its ringing can raise one side's noise
_STATED_ODDS = 0.95  # of the curve that a file or a spec states
_OTHER_CURVES = 0.3  # their standard deviation about sRGB
_MIDDLE = (
    0.18,
    0.38,
)  # the quantiles that give the curve, which stays linear unless that is unlikely
_TWO_ERRORS = (0.88, 0.98)  # the quantiles of its error that two standard errors cover
_LENS_ODDS = np.array(
    [1, 0.1, 0.1, 0.01]
)  # of a Gaussian, a defocused, a sharpened and a double edge
_IN_FOCUS = 0.95  # px of blur
_NOISY_SHADOWS = (
    1.3,
    2.5,
)  # the dark side's variance over the bright's: from no sign to a sure one
_NOISY_SHADOWS_ODDS = 30  # against a linear camera, where that sign is sure
_OTHER_LEVEL = 0.25  # of the contrast, between a side's brightness and its end of the profile
_DRAWN_NOISE = (0.03 / 255) ** 2  # a variance, in shares of white, below that of any camera
_DRAWN_BLUR = 0.5  # px
_RINGING_BLUR = 0.8  # px; beside a sharper edge, JPEG's ringing looks like noise
_JPEG_NOISE = (0.8 / 255) ** 2  # what JPEG can put on the clipped side of an edge
_KEPT_NOISE = 0.2  # of the variance on the other side
_FITS_UNCLIPPED = 0.3  # the least likelihood of a linear, unclipped edge against the best model
_CLIPPED_TRUST = (
    0.25  # the power on the likelihoods; JPEG and real lenses hide how deep clipping is
)
_CLIPPING_DOUBT = 0.7  # blurs: the error that remains where clipping is read
_UNREAD_CLIPPING = (0.0, 1.0)  # blurs, and their error, where no clipped edge is clean

# The gain.
_LEAST_GAIN = 0.8
_MOST_GAIN = 1.15  # of an edge that is not sharpened
_GAIN_PER_OVERSHOOT = 3
_SHIFT_PRECISION = 20  # the weight of a shift whose skew is just as large as its misfit
_LEAST_OVERSHOOT = 0.015  # of the contrast


class Edges(NamedTuple):
    """Fitted outlines as the picture's own values show them."""

    frames: Floats
    diameter: Floats
    blur: Floats
    inside: Floats
    outside: Floats
    coverage: Floats
    residual: Floats


@dataclass(frozen=True)
class Tone:
    """How a picture's values follow the light."""

    white: float = 255.0
    curve: float = LINEAR
    curve_error: float = 0.0
    """The curve's standard error."""
    gain: float = 1.0
    """An edge's measured shift over that of `curve_shift`. Sharpening raises it."""
    overshoot: float = 0.0
    """Of sharpened edges, as a share of their contrast."""
    clipping: float = 0.0
    clipping_error: float = 0.0
    """How far clipping moves an edge, in blurs, and the standard error; 0 if nothing is clipped."""

    @property
    def gamma(self) -> float:
        """The curve as an exponent: 1 is linear and 2.2 is sRGB."""
        return 1 + (_SRGB_GAMMA - 1) * self.curve


def read_tone(grey: Array, edges: Edges, gamma: float | None = None) -> Tone:
    """Read the camera's tone from a picture's edges.

    `gamma` is what a file or a spec states. It decides where the edges do not.
    """
    if gamma is not None and not 0 < gamma < math.inf:
        raise OvalisError(f"Gamma is an exponent such as 1 or 2.2, not {gamma:g}")
    white = white_of(edges)
    dark, contrast = np.minimum(edges.inside, edges.outside), np.abs(edges.inside - edges.outside)
    if len(dark) and (dark < -_SIGNED * contrast).all():
        return Tone(white)  # signed values, such as heights, have no tone curve
    sides = clipped_side(edges.inside / white, edges.outside / white)
    expected = _expected_curves(gamma)
    smoothness = _falling(
        median(np.sort(edges.residual)[:_FEWEST_SAMPLES].tolist() or [0]), _RAGGED
    )
    clear = _samples(grey, edges, (sides == 0) & (smoothness > 0), white, _MOST_SAMPLES)
    suspects = _samples(grey, edges, sides != 0, white, _FEWEST_SAMPLES)
    # A whole side must be at the end of the range, not just a sharpened edge's overshoot.
    clipped = ((suspects["ends"] > CLIPPED) | (suspects["ends"] < _CRUSHED)).any(axis=1)
    cut = suspects[clipped]
    jpeg = jpeg_sign(grey, _points_on(edges)) if smoothness else 0.0
    clipping = (0.0, 0.0) if len(suspects) else _UNREAD_CLIPPING
    if len(cut):
        hinted = _with_hints(expected, clear, jpeg)
        chances = expected + smoothness * _evenness(clear if len(clear) else cut) * (
            hinted - expected
        )
        clipping = _weigh_exposures(cut, chances[_nearest_curve(LINEAR)])
    if len(whole := suspects[~clipped] if any(clipping) else suspects):
        clear = np.concatenate([clear, whole])
    trust = smoothness * _evenness(clear if len(clear) else cut)
    chances, gain, overshoot = _with_hints(expected, clear, jpeg), 1.0, 0.0
    if len(clear) and trust:
        chances, gain, overshoot, unexplained = _weigh_curves(clear, chances, jpeg)
        trust *= _falling(unexplained, _UNEXPLAINED)
    shown, usual = (_mean_quantile(_CURVES, own, _MIDDLE) for own in (chances, expected))
    curve, gain = usual + trust * (shown - usual), 1 + trust * (gain - 1)
    chances = expected + trust * (chances - expected)
    curve_error = _mean_quantile(np.abs(_CURVES - curve), chances, _TWO_ERRORS) / 2
    return Tone(white, curve, curve_error, gain, overshoot, *clipping)


def white_of(edges: Edges) -> float:
    """The value of white in a picture with these edges, whatever its type."""
    brightest = float(np.maximum(edges.inside, edges.outside).max(initial=1e-9))
    return float(next((top for top in _WHITES if brightest < _ABOVE_WHITE * top), brightest))


def clipped_side(inside: Floats, outside: Floats) -> Floats:
    """From shares of white: 1 where the outside is at an end of the range, -1 for the inside, or 0."""
    outward = np.where(outside > inside, 1.0, -1.0)
    bright, dark = np.maximum(inside, outside), np.minimum(inside, outside)
    return outward * np.where(bright > CLIPPED, 1, np.where(np.abs(dark) < _CRUSHED, -1, 0))


def _samples(grey: Array, edges: Edges, among: Bools, white: float, most: int) -> Profiles:
    """The profiles of the cleanest, strongest edges."""
    if not among.any():
        return mean_profiles(grey, edges.frames[among], edges.blur[among], white)
    usable = among & (edges.coverage > _LEAST_COVERAGE)
    usable &= edges.diameter > 2 * _LEAST_RADIUS_BLURS * edges.blur
    contrast = np.abs(edges.outside - edges.inside)
    rows = np.flatnonzero(usable & (np.minimum(edges.inside, edges.outside) > -contrast / 2))
    merit = contrast * np.sqrt(edges.diameter) / (edges.residual + _CLEAN_RESIDUAL)
    rows = rows[np.argsort(-merit[rows], kind="stable")[:most]]
    enough = np.searchsorted(np.cumsum(np.pi * edges.diameter[rows]), _ENOUGH_OUTLINE) + 1
    rows = rows[: max(int(enough), _FEWEST_SAMPLES)]
    samples = mean_profiles(grey, edges.frames[rows], edges.blur[rows], white)
    samples["inside"], samples["outside"] = (
        np.maximum((edges.inside[rows], edges.outside[rows]), 0) / white
    )
    samples = samples[samples["bins"] > model.MODEL_TERMS]
    # What lies beside only part of an edge, such as a slug, shows as noise that the others lack.
    quietest = samples["noise"].min(initial=np.inf) + _DRAWN_NOISE
    return np.asarray(samples[samples["noise"] < _ODD_ONE_OUT * quietest])


def _points_on(edges: Edges) -> Floats:
    """(N, 2) points round the first few outlines."""
    frames = edges.frames[:_FEWEST_SAMPLES]
    spokes = frames[:, [XX, XY, XY, YY]].reshape(-1, 2, 2) @ _DIRECTIONS
    return np.reshape((frames[:, [CX, CY], None] + spokes).swapaxes(1, 2), (-1, 2))


@lru_cache
def _nearest_curve(curve: float) -> int:
    return int(np.abs(_CURVES - curve).argmin())


def _mean_quantile(values: Floats, chances: Floats, levels: tuple[float, float]) -> float:
    """The mean of the quantiles between two levels. Unlike one quantile, it never jumps."""
    order, (low, high) = values.argsort(), levels
    upto = chances[order].cumsum()
    shares = np.maximum(np.minimum(upto, high) - np.maximum(upto - chances[order], low), 0)
    return round(float(values[order] @ shares) / (high - low), 3)


def _falling(value: float, between: tuple[float, float]) -> float:
    return min(max((between[1] - value) / (between[1] - between[0]), 0.0), 1.0)


def _evenness(samples: Profiles) -> float:
    """From 0 to 1, how far these edges are the camera's work, which is the same in every direction."""
    leans = samples["lopsidedness"] / (np.abs(samples["outside"] - samples["inside"]) + 1e-12)
    return _falling(median(leans.tolist() or [0]), _LOPSIDED)


@lru_cache
def _expected_curves(gamma: float | None) -> Floats:
    """The probability of each of `_CURVES`, before the picture is looked at."""
    odds = np.exp(-(((_CURVES - SRGB) / _OTHER_CURVES) ** 2) / 2)
    odds *= (1 - sum(_USUAL_ODDS)) / odds.sum()
    odds[[_nearest_curve(LINEAR), _nearest_curve(SRGB)]] += _USUAL_ODDS
    if gamma is not None:
        odds *= 1 - _STATED_ODDS
        odds[_nearest_curve((gamma - 1) / (_SRGB_GAMMA - 1))] += _STATED_ODDS
    return odds


def _with_hints(expected: Floats, samples: Profiles, jpeg: float) -> Floats:
    """The probability of each of `_CURVES`, given the picture's compression and its noise."""
    odds = expected.copy()
    odds[_nearest_curve(SRGB)] *= _JPEG_ODDS**jpeg
    # Light is noisier where there is more of it, so noisy shadows have been lifted by a curve.
    # Where a profile ends beyond another edge, as across a ring, that edge would pass for noise.
    inside, outside = samples["inside"], samples["outside"]
    strays = np.abs(samples["ends"].T - (inside, outside)).max(axis=0)
    dark, bright = _side_noises(samples[strays < _OTHER_LEVEL * np.abs(outside - inside)])
    if bright > 0:
        lifted = np.interp(dark / bright / _JPEG_RINGING**jpeg, _NOISY_SHADOWS, (0, 1))
        odds[_nearest_curve(LINEAR)] /= _NOISY_SHADOWS_ODDS**lifted
    return np.asarray(odds / odds.sum())


def _likelihoods(misfits: Floats, samples: Profiles, freedom: float) -> Floats:
    """Of some models, relative to the best, from their misfits summed over the samples."""
    from_noise = noise_misfit(samples).sum()
    floor = least_misfit(samples).sum()
    # Like holes misfit alike, so what noise does not explain does not average out.
    unexplained = max(misfits.min(), floor) - from_noise
    # A rough edge is shaped by the part, by a bevel or a shadow, which can mimic any camera.
    freedom = np.interp(unexplained / (floor - from_noise + 1e-30), _ROUGH, (freedom, 0.5))
    variance = samples["noise"].mean() + unexplained / freedom
    return np.asarray(np.exp((misfits.min() - misfits) / (2 * variance)))


def _weigh_curves(
    samples: Profiles, expected: Floats, jpeg: float
) -> tuple[Floats, float, float, float]:
    """The probability of each of `_CURVES`, a `Tone`'s `gain` and `overshoot`, and `_UNEXPLAINED`."""
    trials = try_curves(samples, _FEWEST_SAMPLES)
    usual = trials.excess <= _ODD_ONE_OUT * max(trials.excess.min(), 1)
    if trials.double.mean() >= 0.5:  # a wall that one fit has missed would pass for a curve
        usual &= trials.double | (trials.excess <= trials.excess[trials.double].max())
    rows = np.flatnonzero(usual)
    samples, trials = samples[rows], CurveTrials._make(field[rows] for field in trials)
    linear, pull, stiffness, shifts = trials[:4]
    # JPEG skews a sharp linear edge some way towards sRGB, and leaves an sRGB edge as it is.
    lift = jpeg * np.interp(samples["blur"][0], _JPEG_BLURS, _JPEG_LIFT)
    t = (_CURVES + lift * (SRGB - _CURVES).clip(0, 1))[:, None]
    misfits = linear.sum(axis=0) - 2 * t * pull.sum(axis=0) + t * t * stiffness.sum(axis=0)
    if samples["blur"][0] < _IN_FOCUS:  # there, JPEG's rounding of an edge would pass for defocus
        misfits[:, DEFOCUSED_LENS] += jpeg * (misfits[:, 0] - misfits[:, DEFOCUSED_LENS])
    chances = _likelihoods(misfits, samples, _CURVE_FREEDOM) * expected[:, None] * _LENS_ODDS
    chances /= chances.sum()
    lenses = chances.sum(axis=0)

    foreseen = samples["blur"] * curve_shifts(samples["inside"], samples["outside"], SRGB)
    # Only an edge that the model fits can say how large its shift is.
    left = (linear - 2 * pull + stiffness) @ lenses
    single = ~trials.double * (1 - lenses[DOUBLE_LENS])
    weights = single * (stiffness @ lenses) / (left + 1e-12) * _SHIFT_PRECISION
    overshoot = lenses[SHARPENED_LENS] * median(trials.overshoot.tolist())
    ratios = shifts @ lenses / (foreseen + 1e-12)
    ratios = ratios.clip(_LEAST_GAIN, _MOST_GAIN + _GAIN_PER_OVERSHOOT * overshoot)
    gain = (weights @ ratios + 1) / (weights.sum() + 1)
    overshoot *= overshoot > _LEAST_OVERSHOOT
    best = np.minimum(linear.sum(axis=0), (linear - 2 * pull + stiffness).sum(axis=0))
    unexplained = best.min() - noise_misfit(samples).sum()
    unexplained /= stiffness[:, best.argmin()].sum() + 1e-30
    return chances.sum(axis=1), float(gain), float(overshoot), float(unexplained)


def _weigh_exposures(samples: Profiles, linear: float) -> tuple[float, float]:
    """The `clipping` and the `clipping_error` of a `Tone`, given the chance of a linear camera."""
    misfits, shifts = np.zeros((2, 2, len(EXPOSURES)))
    bright = np.maximum(samples["inside"], samples["outside"]) > CLIPPED
    sides = np.where(
        (samples["outside"] > samples["inside"]) == bright, model.OUTSIDE, model.INSIDE
    )
    samples = as_clipped(samples, sides)
    for side in sorted(set(sides.tolist())):
        own = try_exposures(samples[sides == side], side)
        misfits += own[0]
        shifts += own[1] / len(samples)
    likelihoods = _likelihoods(misfits, samples, _CLIPPED_FREEDOM)
    # A drawing has no noise to lose, and light that only just reaches the limit keeps a third of it.
    kept, other = sorted(_side_noises(samples))
    fits_unclipped = likelihoods[0, 0] > _FITS_UNCLIPPED
    drawn = other < _DRAWN_NOISE and (fits_unclipped or samples["blur"][0] < _DRAWN_BLUR)
    noisy = kept > max(_KEPT_NOISE * other, _JPEG_NOISE) and samples["blur"][0] > _RINGING_BLUR
    if drawn or (fits_unclipped and noisy):
        return 0.0, 0.0
    chances = likelihoods**_CLIPPED_TRUST * [[linear], [1 - linear]] + 1e-300
    shift = float(np.average(shifts, weights=chances) * (1 - likelihoods[0, 0]))
    spread = math.sqrt(np.average((shifts - shift) ** 2, weights=chances))
    return shift, math.hypot(spread, _CLIPPING_DOUBT)


def _side_noises(samples: Profiles) -> Floats:
    """The mean variance of a pixel on the dark side and on the bright side."""
    noises, dark_inside = samples["side_noise"], samples["inside"] < samples["outside"]
    return np.asarray(
        np.where(dark_inside[:, None], noises, noises[:, ::-1]).sum(axis=0) / max(len(samples), 1)
    )
