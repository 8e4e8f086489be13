"""Kinds of round object.

Each function draws the look of one kind at random and returns a painter, so that a scene can hold
many of a kind, as real parts do. The painter's ellipse is the outermost rim.
"""

from collections.abc import Callable
from dataclasses import dataclass

import numpy as np
from numpy.random import Generator

from ovalis.arrays import Floats
from ovalis.synthetic.canvas import ANGLES, Canvas, Shade, scaled
from ovalis.synthetic.clutter import BLACK, WHITE, lumpy, polygon, rounded_box
from ovalis.synthetic.textures import colour, contrasting, log_uniform

Painter = Callable[[Canvas, Floats], None]


@dataclass(frozen=True)
class Setting:
    """What the objects of one scene share."""

    ground: Floats
    light: float
    """The direction in which shadows fall."""
    lean: Floats
    """How far a point moves in the image for each unit that it is raised."""

    @property
    def shadow(self) -> Floats:
        return np.array([np.cos(self.light), np.sin(self.light)])


Kind = Callable[[Generator, Setting], Painter]


def metal(rng: Generator, setting: Setting, strength: float = 1.0) -> Shade:
    slope, sheen, dome, grain = rng.normal(0, (0.25, 0.2, 0.2, 0.09)) * (rng.random(4) < 0.65)
    return Shade(slope * strength, setting.light, sheen * strength, dome * strength, grain=grain)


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
    threaded, lip = rng.random() < 0.25, rng.uniform(1.05, 1.22) * (rng.random() < 0.55)
    lip_fill = setting.ground * rng.uniform(0.6, 1.5)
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


def _raise(
    canvas: Canvas, shape: Floats, setting: Setting, height: float, side: Floats, hole: float = 0.0
) -> None:
    """The shadow and the side wall under a face that stands `height` radii above the ground."""
    foot = -setting.lean * height * shape[2]
    cast = scaled(shape, 1.02, foot + setting.shadow * shape[3] * (0.05 + height * 0.4))
    canvas.paint(cast, BLACK, hole=hole, softness=2 + shape[3] * 0.15, opacity=0.35)
    steps = min(10, int(np.hypot(*foot) / 1.5) + 1)
    for step in range(steps, 0, -1):
        shade = Shade(0.4, setting.light, grain=0.05)
        canvas.paint(scaled(shape, 1, foot * step / steps), side, shade, hole=hole)


def washer(rng: Generator, setting: Setting) -> Painter:
    """A ring through which the ground shows: a washer, a bush or an O-ring."""
    fill, shade = contrasting(rng, setting.ground), metal(rng, setting)
    if rng.random() < 0.2:
        fill = setting.ground * rng.uniform(0.8, 1.25)
    bore, height = rng.uniform(0.25, 0.74), log_uniform(rng, 0.03, 0.6)
    side = fill * rng.uniform(0.35, 0.9)

    def paint(canvas: Canvas, shape: Floats) -> None:
        _raise(canvas, shape, setting, height, side, bore)
        canvas.paint(shape, fill * rng.uniform(0.9, 1.1), shade, hole=bore)
        canvas.label(shape)
        canvas.label(scaled(shape, bore))

    return paint


def coin(rng: Generator, setting: Setting) -> Painter:
    """A disc with thickness and a marked face: a coin, a tablet, a cap or a screw head."""
    fill, shade = contrasting(rng, setting.ground), metal(rng, setting)
    if rng.random() < 0.15:
        fill = setting.ground * rng.uniform(0.85, 1.2)
    height, side = log_uniform(rng, 0.04, 0.9), fill * rng.uniform(0.35, 0.9)
    face = rng.choice(["plain", "embossed", "drive", "turned"], p=[0.2, 0.4, 0.3, 0.1])
    if face == "turned":
        shade = shade._replace(ripple=rng.uniform(0.02, 0.07), ripples=rng.uniform(4, 12))
    drive, relief = rng.integers(3), rng.uniform(0.15, 0.6)

    def paint(canvas: Canvas, shape: Floats) -> None:
        _raise(canvas, shape, setting, height, side)
        canvas.paint(shape, fill * rng.uniform(0.85, 1.15), shade)
        phase = rng.uniform(0, 7)
        if face == "embossed":
            canvas.paint(shape, fill, Shade(-relief, setting.light), hole=0.9)
            for mark in range(14 if shape[3] > 12 else 2):  # a head, and a legend round it
                turn = (np.cos(phase + mark * 0.42), np.sin(phase + mark * 0.42))
                place = np.multiply(turn, shape[3] * (0.72 if mark > 1 else 0.12))
                figure, outline = scaled(shape, 0.09 if mark > 1 else 0.36, place), lumpy(rng, 0.3)
                lower = scaled(figure, 1, setting.shadow * 1.2)
                canvas.paint(lower, BLACK, boundary=outline, opacity=relief, within=shape)
                lit = Shade(relief, setting.light + np.pi, grain=0.15)
                canvas.paint(figure, fill * 1.1, lit, boundary=outline, within=shape)
        elif face == "drive" and drive == 0:
            recess = scaled(shape, 0.52)
            canvas.paint(recess, fill * 0.3, shade, boundary=polygon(6, phase))
            if recess[3] < 6:
                canvas.label(recess, doubtful=True)
        elif face == "drive":
            for arm in range(drive):
                slot = rounded_box(7 - 1.5 * drive, 0.3, phase + arm * np.pi / 2)
                canvas.paint(scaled(shape, 0.15), fill * relief, boundary=slot, within=shape)
        canvas.label(shape)

    return paint


def ball(rng: Generator, setting: Setting) -> Painter:
    """A ball, a rivet or a bead of solder, with its reflections."""
    fill, mirror = contrasting(rng, setting.ground), rng.random() < 0.4
    shade = Shade(-rng.uniform(0, 0.5), setting.light, dome=-rng.uniform(0, 0.7))

    def paint(canvas: Canvas, shape: Floats) -> None:
        _raise(canvas, shape, setting, 0.0, fill)
        canvas.paint(shape, fill, shade)
        for _ in range(5 if mirror else 0):
            patch = scaled(shape, 0.35, rng.normal(0, 0.4, 2) * shape[3])
            canvas.paint(patch, colour(rng), boundary=lumpy(rng, 0.3), opacity=0.7, within=shape)
        glint = scaled(shape, rng.uniform(0.08, 0.25), -setting.shadow * shape[3] * 0.4)
        canvas.paint(glint, WHITE, boundary=lumpy(rng, 0.15), softness=1 + glint[3], within=shape)
        canvas.label(shape)

    return paint


def thin_ring(rng: Generator, setting: Setting) -> Painter:
    """One outline with the ground on both sides: a well, a bubble, a seal or a drawn circle."""
    fill, shade = contrasting(rng, setting.ground), metal(rng, setting, 1.5)
    share, opacity = rng.uniform(0.02, 0.17), rng.uniform(0.55, 1)
    tint, tint_opacity = colour(rng), rng.uniform(0, 0.5) * (rng.random() < 0.5)
    echo = rng.random() < 0.4

    def paint(canvas: Canvas, shape: Floats) -> None:
        width = max(share, 0.9 / shape[3])
        canvas.paint(shape, tint, shade, opacity=tint_opacity * rng.uniform(0.5, 1))
        if echo:  # the far edge of a clear wall, or its glint
            inner = scaled(shape, 1 - width, -setting.lean * shape[3] * 0.25)
            canvas.paint(inner, 255 - fill, shade, hole=1 - width, opacity=0.4, within=shape)
        canvas.paint(scaled(shape, 1 + width / 2), fill, shade, hole=1 - width, opacity=opacity)
        canvas.label(shape)

    return paint


def cut_end(rng: Generator, setting: Setting) -> Painter:
    """The end of a log, a bar or a pipe in a stack: rough, streaked, with its length behind it."""
    fill = colour(rng, 90, 235) if setting.ground.mean() < 90 else contrasting(rng, setting.ground)
    roughness, variety = log_uniform(rng, 0.004, 0.04), rng.uniform(0.03, 0.25)
    bore = rng.uniform(0.5, 0.92) * (rng.random() < 0.3)
    bark, grain = rng.uniform(0.8, 0.95) * (rng.random() < 0.4), log_uniform(rng, 0.02, 0.2)
    side, length = colour(rng, 20, 110), log_uniform(rng, 0.1, 2.5)
    ribbed, sheared = rng.random() < 0.25, rng.random() < 0.4

    def paint(canvas: Canvas, shape: Floats) -> None:
        own = fill * np.exp(rng.normal(0, variety) + rng.normal(0, variety / 4, 3))
        boundary = lumpy(rng, roughness)
        if ribbed and not bore:
            boundary += 0.12 * np.cos(ANGLES + rng.uniform(0, 7)) ** 60
        _raise(canvas, shape, setting, length * rng.random(), side)
        shade = Shade(
            rng.normal(0, 0.15), rng.uniform(0, 7), 0, rng.normal(0, 0.12), 0.02, 7, grain
        )
        canvas.paint(shape, own, shade, boundary=boundary)
        if bark and not bore:
            canvas.paint(shape, side * 1.2, Shade(grain=0.3), boundary=boundary, hole=bark)
        if sheared:
            scar = scaled(shape, rng.uniform(0.5, 1), rng.normal(0, 0.6, 2) * shape[3])
            tone = own * rng.uniform(0.5, 1.4)
            canvas.paint(scar, tone, shade, boundary=lumpy(rng, 0.2), softness=2.5, within=shape)
        if bore:
            inside = scaled(shape, bore)
            canvas.paint(inside, own * 0.22, Shade(0.7, setting.light, dome=0.6))
            if bore < 0.76:
                canvas.label(inside)
        canvas.label(scaled(shape, (1 + bore) / 2) if bore >= 0.76 else shape)

    return paint
