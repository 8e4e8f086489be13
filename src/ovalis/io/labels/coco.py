"""COCO: boxes, polygons and run-length masks."""

import json
import math
from collections.abc import Sequence
from typing import Any

import numpy as np

from ovalis.arrays import Floats
from ovalis.geometry.gaussian import covariance, from_covariance, half_sides
from ovalis.geometry.outline import from_pixels
from ovalis.io.labels import regions
from ovalis.io.labels.format import Format, Source, reading
from ovalis.io.labels.labelled import Annotation, LabelledImage, Shape
from ovalis.limits import MAX_PIXELS

_POLYGON_CORNERS = 32
# COCO packs a run's length into characters from "0" on, lowest bits first.
_BITS_PER_CHARACTER = 5
_VALUE_BITS = 0b011111
_SIGN_BIT = 0b010000
_CONTINUES_BIT = 0b100000
_LONGEST_RUN_BITS = 40


def recognise(source: Source) -> bool:
    """Whether this is a COCO file."""
    return source.has_keys("images", "annotations")


def read(source: Source) -> list[Annotation]:
    """Read every listed image. A crowd becomes `ignore`."""
    document, path = source.json, source.path
    classes = {entry["id"]: entry["name"] for entry in document.get("categories", ())}
    images = {
        entry["id"]: Annotation(
            str(entry["file_name"]), str(path), (entry["width"], entry["height"])
        )
        for entry in document["images"]
    }
    for number, drawn in enumerate(document["annotations"], 1):
        with reading(where := f"{path}, annotation {number}"):
            label = classes.get(drawn.get("category_id"), drawn.get("category_id", ""))
            ignore = bool(drawn.get("iscrowd") or drawn.get("ignore"))
            images[drawn["image_id"]].add(_shape(drawn), label, where, ignore)
    return list(images.values())


def write(images: Sequence[LabelledImage]) -> dict[str, str]:
    """Write each ellipse as a polygon with its moments."""
    classes = {name: number for number, name in enumerate(regions.classes_of(images), 1)}
    listed = []
    annotations: list[dict[str, Any]] = []
    for number, image in enumerate(images, 1):
        width, height = image.width_and_height()
        listed.append({"id": number, "file_name": image.name, "width": width, "height": height})
        reaches = half_sides(image.ellipses.params).tolist()
        for (shape, label, ignore), (rx, ry) in zip(
            regions.corner_rows(image.ellipses), reaches, strict=True
        ):
            x, y, a, b, _ = shape
            polygon = regions.equal_polygon(shape, _POLYGON_CORNERS)
            annotations.append(
                {
                    "id": len(annotations) + 1,
                    "image_id": number,
                    "category_id": classes[label],
                    "bbox": [round(v, 3) for v in (x - rx, y - ry, 2 * rx, 2 * ry)],
                    "area": round(math.pi * a * b, 3),
                    "segmentation": [polygon.round(3).ravel().tolist()],
                    "iscrowd": int(ignore),
                }
            )
    document = {
        "images": listed,
        "categories": [{"id": number, "name": name} for name, number in classes.items()],
        "annotations": annotations,
    }
    return {"coco.json": json.dumps(document)}


def _shape(drawn: Any) -> Shape:
    outline = drawn.get("segmentation")
    if not outline:
        left, top, width, height = drawn["bbox"]
        turn = math.radians(drawn.get("attributes", {}).get("rotation", 0))
        return regions.box(left, top, width, height, turn)
    if isinstance(outline, dict):
        counts, (height, width) = outline["counts"], outline["size"]
        counts = _unpack(counts) if isinstance(counts, str) else counts
        return from_pixels(*regions.run_lengths(counts, height, min(height * width, MAX_PIXELS)))
    return _joint_ellipse(np.array([regions.polygon(points) for points in outline]))


def _joint_ellipse(parts: Floats) -> Shape:
    """The ellipse with the moments of several ellipses together."""
    if len(parts) == 1 or not (areas := parts[:, 2] * parts[:, 3]).any():
        return list(parts[0])
    centre = np.average(parts[:, :2], axis=0, weights=areas)
    offsets = parts[:, :2] - centre
    spreads = covariance(parts) + 4 * offsets[:, :, None] * offsets[:, None, :]
    spread = np.average(spreads, axis=0, weights=areas)
    return list(from_covariance(centre[None], spread[None])[0])


def _unpack(text: str) -> list[int]:
    """Decode packed run lengths. From the fourth on, each is relative to the last but one."""
    counts: list[int] = []
    value = bits = 0
    for character in text:
        code = ord(character) - ord("0")
        value |= (code & _VALUE_BITS) << bits
        bits += _BITS_PER_CHARACTER
        if bits > _LONGEST_RUN_BITS:
            raise ValueError("a run is too long")
        if code & _CONTINUES_BIT:
            continue
        if code & _SIGN_BIT:
            value -= 1 << bits
        counts.append(value + (counts[-2] if len(counts) > 2 else 0))
        value = bits = 0
    return counts


FORMAT = Format("coco", recognise, read, write)
