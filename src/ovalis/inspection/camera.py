"""Which tone a picture is measured with: its own, or that with which the spec was set up.

A doubtful tone can be read differently from one picture to the next, which would move every
diameter. So a spec keeps the tone that it was set up with, for pictures whose edges look the same.
"""

import math
from typing import NamedTuple

import numpy as np

from ovalis.arrays import Floats
from ovalis.detectors.picture import Picture
from ovalis.fitting.correction import Correction
from ovalis.fitting.subpixel import Seen
from ovalis.fitting.tone import Tone, read_tone
from ovalis.inspection.spec import CameraSpec

# Drift is the largest change in the log of a level, or half that of the blur. All are empirical.
_SAME_LOOK = 0.25  # the most drift of the same camera in the same light
_UNCHANGED = 0.1  # the same, if the edges seem to show another curve
_NO_DRIFT = 0.02  # noise alone gives this much
_DOUBT_PER_DRIFT = 6  # the share of the doubt that comes back after a master part removed it
# Added to a level, as a share of white, and to the blur in pixels, so that noise is no drift.
_FINE_FLOORS = (0.02, 0.0)  # for a master part's offset
_COARSE_FLOORS = (0.1, 0.7)  # for telling cameras apart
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


def size_outlines(picture: Picture, seen: Seen, known: CameraSpec | None) -> Sizing:
    """Undo the camera's tone. `known` is the spec's camera."""
    edges = seen.edges
    tone = picture.tone or read_tone(picture.grey, edges, picture.gamma)
    look, drift = None, math.inf
    if len(edges.blur):
        dark, bright = (
            np.median(np.sort([edges.inside, edges.outside], axis=0), axis=1) / tone.white
        )
        look = {"dark": dark, "bright": bright, "blur": np.median(edges.blur)}
    alike = False
    if known and look:
        drift, change = _drift(look, known, _FINE_FLOORS), _drift(look, known, _COARSE_FLOORS)
        contradicts = tone.curve_error < SURE_CURVE and abs(tone.curve - known.curve) > _OTHER_CURVE
        alike = change < (_UNCHANGED if contradicts else _SAME_LOOK)
        tone = known_tone(known, tone.white) if alike else tone
    params, correction = seen.corrected(tone)

    from_master = np.zeros(len(params))
    if known and known.offset is not None and alike:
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


def known_tone(camera: CameraSpec, white: float) -> Tone:
    """The tone that a spec keeps."""
    return Tone(white, *(getattr(camera, name) for name in _TONE_FIELDS))


def _drift(look: dict[str, float], known: CameraSpec, floors: tuple[float, float]) -> float:
    levels = np.array([[look["dark"], look["bright"]], [known.dark, known.bright]])
    now, then = np.log(levels.clip(0) + floors[0])
    softer = math.hypot(look["blur"], floors[1]) / math.hypot(known.blur, floors[1])
    return float(max(*np.abs(now - then), abs(math.log(softer)) / 2))
