"""Kinds of round object that stand on a surface: washers, coins, balls, blobs and cut ends."""

import numpy as np
from numpy.random import Generator

from ovalis.arrays import Floats
from ovalis.geometry.gaussian import rotation
from ovalis.geometry.outline import outline_points
from ovalis.synthetic import lettering
from ovalis.synthetic.canvas import ANGLES, BLACK, WHITE, Canvas, Shade, scaled
from ovalis.synthetic.clutter import lumpy, polygon, rounded_box
from ovalis.synthetic.holes import dot, drilled_hole
from ovalis.synthetic.noise import log_uniform
from ovalis.synthetic.setting import Painter, Setting, metal
from ovalis.synthetic.textures import colour, contrasting, vivid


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
    bore, height = rng.uniform(0.25, 0.77), log_uniform(rng, 0.03, 0.6)
    side = fill * rng.uniform(0.35, 0.9)

    def paint(canvas: Canvas, shape: Floats) -> None:
        _raise(canvas, shape, setting, height, side, bore)
        canvas.paint(shape, fill * rng.uniform(0.9, 1.1), shade, hole=bore)
        canvas.label(shape)
        canvas.label(scaled(shape, bore))

    return paint


def screw_head(rng: Generator, setting: Setting) -> Painter:
    """A disc with thickness whose face is plain or turned, or has a slot, a cross or a socket."""
    fill, shade = contrasting(rng, setting.ground), metal(rng, setting)
    height, side = log_uniform(rng, 0.04, 0.9), fill * rng.uniform(0.35, 0.9)
    face = rng.choice(["plain", "turned", "socket", "slot", "cross"])
    if face == "turned":
        shade = shade._replace(ripple=rng.uniform(0.02, 0.07), ripples=rng.uniform(4, 12))
    recess_fill = fill * rng.uniform(0.15, 0.6)

    def paint(canvas: Canvas, shape: Floats) -> None:
        _raise(canvas, shape, setting, height, side)
        canvas.paint(shape, fill * rng.uniform(0.85, 1.15), shade)
        phase = rng.uniform(0, 7)
        if face == "socket":
            recess = scaled(shape, 0.52)
            canvas.paint(recess, recess_fill, shade, boundary=polygon(6, phase))
            if recess[3] < 6:
                canvas.label(recess, doubtful=True)
        for arm in range({"slot": 1, "cross": 2}.get(face, 0)):
            slot = rounded_box(5.5 if face == "slot" else 4, 0.3, phase + arm * np.pi / 2)
            canvas.paint(scaled(shape, 0.15), recess_fill, boundary=slot, within=shape)
        canvas.label(shape)

    return paint


def coin(rng: Generator, setting: Setting) -> Painter:
    """A coin: a raised rim, beads, a head or a value, and a legend. Only the coin counts."""
    fill = contrasting(rng, setting.ground)
    if rng.random() < 0.5:  # silver, brass or copper, whatever it lies on
        fill = rng.uniform(70, 220) * np.array([1, 0.82, 0.5]) ** rng.uniform(-0.1, 1.1)
    shade = metal(rng, setting, 0.8)._replace(grain=rng.uniform(0.02, 0.16))
    height, relief = log_uniform(rng, 0.04, 0.25), rng.uniform(0.15, 0.7)
    outline = polygon(int(rng.integers(7, 13)), 0) ** 0.6 if rng.random() < 0.1 else np.ones(1)
    core = fill * np.exp(rng.normal(0, 0.22, 3)) if rng.random() < 0.2 else None
    beaded = rng.random() < 0.3

    def paint(canvas: Canvas, shape: Floats) -> None:
        own = fill * rng.uniform(0.7, 1.25)
        _raise(canvas, shape, setting, height, own * 0.5)
        canvas.paint(shape, own, shade, boundary=outline)
        canvas.paint(shape, own, Shade(-relief, setting.light), boundary=outline, hole=0.92)
        if core is not None:
            canvas.paint(scaled(shape, 0.68), core, shade)
            canvas.label(scaled(shape, 0.68), doubtful=True)
        if beaded and shape[3] > 25:
            for place in outline_points(scaled(shape, 0.88)[None], 44)[0]:
                bead = scaled(shape, 0.03, place - shape[:2])
                canvas.paint(bead, own, Shade(-2 * relief, setting.light))
        style = lettering.random_style(canvas, own, embossed_share=1)
        lettering.write_on_disc(canvas, shape, style._replace(relief=relief), rng.random() < 0.8)
        for _ in range(rng.choice([0, 2, 6])):  # a head or a crest
            figure = scaled(shape, rng.uniform(0.1, 0.38), rng.normal(0, 0.2, 2) * shape[3])
            edge, lower = lumpy(rng, 0.25), scaled(figure, 1, setting.shadow * (1 + shape[3] / 50))
            canvas.paint(lower, BLACK, boundary=edge, opacity=relief, within=shape)
            lit = Shade(relief / 2, setting.light + np.pi, grain=0.15)
            canvas.paint(figure, own * 1.1, lit, boundary=edge, within=shape)
        canvas.label(shape)

    return paint


def printed_disc(rng: Generator, setting: Setting) -> Painter:
    """A tablet, a cap, a lid or a sign, with a score line or text on it."""
    fill = vivid(rng) if rng.random() < 0.35 else contrasting(rng, setting.ground)
    if rng.random() < 0.12:  # white on white: only its shadow and its bevel show
        fill = setting.ground * rng.uniform(0.9, 1.2)
    shade = Shade(direction=setting.light, sphere=rng.uniform(0, 0.4) * (rng.random() < 0.5))
    height = log_uniform(rng, 0.03, 0.8) * (rng.random() < 0.8)
    border = contrasting(rng, fill) if rng.random() < 0.2 else None
    scored, bevel = rng.random() < 0.2, rng.uniform(0, 0.3)

    def paint(canvas: Canvas, shape: Floats) -> None:
        if height:
            _raise(canvas, shape, setting, height, fill * 0.7)
        canvas.paint(shape, fill, shade)
        if border is not None:
            canvas.paint(shape, border, hole=0.82)
            canvas.label(scaled(shape, 0.82), doubtful=True)
        elif height:
            canvas.paint(shape, fill, Shade(-bevel, setting.light), hole=0.87)
        if scored:
            line = rounded_box(20, 0.3, rng.uniform(0, 7))
            canvas.paint(scaled(shape, 0.05), fill * 0.7, boundary=line, within=shape)
        elif shape[3] > 7:
            style = lettering.random_style(canvas, fill)
            lettering.write_on_disc(canvas, shape, style, rng.random() < 0.25)
        canvas.label(shape)

    return paint


def flange(rng: Generator, setting: Setting) -> Painter:
    """A round part whose holes count: a bolt circle, perhaps a bore, and perhaps one odd hole."""
    fill, shade = contrasting(rng, setting.ground), metal(rng, setting, 0.7)
    face = Setting(fill, setting.light, setting.lean)
    through = Shade(rng.normal(0, 0.1), setting.light)
    drill = (dot if rng.random() < 0.3 else drilled_hole)(rng, face) if rng.random() < 0.6 else None
    count, size = rng.choice([0, 2, 3, 4, 4, 6, 8]), log_uniform(rng, 0.05, 0.16)
    holes = [(0.7 * np.exp(2j * np.pi * k / count), size) for k in range(count)]
    if rng.random() < 0.6:
        holes.append((0j, rng.uniform(0.1, 0.3)))
    if rng.random() < 0.5 or not holes:
        holes.append((0.42 * np.exp(1j * rng.uniform(0, 7)), log_uniform(rng, 0.035, 0.1)))
    height = log_uniform(rng, 0.03, 0.5)

    def paint(canvas: Canvas, shape: Floats) -> None:
        _raise(canvas, shape, setting, height, fill * 0.6)
        canvas.paint(shape, fill, shade)
        canvas.label(shape)
        frame = rotation(shape[4]) * shape[2:4] @ rotation(rng.uniform(0, 7))
        for place, share in holes:
            hole = scaled(shape, share, frame @ (place.real, place.imag))
            if hole[3] < 1.8:
                continue
            if drill:
                drill(canvas, hole)
            else:
                canvas.paint(hole, setting.ground * 0.8, through)
                canvas.label(hole)

    return paint


def ball(rng: Generator, setting: Setting) -> Painter:
    """A ball, a bead, a rivet or a fruit, with glints and a shadow that do not count."""
    mirror, coloured = rng.random() < 0.2, rng.random() < 0.55
    palette = [
        vivid(rng) if coloured and rng.random() < 0.8 else contrasting(rng, setting.ground)
        for _ in range(rng.choice([1, 2, 6]))
    ]
    grain = rng.uniform(0, 0.12) * (rng.random() < 0.3)
    shade = Shade(direction=setting.light, grain=grain, sphere=rng.uniform(0.2, 0.9))
    lamps = [
        (rng.normal(0, 0.22, 2) - 0.3 * setting.shadow, log_uniform(rng, 0.06, 0.26))
        for _ in range(rng.choice([0, 1, 1, 2, 3]))
    ]
    shadow_reach, shadow_depth = rng.uniform(0.1, 1.3), rng.uniform(0.1, 0.7)
    shadow_softness, striped = log_uniform(rng, 0.08, 0.8), rng.random() < 0.12

    def paint(canvas: Canvas, shape: Floats) -> None:
        cast = scaled(shape, 1, setting.shadow * shape[3] * shadow_reach) * (1, 1, 1, 0.8, 1)
        canvas.paint(cast, BLACK, softness=1 + shadow_softness * shape[3], opacity=shadow_depth)
        canvas.paint(shape, palette[rng.integers(len(palette))], shade)
        if striped:
            cap = scaled(shape, 0.9, rotation(rng.uniform(0, 7))[0] * 1.3 * shape[3])
            canvas.paint(cap, WHITE * 0.8, within=shape)
        for _ in range(5 if mirror else 0):
            patch = scaled(shape, 0.35, rng.normal(0, 0.4, 2) * shape[3])
            canvas.paint(patch, colour(rng), boundary=lumpy(rng, 0.3), opacity=0.7, within=shape)
        for place, size in lamps:
            glint = scaled(shape, size, place * shape[3])
            softness = 1 + glint[3] * rng.uniform(0.2, 1.2)
            canvas.paint(glint, WHITE, boundary=lumpy(rng, 0.06), softness=softness, within=shape)
        canvas.label(shape)

    return paint


def lit_ball(rng: Generator, setting: Setting) -> Painter:
    """A ball under a hard lamp, whose shadow lies beside it with an edge as clean as its own."""
    paint_ball = ball(rng, setting)
    reach, depth, length = rng.uniform(0.8, 1.9), rng.uniform(0.25, 0.8), rng.uniform(0.6, 1.3)

    def paint(canvas: Canvas, shape: Floats) -> None:
        x, y = shape[:2] + setting.shadow * shape[3] * reach
        cast = np.array([x, y, shape[3] * length, shape[3] * 0.95, setting.light])
        canvas.paint(cast, BLACK, softness=1 + 0.12 * shape[3], opacity=depth)
        paint_ball(canvas, shape)

    return paint


def blob(rng: Generator, setting: Setting) -> Painter:
    """A colony, a cell, a droplet or a particle: ragged, soft or faint, and merging with others."""
    fill = contrasting(rng, setting.ground)
    fill = setting.ground + (fill - setting.ground) * rng.uniform(0.35, 1)
    roughness, softness = log_uniform(rng, 0.003, 0.05), log_uniform(rng, 0.02, 0.45)
    fringe = rng.uniform(0, 0.05) * (rng.random() < 0.3)
    shade = Shade(dome=rng.normal(0, 0.2), grain=log_uniform(rng, 0.005, 0.15))
    nucleus = fill * np.exp(rng.normal(0, 0.3, 3)) if rng.random() < 0.25 else None
    opacity = rng.choice([1, rng.uniform(0.5, 0.8)], p=[0.7, 0.3])

    def paint(canvas: Canvas, shape: Floats) -> None:
        outline = lumpy(rng, roughness) + fringe * rng.standard_normal(len(ANGLES)).clip(-2, 2)
        edge = 1 + softness * shape[3]
        canvas.paint(shape, fill, shade, boundary=outline, softness=edge, opacity=opacity)
        if nucleus is not None:
            centre = scaled(shape, rng.uniform(0.25, 0.55))
            canvas.paint(centre, nucleus, boundary=lumpy(rng, 0.08), softness=3 + centre[3])
        canvas.label(shape)

    return paint


def bar_end(rng: Generator, setting: Setting) -> Painter:
    """The sheared end of a steel bar, with a length of its ribbed side showing."""
    fill, side = contrasting(rng, setting.ground), colour(rng, 35, 130)
    lean = setting.lean + rng.normal(0, 0.25, 2)
    length, ribs = log_uniform(rng, 1, 7), rng.uniform(0, 0.35) * (rng.random() < 0.7)
    variety, squashed = rng.uniform(0.03, 0.3), rng.uniform(0.01, 0.06)

    def paint(canvas: Canvas, shape: Floats) -> None:
        foot = -lean * length * rng.uniform(0.3, 1) * shape[2]
        steps = min(24, int(np.hypot(*foot) / 2) + 1)
        across = Shade(0.5, np.arctan2(foot[1], foot[0]) + np.pi / 2, grain=0.12)
        for step in range(steps, 0, -1):
            tone = (1 - 0.5 * step / steps) * (1 + ribs * (step % 3 - 1))
            canvas.paint(scaled(shape, 1, foot * step / steps), side * tone, across)
        own = fill * np.exp(rng.normal(0, variety))
        outline = lumpy(rng, squashed) + 0.12 * np.cos(ANGLES + rng.uniform(0, 7)) ** 60
        shade = Shade(rng.normal(0, 0.25), rng.uniform(0, 7), grain=0.12)
        canvas.paint(shape, own, shade, boundary=outline)
        burnish = scaled(shape, 1, rotation(rng.uniform(0, 7))[0] * 1.2 * shape[3])
        canvas.paint(burnish, own * rng.uniform(0.5, 1.5), shade, softness=2, within=shape)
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
        canvas.label(shape)

    return paint
