"""Random colours, surfaces and what a camera does to them. Values are floats from 0 to 255."""

import math
from collections.abc import Sequence

import cv2
import numpy as np
from numpy.random import Generator

from ovalis.arrays import Array, Floats, Pixels


def log_uniform(rng: Generator, low: float, high: float) -> float:
    return math.exp(rng.uniform(math.log(low), math.log(high)))


def noise(rng: Generator, height: int, width: int, grain: float, grain_y: float = 0) -> Array:
    """(H, W) smooth noise of about unit spread whose features are `grain` pixels across."""
    shape = (int(height / (grain_y or grain)) + 2, int(width / grain) + 2)
    coarse = rng.standard_normal(shape, np.float32)
    return cv2.resize(coarse, (width, height), interpolation=cv2.INTER_CUBIC)


def mottle(rng: Generator, height: int, width: int) -> Array:
    """Noise at three sizes together, as cast, rusty or dirty surfaces have."""
    finest = log_uniform(rng, 1, 4)
    weights = rng.dirichlet(np.ones(3)).astype(np.float32) ** 0.5
    return np.asarray(
        sum(w * noise(rng, height, width, finest * 3**k) for k, w in enumerate(weights))
    )


def brushing(rng: Generator, height: int, width: int) -> Array:
    """Fine parallel streaks at a random angle."""
    side = int(math.hypot(height, width))
    streaks = noise(rng, side, side, log_uniform(rng, 1, 4), log_uniform(rng, 15, 200))
    turn = cv2.getRotationMatrix2D((side / 2, side / 2), rng.uniform(0, 180), 1)
    turn[:, 2] = turn[:, 2] - np.array([side - width, side - height]) / 2
    return cv2.warpAffine(streaks, turn, (width, height))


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


def surface(
    rng: Generator, height: int, width: int, photographs: Sequence[Pixels] = ()
) -> tuple[Array, Floats]:
    """A (H, W, 3) surface and its mean colour. `photographs` must be H x W or larger."""
    kind = rng.random()
    if kind < 0.25 and photographs:
        photograph = photographs[int(rng.integers(len(photographs)))]
        top, left = (
            rng.integers(n - m + 1) for n, m in zip(photograph.shape, (height, width), strict=False)
        )
        patch = photograph[top : top + height, left : left + width].astype(np.float32)
        if rng.random() < 0.6:
            patch *= (colour(rng, 40, 230) / (np.array(cv2.mean(patch)[:3]) + 1)).astype(np.float32)
        return patch, np.array(cv2.mean(patch)[:3])
    base = colour(rng, 15, 250)
    if kind < 0.5:
        pattern = brushing(rng, height, width) * log_uniform(rng, 0.015, 0.14)
    elif kind < 0.75:
        pattern = mottle(rng, height, width) * log_uniform(rng, 0.015, 0.2)
    elif kind < 0.79:  # blasted or powder-coated
        pattern = noise(rng, height, width, rng.uniform(1, 2)) * rng.uniform(0.08, 0.25)
    elif kind < 0.84:  # fabric, mesh, knurling or ruled paper
        y, x = np.ogrid[:height, :width]
        angle, pitch = rng.uniform(0, np.pi), log_uniform(rng, 3, 40) / (2 * np.pi)
        warp = np.cos((x * math.cos(angle) + y * math.sin(angle)) / pitch)
        weft = np.cos((y * math.cos(angle) - x * math.sin(angle)) / pitch)
        pattern = -(np.maximum(warp, weft * rng.integers(2)).clip(0) ** 8) * rng.uniform(0.05, 0.4)
    else:
        pattern = noise(rng, height, width, 80) * rng.uniform(0, 0.04)
    return tinted(1 + pattern, base), base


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
