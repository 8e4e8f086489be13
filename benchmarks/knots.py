"""The knot models on other views of the same frames, and their speed beside YOLO11n-OBB.

The speed part needs YOLO_ONNX, the path of that network exported for 224x640.
"""

import os
from collections.abc import Callable
from functools import partial
from pathlib import Path

import cv2
import numpy as np

import ovalis
from benchmarks.common import (
    Labelled,
    blind,
    load,
    median_time,
    milliseconds,
    run_parts,
    stretched,
    table,
)
from benchmarks.scenes import scenes
from ovalis.detectors.runtime import Network
from ovalis.evaluation import score
from ovalis.geometry.gaussian import TRANSPOSE
from ovalis.geometry.outline import visible_parts

MODELS = ("knots", "knots-rcnn")


def columns(image: Labelled, left: int, right: int) -> Labelled:
    knots = image[1].transform([[1, 0, -left], [0, 1, 0]])
    parts, share = visible_parts(knots.params, right - left, len(image[0]))
    return image[0][:, left:right], knots.with_params(parts).with_columns(ignore=share < 0.5)[
        share > 0.01
    ]


VIEWS: dict[str, Callable[[Labelled], Labelled]] = {
    "as they are": lambda image: image,
    "turned 90°": lambda image: (cv2.transpose(image[0]), image[1].transform(TRANSPOSE)),
    "stretched 2.5x along the board": partial(stretched, x=1, y=2.5),
    "enlarged 4x": partial(stretched, x=4, y=4),
    "grey": lambda image: (cv2.cvtColor(image[0], cv2.COLOR_RGB2GRAY), image[1]),
    "background cut off": partial(columns, left=50, right=570),
    "a 224 px close-up": partial(columns, left=200, right=424),
}


def accuracy(data: Path) -> None:
    frames, board = load(data / "knots/val"), load(data / "board")
    cases = [(f"`knots/val`, {name}", frames, view) for name, view in VIEWS.items()]
    cases += [("`board`, full size", board, VIEWS["as they are"])]
    cases += [("`board`, reduced", board, partial(stretched, x=612 / 2800, y=612 / 2800))]

    def figures(
        model: str, images: list[Labelled], view: Callable[[Labelled], Labelled]
    ) -> list[float]:
        scores = score(
            [(ovalis.detect(pixels, model), truth) for pixels, truth in map(view, images)]
        )
        return [scores["f1"], scores["iou_of_hits"]]

    header = ["Frames", *(f"`{model}` {figure}" for model in MODELS for figure in ("F1", "IoU"))]
    table(
        header,
        (
            [name, *(x for model in MODELS for x in figures(model, images, view))]
            for name, images, view in cases
        ),
    )


def photographs(data: Path) -> None:
    detector, rows = ovalis.load("knots"), []
    for layout, count in (("slanted", 60), ("small", 60), ("several", 25)):
        made = list(scenes(data, layout, count))
        whole = score([(detector(pixels), truth) for (pixels, truth), _ in made])
        alone = score([(detector(pixels), truth) for _, own in made for pixels, truth in own])
        rows.append(
            [layout, *(part[name] for name in ("recall", "precision") for part in (alone, whole))]
        )
    table(
        ["Scenes", "Recall, frames alone", "in the scene", "Precision, alone", "in the scene"], rows
    )


def speed(data: Path) -> None:
    frames, rows = load(data / "knots/val", 15), []
    for threads in (2, 1):
        cv2.setNumThreads(threads)
        network = Network(Path(os.environ["YOLO_ONNX"]), threads)
        peer = milliseconds(partial(network, np.zeros((1, 3, 224, 640), np.float32)), 100)
        ours, two_stage = (
            median_time(blind(ovalis.load(model, threads=threads)), frames) for model in MODELS
        )
        rows.append(
            [threads, f"{ours:.2f}", f"{two_stage:.2f}", f"{peer:.2f}", f"{peer / ours:.1f}x"]
        )
    table(
        ["Threads", "`knots`, ms", "`knots-rcnn`", "YOLO11n-OBB network alone", "`knots` ahead by"],
        rows,
    )


if __name__ == "__main__":
    run_parts(__doc__, accuracy, photographs, speed)
