"""Random colours, surfaces and what a camera does to them. Values are floats from 0 to 255."""

from collections.abc import Sequence

import cv2
import numpy as np
from numpy.random import Generator

from ovalis.arrays import Array, Floats, Pixels
from ovalis.synthetic import patterns
from ovalis.synthetic.noise import brushing, log_uniform, mottle, noise


def colour(rng: Generator, low: float = 10, high: float = 245) -> Floats:
    """Mostly near grey, as metal is; sometimes vivid."""
    spread = rng.choice([0.0, 0.06, 0.2, 0.55], p=[0.2, 0.35, 0.25, 0.2])
    return np.asarray((rng.uniform(low, high) * np.exp(rng.normal(0, spread, 3))).clip(0, 255))


def contrasting(rng: Generator, other: Floats) -> Floats:
    """A colour that can be told from `other`; very dark and very bright ones are the commonest."""
    least = rng.choice([22, 45, 70])
    while True:
        low, high = ((0, 50), (200, 255), (10, 245))[rng.choice(3, p=[0.35, 0.2, 0.45])]
        candidate = colour(rng, low, high)
        if np.abs(candidate - other).mean() > least:
            return candidate


def vivid(rng: Generator) -> Floats:
    """A saturated colour, as of paint, plastic or fruit."""
    return rng.permutation([rng.uniform(120, 255), rng.uniform(10, 230), rng.uniform(0, 70)])


def surface(
    rng: Generator, height: int, width: int, photographs: Sequence[Pixels] = ()
) -> tuple[Array, Floats]:
    """A (H, W, 3) surface and its mean colour, made up or cut from one of `photographs`."""
    if photographs and rng.random() < 0.36:
        patch = _random_view(rng, photographs[int(rng.integers(len(photographs)))], height, width)
        if rng.random() < 0.5:
            patch *= (colour(rng, 40, 230) / (np.array(cv2.mean(patch)[:3]) + 1)).astype(np.float32)
        return patch, np.array(cv2.mean(patch)[:3])
    base = vivid(rng) * rng.uniform(0.4, 1) if rng.random() < 0.08 else colour(rng, 15, 250)
    kind = rng.random()
    if kind < 0.2:
        pattern = brushing(rng, height, width) * log_uniform(rng, 0.015, 0.14)
    elif kind < 0.43:
        pattern = mottle(rng, height, width) * log_uniform(rng, 0.015, 0.2)
    elif kind < 0.48:  # blasted or powder-coated
        pattern = noise(rng, height, width, rng.uniform(1, 2.5)) * rng.uniform(0.08, 0.3)
    elif kind < 0.6:
        pattern = patterns.weave(rng, height, width)
    elif kind < 0.66:
        pattern = patterns.mesh(rng, height, width)
    elif kind < 0.76:
        pattern = patterns.gravel(rng, height, width)
    else:
        pattern = noise(rng, height, width, 80) * rng.uniform(0, 0.04)
    return tinted((1 + pattern).clip(0), base), base


def _random_view(rng: Generator, photograph: Pixels, height: int, width: int) -> Array:
    """Part of a photograph, turned and enlarged at random, and repeated if it is too small."""
    middle = rng.uniform(0.3, 0.7, 2) * photograph.shape[1::-1]
    view = cv2.getRotationMatrix2D(tuple(middle), rng.uniform(0, 360), log_uniform(rng, 0.8, 2.6))
    view[:, 2] = view[:, 2] + (width / 2, height / 2) - middle
    patch = cv2.warpAffine(photograph, view, (width, height), borderMode=cv2.BORDER_WRAP)
    return patch.astype(np.float32)


def tinted(brightness: Array, tint: Floats) -> Array:
    """(H, W, 3) from (H, W) brightness."""
    return cv2.merge([brightness.astype(np.float32) * float(channel) for channel in tint])


def photograph(
    scene: Array, rng: Generator, blur: float, noise_level: float, jpeg_quality: int | None = None
) -> Pixels:
    """The uint8 picture of a float scene."""
    soft = cv2.GaussianBlur(scene, (0, 0), blur) if blur else scene
    grain = rng.standard_normal(scene.shape[:2], np.float32) * noise_level
    noisy = soft + (cv2.merge([grain] * 3) if scene.ndim == 3 else grain)
    pixels = cv2.convertScaleAbs(np.maximum(noisy, 0))
    if jpeg_quality is None:
        return pixels
    encoded = cv2.imencode(".jpg", pixels, (cv2.IMWRITE_JPEG_QUALITY, jpeg_quality))[1]
    return np.asarray(cv2.imdecode(encoded, cv2.IMREAD_UNCHANGED))
