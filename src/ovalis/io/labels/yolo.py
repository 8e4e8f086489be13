"""YOLO: one text file for each image, with boxes, oriented boxes and polygons mixed."""

import json
import logging
from collections.abc import Sequence
from pathlib import Path, PurePosixPath

import numpy as np

from ovalis.errors import OvalisError
from ovalis.io.files import read_text
from ovalis.io.folders import child, page_name, without_suffix
from ovalis.io.images import count_pages, read_image
from ovalis.io.labels import regions
from ovalis.io.labels.format import Format, Source, reading
from ovalis.io.labels.labelled import Annotation, LabelledImage, Shape, Split
from ovalis.io.labels.yolo_settings import YAML_SUFFIXES, YoloSettings
from ovalis.io.splits import split_named
from ovalis.limits import MAX_LABEL_BYTES

_LARGEST_SHARE = 3
"""Coordinates are shares of the image's size. A corner may lie outside, but not this far."""
_BOX_VALUES = 4

Line = tuple[str, list[float]]
"""Where a line stands, and its class and further numbers."""


def recognise(source: Source) -> bool:
    """Whether this is a set's folder or YAML file, and any image has a text file of its stem."""
    is_set = source.path.is_dir() or source.path.suffix.lower() in YAML_SUFFIXES
    return is_set and bool(_label_files(source))


def read(source: Source) -> list[Annotation]:
    """An image with no text file has no object, unless its whole split has no labels."""
    settings, root = YoloSettings.of(source.path), source.image_root
    lines = {name: _read_lines(file) for name, file in _label_files(source).items()}
    has_tracks = any(_ends_in_track(values) for file in lines.values() for _, values in file)
    splits = {name: _split(name, root, settings) for name in source.image_names}
    labelled_splits = {splits[name] for name in lines}
    images = []
    for name, split in splits.items():
        if name in lines:
            image = Annotation(name, str(source.path), split=split)
            size = read_image(root / name).shape[1::-1]
            for where, (kind, *values) in lines[name]:
                with reading(where):
                    coordinates, score = _without_extras(values, settings, has_tracks)
                    label = settings.classes.get(int(kind), int(kind))
                    image.add(_shape(coordinates, size, where), label, where, score=score)
            images.append(image)
        elif split in labelled_splits:
            pages = count_pages(root / name)
            images += [Annotation(page_name(name, page), "", split=split) for page in pages]
    return images


def write(images: Sequence[LabelledImage]) -> dict[str, str]:
    """Write oriented boxes, which keep all five numbers. Rows marked `ignore` cannot be held."""
    classes = regions.classes_of(images)
    names = json.dumps(classes, ensure_ascii=False)
    files = {"data.yaml": f"train: images\nval: images\nnames: {names}\n"}
    for image in images:
        name = _beside_images(f"images/{image.name}")
        if name in files:
            raise OvalisError(f"YOLO cannot tell {image.name} from another image of the same stem")
        size = image.width_and_height()
        files[name] = "".join(
            f"{classes.index(label)} {_box_corners(shape, size)}\n"
            for shape, label, ignore in regions.corner_rows(image.ellipses)
            if not ignore
        )
    if lost := sum(image.ellipses.columns["ignore"].sum() for image in images):
        logging.getLogger("ovalis").warning("YOLO has no `ignore`: %d such rows are left out", lost)
    return files


def _label_files(source: Source) -> dict[str, Path]:
    """Each image's text file: under `labels` in place of `images`, or else beside the image."""
    root, files = source.image_root, {}
    folder = source.path if source.path.is_dir() else YoloSettings.of(source.path).folder
    homes = [home for home in (child(folder, "labels"), root) if home]
    for name in source.image_names:
        places = [home / f"{without_suffix(name)}.txt" for home in homes]
        if file := next(filter(Path.is_file, [root / _beside_images(name), *places]), None):
            files[name] = file
    return files


def _beside_images(name: str) -> str:
    """An image's text file by Ultralytics' rule: its last folder `images` becomes `labels`."""
    above, found, below = f"/{without_suffix(name)}.txt".rpartition("/images/")
    return (f"{above}/labels/{below}" if found else below).removeprefix("/")


def _split(name: str, root: Path, settings: YoloSettings) -> Split | None:
    if settings.splits:
        return settings.split_of(root / name)
    return next(filter(None, map(split_named, PurePosixPath(name).parent.parts)), None)


def _read_lines(path: Path) -> list[Line]:
    lines = []
    for number, line in enumerate(read_text(path, MAX_LABEL_BYTES).splitlines(), 1):
        with reading(where := f"{path}, line {number}"):
            if values := list(map(float, line.split())):
                lines.append((where, values))
    return lines


def _ends_in_track(values: list[float]) -> bool:
    """Whether a line ends in a whole number that can be no coordinate and no score."""
    return len(values) > _BOX_VALUES + 1 and values[-1].is_integer() and values[-1] > 1


def _without_extras(
    values: list[float], settings: YoloSettings, has_tracks: bool
) -> tuple[list[float], float]:
    """A line's coordinates and its score. Keypoints, a score and a track may follow a shape."""
    box, rest = values[:_BOX_VALUES], values[_BOX_VALUES:]
    if settings.keypoint_values:
        rest = rest[settings.keypoint_values :]
    elif rest and len(rest) % 3 == 0 and set(rest[2::3]) <= {0, 1, 2}:  # x, y and visibility
        rest = []
    if rest and rest[-1].is_integer() and rest[-1] >= 1 and (has_tracks or len(rest) <= 2):
        rest = rest[:-1]
    return (box + rest[:-1], rest[-1]) if len(rest) % 2 else (box + rest, 1.0)


def _shape(coordinates: list[float], size: Sequence[int], where: str) -> Shape:
    if len(coordinates) < _BOX_VALUES or np.abs(coordinates).max() > _LARGEST_SHARE:
        raise OvalisError(f"{where}: expected a class and then coordinates from 0 to 1")
    points = np.reshape(coordinates, (-1, 2)) * size
    if len(points) == 2:
        centre, sides = points
        return regions.ellipse(*centre, *sides / 2)
    return regions.polygon(points, is_box=True)


def _box_corners(shape: Shape, size: tuple[int, int]) -> str:
    """The four corners of the box round an ellipse, as shares of the image's width and height."""
    x, y, a, b, theta = shape
    corners = np.array([-a - b * 1j, a - b * 1j, a + b * 1j, -a + b * 1j]) * np.exp(1j * theta)
    shares = np.column_stack([x + corners.real, y + corners.imag]) / size
    return " ".join(f"{share:.8f}" for share in shares.flat)


FORMAT = Format("yolo", recognise, read, write, file_per_image=True)
