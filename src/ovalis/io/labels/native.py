"""Ovalis's own CSV and JSON."""

from collections.abc import Sequence

import numpy as np

from ovalis.csv_text import format_rows
from ovalis.errors import OvalisError
from ovalis.geometry.columns import SHAPE_FIELDS
from ovalis.io.labels.format import Format, Source, reading
from ovalis.io.labels.labelled import Annotation, LabelledImage
from ovalis.io.results import to_csv
from ovalis.io.splits import split_named
from ovalis.io.tables import Row, read_table

COLUMNS = ("image", *SHAPE_FIELDS)
SPLIT_COLUMN = "in_split"
"""Not `split`, which a user's file may have with another meaning."""


def recognise_csv(source: Source) -> bool:
    """Whether this is a table of ellipses. Reading it names any column that it lacks."""
    return source.has_columns("cx")


def read_csv(source: Source) -> list[Annotation]:
    """A row with no shape names an image that has no object. Rows with `reviewed` 0 are drafts."""
    images: dict[str, Annotation] = {}
    for row in read_table(source.path, COLUMNS):
        if "reviewed" in row.cells and not row.flag("reviewed"):
            continue
        if not (name := row.text("image")):
            raise OvalisError(f"{row.where}: the image's name is missing")
        if name not in images:
            images[name] = Annotation(name, row.where, split=split_named(row.text(SPLIT_COLUMN)))
        if any(row.cells[column] for column in SHAPE_FIELDS):
            score = row.number("score") if row.text("score") else 1.0
            images[name].add(shape_in(row), row.text("label"), row.where, row.flag("ignore"), score)
    return list(images.values())


def shape_in(row: Row) -> list[float]:
    """A row's five numbers."""
    return [row.radians(name) if name == "theta" else row.number(name) for name in SHAPE_FIELDS]


def recognise_json(source: Source) -> bool:
    """Whether this is the JSON file of `ovalis detect`."""
    return source.has_keys("images", "format_version") and source.json["format_version"] == 1


def is_result(source: Source) -> bool:
    """Whether this is a CSV or JSON file as `ovalis detect` or `inspect` writes them."""
    is_table = source.has_columns("cx", "diameter", "object") or source.has_columns("cx", "verdict")
    return is_table or recognise_json(source)


def read_json(source: Source) -> list[Annotation]:
    """Read results as labels."""
    path = source.path
    images = []
    for entry in source.json["images"]:
        image = Annotation(str(entry["image"]), str(path), (entry["width"], entry["height"]))
        for number, row in enumerate(entry["ellipses"], 1):
            with reading(where := f"{path}, {image.image}, ellipse {number}"):
                shape = [float(row[name]) for name in SHAPE_FIELDS]
                image.add(shape, row.get("label", ""), where, score=float(row.get("score", 1)))
        images.append(image)
    return images


def write_csv(images: Sequence[LabelledImage]) -> dict[str, str]:
    """Write a row for each ellipse, and a row with only a name for each empty image.

    The column `reviewed` keeps images that are not listed from counting as empty.
    """
    marked = [
        (image.name, image.ellipses.with_columns(reviewed=np.ones(len(image.ellipses), bool)))
        for image in images
    ]
    text = to_csv(marked) + format_rows(
        [name, *(column == "reviewed" or None for column in ellipses.to_dict())]
        for name, ellipses in marked
        if not len(ellipses)
    )
    return {"labels.csv": text}


CSV_FORMAT = Format(
    "csv",
    recognise_csv,
    read_csv,
    write_csv,
    omits_empty_images=lambda source: not source.has_columns("cx", "reviewed"),
    whole_paths=True,
)
JSON_FORMAT = Format("json", recognise_json, read_json, whole_paths=True)
