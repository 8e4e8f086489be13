"""Recording what good holes look like, and whether a flaw would show against that.

Lengths are in samples, as in `looks`. Constants are empirical.
"""

import math

import cv2
import numpy as np

from ovalis.arrays import Floats
from ovalis.gauging.millimetres import to_plane
from ovalis.geometry.outline import outline_points
from ovalis.inspection import looks
from ovalis.inspection.pattern import Placement
from ovalis.inspection.readings import Readings
from ovalis.inspection.spec import LookSpec
from ovalis.inspection.tolerances import rounded

_SURROUND = 7  # that a look shows round its hole, plus ...
_SURROUND_SHARE = 0.1  # ... this share of the major semi-axis
_REACH = 4  # by which a hole of another good part may lie off its place
_LEAST_MARGIN = 0.05  # of a look's mean brightness
_NOISE_FACTOR = 1.3  # on the most that noise has changed a look

# The flaws that must show, wherever they are.
_DIRECTIONS = 72
_PLUG_RADIUS = 0.6  # of the hole's, which covers 36% of it
_PLUG_ASIDE = 0.3  # the same, from its centre
_CRACK_WIDTH = 2.0
_CRACK_LENGTH = 6.0
_CHIP_RADIUS = 0.35  # of the hole's, and at least ...
_LEAST_CHIP_RADIUS = 2.5  # ... this
_FLOOR_SHADES = (0.4, 0.6)  # quantiles of a mottled hole, either of which a crack may show
_CHIP_SPARE = 0.5  # by which a chip may be smaller and still show
_PLUG_SPARE = 1.3  # the factor by which a plug must exceed the least change that counts


def record_looks(pictures: list[Readings], parts: int) -> dict[int, LookSpec]:
    """By slot, for the holes that are not plain, in the coordinates of the first picture.

    The first `parts` pictures are of good parts, and the rest are noisy copies of the first.
    """
    first, recorded = pictures[0], {}
    wanted = (first.part == 0) & (first.slots.is_hole & ~first.slots.is_plain)[first.slot]
    outlines = to_plane(first.outlines.params, first.scene.scale)
    for row in np.flatnonzero(wanted):
        pixel = float(first.pixel[row])
        side = 2 * math.ceil((1 + _SURROUND_SHARE) * outlines[row, 2] / pixel + _SURROUND) + 1
        if side <= looks.LARGEST_SIDE:
            recorded[int(first.slot[row])] = _record(outlines[row], pixel, side, pictures, parts)
    return recorded


def moved_look(look: LookSpec, shift: complex) -> LookSpec:
    """The same look at another place."""
    x, y, *shape = look.outline
    place = rounded([x + shift.real, y + shift.imag], look.step)
    return look.model_copy(update={"outline": (*place, *shape)})


def _record(
    outline: Floats, pixel: float, side: int, pictures: list[Readings], parts: int
) -> LookSpec:
    x, y, a, b = rounded(outline[:4], pixel)
    shape = x, y, a, b, round(float(outline[4]), 3)
    look = LookSpec(outline=shape, step=float(f"{pixel:.5g}"), white=1, margin=0, picture="")
    first = pictures[0].scene
    patches = [
        looks.cut_out(first.picture.grey, looks.poses([look], Placement(), first.scale)[0], side)
    ]
    for own in pictures[1:]:
        placement = own.placements[0] or Placement()
        pose = looks.poses([look], placement, own.scene.scale)[0]
        tries = looks.tries(own.scene.picture.grey, pose, patches[0], placement.turn, 1, _REACH)
        patches.append(
            min((patch for patch, _ in tries), key=lambda own: cv2.norm(own, patches[0]))
        )
    white = float(f"{max(np.max(patches[:parts]), 1e-9):.4g}")
    seen = np.array(patches) * (255 / white)
    good = seen[:parts]
    text = looks.encode([good.min(axis=0), good.max(axis=0)][: min(parts, 2)])
    least, most = looks.usual_range(looks.decode(text))
    excess = np.maximum(least - seen, seen - most).reshape(len(seen), -1)
    noise = np.partition(excess, -looks.OPENED_AREA)[:, -looks.OPENED_AREA].max()
    margin = max(_NOISE_FACTOR * noise, _LEAST_MARGIN * good.mean()) / 255
    return look.model_copy(
        update={"white": white, "margin": round(float(margin), 3), "picture": text}
    )


def shows_flaws(spec: LookSpec) -> bool:
    """Whether a plug, a crack and a chip would each fail the hole, in every direction."""
    look, outline = looks.open_look(spec), spec.in_samples
    places = looks.sample_places(len(look.picture)) @ (1, 1j)
    tips = outline_points(outline[None], _DIRECTIONS)[0] @ (1, 1j)
    radius = math.sqrt(outline[2] * outline[3])

    blocked = places[look.bore & ((look.outside < look.least) | (look.outside > look.most))]
    plugs = np.abs(blocked - _PLUG_ASIDE * tips[::6, None]) < _PLUG_RADIUS * radius
    if plugs.sum(axis=1).min() < _PLUG_SPARE * looks.BLOCKED_SHARE * look.bore.sum():
        return False
    shades = np.quantile(look.floor, _FLOOR_SHADES)[:, None, None]
    opened = look.rim & ((shades < look.least) | (shades > look.most)).all(axis=0)
    # From each tip: outward, and along the edge.
    rim = (places[opened] - tips[:, None]) * (np.abs(tips) / tips)[:, None]
    chips = np.abs(rim) < max(_CHIP_RADIUS * radius, _LEAST_CHIP_RADIUS) - _CHIP_SPARE
    cracks = (np.abs(rim.imag) < _CRACK_WIDTH / 2) & (np.abs(rim.real) < _CRACK_LENGTH)
    return bool(min(chips.sum(axis=1).min(), cracks.sum(axis=1).min()) >= looks.OPENED_AREA)
