"""Plain plates with a few equal holes and one or two odd ones, often close beside the others."""

from collections.abc import Sequence
from pathlib import Path

import cv2
import numpy as np
from numpy.random import Generator

from ovalis.arrays import Pixels
from ovalis.geometry import Ellipses
from ovalis.geometry.gaussian import rotation
from ovalis.synthetic import clutter, textures
from ovalis.synthetic.canvas import Canvas
from ovalis.synthetic.noise import log_uniform, noise

_SMALLEST_RADIUS = 3.5  # px; a smaller odd one is taken for dust


def render_odd_holes(
    rng: Generator, size: int = 256, photographs: Sequence[Pixels] = (), fonts: Sequence[Path] = ()
) -> tuple[Pixels, Ellipses]:
    """A square RGB scene and its rims, with the arguments of `scenes.render_scene`."""
    beyond = textures.colour(rng, 15, 245)
    material = textures.contrasting(rng, beyond)
    canvas = Canvas(textures.tinted(np.ones((size, size), np.float32), beyond), rng)
    half_side = size * rng.uniform(0.28, 0.6)
    plate = np.array([size / 2, size / 2, half_side, half_side, rng.uniform(0, np.pi)])
    canvas.paint(plate, material, boundary=clutter.rounded_box(rng.uniform(1, 1.3), 0.03))
    usual, placed = log_uniform(rng, 6, size / 9), np.empty((0, 3))
    odd = usual * np.exp(rng.uniform(-1.2, 0.6, rng.integers(1, 3)))
    for radius, count in zip([usual, *odd], [int(rng.integers(2, 12)), 1, 1], strict=False):
        canvas.begin_kind()
        for _ in range(count * (radius > _SMALLEST_RADIUS)):
            centre = size / 2 + rotation(plate[4]) @ rng.uniform(-1, 1, 2) * half_side * 0.8
            if count == 1 and len(placed) and rng.random() < 0.7:
                *beside, own = placed[rng.integers(len(placed))]
                distance = own + radius + log_uniform(rng, 2.5, 14)
                centre = beside + distance * rotation(rng.uniform(0, 7))[0]
            on_plate = (
                np.abs((centre - size / 2) @ rotation(plate[4])).max() + radius < half_side - 3
            )
            if (
                on_plate
                and (np.hypot(*(placed[:, :2] - centre).T) > placed[:, 2] + radius + 2).all()
            ):
                placed = np.vstack([placed, (*centre, radius)])
                canvas.begin_thing()
                canvas.paint(hole := np.array([*centre, radius, radius, 0]), beyond)
                canvas.label(hole)
    if rng.random() < 0.3:
        clutter.scratches(canvas, int(rng.integers(1, 6)))
    light = np.exp(noise(rng, size, size, 250) * rng.uniform(0, 0.15))
    canvas.pixels = (
        cv2.GaussianBlur(canvas.pixels, (0, 0), rng.uniform(0.5, 1.6)) * light[..., None]
    )
    return textures.photograph(canvas.pixels, rng, 0, log_uniform(rng, 0.5, 4)), canvas.truth(4)
