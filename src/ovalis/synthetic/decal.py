"""A small transparent picture that stains or covers the surface on which it is laid."""

import math

import cv2
import numpy as np
from numpy.random import Generator

from ovalis.arrays import Array, Floats, Pixels
from ovalis.synthetic.noise import noise

REACH = 1.5
"""Half a decal's side, in radii of the thing on it. The rest is room for a stain or a shadow."""


class Decal:
    """Where it lies, a surface becomes `surface * keep + add`. Lengths are in radii unless said."""

    def __init__(self, rng: Generator, radius: float) -> None:
        self.rng, self.radius = rng, radius
        self.side = 2 * math.ceil(REACH * radius) + 1
        steps = (np.arange(self.side, dtype=np.float32) - self.side // 2) / np.float32(radius)
        self.x, self.y = np.meshgrid(steps, steps)
        self.distance = np.hypot(self.x, self.y)
        self.keep = np.ones((self.side, self.side, 3), np.float32)
        self.add = np.zeros_like(self.keep)

    def noise(self, grain: float, grain_y: float = 0) -> Array:
        """Smooth noise of about unit spread. Its features are never smaller than a pixel."""
        grains = (max(1.0, size * self.radius) for size in (grain, grain_y or grain))
        return noise(self.rng, self.side, self.side, *grains)

    def within(self, distance: Array, limit: float = 1, softness: float = 1) -> Array:
        """A mask of where `distance` is below `limit`, whose edge is `softness` pixels wide."""
        return np.asarray(((limit - distance) * (self.radius / softness) + 0.5).clip(0, 1))

    def distance_from(self, point: Floats) -> Array:
        """Of each pixel."""
        return np.asarray(np.hypot(self.x - float(point[0]), self.y - float(point[1])))

    def stain(self, mask: Array, tint: Array | float) -> None:
        """Multiply by a tint, so that the grain shows through."""
        factor = 1 + mask[..., None] * (np.asarray(tint, np.float32) - 1)
        self.keep *= factor
        self.add *= factor

    def cover(self, mask: Array, colour: Array) -> None:
        """Paint over with a colour, or with a picture of the decal's size."""
        alpha = mask[..., None]
        self.keep *= 1 - alpha
        self.add += alpha * (colour.astype(np.float32) - self.add)

    def lay_on(self, pixels: Pixels, centre: Floats, linear: Floats) -> None:
        """Change an RGB picture in place. `linear` (2, 2) turns and squashes the decal."""
        reach = np.abs(linear).sum(axis=1) * self.side / 2
        left, top = np.maximum(centre - reach, 0).astype(int).tolist()
        right, bottom = np.maximum(centre + reach + 1, 0).astype(int).tolist()
        window = pixels[top:bottom, left:right]
        if not window.size:
            return
        shift = centre - (left, top) - linear @ np.full(2, self.side // 2)
        affine, size = np.column_stack([linear, shift]), window.shape[1::-1]
        keep = cv2.warpAffine(self.keep, affine, size, borderValue=(1, 1, 1))
        window[:] = (window * keep + cv2.warpAffine(self.add, affine, size)).clip(0, 255).round()
