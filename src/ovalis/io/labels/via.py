"""VGG Image Annotator 1 and 2: export JSON, project JSON and CSV."""

import json
from collections.abc import Sequence
from pathlib import Path
from typing import Any

from ovalis.errors import OvalisError
from ovalis.io.labels import regions
from ovalis.io.labels.format import Format, Source, reading
from ovalis.io.labels.labelled import Annotation, LabelledImage, Shape
from ovalis.io.tables import read_table

COLUMNS = ("filename", "region_shape_attributes")
_VIA_3_COLUMNS = ("file_list", "spatial_coordinates")
_CLASS_KEYS = ("label", "class", "type", "category", "name")


def recognise(source: Source) -> bool:
    """Whether this is VIA's project, its JSON export or its CSV export. VIA 3 is named."""
    if source.has_keys("project", "file", "metadata") or source.has_columns(*_VIA_3_COLUMNS):
        raise OvalisError(
            f"{source.path} is from VIA 3, which Ovalis does not read. "
            "Export it as COCO, or label with VIA 2."
        )
    if not isinstance(source.json, dict):
        return source.has_columns(*COLUMNS)
    entries = source.json.values()
    is_export = any(isinstance(entry, dict) and "regions" in entry for entry in entries)
    return is_export or source.has_keys("_via_img_metadata")


def read(source: Source) -> list[Annotation]:
    """Read every listed image."""
    return _read_csv(source.path) if source.json is None else _read_json(source.json, source.path)


def write(images: Sequence[LabelledImage]) -> dict[str, str]:
    """Write the JSON export, whose keys are each image's name followed by its size in bytes."""
    document = {}
    for image in images:
        file_size = image.path.stat().st_size
        document[f"{image.name}{file_size}"] = {
            "filename": image.name,
            "size": file_size,
            "file_attributes": {},
            "regions": [_region(*row) for row in regions.corner_rows(image.ellipses)],
        }
    return {"via.json": json.dumps(document)}


def _read_json(document: Any, path: Path) -> list[Annotation]:
    images = []
    for entry in document.get("_via_img_metadata", document).values():
        image = Annotation(str(entry["filename"]), str(path))
        drawn = entry["regions"]
        for number, region in enumerate(drawn.values() if isinstance(drawn, dict) else drawn, 1):
            with reading(where := f"{path}, {image.image}, region {number}"):
                _add(image, region["shape_attributes"], region.get("region_attributes", {}), where)
        images.append(image)
    return images


def _read_csv(path: Path) -> list[Annotation]:
    images: dict[str, Annotation] = {}
    for row in read_table(path, COLUMNS):
        name = row.text("filename")
        image = images.setdefault(name, Annotation(name, row.where))
        with reading(row.where):
            if shape := json.loads(row.text("region_shape_attributes") or "{}"):
                _add(image, shape, json.loads(row.text("region_attributes") or "{}"), row.where)
    return list(images.values())


def _region(shape: Shape, label: str, ignore: bool) -> dict[str, Any]:
    numbers = dict(zip(("cx", "cy", "rx", "ry", "theta"), shape, strict=True))
    attributes = {"label": label, "ignore": "1"} if ignore else {"label": label}
    return {"shape_attributes": {"name": "ellipse", **numbers}, "region_attributes": attributes}


def _add(image: Annotation, shape: Any, attributes: Any, where: str) -> None:
    attributes = {key.lower(): value for key, value in attributes.items()}
    ignore = str(attributes.pop("ignore", "")).lower() in ("1", "true", "yes")
    class_keys = [key for key in _CLASS_KEYS if key in attributes] or list(attributes)
    label = attributes[class_keys[0]] if class_keys else ""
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


FORMAT = Format("via", recognise, read, write)
