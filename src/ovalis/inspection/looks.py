"""Comparing a hole that is not plain, such as one with a thread or a wall, with its picture in the spec.

The trace of such a hole needs wide limits, so a plug or a chip could hide within them. Against the
picture only two changes count: much of the bore is different, or the material at the rim has taken
on the hole's brightness. Lengths are in samples, which are about pixels. Constants are empirical.
"""

import base64
import io
import math
from collections.abc import Iterator
from functools import lru_cache
from typing import NamedTuple

import cv2
import numpy as np

from ovalis.arrays import Array, Bools, Floats
from ovalis.errors import OvalisError
from ovalis.gauging.millimetres import Scale, points_to_plane, to_pixels
from ovalis.geometry import Ellipses
from ovalis.geometry.gaussian import mahalanobis
from ovalis.inspection.pattern import Placement
from ovalis.inspection.readings import Readings
from ovalis.inspection.spec import LookSpec

LARGEST_SIDE = 1500
BLOCKED_SHARE = 0.13
"""Of the bore, which must have changed. The largest speck that is passed over covers 0.12."""
OPENED_AREA = 3
"""Samples at the rim, which must have changed."""
_SMOOTHING = 0.8  # a Gaussian's standard deviation
_PLAY = 0.6  # by which an edge may have moved
_FLOOR_RADIUS = 0.75  # of the outline; the hole's brightness is read within it
_BESIDE = (2, 4)  # outside the outline, where that of the material is read
_BLOCKED_STEP = 0.35  # of the difference between those two, by which a sample of the bore changes
_OPENED_STEP = 0.45  # of the way to the hole's brightness; a scratch goes up to 0.35
_MOST_OPENED_STEP = 0.7  # which a crack 2 px wide still reaches
_RIM_WIDTH = 3
_RIM_REACH = 6  # outside the outline, plus ...
_RIM_REACH_SHARE = 0.1  # ... this share of its minor semi-axis
_LEAST_REACH = 2  # within which a hole is sought, besides its tolerance
_UNTURNED = 0.01  # radians
_NEIGHBOURS = np.ones((3, 3), np.uint8)


class Look(NamedTuple):
    """A `LookSpec`'s pictures, with the range in which each sample counts as unchanged."""

    picture: Array
    usual: tuple[Array, Array]
    """As `usual_range` gives it."""
    least: Array
    most: Array
    bore: Bools
    rim: Bools
    """The samples where a chip or a crack would show first."""
    near: Bools
    """The bore and as far round it as those may lie."""
    floor: Array
    """The brightness of each sample well inside the hole."""
    outside: float
    """That of the material."""


class Change(NamedTuple):
    """What differs from a look."""

    part: int
    row: int | None
    """In the readings; None for a hole that is not gauged."""
    blocked: bool
    """Whether it is in the bore. Otherwise it is at the rim."""
    centre: Floats
    """Of the hole, in pixels."""
    points: Floats
    """(K, 2) pixels round what has changed."""


def encode(pictures: list[Array]) -> str:
    """Square pictures of 0 to 255, as the text of a `LookSpec`."""
    settings = (cv2.IMWRITE_JPEG_QUALITY, 93, cv2.IMWRITE_JPEG_OPTIMIZE, 1)
    stacked = np.vstack(pictures).round().clip(0, 255).astype(np.uint8)
    return base64.b64encode(cv2.imencode(".jpg", stacked, settings)[1].tobytes()).decode()


def decode(text: str) -> Array:
    """(1 or 2, side, side): one good part, or the darkest and the brightest of several."""
    from PIL.JpegImagePlugin import JpegImageFile

    try:
        with JpegImageFile(io.BytesIO(base64.b64decode(text))) as image:
            side = image.width
            if side > LARGEST_SIDE or image.height not in (side, 2 * side):
                raise ValueError("its shape is wrong")
            return np.asarray(image.convert("L"), np.float32).reshape(-1, side, side)
    except (OSError, SyntaxError, ValueError) as error:
        raise OvalisError(
            f"A picture in the spec's looks is damaged ({error}). Draft again, or delete that table."
        ) from None


def usual_range(pictures: Array) -> tuple[Array, Array]:
    """The least and the most that each sample of `decode`d pictures shows, given some play."""
    dark, bright = pictures[0], pictures[-1]
    least = dark + _PLAY * (cv2.erode(dark, _NEIGHBOURS) - dark)
    return least, bright + _PLAY * (cv2.dilate(bright, _NEIGHBOURS) - bright)


def sample_places(side: int) -> Floats:
    """(side, side, 2): the x and y of each sample from the middle."""
    along = np.arange(side) - (side - 1) / 2
    return np.dstack(np.meshgrid(along, along))


@lru_cache(maxsize=4096)
def open_look(spec: LookSpec) -> Look:
    """Work out what counts as a change."""
    pictures = decode(spec.picture) * np.float32(spec.white / 255)
    picture, usual = pictures.mean(axis=0), usual_range(pictures)
    least, most = usual
    places, outline = sample_places(len(picture)), spec.in_samples
    radius = mahalanobis(outline, places)
    beyond = np.hypot(*places.T).T * (1 - 1 / np.maximum(radius, 1e-6))
    bore = radius <= max(1, radius.min())
    floor = picture[radius <= max(_FLOOR_RADIUS, radius.min())]
    inside = float(np.median(floor))
    beside = picture[(beyond > _BESIDE[0]) & (beyond < _BESIDE[1])]
    outside = float(np.median(beside)) if len(beside) else inside

    margin = spec.margin * spec.white
    above, below = least - inside, inside - most
    shows = (_OPENED_STEP * np.maximum(above, below) > margin) & ~bore
    # The good part may have had a scratch or a glint here, so usual material is no change either.
    opened = outside + _OPENED_STEP * (inside - outside)
    darker = np.clip(least - opened, _OPENED_STEP * above, _MOST_OPENED_STEP * above)
    brighter = np.clip(opened - most, _OPENED_STEP * below, _MOST_OPENED_STEP * below)
    # A flaw starts at the hole, or at what adjoins it and looks like it. Dust beside it does not.
    pieces = cv2.connectedComponents((~shows).view(np.uint8), connectivity=4)[1]
    hole = (pieces == pieces[bore][0]).view(np.uint8)
    near = beyond < _RIM_REACH + _RIM_REACH_SHARE * outline[3]
    rim = shows & near & (cv2.dilate(hole, _NEIGHBOURS, iterations=_RIM_WIDTH) > 0)
    in_bore = np.where(bore, np.float32(max(margin, _BLOCKED_STEP * abs(outside - inside))), np.inf)
    least = least - np.where(rim & (above > 0), darker, in_bore)
    most = most + np.where(rim & (below > 0), brighter, in_bore)
    return Look(picture, usual, least, most, bore, rim, near, floor, outside)


def poses(looks: list[LookSpec], placement: Placement, scale: Scale | None) -> Floats:
    """(N, 2, 3) maps from each look's samples, counted from its middle, to the picture's pixels."""
    at = placement(np.array([complex(*look.outline[:2]) for look in looks]))
    steps = np.array([look.step for look in looks])
    flat = Ellipses(np.column_stack([at.real, at.imag, steps, steps, 0 * steps]))
    centres = to_pixels(flat, scale).params[:, :2]
    around = points_to_plane(centres[:, None] + np.eye(3, 2), scale)
    per_pixel = (around[:, :2] - around[:, 2:]).swapaxes(1, 2)
    along = np.linalg.pinv(np.nan_to_num(per_pixel)) @ _turning(placement.turn)
    return np.dstack([along * steps[:, None, None], centres])


def cut_out(grey: Array, pose: Floats, side: int) -> Array:
    """The smoothed samples of a picture at a pose."""
    corner = pose.copy()
    corner[:, 2] = pose @ ((1 - side) / 2, (1 - side) / 2, 1)
    flags = cv2.INTER_LINEAR | cv2.WARP_INVERSE_MAP
    patch = cv2.warpAffine(grey, corner, (side, side), None, flags, cv2.BORDER_REPLICATE)
    return cv2.GaussianBlur(patch, (5, 5), _SMOOTHING)


def tries(
    grey: Array, pose: Floats, picture: Array, turn: complex, growth: float, reach: int
) -> Iterator[tuple[Array, Floats]]:
    """The ways in which a good hole may show `picture`, each as its samples and its pose.

    `turn` is the part's, and `growth` the hole's measured size over that in the picture.
    """
    # A thread turns with the part, but a wall and its glints stay as the camera sees them.
    for back in (1, turn.conjugate())[: 1 + (abs(turn - 1) > _UNTURNED)]:
        for size in dict.fromkeys([1, growth]):
            start = np.column_stack([pose[:, :2] @ _turning(back * size), pose[:, 2]])
            yield _aligned(grey, start, picture, reach)


def _aligned(grey: Array, pose: Floats, picture: Array, reach: int) -> tuple[Array, Floats]:
    """At the place within `reach` that is most like `picture`, and at its exposure."""
    wider = cut_out(grey, pose, len(picture) + 2 * reach + 2)
    likeness = cv2.matchTemplate(wider, picture, cv2.TM_CCOEFF_NORMED)
    x, y = np.add(cv2.minMaxLoc(likeness[1:-1, 1:-1])[3], 1)
    before, after = likeness[[y, y - 1], [x - 1, x]], likeness[[y, y + 1], [x + 1, x]]
    bend = np.maximum(2 * likeness[y, x] - before - after, 1e-9)
    move = np.array([x, y]) - reach - 1 + ((after - before) / (2 * bend)).clip(-0.5, 0.5)
    pose = np.column_stack([pose[:, :2], pose @ (*move, 1)])
    patch = cut_out(grey, pose, len(picture))
    return patch * (picture.sum() / (patch.sum() or 1)), pose


def find_changes(readings: Readings) -> Iterator[Change]:
    """What differs from the spec's looks."""
    grey = readings.scene.picture.grey
    for part in range(len(readings.placements)):
        for spec, pose in _looks_on(readings, part):
            look = open_look(spec)
            if not _changed(look, cut_out(grey, pose, len(look.picture))).any():
                continue
            reach = np.abs(2 * pose[:, 2] - grey.shape[::-1]) + 2 * spec.in_samples[2]
            if (reach > grey.shape[::-1]).any():
                continue  # the border cuts it
            row = _row_at(readings, part, spec, pose)
            seen = _tries_at(readings, part, row, spec, pose)
            changes = [(_changed(look, patch), own) for patch, own in seen]
            changed, best = min(changes, key=lambda own: int(own[0].sum()))
            if changed.any():
                points = sample_places(len(changed))[changed] @ best[:, :2].T + best[:, 2]
                hull = cv2.convexHull(points.astype(np.float32))[:, 0].astype(np.float64)
                blocked = bool(look.bore[changed].any())
                yield Change(part, row, blocked, best[:, 2], np.vstack([hull, hull[:1]]))


def just_as_drafted(readings: Readings, rows: list[int]) -> Iterator[int]:
    """Those of some rows whose hole shows nothing at all that its look lacks."""
    for part in set(readings.part[rows].tolist()):
        for spec, pose in _looks_on(readings, part):
            if (row := _row_at(readings, part, spec, pose)) is not None and row in rows:
                look = open_look(spec)
                for patch, _ in _tries_at(readings, part, row, spec, pose):
                    excess = np.maximum(look.usual[0] - patch, patch - look.usual[1])
                    if (excess[look.near] > spec.margin * spec.white).sum() < OPENED_AREA:
                        yield row


def _looks_on(readings: Readings, part: int) -> list[tuple[LookSpec, Floats]]:
    """Each with its pose. A flipped part shows a face of which there are none."""
    looks, placement = readings.slots.spec.looks, readings.placements[part]
    if not looks or placement is None or placement.flipped:
        return []
    return list(zip(looks, poses(looks, placement, readings.scene.scale), strict=True))


def _row_at(readings: Readings, part: int, spec: LookSpec, pose: Floats) -> int | None:
    gaps = np.hypot(*(readings.outlines.params[:, :2] - pose[:, 2]).T)
    holes = (readings.part == part) & readings.slots.is_hole[readings.slot]
    rows = np.flatnonzero(holes & (gaps < spec.in_samples[3]))
    return int(rows[0]) if len(rows) else None


def _tries_at(
    readings: Readings, part: int, row: int | None, spec: LookSpec, pose: Floats
) -> Iterator[tuple[Array, Floats]]:
    _, _, a, b, _ = spec.outline
    growth = 1.0
    if row is not None:
        # A hole of another size differs along both axes. A chip lengthens only one.
        axes = readings.outlines.params[row, 2:4] * readings.pixel[row]
        growth = sorted([1.0, *(axes / (a, b)).tolist()])[1]
    reach = math.ceil(min(readings.slots.pattern.tolerance, a) / spec.step) + _LEAST_REACH
    turn = (readings.placements[part] or Placement()).turn
    return tries(readings.scene.picture.grey, pose, open_look(spec).picture, turn, growth, reach)


def _changed(look: Look, patch: Array) -> Bools:
    """The samples of the bore that have changed, or else those of the rim, if they are enough."""
    changed = (patch < look.least) | (patch > look.most)
    count, in_bore = np.count_nonzero(changed), np.count_nonzero(changed & look.bore)
    if in_bore > BLOCKED_SHARE * np.count_nonzero(look.bore):
        return np.asarray(changed & look.bore)
    return np.asarray(changed & look.rim & (count - in_bore >= OPENED_AREA))


def _turning(turn: complex) -> Floats:
    return np.array([[turn.real, -turn.imag], [turn.imag, turn.real]])
