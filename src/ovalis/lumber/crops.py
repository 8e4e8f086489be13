"""The knot paper's training crops (Pan et al. 2021, 3.2)."""

from collections.abc import Iterator

import numpy as np

from ovalis.arrays import Pixels
from ovalis.geometry import Ellipses
from ovalis.geometry.gaussian import resize_affine
from ovalis.geometry.outline import visible_parts
from ovalis.pixels import resize

_LEAST_SHARE = 0.1  # of a knot that must be in the crop for it to keep its label


def square_crops(
    pixels: Pixels, knots: Ellipses, count: int, rng: np.random.Generator, size: int = 512
) -> Iterator[tuple[Pixels, Ellipses]]:
    """Cut random squares as wide as the picture's shorter side, each holding part of a knot.

    Args:
        pixels: the picture.
        knots: its knots, in pixels. With none, there are no crops.
        count: the number of crops.
        rng: the source of randomness.
        size: the side in pixels to which each crop is resized.

    Yields:
        Each crop and its knots. A knot that the crop cuts becomes the ellipse of its visible part.

    Example:
        >>> knots, rng = Ellipses([(400, 90, 50, 30, 0)]), np.random.default_rng(0)
        >>> crops = square_crops(np.zeros((200, 900), np.uint8), knots, 2, rng)
        >>> [(crop.shape, len(own)) for crop, own in crops]
        [((512, 512), 1), ((512, 512), 1)]
    """
    extent = np.array(pixels.shape[1::-1])
    side = int(extent.min())
    for _ in range(count if len(knots) else 0):
        focus = knots.params[rng.integers(len(knots)), :2]
        left, top = (focus - rng.uniform(0, side, 2)).clip(0, extent - side).round().astype(int)
        moved = knots.transform([[1, 0, -left], [0, 1, -top]]).transform(
            resize_affine(size / side, size / side)
        )
        parts, share = visible_parts(moved.params, size, size)
        yield (
            resize(pixels[top : top + side, left : left + side], size, size),
            moved.with_params(parts)[share > _LEAST_SHARE],
        )
