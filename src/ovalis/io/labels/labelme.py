"""LabelMe: one JSON file for each image."""

import math
from typing import Any

from ovalis.errors import OvalisError
from ovalis.io.labels import regions
from ovalis.io.labels.format import Format, Source, reading
from ovalis.io.labels.labelled import Annotation, Shape


def recognise(source: Source) -> bool:
    """Whether this is a LabelMe file."""
    return source.has_keys("shapes", "imagePath")


def read(source: Source) -> list[Annotation]:
    """Read the file's one image."""
    document, path = source.json, source.path
    name = document["imagePath"]
    beside = path.parent / name.replace("\\", "/")
    image = Annotation(beside.as_posix() if beside.is_file() else name, str(path))
    if document.get("imageWidth"):
        image.size = document["imageWidth"], document["imageHeight"]
    for number, drawn in enumerate(document["shapes"], 1):
        with reading(where := f"{path}, shape {number}"):
            shape = _shape(drawn.get("shape_type") or "polygon", drawn["points"], where)
            image.add(shape, drawn["label"], where)
    return [image]


def _shape(kind: str, points: Any, where: str) -> Shape | None:
    match kind:
        case "circle":
            centre, on_circle = points[:2]
            radius = math.dist(centre, on_circle)
            return regions.ellipse(centre[0], centre[1], radius, radius)
        case "rectangle" if len(points) == 2:
            (left, top), (right, bottom) = points
            return regions.box(left, top, right - left, bottom - top)
        case "polygon" | "rectangle" | "oriented_rectangle":
            return regions.polygon(points)
        case "point" | "points" | "line" | "linestrip":
            return None
    raise OvalisError(f"{where}: shapes of type '{kind}' cannot be read; use a circle or a polygon")


FORMAT = Format("labelme", recognise, read, file_per_image=True)
