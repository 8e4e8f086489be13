"""Kinds of round object that lie in a surface: holes, dots and rings."""

import numpy as np
from numpy.random import Generator

from ovalis.arrays import Floats
from ovalis.synthetic.canvas import ANGLES, BLACK, WHITE, Canvas, Shade, scaled
from ovalis.synthetic.clutter import lumpy, polygon, rounded_box
from ovalis.synthetic.noise import log_uniform
from ovalis.synthetic.setting import Painter, Setting, metal
from ovalis.synthetic.textures import colour, contrasting


def dot(rng: Generator, setting: Setting) -> Painter:
    """A printed dot or a clean hole, sometimes with burrs."""
    fill, burred = contrasting(rng, setting.ground), rng.random() < 0.3
    shade = metal(rng, setting, rng.choice([0, 0.4]))
    softness = rng.choice([1, rng.uniform(1, 3)], p=[0.8, 0.2])

    def paint(canvas: Canvas, shape: Floats) -> None:
        boundary = np.ones(1)
        if burred and shape[3] > 5:
            width = rng.uniform(0.12, 0.3)
            bump = (1 - ((ANGLES - rng.uniform(-2.8, 2.8)) / width) ** 2).clip(0) ** 0.5
            boundary = 1 + rng.choice([-1, 1]) * width * bump
        canvas.paint(
            shape, fill, shade, boundary=boundary, softness=min(softness, 1 + shape[3] / 5)
        )
        canvas.label(shape)

    return paint


def drilled_hole(rng: Generator, setting: Setting) -> Painter:
    """A hole with depth: a wall, perhaps threaded, a shadow inside and a glinting lip."""
    floor, depth = contrasting(rng, setting.ground), log_uniform(rng, 0.2, 2.2)
    wall = setting.ground * rng.choice(
        [rng.uniform(0.15, 0.7), rng.uniform(1.15, 1.5)], p=[0.8, 0.2]
    )
    wall_shade, floor_shade = metal(rng, setting, 1.6), metal(rng, setting, 0.6)
    threaded, lip = rng.random() < 0.25, rng.uniform(1.05, 1.25) * (rng.random() < 0.55)
    lip_fill = setting.ground * rng.uniform(0.6, 1.5)
    if rng.random() < 0.25:  # a chamfer, in a tone between the face's and the bore's
        lip_fill = floor + (setting.ground - floor) * rng.uniform(0.5, 0.85)
    shadow = rng.uniform(0.2, 0.7) * (rng.random() < 0.4)
    glint = rng.random() < 0.2
    parallax = rng.normal(0, 0.2, 2) * (rng.random() < 0.5)  # off the lens's axis, even face on
    bore = rng.uniform(0.78, 0.88) if threaded else 0.97
    if rng.random() < 0.25:  # a wall that mirrors the lamp, or the dark
        wall = colour(rng, *((225, 290) if rng.random() < 0.5 else (5, 50)))

    def paint(canvas: Canvas, shape: Floats) -> None:
        if lip:
            canvas.paint(scaled(shape, lip), lip_fill, Shade(0.5, setting.light, wall_shade.sheen))
        canvas.paint(shape, wall, wall_shade)
        sunk = (parallax - setting.lean) * depth * shape[2]
        for turn in range(1, 6) if threaded else ():
            crest = scaled(shape, 1 - 0.025 * turn, sunk * turn / 5)
            canvas.paint(crest, wall * 1.6 + 25, wall_shade, hole=0.9, within=shape)
        floor_shape = scaled(shape, bore, sunk)
        canvas.paint(floor_shape, floor, floor_shade, within=shape)
        if shadow:
            lit = scaled(shape, 3, setting.shadow * shape[3] * shadow)
            canvas.paint(lit, BLACK, hole=1 / 3, softness=2.5, opacity=0.55, within=shape)
        if glint:
            spot = scaled(shape, 0.3, setting.shadow * shape[3] * 0.7)
            canvas.paint(
                spot, WHITE, boundary=lumpy(rng, 0.25), softness=2, opacity=0.7, within=shape
            )
        canvas.label(shape)

    return paint


def concentric(rng: Generator, setting: Setting) -> Painter:
    """A countersunk, counterbored or plated hole, a bearing or a printed ring: two to four rims."""
    count = rng.choice([2, 3, 4], p=[0.48, 0.3, 0.22])
    sizes = np.cumprod([1, *rng.uniform(0.36 if count == 2 else 0.55, 0.78, count - 1)])
    printed, fills = rng.random() < 0.3, [setting.ground]
    for rim in range(count):
        repeat = printed and rim > 0
        fills.append(fills[-2] if repeat else contrasting(rng, fills[-1]))
    if not printed and rng.random() < 0.4:  # a cone cut in the plate itself
        fills[1] = setting.ground * rng.uniform(0.6, 1.4)
    shades = [Shade() if printed else metal(rng, setting, 1.4) for _ in sizes]
    depth = 0 if printed else rng.uniform(0, 0.35)
    groove = rng.uniform(0.3, 0.8) * (not printed and rng.random() < 0.35)

    def paint(canvas: Canvas, shape: Floats) -> None:
        for size, fill, shade in zip(sizes, fills[1:], shades, strict=True):
            rim = scaled(shape, size, -setting.lean * depth * (1 - size) * shape[3])
            if rim[3] < 1.3:
                break
            canvas.paint(rim, fill, shade)
            if groove:
                canvas.paint(rim, BLACK, hole=1 - min(0.15, 1.5 / rim[3]), opacity=groove)
            canvas.label(rim)

    return paint


def pad(rng: Generator, setting: Setting) -> Painter:
    """A round hole in something that is not: a nut, a square pad or a lug."""
    phase = rng.uniform(0, 7)
    nut = rng.random() < 0.5
    fill, shade = contrasting(rng, setting.ground), metal(rng, setting)
    size = rng.uniform(0.3, 0.6)
    hole = rng.choice([dot, drilled_hole])(rng, Setting(fill, setting.light, setting.lean))  # type: ignore[arg-type]
    box = 0.85 * rounded_box(rng.choice([1, 1.4]), rng.uniform(0, 0.4), rng.choice([0, phase]))

    def paint(canvas: Canvas, shape: Floats) -> None:
        boundary = polygon(6, rng.uniform(0, 7)) if nut and shape[3] > 7 else box
        canvas.paint(shape, fill, shade, boundary=boundary)
        if shape[3] * size > 1.8:
            hole(canvas, scaled(shape, size))

    return paint


def thin_ring(rng: Generator, setting: Setting) -> Painter:
    """A well, a bubble, a seal or a drawn circle. Only the outer of its two close rims is labelled."""
    fill, shade = contrasting(rng, setting.ground), metal(rng, setting, 1.5)
    share, opacity = rng.uniform(0.02, 0.2), rng.uniform(0.55, 1)
    tint, tint_opacity = colour(rng), rng.uniform(0, 0.5) * (rng.random() < 0.5)
    echo = rng.random() < 0.4

    def paint(canvas: Canvas, shape: Floats) -> None:
        width = max(share, 0.9 / shape[3])
        canvas.paint(shape, tint, shade, opacity=tint_opacity * rng.uniform(0.5, 1))
        if echo:  # the far edge of a clear wall, or its glint
            inner = scaled(shape, 1 - width, -setting.lean * shape[3] * 0.25)
            canvas.paint(inner, 255 - fill, shade, hole=1 - width, opacity=0.4, within=shape)
        canvas.paint(shape, fill, shade, hole=1 - width, opacity=opacity)
        canvas.label(shape)

    return paint
