"""YOLO: one text file for each image, with boxes, oriented boxes and polygons mixed."""

import json
import logging
from collections.abc import Sequence
from pathlib import Path, PurePosixPath

import numpy as np
import yaml

from ovalis.errors import OvalisError
from ovalis.io.files import read_text
from ovalis.io.folders import child, without_suffix
from ovalis.io.images import read_image
from ovalis.io.labels import regions
from ovalis.io.labels.format import Format, Source, reading
from ovalis.io.labels.labelled import Annotation, LabelledImage, Shape
from ovalis.limits import MAX_LABEL_BYTES, MAX_SETTINGS_BYTES

_NAME_FILES = ("data.yaml", "dataset.yaml", "classes.txt", "labels/classes.txt", "obj.names")
_LARGEST_SHARE = 3
"""Coordinates are shares of the image's size. A corner may lie outside, but not this far."""


def recognise(source: Source) -> bool:
    """Whether this is a set's folder in which any image has a text file of its stem."""
    return source.path.is_dir() and bool(_label_files(source))


def read(source: Source) -> list[Annotation]:
    """Read the text file of each image that has one."""
    classes = _read_classes(source.path)
    images = []
    for name, file in _label_files(source).items():
        height, width = read_image(source.image_root / name).shape[:2]
        images.append(_read_file(file, name, (width, height), classes))
    return images


def write(images: Sequence[LabelledImage]) -> dict[str, str]:
    """Write oriented boxes, which keep all five numbers. Rows marked `ignore` cannot be held."""
    classes = regions.classes_of(images)
    names = json.dumps(classes, ensure_ascii=False)
    files = {"data.yaml": f"train: images\nval: images\nnames: {names}\n"}
    for image in images:
        name = f"labels/{PurePosixPath(image.name).with_suffix('.txt')}"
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
    home = child(source.path, "labels") or source.image_root
    files = {name: home / f"{without_suffix(name)}.txt" for name in source.image_names}
    return {name: file for name, file in files.items() if file.is_file()}


def _read_file(path: Path, name: str, size: tuple[int, int], classes: dict[int, str]) -> Annotation:
    image = Annotation(name, str(path))
    for number, line in enumerate(read_text(path, MAX_LABEL_BYTES).splitlines(), 1):
        if not line.strip():
            continue
        with reading(where := f"{path}, line {number}"):
            kind, *values = map(float, line.split())
            score = values.pop() if len(values) % 2 else 1.0  # predictions end with their score
            points = np.reshape(values, (-1, 2))
            if len(points) < 2 or np.abs(points).max() > _LARGEST_SHARE:
                raise OvalisError(f"{where}: expected a class and then coordinates from 0 to 1")
            points = points * size
            if len(points) == 2:
                centre, sides = points
                shape = regions.ellipse(*centre, *sides / 2)
            else:
                shape = regions.polygon(points, is_box=True)
            image.add(shape, classes.get(int(kind), int(kind)), where, score=score)
    return image


def _read_classes(folder: Path) -> dict[int, str]:
    """The class names in or just above a set's folder; numbers stand in where there are none."""
    places = (home / name for home in (folder, folder.resolve().parent) for name in _NAME_FILES)
    if not (path := next(filter(Path.is_file, places), None)):
        return {}
    text = read_text(path, MAX_SETTINGS_BYTES)
    with reading(path):
        try:
            names = (
                yaml.load(text, yaml.BaseLoader)["names"]
                if path.suffix == ".yaml"
                else text.splitlines()
            )
        except yaml.YAMLError as error:
            raise ValueError(error) from None
        pairs = names.items() if isinstance(names, dict) else enumerate(names)
        return {int(number): name.strip() for number, name in pairs}


def _box_corners(shape: Shape, size: tuple[int, int]) -> str:
    """The four corners of the box round an ellipse, as shares of the image's width and height."""
    x, y, a, b, theta = shape
    corners = np.array([-a - b * 1j, a - b * 1j, a + b * 1j, -a + b * 1j]) * np.exp(1j * theta)
    shares = np.column_stack([x + corners.real, y + corners.imag]) / size
    return " ".join(f"{share:.8f}" for share in shares.flat)


FORMAT = Format(
    "yolo", recognise, read, write, file_per_image=True, omits_empty_images=lambda source: True
)
