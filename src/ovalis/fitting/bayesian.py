"""The hierarchical Bayesian circle fit (Gu et al. 2019, section 2.2, Eqs. 2 to 11)."""

import math

import cv2
import numpy as np
from numpy.typing import ArrayLike

from ovalis.arrays import Array, Floats, Pixels
from ovalis.geometry import Ellipses
from ovalis.io.images import ImageLike, as_pixels
from ovalis.jit import kernel
from ovalis.parallel import map_threads, row_spans
from ovalis.pixels import to_8_bit, to_grey

POINTS, REACH = 48, 4
SIGMA_S, SIGMA_D = 2.0, 1.0
SIGMA_C, SIGMA_R = 2.0, 1.0  # in starting radii
BETA, G0, NOISE_FLOOR = 0.2, 15.0, 8.0
SOBEL_GAIN = 4.0
STEPS, SETTLED = 20, 0.03
_COARSE_RADIUS = 6.5  # the neighbourhood reaches the edge from a window's centre up to twice this


def _neighbourhoods() -> tuple[Array, Array]:
    """For each contour point, the offsets round it and their Pd (Eq. 9), likeliest first."""
    offsets = np.mgrid[-REACH : REACH + 1, -REACH : REACH + 1].reshape(2, -1).T
    off_line = np.outer(_SIN, offsets[:, 0]) - np.outer(_COS, offsets[:, 1])
    nearness = np.exp(-(off_line**2) / SIGMA_D**2 - (offsets**2).sum(axis=1) / (2 * SIGMA_S**2))
    order = np.argsort(-nearness, axis=1, kind="stable")
    return offsets[order].astype(np.int8), np.take_along_axis(nearness, order, axis=1)


_COS, _SIN = (wave(np.arange(POINTS) * 2 * np.pi / POINTS) for wave in (np.cos, np.sin))
_OFFSETS, _NEARNESS = _neighbourhoods()
_NEGLIGIBLE = 1e-4


def fit_circles(
    image: ImageLike, circles: Ellipses | ArrayLike, reject_below: float = 0.3
) -> Ellipses:
    """Fit circles from any start: `Ellipses`, or (N, 3) of cx, cy and radius.

    Each result's score is its posterior; those below `reject_below`, or with no edge, are dropped.
    """
    if not isinstance(circles, Ellipses):
        circles = Ellipses(np.reshape(circles, (-1, 3))[:, [0, 1, 2, 2, 2]] * (1, 1, 1, 1, 0))
    start = np.column_stack([circles.cx, circles.cy, circles.diameter / 2])
    fitted = fit_coarse_to_fine(to_8_bit(to_grey(as_pixels(image))), start, 1)
    kept = (fitted[:, 3] >= reject_below) & (fitted[:, 3] > 0)
    return Ellipses(as_ellipses(fitted[kept]), fitted[kept, 3], circles.label[kept])


def as_ellipses(circles: Floats) -> Floats:
    return np.column_stack([circles[:, :3], circles[:, 2], np.zeros(len(circles))])


def fit_coarse_to_fine(grey: Pixels, start: Floats, threads: int) -> Floats:
    """(N, 3) circles to (N, 4) with the posterior. Large ones begin on halved copies."""
    circles = np.column_stack([start, np.zeros(len(start))])
    first_level = np.log2(start[:, 2] / _COARSE_RADIUS).astype(int).clip(0)
    levels = [grey]
    while len(levels) <= first_level.max(initial=0) and min(levels[-1].shape) > 8:
        levels.append(cv2.pyrDown(levels[-1]))
    for level in reversed(range(len(levels))):
        rows, unit = first_level >= level, np.array([2.0**level] * 3 + [1])
        circles[rows] = fit_once(levels[level], circles[rows] / unit, threads) * unit
    return circles


def fit_once(grey: Pixels, circles: Floats, threads: int = 1) -> Floats:
    """The paper's iteration on one uint8 picture, for (N, 4) rows whose last column is replaced."""
    circles = np.array(circles, order="C")
    map_threads(
        lambda span: _fit_rows(grey, circles, *span), row_spans(len(circles), threads, 48), threads
    )
    return circles


@kernel
def _fit_rows(grey: Array, circles: Floats, first: int, stop: int) -> None:
    for row in range(first, stop):
        box_x, box_y, box_r = circles[row, 0], circles[row, 1], circles[row, 2]
        a, b, c = 1 / SIGMA_S**2, 1 / (SIGMA_C * box_r) ** 2, 1 / (SIGMA_R * box_r) ** 2
        x, y, r, posterior, moved = box_x, box_y, box_r, 0.0, math.inf
        for step in range(STEPS + 1):
            total, sum_x, sum_y, sum_r = 0.0, 0.0, 0.0, 0.0
            for t in range(POINTS):
                evidence, edge_x, edge_y = _best_edge(grey, x + r * _COS[t], y + r * _SIN[t], t)
                total += evidence
                sum_x += evidence * (edge_x - r * _COS[t])
                sum_y += evidence * (edge_y - r * _SIN[t])
                sum_r += evidence * ((edge_x - x) * _COS[t] + (edge_y - y) * _SIN[t])
            priors = b * ((x - box_x) ** 2 + (y - box_y) ** 2) + c * (r - box_r) ** 2
            posterior = total / POINTS * math.exp(-priors / 2) if r > 1 else 0.0  # Eqs. 2 to 5
            if posterior == 0 or moved < SETTLED or step == STEPS:
                break
            new_x = (a * sum_x / total + b * box_x) / (a + b)  # Eq. 10
            new_y = (a * sum_y / total + b * box_y) / (a + b)
            new_r = (a * sum_r / total + c * box_r) / (a + c)  # Eq. 11
            moved = max(abs(new_x - x), abs(new_y - y), abs(new_r - r))
            x, y, r = new_x, new_y, new_r
        circles[row, 0], circles[row, 1], circles[row, 2], circles[row, 3] = (
            x,
            y,
            max(r, 1.0),
            posterior,
        )


@kernel
def _best_edge(grey: Array, point_x: float, point_y: float, t: int) -> tuple[float, int, int]:
    """Eq. 6. Pe and Po are at most 1, so the search ends once Pd alone cannot beat the best."""
    best, best_x, best_y = 0.0, 0, 0
    near_x, near_y = math.floor(point_x + 0.5), math.floor(point_y + 0.5)
    for k in range(_NEARNESS.shape[1]):
        if _NEARNESS[t, k] <= max(best, _NEGLIGIBLE):
            break
        x, y = near_x + _OFFSETS[t, k, 0], near_y + _OFFSETS[t, k, 1]
        if not (0 < x < grey.shape[1] - 1 and 0 < y < grey.shape[0] - 1):
            continue
        falling = np.int32(grey[y + 1, x + 1]) - np.int32(grey[y - 1, x - 1])
        rising = np.int32(grey[y - 1, x + 1]) - np.int32(grey[y + 1, x - 1])
        gx = falling + rising + 2 * (np.int32(grey[y, x + 1]) - np.int32(grey[y, x - 1]))
        gy = falling - rising + 2 * (np.int32(grey[y + 1, x]) - np.int32(grey[y - 1, x]))
        if gx * gx + gy * gy < (NOISE_FLOOR * SOBEL_GAIN) ** 2:
            continue
        length = math.sqrt(gx * gx + gy * gy)
        evidence = _NEARNESS[t, k] * (1 - abs(gy * _COS[t] - gx * _SIN[t]) / length) ** 2  # Eq. 8
        if evidence > best:
            evidence /= 1 + math.exp(-BETA * (length / SOBEL_GAIN - G0))  # Eq. 7
            if evidence > best:
                best, best_x, best_y = evidence, x, y
    return best, best_x, best_y
