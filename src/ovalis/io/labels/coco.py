"""COCO: boxes, polygons and run-length masks."""

import json
import math
from collections.abc import Sequence
from pathlib import Path
from typing import Any

import numpy as np

from ovalis.geometry.gaussian import covariance, from_covariance, half_sides
from ovalis.geometry.outline import from_pixels
from ovalis.io.labels import regions
from ovalis.io.labels.regions import Annotation, Labelled, Shape, reading
from ovalis.limits import MAX_PIXELS


def read(document: Any, path: Path) -> list[Annotation]:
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


def write(images: Sequence[Labelled]) -> dict[str, str]:
    classes = {name: number for number, name in enumerate(regions.classes_of(images), 1)}
    annotations: list[dict[str, Any]] = []
    for number, image in enumerate(images, 1):
        reaches = half_sides(image.ellipses.params).tolist()
        for (shape, label, ignore), (rx, ry) in zip(
            regions.corner_rows(image.ellipses), reaches, strict=True
        ):
            annotations.append(
                {
                    "id": len(annotations) + 1,
                    "image_id": number,
                    "category_id": classes[label],
                    "bbox": [round(v, 3) for v in (shape[0] - rx, shape[1] - ry, 2 * rx, 2 * ry)],
                    "area": round(math.pi * shape[2] * shape[3], 3),
                    "segmentation": [regions.equal_polygon(shape, 32).round(3).ravel().tolist()],
                    "iscrowd": int(ignore),
                }
            )
    document = {
        "images": [
            {"id": number, "file_name": image.name, "width": image.width, "height": image.height}
            for number, image in enumerate(images, 1)
        ],
        "categories": [{"id": number, "name": name} for name, number in classes.items()],
        "annotations": annotations,
    }
    return {"coco.json": json.dumps(document)}


def _shape(drawn: Any) -> Shape:
    outline = drawn.get("segmentation")
    if not outline:
        left, top, width, height = drawn["bbox"]
        return regions.box(
            left, top, width, height, math.radians(drawn.get("attributes", {}).get("rotation", 0))
        )
    if isinstance(outline, dict):
        counts, (height, width) = outline["counts"], outline["size"]
        counts = _unpack(counts) if isinstance(counts, str) else counts
        return from_pixels(*regions.run_lengths(counts, height, min(height * width, MAX_PIXELS)))
    parts = np.array([regions.polygon(points) for points in outline])
    if len(parts) == 1 or not (areas := parts[:, 2] * parts[:, 3]).any():
        return list(parts[0])
    centre = np.average(parts[:, :2], axis=0, weights=areas)
    offsets = parts[:, :2] - centre
    spreads = covariance(parts) + 4 * offsets[:, :, None] * offsets[:, None, :]
    return list(from_covariance(centre[None], np.average(spreads, axis=0, weights=areas)[None])[0])


def _unpack(text: str) -> list[int]:
    """Signed numbers, five bits to a character; from the fourth on, relative to the last but one."""
    counts: list[int] = []
    value = bits = 0
    for code in (ord(character) - 48 for character in text):
        value, bits = value | (code & 31) << bits, bits + 5
        if bits > 40:
            raise ValueError("a run is too long")
        if not code & 32:
            value -= 1 << bits if code & 16 else 0
            counts.append(value + (counts[-2] if len(counts) > 2 else 0))
            value = bits = 0
    return counts
