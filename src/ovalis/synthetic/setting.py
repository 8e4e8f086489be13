"""What the objects of one rendered scene share, and the form of a kind of object.

A kind draws one look at random and returns a painter, so that a scene can hold many of a kind, as
real parts do. The painter's ellipse is the outermost rim.
"""

from collections.abc import Callable
from dataclasses import dataclass

import numpy as np
from numpy.random import Generator

from ovalis.arrays import Floats
from ovalis.synthetic.canvas import Canvas, Shade

Painter = Callable[[Canvas, Floats], None]


@dataclass(frozen=True)
class Setting:
    """What the objects of one scene share."""

    ground: Floats
    light: float
    """The direction in which shadows fall."""
    lean: Floats
    """How far a point moves in the image for each unit that it is raised."""

    @property
    def shadow(self) -> Floats:
        """The unit vector along which shadows fall."""
        return np.array([np.cos(self.light), np.sin(self.light)])


Kind = Callable[[Generator, Setting], Painter]


def metal(rng: Generator, setting: Setting, strength: float = 1.0) -> Shade:
    """The random shading of a metal face under the scene's light."""
    slope, sheen, dome, grain = rng.normal(0, (0.25, 0.2, 0.2, 0.09)) * (rng.random(4) < 0.65)
    return Shade(slope * strength, setting.light, sheen * strength, dome * strength, grain=grain)
