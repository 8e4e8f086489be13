"""Where each edge lies in linear light, and how far that can be trusted. Constants are empirical."""

import math
from typing import NamedTuple

import numpy as np

from ovalis.arrays import Floats
from ovalis.fitting.curves import SRGB, curve_shifts
from ovalis.fitting.tone import CLIPPED, Tone, clipped_side
from ovalis.jit import Matrix, Vector, loop

_MOST_SHRINKAGE = 0.3  # of the minor semi-axis; an outline this blurred is not resolved

# Standard errors of an edge's place that remain.
_LENS_DOUBT = 0.006  # of the blur, in diameter: no edge is quite the fit's Gaussian
_CURVE_DOUBT = 0.02  # of the correction
_SHARPENING_DOUBT = 0.25  # of the blur, for each unit of overshoot
_HALO_AREA = 4.0  # px²; a halo's own curvature moves an edge by about this over the diameter


class Correction(NamedTuple):
    """What to add to each outline's semi-axes, and the standard errors of its diameter, in pixels."""

    shift: Floats
    from_curve: Floats
    from_clipping: Floats
    from_sharpening: Floats

    @property
    def doubt(self) -> Floats:
        """All three errors together."""
        return np.asarray(np.sqrt(np.square(self[1:]).sum(axis=0)))


def correct(
    params: Floats, blur: Floats, inside: Floats, outside: Floats, tone: Tone
) -> tuple[Floats, Correction]:
    """(N, 5) outlines in linear light, and each one's correction. One whose blur is NaN has none."""
    inside, outside = inside / tone.white, outside / tone.white
    shifts = tone.gain * np.array([curve_shifts(inside, outside, c) for c in (tone.curve, SRGB)])
    sides = np.zeros(len(params))
    if tone.clipping_error > 0:
        # A sharpened edge's overshoot can be black too, so black counts only where it was seen clipped.
        counts = (np.maximum(inside, outside) > CLIPPED) | (tone.clipping != 0)
        sides = clipped_side(inside, outside) * counts
    params, corrections = params.copy(), np.zeros((len(Correction._fields), len(params)))
    camera = tone.curve_error, tone.overshoot, tone.clipping, tone.clipping_error
    _correct_rows(blur.copy(), shifts, sides, *camera, params, corrections)
    return params, Correction(*corrections)


@loop
def _correct_rows(
    blurs: Vector,
    shifts: Matrix,
    sides: Vector,
    curve_error: float,
    overshoot: float,
    clipping: float,
    clipping_error: float,
    params: Matrix,
    corrections: Matrix,
) -> None:
    """`shifts` is (2, N), in blurs: under the camera's curve, and under sRGB."""
    for row in range(len(params)):
        blur, side = blurs[row], sides[row]
        if math.isnan(blur):
            continue
        shift, whole = blur * shifts[0, row], blur * shifts[1, row]
        from_curve = 2 * math.hypot(curve_error * whole, _CURVE_DOUBT * shift)
        from_halo = _HALO_AREA / (params[row, 2] + params[row, 3])
        from_sharpening = 2 * overshoot * (_SHARPENING_DOUBT * blur + abs(shift) + from_halo)
        if side != 0:
            shift, from_curve = side * clipping * blur, 0.0
        corrections[0, row] = shift
        corrections[1, row] = math.hypot(from_curve, _LENS_DOUBT * blur)
        corrections[2, row] = 2 * abs(side) * clipping_error * blur
        corrections[3, row] = from_sharpening
        growth = max(shift, -_MOST_SHRINKAGE * params[row, 3])
        params[row, 2] += growth
        params[row, 3] += growth
