"""The crops that the knot models learn from: the mill's frames, and what those frames lack.

They show no ink, holes or labels, little bark, and few knots that are large and pale.
"""

from collections.abc import Callable, Sequence
from dataclasses import replace
from functools import partial
from pathlib import Path
from typing import NamedTuple

import cv2
import numpy as np
from numpy.random import Generator

from ovalis.arrays import Floats, Ints, Pixels
from ovalis.geometry.gaussian import half_sides, resize_affine, rotation, transform
from ovalis.io.sets import read_set
from ovalis.synthetic import blemishes
from ovalis.synthetic.canvas import scaled
from ovalis.synthetic.decal import Decal
from ovalis.synthetic.noise import log_uniform
from ovalis.synthetic.painted_knots import fade, paint_knot, swell
from ovalis.training.augment import augment, crops, degrade, label_crop, recolour
from ovalis.training.recipes import KNOT_AUGMENTATION, KNOT_CLASSES, KNOT_SCALE
from ovalis.training.samples import DECOY, IGNORED, Sample, Source, at_working_scale, mixture

_LIVE, _DEAD = KNOT_CLASSES.index("live"), KNOT_CLASSES.index("dead")
_WOOD_RED = 70  # the conveyor is darker
_MOST_SQUASH = 2.6  # of the training frames along the board
_LEAST_FADED = 13  # px; the radius from which a real knot has texture enough to show when pale
_LARGE_IN_FRAME = (24, 85)  # px; radii, of knots 16 to 56 mm across
_LARGE_IN_CROP = (14, 52)  # px; what the search's first two levels make of them
# Crops that are varied only in their geometry, so that painting can come before the camera.
_UNCOLOURED = replace(KNOT_AUGMENTATION, colour=0, object_share=0.5)
_MILD = replace(KNOT_AUGMENTATION, mild_share=0.85, turn_share=0.05, colour=0.35)
_ON_LARGE_KNOT = replace(KNOT_AUGMENTATION, zoom=(1, 1), stretch=(0.9, 1.2), object_share=1)


class _Mark(NamedTuple):
    """A kind of thing to paint."""

    draw: Callable[[Decal], None]
    share: float
    radii: tuple[float, float]
    """In pixels at the working scale, where a millimetre is three."""
    follows_grain: bool = False


def knot_frames(data: Path) -> list[Sample]:
    """The training frames at the working scale."""
    return [
        at_working_scale(Sample.from_labelled(image, KNOT_CLASSES), KNOT_SCALE)
        for image in read_set(data / "knots/train")
    ]


def harder_source(frames: Sequence[Sample], fonts: Sequence[Path], seed: int) -> Source:
    """Plain crops, mixed with blemished ones and with large pale knots."""
    marks, maker = _marks(fonts), np.random.default_rng(seed)
    clear = [frame for frame in frames if not len(frame.params)]
    lone = [
        frame
        for frame in frames
        if frame.classes.tolist() == [_LIVE] and _radius(frame.params[0]) > _LEAST_FADED
    ]
    faded = [with_paler_knot(_any(lone, maker), maker) for _ in range(2 * len(lone))]
    painted = [with_large_knot(frame, maker) for frame in clear]

    def blemished_frame(rng: Generator) -> Sample:
        frame = _any(frames, rng)
        if rng.random() < 0.3:
            frame = with_wane(frame, rng)
        squash = rng.uniform(1, _MOST_SQUASH)
        return augment(_with_marks(frame, marks, squash, rng), KNOT_AUGMENTATION, rng)

    def blemished_crop(rng: Generator) -> Sample:
        """Painted after the crop is stretched, so that the marks are as sharp as a camera's."""
        plain = augment(_any(frames, rng), _UNCOLOURED, rng)
        crop, strength = _with_marks(plain, marks, 1, rng), KNOT_AUGMENTATION.colour
        pixels = degrade(recolour(crop.pixels, strength, rng), strength, rng)
        first_new = len(plain.params)
        new = Sample(pixels, crop.params[first_new:], crop.classes[first_new:])
        new = label_crop(new, by_visible_part=True)
        return _with_rows(plain, pixels, new.params, new.classes)

    return mixture(
        [
            (0.62, crops(frames, KNOT_AUGMENTATION)),
            (0.16, blemished_frame),
            (0.13, blemished_crop),
            (0.055, lambda rng: _large_crop(_any(faded, rng), rng)),
            (0.035, lambda rng: _large_crop(_any(painted, rng), rng)),
        ]
    )


def closing_source(frames: Sequence[Sample], fonts: Sequence[Path], seed: int) -> Source:
    """Mostly crops with the frames' own proportions, on which the harder ones cost accuracy."""
    return mixture([(0.7, crops(frames, _MILD)), (0.3, harder_source(frames, fonts, seed))])


def with_wane(frame: Sample, rng: Generator) -> Sample:
    """Bark along one edge of an upright board. The knots that it may hide are ignored."""
    pixels, height = frame.pixels.copy(), len(frame.pixels)
    wood = np.flatnonzero(pixels[..., 0].mean(axis=0) > _WOOD_RED)
    if not len(wood):
        return frame
    deepest = min(len(wood), round(log_uniform(rng, 20, 110)))
    columns = (wood if rng.random() < 0.5 else wood[::-1])[:deepest]
    mask = blemishes.wane(rng, height, deepest)[..., None]
    strip = pixels[:, columns]
    pixels[:, columns] = (strip + mask * (blemishes.bark(rng, height, deepest) - strip)).clip(
        0, 255
    )
    gap = np.abs(frame.params[:, 0] - columns.mean()) - half_sides(frame.params)[:, 0]
    hidden = replace(frame, classes=np.where(gap < deepest / 2, IGNORED, frame.classes))
    place = np.array([columns.mean(), rng.uniform(0, height), 1, 1, 0])
    return _with_rows(hidden, pixels, place, DECOY)


def with_paler_knot(frame: Sample, rng: Generator) -> Sample:
    """A frame's one knot, faded and perhaps enlarged."""
    knot = frame.params[0]
    pixels = fade(frame.pixels, knot, rng.uniform(0.25, 0.85))
    factor = float(np.clip(log_uniform(rng, *_LARGE_IN_FRAME) / _radius(knot), 1, 2.2))
    return Sample(swell(pixels, knot, factor), scaled(knot, factor)[None], frame.classes)


def with_large_knot(frame: Sample, rng: Generator) -> Sample:
    """A frame with no knot gets a large painted one, most often pale, round which the grain flows."""
    frame = _stretched(frame, rng.uniform(1.3, _MOST_SQUASH))
    radius, centre = log_uniform(rng, *_LARGE_IN_FRAME), _on_wood(frame.pixels, rng)
    linear = _knot_shape(rng)
    knot, factor = _laid(centre, radius, linear), rng.uniform(1.2, 4)
    decal = Decal(rng, radius)
    paint_knot(decal, _colour_at(frame.pixels, centre), rng.uniform(0, 1) ** 1.5, dead=False)
    pixels = swell(frame.pixels, scaled(knot, 1 / factor), factor)
    decal.lay_on(pixels, centre, linear)
    return _with_rows(frame, pixels, knot, _LIVE)


def _marks(fonts: Sequence[Path]) -> list[_Mark]:
    return [
        _Mark(blemishes.drill_hole, 0.25, (3.5, 36)),
        _Mark(blemishes.nail, 0.1, (4, 16)),
        _Mark(partial(blemishes.stamp, fonts=fonts), 0.18, (9, 50)),
        _Mark(blemishes.dab, 0.11, (4, 30)),
        _Mark(blemishes.scribble, 0.1, (9, 45)),
        _Mark(partial(blemishes.label, fonts=fonts), 0.06, (10, 45)),
        _Mark(blemishes.bark_patch, 0.2, (12, 60), follows_grain=True),
    ]


def _with_marks(sample: Sample, marks: Sequence[_Mark], squash: float, rng: Generator) -> Sample:
    """A few marks beside the knots. Some are knots, so that being painted is no sign of a blemish."""
    sample = replace(sample, pixels=sample.pixels.copy())
    for _ in range(rng.integers(2, 5)):
        mark = marks[rng.choice(len(marks), p=[mark.share for mark in marks])]
        is_knot, centre = rng.random() < 0.18, _on_wood(sample.pixels, rng)
        radius = log_uniform(rng, *((4.5, 35) if is_knot else mark.radii))
        turn = rotation(rng.normal(0, 0.15) if mark.follows_grain else rng.uniform(0, 2 * np.pi))
        linear = np.diag([1, 1 / squash]) @ (_knot_shape(rng) if is_knot else turn)
        if rng.random() < 0.25:  # the scanner's squash, whichever way the board runs in a crop
            linear = np.diag(rng.permutation([1, rng.uniform(0.45, 1)])) @ linear
        shape = _laid(centre, radius, linear)
        room = 1.2 * (half_sides(sample.params) + half_sides(shape[None]))
        if (np.abs(sample.params[:, :2] - centre) < room).all(axis=1).any():
            continue
        decal, kind = Decal(rng, radius), DECOY
        if is_knot:
            kind = _DEAD if rng.random() < 0.5 else _LIVE
            darkness = rng.uniform(0.8, 2.6) if kind == _DEAD else rng.uniform(0.4, 1.5)
            paint_knot(decal, _colour_at(sample.pixels, centre), darkness, kind == _DEAD)
        else:
            mark.draw(decal)
        decal.lay_on(sample.pixels, centre, linear)
        sample = _with_rows(sample, sample.pixels, shape, kind)
    return sample


def _large_crop(frame: Sample, rng: Generator) -> Sample:
    """A crop on a frame's one knot, which is reduced as the search would reduce it."""
    knot = frame.params[0]
    if knot[2] > 1.6 * knot[3] and rng.random() < 0.6:
        frame = _stretched(frame, rng.uniform(1, _MOST_SQUASH))
    zoom = log_uniform(rng, *_LARGE_IN_CROP) / _radius(frame.params[0])
    return augment(frame.resized(float(np.clip(zoom, 0.3, 1.3))), _ON_LARGE_KNOT, rng)


def _any(frames: Sequence[Sample], rng: Generator) -> Sample:
    return frames[int(rng.integers(len(frames)))]


def _radius(knot: Floats) -> float:
    return float(np.sqrt(knot[2] * knot[3]))


def _knot_shape(rng: Generator) -> Floats:
    """A (2, 2) map that makes a circle oval."""
    return rotation(rng.uniform(0, np.pi)) * (1, rng.uniform(0.55, 1))


def _laid(centre: Floats, radius: float, linear: Floats) -> Floats:
    """The ellipse of a decal's thing in the picture."""
    circle = np.array([[0, 0, radius, radius, 0]])
    return np.asarray(transform(circle, np.column_stack([linear, centre]))[0])


def _on_wood(pixels: Pixels, rng: Generator) -> Floats:
    """A random place, which is on the board if any of a few tries is."""
    places = rng.integers(0, pixels.shape[1::-1], (6, 2))
    colours = pixels[places[:, 1], places[:, 0]].astype(int)
    is_wood = (colours[:, 0] > _WOOD_RED) & (colours[:, 0] > colours[:, 2])
    return np.asarray(places[is_wood.argmax()] + rng.uniform(0, 1, 2))


def _colour_at(pixels: Pixels, centre: Floats) -> Floats:
    return np.array(cv2.mean(cv2.getRectSubPix(pixels, (15, 15), centre.tolist()))[:3])


def _stretched(frame: Sample, factor: float) -> Sample:
    pixels = cv2.resize(frame.pixels, None, fx=1, fy=factor)
    return replace(frame, pixels=pixels, params=transform(frame.params, resize_affine(1, factor)))


def _with_rows(sample: Sample, pixels: Pixels, params: Floats, classes: Ints | int) -> Sample:
    return Sample(pixels, np.vstack([sample.params, params]), np.append(sample.classes, classes))
