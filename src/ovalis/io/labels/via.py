"""VGG Image Annotator 1 and 2: export JSON, project JSON and CSV."""

import json
from collections.abc import Sequence
from pathlib import Path
from typing import Any

from ovalis.errors import OvalisError
from ovalis.io.labels import regions
from ovalis.io.labels.regions import Annotation, Labelled, Shape, reading
from ovalis.io.tables import read_table

COLUMNS = ("filename", "region_shape_attributes")
_CLASS_KEYS = ("label", "class", "type", "category", "name")


def read_json(document: Any, path: Path) -> list[Annotation]:
    images = []
    for entry in document.get("_via_img_metadata", document).values():
        image = Annotation(str(entry["filename"]), str(path))
        drawn = entry["regions"]
        for number, region in enumerate(drawn.values() if isinstance(drawn, dict) else drawn, 1):
            with reading(where := f"{path}, {image.image}, region {number}"):
                _add(image, region["shape_attributes"], region.get("region_attributes", {}), where)
        images.append(image)
    return images


def read_csv(path: Path) -> list[Annotation]:
    images: dict[str, Annotation] = {}
    for row in read_table(path, COLUMNS):
        name = row.text("filename")
        image = images.setdefault(name, Annotation(name, row.where))
        with reading(row.where):
            if shape := json.loads(row.text("region_shape_attributes") or "{}"):
                _add(image, shape, json.loads(row.text("region_attributes") or "{}"), row.where)
    return list(images.values())


def write(images: Sequence[Labelled]) -> dict[str, str]:
    document = {
        f"{image.name}{image.file_size}": {
            "filename": image.name,
            "size": image.file_size,
            "file_attributes": {},
            "regions": [
                {
                    "shape_attributes": {"name": "ellipse"}
                    | dict(zip(("cx", "cy", "rx", "ry", "theta"), shape, strict=True)),
                    "region_attributes": {"label": label} | ({"ignore": "1"} if ignore else {}),
                }
                for shape, label, ignore in regions.corner_rows(image.ellipses)
            ],
        }
        for image in images
    }
    return {"via.json": json.dumps(document)}


def _add(image: Annotation, shape: Any, attributes: Any, where: str) -> None:
    attributes = {key.lower(): value for key, value in attributes.items()}
    ignore = str(attributes.pop("ignore", "")).lower() in ("1", "true", "yes")
    label = next((attributes[key] for key in (*_CLASS_KEYS, *attributes) if key in attributes), "")
    if isinstance(label, dict):  # tick boxes
        label = "+".join(key for key, ticked in label.items() if ticked)
    image.add(_shape(shape, where), str(label).strip(), where, ignore)


def _shape(drawn: Any, where: str) -> Shape | None:
    match drawn["name"]:
        case "ellipse":
            return regions.ellipse(
                drawn["cx"], drawn["cy"], drawn["rx"], drawn["ry"], drawn.get("theta", 0)
            )
        case "circle":
            return regions.ellipse(drawn["cx"], drawn["cy"], drawn["r"], drawn["r"])
        case "rect":
            return regions.box(drawn["x"], drawn["y"], drawn["width"], drawn["height"])
        case "polygon":
            return regions.polygon(
                list(zip(drawn["all_points_x"], drawn["all_points_y"], strict=True))
            )
        case "point" | "polyline":
            return None
    raise OvalisError(f"{where}: unknown shape '{drawn['name']}'")
