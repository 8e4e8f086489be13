"""A camera's tone curve, and how far it moves an edge. Brightness is a share of the picture's white.

A *curve* is a number: 0 is linear, 1 is sRGB, and others lie between and beyond them.
"""

import math
from functools import lru_cache
from typing import Any

import numpy as np

from ovalis.arrays import Array, Floats
from ovalis.fitting.numerics import normal_distribution
from ovalis.jit import Vector, kernel, loop

LINEAR = 0.0
SRGB = 1.0
_SRGB_EXPONENT = 2.4  # IEC 61966-2-1
_SRGB_LIFT = 0.055  # the same

# A table is even in the root of the light, in which every curve is nearly straight.
_TABLE_STEPS = 256  # from black to white
_TABLE_LENGTH = 4 * _TABLE_STEPS  # it goes on straight beyond that
_NODE_SPACING = 0.9  # blurs, between the places at which an edge's centroid is summed
_NODES = 9


def _lift_and_exponent(curve: float) -> tuple[float, float]:
    return _SRGB_LIFT * max(curve, 0.0), 1 + (_SRGB_EXPONENT - 1) * curve


def to_linear(values: Any, curve: float) -> Floats:
    """The light that a camera with this curve stores as `values`."""
    lift, exponent = _lift_and_exponent(curve)
    return np.asarray((np.maximum(values + lift, 0.0) / (1 + lift)) ** exponent)


@lru_cache(16)
def curve_table(curve: float) -> Floats:
    """For `stored_value`. It is empty for a linear camera."""
    lift, exponent = _lift_and_exponent(curve)
    roots = np.arange(_TABLE_LENGTH if curve else 0) / _TABLE_STEPS
    return np.asarray((1 + lift) * roots ** (2 / exponent) - lift)


@kernel
def stored_value(table: Floats, light: float) -> float:
    """The value that a camera stores for `light`."""
    if not len(table):
        return light
    at = math.sqrt(light if light > 0 else 0.0) * _TABLE_STEPS
    step = np.uint32(min(at, _TABLE_LENGTH - 2.0))
    return float(table[step] + (at - step) * (table[step + 1] - table[step]))


@kernel
def curve_shift(table: Floats, inside: float, outside: float) -> float:
    """How many blurs outside its apparent place an edge between these lights truly lies."""
    low, high, total = stored_value(table, inside), stored_value(table, outside), 0.0
    if not len(table) or low == high:
        return 0.0
    for node in range(_NODES):
        share = normal_distribution((node - _NODES // 2) * _NODE_SPACING)[0]
        total += stored_value(table, inside + (outside - inside) * share) - low
    return (total / (high - low) - _NODES / 2) * _NODE_SPACING


def curve_shifts(inside: Array, outside: Array, curve: float) -> Floats:
    """`curve_shift` for edges between these stored values; 0 where both are NaN."""
    shifts = np.zeros(len(inside))
    if curve:
        lights = to_linear(np.fmax((inside, outside), 0.0), curve)
        _fill_shifts(curve_table(curve), lights[0], lights[1], shifts)
    return shifts


@loop
def _fill_shifts(table: Vector, inside: Vector, outside: Vector, shifts: Vector) -> None:
    for row in range(len(shifts)):
        shifts[row] = curve_shift(table, inside[row], outside[row])
