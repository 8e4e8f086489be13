"""An outline from one point inside it."""

import cv2
import numpy as np

from ovalis.arrays import Pixels
from ovalis.fitting.subpixel import fit_outlines
from ovalis.geometry import Ellipses
from ovalis.geometry.gaussian import mahalanobis
from ovalis.pixels import to_grey

# All empirical.
_REACHES = (
    12,
    30,
    75,
    190,
    480,
    1200,
)  # px from the point, tried in turn; each is 2.5 times the last
_RAYS = 48
_STEPS = 96  # samples on a ray
_LEAST_SMOOTHING = 0.6  # px
_STRONG_EDGE = 0.5  # of the ray's strongest gradient
_ROUNDS = 3  # of fitting an ellipse and dropping the points that fit it worst
_DROPPED_POINTS = 6  # in each round
_SMALLEST_DIAMETER = 3  # px
_SMALLEST_WINDOW = 4  # px on a side
_LEAST_COVERAGE = 0.6  # of the outline


def snap(pixels: Pixels, x: float, y: float) -> Ellipses:
    """The smallest clean outline round the point, or nothing."""
    for reach in _REACHES:
        left, top = max(0, round(x) - 2 * reach), max(0, round(y) - 2 * reach)
        window = pixels[top : max(0, round(y) + 2 * reach), left : max(0, round(x) + 2 * reach)]
        if min(window.shape[:2]) < _SMALLEST_WINDOW:
            continue
        grey, point = to_grey(np.ascontiguousarray(window)).astype(np.float32), (x - left, y - top)
        fitted = fit_outlines(grey, _first_edges(grey, point, reach), 1)
        around = mahalanobis(fitted.params, np.array(point)) < 1
        if len(good := fitted[around & (fitted.columns["coverage"] > _LEAST_COVERAGE)]):
            best = good[int(good.columns["coverage"].argmax())]
            return best.transform([[1, 0, left], [0, 1, top]])
    return Ellipses()


def _first_edges(grey: Pixels, point: tuple[float, float], reach: int) -> Ellipses:
    """Rough ellipses through the first strong edge on each ray, and through each one's strongest."""
    turns = np.exp(2j * np.pi * np.arange(_RAYS) / _RAYS)[:, None]
    rays = complex(*point) + turns * np.linspace(0, reach, _STEPS)
    smooth = cv2.GaussianBlur(grey, (0, 0), max(_LEAST_SMOOTHING, reach / _STEPS))
    coordinates = rays.real.astype(np.float32), rays.imag.astype(np.float32)
    profiles = cv2.remap(smooth, *coordinates, cv2.INTER_LINEAR, borderMode=cv2.BORDER_REPLICATE)
    slope = np.abs(np.gradient(profiles, axis=1))
    peaks = (slope >= np.roll(slope, -1, axis=1)) & (
        slope >= _STRONG_EDGE * slope.max(axis=1, keepdims=True)
    )
    guesses = []
    for steps in (peaks.argmax(axis=1), slope.argmax(axis=1)):
        ends = rays[np.arange(_RAYS), steps]
        points = np.column_stack([ends.real, ends.imag]).astype(np.float32)
        for _ in range(_ROUNDS):
            (cx, cy), (width, height), degrees = cv2.fitEllipseDirect(points)
            guess = np.array([cx, cy, width / 2, height / 2, np.radians(degrees)])
            fits = _SMALLEST_DIAMETER < min(width, height) <= max(width, height) < 2 * reach
            if not (fits and np.isfinite(guess).all()):
                break
            guesses.append(guess)
            points = points[np.argsort(np.abs(mahalanobis(guess, points) - 1))[:-_DROPPED_POINTS]]
    return Ellipses(guesses)
