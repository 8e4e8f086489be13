"""Ovalis's own CSV and JSON."""

from collections.abc import Sequence
from pathlib import Path
from typing import Any

from ovalis.errors import OvalisError
from ovalis.geometry.columns import SHAPE_FIELDS
from ovalis.io.labels.regions import Annotation, Labelled, reading
from ovalis.io.results import to_csv
from ovalis.io.tables import format_rows, read_table

COLUMNS = ("image", *SHAPE_FIELDS)


def read_csv(path: Path) -> list[Annotation]:
    """A row with no shape names an image that has no object. Rows with `reviewed` 0 are drafts."""
    images: dict[str, Annotation] = {}
    for row in read_table(path, COLUMNS):
        if "reviewed" in row.cells and not row.flag("reviewed"):
            continue
        if not (name := row.text("image")):
            raise OvalisError(f"{row.where}: the image's name is missing")
        if name not in images:
            images[name] = Annotation(name, row.where)
        if any(row.cells[column] for column in SHAPE_FIELDS):
            score = row.number("score") if row.text("score") else 1.0
            shape = [row.number(column) for column in SHAPE_FIELDS]
            images[name].add(shape, row.text("label"), row.where, row.flag("ignore"), score)
    return list(images.values())


def read_json(document: Any, path: Path) -> list[Annotation]:
    images = []
    for entry in document["images"]:
        image = Annotation(str(entry["image"]), str(path), (entry["width"], entry["height"]))
        for number, row in enumerate(entry["ellipses"], 1):
            with reading(where := f"{path}, {image.image}, ellipse {number}"):
                shape = [float(row[name]) for name in SHAPE_FIELDS]
                image.add(shape, row.get("label", ""), where, score=float(row.get("score", 1)))
        images.append(image)
    return images


def write(images: Sequence[Labelled]) -> dict[str, str]:
    empty = format_rows([image.name, *[None] * 9] for image in images if not len(image.ellipses))
    return {"labels.csv": to_csv((image.name, image.ellipses) for image in images) + empty}
