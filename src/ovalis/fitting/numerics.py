"""Small compiled pieces that the two steps of the edge fit share.

Inside the fit an ellipse is its *frame*: cx, cy and the three entries xx, yy, xy of the symmetric
matrix that maps the unit circle to it. Unlike a, b and theta these stay smooth at a circle.
"""

import math

from ovalis.arrays import Floats
from ovalis.jit import kernel


@kernel
def outline_at(frame: Floats, cos: float, sin: float, slopes: Floats) -> tuple[float, float]:
    """The outline's point for a direction of the unit circle.

    Fills `slopes[:5]` with how far the outline moves outward there for each entry of the frame;
    the first two are the outward normal.
    """
    nx, ny = frame[3] * cos - frame[4] * sin, frame[2] * sin - frame[4] * cos
    length = math.sqrt(nx * nx + ny * ny)
    nx, ny = nx / length, ny / length
    slopes[0], slopes[1] = nx, ny
    slopes[2], slopes[3], slopes[4] = nx * cos, ny * sin, nx * sin + ny * cos
    return frame[0] + frame[2] * cos + frame[4] * sin, frame[1] + frame[4] * cos + frame[3] * sin


@kernel
def semi_axes(frame: Floats) -> tuple[float, float]:
    mean = (frame[2] + frame[3]) / 2
    half_difference = math.sqrt((frame[2] - mean) * (frame[2] - mean) + frame[4] * frame[4])
    return mean + half_difference, mean - half_difference


@kernel
def solve(system: Floats) -> None:
    """Gauss-Jordan in place on a positive definite matrix with right-hand sides beside it."""
    size, width = system.shape
    for k in range(size):
        inverse = 1 / system[k, k]
        for j in range(k, width):
            system[k, j] *= inverse
        for i in range(size):
            if i != k:
                factor = system[i, k]
                for j in range(k, width):
                    system[i, j] -= factor * system[k, j]


@kernel
def median(values: Floats, count: int) -> float:
    """Of the first `count` values, which it reorders."""
    low, high, middle = 0, count - 1, count // 2
    while low < high:
        pivot, i, j = values[middle], low, high
        while i <= j:
            while values[i] < pivot:
                i += 1
            while values[j] > pivot:
                j -= 1
            if i <= j:
                values[i], values[j] = values[j], values[i]
                i, j = i + 1, j - 1
        low, high = (i if j < middle else low), (j if middle < i else high)
    return float(values[middle]) if count else 0.0


@kernel
def biweight(share: float) -> float:
    """Tukey's weight for a residual given as a share of the cut-off."""
    return (1 - share * share) * (1 - share * share) if abs(share) < 1 else 0.0
