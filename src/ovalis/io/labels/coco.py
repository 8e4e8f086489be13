"""COCO: boxes, polygons and run-length masks."""

import json
import math
from collections.abc import Sequence
from typing import Any

from ovalis.geometry.gaussian import half_sides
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
            str(entry["file_name"]), str(path), (entry.get("width"), entry.get("height"))
        )
        for entry in document["images"]
    }
    crowds = [drawn.get("iscrowd") for drawn in document["annotations"]]
    flags_every_mask = len(crowds) > 1 and all(crowds)
    for number, drawn in enumerate(document["annotations"], 1):
        with reading(where := f"{path}, annotation {number}"):
            label = classes.get(drawn.get("category_id"), drawn.get("category_id", ""))
            ignore = bool(drawn.get("ignore")) or _is_crowd(drawn, flags_every_mask)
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
        "info": {},
        "licenses": [],
        "images": listed,
        "categories": [{"id": number, "name": name} for name, number in classes.items()],
        "annotations": annotations,
    }
    return {"coco.json": json.dumps(document)}


def _is_crowd(drawn: Any, flags_every_mask: bool) -> bool:
    """CVAT, which adds `attributes`, and some other tools set `iscrowd` to say "run-length mask"."""
    is_mask = isinstance(drawn.get("segmentation"), dict)
    return bool(drawn.get("iscrowd")) and not (
        is_mask and ("attributes" in drawn or flags_every_mask)
    )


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
    return regions.joined([regions.polygon(points) for points in outline])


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
