"""Clean plates and prints, on which things that are not round have the same tone as those that are."""

import math
from collections.abc import Sequence
from pathlib import Path

import cv2
import numpy as np
from numpy.random import Generator

from ovalis.arrays import Floats, Pixels
from ovalis.geometry import Ellipses
from ovalis.geometry.gaussian import rotation
from ovalis.synthetic import clutter, lettering, textures
from ovalis.synthetic.canvas import Canvas, scaled
from ovalis.synthetic.noise import brushing, log_uniform


def render_cutouts(
    rng: Generator, size: int = 256, photographs: Sequence[Pixels] = (), fonts: Sequence[Path] = ()
) -> tuple[Pixels, Ellipses]:
    """A square RGB scene and its rims, with the arguments of `scenes.render_scene`."""
    ground = textures.colour(rng, 20, 240)
    surface = 1 + brushing(rng, size, size) * rng.choice([0, rng.uniform(0, 0.06)])
    canvas = Canvas(textures.tinted(surface, ground), rng, fonts)
    fill, ratio = textures.contrasting(rng, ground), rng.choice([1, 1, rng.uniform(0.4, 1)])
    axes, angle = np.array([ratio**-0.5, ratio**0.5]), rng.uniform(0, np.pi)
    if (sort := rng.random()) < 0.6:
        _holes_and_other_shapes(canvas, fill, axes, angle)
    elif sort < 0.8:
        _rings_in_rows(canvas, fill, ground)
    else:
        _heavy_print(canvas, fill, ground)
    canvas.pixels = cv2.GaussianBlur(canvas.pixels, (0, 0), log_uniform(rng, 0.4, 1.4))
    truth, quality = canvas.truth(4), int(rng.uniform(70, 95)) if rng.random() < 0.3 else None
    return textures.photograph(canvas.pixels, rng, 0, log_uniform(rng, 0.5, 4), quality), truth


def _holes_and_other_shapes(canvas: Canvas, fill: Floats, axes: Floats, angle: float) -> None:
    rng, placed = canvas.rng, np.empty((0, 3))
    for is_round in rng.permutation([False, False, True, rng.random() < 0.6]):
        radius = log_uniform(rng, 4 if is_round else 9, 34)
        slot = clutter.rounded_box(rng.uniform(1.8, 6), 1, rng.uniform(0, 7))
        square = clutter.rounded_box(1, rng.uniform(0, 0.3), rng.uniform(0, 7))
        polygon = clutter.polygon(int(rng.choice([5, 6, 6])), rng.uniform(0, 7))
        boundary = (
            np.ones(1) if is_round else (slot, slot, polygon, polygon, square)[rng.integers(5)]
        )
        canvas.begin_kind()
        for _ in range(int(log_uniform(rng, 2, 30 if is_round else 5))):
            x, y = rng.uniform(0.05, 0.95, 2) * canvas.width
            reach = radius * axes[0] * boundary.max() + 2
            if (np.hypot(placed[:, 0] - x, placed[:, 1] - y) > placed[:, 2] + reach).all():
                placed = np.vstack([placed, (x, y, reach)])
                shape = np.array([x, y, *(radius * axes), angle])
                canvas.begin_thing()
                canvas.paint(shape, fill, boundary=boundary)
                if is_round:
                    canvas.label(shape)


def _rings_in_rows(canvas: Canvas, fill: Floats, ground: Floats) -> None:
    """A target of small rings seen aslant, which looks like lines of zeros."""
    rng = canvas.rng
    radius, bore, ratio = log_uniform(rng, 5, 18), rng.uniform(0.3, 0.55), rng.uniform(0.38, 1)
    angle, axes = (
        rng.choice([np.pi / 2, rng.uniform(0, np.pi)]),
        np.array([ratio**-0.5, ratio**0.5]),
    )
    lattice = rotation(angle) * axes @ rotation(rng.normal(0, 0.1))
    places = np.mgrid[-3:4, -4:5].reshape(2, -1).T + rng.uniform(-1, 1, 2)
    for centre in places * radius * rng.uniform(2.3, 3.2) @ lattice.T + canvas.width / 2:
        shape = np.array([*centre, *(radius * axes), angle])
        canvas.begin_thing()
        for rim, tone in ((shape, fill), (scaled(shape, bore), ground)):
            canvas.paint(rim, tone)
            canvas.label(rim)


def _heavy_print(canvas: Canvas, fill: Floats, ground: Floats) -> None:
    """Words in strokes so thick that their loops are dots, on a disc or on the plate."""
    rng, middle = canvas.rng, np.full(2, canvas.width / 2)
    radius, on_disc = canvas.width * rng.uniform(0.25, 0.46), rng.random() < 0.6
    if on_disc:
        canvas.paint(disc := np.array([*middle, radius, radius, 0]), fill)
        canvas.label(disc)
    style = lettering.random_style(canvas, fill, 0)._replace(
        ink=ground if on_disc else fill, opacity=1
    )
    text = "".join(rng.choice(list("006688992BGOR"), rng.integers(2, 6)))
    em = radius * rng.uniform(0.35, 0.7)
    frame, weight = (
        rotation(rng.choice([0, rng.uniform(0, 7)])) * em,
        em * rng.uniform(0, 0.06),
    )
    for turn in np.arange(8) * math.pi / 4:
        centre = middle + weight * rotation(turn)[:, 0]
        lettering.write(canvas, text, style, centre, frame, 1.6 * radius / em)
