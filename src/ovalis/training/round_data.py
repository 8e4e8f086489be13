"""What the `round` model learns from: rendered scenes, with photographs mixed in."""

from collections.abc import Sequence
from dataclasses import replace
from pathlib import Path

import numpy as np

from ovalis.arrays import Pixels
from ovalis.geometry import Ellipses
from ovalis.io.sets import read_set
from ovalis.pixels import resize_by
from ovalis.synthetic.scenes import render_scene
from ovalis.training.augment import crops, pyramid_crops
from ovalis.training.recipes import PHOTO_AUGMENTATION, SCENE_AUGMENTATION
from ovalis.training.samples import IGNORED, Sample, Source, mixture

_SCENE = 224
_POOL, _FRESH_SHARE = 6000, 0.04


def round_source(data: Path, seed: int, with_logs: bool) -> Source:
    washers = [
        _with_bores(Sample.from_labelled(image, ["round"]))
        for image in read_set(data / "washers/train")
    ]
    clear_wood = [
        image.read() for image in read_set(data / "knots/train") if not len(image.ellipses)
    ][::4]
    surfaces = [resize_by(wood[:, 50:560], 1.1) for wood in clear_wood] + _empty_patches(washers)
    empty = np.empty((0, 5)), np.empty(0, np.intp)
    sources = [
        (0.70, _scenes(surfaces, seed)),
        (0.17, pyramid_crops(washers, replace(PHOTO_AUGMENTATION, object_share=0.45))),
        (0.01, crops([Sample(wood, *empty) for wood in clear_wood], PHOTO_AUGMENTATION)),
    ]
    if with_logs:
        logs = [Sample.from_labelled(image, ["round"]) for image in read_set(data / "logs/train")]
        sources.append((0.2, pyramid_crops(logs, replace(PHOTO_AUGMENTATION, object_share=0.55))))
    return mixture(sources)


def scene_sample(pixels: Pixels, truth: Ellipses) -> Sample:
    return Sample(pixels, truth.params, np.where(truth.columns["ignore"], IGNORED, 0))


def _scenes(surfaces: Sequence[Pixels], seed: int) -> Source:
    """Crops of a pool of scenes that is slowly renewed: rendering costs four training crops."""
    pool: dict[int, Sample] = {}

    def draw(rng: np.random.Generator) -> Sample:
        slot, renew = int(rng.integers(_POOL)), rng.random() < _FRESH_SHARE
        if renew or slot not in pool:
            own = np.random.default_rng([seed, int(rng.integers(1 << 62))])
            pool[slot] = scene_sample(*render_scene(own, _SCENE, surfaces))
        return crops([pool[slot]], SCENE_AUGMENTATION)(rng)

    return draw


def _with_bores(washers: Sample) -> Sample:
    """The set labels outer rims only; an unlabelled bore must not be taught as background."""
    bores = washers.params * (1, 1, 0.5, 0.5, 1)
    classes = np.concatenate([washers.classes, np.full(len(bores), IGNORED)])
    return Sample(washers.pixels, np.concatenate([washers.params, bores]), classes)


def _empty_patches(images: Sequence[Sample]) -> list[Pixels]:
    """Squares of photographs that hold no label and are not blank."""
    patches, side = [], _SCENE + 32
    for image in images:
        for top in range(0, image.pixels.shape[0] - side, side):
            for left in range(0, image.pixels.shape[1] - side, side):
                patch = image.pixels[top : top + side, left : left + side]
                gaps = np.abs(image.params[:, :2] - (left + side / 2, top + side / 2)).max(axis=1)
                if (gaps > side / 2 + image.params[:, 2]).all() and patch.mean() > 30:
                    patches.append(patch)
    return patches
