"""Surfaces made of many small repeats, which look like fields of round things and are not.

Each function gives (H, W) brightness about a mean of 0, as a share of the surface's colour.
"""

import math

import cv2
import numpy as np
from numpy.random import Generator

from ovalis.arrays import Array
from ovalis.synthetic.noise import log_uniform, noise


def weave(rng: Generator, height: int, width: int) -> Array:
    """Woven or knitted cloth: each crossing of threads is a lit, fibrous bump."""
    pitch = log_uniform(rng, 4, 45)
    along, across = _wavy_coordinates(rng, height, width, pitch, rng.uniform(0.03, 0.2))
    along *= rng.uniform(0.45, 1)
    row = np.floor(across)
    if rng.random() < 0.3:  # a knit leans left and right by turns
        along += (row % 2 * 2 - 1) * (across - row) * 0.8
    else:
        along += row * rng.choice([0.5, 0.33])
    bumps = np.abs(np.sin(np.pi * along) * np.sin(np.pi * across)) ** rng.uniform(0.3, 1.3)
    bumps *= 1 + rng.uniform(0.05, 0.35) * noise(rng, height, width, pitch)
    fibres = noise(rng, height, width, max(1.0, pitch / 8)) * rng.uniform(0.03, 0.15)
    relief = _lit(rng, bumps, pitch) + fibres
    return np.asarray((relief - relief.mean()) * rng.uniform(0.15, 1.1))


def mesh(rng: Generator, height: int, width: int) -> Array:
    """Wire mesh, knurling, tiles or ruled paper: lines in one direction or two."""
    pitch = log_uniform(rng, 4, 45)
    along, across = _wavy_coordinates(rng, height, width, pitch, rng.choice([0, 0.05]))
    warp, weft = np.cos(2 * np.pi * along), np.cos(2 * np.pi * across) * (rng.random() < 0.75)
    lines = np.maximum(warp, weft).clip(0) ** int(rng.choice([1, 3, 8, 20]))
    return np.asarray((lines - lines.mean()) * rng.uniform(0.05, 0.8) * rng.choice([-1, -1, 1]))


def gravel(rng: Generator, height: int, width: int) -> Array:
    """Gravel, asphalt, leather or terrazzo: irregular grains with edges."""
    grain = log_uniform(rng, 2.5, 16)
    field = noise(rng, height, width, grain) + 0.4 * noise(rng, height, width, grain / 2.3)
    if rng.random() < 0.5:  # chips in a plain ground
        chips = ((np.abs(field) - rng.uniform(0.9, 1.9)) * grain).clip(0, 1)
        tones = noise(rng, height, width, 2 * grain) * 0.5 + rng.normal(0, 0.7)
        return np.asarray(chips * tones * rng.uniform(0.15, 0.7))
    relief = _lit(rng, np.tanh(np.abs(field) * 2), grain)
    return np.asarray((relief - relief.mean()) * rng.uniform(0.15, 0.8))


def _wavy_coordinates(
    rng: Generator, height: int, width: int, pitch: float, waviness: float
) -> tuple[Array, Array]:
    """Each pixel's place along and across a turned grid, in pitches."""
    y, x = np.mgrid[:height, :width].astype(np.float32) / pitch
    angle = rng.uniform(0, np.pi)
    cos, sin = math.cos(angle), math.sin(angle)
    along = x * cos + y * sin + waviness * noise(rng, height, width, 1.5 * pitch)
    across = y * cos - x * sin + waviness * noise(rng, height, width, 2.5 * pitch)
    return along, across


def _lit(rng: Generator, heights: Array, size: float) -> Array:
    """A relief whose hollows are dark and whose slopes towards the light are bright."""
    heights = heights.astype(np.float32)
    slope = cv2.Sobel(heights, cv2.CV_32F, 1, 0, scale=size / 40)
    return np.asarray(heights + slope * rng.normal(0, 0.7))
