"""Linear light at any point of a picture, for the compiled loops that look at a hole."""

from typing import NamedTuple

import numpy as np

from ovalis.arrays import Array, Floats
from ovalis.fitting.curves import to_linear
from ovalis.fitting.numerics import sample
from ovalis.fitting.tone import Tone
from ovalis.jit import kernel

_TABLE_STEPS = 128

# A plane of light over an outline: its mean, and its rise for each pixel from the centre.
LEVEL, PER_X, PER_Y = range(3)


class Light(NamedTuple):
    """A picture with its tone curve. Light is a share of white."""

    grey: Array
    table: Floats
    steps_per_value: float

    @staticmethod
    def of(grey: Array, tone: Tone) -> "Light":
        """For a float32 picture."""
        table = to_linear(np.arange(_TABLE_STEPS + 1) / _TABLE_STEPS, tone.curve)
        return Light(grey, table, _TABLE_STEPS / tone.white)


@kernel
def light_of(light: Light, value: float) -> float:
    """The light that a stored value stands for."""
    at = value * light.steps_per_value
    step = min(max(int(at), 0), _TABLE_STEPS - 1)
    return float(light.table[step] + (at - step) * (light.table[step + 1] - light.table[step]))


@kernel
def light_at(light: Light, x: float, y: float) -> float:
    """The light at a point, between pixels too."""
    return light_of(light, sample(light.grey, x, y))
