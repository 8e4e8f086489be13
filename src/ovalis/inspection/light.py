"""Linear light at any point of a picture, for the compiled loops that look at a hole."""

import numpy as np

from ovalis.arrays import Array, Floats
from ovalis.fitting.curves import to_linear
from ovalis.fitting.numerics import sample
from ovalis.fitting.tone import Tone
from ovalis.jit import kernel

Light = tuple[Array, Floats]
"""A float32 picture and its `light_table`. Light is a share of white."""

_TABLE_STEPS = 128


def light_table(tone: Tone) -> Floats:
    """The light at equal steps from black to white, and then the steps for each stored value."""
    light = to_linear(np.arange(_TABLE_STEPS + 1) / _TABLE_STEPS, tone.curve)
    return np.append(light, _TABLE_STEPS / tone.white)


@kernel
def light_of(table: Floats, value: float) -> float:
    """The light that a stored value stands for."""
    at = value * table[_TABLE_STEPS + 1]
    step = min(max(int(at), 0), _TABLE_STEPS - 1)
    return float(table[step] + (at - step) * (table[step + 1] - table[step]))


@kernel
def light_at(light: Light, x: float, y: float) -> float:
    """The light at a point, between pixels too."""
    return light_of(light[1], sample(light[0], x, y))
