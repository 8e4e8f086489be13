"""LabelMe: one JSON file for each image."""

import math
from pathlib import Path
from typing import Any

from ovalis.errors import OvalisError
from ovalis.io.labels import regions
from ovalis.io.labels.regions import Annotation, Shape, reading


def read(document: Any, path: Path) -> list[Annotation]:
    name = document["imagePath"]
    beside = path.parent / name.replace("\\", "/")
    image = Annotation(beside.as_posix() if beside.is_file() else name, str(path))
    if document.get("imageWidth"):
        image.size = document["imageWidth"], document["imageHeight"]
    for number, drawn in enumerate(document["shapes"], 1):
        with reading(where := f"{path}, shape {number}"):
            image.add(
                _shape(drawn.get("shape_type") or "polygon", drawn["points"], where),
                drawn["label"],
                where,
            )
    return [image]


def _shape(kind: str, points: Any, where: str) -> Shape | None:
    match kind:
        case "circle":
            radius = math.dist(points[0], points[1])
            return regions.ellipse(points[0][0], points[0][1], radius, radius)
        case "rectangle" if len(points) == 2:
            (left, top), (right, bottom) = points
            return regions.box(left, top, right - left, bottom - top)
        case "polygon" | "rectangle" | "oriented_rectangle":
            return regions.polygon(points)
        case "point" | "points" | "line" | "linestrip":
            return None
    raise OvalisError(f"{where}: shapes of type '{kind}' cannot be read; use a circle or a polygon")
