"""Which tone a picture is measured with: its own, or that with which the spec was set up.

A doubtful tone can be read differently from one picture to the next, which would move every
diameter. So a spec keeps the tone that it was set up with, for pictures whose edges look the same.
"""

import math
from typing import NamedTuple

import numpy as np

from ovalis.arrays import Array, Floats
from ovalis.fitting.subpixel import Seen
from ovalis.fitting.tone import Correction, Tone, read_tone
from ovalis.inspection.spec import CameraSpec

# Drift is the largest change in the log of a level, or half that of the blur. All are empirical.
_SAME_LOOK = 0.25  # the most drift of the same camera in the same light
_NO_DRIFT = 0.02  # noise alone gives this much
_DOUBT_PER_DRIFT = 6  # the share of the doubt that comes back after a master part removed it
_LEVEL_FLOOR = 0.02  # of white, added to a level so that the noise of black is no drift
SURE_CURVE = 0.05  # a standard error
_OTHER_CURVE = 0.5  # a difference between curves
_TONE_FIELDS = ("curve", "curve_error", "gain", "overshoot", "clipping", "clipping_error")


class Sizing(NamedTuple):
    """Outlines in linear light, less any offset that a master part showed."""

    params: Floats
    correction: Correction
    from_master: Floats
    """The standard error that the master adds to each diameter, in pixels."""
    tone: Tone
    camera: CameraSpec | None
    """The look of these edges with that tone; None if there is no edge."""


def size_outlines(grey: Array, seen: Seen, known: CameraSpec | None, gamma: float | None) -> Sizing:
    """Undo the camera's tone. `known` is the spec's camera, and `gamma` as for `read_tone`."""
    edges = seen.edges
    tone, look, drift = read_tone(grey, edges, gamma), None, math.inf
    if len(edges.blur):
        dark, bright = (
            np.median(np.sort([edges.inside, edges.outside], axis=0), axis=1) / tone.white
        )
        look = {"dark": dark, "bright": bright, "blur": np.median(edges.blur)}
    if known and look:
        drift = _drift(look, known)
        if tone.curve_error < SURE_CURVE and abs(tone.curve - known.curve) > _OTHER_CURVE:
            drift = math.inf
        if drift < _SAME_LOOK:
            tone = Tone(tone.white, *(getattr(known, name) for name in _TONE_FIELDS))
    params, correction = seen.corrected(tone)

    from_master = np.zeros(len(params))
    if known and known.offset is not None and drift < _SAME_LOOK:
        bright_inside = np.sign(np.nan_to_num(seen.quality.inside - seen.quality.outside))
        params[:, 2:4] -= np.minimum(bright_inside * known.offset, params[:, 3])[:, None] / 2
        share = min(_DOUBT_PER_DRIFT * max(drift - _NO_DRIFT, 0), 1)
        correction = Correction(correction.shift, *(share * error for error in correction[1:]))
        from_master += known.offset_error
    elif known and known.offset is not None:
        from_master += abs(known.offset)
    camera = None
    if look:
        fields = look | {name: getattr(tone, name) for name in _TONE_FIELDS}
        camera = CameraSpec(**{name: round(float(value), 3) for name, value in fields.items()})
    return Sizing(params, correction, from_master, tone, camera)


def _drift(look: dict[str, float], known: CameraSpec) -> float:
    levels = np.array([[look["dark"], look["bright"]], [known.dark, known.bright]])
    now, then = np.log(levels.clip(0) + _LEVEL_FLOOR)
    return float(max(*np.abs(now - then), abs(math.log(look["blur"] / known.blur)) / 2))
