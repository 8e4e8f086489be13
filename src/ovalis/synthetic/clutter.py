"""Things that are not round: polygons, slots, bolts, hooks, scratches, stains and glare."""

import math

import cv2
import numpy as np
from numpy.random import Generator

from ovalis.arrays import Floats
from ovalis.synthetic.canvas import ANGLES, BLACK, WHITE, Canvas, Shade, scaled
from ovalis.synthetic.noise import log_uniform, mottle
from ovalis.synthetic.textures import colour, contrasting, vivid


def polygon(sides: int, phase: float) -> Floats:
    """The boundary of a regular polygon whose corners lie on the ellipse."""
    sector = 2 * np.pi / sides
    return np.asarray(math.cos(sector / 2) / np.cos((ANGLES + phase) % sector - sector / 2))


def rounded_box(aspect: float, roundness: float, phase: float = 0.0) -> Floats:
    """The boundary of a box with half-sides `aspect` and 1; `roundness` 1 makes it a slot."""
    x, y = np.abs(np.cos(ANGLES + phase)) + 1e-9, np.abs(np.sin(ANGLES + phase)) + 1e-9
    square = np.minimum(aspect / x, 1 / y)
    centre_x, centre_y = aspect - roundness, 1 - roundness
    ahead = x * centre_x + y * centre_y
    arc = ahead + np.sqrt((ahead**2 - centre_x**2 - centre_y**2 + roundness**2).clip(0))
    return np.where((square * x > centre_x) & (square * y > centre_y), arc, square)


def lumpy(rng: Generator, roughness: float) -> Floats:
    """A boundary that wanders round the ellipse without changing its best fit."""
    orders = np.arange(3, 12)[:, None]
    waves = np.cos(orders * ANGLES + rng.uniform(0, 7, (9, 1))) * rng.normal(0, 3, (9, 1)) / orders
    return np.asarray((1 + roughness * waves.sum(axis=0)).clip(0.15))


def other_shape(canvas: Canvas, shape: Floats, fill: Floats, shade: Shade) -> None:
    """Something that takes a round object's place and is plainly not one."""
    rng, phase = canvas.rng, canvas.rng.uniform(0, 7)
    canvas.begin_thing()
    kind = rng.random()
    if kind < 0.4:
        sides = rng.choice([3, 4, 4, 5, 6, 6, 6]) if shape[3] > 6.5 else rng.choice([3, 4, 4])
        shape, boundary = scaled(shape, 1.15), polygon(int(sides), phase)
    elif kind < 0.6:
        aspect = rng.uniform(1.6 if shape[3] > 5 else 2.8, 4.5)
        shape, boundary = scaled(shape, 1.3 / aspect**0.6), rounded_box(aspect, 1, phase)
    elif kind < 0.83:
        aspect = rng.choice([1, rng.uniform(1, 3)])
        shape = scaled(shape, 0.9 / aspect**0.6)
        boundary = rounded_box(aspect, rng.uniform(0, 0.45 if shape[3] > 5 else 0.1), phase)
    elif kind < 0.9:
        boundary = 0.75 + rng.uniform(0.2, 0.4) * np.cos(rng.integers(3, 7) * ANGLES + phase)
    else:
        boundary = lumpy(rng, rng.uniform(0.17, 0.3))
    canvas.paint(shape, fill, shade, boundary=boundary)
    if rng.random() < 0.25:
        inner = scaled(shape, rng.uniform(0.6, 0.88))
        canvas.paint(inner, contrasting(rng, fill), shade, boundary=boundary)


def bolt(canvas: Canvas, x: float, y: float, radius: float, fill: Floats) -> None:
    """A bolt lying on its side: a shaded shank, perhaps threaded, and a head."""
    rng = canvas.rng
    canvas.begin_thing()
    angle, length = rng.uniform(0, 2 * np.pi), rng.uniform(2, 8)
    along = np.array([math.cos(angle), math.sin(angle)]) * radius
    shade = Shade(rng.uniform(-0.7, 0.7), angle + np.pi / 2, grain=rng.uniform(0, 0.2))
    shank = np.array([x, y, radius, radius, angle])
    canvas.paint(shank, fill, shade, boundary=rounded_box(length, 0.2))
    if rng.random() < 0.6:
        for step in np.arange(-length, 0, max(0.5, 3 / radius)):
            crest = scaled(shank, 1, along * step) * (1, 1, 0.14, 1.15, 1)
            canvas.paint(crest, fill * 0.6)
    head = rounded_box(rng.uniform(1.2, 2.4), rng.uniform(0, 0.4), np.pi / 2)
    canvas.paint(
        scaled(shank, 0.9, along * length), fill * rng.uniform(0.7, 1.3), shade, boundary=head
    )


def furniture(canvas: Canvas) -> None:
    """A room out of focus, keys or packaging: overlapping boxes with corners of any radius."""
    rng = canvas.rng
    angle = rng.uniform(0, np.pi)
    for size in sorted((log_uniform(rng, 4, 70) for _ in range(rng.integers(5, 30))), reverse=True):
        x, y = rng.uniform(0, (canvas.width, canvas.height))
        frame = np.array([x, y, size, size * rng.uniform(0.5, 1), angle + rng.normal(0, 0.2)])
        aspect = log_uniform(rng, 1, 6)
        outline = rounded_box(aspect, rng.uniform(0, 1 if aspect > 2 else 0.35))
        fill = vivid(rng) if rng.random() < 0.2 else colour(rng)
        shade = Shade(rng.normal(0, 0.1), rng.uniform(0, 7), grain=rng.uniform(0, 0.08))
        canvas.paint(frame, fill, shade, boundary=outline, softness=rng.uniform(1, 2.9))


def hooks(canvas: Canvas, ink: Floats) -> None:
    """Handwriting, wire and the coils of a notebook: curves that loop but close no circle."""
    rng, mask = canvas.rng, canvas.blank_mask()
    thickness = int(log_uniform(rng, 1, 7))
    for _ in range(rng.integers(1, 7)):
        steps = np.linspace(0, rng.uniform(3, 40), 120)
        size = thickness * log_uniform(rng, 2, 12)
        path = rng.uniform(0.25, 0.7) * steps + 0j
        for rate in (1, rng.uniform(0.3, 0.8), rng.uniform(1.3, 2)):
            path += rng.normal(0, 0.6) * np.cos(rate * steps + rng.uniform(0, 7))
            path += 1j * rng.normal(0, 0.8) * np.sin(rate * steps + rng.uniform(0, 7))
        path = (path - path.mean()) * size * np.exp(1j * rng.uniform(0, 7))
        points = np.column_stack([path.real, path.imag]) + rng.uniform(0, mask.shape[::-1])
        cv2.polylines(mask, [(points * 16).astype(np.int32)], False, 255, thickness, cv2.LINE_AA, 4)
    canvas.stencil(mask, ink, rng.uniform(0.5, 1))


def scratches(canvas: Canvas, count: int) -> None:
    """Thin lines, straight or bent."""
    rng, mask = canvas.rng, canvas.blank_mask()
    steps = np.linspace(-1, 1, 12)
    for _ in range(count):
        length, bend = log_uniform(rng, 4, 150), rng.choice([0, rng.normal(0, 0.3)])
        path = (steps + 1j * bend * steps**2) * length * np.exp(1j * rng.uniform(0, 7))
        points = np.column_stack([path.real, path.imag]) + rng.uniform(0, mask.shape[::-1])
        strength, thickness = int(rng.uniform(60, 255)), int(rng.choice([1, 1, 1, 2, 3]))
        curve = [(points * 16).astype(np.int32)]
        cv2.polylines(mask, curve, False, strength, thickness, cv2.LINE_AA, 4)
    canvas.stencil(mask, WHITE if rng.random() < 0.65 else BLACK, rng.uniform(0.3, 0.95))


def tracks(canvas: Canvas, ink: Floats) -> None:
    """Circuit tracks or wires: bent lines with round ends."""
    rng, mask = canvas.rng, canvas.blank_mask()
    outlined, thickness = rng.random() < 0.35, int(log_uniform(rng, 1, 12))
    for _ in range(rng.integers(3, 22)):
        headings = np.cumsum(rng.integers(-2, 3, 5)) * np.pi / 4
        path = np.cumsum(np.exp(1j * headings) * rng.uniform(2, 9, 5) * (thickness + 3))
        points = np.column_stack([path.real, path.imag]) + rng.uniform(0, mask.shape[::-1])
        line = [points.astype(np.int32)]
        cv2.polylines(mask, line, False, 255, thickness + 4 * outlined, cv2.LINE_AA)
        if outlined:
            cv2.polylines(mask, line, False, 0, thickness, cv2.LINE_AA)
    canvas.stencil(mask, ink)


def stains(canvas: Canvas) -> None:
    """Irregular patches of one colour."""
    rng = canvas.rng
    field = mottle(rng, canvas.height, canvas.width)
    mask = ((field - rng.uniform(0.6, 2)) * log_uniform(rng, 150, 900)).clip(0, 255)
    canvas.stencil(mask, colour(rng), rng.uniform(0.3, 0.9))


def smudges(canvas: Canvas) -> None:
    """Glare and soft shadow: round, perhaps, but with no edge."""
    rng = canvas.rng
    for _ in range(rng.integers(1, 5)):
        radius = log_uniform(rng, 4, 70)
        x, y = rng.uniform(0, (canvas.width, canvas.height))
        spot = np.array([x, y, radius, radius * rng.uniform(0.3, 1), rng.uniform(0, 4)])
        fill = WHITE * rng.uniform(0.9, 1.1) if rng.random() < 0.65 else BLACK
        softness, opacity = spot[3] * rng.uniform(1, 2.2) + 2, rng.uniform(0.3, 1)
        boundary = lumpy(rng, rng.uniform(0, 0.1))
        canvas.paint(spot, fill, boundary=boundary, softness=softness, opacity=opacity)


def specks(canvas: Canvas) -> None:
    """Dust: smaller than anything that is counted."""
    rng = canvas.rng
    fill = WHITE if rng.random() < 0.5 else BLACK
    for x, y in rng.uniform(0, (canvas.width, canvas.height), (rng.integers(3, 40), 2)):
        speck = np.array([x, y, rng.uniform(0.5, 2), rng.uniform(0.4, 1.1), rng.uniform(0, 4)])
        canvas.paint(speck, fill, opacity=rng.uniform(0.3, 0.8))


def spatter(canvas: Canvas, ground: Floats) -> None:
    """Stains, crumbs and chipped paint: plain to see and about as wide as long, but not round."""
    rng = canvas.rng
    fill = contrasting(rng, ground)
    for x, y in rng.uniform(0, (canvas.width, canvas.height), (int(log_uniform(rng, 1, 25)), 2)):
        size = log_uniform(rng, 3, 16)
        spot = np.array([x, y, size, size * rng.uniform(0.4, 0.9), rng.uniform(0, 4)])
        boundary, softness = lumpy(rng, rng.uniform(0.11, 0.25)), rng.uniform(1, 2 + size / 2)
        shade, opacity = Shade(grain=rng.uniform(0, 0.3)), rng.uniform(0.15, 0.8)
        canvas.paint(spot, fill, shade, boundary=boundary, softness=softness, opacity=opacity)


def flecks(canvas: Canvas) -> None:
    """Chips, pits and sparkles: as large as the smallest holes, but ragged and faint."""
    rng = canvas.rng
    fill = WHITE if rng.random() < 0.6 else BLACK
    for x, y in rng.uniform(0, (canvas.width, canvas.height), (rng.integers(3, 25), 2)):
        size = log_uniform(rng, 1.5, 5)
        fleck = np.array([x, y, size, size * rng.uniform(0.35, 0.8), rng.uniform(0, 4)])
        boundary, softness = lumpy(rng, rng.uniform(0.12, 0.3)), rng.uniform(1.5, 4)
        canvas.paint(
            fleck, fill, boundary=boundary, softness=softness, opacity=rng.uniform(0.15, 0.6)
        )
