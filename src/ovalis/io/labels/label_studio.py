"""Label Studio's JSON export."""

import cmath
import json
import logging
import math
from collections.abc import Sequence
from typing import Any
from urllib.parse import quote, unquote

import numpy as np

from ovalis.errors import OvalisError
from ovalis.geometry import Ellipses
from ovalis.geometry.outline import visible_parts
from ovalis.io.folders import IMAGE_SUFFIXES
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
            image = Annotation(_image_name(task["data"], done[-1]["result"]), str(source.path))
            _add_results(image, done[-1]["result"])
            images.append(image)
    return images


def write(images: Sequence[LabelledImage]) -> dict[str, str]:
    """Write a task for each image, which it names as a file in local storage."""
    tasks = [
        {
            "id": number,
            "data": {"image": "/data/local-files/?d=images/" + quote(image.name, errors="replace")},
            "annotations": [{"id": number, "result": _results(image)}],
        }
        for number, image in enumerate(images, 1)
    ]
    return {"labelstudio.json": json.dumps(tasks)}


def _image_name(data: Any, results: Any) -> str:
    """The file in the task's field that was drawn on, which need not be named as its view is."""
    # The file follows `?d=` for local storage, and is otherwise the address's path.
    files = {
        field: unquote(address.partition("?d=")[2] or address.partition("?")[0])
        for field, address in data.items()
        if isinstance(address, str)
    }
    images = {field: file for field, file in files.items() if file.lower().endswith(IMAGE_SUFFIXES)}
    choices = images or files
    for field in (*(result.get("to_name") for result in results), "image"):
        if field in choices:
            return choices[field]
    if len(set(choices.values())) != 1:
        raise ValueError(f"the image could be in any of the fields {', '.join(data)}")
    return next(iter(choices.values()))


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


def _within_limits(image: LabelledImage) -> Ellipses:
    """Label Studio refuses a centre outside the image, and a radius above half of its side."""
    size, old = np.array(image.width_and_height()), image.ellipses
    first, last = -regions.CORNER, size - regions.CORNER
    is_outside = ((old.params[:, :2] < first) | (old.params[:, :2] > last)).any(axis=1)
    is_refused = is_outside | (old.params[:, 2:4] > np.sort(size)[::-1] / 2).any(axis=1)
    if not is_refused.any():
        return old
    logging.getLogger("ovalis").warning(
        "%s: Label Studio cannot hold %d ellipses that reach so far outside; "
        "they are reduced to their visible parts",
        image.name,
        is_refused.sum(),
    )
    params = np.where(is_refused[:, None], visible_parts(old.params, *size)[0], old.params)
    params[:, :2] = params[:, :2].clip(first, last)
    return Ellipses(params, old.score, old.label, {"ignore": old.columns["ignore"]})


def _results(image: LabelledImage) -> list[dict[str, Any]]:
    width, height = image.width_and_height()
    across, down = 100 / width, 100 / height  # per cent for each pixel
    results = []
    for number, (shape, label, ignore) in enumerate(regions.corner_rows(_within_limits(image))):
        x, y, a, b, theta = shape
        if a > width / 2 or b > height / 2:
            a, b, theta = b, a, theta + math.pi / 2
        result: dict[str, Any] = {
            "id": f"e{number}",
            "type": "ellipselabels",
            "from_name": "label",
            "to_name": "image",
            "original_width": width,
            "original_height": height,
            "image_rotation": 0,
            "value": {
                "x": min(x * across, 100),
                "y": min(y * down, 100),
                "radiusX": min(a * across, 50),
                "radiusY": min(b * down, 50),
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
