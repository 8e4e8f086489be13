"""Whole pictures as other cameras might have taken them. A judge needs all of a picture's objects."""

import numpy as np

from ovalis.geometry.gaussian import TRANSPOSE, transform
from ovalis.synthetic.noise import log_uniform
from ovalis.training.augment import degrade, label_crop, recolour
from ovalis.training.samples import Sample

LARGEST_SIDE = 640
"""In pixels. Of a larger picture a part is taken."""
_COLOUR = 0.7  # the strength of changes to colour, sharpness and noise


def varied_view(
    image: Sample, zoom: tuple[float, float], rng: np.random.Generator, largest: int = LARGEST_SIDE
) -> Sample:
    """The picture resized by a factor in this range, mirrored, turned and recoloured."""
    image = image.resized(log_uniform(rng, *zoom))
    left, top = (rng.integers(max(1, side - largest)) for side in image.pixels.shape[1::-1])
    pixels = image.pixels[top : top + largest, left : left + largest]
    params = image.params - np.array([left, top, 0, 0, 0])
    for _ in range(rng.integers(4)):  # mirror, and then turn about the diagonal
        params = transform(params, np.array([[-1.0, 0, pixels.shape[1] - 1], [0, 1, 0]]))
        pixels, params = pixels[:, ::-1].swapaxes(0, 1), transform(params, TRANSPOSE)
    pixels = degrade(recolour(np.ascontiguousarray(pixels), _COLOUR, rng), _COLOUR, rng)
    return label_crop(Sample(pixels, params, image.classes), by_visible_part=False)
