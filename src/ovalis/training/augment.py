"""Random crops of labelled images, as other cameras and scanners might have taken them."""

import math
from collections.abc import Sequence
from dataclasses import dataclass

import cv2
import numpy as np

from ovalis.arrays import Floats, Pixels
from ovalis.detectors.scales import LEVEL_STEP
from ovalis.geometry.gaussian import rotation, transform
from ovalis.geometry.outline import visible_parts
from ovalis.pixels import LUMINANCE, MID_GREY
from ovalis.synthetic.noise import log_uniform
from ovalis.training.sample_store import SampleStore
from ovalis.training.samples import DECOY, IGNORED, Sample, Source, mixture

Range = tuple[float, float]
_NOISE = np.random.default_rng(0).normal(0, 16, 1 << 22).round().clip(-127, 127).astype(np.int8)


@dataclass(frozen=True)
class Augmentation:
    """How crops are varied. `size` is their side in pixels, and `zoom` a range of factors."""

    size: int = 160
    zoom: Range = (0.7, 1.4)
    stretch: Range = (0.8, 1.25)
    """Of the image's y axis against its x axis."""
    mild_share: float = 0.0
    """The share of crops with nearly the image's own zoom and stretch."""
    exact_share: float = 0.0
    """The share of crops that are only flipped and transposed, pixel for pixel."""
    turn_share: float = 0.5
    """The share of crops turned by a right angle or, half of them, by any angle."""
    colour: float = 1.0
    """The strength of changes to colour, sharpness and noise."""
    object_share: float = 0.7
    """The share of crops placed on an object rather than anywhere."""
    label_visible_part: bool = False
    """Whether a cut object is labelled by the part that is seen, as knots are, or whole."""
    padded_share: float = 0.0
    """The share of crops that end in the grey strips which bring an image to the network's size."""
    backdrop_share: float = 0.0
    """The share of crops in which a dark conveyor is given another colour."""


def crops(images: Sequence[Sample], augmentation: Augmentation) -> Source:
    """A source of augmented crops of these images."""
    return lambda rng: augment(images[int(rng.integers(len(images)))], augmentation, rng)


def pyramid_crops(images: Sequence[Sample], augmentation: Augmentation) -> Source:
    """Crops at each scale that the detector searches, most often where the objects suit it."""
    levels: list[tuple[float, Source]] = []
    for _ in range(3):
        radii = np.concatenate([np.sqrt(image.params[:, 2:4].prod(axis=1)) for image in images])
        suited = np.mean((radii > (8 if levels else 0)) & (radii < 40)) if len(radii) else 0
        levels.append((suited + 0.2 / 3 ** len(levels), crops(images, augmentation)))
        images = SampleStore(image.resized(1 / LEVEL_STEP) for image in images)
    return mixture(levels)


def augment(image: Sample, how: Augmentation, rng: np.random.Generator) -> Sample:
    """One random crop of an image, with its labels."""
    affine = _random_view(image, how, rng)
    pixels = cv2.warpAffine(image.pixels, affine, (how.size, how.size), borderValue=(MID_GREY,) * 3)
    if rng.random() < how.backdrop_share:
        pixels = _repaint_backdrop(pixels, rng)
    if how.colour:
        pixels = degrade(recolour(pixels, how.colour, rng), how.colour, rng)
    seen = pixels
    if how.padded_share and rng.random() < how.padded_share:
        height, width = how.size - rng.integers(0, 32, 2)
        pixels[height:], pixels[:, width:], seen = MID_GREY, MID_GREY, pixels[:height, :width]
    crop = label_crop(
        Sample(seen, transform(image.params, affine), image.classes), how.label_visible_part
    )
    return Sample(pixels, crop.params, crop.classes, image.loose)


def label_crop(crop: Sample, by_visible_part: bool) -> Sample:
    """Drop the labels that lie outside the crop and ignore those that are barely inside."""
    height, width = crop.pixels.shape[:2]
    middle = np.array([width - 1, height - 1]) / 2
    near = (np.abs(crop.params[:, :2] - middle) < middle + crop.params[:, 2:3]).all(axis=1)
    near &= crop.classes != DECOY
    params, classes = crop.params[near], crop.classes[near]
    parts, share = visible_parts(params, width, height)
    seen = share > (0.01 if by_visible_part else 0.2)
    params = parts if by_visible_part else params
    classes = np.where((share < 0.4) | (params[:, 3] < 1.2), IGNORED, classes)
    return Sample(crop.pixels, params[seen], classes[seen])


def recolour(pixels: Pixels, strength: float, rng: np.random.Generator) -> Pixels:
    """Another camera's saturation, white balance, gain and gamma; now and then a grey one."""
    grey = rng.random() < 0.15 * strength
    saturation = 0.0 if grey else math.exp(rng.normal(0, 0.3 * strength))
    mix = saturation * np.eye(3) + (1 - saturation) * LUMINANCE
    if not grey:
        mix = mix * np.exp(rng.normal(0, 0.08 * strength, (3, 1)))
    gamma, gain = np.exp(rng.normal((0, -0.1 * strength), 0.2 * strength))
    black = rng.uniform(0, 50 * strength) if rng.random() < 0.3 else 0.0
    curve = black + (255 - black) * gain * np.linspace(0, 1, 256) ** gamma
    return cv2.LUT(cv2.transform(pixels, mix), curve.clip(0, 255).round().astype(np.uint8))


def degrade(pixels: Pixels, strength: float, rng: np.random.Generator) -> Pixels:
    """Now and then softer or sharper, and noisier."""
    focus = rng.random() / strength
    if focus < 0.15:
        pixels = cv2.GaussianBlur(pixels, (5, 5), rng.uniform(0.4, 1.1))
    elif focus < 0.3:
        amount = rng.uniform(0.3, 1.5)
        pixels = cv2.addWeighted(
            pixels, 1 + amount, cv2.GaussianBlur(pixels, (3, 3), 0), -amount, 0
        )
    if rng.random() < 0.25 * strength:
        start = rng.integers(len(_NOISE) - pixels.size)
        noise = _NOISE[start : start + pixels.size].reshape(pixels.shape)
        pixels = cv2.addWeighted(pixels, 1, noise, rng.uniform(1, 7) / 16, 0, dtype=cv2.CV_8U)
    return pixels


def _random_view(image: Sample, how: Augmentation, rng: np.random.Generator) -> Floats:
    mild = rng.random() < how.mild_share
    zoom = log_uniform(rng, *((0.85, 1.2) if mild else how.zoom))
    stretch = log_uniform(rng, *((0.87, 1.2) if mild else how.stretch))
    angle = rng.normal(0, 0.05) if rng.random() < 0.3 else 0.0
    if rng.random() < how.turn_share:
        angle = math.pi / 2 if rng.random() < 0.5 else rng.uniform(0, math.pi)
    flips = rng.integers(0, 2, 2) * 2 - 1
    linear = rotation(angle) * flips * (zoom, zoom * stretch)
    if exact := how.exact_share and rng.random() < how.exact_share:
        linear = np.eye(2)[rng.permutation(2)] * flips

    extent = np.array(image.pixels.shape[1::-1]) - 1.0
    reach = np.abs(np.linalg.inv(linear)).sum(axis=1) * (how.size - 1) / 2
    if len(image.params) and rng.random() < how.object_share:
        focus = image.params[rng.integers(len(image.params)), :2]
        focus = focus + rng.uniform(-0.9, 0.9, 2) * reach
    else:
        focus = rng.uniform(0, 1, 2) * extent
    # Stay inside the image where it is large enough; otherwise keep the whole of it in view.
    focus = focus.clip(np.minimum(reach, extent - reach), np.maximum(reach, extent - reach))
    shift = (how.size - 1) / 2 - linear @ focus
    return np.column_stack([linear, shift.round() if exact else shift])


def _repaint_backdrop(pixels: Pixels, rng: np.random.Generator) -> Pixels:
    """Recolour dark strips that run right through the crop: conveyor, never a knot."""
    dark = cv2.extractChannel(pixels, 0) < 45
    strips = (dark.mean(axis=0) > 0.7) | (dark.mean(axis=1) > 0.7)[:, None]
    if not strips.any():
        return pixels
    colour = rng.uniform(0, 255, 3) if rng.random() < 0.5 else np.full(3, rng.uniform(60, 255))
    painted = pixels.copy()
    painted[strips & dark] = (pixels[strips & dark] + colour).clip(0, 255)
    return painted
