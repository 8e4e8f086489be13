"""Flat parts drawn from masks, and cameras for them. They share no code with the product."""

import cv2
import numpy as np

from ovalis.inspection.spec import Spec

FINE = 4
PLACES = np.array([-40 - 28j, 40 - 28j, 40 + 28j, -15 + 28j])
RADIUS = 20


def round_hole(z):
    return np.abs(z) < RADIUS


def light(holes, size=(200, 220), bright=True, blur=1.0):
    """Linear light. Each hole is its centre and how open it is at points from that centre."""
    openness = np.zeros((size[0] * FINE, size[1] * FINE), np.float32)
    for centre, shape in holes:
        left, top = (max(0, int(own) - 70) * FINE for own in (centre.real, centre.imag))
        patch = openness[top : top + 140 * FINE, left : left + 140 * FINE]
        y, x = np.ogrid[: len(patch), : patch.shape[1]]
        z = (x + left + 0.5) / FINE - 0.5 + 1j * ((y + top + 0.5) / FINE - 0.5) - centre
        np.maximum(patch, shape(z.astype(np.complex64)), out=patch)
    openness = cv2.resize(
        cv2.GaussianBlur(openness, (0, 0), blur * FINE), size[::-1], interpolation=cv2.INTER_AREA
    )
    return 0.06 + 0.7 * (openness if bright else 1 - openness)


def stored(light, camera="linear", seed=0):
    """8 bits, from a linear, an sRGB or an overexposed camera."""
    light = light * (2.5 if camera == "clipped" else 1)
    light = (light + np.random.default_rng(seed).normal(0, 0.005, light.shape)).clip(0.004, 1)
    values = 1.055 * light ** (1 / 2.4) - 0.055 if camera == "srgb" else light
    return (255 * values).round().astype(np.uint8)


def holes_of(first=round_hole, turn=0.0, middle=110 + 100j, places=PLACES, others=round_hole):
    """The four-hole part, whose first hole may have another shape."""
    spin = np.exp(1j * turn)
    return [
        (middle + place * spin, lambda z, shape=others if k else first: shape(z / spin))
        for k, place in enumerate(places)
    ]


def part(first=round_hole, turn=0.0, camera="linear", bright=True, **options):
    return stored(light(holes_of(first, turn, **options), bright=bright), camera)


def drawing(**settings):
    """The part's spec as the first release would have stored it."""
    hole = {"name": "M4", "diameter": 2 * RADIUS, "tolerance": 0.5, "roundness": 0.5, "count": 4}
    positions = [(place.real, place.imag) for place in PLACES]
    return Spec(
        unit="px", position_tolerance=1, holes=[hole | {"positions": positions}], **settings
    )


def kinds(verdict):
    return [fault.kind for fault in verdict.faults]
