"""Small compiled pieces that the two steps of the edge fit share.

Inside the fit an ellipse is its *frame*: cx, cy and the three entries xx, yy, xy of the symmetric
matrix that maps the unit circle to it. Unlike a, b and theta these stay smooth at a circle.
"""

import math
from typing import Any

import numpy as np

from ovalis.arrays import Array, Floats
from ovalis.jit import kernel

CX, CY, XX, YY, XY = range(5)
"""The entries of a frame, all in pixels."""
FRAME_SIZE = 5
LEAST_SEMI_AXIS = 0.7  # px; an outline that shrinks below this has collapsed
MAD_TO_SIGMA = 1.48  # a normal distribution's standard deviation over its median absolute deviation
# Abramowitz and Stegun, Handbook of Mathematical Functions, 26.2.19.
_NORMAL_SERIES = (0.049867347, 0.0211410061, 0.0032776263, 0.0000380036, 0.0000488906, 0.000005383)
_FEW_VALUES = 48  # up to which trying each one costs less than guessing wrongly which to skip
_FARTHEST_Z = 7.0  # the tail beyond is under 1e-10


@kernel
def outline_at(frame: Floats, cos: float, sin: float, slopes: Floats) -> tuple[float, float]:
    """The outline's point for a direction of the unit circle.

    Fills `slopes` with how far the outline moves outward there for each entry of the frame.
    Those for CX and CY are the outward normal.
    """
    nx, ny = frame[YY] * cos - frame[XY] * sin, frame[XX] * sin - frame[XY] * cos
    length = math.sqrt(nx * nx + ny * ny)
    nx, ny = nx / length, ny / length
    slopes[CX], slopes[CY] = nx, ny
    slopes[XX], slopes[YY], slopes[XY] = nx * cos, ny * sin, nx * sin + ny * cos
    x = frame[CX] + frame[XX] * cos + frame[XY] * sin
    y = frame[CY] + frame[XY] * cos + frame[YY] * sin
    return x, y


@kernel
def semi_axes(frame: Floats) -> tuple[float, float]:
    """The major and minor semi-axes, which are the eigenvalues of the frame's matrix."""
    mean = (frame[XX] + frame[YY]) / 2
    half_difference = math.sqrt((frame[XX] - mean) * (frame[XX] - mean) + frame[XY] * frame[XY])
    return mean + half_difference, mean - half_difference


@kernel
def solve(system: Floats) -> None:
    """Solve in place, by Gauss-Jordan, a positive definite matrix with right-hand sides beside it.

    Each right-hand side is replaced by its solution.
    """
    size, width = system.shape
    for k in range(size):
        inverse = 1 / system[k, k]
        for j in range(width):
            system[k, j] *= inverse
        for other in range(size - 1):
            i = other + (other >= k)
            factor = system[i, k]
            for j in range(width):
                system[i, j] -= factor * system[k, j]


@kernel
def median(values: Floats, count: int) -> float:
    """The upper median of the first `count` values apart from NaN, or 0 of none.

    Counting the values below each candidate vectorises, which beats sorting at these lengths.
    """
    known, low, high = 0, -math.inf, math.inf
    for k in range(count):
        known += values[k] == values[k]
    for candidate in range(count):
        value, below = values[candidate], 0
        if (count <= _FEW_VALUES) | ((low < value) & (value <= high)):
            for k in range(count):
                below += values[k] < value
            low = value if (2 * below <= known) & (value > low) else low
            high = value if (2 * below > known) & (value < high) else high
    return low if known else 0.0


@kernel
def sample(grey: Array, x: float, y: float) -> float:
    """Bilinear. A point beyond the picture takes the nearest pixel's value."""
    (i, down), (j, right) = pixel_before(y, grey.shape[0]), pixel_before(x, grey.shape[1])
    return between_pixels(grey, i, j, down, right)


@kernel
def pixel_before(place: float, side: int) -> tuple[Any, Any]:
    """Along one axis of a picture: a pixel that has a next one, and the share of the way to that."""
    place = place if place > 0 else 0.0
    place = place if place < side - 1.001 else side - 1.001
    pixel = np.uint32(place)  # unsigned, which spares the test for a negative index
    return pixel, np.float32(place - pixel)


@kernel
def between_pixels(grey: Array, i: Any, j: Any, down: Any, right: Any) -> float:
    """The second half of `sample`."""
    upper = grey[i, j] + right * (grey[i, j + 1] - grey[i, j])
    lower = grey[i + 1, j] + right * (grey[i + 1, j + 1] - grey[i + 1, j])
    return float(upper + down * (lower - upper))


@kernel
def normal_distribution(z: float) -> tuple[float, float]:
    """The distribution function, good to 2e-7, and its slope: a step of 1 under a blur of 1."""
    x = min(abs(z), _FARTHEST_Z)
    d1, d2, d3, d4, d5, d6 = _NORMAL_SERIES
    base = 1 / (1 + x * (d1 + x * (d2 + x * (d3 + x * (d4 + x * (d5 + x * d6))))))
    slope = d1 + x * (2 * d2 + x * (3 * d3 + x * (4 * d4 + x * (5 * d5 + x * 6 * d6))))
    fourth = base * base * base * base
    tail = fourth * fourth * fourth * fourth / 2
    return 0.5 + math.copysign(0.5 - tail, z), 16 * tail * base * slope


@kernel
def biweight(share: float) -> float:
    """Tukey's weight for a residual given as a share of the cut-off."""
    left = 1 - share * share
    return left * left if left > 0 else 0.0
