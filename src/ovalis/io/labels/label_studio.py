"""Label Studio's JSON export."""

import cmath
import json
import math
from collections.abc import Sequence
from typing import Any
from urllib.parse import quote, unquote

from ovalis.errors import OvalisError
from ovalis.io.labels import regions
from ovalis.io.labels.format import Format, Source, reading
from ovalis.io.labels.labelled import Annotation, LabelledImage, Shape

_DRAWN_KINDS = ("ellipse", "rectangle", "polygon", "keypoint", "brush")


def recognise(source: Source) -> bool:
    """Whether this is a list of Label Studio's tasks."""
    match source.json:
        case [{"data": _}, *_]:
            return True
    return False


def read(source: Source) -> list[Annotation]:
    """Read each task's latest annotation. A task that nobody has annotated is left out."""
    images = []
    for task in source.json:
        done = [entry for entry in task.get("annotations", ()) if not entry.get("was_cancelled")]
        if done:
            image = Annotation(_image_name(task["data"]), str(source.path))
            _add_results(image, done[-1]["result"])
            images.append(image)
    return images


def write(images: Sequence[LabelledImage]) -> dict[str, str]:
    """Write a task for each image, which it names as a file in local storage."""
    tasks = [
        {
            "data": {"image": "/data/local-files/?d=images/" + quote(image.name, errors="replace")},
            "annotations": [{"result": _results(image)}],
        }
        for image in images
    ]
    return {"labelstudio.json": json.dumps(tasks)}


def _image_name(data: Any) -> str:
    """The file in a task's address: `?d=FILE` for local storage, or else the address's path."""
    address = data.get("image") or next(iter(data.values()), "")
    return unquote(address.partition("?d=")[2] or address.partition("?")[0])


def _add_results(image: Annotation, results: Any) -> None:
    # With a separate <Labels> control, a second result of the same id holds the class.
    classes = {
        result.get("id"): result["value"]["labels"]
        for result in results
        if result.get("type") == "labels"
    }
    for number, result in enumerate(results, 1):
        kind = result["type"].removesuffix("labels")
        if kind not in _DRAWN_KINDS:
            continue
        with reading(where := f"{image.where}, {image.image}, result {number}"):
            if kind == "brush":
                raise OvalisError(f"{where}: export brush labels as PNG masks")
            image.size = result["original_width"], result["original_height"]
            names = result["value"].get(kind + "labels") or classes.get(result.get("id")) or [""]
            ignore = "ignore" in result.get("meta", {}).get("text", ())
            image.add(_shape(kind, result["value"], *image.size), names[0], where, ignore)


def _results(image: LabelledImage) -> list[dict[str, Any]]:
    width, height = image.width_and_height()
    across, down = 100 / width, 100 / height  # per cent for each pixel
    results = []
    for number, (shape, label, ignore) in enumerate(regions.corner_rows(image.ellipses)):
        x, y, a, b, theta = shape
        result: dict[str, Any] = {
            "id": f"e{number}",
            "type": "ellipselabels",
            "from_name": "label",
            "to_name": "image",
            "original_width": width,
            "original_height": height,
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
        if ignore:
            result["meta"] = {"text": ["ignore"]}
        results.append(result)
    return results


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


FORMAT = Format("labelstudio", recognise, read, write)
