"""A float RGB image on which shaded, anti-aliased shapes are painted and their truth is kept."""

import math
from collections.abc import Sequence
from pathlib import Path
from typing import NamedTuple

import cv2
import numpy as np
from numpy.random import Generator

from ovalis.arrays import Array, Floats
from ovalis.geometry import Ellipses
from ovalis.geometry.outline import outline_points
from ovalis.jit import kernel
from ovalis.synthetic.noise import mottle

ANGLES = np.linspace(-np.pi, np.pi, 181)
"""Where a `boundary` table gives a shape's radius, as a share of its ellipse's."""
BLACK, WHITE = np.zeros(3), np.full(3, 270.0)
_ROUND = np.ones(1)
_EVERYWHERE = np.array([0.0, 0.0, 1e6, 1e6, 0.0])
_GRAIN = 128


class Shade(NamedTuple):
    """How brightness varies over a shape, each as a share of its colour."""

    slope: float = 0.0
    """From one side to the other, towards `direction`."""
    direction: float = 0.0
    sheen: float = 0.0
    """Two bright and two dark sectors, as turned metal has."""
    dome: float = 0.0
    """From the centre to the rim."""
    ripple: float = 0.0
    ripples: float = 0.0
    grain: float = 0.0
    sphere: float = 0.0
    """The share of the light that comes from one lamp and falls as on a ball."""


FLAT = Shade()


def scaled(shape: Floats, factor: float, shift: Floats | tuple[float, float] = (0, 0)) -> Floats:
    """One ellipse enlarged about its centre and then moved."""
    cx, cy, a, b, theta = shape
    return np.array([cx + shift[0], cy + shift[1], a * factor, b * factor, theta])


class Canvas:
    """A picture being painted, with the rims of the things on it and the fonts for its text."""

    def __init__(self, background: Array, rng: Generator, fonts: Sequence[Path] = ()) -> None:
        self.fonts = fonts
        self.pixels: Array = np.ascontiguousarray(background, np.float32)
        self.height, self.width = background.shape[:2]
        self.rng = rng
        self._grain = mottle(rng, _GRAIN, _GRAIN).astype(np.float32)
        self._top = np.zeros((self.height, self.width), np.int32)  # the thing seen at each pixel
        self._thing = 0
        self.kind = 0  # things of one kind have the same look and about the same size
        self._rims: list[tuple[Floats, int, bool, int]] = []

    def begin_kind(self) -> None:
        """What is labelled from now on is of another kind."""
        self.kind += 1

    def begin_thing(self) -> None:
        """What is painted from now on hides the rims labelled so far."""
        self._thing += 1

    def label(self, shape: Floats, doubtful: bool = False) -> None:
        """Note a rim of the present thing. A doubtful one need not be found."""
        self._rims.append((shape, self._thing, doubtful, self.kind))

    def paint(
        self,
        shape: Floats,
        colour: Floats,
        shade: Shade = FLAT,
        *,
        boundary: Floats = _ROUND,
        hole: float = 0.0,
        softness: float = 1.0,
        opacity: float = 1.0,
        within: Floats = _EVERYWHERE,
    ) -> None:
        """Fill an ellipse, or a `boundary` in its frame, but for a concentric `hole` (a share)."""
        look = np.array([*colour, *shade, hole, softness, opacity])
        thing = self._thing if opacity > 0.8 and softness < 3 else -1
        _paint(self.pixels, self._top, thing, shape, boundary, within, look, self._grain)

    def stencil(
        self, mask: Array, colour: Array, opacity: float = 1.0, hides: bool = False
    ) -> None:
        """Lay a colour, or a whole image, through a uint8 mask."""
        alpha = mask.astype(np.float32) * (opacity / 255)
        if colour.ndim == 1:
            colour = cv2.merge([np.full(mask.shape, channel, np.float32) for channel in colour])
        self.pixels = cv2.blendLinear(colour, self.pixels, alpha, 1 - alpha)
        if hides:
            self.begin_thing()
            self._top[mask > 127] = self._thing

    def blank_mask(self) -> Array:
        """An empty mask for `stencil`."""
        return np.zeros((self.height, self.width), np.uint8)

    def truth(self, least_contrast: float, background: Array | None = None) -> Ellipses:
        """The labelled rims. Those mostly hidden, or too faint to see, are marked `ignore`.

        With the `background` that they were painted on, so are those lost in its texture. `kind`
        numbers the kinds of thing, and `rim` the rims of each thing.
        """
        if not self._rims:
            return Ellipses(columns={"ignore": False, "kind": 0, "rim": 0})
        shapes, things, doubtful, kinds = map(np.array, zip(*self._rims, strict=True))
        grown = [shapes + np.array([0, 0, step, step, 0]) for step in (-1.3, 0, 1.3)]
        points = np.stack([outline_points(ring, 24) for ring in grown]).round().astype(int)
        x, y = points[..., 0].clip(0, self.width - 1), points[..., 1].clip(0, self.height - 1)
        inside = (x[1] == points[1, ..., 0]) & (y[1] == points[1, ..., 1])
        open_to_view = inside & (self._top[y[0], x[0]] <= things[:, None])

        def contrast_in(pixels: Array) -> Array:
            return np.asarray(np.ptp(pixels[y, x].clip(0, 255), axis=0) @ (0.3, 0.5, 0.2))

        contrast = contrast_in(self.pixels)
        if background is not None:
            doubtful |= contrast.mean(axis=1) < 1.4 * np.median(contrast_in(background), axis=1)
        total = inside.sum(axis=1).clip(1)
        clear = (open_to_view & (contrast > least_contrast)).sum(axis=1) / total
        rim = np.arange(len(things)) - np.searchsorted(things, things)
        columns = {"ignore": doubtful | (clear < 0.45), "kind": kinds, "rim": rim}
        rims = Ellipses(shapes, label="round", columns=columns)
        return rims[open_to_view.sum(axis=1) / total > 0.2]


@kernel
def _paint(
    pixels: Array,
    top: Array,
    thing: int,
    shape: Floats,
    boundary: Floats,
    within: Floats,
    look: Floats,
    grain: Array,
) -> None:
    slope, direction, sheen, dome, ripple, ripples, graininess, sphere = look[3:11]
    hole, softness, opacity = look[11:]
    cx, cy, a, b, theta = shape
    cos, sin = math.cos(theta), math.sin(theta)
    light_u, light_v = math.cos(direction - theta), math.sin(direction - theta)
    clip_cos, clip_sin = math.cos(within[4]), math.sin(within[4])
    furthest = boundary.max()
    reach_x = math.hypot(a * cos, b * sin) * furthest + softness + 1
    reach_y = math.hypot(a * sin, b * cos) * furthest + softness + 1
    for y in range(max(0, int(cy - reach_y)), min(pixels.shape[0], int(cy + reach_y) + 1)):
        for x in range(max(0, int(cx - reach_x)), min(pixels.shape[1], int(cx + reach_x) + 1)):
            u, v, radius, unit = _in_frame(x - cx, y - cy, a, b, cos, sin)
            if (radius - furthest) * unit > softness:
                continue
            edge = 1.0
            if len(boundary) > 1:
                at = min((math.atan2(v, u) / (2 * math.pi) + 0.5), 0.999999) * (len(boundary) - 1)
                edge = boundary[int(at)] + (at % 1) * (boundary[int(at) + 1] - boundary[int(at)])
            alpha = min(1.0, max(0.0, 0.5 + (edge - radius) * unit / softness))
            if hole > 0:
                alpha -= min(alpha, max(0.0, 0.5 + (hole - radius) * unit / softness))
            if within[2] < 1e6:
                dx, dy = x - within[0], y - within[1]
                _, _, out, step = _in_frame(dx, dy, within[2], within[3], clip_cos, clip_sin)
                alpha *= min(1.0, max(0.0, 0.5 + (1 - out) * step))
            if alpha <= 0:
                continue
            if softness > 2:
                alpha = alpha * alpha * (3 - 2 * alpha)
            if thing >= 0 and alpha > 0.5:
                top[y, x] = thing
            facing = u * light_u + v * light_v
            gain = 1 + slope * facing + dome * (radius * radius - 0.5)
            gain += sheen * (2 * facing * facing / (radius * radius) - 1)
            gain += graininess * grain[(y + int(cx * 7)) % _GRAIN, (x + int(cy * 7)) % _GRAIN]
            if ripple:
                gain += ripple * math.cos(2 * math.pi * ripples * radius)
            if sphere:
                towards_lamp = 0.8 * math.sqrt(max(0.0, 1 - radius * radius)) - 0.6 * facing
                gain *= 1 - sphere + 1.25 * sphere * max(0.0, towards_lamp)
            for c in range(3):
                value = min(300.0, look[c] * max(gain, 0.0))
                pixels[y, x, c] += opacity * alpha * (value - pixels[y, x, c])


@kernel
def _in_frame(
    dx: float, dy: float, a: float, b: float, cos: float, sin: float
) -> tuple[float, float, float, float]:
    """A point where the ellipse is the unit circle, its radius there, and pixels per unit."""
    u, v = (dx * cos + dy * sin) / a + 1e-9, (dy * cos - dx * sin) / b
    radius = math.sqrt(u * u + v * v)
    return u, v, radius, radius / math.sqrt((u / a) ** 2 + (v / b) ** 2)
