"""Scenes of the kinds that a network trained on `scenes` alone gets wrong most often."""

import cv2
import numpy as np
from numpy.random import Generator

from ovalis.arrays import Floats, Pixels
from ovalis.geometry import Ellipses
from ovalis.synthetic import clutter, objects, textures
from ovalis.synthetic.canvas import Canvas, Shade, scaled
from ovalis.synthetic.objects import Setting
from ovalis.synthetic.textures import colour, contrasting, log_uniform


def render_hard_scene(rng: Generator, size: int = 256) -> tuple[Pixels, Ellipses]:
    """Small holes in grainy sheet, steeply tilted ones, print, sparkle and heavy noise."""
    ground, kind = colour(rng, 50, 230), rng.random()
    grain = textures.noise(rng, size, size, rng.uniform(1, 2.2)) * rng.choice(
        [0.01, rng.uniform(0.03, 0.22)]
    )
    canvas = Canvas(
        textures.tinted(
            1 + grain + rng.uniform(0, 0.06) * textures.brushing(rng, size, size), ground
        ),
        rng,
    )
    if kind < 0.3 or rng.random() < 0.2:
        for _ in range(3 if kind < 0.3 else 1):
            clutter.lettering(canvas, contrasting(rng, ground))
    if rng.random() < 0.4:
        _sparkles(canvas)
    if kind > 0.3:
        _holes(canvas, ground, steep=kind > 0.7)
    noise_level = log_uniform(rng, 20, 90) if kind < 0.04 else log_uniform(rng, 0.5, 6)
    truth = canvas.truth(least_contrast=10)
    quality = int(rng.uniform(60, 95)) if rng.random() < 0.6 else None
    pixels = textures.photograph(
        canvas.pixels, rng, log_uniform(rng, 0.3, 1.0), noise_level, quality
    )
    amount = rng.uniform(0.3, 1.5) * (rng.random() < 0.5)  # as phones sharpen
    return cv2.addWeighted(
        pixels, 1 + amount, cv2.GaussianBlur(pixels, (0, 0), 1.2), -amount, 0
    ), truth


def _holes(canvas: Canvas, ground: Floats, steep: bool) -> None:
    rng = canvas.rng
    ratio, angle = rng.uniform(0.27, 0.6) if steep else rng.uniform(0.85, 1), rng.uniform(0, np.pi)
    lean = np.array([-np.sin(angle), np.cos(angle)]) * np.sqrt(1 - ratio**2) * rng.choice([-1, 1])
    setting = Setting(ground, rng.uniform(0, 2 * np.pi), lean)
    largest = log_uniform(rng, 8, 55) if steep else log_uniform(rng, 4, 18)
    pitch = 2 * largest * rng.uniform(1.1, 1.6) + (0 if steep else 18)
    for x, y in np.mgrid[0 : canvas.width : pitch, 0 : canvas.height : pitch].reshape(
        2, -1
    ).T + rng.uniform(0, pitch, 2):
        a = largest * rng.uniform(0.7, 1)
        shape = np.array([x + rng.random(), y + rng.random(), a, max(a * ratio, 1.8), angle])
        canvas.begin_thing()
        if (choice := rng.random()) < 0.2:
            clutter.other_shape(
                canvas, shape * (1, 1, 1.2, 1.2, 1), contrasting(rng, ground), Shade()
            )
        elif choice < 0.55 and not steep:  # thin sheet: the view beyond, and a sliver of wall
            dark, bright = colour(rng, 0, 50), np.full(3, rng.uniform(215, 300))
            wall, beyond = (dark, bright) if rng.random() < 0.55 else (bright, dark)
            shift = rng.normal(0, 0.25, 2) * a
            canvas.paint(shape, wall, Shade(rng.uniform(0, 0.9), rng.uniform(0, 7)))
            canvas.paint(
                scaled(shape, rng.uniform(1, 1.2), shift),
                beyond,
                objects.metal(rng, setting, 0.4),
                within=shape,
            )
            canvas.label(shape)
        elif choice < 0.9:
            (objects.drilled_hole if rng.random() < 0.6 else objects.dot)(rng, setting)(
                canvas, shape
            )


def _sparkles(canvas: Canvas) -> None:
    """Points of glare, which are as round as small holes but have no edge."""
    rng = canvas.rng
    for x, y in rng.uniform(0, canvas.width, (rng.integers(5, 30), 2)):
        radius = rng.uniform(1, 2.6)
        spot = np.array([x, y, radius * rng.uniform(1, 1.6), radius, rng.uniform(0, 4)])
        canvas.paint(
            spot, clutter.WHITE, softness=2.2 * radius + 1.5, opacity=rng.uniform(0.2, 0.7)
        )
