"""The labels of one image: an `Annotation` while a file is read, then a `LabelledImage`."""

import logging
from collections.abc import Sequence
from dataclasses import dataclass, field
from pathlib import Path
from typing import Literal

import numpy as np

from ovalis.arrays import Floats, Pixels
from ovalis.errors import OvalisError
from ovalis.geometry import Ellipses
from ovalis.io.images import read_image
from ovalis.limits import MAX_COORDINATE

Shape = Sequence[float] | Floats
"""cx, cy, a, b and theta."""
Split = Literal["train", "validation", "test"]
_SMALLEST_SEMI_AXIS_PX = 1e-3


@dataclass
class Annotation:
    """Collects the labels of one image, which goes by the name that the label file gives it."""

    image: str
    where: str
    """The place in the label file, for messages."""
    size: tuple[int, int] | None = None
    """Width and height, where the format stores them."""
    folder: str = ""
    """The subfolder in which the image is looked for first, such as its subset's."""
    other_name: str = ""
    """Tried if no image goes by `image`."""
    split: Split | None = None
    shapes: list[Shape] = field(default_factory=list)
    labels: list[str] = field(default_factory=list)
    ignored: list[bool] = field(default_factory=list)
    scores: list[float] = field(default_factory=list)
    places: list[str] = field(default_factory=list)
    """Where each row stands in the label file."""

    def add(
        self,
        shape: Shape | None,
        label: object,
        where: str,
        ignore: bool = False,
        score: float = 1.0,
    ) -> None:
        """Add a shape in Ovalis's geometry. None stands for a point or a line."""
        if shape is None:
            logging.getLogger("ovalis").warning("%s: left out, since it has no area", where)
            return
        if not all(abs(value) < MAX_COORDINATE for value in shape):
            raise OvalisError(f"{where}: the numbers must be finite and below {MAX_COORDINATE:,}")
        _, _, a, b, _ = shape
        if min(a, b) < _SMALLEST_SEMI_AXIS_PX:
            raise OvalisError(f"{where}: both semi-axes must be above 0")
        self.shapes.append(shape)
        self.labels.append(str(label))
        self.ignored.append(ignore)
        self.scores.append(score)
        self.places.append(where)

    def ellipses(self) -> Ellipses:
        """The rows added so far, with an `ignore` column."""
        ignore = np.array(self.ignored, bool)
        return Ellipses(np.array(self.shapes), self.scores, self.labels, {"ignore": ignore})


@dataclass(frozen=True)
class LabelledImage:
    """One image of a set. `ellipses` always has a boolean `ignore` column."""

    name: str
    path: Path
    ellipses: Ellipses
    page: int | None = None
    size: tuple[int, int] | None = None
    """The width and height that the labels were drawn on, where the format says."""
    places: tuple[str, ...] = ()
    """Where each row stands in the label file."""
    split: Split | None = None
    """One of "train", "validation" or "test", in a set that has several of them."""

    def read(self) -> Pixels:
        """Decode the image. It is refused if the labels were drawn on one of another size."""
        pixels = read_image(self.path, self.page)
        height, width = pixels.shape[:2]
        if self.size and all(self.size) and tuple(self.size) != (width, height):
            drawn_on = "x".join(map(str, self.size))
            raise OvalisError(
                f"{self.path} is {width}x{height} upright, but was labelled at {drawn_on}"
            )
        return pixels

    def width_and_height(self) -> tuple[int, int]:
        """In pixels. The image is decoded only if `size` is not known."""
        if self.size and all(self.size):
            return self.size
        height, width = self.read().shape[:2]
        return width, height
