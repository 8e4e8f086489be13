"""Loose things on a table under a lamp: racked balls and their shadows, and piles of discs."""

import math
from collections.abc import Sequence
from pathlib import Path

import cv2
import numpy as np
from numpy.random import Generator

from ovalis.arrays import Floats, Pixels
from ovalis.geometry import Ellipses
from ovalis.geometry.gaussian import TRANSPOSE, resize_affine, rotation
from ovalis.synthetic import clutter, layouts, lettering, solids, textures
from ovalis.synthetic.canvas import BLACK, WHITE, Canvas, Shade, scaled
from ovalis.synthetic.noise import log_uniform, noise
from ovalis.synthetic.setting import Kind, Painter, Setting
from ovalis.synthetic.textures import colour, contrasting, vivid

_DISCS: dict[Kind, float] = {solids.coin: 0.6, solids.printed_disc: 0.3, solids.washer: 0.1}
_MOST_SQUASH = 2.1  # pictures are often resized to a square, whatever their shape
_MOST_THINGS = 45


def render_tabletop(
    rng: Generator, size: int = 256, photographs: Sequence[Pixels] = (), fonts: Sequence[Path] = ()
) -> tuple[Pixels, Ellipses]:
    """A square RGB scene and its rims, with the arguments of `scenes.render_scene`."""
    width = round(size * log_uniform(rng, 1, _MOST_SQUASH)) if rng.random() < 0.5 else size
    with_balls = rng.random() < 0.5
    surface, ground = textures.surface(rng, size, width, photographs)
    if with_balls and rng.random() < 0.5:
        ground = vivid(rng) * rng.uniform(0.35, 1)
        surface = textures.tinted(1 + 0.04 * noise(rng, size, width, 90), ground)
    canvas = Canvas(surface, rng, fonts)
    if rng.random() < 0.3:
        clutter.furniture(canvas)
    if rng.random() < 0.2:
        lettering.paragraphs(canvas, ground)
    background, zoom = canvas.pixels.copy(), math.sqrt(width / size)
    for _ in range(rng.choice([0, 0, 1, 3])):
        _finger(canvas, zoom * log_uniform(rng, 6, 28))
    if with_balls:
        _balls(canvas, ground, zoom * log_uniform(rng, 4.5, 24))
    else:
        _pile(canvas, ground, zoom * log_uniform(rng, 11, 42))
    truth = canvas.truth(5, background).transform(resize_affine(size / width, 1))
    pixels = cv2.resize(canvas.pixels, (size, size), interpolation=cv2.INTER_AREA)
    if rng.random() < 0.5:
        pixels, truth = cv2.transpose(pixels), truth.transform(TRANSPOSE)
    blur, grain = log_uniform(rng, 0.3, 1.2), log_uniform(rng, 0.5, 5)
    quality = int(rng.uniform(40, 95)) if rng.random() < 0.6 else None
    return textures.photograph(pixels, rng, blur, grain, quality), truth


def _places(canvas: Canvas, radius: float, spacing: tuple[float, float], slant: float) -> Floats:
    """(N, 2) centres, far ones first. Many lie beside another, so many diameters from it."""
    rng, placed = canvas.rng, np.empty((0, 2))
    table = np.array([canvas.width, canvas.height / slant])
    room, clustered = table.prod() / radius**2, rng.choice([0.2, 0.6, 0.9])
    for _ in range(min(_MOST_THINGS, int(2 + room * log_uniform(rng, 0.02, 0.2)))):
        centre = rng.uniform(0.04, 0.96, 2) * table
        if len(placed) and rng.random() < clustered:
            step = 2 * radius * rng.uniform(*spacing) * rotation(rng.uniform(0, 7))[0]
            centre = placed[rng.integers(len(placed))] + step
        if (np.hypot(*(placed - centre).T) >= 2 * radius * spacing[0]).all():
            placed = np.vstack([placed, centre])
    return np.asarray(placed[np.argsort(placed[:, 1])] * (1, slant))


def _balls(canvas: Canvas, ground: Floats, radius: float) -> None:
    """Balls stay round on a slanted table, so near ones hide far ones. Their shadows lie flat."""
    rng = canvas.rng
    slant = rng.uniform(0.35, 1)
    centres = _places(canvas, radius, (1.0, 1.15), slant)
    foot = np.array([0, radius * math.sqrt(1 - slant**2)])
    light = rng.uniform(0, 2 * np.pi)
    for lamp in range(rng.choice([1, 1, 1, 2, 3])):
        heading, reach = light + 2.1 * lamp, rng.uniform(0, 1.6)
        cast = np.array([0, 0, radius * math.hypot(1, 0.6 * reach), radius, heading])
        cast[:2] = radius * reach * rotation(heading)[:, 0]
        flat = Ellipses(cast[None]).transform(np.diag([1, slant, 0])[:2]).params[0]
        mask = canvas.blank_mask()
        for x, y in centres + foot + flat[:2]:
            outline = (x, y), (2 * flat[2], 2 * flat[3]), math.degrees(flat[4])
            cv2.ellipse(mask, outline, 255, -1, cv2.LINE_AA)
        penumbra = 0.4 + radius * log_uniform(rng, 0.02, 0.25)
        depth = rng.uniform(0.2, 0.8) / (1 + lamp)
        canvas.stencil(cv2.GaussianBlur(mask, (0, 0), penumbra), BLACK, depth)
    paint = _glossy_ball(rng, Setting(ground, light, np.zeros(2)))
    canvas.begin_kind()
    for x, y in centres:
        canvas.begin_thing()
        paint(canvas, np.array([x, y, radius, radius, 0]))


def _glossy_ball(rng: Generator, setting: Setting) -> Painter:
    """Of a few colours, black and white among them, and perhaps with a band or a printed spot."""
    palette = [vivid(rng) for _ in range(rng.choice([1, 2, 2, 6]))] * 3
    palette += [colour(rng, 5, 35), colour(rng, 200, 255), contrasting(rng, setting.ground)]
    shade = Shade(direction=setting.light, sphere=rng.uniform(0.25, 0.85))
    glints = [
        (rng.normal(0, 0.2, 2) - 0.35 * setting.shadow, log_uniform(rng, 0.06, 0.28))
        for _ in range(rng.choice([0, 1, 1, 2, 4]))
    ]
    marked_share, exposure = rng.choice([0, 0.15, 0.7]), rng.choice([1, 1, 1.35])

    def paint(canvas: Canvas, shape: Floats) -> None:
        fill = palette[rng.integers(len(palette))] * exposure
        canvas.paint(shape, fill, shade)
        if rng.random() < marked_share:
            pole, ivory = rotation(rng.uniform(0, 7))[0] * shape[3], colour(rng, 190, 250)
            for side in (1, -1)[: rng.integers(3)]:
                cap = scaled(shape, 0.9, pole * side * rng.uniform(0.9, 1.5))
                canvas.paint(cap, ivory, shade, within=shape)
            spot = scaled(shape, 0.42, rng.uniform(-0.5, 0.5, 2) * shape[3])
            canvas.paint(spot, ivory, within=shape)
            canvas.paint(scaled(spot, 0.4), BLACK, boundary=clutter.lumpy(rng, 0.3), within=shape)
        for place, size in glints:
            glint = scaled(shape, size, place * shape[3])
            canvas.paint(glint, WHITE, softness=1 + glint[3], within=shape)
        canvas.label(shape)

    return paint


def _pile(canvas: Canvas, ground: Floats, radius: float) -> None:
    """Discs of one or two sorts that lie on each other, with pens and straps across them."""
    rng = canvas.rng
    slant = rng.choice([1, rng.uniform(0.55, 1)])
    setting = Setting(ground, rng.uniform(0, 2 * np.pi), np.array([0, -math.sqrt(1 - slant**2)]))
    kind = layouts.pick_kind(rng, _DISCS)
    sorts = [(kind(rng, setting), rng.uniform(0.8, 1.1)) for _ in range(rng.choice([1, 1, 2]))]
    centres = _places(canvas, radius, (rng.choice([0.4, 0.65, 1.1]), 1.12), slant)
    canvas.begin_kind()
    for x, y in rng.permutation(centres):
        paint, size = sorts[rng.integers(len(sorts))]
        canvas.begin_thing()
        paint(canvas, np.array([x, y, radius * size, radius * size * slant, 0]))
    for _ in range(rng.choice([0, 1, 2, 4])):
        x, y = centres[rng.integers(len(centres))] + rng.normal(0, 0.5 * radius, 2)
        if rng.random() < 0.25:
            _finger(canvas, radius * rng.uniform(0.5, 1), (x + radius, y))
        else:
            _rod(canvas, x, y, radius * log_uniform(rng, 0.08, 0.45), setting)


def _rod(canvas: Canvas, x: float, y: float, radius: float, setting: Setting) -> None:
    rng = canvas.rng
    rod = np.array([x, y, radius, radius, rng.uniform(0, np.pi)])
    outline = clutter.rounded_box(rng.uniform(5, 22), rng.uniform(0.1, 0.5))
    shadow = scaled(rod, 1, setting.shadow * radius * rng.uniform(0.2, 1.5))
    canvas.paint(shadow, BLACK, boundary=outline, softness=3, opacity=rng.uniform(0.1, 0.6))
    canvas.begin_thing()
    fill = vivid(rng) if rng.random() < 0.3 else colour(rng)
    canvas.paint(rod, fill, Shade(rng.normal(0, 0.3), rod[4] + np.pi / 2), boundary=outline)


def _finger(canvas: Canvas, radius: float, tip: tuple[float, float] | None = None) -> None:
    """A soft, long thing with a round end, which is no round thing."""
    rng, mask = canvas.rng, canvas.blank_mask()
    start = np.array(tip or rng.random(2) * (canvas.width, canvas.height))
    along = rotation(rng.uniform(0, 7))[0] * radius
    near, far = np.round([start, start + along * 9]).astype(int).tolist()
    cv2.line(mask, near, far, 255, round(2 * radius), cv2.LINE_AA)
    skin = rng.uniform(110, 245) * np.array([1, 0.75, 0.65]) ** rng.uniform(0.5, 1.5)
    fill = skin if rng.random() < 0.6 else colour(rng)
    height = cv2.blur(mask, (round(1.5 * radius),) * 2) / np.float32(255)
    knuckles = noise(rng, canvas.height, canvas.width, 1.5 * radius) * rng.uniform(0, 0.12)
    canvas.stencil(mask, textures.tinted(0.35 + 0.7 * height + knuckles, fill), hides=True)
