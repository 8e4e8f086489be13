"""Random numbers and smooth random fields, from which surfaces are made."""

import math

import cv2
import numpy as np
from numpy.random import Generator

from ovalis.arrays import Array


def log_uniform(rng: Generator, low: float, high: float) -> float:
    """A number between the two, with each factor as likely as any other."""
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
