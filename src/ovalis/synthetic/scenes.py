"""Random scenes of round things among clutter: the main training data of the `round` model."""

import math
from collections.abc import Sequence
from pathlib import Path

import cv2
import numpy as np
from numpy.random import Generator

from ovalis.arrays import Array, Floats, Pixels
from ovalis.geometry import Ellipses
from ovalis.synthetic import clutter, layouts, lettering, solids, textures
from ovalis.synthetic.canvas import BLACK, Canvas
from ovalis.synthetic.noise import log_uniform, noise
from ovalis.synthetic.setting import Kind, Setting
from ovalis.synthetic.textures import contrasting


def render_scene(
    rng: Generator, size: int = 256, photographs: Sequence[Pixels] = (), fonts: Sequence[Path] = ()
) -> tuple[Pixels, Ellipses]:
    """A square RGB scene and its rims.

    `photographs`, which hold nothing round, serve as surfaces, and `fonts` are font files for text.
    """
    canvas, setting, ratio, angle = _set_stage(rng, size, photographs, fonts)
    background, layout = canvas.pixels.copy(), rng.random()
    if layout < 0.12:
        layouts.stack(canvas, setting, max(ratio, 0.55), angle)
    elif layout < 0.3:
        layouts.grid(canvas, setting, ratio, angle)
    elif layout < 0.62:
        layouts.scatter(canvas, setting, ratio, angle)
    elif layout < 0.94:
        layouts.spill(canvas, setting, ratio if rng.random() < 0.4 else ratio**0.4, angle)
    _soil(canvas)
    return _expose(canvas, None if layout < 0.12 else background)  # a stack hides its background


def render_hard_scene(
    rng: Generator, size: int = 256, photographs: Sequence[Pixels] = (), fonts: Sequence[Path] = ()
) -> tuple[Pixels, Ellipses]:
    """A scene like `render_scene`'s, of what a trained network still gets wrong.

    That is lone letters and digits, shadows, merged shapes, and several sorts of thing at once.
    """
    canvas, setting, ratio, angle = _set_stage(rng, size, photographs, fonts)
    if rng.random() < 0.6:
        lettering.lone_characters(canvas, setting.ground)
    if rng.random() < 0.25:
        lettering.graduations(canvas, setting.ground)
    if rng.random() < 0.3:
        clutter.spatter(canvas, setting.ground)
    background, layout = canvas.pixels.copy(), rng.random()
    if layout < 0.35:
        layouts.assortment(canvas, setting, ratio, angle)
    elif layout < 0.47:
        layouts.rows_of_ellipses(canvas, setting, ratio, angle)
    elif layout < 0.84:
        kinds: dict[Kind, float] = {
            solids.lit_ball: 0.5,
            solids.coin: 0.25,
            solids.printed_disc: 0.25,
        }
        layouts.spill(canvas, setting, ratio**0.5, angle, kinds)
    _soil(canvas)
    return _expose(canvas, background)


def _set_stage(
    rng: Generator, size: int, photographs: Sequence[Pixels], fonts: Sequence[Path]
) -> tuple[Canvas, Setting, float, float]:
    """A marked surface, its light, and the slant that it is seen at: see `layouts`."""
    background, ground = textures.surface(rng, size, size, photographs)
    canvas = Canvas(background, rng, fonts)
    if rng.random() < 0.12:
        clutter.furniture(canvas)
    if rng.random() < 0.35:
        ground = _lay_part(canvas, ground, photographs)
    ratio = rng.uniform(0.92, 1) if rng.random() < 0.5 else 0.26 + 0.69 * rng.random() ** 0.75
    angle = rng.uniform(0, np.pi)
    lean = np.array([-math.sin(angle), math.cos(angle)]) * math.sqrt(1 - ratio**2)
    setting = Setting(ground, rng.uniform(0, 2 * np.pi), lean * rng.choice([-1, 1]))
    _mark_surface(canvas, ground)
    return canvas, setting, ratio, angle


def _expose(canvas: Canvas, background: Array | None) -> tuple[Pixels, Ellipses]:
    """The picture that a camera takes of the canvas, and the rims that can be seen in it."""
    rng = canvas.rng
    if rng.random() < 0.6:
        field = noise(rng, canvas.height, canvas.width, log_uniform(rng, 60, 300))
        canvas.pixels *= cv2.merge([np.exp(field * rng.uniform(0, 0.35))] * 3)
    noise_level = log_uniform(rng, 0.5, 9)
    blur = log_uniform(rng, 0.3, 1.45)
    canvas.pixels = cv2.GaussianBlur(canvas.pixels, (0, 0), blur)
    if background is not None:
        background = cv2.GaussianBlur(background, (0, 0), blur)
    truth = canvas.truth(6 + noise_level, background)
    quality = int(rng.uniform(30, 95)) if rng.random() < 0.5 else None
    if rng.random() < 0.07:  # haze, or a picture with hardly any contrast
        contrast = log_uniform(rng, 0.08, 0.5)
        canvas.pixels = canvas.pixels * contrast + rng.uniform(60, 250) * (1 - contrast)
        noise_level, quality = max(0.6, 2 * noise_level * contrast), None
    if rng.random() < 0.02:  # dead and hot pixels
        struck = rng.random((canvas.height, canvas.width)) < rng.uniform(0.003, 0.04)
        canvas.pixels[struck] = 255 * rng.integers(0, 2, (struck.sum(), 1))
    return textures.photograph(canvas.pixels, rng, 0, noise_level, quality), truth


def _lay_part(canvas: Canvas, table: Floats, photographs: Sequence[Pixels]) -> Floats:
    """Cover most of the table with a part of another surface; return the part's colour."""
    rng, mask = canvas.rng, canvas.blank_mask()
    part, ground = textures.surface(rng, canvas.height, canvas.width, photographs)
    turns = np.sort(rng.uniform(0, 2 * np.pi, rng.integers(5, 12)))
    reach = rng.uniform(0.35, 1.2, (len(turns), 1)) * canvas.width
    corners = np.column_stack([np.cos(turns), np.sin(turns)]) * reach + canvas.width / 2
    cv2.fillPoly(mask, [corners.astype(np.int32)], 255, cv2.LINE_AA)
    canvas.stencil(np.roll(mask, rng.integers(-5, 6, 2), (0, 1)), BLACK, rng.uniform(0, 0.6))
    canvas.stencil(mask, part)
    return ground if mask.mean() > 110 else table


def _mark_surface(canvas: Canvas, ground: Floats) -> None:
    rng = canvas.rng
    if rng.random() < 0.15:
        clutter.stains(canvas)
    if rng.random() < 0.17:
        clutter.tracks(canvas, contrasting(rng, ground) if rng.random() < 0.6 else ground * 1.3)
    if rng.random() < 0.45:
        lettering.paragraphs(canvas, ground)
    if rng.random() < 0.08:
        lettering.graduations(canvas, ground)
    if rng.random() < 0.07:
        clutter.hooks(canvas, contrasting(rng, ground))
    if rng.random() < 0.2:
        clutter.smudges(canvas)


def _soil(canvas: Canvas) -> None:
    rng = canvas.rng
    if rng.random() < 0.3:
        clutter.scratches(canvas, int(log_uniform(rng, 2, 40)))
    if rng.random() < 0.2:
        clutter.specks(canvas)
    if rng.random() < 0.2:
        clutter.flecks(canvas)
    if rng.random() < 0.1:
        clutter.smudges(canvas)
    if rng.random() < 0.12:
        x, y = rng.uniform(0, canvas.width, 2)
        clutter.bolt(canvas, x, y, log_uniform(rng, 3, 14), textures.colour(rng))
