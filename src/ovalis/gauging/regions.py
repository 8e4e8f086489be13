"""Regions of a picture, each with a count of its own."""

import os
from collections.abc import Sequence
from dataclasses import dataclass
from numbers import Real
from typing import Any, NamedTuple

import numpy as np

from ovalis.arrays import Bools, Floats, Ints
from ovalis.errors import OvalisError
from ovalis.io.images import ImageLike, as_pixels

_FULL_RANGE = 127  # a mask with a higher value is a painted picture, not a table of small numbers
_NOISE_SHARE = 8  # in such a picture, up to the peak over this is black that JPEG has disturbed


class Rectangle(NamedTuple):
    """The pixels from column `x` and row `y` on, `width` by `height` of them."""

    x: float
    y: float
    width: float
    height: float

    def holds(self, points: Floats) -> Bools:
        """For (N, 2) points. Rectangles that lie side by side share none and miss none."""
        offsets = points + 0.5 - (self.x, self.y)
        return np.asarray(((offsets >= 0) & (offsets < (self.width, self.height))).all(axis=1))

    def check_fits(self, width: int, height: int) -> None:
        """Refuse a picture that the rectangle does not touch."""
        if not (-self.width < self.x < width and -self.height < self.y < height):
            typed = ",".join(f"{number:g}" for number in self)
            raise OvalisError(f"The region {typed} lies outside the {width}x{height} image")


@dataclass(frozen=True)
class Mask:
    """The pixels that are not black in a picture of the image's size."""

    bits: bytes
    """Packed, because it is sent to a worker with every piece of work."""
    width: int
    height: int

    @staticmethod
    def read(image: ImageLike) -> "Mask":
        """From a path, an array or a Pillow image."""
        pixels = as_pixels(image)
        values = pixels.max(axis=2) if pixels.ndim == 3 else pixels
        peak = values.max()
        inside = values > (peak / _NOISE_SHARE if peak > _FULL_RANGE else 0)
        if not inside.any():
            name = f" {image}" if isinstance(image, str | os.PathLike) else ""
            raise OvalisError(f"The mask{name} is all black. Paint the region white.")
        return Mask(np.packbits(inside).tobytes(), *inside.shape[::-1])

    def holds(self, points: Floats) -> Bools:
        """For (N, 2) points in the picture."""
        column, row = np.floor(points + 0.5).astype(np.intp).T
        byte, bit = np.divmod(row * self.width + column, 8)
        return np.asarray(np.frombuffer(self.bits, np.uint8)[byte] >> (7 - bit) & 1, bool)

    def check_fits(self, width: int, height: int) -> None:
        """Refuse a picture of another size."""
        if (width, height) != (self.width, self.height):
            raise OvalisError(
                f"The region's mask is {self.width}x{self.height}, but the image is {width}x{height}"
            )


Region = Rectangle | Mask
RegionsLike = Any
"""A rectangle (x, y, width, height) or a mask (a path or an image), or a list of those."""


def as_regions(given: RegionsLike) -> list[Region]:
    """Check rectangles and read masks."""
    if isinstance(given, np.ndarray) and given.ndim == 1:
        given = given.tolist()
    if isinstance(given, Mask):
        return [given]
    if isinstance(given, str) or not isinstance(given, Sequence):
        return [Mask.read(given)]
    if not any(isinstance(part, Real) for part in given):
        return [region for part in given for region in as_regions(part)]
    numeric = len(given) == 4 and all(isinstance(part, Real) for part in given)
    if not (numeric and np.isfinite(given).all() and min(given[2:]) > 0):
        raise OvalisError(f"A region is x, y, width and height in pixels, not {tuple(given)}")
    return [Rectangle(*map(float, given))]


def region_numbers(regions: Sequence[Region], centres: Floats, shape: tuple[int, ...]) -> Ints:
    """For each centre, the number from 1 of the first region that holds it, or else 0.

    A centre beyond the border belongs where the nearest pixel does.
    """
    height, width = shape[:2]
    points, numbers = centres.clip(0, (width - 1, height - 1)), np.zeros(len(centres), np.intp)
    for number, region in enumerate(regions, 1):
        region.check_fits(width, height)
        numbers[(numbers == 0) & region.holds(points)] = number
    return numbers
