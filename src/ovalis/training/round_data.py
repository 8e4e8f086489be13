"""What the `round` model learns from: rendered scenes, with photographs mixed in."""

import math
from collections.abc import Callable, Collection, Sequence
from dataclasses import replace
from functools import cache
from pathlib import Path
from typing import NamedTuple

import numpy as np

from ovalis.api import Detector
from ovalis.arrays import Pixels
from ovalis.detectors.picture import Picture
from ovalis.errors import OvalisError
from ovalis.evaluation import Rules, match
from ovalis.geometry import Ellipses
from ovalis.io.sets import read_set
from ovalis.pixels import resize_by, to_rgb
from ovalis.synthetic.cutouts import render_cutouts
from ovalis.synthetic.scenes import render_hard_scene, render_scene
from ovalis.synthetic.tabletops import render_tabletop
from ovalis.synthetic.workpieces import render_workpiece
from ovalis.training.augment import Augmentation, crops, pyramid_crops
from ovalis.training.recipes import PHOTO_AUGMENTATION, SCENE_AUGMENTATION, SLANTED_AUGMENTATION
from ovalis.training.samples import DECOY, IGNORED, Sample, Source, mixture


class PhotoSet(NamedTuple):
    """How a set of photographs is used."""

    share: float
    """Of the training crops, beside `_SCENE_SHARE`."""
    credit: str
    loose: bool = True
    """Whether its labels tell what is an object, but not its exact outline."""
    inner_rim: float = 0.0
    """The size of an unlabelled inner rim that its objects may have, over the labelled one's."""


def _github(name: str, licence: str = "CC BY 4.0") -> str:
    return f"github.com/{name}, {licence}"


PHOTO_SETS = {
    "washers/train": PhotoSet(0.12, _github("3bsalam-1/Screw-Detector", "MIT"), False, 0.5),
    "logs/train": PhotoSet(
        0.1,
        "Roboflow nanomatrix/wood-log-counting; " + _github("CHINRAJ13/Wood-log-counter"),
        False,
    ),
    "kinds/particles": PhotoSet(0.07, "Yildirim and Cole; " + _github("by256/emps", "MIT"), False),
    "kinds/stones": PhotoSet(0.02, _github("wimi321/katago-go-analyzer")),
    "kinds/colonies": PhotoSet(0.025, _github("ksy6623/colony.v1i.yolov8", "MIT")),
    "kinds/apples": PhotoSet(0.018, _github("ai-agriculture-circuits-and-systems/AppleBBCH81")),
    "kinds/tomatoes": PhotoSet(0.025, _github("ai-agriculture-circuits-and-systems/tomato_plant")),
    "kinds/coins": PhotoSet(
        0.06,
        _github("AlbaraShehadeh/Jordan-Coin-Detector-YOLOv8-based-Object-Detection-and-Counting"),
        inner_rim=0.7,
    ),
    "kinds/pills": PhotoSet(0.015, _github("thorchh/myPillBox")),
    "kinds/balls": PhotoSet(0.03, _github("morge2002/snooker-vision", "MIT")),
    "nothing/textures": PhotoSet(
        0.02, "ambientCG; " + _github("fabien-michel/sweethome3d-textures-ambientcg", "CC0")
    ),
    "nothing/concrete": PhotoSet(0.008, _github("2024uce0062-sys/crack-detection-ai")),
    "nothing/fabric": PhotoSet(0.025, _github("jharnob30/qc_project_trial")),
}
LEFT_OUT = ("kinds/coins", "kinds/pills", "kinds/balls", "nothing/fabric")
"""The sets that `round-base` never sees, so that they can measure it on kinds that are new to it."""

Renderer = Callable[
    [np.random.Generator, int, Sequence[Pixels], Sequence[Path]], tuple[Pixels, Ellipses]
]
_SCENE_SHARE = 0.6
_SCENE_SIDE = 224  # px
_DECOY_SCORE = 0.33  # a false alarm that scores more is worth practising on
_MOST_DECOYS = 10  # in one photograph
_BARE_SIDE = 320  # px, of a patch of a photograph that serves as a surface


class Scenes(NamedTuple):
    """One sort of rendered scene: how often it is drawn, and how many there are."""

    render: Renderer
    share: float
    different: int
    augmentation: Augmentation = SCENE_AUGMENTATION


BASE_SCENES = (Scenes(render_scene, 0.67, 11_000), Scenes(render_hard_scene, 0.33, 6_000))
FINAL_SCENES = (
    Scenes(render_scene, 0.5, 7_000),
    Scenes(render_hard_scene, 0.25, 4_000),
    Scenes(render_workpiece, 0.3, 6_000),
)
POLISH_SCENES = (
    Scenes(render_scene, 0.36, 3_500),
    Scenes(render_hard_scene, 0.18, 2_000),
    Scenes(render_workpiece, 0.22, 2_500),
    Scenes(render_cutouts, 0.06, 1_000),
    Scenes(render_tabletop, 0.3, 4_000),
)
STUDENT_SCENES = tuple(sort._replace(different=2 * sort.different) for sort in POLISH_SCENES)
# A small network is the first to lose long, thin outlines.
FINAL_STUDENT_SCENES = (*STUDENT_SCENES, Scenes(render_scene, 0.07, 2_500, SLANTED_AUGMENTATION))


class Materials(NamedTuple):
    """What rendered scenes take from outside: see `render_scene`."""

    photographs: list[Pixels]
    fonts: list[Path]


def first_source(data: Path, seed: int) -> Source:
    """Crops of ordinary scenes, and of the photographs but those in `LEFT_OUT`."""
    scenes = _scene_crops(Scenes(render_scene, 1, 30_000), read_materials(data, LEFT_OUT), seed)
    names = [name for name in PHOTO_SETS if name not in LEFT_OUT]
    photographs = [(PHOTO_SETS[n].share, _photo_crops(read_photographs(data, n))) for n in names]
    return mixture([(_SCENE_SHARE, scenes), *photographs])


def harder_source(
    data: Path, seed: int, earlier: Detector, left_out: Collection[str], scenes: Sequence[Scenes]
) -> Source:
    """Crops of these scenes, and of photographs, often where `earlier` is wrong."""
    materials = read_materials(data, left_out)
    sources = [(_SCENE_SHARE * sort.share, _scene_crops(sort, materials, seed)) for sort in scenes]
    for name, use in PHOTO_SETS.items():
        if name not in left_out:
            images = [_with_decoys(image, earlier) for image in read_photographs(data, name)]
            sources.append((use.share, _photo_crops(images)))
    return mixture(sources)


@cache
def read_photographs(data: Path, name: str) -> list[Sample]:
    """One of `PHOTO_SETS`, with its unlabelled inner rims marked as ignored."""
    use, samples = PHOTO_SETS[name], []
    for image in read_set(data / name):
        sample = replace(Sample.from_labelled(image, ["round"]), loose=use.loose)
        if use.inner_rim:
            inner = sample.params * (1, 1, use.inner_rim, use.inner_rim, 1)
            classes = np.concatenate([sample.classes, np.full(len(inner), IGNORED)])
            sample = replace(sample, params=np.concatenate([sample.params, inner]), classes=classes)
        samples.append(sample)
    return samples


def read_fonts(data: Path) -> list[Path]:
    """The font files in `data / "fonts"`."""
    fonts = sorted((data / "fonts").glob("*.[ot]tf"))
    if not fonts:
        raise OvalisError(f"There are no font files in {data / 'fonts'}")
    return fonts


def read_materials(data: Path, left_out: Collection[str] = ()) -> Materials:
    """Photographs with nothing round in them, and the font files in `data / "fonts"`."""
    fonts = read_fonts(data)
    frames = [image for image in read_set(data / "knots/train") if not len(image.ellipses)]
    surfaces = [resize_by(to_rgb(frame.read())[:, 50:560], 1.1) for frame in frames[::20]]
    for name in PHOTO_SETS:
        if name.startswith("nothing/") and name not in left_out:
            surfaces += [sample.pixels for sample in read_photographs(data, name)]
    surfaces += _bare_patches(read_photographs(data, "washers/train"))[::4]
    return Materials(surfaces, fonts)


def scene_sample(pixels: Pixels, truth: Ellipses) -> Sample:
    """A rendered scene as a training example."""
    return Sample(pixels, truth.params, np.where(truth.columns["ignore"], IGNORED, 0))


def sample_truth(sample: Sample) -> Ellipses:
    """A training example's labels, as they are scored."""
    return Ellipses(sample.params, columns={"ignore": sample.classes == IGNORED})


def _scene_crops(sort: Scenes, materials: Materials, seed: int) -> Source:
    """Crops of numbered scenes. A scene depends only on its number, so a resumed run repeats.

    Each is kept once it is rendered, at 150 kB, because rendering costs two training crops.
    """

    @cache
    def scene(number: int) -> Sample:
        rng = np.random.default_rng([seed, number, sort.different])
        return scene_sample(*sort.render(rng, _SCENE_SIDE, *materials))

    return lambda rng: crops([scene(int(rng.integers(sort.different)))], sort.augmentation)(rng)


def _with_decoys(image: Sample, earlier: Detector) -> Sample:
    """The image with the finder's worst false alarms marked, so that crops often show them."""
    raw = earlier.finder(Picture(image.pixels), earlier.card, (0, math.inf))
    found = Ellipses(raw.params, raw.score)[raw.score > _DECOY_SCORE]
    false = found[match(found, sample_truth(image), Rules(excuse_other_rims=True)).false]
    decoys = false.params[np.argsort(-false.score)[:_MOST_DECOYS]]
    classes = np.concatenate([image.classes, np.full(len(decoys), DECOY)])
    return replace(image, params=np.concatenate([image.params, decoys]), classes=classes)


def _photo_crops(images: Sequence[Sample]) -> Source:
    augmentation = replace(PHOTO_AUGMENTATION, object_share=0.5)
    if max(images[0].pixels.shape) < augmentation.size:
        return crops(_mosaics(images), replace(augmentation, zoom=(0.8, 3)))
    # Most false alarms arise at full size, also in pictures whose own objects are large.
    return mixture([(3, pyramid_crops(images, augmentation)), (1, crops(images, augmentation))])


def _mosaics(tiles: Sequence[Sample]) -> list[Sample]:
    """Small tiles of one size joined two by two, so that a crop is not mostly padding."""
    tiles = [tile for tile in tiles if tile.pixels.shape == tiles[0].pixels.shape]
    height, width = tiles[0].pixels.shape[:2]
    corners = np.array([(x, y, 0, 0, 0) for y in (0, height) for x in (0, width)])
    mosaics = []
    for first in range(len(tiles) - 3):
        four = tiles[first : first + 4]
        rows = [np.hstack([tile.pixels for tile in pair]) for pair in (four[:2], four[2:])]
        params = [tile.params + corner for tile, corner in zip(four, corners, strict=True)]
        classes = np.concatenate([tile.classes for tile in four])
        mosaics.append(Sample(np.vstack(rows), np.concatenate(params), classes, four[0].loose))
    return mosaics


def _bare_patches(images: Sequence[Sample]) -> list[Pixels]:
    """Squares of photographs that hold no label and are not blank."""
    patches, side = [], _BARE_SIDE
    for image in images:
        for top in range(0, image.pixels.shape[0] - side, side):
            for left in range(0, image.pixels.shape[1] - side, side):
                patch = image.pixels[top : top + side, left : left + side]
                gaps = np.abs(image.params[:, :2] - (left + side / 2, top + side / 2)).max(axis=1)
                if (gaps > side / 2 + image.params[:, 2]).all() and patch.mean() > 30:
                    patches.append(patch)
    return patches
