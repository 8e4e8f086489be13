"""Table 1 of Gu et al. 2019 on our data, with the ablations that the paper lacks."""

import math
from collections.abc import Iterator
from functools import partial
from pathlib import Path

import numpy as np

import ovalis
from benchmarks.common import Find, Labelled, blind, load, median_time, run_parts, table
from benchmarks.peers import HOUGH_SETTINGS, edge_drawing, hough, tuned_hough
from ovalis.arrays import Pixels
from ovalis.detectors.svm.finder import open_finder
from ovalis.evaluation import Rules, score
from ovalis.fitting.bayesian import as_ellipses
from ovalis.geometry import Ellipses
from ovalis.pixels import to_8_bit, to_grey
from ovalis.synthetic.plates import steel_plate

PAPER_RANGE = (
    18.0,
    66.0,
)  # 20 to 60 px with a tenth to spare, since results outside it are dropped
RUNS = Path("runs/circle-paper")


def plates(count: int = 96) -> list[Labelled]:
    return [steel_plate(np.random.default_rng([2019, number])) for number in range(count)]


def one_feature(data: Path, features: str) -> ovalis.Detector:
    if not (RUNS / features / "model.json").exists():
        from ovalis.training.shipped import circles_svm

        (RUNS / features).mkdir(parents=True, exist_ok=True)
        circles_svm(data, RUNS / features, None, features)  # type: ignore[arg-type]
    return ovalis.load(RUNS / features)


def table_1(data: Path) -> None:
    svm = ovalis.load("circles-svm")
    finder = open_finder(svm.folder, svm.card, svm.threads)
    sift, poag = one_feature(data, "sift"), one_feature(data, "poag")

    def unfitted(pixels: Pixels, diameter: tuple[float, float] | None) -> Ellipses:
        return Ellipses(
            as_ellipses(
                finder.coarse(to_8_bit(to_grey(pixels)), diameter or finder.settings.diameters)
            )
        )

    def rows(
        images: list[Labelled], rules: Rules, diameter: tuple[float, float] | None
    ) -> Iterator[list[object]]:
        methods: dict[str, Find] = {
            "Hough, no size range": tuned_hough(images[:11], rules, told=False),
            "Hough, true size range": tuned_hough(images[:11], rules),
            "EdgeDrawing": blind(edge_drawing),
            "`circles-svm`": blind(svm, diameter=diameter),
            "... before the fit": blind(unfitted, diameter=diameter),
            "... SIFT alone": blind(sift, diameter=diameter),
            "... POAG alone": blind(poag, diameter=diameter),
            "`round`": blind(ovalis.detect),
        }
        for name, find in methods.items():
            scores = score([(find(*image), image[1]) for image in images], rules=rules)
            figures = (
                scores.get(key, math.nan)
                for key in ("precision", "recall", "f1", "f1_per_image", "centre_rms")
            )
            yield [name, *figures, median_time(find, images[:11], 1)]

    for name, images, rules, diameter in (
        ("synthetic plates", plates(), Rules(), PAPER_RANGE),
        ("gauges/damaged", load(data / "gauges/damaged"), Rules(), None),
        ("holes", load(data / "holes"), Rules(excuse_other_rims=True), None),
    ):
        print(f"\n{name}: {len(images)} images, {sum(len(truth) for _, truth in images)} labels\n")
        table(
            ["Method", "Precision", "Recall", "F1", "F1 per image", "Centre RMS, px", "ms"],
            rows(images, rules, diameter),
        )


def speed(data: Path) -> None:
    images = plates(12)
    finders = (
        blind(ovalis.load("circles-svm"), diameter=(20, 60)),
        partial(hough, setting=HOUGH_SETTINGS[0]),
    )
    table(
        ["`circles-svm`, ms", "`HOUGH_GRADIENT_ALT`, ms"],
        [[median_time(find, images, 7) for find in finders]],
    )


if __name__ == "__main__":
    run_parts(__doc__, table_1, speed)
