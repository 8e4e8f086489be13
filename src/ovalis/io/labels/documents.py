"""Label files that name their own images: telling which format one is, and reading it."""

from pathlib import Path
from typing import Any, NamedTuple

from ovalis.io.files import read_json, read_text
from ovalis.io.labels import coco, cvat, label_studio, labelme, native, via
from ovalis.io.labels.regions import Annotation, reading
from ovalis.io.tables import table_header
from ovalis.limits import MAX_LABEL_BYTES

SUFFIXES = (".csv", ".tsv", ".json", ".xml")


class Document(NamedTuple):
    images: list[Annotation]
    format: str
    names_every_image: bool = True
    """If not, an image that it leaves out has no object."""


def read_document(path: Path) -> Document | None:
    """None if the file is no label file of a known format."""
    with reading(path):
        if path.suffix.lower() == ".json":
            return _from_json(read_json(path, MAX_LABEL_BYTES), path)
        if path.suffix.lower() == ".xml":
            images = cvat.read(path)
            return None if images is None else Document(images, "cvat")
    text = read_text(path, MAX_LABEL_BYTES)
    if table_header(text, via.COLUMNS):
        return Document(via.read_csv(path), "via")
    if header := table_header(text, ("cx",)):
        return Document(native.read_csv(path), "csv", "reviewed" in header[2])
    return None


def _from_json(content: Any, path: Path) -> Document | None:
    match content:
        case [{"data": _}, *_]:
            return Document(label_studio.read(content, path), "labelstudio")
        case {"shapes": _, "imagePath": _}:
            return Document(labelme.read(content, path), "labelme")
        case {"images": _, "annotations": _}:
            return Document(coco.read(content, path), "coco")
        case {"images": _, "format_version": 1}:
            return Document(native.read_json(content, path), "json")
        case dict() if "_via_img_metadata" in content or any(
            isinstance(entry, dict) and "regions" in entry for entry in content.values()
        ):
            return Document(via.read_json(content, path), "via")
    return None
