"""Scenes of sheet metal, machined faces and flat silhouettes, as a workshop photographs them."""

import math
from collections.abc import Sequence
from pathlib import Path

import cv2
import numpy as np
from numpy.random import Generator

from ovalis.arrays import Floats, Pixels
from ovalis.geometry import Ellipses
from ovalis.geometry.gaussian import rotation
from ovalis.synthetic import clutter, holes, layouts, lettering, solids, textures
from ovalis.synthetic.canvas import BLACK, WHITE, Canvas, Shade, scaled
from ovalis.synthetic.noise import brushing, log_uniform, mottle, noise
from ovalis.synthetic.setting import Kind, Painter, Setting, metal
from ovalis.synthetic.textures import colour, contrasting


def render_workpiece(
    rng: Generator, size: int = 256, photographs: Sequence[Pixels] = (), fonts: Sequence[Path] = ()
) -> tuple[Pixels, Ellipses]:
    """A square RGB scene and its rims, with the arguments of `scenes.render_scene`."""
    flat, ground = rng.random() < 0.3, colour(rng, 25, 235)
    texture = noise(rng, size, size, 90) * 0.02 if flat else _finish(rng, size)
    canvas = Canvas(textures.tinted((1 + texture).clip(0), ground), rng, fonts)
    ratio = rng.uniform(0.9, 1) if rng.random() < 0.5 else rng.uniform(0.35, 0.95)
    angle = rng.uniform(0, np.pi)
    lean = rotation(angle)[:, 1] * math.sqrt(1 - ratio**2) * rng.choice([-1, 1])
    setting = Setting(ground, rng.uniform(0, 2 * np.pi), lean)
    if rng.random() < 0.25:
        lettering.paragraphs(canvas, ground)
    if flat:
        _silhouettes(canvas, setting)
    else:
        _holes_in_a_face(canvas, setting, ratio, angle)
    canvas.pixels = cv2.GaussianBlur(canvas.pixels, (0, 0), log_uniform(rng, 0.3, 1.3))
    truth = canvas.truth(4)
    if not flat and rng.random() < 0.5:  # a phone's sharpening
        halo = canvas.pixels - cv2.GaussianBlur(canvas.pixels, (0, 0), rng.uniform(0.8, 2))
        canvas.pixels += rng.uniform(0.4, 1.6) * halo
    quality = int(rng.uniform(55, 95)) if rng.random() < 0.6 else None
    return textures.photograph(canvas.pixels, rng, 0, log_uniform(rng, 0.5, 4), quality), truth


def _finish(rng: Generator, size: int) -> Floats:
    """A powder-coated, cast or brushed face under uneven light, as a share of its colour."""
    grain = noise(rng, size, size, rng.uniform(1, 2.5)) * log_uniform(rng, 0.03, 0.25)
    if (sort := rng.random()) < 0.25:
        grain = brushing(rng, size, size) * log_uniform(rng, 0.04, 0.3)
    elif sort < 0.45:
        grain = mottle(rng, size, size) * log_uniform(rng, 0.03, 0.15)
    light = np.exp(noise(rng, size, size, log_uniform(rng, 80, 400)) * rng.uniform(0.05, 0.5))
    return np.asarray((1 + grain) * light - 1)


def punched_hole(rng: Generator, setting: Setting) -> Painter:
    """A hole through a sheet. Each shows another bit of what lies behind, and of its own wall."""
    behind = [contrasting(rng, setting.ground), setting.ground * rng.uniform(0.1, 0.55), WHITE]
    shares, thickness = rng.dirichlet(np.full(3, 0.7)), rng.uniform(0.1, 0.6)

    def paint(canvas: Canvas, shape: Floats) -> None:
        floor = behind[rng.choice(3, p=shares)]
        wall = rng.choice([0.15, 0.5, 1.5, 4]) * (setting.ground + 20)
        heading = setting.light + rng.normal(0, 0.6)
        sunk = rotation(heading)[:, 0] * thickness * shape[3] * rng.uniform(0.4, 1.2)
        canvas.paint(scaled(shape, 1.03), wall, Shade(0.5, heading, rng.normal(0, 0.5), grain=0.3))
        canvas.paint(scaled(shape, 1, sunk), floor, metal(rng, setting, 0.7), within=shape)
        canvas.label(shape)

    return paint


def tapped_hole(rng: Generator, setting: Setting) -> Painter:
    """A chamfered hole whose threads glint in bright and dark bands, down to a dark floor."""
    pitch, chamfer = rng.uniform(0.14, 0.32), rng.uniform(0.72, 0.95)
    crest = (setting.ground + 30) * rng.uniform(0.6, 1.8)
    down = -setting.lean + rng.normal(0, 0.12, 2)

    def paint(canvas: Canvas, shape: Floats) -> None:
        sheen = Shade(rng.normal(0, 0.4), rng.uniform(0, 7), rng.uniform(0.3, 0.9))
        canvas.paint(shape, setting.ground * rng.uniform(0.4, 1.5), sheen)
        bore = scaled(shape, chamfer)
        canvas.paint(bore, setting.ground * rng.uniform(0.05, 0.4))
        for turn in range(1, 8):
            ring = scaled(bore, 1 - 0.03 * turn, down * pitch * turn * shape[2])
            canvas.paint(ring, crest * 0.9**turn, sheen, within=bore)
            canvas.paint(scaled(ring, 0.98, down * pitch * shape[2] / 2), crest * 0.15, within=bore)
        canvas.label(shape)
        canvas.label(bore, doubtful=True)

    return paint


_IN_A_FACE: dict[Kind, float] = {
    punched_hole: 0.4,
    tapped_hole: 0.25,
    holes.drilled_hole: 0.2,
    holes.concentric: 0.07,
    solids.screw_head: 0.08,
}


def _holes_in_a_face(canvas: Canvas, setting: Setting, ratio: float, angle: float) -> None:
    """A few sorts of hole, among slots and loose screws. The face may be that of a round part."""
    rng, placed = canvas.rng, np.empty((0, 3))
    axes, middle, extent = np.array([ratio**-0.5, ratio**0.5]), canvas.width / 2, math.inf
    if rng.random() < 0.25:
        extent = canvas.width * rng.uniform(0.35, 0.5)
        face = np.array([middle, middle, *(extent * axes), angle])
        canvas.paint(scaled(face, 4), contrasting(rng, setting.ground), hole=0.25)
        canvas.label(face)
    for radius in sorted(
        (log_uniform(rng, 3.5, 26) for _ in range(rng.integers(1, 5))), reverse=True
    ):
        painter, is_hole = layouts.pick_kind(rng, _IN_A_FACE)(rng, setting), rng.random() < 0.8
        canvas.begin_kind()
        for _ in range(rng.integers(2, 4 + int(70 / radius))):
            centre, reach = (
                rng.uniform(0, canvas.width, 2),
                radius * axes[0] * (1.3 if is_hole else 2.5),
            )
            on_face = np.hypot(*((centre - middle) @ rotation(angle) / axes)) + reach < extent
            if not on_face or (np.hypot(*(placed[:, :2] - centre).T) < placed[:, 2] + reach).any():
                continue
            placed = np.vstack([placed, (*centre, reach)])
            shape = np.array([*centre, *(radius * axes), angle])
            canvas.begin_thing()
            if is_hole:
                painter(canvas, shape)
            elif rng.random() < 0.5:
                clutter.bolt(
                    canvas, centre[0], centre[1], max(2, radius / 2), colour(rng, 120, 255)
                )
            else:
                clutter.other_shape(canvas, shape, BLACK if rng.random() < 0.5 else WHITE, Shade())


def _silhouettes(canvas: Canvas, setting: Setting) -> None:
    """Flat discs in one or two tones: merged, deeply overlapping, long and thin, or printed on."""
    rng = canvas.rng
    tones = [contrasting(rng, setting.ground) for _ in range(rng.choice([1, 1, 2]))]
    if (sort := rng.random()) < 0.25:
        radius = canvas.width * log_uniform(rng, 0.12, 0.48)
        disc = np.array([*rng.uniform(0.4, 0.6, 2) * canvas.width, radius, radius, 0])
        canvas.paint(disc, tones[0])
        style = lettering.random_style(canvas, tones[0], embossed_share=0.1)
        text = "".join(rng.choice(list("000000689O12345"), rng.integers(2, 6)))
        frame = rotation(rng.choice([0, rng.uniform(0, 7)])) * radius * rng.uniform(0.4, 0.8)
        lettering.write(canvas, text, style, disc[:2], frame, 1.6 * radius / np.hypot(*frame[0]))
        canvas.label(disc)
        return
    radius, ratio = log_uniform(rng, 7, 46), 1.0 if sort < 0.85 else rng.uniform(0.26, 0.5)
    placed = np.empty((0, 2))
    for _ in range(rng.integers(1, 3 + int(60 / radius))):
        centre, heading = rng.uniform(0.15, 0.85, 2) * canvas.width, rng.uniform(0, 2 * np.pi)
        a, b = radius / math.sqrt(ratio), radius * math.sqrt(ratio)
        for place in range(rng.choice([1, 2, 2, 2, 3, 3])):
            if (np.hypot(*(placed - centre).T) > (0.8 * b if place else 2.2 * a)).all():
                shape = np.array([*centre, a, b, heading + np.pi / 2])
                canvas.begin_thing()
                canvas.paint(shape, tones[place % len(tones)])
                canvas.label(shape)
                placed = np.vstack([placed, centre])
            step = b * (rng.uniform(0.82, 1.7) if ratio == 1 else rng.uniform(2, 3))
            centre = centre + step * rotation(heading + rng.normal(0, 0.15))[:, 0]
