"""A label file of examples for `--like`, and the pictures that it means."""

import os
from pathlib import Path

from ovalis.errors import OvalisError
from ovalis.io.folders import split_page
from ovalis.io.frames import FrameFeed
from ovalis.io.labels.format import LABEL_SUFFIXES, Source, reading
from ovalis.io.labels.formats import recognise
from ovalis.io.labels.labelled import Annotation, LabelledImage
from ovalis.io.names import NameIndex
from ovalis.io.sets import image_folder, read_set


def read_examples(labels: str | os.PathLike[str], frames: FrameFeed) -> list[LabelledImage]:
    """A name is a path from the label file if there is such a file, or else one of `frames`."""
    path = Path(labels)
    source = Source(path, frames.root, frames.files)
    is_label_file = path.is_file() and path.suffix.lower() in LABEL_SUFFIXES
    if not (is_label_file and (label_format := recognise(source))):
        return read_set(path)
    with reading(path):
        entries = [entry for entry in label_format.read(source) if entry.shapes]
    matches = NameIndex(frames.files, frames.root).resolve_all(entries)
    images = []
    for entry, match in zip(entries, matches, strict=True):
        if (place := _at_its_path(entry, path.parent, frames.root)) is None:
            if isinstance(match, OvalisError):
                return read_set(path)  # a set of its own, with names as its tool writes them
            place = frames.root / match.name, match.page
        images.append(LabelledImage(entry.image, place[0], entry.ellipses(), place[1], entry.size))
    return images


def _at_its_path(entry: Annotation, beside: Path, root: Path) -> tuple[Path, int | None] | None:
    name = entry.image.replace("\\", "/")
    file, page = split_page(name)
    for folder in (image_folder(beside), beside, root):
        if (folder / name).is_file():
            return folder / name, None
        if page and (folder / file).is_file():
            return folder / file, page
    return None
