"""Ways to lay objects out in a scene.

Each takes the scene's slant as the `ratio` of a circle's axes and the `angle` of its longer one.
"""

import math

import cv2
import numpy as np
from numpy.random import Generator

from ovalis.arrays import Floats
from ovalis.geometry.gaussian import rotation
from ovalis.synthetic import clutter, holes, solids, textures
from ovalis.synthetic.canvas import Canvas, scaled
from ovalis.synthetic.noise import log_uniform
from ovalis.synthetic.setting import Kind, Setting, metal
from ovalis.synthetic.textures import contrasting

# How often each kind is drawn, among the holes of a part and among loose things.
HOLES: dict[Kind, float] = {
    holes.dot: 0.15,
    holes.drilled_hole: 0.26,
    holes.concentric: 0.2,
    holes.pad: 0.07,
    holes.thin_ring: 0.09,
    solids.washer: 0.09,
    solids.screw_head: 0.05,
    solids.flange: 0.04,
    solids.ball: 0.03,
    solids.printed_disc: 0.02,
}
LOOSE: dict[Kind, float] = {
    solids.coin: 0.23,
    solids.printed_disc: 0.16,
    solids.ball: 0.24,
    solids.blob: 0.16,
    solids.flange: 0.06,
    solids.washer: 0.05,
    holes.dot: 0.06,
    holes.thin_ring: 0.04,
}
_WITH_DETAIL = (solids.coin, solids.printed_disc, solids.flange)
_SMALLEST_RADIUS = 2.3  # px


def pick_kind(rng: Generator, shares: dict[Kind, float] = HOLES) -> Kind:
    """A kind of object, drawn by its share."""
    return list(shares)[rng.choice(len(shares), p=list(shares.values()))]


def _ellipse(x: float, y: float, radius: float, ratio: float, angle: float) -> Floats:
    return np.array([x, y, radius / math.sqrt(ratio), radius * math.sqrt(ratio), angle])


def scatter(canvas: Canvas, setting: Setting, ratio: float, angle: float) -> None:
    """A few kinds and sizes, and things that are not round, dropped anywhere."""
    rng = canvas.rng
    spacing = rng.choice([1.15, 0.98, 0.65], p=[0.6, 0.22, 0.18])  # apart, touching or overlapping
    own_tilts = rng.random() < 0.25
    placed = np.empty((0, 3))
    radii = [
        log_uniform(rng, _SMALLEST_RADIUS, canvas.width / 4) for _ in range(rng.integers(2, 7))
    ]
    for radius in sorted(radii, reverse=True):
        painter = pick_kind(rng)(rng, setting)
        canvas.begin_kind()
        is_round, jitter = rng.random() < 0.72, rng.choice([0.02, 0.25])
        fill, shade = contrasting(rng, setting.ground), metal(rng, setting)
        for _ in range(rng.integers(2, 4 + int(60 / radius**0.7))):
            x, y = rng.uniform(-0.3 * radius, canvas.width + 0.3 * radius, 2)
            tilt = (rng.uniform(0.35, 1), rng.uniform(0, 4)) if own_tilts else (ratio, angle)
            shape = _ellipse(x, y, max(2.1, radius * math.exp(rng.normal(0, jitter))), *tilt)
            reach = (2 * shape[2] + shape[3]) / 3
            gaps = np.hypot(placed[:, 0] - x, placed[:, 1] - y)
            # A much smaller object may lie wholly on a larger one, as a flange's holes do.
            upon = (gaps < 0.8 * placed[:, 2] - reach) & (reach < 0.25 * placed[:, 2])
            if ((gaps < spacing * (placed[:, 2] + reach)) & ~upon).any():
                continue
            placed = np.vstack([placed, (x, y, reach)])
            if is_round:
                canvas.begin_thing()
                painter(canvas, shape)
            elif rng.random() < 0.12:
                clutter.bolt(canvas, x, y, max(2, radius / 3), fill)
            else:
                clutter.other_shape(canvas, shape * (1, 1, 1.15, 1.15, 1), fill, shade)


def spill(
    canvas: Canvas, setting: Setting, ratio: float, angle: float, kinds: dict[Kind, float] = LOOSE
) -> None:
    """Loose things of one kind: apart, in touching clusters, or deeply overlapping."""
    rng = canvas.rng
    kind = pick_kind(rng, kinds)
    smallest, largest = (12, 0.5) if kind in _WITH_DETAIL else (3.5, 0.22)
    radius = log_uniform(rng, smallest, largest * canvas.width)
    variety = rng.choice([0.02, 0.12, 0.35])
    closest = rng.choice([1.0, 0.75, 0.42])  # the least distance, over the sum of two radii
    clustered = rng.uniform(0.3, 0.9) if closest < 1 else rng.choice([0, 0.7])
    placed = np.empty((0, 3))
    for _ in range(min(70, int(1.5 + rng.uniform(0.03, 0.3) * (canvas.width / radius) ** 1.7))):
        size = max(_SMALLEST_RADIUS, radius * math.exp(rng.normal(0, variety)))
        centre = rng.uniform(0.03, 0.97, 2) * canvas.width
        if len(placed) and rng.random() < clustered:
            neighbour = placed[rng.integers(len(placed))]
            distance = (neighbour[2] + size) * rng.uniform(closest, 1.02)
            centre = neighbour[:2] + distance * rotation(rng.uniform(0, 7))[0]
        gaps = np.hypot(*(placed[:, :2] - centre).T)
        least = np.maximum(closest * (placed[:, 2] + size), np.abs(placed[:, 2] - size) + size / 2)
        if (gaps >= least).all():
            placed = np.vstack([placed, (*centre, size)])
    # Distances are those on the table, which is seen aslant like the things on it.
    slant = rotation(angle) * (ratio**-0.5, ratio**0.5) @ rotation(-angle)
    centres = (placed[:, :2] - canvas.width / 2) @ slant.T + canvas.width / 2
    painter = kind(rng, setting)
    canvas.begin_kind()
    for (x, y), size in zip(centres, placed[:, 2], strict=True):
        canvas.begin_thing()
        own_ratio = ratio * rng.uniform(1 - variety / 2, 1)
        painter(canvas, _ellipse(x, y, size, own_ratio, angle + rng.normal(0, variety)))
    if rng.random() < 0.15:  # a pen or a wire that lies across them
        x, y = rng.uniform(0, canvas.width, 2)
        clutter.bolt(canvas, x, y, max(2, radius * rng.uniform(0.15, 0.5)), textures.colour(rng))


def assortment(canvas: Canvas, setting: Setting, ratio: float, angle: float) -> None:
    """Two or three sorts, a few of each, that differ in their look, their size or both."""
    rng = canvas.rng
    radius = log_uniform(rng, 4, canvas.width / 8)
    painter = pick_kind(rng, HOLES if rng.random() < 0.6 else LOOSE)(rng, setting)
    placed = np.empty((0, 3))
    for _ in range(rng.integers(2, 4)):
        canvas.begin_kind()
        for _ in range(int(log_uniform(rng, 1, 14))):
            x, y = rng.uniform(0.04, 0.96, 2) * canvas.width
            shape = _ellipse(x, y, radius * math.exp(rng.normal(0, 0.015)), ratio, angle)
            if (np.hypot(*(placed[:, :2] - (x, y)).T) > 1.1 * (placed[:, 2] + shape[2])).all():
                placed = np.vstack([placed, shape[:3]])
                canvas.begin_thing()
                painter(canvas, shape)
        change = rng.choice(["look", "size", "both"], p=[0.4, 0.35, 0.25])
        if change != "size":
            painter = pick_kind(rng, HOLES if rng.random() < 0.6 else LOOSE)(rng, setting)
        if change != "look":
            factor = log_uniform(rng, 1.3, 4)
            radius *= factor if radius < log_uniform(rng, 3 * factor, 30) else 1 / factor


def rows_of_ellipses(canvas: Canvas, setting: Setting, ratio: float, angle: float) -> None:
    """Flat shapes side by side, in one tone or a few: long and parallel, or round and merged."""
    rng = canvas.rng
    for _ in range(rng.integers(1, 4)):
        canvas.begin_kind()
        merged = rng.random() < 0.65
        ratio = rng.uniform(0.85, 1) if merged else rng.uniform(0.24, 0.5)
        x, y = rng.uniform(0.2, 0.8, 2) * canvas.width
        shape = _ellipse(x, y, log_uniform(rng, 7, 40), ratio, 0)
        shape[4] = rng.uniform(0, np.pi)
        painters = [holes.dot(rng, setting) for _ in range(rng.choice([1, 1, 2]))]
        for place in range(rng.integers(2, 5)):
            canvas.begin_thing()
            painters[place % len(painters)](canvas, shape)
            step = shape[3] * (rng.uniform(0.85, 1.7) if merged else rng.uniform(2, 3))
            heading = shape[4] + np.pi / 2 + rng.normal(0, 0.4 if merged else 0.1)
            shape = scaled(shape, 1, step * rotation(heading)[:, 0])


def grid(canvas: Canvas, setting: Setting, ratio: float, angle: float) -> None:
    """One kind in rows, as on a perforated sheet, a circuit board or a target."""
    rng = canvas.rng
    radius = log_uniform(rng, 2.5, 36)
    pitch = max(radius * (2.03 + log_uniform(rng, 0.08, 5)), 9)
    count = int(canvas.width / pitch / math.sqrt(ratio) * 0.75) + 1
    column, row = np.mgrid[-count : count + 1, -count : count + 1].reshape(2, -1)
    lattice = column + row * (np.exp(1j * np.pi / 3) if rng.random() < 0.25 else 1j)
    lattice = lattice[np.abs(row - rng.integers(-1, 2)) <= rng.choice([0, 1, 3, 7])]
    flat = (lattice + rng.random()) * pitch * np.exp(1j * rng.choice([-angle, rng.uniform(0, 7)]))
    points = (flat.real / math.sqrt(ratio) + 1j * flat.imag * math.sqrt(ratio)) * np.exp(1j * angle)
    points = points[np.maximum(abs(points.real), abs(points.imag)) < canvas.width / 2 + radius]
    usual, odd = pick_kind(rng)(rng, setting), pick_kind(rng)(rng, setting)
    odd_share, other_share = rng.choice([0, 0.15]), rng.choice([0, 0.12, 1], p=[0.65, 0.25, 0.1])
    fill = contrasting(rng, setting.ground)
    for point in points + canvas.width / 2 * (1 + 1j):
        shape = _ellipse(point.real, point.imag, radius, ratio, angle)
        canvas.begin_thing()
        if rng.random() < other_share:
            canvas.paint(shape, fill, boundary=0.85 * clutter.rounded_box(1, 0.15, angle))
        else:
            canvas.kind = int(rng.random() < odd_share)
            (odd if canvas.kind else usual)(canvas, shape)


def stack(canvas: Canvas, setting: Setting, ratio: float, angle: float) -> None:
    """A tight heap with dark gaps, which are not holes."""
    rng = canvas.rng
    radius, variety = log_uniform(rng, 5, 36), rng.choice([0.02, 0.1, 0.3])
    discs = _pack(rng, canvas.width, radius, variety)
    gap = textures.colour(rng, 3, 60)
    if rng.random() < 0.85:
        mask = canvas.blank_mask()
        for x, y, size in discs.round().astype(int).tolist():
            cv2.circle(mask, (x, y), int(size * 1.4), 255, -1)
        canvas.stencil(cv2.blur(mask, (5, 5)), gap, rng.uniform(0.75, 1))
        setting = Setting(gap, setting.light, setting.lean)
    loose = pick_kind(rng, LOOSE)
    kind = pick_kind(rng, {solids.cut_end: 0.42, solids.bar_end: 0.33, loose: 0.25})
    painter = kind(rng, setting)
    # Those whose sides would hide their neighbours' ends lie mostly behind them.
    depth = -discs[:, :2] @ setting.lean + rng.normal(0, 0.5 * radius, len(discs))
    for x, y, size in discs[np.argsort(depth)]:
        canvas.begin_thing()
        own_ratio = ratio * rng.uniform(1 - variety, 1)
        painter(
            canvas, _ellipse(x, y, size * own_ratio**0.25, own_ratio, angle + rng.normal(0, 0.3))
        )


def _pack(rng: Generator, side: int, radius: float, variety: float) -> Floats:
    """(N, 3) x, y and radius of discs pushed apart until they just touch."""
    span = min(side + 2 * radius, radius * rng.uniform(12, 26))
    count = max(3, int(0.8 * span**2 / (np.pi * radius**2 * math.exp(2 * variety**2))))
    sizes = (radius * np.exp(rng.normal(0, variety, count))).astype(np.float32)
    at = (rng.uniform(0, span, count) + 1j * rng.uniform(0, span, count)).astype(np.complex64)
    touching = sizes + sizes[:, None]
    for _ in range(22):
        apart = at[:, None] - at
        at += (apart * (touching / (np.abs(apart) + 1e-3) - 1).clip(0)).sum(axis=1) * 0.55
    offset = rng.uniform(-radius, side + radius - span + 1e-6, 2)
    return np.column_stack([at.real + offset[0], at.imag + offset[1], sizes])
