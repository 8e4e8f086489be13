"""What the one-stage network's outputs mean. Training and inference both read this.

Each head is a grid of cells; each cell has one slot for each of the head's radii; each slot has a
score, five shape numbers and, where there are several classes, a logit for each. Slots of several
radii let one cell report concentric rims.
"""

from types import ModuleType
from typing import Annotated, Any

import numpy as np
from pydantic import Field

from ovalis.detectors.card import Size
from ovalis.io.files import Strict

SHAPE = slice(1, 6)
CLASSES = slice(6, None)

Width = Annotated[int, Field(ge=1, le=1024)]


class Head(Strict):
    """One grid of cells, `stride` pixels apart, with a slot for each radius in pixels."""

    stride: Annotated[int, Field(ge=4, le=32)]
    radii: Annotated[tuple[Size, ...], Field(min_length=1, max_length=16)]


class Layout(Strict):
    """The network's shape, as the card's `settings` hold it."""

    widths: Annotated[tuple[Width, ...], Field(min_length=3, max_length=6)]
    """Channels at strides 2, 4, 8 and so on."""
    depths: tuple[Annotated[int, Field(ge=0, le=16)], ...]
    """Residual convolutions at each of those strides."""
    fine_width: Width | None = None
    """The channels that the finest head reads, if they are not as many as that stride has."""
    heads: Annotated[tuple[Head, ...], Field(min_length=1)]
    """Finest first."""
    band: Size
    """A slot answers for objects whose radius is within this factor of its own."""
    slack: float = 0.0
    """Pixels by which outlines are widened when the score is judged, so tiny ones can score well."""

    @property
    def multiple(self) -> int:
        """The network's input sides are multiples of this."""
        return 1 << len(self.widths)


def slot_channels(classes: int) -> int:
    """The number of outputs in a slot, for a model with so many classes."""
    return 6 + (classes if classes > 1 else 0)


def cell_centre(index: Any, stride: int) -> Any:
    """The pixel coordinate of the centre of a row or column of cells."""
    return index * stride + (stride - 1) / 2


def decode_shape(raw: Any, anchors: Any, xp: ModuleType = np) -> tuple[Any, ...]:
    """cx, cy, Σxx, Σxy, Σyy from (N, 5) outputs and (N, 3) anchors: x, y, radius.

    The outputs are the centre's offset and the Cholesky factor of Σ, so there is no angle to wrap.
    """
    radius = anchors[:, 2]
    wide = radius * xp.exp(xp.clip(raw[:, 2], -4, 4))
    tall = radius * xp.exp(xp.clip(raw[:, 3], -4, 4))
    shear = raw[:, 4] * tall
    cx, cy = anchors[:, 0] + raw[:, 0] * radius, anchors[:, 1] + raw[:, 1] * radius
    return cx, cy, wide * wide, wide * shear, shear * shear + tall * tall
