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

# The symbols are the paper's. docs/papers/circles.md lists the values that it leaves open.
POINTS = 48  # on the contour
REACH = 4  # px searched to each side of a contour point
SIGMA_S = 2.0  # px, the spread of an edge about its contour point
SIGMA_D = 1.0  # px, its spread off the radial line
SIGMA_C = 2.0  # starting radii, the prior on the centre
SIGMA_R = 1.0  # starting radii, the prior on the radius
BETA = 0.2  # per grey level, the steepness of Eq. 7
G0 = 15.0  # grey levels, the gradient at which Eq. 7 gives one half
NOISE_FLOOR = 8.0  # grey levels; a weaker gradient is no edge
SOBEL_GAIN = 4.0  # Sobel's response to a step of one grey level
STEPS = 20  # iterations at most
SETTLED = 0.03  # px; a smaller step ends the iteration
_NEGLIGIBLE = 1e-4  # less evidence counts as none
_COARSE_RADIUS = (
    6.5  # px; the neighbourhood reaches the edge from a window's centre up to twice this
)
_SMALLEST_LEVEL = 8  # px; a picture with a side this short is not halved again
_LEAST_ROWS_A_THREAD = 48

_X, _Y, _RADIUS, _POSTERIOR = range(4)
"""The columns of a table of circles."""


def _neighbourhoods() -> tuple[Array, Array]:
    """For each contour point, the offsets round it and their Pd (Eq. 9), likeliest first."""
    offsets = np.mgrid[-REACH : REACH + 1, -REACH : REACH + 1].reshape(2, -1).T
    off_line = np.outer(_SIN, offsets[:, 0]) - np.outer(_COS, offsets[:, 1])
    nearness = np.exp(-(off_line**2) / SIGMA_D**2 - (offsets**2).sum(axis=1) / (2 * SIGMA_S**2))
    order = np.argsort(-nearness, axis=1, kind="stable")
    return offsets[order].astype(np.int8), np.take_along_axis(nearness, order, axis=1)


_COS, _SIN = (wave(np.arange(POINTS) * 2 * np.pi / POINTS) for wave in (np.cos, np.sin))
_OFFSETS, _NEARNESS = _neighbourhoods()


def fit_circles(
    image: ImageLike, circles: Ellipses | ArrayLike, reject_below: float = 0.3
) -> Ellipses:
    """Fit circles to an image's edges, from any start.

    Args:
        image: a path, a NumPy array (grey or RGB) or a Pillow image.
        circles: the starts, as `Ellipses` or (N, 3) rows of cx, cy and radius in pixels.
        reject_below: the least posterior to keep, 0 to 1. A circle with no edge is always dropped.

    Returns:
        The circles that were kept, in their order. Each one's score is its posterior.

    Example:
        >>> plate = cv2.circle(np.full((60, 80), 200, np.uint8), (40, 30), 12, 30, -1)
        >>> fit_circles(plate, [(42, 29, 11)]).to_numpy()[:, :3].round()
        array([[40., 30., 12.]])
    """
    if not isinstance(circles, Ellipses):
        circles = Ellipses(as_ellipses(np.reshape(circles, (-1, 3))))
    start = np.column_stack([circles.cx, circles.cy, circles.diameter / 2])
    fitted = fit_coarse_to_fine(to_8_bit(to_grey(as_pixels(image))), start, 1)
    posterior = fitted[:, _POSTERIOR]
    kept = (posterior >= reject_below) & (posterior > 0)
    return Ellipses(as_ellipses(fitted[kept]), posterior[kept], circles.label[kept])


def as_ellipses(circles: Floats) -> Floats:
    """(N, 5) ellipses from rows that begin with cx, cy and radius."""
    return np.column_stack([circles[:, [_X, _Y, _RADIUS, _RADIUS]], np.zeros(len(circles))])


def fit_coarse_to_fine(grey: Pixels, start: Floats, threads: int) -> Floats:
    """(N, 3) circles to (N, 4) with the posterior. Large ones begin on halved copies."""
    circles = np.column_stack([start, np.zeros(len(start))])
    first_level = np.log2(start[:, _RADIUS] / _COARSE_RADIUS).astype(int).clip(0)
    levels = [grey]
    while len(levels) <= first_level.max(initial=0) and min(levels[-1].shape) > _SMALLEST_LEVEL:
        levels.append(cv2.pyrDown(levels[-1]))
    for level in reversed(range(len(levels))):
        rows, unit = first_level >= level, np.array([2.0**level] * 3 + [1])
        circles[rows] = fit_once(levels[level], circles[rows] / unit, threads) * unit
    return circles


def fit_once(grey: Pixels, circles: Floats, threads: int = 1) -> Floats:
    """The paper's iteration on one uint8 picture, for (N, 4) rows whose last column is replaced."""
    circles = np.array(circles, order="C")
    spans = row_spans(len(circles), threads, _LEAST_ROWS_A_THREAD)
    map_threads(lambda span: _fit_rows(grey, circles, *span), spans, threads)
    return circles


@kernel
def _fit_rows(grey: Array, circles: Floats, first: int, stop: int) -> None:
    """Fit these rows of `circles` in place."""
    for row in range(first, stop):
        start_x, start_y, start_r = circles[row, _X], circles[row, _Y], circles[row, _RADIUS]
        edge_weight = 1 / SIGMA_S**2
        centre_weight = 1 / (SIGMA_C * start_r) ** 2
        radius_weight = 1 / (SIGMA_R * start_r) ** 2
        x, y, r, posterior, moved = start_x, start_y, start_r, 0.0, math.inf
        for step in range(STEPS + 1):
            total, sum_x, sum_y, sum_r = 0.0, 0.0, 0.0, 0.0
            for t in range(POINTS):
                evidence, edge_x, edge_y = _best_edge(grey, x + r * _COS[t], y + r * _SIN[t], t)
                total += evidence
                sum_x += evidence * (edge_x - r * _COS[t])
                sum_y += evidence * (edge_y - r * _SIN[t])
                sum_r += evidence * ((edge_x - x) * _COS[t] + (edge_y - y) * _SIN[t])
            shift_squared = (x - start_x) ** 2 + (y - start_y) ** 2
            priors = centre_weight * shift_squared + radius_weight * (r - start_r) ** 2
            posterior = total / POINTS * math.exp(-priors / 2) if r > 1 else 0.0  # Eqs. 2 to 5
            if posterior == 0 or moved < SETTLED or step == STEPS:
                break
            # Eqs. 10 and 11: the weighted mean of what the edges say and of the start.
            centre_total, radius_total = edge_weight + centre_weight, edge_weight + radius_weight
            new_x = (edge_weight * sum_x / total + centre_weight * start_x) / centre_total
            new_y = (edge_weight * sum_y / total + centre_weight * start_y) / centre_total
            new_r = (edge_weight * sum_r / total + radius_weight * start_r) / radius_total
            moved = max(abs(new_x - x), abs(new_y - y), abs(new_r - r))
            x, y, r = new_x, new_y, new_r
        circles[row, _X], circles[row, _Y] = x, y
        circles[row, _RADIUS], circles[row, _POSTERIOR] = max(r, 1.0), posterior


@kernel
def _best_edge(grey: Array, point_x: float, point_y: float, t: int) -> tuple[float, int, int]:
    """The evidence, x and y of the pixel that best supports contour point `t` (Eq. 6).

    Pe and Po are at most 1, so the search ends once Pd alone cannot beat the best.
    """
    best, best_x, best_y = 0.0, 0, 0
    near_x, near_y = math.floor(point_x + 0.5), math.floor(point_y + 0.5)
    for k in range(_NEARNESS.shape[1]):
        if _NEARNESS[t, k] <= max(best, _NEGLIGIBLE):
            break
        x, y = near_x + _OFFSETS[t, k, 0], near_y + _OFFSETS[t, k, 1]
        if not (0 < x < grey.shape[1] - 1 and 0 < y < grey.shape[0] - 1):
            continue
        # Sobel, from the differences along the two diagonals.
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
