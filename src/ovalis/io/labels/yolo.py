"""YOLO: one text file for each image, with boxes, oriented boxes and polygons mixed."""

import json
from collections.abc import Sequence
from pathlib import Path, PurePosixPath

import numpy as np
import yaml

from ovalis.errors import OvalisError
from ovalis.io.files import read_text
from ovalis.io.labels import regions
from ovalis.io.labels.regions import Annotation, Labelled, reading
from ovalis.limits import MAX_LABEL_BYTES, MAX_SETTINGS_BYTES

_NAME_FILES = ("data.yaml", "dataset.yaml", "classes.txt", "labels/classes.txt", "obj.names")


def read(path: Path, name: str, size: tuple[int, int], classes: dict[int, str]) -> Annotation:
    image = Annotation(name, str(path))
    for number, line in enumerate(read_text(path, MAX_LABEL_BYTES).splitlines(), 1):
        if not line.strip():
            continue
        with reading(where := f"{path}, line {number}"):
            kind, *values = map(float, line.split())
            score = values.pop() if len(values) % 2 else 1.0  # predictions end with their score
            points = np.reshape(values, (-1, 2))
            if len(points) < 2 or np.abs(points).max() > 3:
                raise OvalisError(f"{where}: expected a class and then coordinates from 0 to 1")
            points = points * size
            if len(points) == 2:
                shape = regions.ellipse(*points[0], *points[1] / 2)
            else:
                shape = regions.polygon(points, is_box=True)
            image.add(shape, classes.get(int(kind), int(kind)), where, score=score)
    return image


def read_classes(folder: Path) -> dict[int, str]:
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


def write(images: Sequence[Labelled]) -> dict[str, str]:
    """As oriented boxes, which keep all five numbers. Rows marked `ignore` cannot be held."""
    classes = regions.classes_of(images)
    files = {
        "data.yaml": f"train: images\nval: images\nnames: {json.dumps(classes, ensure_ascii=False)}\n"
    }
    for image in images:
        lines = []
        for (x, y, a, b, theta), label, ignore in regions.corner_rows(image.ellipses):
            corners = np.array([-a - b * 1j, a - b * 1j, a + b * 1j, -a + b * 1j]) * np.exp(
                1j * theta
            )
            shares = np.column_stack(
                [(x + corners.real) / image.width, (y + corners.imag) / image.height]
            )
            if not ignore:
                lines.append(
                    f"{classes.index(label)} {' '.join(f'{v:.8f}' for v in shares.flat)}\n"
                )
        name = f"labels/{PurePosixPath(image.name).with_suffix('.txt')}"
        if name in files:
            raise OvalisError(f"YOLO cannot tell {image.name} from another image of the same stem")
        files[name] = "".join(lines)
    return files
