"""Label Studio's JSON export."""

import cmath
import json
import math
from collections.abc import Sequence
from pathlib import Path
from typing import Any
from urllib.parse import quote, unquote

from ovalis.errors import OvalisError
from ovalis.io.labels import regions
from ovalis.io.labels.regions import Annotation, Labelled, Shape, reading


def read(document: Any, path: Path) -> list[Annotation]:
    """Each task's latest annotation. A task that nobody has annotated is left out."""
    images = []
    for task in document:
        done = [entry for entry in task.get("annotations", ()) if not entry.get("was_cancelled")]
        if not done:
            continue
        address = task["data"].get("image") or next(iter(task["data"].values()), "")
        image = Annotation(
            unquote(address.partition("?d=")[2] or address.partition("?")[0]), str(path)
        )
        results = done[-1]["result"]
        # With a separate <Labels> control, a second result of the same id holds the class.
        classes = {
            result.get("id"): result["value"]["labels"]
            for result in results
            if result.get("type") == "labels"
        }
        for number, result in enumerate(results, 1):
            kind = result["type"].removesuffix("labels")
            if kind not in ("ellipse", "rectangle", "polygon", "keypoint", "brush"):
                continue
            with reading(where := f"{path}, {image.image}, result {number}"):
                if kind == "brush":
                    raise OvalisError(f"{where}: export brush labels as PNG masks")
                image.size = result["original_width"], result["original_height"]
                names = (
                    result["value"].get(kind + "labels") or classes.get(result.get("id")) or [""]
                )
                ignore = "ignore" in result.get("meta", {}).get("text", ())
                image.add(_shape(kind, result["value"], *image.size), names[0], where, ignore)
        images.append(image)
    return images


def write(images: Sequence[Labelled]) -> dict[str, str]:
    tasks = [
        {
            "data": {"image": "/data/local-files/?d=images/" + quote(image.name, errors="replace")},
            "annotations": [{"result": _results(image)}],
        }
        for image in images
    ]
    return {"labelstudio.json": json.dumps(tasks)}


def _results(image: Labelled) -> list[dict[str, Any]]:
    across, down = 100 / image.width, 100 / image.height
    return [
        {
            "id": f"e{number}",
            "type": "ellipselabels",
            "from_name": "label",
            "to_name": "image",
            "original_width": image.width,
            "original_height": image.height,
            "image_rotation": 0,
            "value": {
                "x": x * across,
                "y": y * down,
                "radiusX": a * across,
                "radiusY": b * down,
                "rotation": math.degrees(theta) % 360,
                "ellipselabels": [label],
            },
        }
        | ({"meta": {"text": ["ignore"]}} if ignore else {})
        for number, ((x, y, a, b, theta), label, ignore) in enumerate(
            regions.corner_rows(image.ellipses)
        )
    ]


def _shape(kind: str, value: Any, width: int, height: int) -> Shape | None:
    across, down, turn = width / 100, height / 100, math.radians(value.get("rotation", 0))
    if kind == "polygon":
        return regions.polygon([(x * across, y * down) for x, y in value["points"]])
    x, y = value["x"] * across, value["y"] * down
    if kind == "ellipse":  # x and y are the centre, although the tool's manual says the corner
        return regions.ellipse(x, y, value["radiusX"] * across, value["radiusY"] * down, turn)
    if kind == "rectangle":  # turned about its top left corner
        half = complex(value["width"] * across, value["height"] * down) / 2
        centre = complex(x, y) + half * cmath.exp(1j * turn)
        return regions.ellipse(centre.real, centre.imag, half.real, half.imag, turn)
    return None
