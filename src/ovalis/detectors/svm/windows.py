"""SIFT and POAG of sliding windows, from integral images (Gu et al. 2019, section 2.1).

A window is 4 x 4 cells and moves one cell at a time, which is the paper's quarter-window stride.
Neighbouring windows therefore share their cells' histograms.

SIFT is the cells' histograms of gradient direction. POAG divides the window into 1x1 up to 5x5
blocks: its first value is the window's mean brightness, and the rest are each block's mean less that.
"""

import math
from collections.abc import Sequence
from functools import cache
from typing import NamedTuple

import cv2
import numpy as np

from ovalis.arrays import Array, Floats, Ints, Pixels
from ovalis.jit import kernel

RHO = 0.35
"""A circle's radius as a share of its window's side."""
CELLS = 4  # along a window's side, as in SIFT (Lowe 2004)
BINS = 8  # directions of gradient, as in SIFT
SIFT_LENGTH = CELLS * CELLS * BINS
SIFT_CLIP = 0.2  # the largest entry of a normalised descriptor, as in SIFT
POAG_LEVELS = 5
POAG_LENGTH = sum(level * level for level in range(1, POAG_LEVELS + 1))
SIFT_SOFTENING = 12.0
"""Added to a descriptor's length, for each pixel of a cell, so that blank noise stays small."""

_SMALLEST_CELL = 2.0  # px
_SIZES_AN_OCTAVE = 4
_WHITE = 255
# Whole numbers in the ratio 1 to root 2, the lengths of a step along an axis and along a diagonal.
_AXIS_WEIGHT = 5
_DIAGONAL_WEIGHT = 7


def cell_sizes(smallest: float, largest: float) -> list[int]:
    """Whole-pixel cells, a factor of about 2^(1/4) apart, for circles of these diameters."""
    low, high = (max(_SMALLEST_CELL, size / (2 * CELLS * RHO)) for size in (smallest, largest))
    count = math.ceil(_SIZES_AN_OCTAVE * math.log2(high / low)) + 1
    return sorted({round(cell) for cell in np.geomspace(low, high, count)})


def window_circles(cell: int, rows: Ints, columns: Ints) -> Floats:
    """(N, 3) centre and radius that windows stand for. Window (0, 0) begins a cell outside."""
    cx, cy = (columns + 1) * cell - 0.5, (rows + 1) * cell - 0.5
    return np.column_stack([cx, cy, np.full(len(rows), CELLS * RHO * cell)])


def invert(features: Array) -> Array:
    """The features of the same windows in the negative image."""
    sift = np.roll(features[:, :SIFT_LENGTH].reshape(-1, CELLS * CELLS, BINS), BINS // 2, axis=2)
    poag = -features[:, SIFT_LENGTH:]
    poag[:, 0] += _WHITE
    return np.column_stack([sift.reshape(-1, SIFT_LENGTH), poag])


@cache
def poag_corners(cell: int) -> tuple[Ints, Floats]:
    """POAG as a linear map of integral-image values: (P, 2) places in the window, and (55, P)."""
    side = CELLS * cell
    weights: dict[tuple[int, int], Floats] = {}
    blocks = [(n, i, j) for n in range(1, POAG_LEVELS + 1) for i in range(n) for j in range(n)]
    for feature, (n, i, j) in enumerate(blocks):
        # Block (i, j) of n x n, with its sides rounded to whole pixels.
        top, bottom, left, right = ((2 * k * side + n) // (2 * n) for k in (i, i + 1, j, j + 1))
        area = (bottom - top) * (right - left)
        signs = {(top, left): 1, (top, right): -1, (bottom, left): -1, (bottom, right): 1}
        for place, sign in signs.items():
            weights.setdefault(place, np.zeros(POAG_LENGTH))[feature] = sign / area
    matrix = np.column_stack(list(weights.values()))
    matrix[1:] -= matrix[0]
    return np.array(list(weights)), matrix


def _windows_before(position: int, cell: int) -> int:
    """How many windows along one axis have their centres before this pixel."""
    return max(0, math.ceil(position / cell) - 1)


class _Grid(NamedTuple):
    """The corners of one size of cell, in a strip's padded picture."""

    cell: int
    top: int
    left: int
    rows: int
    columns: int


class Strip:
    """The windows of several sizes whose centres lie in rows `top` to `bottom` of a picture."""

    def __init__(self, grey: Pixels, cells: Sequence[int], top: int, bottom: int) -> None:
        height, width = grey.shape
        self.rows = {
            cell: range(_windows_before(top, cell), _windows_before(bottom, cell)) for cell in cells
        }
        self.columns = {cell: _windows_before(width, cell) for cell in cells}
        # Beyond the border the picture goes on as it ends.
        self._margin = CELLS // 2 * max(cells) + 1
        self._top = top - self._margin
        first, last = max(0, self._top), min(height, bottom + self._margin)
        borders = first - self._top, bottom + self._margin - last, self._margin, self._margin
        padded = cv2.copyMakeBorder(grey[first:last], *borders, cv2.BORDER_REPLICATE)
        # 32-bit sums may wrap round; their differences are still exact.
        self._brightness = cv2.integral(padded, sdepth=cv2.CV_32S)
        grids = [
            _Grid(
                cell, *self._origin(cell), len(self.rows[cell]) + CELLS, self.columns[cell] + CELLS
            )
            for cell in cells
        ]
        ends = np.cumsum([grid.rows * grid.columns * BINS for grid in grids])
        corners = np.zeros(ends[-1], np.int32)
        _sample_orientation_integrals(*cv2.spatialGradient(padded), np.array(grids), corners)
        self._corners = dict(zip(cells, np.split(corners, ends[:-1]), strict=True))

    def _origin(self, cell: int) -> tuple[int, int]:
        """The row and column, in the padded picture, of the first window's top left corner."""
        return (self.rows[cell].start - 1) * cell - self._top, self._margin - cell

    def _histograms(self, cell: int) -> Array:
        """(rows + 3, (columns + 3) x 8): the mean gradient in each direction in each cell."""
        rows, columns = len(self.rows[cell]) + CELLS - 1, self.columns[cell] + CELLS - 1
        histograms = np.empty((rows, columns * BINS), np.float32)
        _difference(self._corners[cell].reshape(len(histograms) + 1, -1), cell, histograms)
        return histograms

    def features(self, cell: int, rows: Ints, columns: Ints) -> Array:
        """(N, 183) features of the windows at these rows and columns: SIFT, then POAG."""
        rows = rows - self.rows[cell].start
        histograms, sift = self._histograms(cell), np.empty((len(rows), SIFT_LENGTH), np.float32)
        for row, column, descriptor in zip(rows.tolist(), columns.tolist(), sift, strict=True):
            _sift(histograms, row, column, descriptor)
        places, matrix = poag_corners(cell)
        y, x = np.array(self._origin(cell))[:, None, None] + places.T[:, None]
        y, x, integral = y + cell * rows[:, None], x + cell * columns[:, None], self._brightness
        top, left = y[:, :1], x[:, :1]
        sums = integral[y, x] - integral[top, x] - integral[y, left] + integral[top, left]
        return np.column_stack([sift, sums @ matrix.T]).astype(np.float32)

    def scores(self, cell: int, weights: Floats, bias: float) -> Array:
        """(rows, columns): each window's SVM score as a dark or a bright circle, whichever is higher.

        POAG is linear in the integral image, so the SVM's weights are folded into it.
        """
        places, matrix = poag_corners(cell)
        dark_and_bright = np.stack([weights, invert(weights[None])[0]])
        sift = dark_and_bright[:, :SIFT_LENGTH].astype(np.float32, order="C")
        folded = weights[SIFT_LENGTH:] @ matrix
        bright_bias = _WHITE * weights[SIFT_LENGTH]
        places = places + self._origin(cell)
        histograms = self._histograms(cell)
        scores = np.empty((len(self.rows[cell]), self.columns[cell]), np.float32)
        _score(histograms, self._brightness, cell, places, folded, sift, bright_bias, scores)
        return scores + np.float32(bias)


@kernel
def _sample_orientation_integrals(dx: Array, dy: Array, grids: Ints, corners: Array) -> None:
    """The integral image of each of eight directions, kept only at the corners of cells.

    A gradient is split between its two nearest directions, as the sides of a parallelogram.
    Each row of `grids` is a `_Grid`; `corners` gets their values one grid after another.
    """
    height, width = dx.shape
    columns, integral = np.zeros((BINS, width), np.int32), np.zeros((width + 1, BINS), np.int32)
    for y in range(height):
        summed, start = False, 0
        for grid in range(len(grids)):
            cell, top, left, rows, count = grids[grid]
            if y >= top and (y - top) % cell == 0 and (y - top) // cell < rows:
                if not summed:
                    _sum_along(columns, integral)
                    summed = True
                at = start + (y - top) // cell * count * BINS
                for column in range(count):
                    x = left + column * cell
                    for direction in range(BINS):
                        corners[at + column * BINS + direction] = integral[x, direction]
            start += rows * count * BINS
        _add_row(dx[y], dy[y], columns)


@kernel
def _add_row(dx: Array, dy: Array, columns: Array) -> None:
    """Add one row's gradients to the (BINS, width) sums down each column."""
    # One plain loop for each direction, which the compiler turns into vector instructions.
    for direction in range(BINS):
        sums, quarter = columns[direction], direction // 2
        along, across = (dx, dy) if quarter % 2 == 0 else (dy, dx)
        sign = np.int32(1 if quarter < 2 else -1)
        if direction % 2 == 0:
            for x in range(len(sums)):
                part = np.int32(sign * along[x] - abs(across[x]))
                sums[x] += max(np.int32(0), part) * np.int32(_AXIS_WEIGHT)
        else:
            other = sign if quarter % 2 == 0 else np.int32(-sign)
            for x in range(len(sums)):
                part = min(np.int32(sign * along[x]), np.int32(other * across[x]))
                sums[x] += max(np.int32(0), part) * np.int32(_DIAGONAL_WEIGHT)


@kernel
def _sum_along(columns: Array, integral: Array) -> None:
    """Add the columns' sums up from left to right, which gives one row of the integral image."""
    for direction in range(BINS):
        total = 0
        for x in range(columns.shape[1]):
            total += columns[direction, x]
            integral[x + 1, direction] = total


@kernel
def _difference(corners: Array, cell: int, histograms: Array) -> None:
    """Each cell's mean gradient in each direction, from the integral image at its corners."""
    scale = np.float32(1 / (_AXIS_WEIGHT * cell * cell))
    for i in range(len(histograms)):
        above, below, row = corners[i], corners[i + 1], histograms[i]
        for k in range(len(row)):
            total = np.int32(below[k + BINS] - below[k] - above[k + BINS] + above[k])
            row[k] = np.float32(total) * scale


@kernel
def _sift(histograms: Array, row: int, column: int, descriptor: Array) -> None:
    """Fill one window's descriptor: normalised, clipped and normalised again (Lowe 2004)."""
    energy = np.float32(0)
    for i in range(CELLS):
        cells = histograms[row + i, column * BINS :]
        for k in range(CELLS * BINS):
            descriptor[i * CELLS * BINS + k] = cells[k]
            energy += cells[k] * cells[k]
    ceiling = np.float32(SIFT_CLIP * (math.sqrt(energy) + SIFT_SOFTENING))
    energy = np.float32(0)
    for k in range(SIFT_LENGTH):
        descriptor[k] = min(descriptor[k], ceiling)
        energy += descriptor[k] * descriptor[k]
    scale = np.float32(1 / (math.sqrt(energy) + SIFT_SOFTENING))
    for k in range(SIFT_LENGTH):
        descriptor[k] *= scale


@kernel
def _score(
    histograms: Array,
    integral: Array,
    cell: int,
    places: Ints,
    folded: Floats,
    sift: Array,
    bright_bias: float,
    scores: Array,
) -> None:
    """Fill `scores`, without the SVM's bias.

    `folded` weighs the integral image at each of `places`. The rows of `sift` weigh the descriptor
    of a dark and of a bright circle.
    """
    descriptor, poag = np.empty(SIFT_LENGTH, np.float32), np.empty(scores.shape[1])
    for row in range(len(scores)):
        poag[:] = 0.0
        top = integral[places[0, 0] + row * cell]
        for p in range(len(places)):
            line, x = integral[places[p, 0] + row * cell], np.uint64(places[p, 1])
            for column in range(len(poag)):
                at = x + np.uint64(
                    column * cell
                )  # unsigned, to spare the test for a negative index
                poag[column] += folded[p] * np.int32(line[at] - top[at])
        for column in range(len(poag)):
            _sift(histograms, row, column, descriptor)
            dark, bright = np.float32(0), np.float32(0)
            for k in range(SIFT_LENGTH):
                dark += sift[0, k] * descriptor[k]
                bright += sift[1, k] * descriptor[k]
            scores[row, column] = max(dark + poag[column], bright - poag[column] + bright_bias)
