"""Knots for real wood: painted ones, and real ones made larger and paler.

The ranges are empirical.
"""

import cv2
import numpy as np

from ovalis.arrays import Array, Floats, Pixels
from ovalis.geometry.gaussian import rotation
from ovalis.synthetic.decal import Decal
from ovalis.synthetic.noise import log_uniform

_HEARTWOOD = np.array([0.66, 0.47, 0.32])  # a live knot's colour over that of the wood round it
_BELT_RED = 45  # the conveyor in the training frames is darker
_SWELL_REACH = 3.5  # in radii of the swollen knot; the grain beyond stays where it is


def paint_knot(decal: Decal, wood: Floats, darkness: float, dead: bool) -> None:
    """A branch in section, with its rings, pith and checks, on wood of this mean colour.

    At a `darkness` of 0 it is as pale as the wood, at 1 a usual live knot, and at 2.5 nearly black.
    """
    rng = decal.rng
    tint = _HEARTWOOD ** (darkness * np.exp(rng.normal(0, 0.1, 3)))
    outline = decal.distance + rng.uniform(0, 0.05) * decal.noise(0.6)
    if rng.random() < 0.6:
        halo = np.exp(-((decal.distance / 1.05) ** 4))
        decal.stain(halo, _HEARTWOOD ** rng.uniform(0.1, 0.7))
    pith = rng.normal(0, 0.13, 2)
    from_pith = decal.distance_from(pith)
    age = from_pith + (outline - from_pith) * outline.clip(0, 1)
    rings = rng.uniform(2, 3 + min(decal.radius / 4, 10))
    phase = 2 * np.pi * rings * age ** rng.uniform(0.8, 1.5) + 0.5 * decal.noise(0.4)
    late = rng.uniform(0.06, 0.3) * (np.cos(phase) + 0.4 * np.cos(0.37 * phase))
    late += rng.uniform(0.02, 0.12) * decal.noise(0.04) + rng.uniform(0, 0.12) * decal.noise(0.5)
    late += rng.uniform(0.2, 1.4) * np.exp(-((from_pith / rng.uniform(0.06, 0.25)) ** 2))
    rim = rng.uniform(0.7, 2) if dead else rng.uniform(0.1, 0.7)
    late += rim * np.exp(-(((outline - 0.96) / rng.uniform(0.05, 0.16)) ** 2))
    colour = wood * tint * np.exp(late[..., None] * np.log(_HEARTWOOD))
    softness = 1 if dead else log_uniform(rng, 1, 1.5 + decal.radius / 4)
    decal.cover(decal.within(outline, softness=softness) * rng.uniform(0.8, 1), colour)
    for _ in range(rng.choice([0, 0, 0, 1, 3]) if decal.radius > 10 else 0):
        x, y = rotation(rng.uniform(0, 2 * np.pi))[:, 0].tolist()
        along, across = (
            (decal.x - pith[0]) * u + (decal.y - pith[1]) * v for u, v in ((x, y), (-y, x))
        )
        width = rng.uniform(0.01, 0.05) * (1 - along / rng.uniform(0.4, 0.9))
        check = decal.within(np.abs(across) - width, 0) * (along > 0) * (width > 0)
        decal.stain(check.astype(np.float32), 0.35)


def swell(pixels: Pixels, knot: Floats, factor: float) -> Pixels:
    """Enlarge what lies in an ellipse about its centre. The grain round it is pushed aside."""
    x, y, distance = _about(knot, pixels)
    grown = factor * np.array([0, 1, _SWELL_REACH])
    source = np.interp(distance, grown, [0, 1, grown[-1]]).astype(np.float32)
    shrink = np.where(distance < grown[-1], source / np.maximum(distance, 1e-6), 1)
    places = x * shrink + float(knot[0]), y * shrink + float(knot[1])
    return cv2.remap(pixels, *places, cv2.INTER_LINEAR, borderMode=cv2.BORDER_REPLICATE)


def fade(pixels: Pixels, knot: Floats, share: float) -> Pixels:
    """Bring a knot's colour by this share towards that of the wood round it, keeping its texture."""
    distance = _about(knot, pixels)[2]
    is_wood = pixels[..., 0] > _BELT_RED
    around = is_wood & (distance > 1.3) & (distance < 2)
    if not around.any():
        return pixels
    weight, blur = is_wood.astype(np.float32)[..., None], (int(knot[3] / 2) | 1,) * 2
    local = cv2.blur(pixels * weight, blur) / (cv2.blur(weight, blur)[..., None] + 1e-3)
    lift = np.median(pixels[around], axis=0).astype(np.float32) - local
    strength = share * ((1.5 - distance) * 2).clip(0, 1)[..., None] * weight
    return np.asarray((pixels + strength * lift).clip(0, 255).astype(np.uint8))


def _about(knot: Floats, pixels: Pixels) -> tuple[Array, Array, Array]:
    """Each pixel's x and y from an ellipse's centre, and its distance in the ellipse's radii."""
    rows, columns = np.indices(pixels.shape[:2], np.float32)
    cx, cy, a, b, theta = knot.tolist()
    x, y = columns - cx, rows - cy
    cos, sin = rotation(theta)[:, 0].tolist()
    return x, y, np.hypot((x * cos + y * sin) / a, (y * cos - x * sin) / b)
