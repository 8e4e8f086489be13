"""Trying a draft on copies of its photograph that are moved and given noise.

A rim that does not measure alike in all of them is left out. Constants are empirical.
"""

import cv2
import numpy as np
from numpy.random import Generator

from ovalis.api import Detector
from ovalis.arrays import Array, Bools
from ovalis.inspection.candidates import Candidate, LeftOut
from ovalis.inspection.faults import Limits
from ovalis.inspection.readings import Readings
from ovalis.inspection.scene import Scene
from ovalis.inspection.tolerances import Observed

_MOVE_PX = 4.5
_NOISE = 3 / 255  # of the picture's brightest value
_SURE_BORE_PX = 0.2  # the most doubt in a plain hole's diameter that a chamfer may leave
_STEADY_BORE_PX = 1.0  # the most by which that diameter varies
_SAME_SIZE = 0.1  # the log of a ratio of diameters

# A rim that can be gauged.
_STEADY_PX = 1.6  # its size and place vary by at most this, plus ...
_STEADY_SHARE = 0.11  # ... this share of its diameter, since loose limits still show a plug
_MOST_VARIATION = 6  # px
_LEAST_COVERAGE = 0.55
_MOST_ROUGH = 0.9  # of its edge

# Another rim of a hole, or a speck in one, must do better.
_GOOD_PX = 0.4
_GOOD_SHARE = 0.004
_GOOD_COVERAGE = 0.7
_GOOD_ROUGH = 0.15
_SPECK = 0.4  # of the next rim's diameter

_NO_EDGE = "no clean edge"
_UNSTEADY = "does not measure alike when the picture moves"
_NOT_IN_ALL = "not measured on every part"
_UNCALIBRATED = "beyond the calibrated area"
BLIND = "a plug, a crack or a chip might not show on it"


def moved_copy(scene: Scene, detector: Detector, number: int, rng: Generator) -> Scene:
    """The same picture as the camera might take it next."""
    pixels, move = scene.picture.pixels, rng.uniform(-_MOVE_PX, _MOVE_PX, 2)
    # Only a move by whole pixels keeps the edges as sharp as they were.
    shift = np.column_stack([np.eye(2), move if number % 3 else move.round()])
    size, top = pixels.shape[1::-1], float(pixels.max())
    moved = cv2.warpAffine(pixels.astype(np.float32), shift, size, borderMode=cv2.BORDER_REFLECT)
    noise = rng.standard_normal(pixels.shape[:2], np.float32) * (_NOISE * top)
    moved = moved + (noise[..., None] if pixels.ndim == 3 else noise)
    if pixels.dtype.kind == "u":
        moved = moved.round().clip(0, np.iinfo(pixels.dtype).max).astype(pixels.dtype)
    return Scene.of(moved, detector, scene.scale, scene.picture.gamma)


def why_unfit(pictures: list[Readings], parts: int, rough: Bools) -> Array:
    """For each slot, why it cannot be gauged, or "". The pictures after the `parts` are copies.

    `rough` flags each slot's rough sectors.
    """
    first, observed = pictures[0], Observed.of(pictures)
    slots, coverage = first.slots, observed.coverage.min(axis=0)
    copies = observed.only([0, *range(parts, len(pictures))], slice(None))
    variation = np.maximum(np.ptp(copies.diameter, axis=0), copies.wander) / copies.pixel[0]
    size = copies.diameter[0] / copies.pixel[0]
    steady = (variation < np.minimum(_STEADY_PX + _STEADY_SHARE * size, _MOST_VARIATION)) & (
        np.ptp(observed.polarity, axis=0) == 0
    )

    poor = (rough.mean(axis=1) > _GOOD_ROUGH) | (coverage < _GOOD_COVERAGE)
    poor |= variation > _GOOD_PX + _GOOD_SHARE * size
    next_rim = np.where(np.roll(slots.is_hole, -1), 0, np.roll(slots.diameter, -1))
    poor &= ~slots.is_hole | (slots.diameter < _SPECK * next_rim)
    reasons = np.where(steady, "", _UNSTEADY).astype(object)
    reasons[poor | (coverage < _LEAST_COVERAGE) | (rough.mean(axis=1) > _MOST_ROUGH)] = _NO_EDGE
    reasons[np.isnan(observed.diameter[1:parts]).any(axis=0)] = _NOT_IN_ALL
    reasons[np.isnan(observed.diameter[0])] = _NO_EDGE
    reasons[first.slot[first.beyond_area]] = _UNCALIBRATED
    return reasons


def why_failing(checks: list[Readings], tried: Readings, middle: complex) -> Array:
    """The same from inspections with the finished spec, whose origin is at `middle` of the trial's."""
    final, trial = checks[0].slots, tried.slots
    failing = np.zeros(len(final.names), bool)
    for own in checks:
        passed = np.zeros(len(failing), bool)
        passed[own.slot[(own.part == 0) & ~Limits(own).broken]] = True
        failing |= ~passed
    reasons, holes = np.full(len(trial.names), "", object), np.flatnonzero(trial.is_hole)
    for slot in np.flatnonzero(failing):
        hole = holes[np.abs(trial.place[holes] - middle - final.place[slot]).argmin()]
        reasons[min(hole + slot - final.hole[slot], len(reasons) - 1)] = _UNSTEADY
    return reasons


def still_plain(
    candidates: list[Candidate], pictures: list[Readings], parts: int
) -> list[Candidate]:
    """Only a hole that is open and has one sure edge in every picture stays plain."""
    slots = pictures[0].slots
    plain = slots.is_plain.copy()
    for own in pictures:
        plain[own.slot[(own.edges.open_share < 1) | (own.doubts.chamfer > _SURE_BORE_PX)]] = False
    # A wall can pass for a chamfer in one picture and not in the next.
    copies = Observed.of(pictures).only([0, *range(parts, len(pictures))], slice(None))
    plain &= ~(np.ptp(copies.diameter / copies.pixel, axis=0) > _STEADY_BORE_PX)
    # And what most holes of a size show, the others will on another part.
    holes, sizes = plain[slots.is_hole], np.log(slots.diameter[slots.is_hole])
    alike = (np.abs(sizes - size) < _SAME_SIZE for size in sizes)
    flags = [bool(own and holes[same].mean() > 0.5) for own, same in zip(holes, alike, strict=True)]
    return [own._replace(plain=flag) for own, flag in zip(candidates, flags, strict=True)]


def without(candidates: list[Candidate], reasons: Array) -> tuple[list[Candidate], list[LeftOut]]:
    """Drop the rims that have a reason. A candidate that loses its last one is left out."""
    kept, left_out, start = [], [], 0
    for rims, plain in candidates:
        own, start = reasons[start : start + len(rims)], start + len(rims)
        if not own[0]:
            kept.append(Candidate(rims[own == ""], plain))
        elif len(rims) > 1:  # the next rim is now the hole, and is judged as one
            kept.append(Candidate(rims[1:], False))
        else:
            left_out.append(LeftOut(rims[0], own[0]))
    return kept, left_out
