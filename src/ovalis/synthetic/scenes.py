"""Random scenes of round things among clutter: the main training data of the `round` model."""

import math
from collections.abc import Sequence
from pathlib import Path

import cv2
import numpy as np
from numpy.random import Generator

from ovalis.arrays import Array, Floats, Pixels
from ovalis.geometry import Ellipses
from ovalis.synthetic import clutter, holes, lettering, solids, textures
from ovalis.synthetic.canvas import BLACK, Canvas
from ovalis.synthetic.noise import log_uniform, noise
from ovalis.synthetic.setting import Kind, Setting, metal
from ovalis.synthetic.textures import contrasting

# How often each kind is drawn, among the holes of a part and among loose things.
_HOLES: dict[Kind, float] = {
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
_LOOSE: dict[Kind, float] = {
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


def render_scene(
    rng: Generator, size: int = 256, photographs: Sequence[Pixels] = (), fonts: Sequence[Path] = ()
) -> tuple[Pixels, Ellipses]:
    """A square RGB scene and its rims.

    `photographs`, which hold nothing round, serve as surfaces, and `fonts` are font files for text.
    """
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
    background, layout = canvas.pixels.copy(), rng.random()
    if layout < 0.12:
        _stack(canvas, setting, max(ratio, 0.55), angle)
    elif layout < 0.3:
        _grid(canvas, setting, ratio, angle)
    elif layout < 0.62:
        _scatter(canvas, setting, ratio, angle)
    elif layout < 0.94:
        _spill(canvas, setting, ratio if rng.random() < 0.4 else ratio**0.4, angle)
    _soil(canvas)
    return _expose(canvas, None if layout < 0.12 else background)  # a stack hides its background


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


def _pick_kind(rng: Generator, shares: dict[Kind, float] = _HOLES) -> Kind:
    return list(shares)[rng.choice(len(shares), p=list(shares.values()))]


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


def _scatter(canvas: Canvas, setting: Setting, ratio: float, angle: float) -> None:
    """A few kinds and sizes, and things that are not round, dropped anywhere."""
    rng = canvas.rng
    spacing = rng.choice([1.15, 0.98, 0.65], p=[0.6, 0.22, 0.18])  # apart, touching or overlapping
    own_tilts = rng.random() < 0.25
    placed = np.empty((0, 3))
    radii = [
        log_uniform(rng, _SMALLEST_RADIUS, canvas.width / 4) for _ in range(rng.integers(2, 7))
    ]
    for radius in sorted(radii, reverse=True):
        painter = _pick_kind(rng)(rng, setting)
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


def _spill(canvas: Canvas, setting: Setting, ratio: float, angle: float) -> None:
    """Loose things of one kind: apart, in touching clusters, or deeply overlapping."""
    rng = canvas.rng
    kind = _pick_kind(rng, _LOOSE)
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
            centre = neighbour[:2] + distance * lettering.turn(rng.uniform(0, 7))[0]
        gaps = np.hypot(*(placed[:, :2] - centre).T)
        least = np.maximum(closest * (placed[:, 2] + size), np.abs(placed[:, 2] - size) + size / 2)
        if (gaps >= least).all():
            placed = np.vstack([placed, (*centre, size)])
    # Distances are those on the table, which is seen aslant like the things on it.
    slant = lettering.turn(angle) * (ratio**-0.5, ratio**0.5) @ lettering.turn(-angle)
    centres = (placed[:, :2] - canvas.width / 2) @ slant.T + canvas.width / 2
    painter = kind(rng, setting)
    for (x, y), size in zip(centres, placed[:, 2], strict=True):
        canvas.begin_thing()
        own_ratio = ratio * rng.uniform(1 - variety / 2, 1)
        painter(canvas, _ellipse(x, y, size, own_ratio, angle + rng.normal(0, variety)))
    if rng.random() < 0.15:  # a pen or a wire that lies across them
        x, y = rng.uniform(0, canvas.width, 2)
        clutter.bolt(canvas, x, y, max(2, radius * rng.uniform(0.15, 0.5)), textures.colour(rng))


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
    loose = _pick_kind(rng, _LOOSE)
    kind = _pick_kind(rng, {solids.cut_end: 0.42, solids.bar_end: 0.33, loose: 0.25})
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
