"""Training examples and how they are batched."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace

import cv2
import numpy as np

from ovalis.arrays import Floats, Ints, Pixels
from ovalis.detectors.board_view import view_board
from ovalis.detectors.card import WorkingScale
from ovalis.geometry.gaussian import TRANSPOSE, resize_affine, transform
from ovalis.io.sets import LabelledImage
from ovalis.pixels import resize_by, to_8_bit, to_rgb

IGNORED = -1
"""The class of an outline that is neither to be found nor held against the network."""
DECOY = -2
"""The class of an outline that is only a place worth cropping. Augmentation drops it."""


@dataclass(frozen=True)
class Sample:
    """A picture with its outlines and their classes, as a network is shown it."""

    pixels: Pixels
    """(H, W, 3) uint8."""
    params: Floats
    classes: Ints
    loose: bool = False
    """Whether the labels tell what is an object, but not its exact outline."""

    @staticmethod
    def from_labelled(image: LabelledImage, classes: Sequence[str]) -> "Sample":
        """With a single class, every label counts as that class."""
        truth = image.ellipses
        numbers = [
            IGNORED if ignore else classes.index(label) if len(classes) > 1 else 0
            for label, ignore in zip(truth.label, truth.columns["ignore"], strict=True)
        ]
        return Sample(to_rgb(to_8_bit(image.read())), truth.params, np.array(numbers, np.intp))

    def resized(self, scale: float) -> "Sample":
        """The picture and its outlines, scaled by one factor."""
        pixels = resize_by(self.pixels, scale)
        affine = resize_affine(*np.divide(pixels.shape[1::-1], self.pixels.shape[1::-1]))
        return replace(self, pixels=pixels, params=transform(self.params, affine))


Source = Callable[[np.random.Generator], Sample]
"""Makes one augmented crop, always of the same size."""


def mixture(sources: Sequence[tuple[float, Source]]) -> Source:
    """Draw from each source in proportion to its weight."""
    limits = np.cumsum([weight for weight, _ in sources])
    return lambda rng: sources[int(np.searchsorted(limits, rng.uniform(0, limits[-1])))][1](rng)


def at_working_scale(sample: Sample, scale: WorkingScale) -> Sample:
    """The sample turned and sized as the detector would show it to the network."""
    if scale.board_width is None:
        return sample.resized(scale.zoom)
    view = view_board(sample.pixels)
    if view.horizontal:
        sample = Sample(
            cv2.transpose(sample.pixels), transform(sample.params, TRANSPOSE), sample.classes
        )
    return sample.resized(view.zoom(scale.board_width))
