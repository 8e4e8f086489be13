"""What lies on sawn wood and is no knot: bark, ink, crayon, holes, nails and labels.

Each function draws on a decal. The ranges are empirical, and wide on purpose.
"""

from collections.abc import Sequence
from pathlib import Path

import cv2
import numpy as np
from numpy.random import Generator

from ovalis.arrays import Array, Floats
from ovalis.geometry.gaussian import rotation
from ovalis.synthetic import lettering, textures
from ovalis.synthetic.canvas import Canvas
from ovalis.synthetic.decal import Decal
from ovalis.synthetic.noise import log_uniform, mottle, noise

_INKS = np.array(
    [(22, 22, 26), (30, 40, 120), (170, 30, 35), (25, 95, 55), (80, 35, 110), (70, 70, 75)], float
)
_INK_SHARES = (0.45, 0.17, 0.15, 0.08, 0.05, 0.1)
_BARKS = np.array([(1, 0.68, 0.46), (1, 0.58, 0.38), (1, 0.88, 0.74), (1, 0.8, 0.55)])
_RUST = np.array([0.7, 0.48, 0.3])
_IRON_STAIN = np.array([0.42, 0.45, 0.52])


def drill_hole(decal: Decal) -> None:
    """A round hole with a sharp rim: deep, shallow or through; perhaps countersunk or splintered."""
    rng = decal.rng
    light = rotation(rng.uniform(0, 2 * np.pi))[:, 0]
    slope = decal.x * float(light[0]) + decal.y * float(light[1])
    if rng.random() < 0.25:
        sunk = decal.within(decal.distance, rng.uniform(1.15, 1.45))
        decal.stain(sunk, (rng.uniform(0.7, 1.05) + rng.uniform(0.05, 0.25) * slope)[..., None])
    if rng.random() < 0.3:
        torn = decal.within(decal.distance + 0.2 * decal.noise(0.15, 0.8), 1.05)
        decal.stain(torn, rng.uniform(0.75, 1.2))
    mouth = decal.within(decal.distance, softness=rng.uniform(0.8, 1.8))
    wall = rng.uniform(0.2, 0.75) * (1 + rng.uniform(0, 0.5) * slope)
    decal.stain(mouth, wall[..., None] * np.array([1, 0.93, 0.85]) ** rng.uniform(0, 2))
    offset = light * rng.choice([0, rng.uniform(0, 0.6)], p=[0.3, 0.7])
    depths = decal.distance_from(offset)
    floor = mouth * decal.within(depths, rng.uniform(0.75, 1.15), log_uniform(rng, 1, 4))
    kind = rng.random()
    if kind < 0.75:
        decal.cover(floor, rng.uniform(0, 50) * np.exp(rng.normal(0, 0.1, 3)))
    elif kind < 0.87:
        decal.cover(floor, textures.colour(rng, 60, 250))
    else:
        decal.stain(floor, rng.uniform(1.1, 1.5))


def nail(decal: Decal) -> None:
    """A nail's or a screw's head, or the hole that it left, perhaps in a stain of rust or iron."""
    rng = decal.rng
    size = rng.uniform(0.45, 1)
    if rng.random() < 0.5:
        spread = np.exp(-((decal.x / size) ** 2 * 0.8 + decal.y**2 * 1.2))
        decal.stain(spread * rng.uniform(0.3, 1), _RUST if rng.random() < 0.3 else _IRON_STAIN)
    if rng.random() < 0.35:
        decal.cover(decal.within(decal.distance, 0.7 * size), np.full(3, rng.uniform(0, 35)))
        return
    light = rotation(rng.uniform(0, 2 * np.pi))
    along, across = (decal.x * float(x) + decal.y * float(y) for x, y in light)
    decal.stain(decal.within(decal.distance_from(-0.15 * light[0]), size, 2), 0.45)
    metal = log_uniform(rng, 35, 210) * np.exp(rng.normal(0, 0.04, 3))
    shade = 1 + rng.uniform(0, 0.5) * along + 0.08 * decal.noise(0.2)
    decal.cover(decal.within(decal.distance, size), shade[..., None] * metal)
    if rng.random() < 0.5:
        slot = np.abs(along) if rng.random() < 0.3 else np.minimum(np.abs(along), np.abs(across))
        decal.stain(decal.within(slot, 0.14 * size) * decal.within(decal.distance, 0.7 * size), 0.3)


def stamp(decal: Decal, fonts: Sequence[Path]) -> None:
    """A grade stamp: lines of text or a large character, perhaps in a ring, an oval or a box."""
    rng = decal.rng
    mask = _text(decal, fonts, int(rng.integers(1, 4)))
    if rng.random() < 0.6:
        tall = decal.y / rng.choice([1, rng.uniform(0.55, 1)])
        is_box = rng.random() < 0.3
        outline = np.maximum(np.abs(decal.x), np.abs(tall)) if is_box else np.hypot(decal.x, tall)
        if rng.random() < 0.2:  # pale letters on a solid ground
            mask = decal.within(outline) * (1 - mask)
        else:
            frame = decal.within(np.abs(outline - 1), rng.uniform(0.03, 0.09))
            mask = np.maximum(mask * decal.within(outline), frame)
    _ink(decal, mask)


def dab(decal: Decal) -> None:
    """A dot of ink or paint, a blot or a spray mark."""
    rng = decal.rng
    rough = rng.uniform(0, 0.2) * decal.noise(rng.uniform(0.15, 0.8))
    softness = rng.choice([1, 1.5, 0.6 * decal.radius + 1])
    _ink(decal, decal.within(decal.distance + rough, softness=softness))


def scribble(decal: Decal) -> None:
    """Crayon, pencil or marker: a loop, a cross or a wandering line."""
    rng, mask = decal.rng, np.zeros((decal.side, decal.side), np.uint8)
    kind = rng.random()
    if kind < 0.35:
        turns = np.linspace(0, rng.uniform(5, 13), 40)
        loop = np.column_stack([np.cos(turns), rng.uniform(0.5, 1) * np.sin(turns)])
        strokes = [loop * (0.9 + 0.08 * noise(rng, 40, 2, 1, 12))]
    elif kind < 0.65:
        strokes = list(rng.uniform(-1.1, 1.1, (rng.integers(1, 5), 2, 2)))
    else:
        strokes = [(0.55 * noise(rng, 60, 2, 1, rng.uniform(5, 20))).clip(-1.2, 1.2)]
    points = [
        ((stroke * decal.radius + decal.side // 2) * 16).astype(np.int32) for stroke in strokes
    ]
    thickness = round(log_uniform(rng, 1, 2 + decal.radius / 3))
    cv2.polylines(mask, points, False, 255, thickness, cv2.LINE_AA, 4)
    _ink(decal, mask.astype(np.float32) / 255)


def label(decal: Decal, fonts: Sequence[Path]) -> None:
    """A round or oblong sticker, with print or a bar code."""
    rng = decal.rng
    oblong = np.maximum(np.abs(decal.x), np.abs(decal.y) / rng.uniform(0.35, 0.9))
    outline = decal.distance if rng.random() < 0.35 else oblong
    paper = textures.vivid(rng) if rng.random() < 0.4 else textures.colour(rng, 190, 255)
    decal.cover(decal.within(outline), paper)
    if rng.random() < 0.4:
        printed = (decal.noise(0.04, 100) > 0).astype(np.float32)
    else:
        printed = _text(decal, fonts, int(rng.integers(1, 4)))
    decal.cover(printed * decal.within(outline, 0.85), _ink_colour(rng))


def bark_patch(decal: Decal) -> None:
    """Bark that was left on the wood or has grown into it: ragged, and drawn out along y."""
    rng = decal.rng
    width = rng.uniform(0.15, 0.75)
    sway = decal.x + 0.1 * decal.noise(100, 0.6)
    ragged = 0.2 * decal.noise(0.5 * width, 0.6) + 0.13 * decal.noise(0.08, 0.25)
    power = rng.uniform(1, 2.5)  # from pointed ends to blunt ones
    outline = np.abs(sway / width) ** power + np.abs(decal.y) ** power + ragged
    if rng.random() < 0.4:
        decal.stain(decal.within(outline, 1.2, 0.5 * decal.radius), _RUST ** rng.uniform(0.2, 0.8))
    decal.cover(decal.within(outline, softness=2), bark(rng, decal.side, decal.side))


def bark(rng: Generator, height: int, width: int) -> Array:
    """(H, W, 3) bark in flakes and furrows that run along y."""
    grain = log_uniform(rng, 2, 12)
    ridges = noise(rng, height, width, grain, grain * rng.uniform(1, 5))
    furrows = np.exp(-((ridges / rng.uniform(0.15, 0.5)) ** 2))
    shade = np.exp(rng.uniform(0.05, 0.35) * mottle(rng, height, width))
    shade *= log_uniform(rng, 35, 150) * (1 - rng.uniform(0, 0.75) * furrows)
    first, second = _BARKS[rng.integers(len(_BARKS), size=2)].astype(np.float32)
    flakes = noise(rng, height, width, 2 * grain, 4 * grain).clip(0, 1)[..., None]
    return np.asarray(shade[..., None] * (first + flakes * (1.3 * second - first)))


def wane(rng: Generator, height: int, deepest: int) -> Array:
    """An (H, `deepest`) mask of the bark along a board's left edge, in a strip or in islands."""
    depth = rng.uniform(0, 0.6) + 0.3 * noise(rng, height, 1, 1, log_uniform(rng, 20, 150))
    ragged = rng.uniform(0, 0.1) * noise(rng, height, deepest, 4, 8)
    inside = (depth + ragged).clip(None, 0.95) * deepest - np.arange(deepest)
    return np.asarray((inside / 1.5).clip(0, 1))


def _text(decal: Decal, fonts: Sequence[Path], lines: int) -> Array:
    """A mask of lines of text that fill the decal's middle."""
    rng = decal.rng
    canvas = Canvas(np.zeros_like(decal.add), rng)
    font = fonts[int(rng.integers(len(fonts)))] if fonts else None
    style = lettering.Style(font, np.ones(3), opacity=1, relief=0, light=0)
    em = decal.radius * rng.uniform(1.2, 1.8) / lines
    for line in range(lines):
        word = lettering.random_word(rng, 3 * lines)[int(lines == 1) :]
        centre = decal.side / 2 + np.array([0, em * (line - (lines - 1) / 2)])
        widest = rng.uniform(1.5, 2.6) * decal.radius / em
        lettering.write(canvas, word, style, centre, np.eye(2) * em, widest)
    bleed = int(rng.integers(1, 3 + int(em // 15)))
    return cv2.dilate(canvas.pixels[..., 0], np.ones((bleed, bleed), np.uint8))


def _ink_colour(rng: Generator) -> Floats:
    if rng.random() < 0.15:
        return textures.vivid(rng)
    return np.asarray(rng.choice(_INKS, p=_INK_SHARES) * np.exp(rng.normal(0, 0.2, 3)).clip(0, 1.4))


def _ink(decal: Decal, mask: Array) -> None:
    """Ink takes unevenly on rough wood."""
    rng = decal.rng
    gaps = decal.noise(log_uniform(rng, 0.02, 0.15)) + 0.7 * decal.noise(0.8)
    taken = (1 - rng.choice([0, rng.uniform(0, 0.6)]) * gaps).clip(0, 1)
    decal.cover(mask * taken * rng.uniform(0.5, 1), _ink_colour(rng))
