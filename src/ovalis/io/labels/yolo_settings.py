"""What a YOLO set says of itself: its classes, its splits and its keypoints."""

import os
from collections.abc import Iterator
from dataclasses import dataclass, field
from pathlib import Path, PureWindowsPath
from typing import Any

import yaml

from ovalis.io.files import read_text
from ovalis.io.labels.format import reading
from ovalis.io.labels.labelled import Split
from ovalis.io.splits import split_named
from ovalis.limits import MAX_LABEL_BYTES, MAX_SETTINGS_BYTES

YAML_SUFFIXES = (".yaml", ".yml")
_FILES = ("data.yaml", "dataset.yaml", "data.yml", "classes.txt", "labels/classes.txt", "obj.names")


@dataclass(frozen=True)
class YoloSettings:
    """The content of `data.yaml`, or of a list of classes."""

    folder: Path
    """The set's."""
    classes: dict[int, str] = field(default_factory=dict)
    splits: dict[Path, Split] = field(default_factory=dict)
    """Of each folder or image that is listed, by its absolute path."""
    keypoint_values: int = 0
    """How many numbers follow the box in a pose set."""

    @staticmethod
    def of(path: Path) -> "YoloSettings":
        """Read a YAML file, or the settings in or just above a set's folder if it has any."""
        if path.is_file():
            return _read(path)
        places = (home / name for home in (path, path.resolve().parent) for name in _FILES)
        file = next(filter(Path.is_file, places), None)
        return _read(file) if file else YoloSettings(path)

    def split_of(self, image: Path) -> Split | None:
        """The split that lists an image or a folder above it."""
        image = _absolute(image)
        return next(filter(None, map(self.splits.get, (image, *image.parents))), None)


def _read(path: Path) -> YoloSettings:
    text = read_text(path, MAX_SETTINGS_BYTES)
    if path.suffix.lower() not in YAML_SUFFIXES:
        return YoloSettings(path.parent, dict(enumerate(map(str.strip, text.splitlines()))))
    with reading(path):
        try:
            document = yaml.load(text, yaml.BaseLoader)
        except yaml.YAMLError as error:
            raise ValueError(error) from None
        names = document["names"]
        pairs = names.items() if isinstance(names, dict) else enumerate(names)
        folder = path.parent / document.get("path", "")
        folder = folder if folder.is_dir() else path.parent
        splits: dict[Path, Split] = {}
        for key in ("test", "val", "train"):  # an image that is trained on is in no other split
            if split := split_named(key):
                splits |= dict.fromkeys(_listed(document.get(key), folder), split)
        points, numbers = map(int, document.get("kpt_shape", (0, 0)))
        classes = {int(number): name.strip() for number, name in pairs}
        return YoloSettings(folder, classes, splits, points * numbers)


def _listed(entries: Any, folder: Path) -> Iterator[Path]:
    """The folders and images of one split, which may be given by text files of paths."""
    for entry in entries if isinstance(entries, list) else [entries or ""]:
        place = _locate(entry, folder)
        if place and place.suffix.lower() == ".txt":
            lines = read_text(place, MAX_LABEL_BYTES).splitlines()
            yield from filter(None, (_locate(line.strip(), folder) for line in lines))
        elif place:
            yield place


def _locate(given: str, folder: Path) -> Path | None:
    """The longest ending of a path that exists in the folder. Exports name other machines' paths."""
    path = PureWindowsPath(given)
    parts = [part for part in path.parts if part not in ("..", path.anchor)]
    endings = (folder.joinpath(*parts[start:]) for start in range(len(parts)))
    return next((_absolute(place) for place in endings if place.exists()), None)


def _absolute(path: Path) -> Path:
    return Path(os.path.abspath(path))  # noqa: PTH100 (links keep their names)
