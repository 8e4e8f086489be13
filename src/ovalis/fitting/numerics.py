"""Small compiled pieces that the two steps of the edge fit share.

Inside the fit an ellipse is its *frame*: cx, cy and the three entries xx, yy, xy of the symmetric
matrix that maps the unit circle to it. Unlike a, b and theta these stay smooth at a circle.
"""

import math

from ovalis.arrays import Array, Floats
from ovalis.jit import kernel

CX, CY, XX, YY, XY = range(5)
"""The entries of a frame, all in pixels."""
FRAME_SIZE = 5
LEAST_SEMI_AXIS = 0.7  # px; an outline that shrinks below this has collapsed
MAD_TO_SIGMA = 1.48  # a normal distribution's standard deviation over its median absolute deviation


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
        for j in range(k, width):
            system[k, j] *= inverse
        for i in range(size):
            if i != k:
                factor = system[i, k]
                for j in range(k, width):
                    system[i, j] -= factor * system[k, j]


@kernel
def median(values: Floats, count: int) -> float:
    """The upper median of the first `count` values, or 0 of none. Quickselect reorders them."""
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
        low = i if j < middle else low
        high = j if middle < i else high
    return float(values[middle]) if count else 0.0


@kernel
def sample(grey: Array, x: float, y: float) -> float:
    """Bilinear. A point beyond the picture takes the nearest pixel's value."""
    # Kept just short of the last pixel, so that a next one exists.
    x = min(max(x, 0.0), grey.shape[1] - 1.001)
    y = min(max(y, 0.0), grey.shape[0] - 1.001)
    i, j = int(y), int(x)
    upper = grey[i, j] + (x - j) * (grey[i, j + 1] - grey[i, j])
    lower = grey[i + 1, j] + (x - j) * (grey[i + 1, j + 1] - grey[i + 1, j])
    return float(upper + (y - i) * (lower - upper))


@kernel
def biweight(share: float) -> float:
    """Tukey's weight for a residual given as a share of the cut-off."""
    return (1 - share * share) * (1 - share * share) if abs(share) < 1 else 0.0
