"""LabelMe: one JSON file for each image."""

import base64
import math
from typing import Any

import numpy as np

from ovalis.errors import OvalisError
from ovalis.geometry.outline import from_pixels
from ovalis.io.images import decode_image
from ovalis.io.labels import regions
from ovalis.io.labels.format import Format, Source, reading
from ovalis.io.labels.labelled import Annotation, Shape


def recognise(source: Source) -> bool:
    """Whether this is a LabelMe file."""
    return source.has_keys("shapes", "imagePath")


def read(source: Source) -> list[Annotation]:
    """Read the file's one image. Shapes that share a class and a `group_id` are one object."""
    document, path = source.json, source.path
    name = document["imagePath"]
    beside = path.parent / name.replace("\\", "/")
    image = Annotation(beside.as_posix() if beside.is_file() else name, str(path))
    if document.get("imageWidth"):
        image.size = document["imageWidth"], document["imageHeight"]
    objects: dict[object, tuple[str, str, list[Shape]]] = {}
    for number, drawn in enumerate(document["shapes"], 1):
        with reading(where := f"{path}, shape {number}"):
            label, group = drawn["label"], drawn.get("group_id")
            key = number if group is None else (label, group)
            if (shape := _shape(drawn, where)) is None:
                image.add(None, label, where)
            elif label != "_background_":
                objects.setdefault(key, (label, where, []))[2].append(shape)
    for label, where, parts in objects.values():
        image.add(regions.joined(parts), label, where, ignore=label == "__ignore__")
    return [image]


def _shape(drawn: Any, where: str) -> Shape | None:
    kind, points = drawn.get("shape_type") or "polygon", drawn["points"]
    match kind:
        case "mask":  # a picture of the box whose corners are the points
            mask = decode_image(base64.b64decode(drawn["mask"]), f"{where}: the mask")
            y, x = np.nonzero(np.atleast_3d(mask).any(axis=2))
            left, top = np.min(points, axis=0).astype(int)
            return from_pixels(x + left, y + top) if len(x) else None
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
