"""Random scenes of round things among clutter: the main training data of the `round` model."""

import math
from collections.abc import Sequence

import cv2
import numpy as np
from numpy.random import Generator

from ovalis.arrays import Floats, Pixels
from ovalis.geometry import Ellipses
from ovalis.synthetic import clutter, objects, textures
from ovalis.synthetic.canvas import Canvas
from ovalis.synthetic.objects import Kind, Setting
from ovalis.synthetic.textures import contrasting, log_uniform

_KINDS: dict[Kind, float] = {
    objects.dot: 0.14,
    objects.drilled_hole: 0.24,
    objects.concentric: 0.2,
    objects.pad: 0.08,
    objects.washer: 0.09,
    objects.coin: 0.11,
    objects.ball: 0.05,
    objects.thin_ring: 0.09,
}
_RADIUS = (2.3, 55.0)


def render_scene(
    rng: Generator, size: int = 256, photographs: Sequence[Pixels] = ()
) -> tuple[Pixels, Ellipses]:
    """A square RGB scene and its rims. `photographs`, which hold nothing round, serve as surfaces."""
    background, ground = textures.surface(rng, size, size, photographs)
    canvas = Canvas(background, rng)
    if rng.random() < 0.4:
        ground = _lay_part(canvas, ground, photographs)
    ratio = rng.uniform(0.92, 1) if rng.random() < 0.5 else 0.28 + 0.67 * rng.random() ** 0.75
    angle = rng.uniform(0, np.pi)
    lean = np.array([-math.sin(angle), math.cos(angle)]) * math.sqrt(1 - ratio**2)
    setting = Setting(ground, rng.uniform(0, 2 * np.pi), lean * rng.choice([-1, 1]))

    _mark_surface(canvas, ground)
    layout = rng.random()
    if layout < 0.17:
        _stack(canvas, setting, max(ratio, 0.65), angle)
    elif layout < 0.42:
        _grid(canvas, setting, ratio, angle)
    elif layout < 0.96:
        _scatter(canvas, setting, ratio, angle)
    _soil(canvas)

    if rng.random() < 0.6:
        light = np.exp(
            textures.noise(rng, size, size, log_uniform(rng, 60, 300)) * rng.uniform(0, 0.35)
        )
        canvas.pixels *= cv2.merge([light] * 3)
    noise_level = log_uniform(rng, 0.5, 9)
    blur = log_uniform(rng, 0.3, 1.45)
    canvas.pixels = cv2.GaussianBlur(canvas.pixels, (0, 0), blur)
    truth = canvas.truth(least_contrast=7 + noise_level)
    quality = int(rng.uniform(30, 95)) if rng.random() < 0.5 else None
    return textures.photograph(canvas.pixels, rng, 0, noise_level, quality), truth


def _pick_kind(rng: Generator) -> Kind:
    return list(_KINDS)[rng.choice(len(_KINDS), p=list(_KINDS.values()))]


def _ellipse(x: float, y: float, radius: float, ratio: float, angle: float) -> Floats:
    return np.array([x, y, radius / math.sqrt(ratio), radius * math.sqrt(ratio), angle])


def _lay_part(canvas: Canvas, table: Floats, photographs: Sequence[Pixels]) -> Floats:
    """Cover most of the table with a part of another surface; return the part's colour."""
    rng, mask = canvas.rng, canvas.blank_mask()
    part, ground = textures.surface(rng, canvas.height, canvas.width, photographs)
    turns = np.sort(rng.uniform(0, 2 * np.pi, rng.integers(5, 12)))
    reach = rng.uniform(0.35, 1.2, (len(turns), 1)) * canvas.width
    corners = np.column_stack([np.cos(turns), np.sin(turns)]) * reach + canvas.width / 2
    cv2.fillPoly(mask, [corners.astype(np.int32)], 255, cv2.LINE_AA)
    canvas.stencil(
        np.roll(mask, rng.integers(-5, 6, 2), (0, 1)), clutter.BLACK, rng.uniform(0, 0.6)
    )
    canvas.stencil(mask, part)
    return ground if mask.mean() > 110 else table


def _mark_surface(canvas: Canvas, ground: Floats) -> None:
    rng = canvas.rng
    if rng.random() < 0.15:
        clutter.stains(canvas)
    if rng.random() < 0.17:
        clutter.tracks(canvas, contrasting(rng, ground) if rng.random() < 0.6 else ground * 1.3)
    if rng.random() < 0.4:
        clutter.lettering(canvas, contrasting(rng, ground))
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


def _scatter(canvas: Canvas, setting: Setting, ratio: float, angle: float) -> None:
    """A few kinds and sizes, and things that are not round, dropped anywhere."""
    rng = canvas.rng
    spacing = rng.choice([1.15, 0.98, 0.65], p=[0.6, 0.22, 0.18])  # apart, touching or overlapping
    own_tilts = rng.random() < 0.25
    placed = np.empty((0, 3))
    for radius in sorted(
        (log_uniform(rng, *_RADIUS) for _ in range(rng.integers(2, 7))), reverse=True
    ):
        painter = _pick_kind(rng)(rng, setting)
        is_round, jitter = rng.random() < 0.72, rng.choice([0.02, 0.25])
        fill, shade = contrasting(rng, setting.ground), objects.metal(rng, setting)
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


def _grid(canvas: Canvas, setting: Setting, ratio: float, angle: float) -> None:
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
    usual, odd = _pick_kind(rng)(rng, setting), _pick_kind(rng)(rng, setting)
    odd_share, other_share = rng.choice([0, 0.15]), rng.choice([0, 0.12, 1], p=[0.65, 0.25, 0.1])
    fill = contrasting(rng, setting.ground)
    for point in points + canvas.width / 2 * (1 + 1j):
        shape = _ellipse(point.real, point.imag, radius, ratio, angle)
        canvas.begin_thing()
        if rng.random() < other_share:
            canvas.paint(shape, fill, boundary=0.85 * clutter.rounded_box(1, 0.15, angle))
        else:
            (odd if rng.random() < odd_share else usual)(canvas, shape)


def _stack(canvas: Canvas, setting: Setting, ratio: float, angle: float) -> None:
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
    painter = (objects.cut_end if rng.random() < 0.75 else _pick_kind(rng))(rng, setting)
    for x, y, size in rng.permutation(discs):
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
