"""The `round` model beside tuned Hough and EdgeDrawing.

The part new_kinds needs ROUND_BASE, the folder of `round-base`.
"""

import itertools
import os
from collections.abc import Iterator
from functools import partial
from pathlib import Path

import cv2
import numpy as np

import ovalis
from benchmarks.common import Find, Labelled, blind, load, median_time, run_parts, table
from benchmarks.peers import edge_drawing, tuned_hough
from ovalis import Ellipses
from ovalis.arrays import Pixels
from ovalis.evaluation import Rules, match, score

ONE_RIM = Rules(excuse_other_rims=True)
GAUGE = ("f1", "centre_rms", "radius_rms")
SETS = {
    "holes": (ONE_RIM, ("f1_per_image", "f1")),
    "logs/val": (Rules(), ("f1",)),
    "washers/val": (ONE_RIM, ("f1",)),
    "targets": (Rules(iou=0.8), ("f1",)),
    "gauges/clean": (Rules(), GAUGE),
    "gauges/tiny": (Rules(), GAUGE),
    "gauges/damaged": (Rules(), GAUGE),
}
SCORE_BANDS = (0.1, 0.3, 0.5, 0.7, 0.9, 1.0)
PEERS = {"EdgeDrawing": blind(edge_drawing), "EdgeDrawing 2x": blind(edge_drawing, zoom=2)}


def accuracy(data: Path) -> None:
    def rows() -> Iterator[list[object]]:
        for name, (rules, figures) in SETS.items():
            images = load(data / name)
            finders = blind(ovalis.detect), tuned_hough(images, rules), *PEERS.values()
            scores = [
                score([(find(*image), image[1]) for image in images], rules=rules)
                for find in finders
            ]
            for figure in figures:
                yield [f"`{name}`", figure, *(f"{own.get(figure, np.nan):.4f}" for own in scores)]

    table(["Set", "Figure", "round", "Hough", *PEERS], rows())
    within = []
    for pixels, truth in load(data / "gauges/clean"):
        hits = match(found := ovalis.detect(pixels), truth, Rules())
        errors = found.diameter[hits.found] - truth.diameter[hits.truth]
        within += (np.abs(errors) < 2 * found.columns["diameter_se"][hits.found]).tolist()
    print(f"\nTrue diameters within two standard errors on gauges/clean: {np.mean(within):.1%}")


def new_kinds(data: Path) -> None:
    base, rng = ovalis.load(os.environ["ROUND_BASE"]), np.random.default_rng(0)

    def with_one_example(pixels: Pixels, truth: Ellipses) -> Ellipses:
        objects = truth[~truth.ignore]
        return base(pixels, like=objects[int(rng.integers(len(objects)))])

    def f1(find: Find, images: list[Labelled]) -> float:
        return score([(find(*image), image[1]) for image in images], rules=ONE_RIM)["f1_per_image"]

    finders, figures = (blind(base), with_one_example, *PEERS.values()), {}
    for name in ("kinds/coins", "kinds/pills", "kinds/balls"):
        images = [image for image in load(data / name) if not image[1].ignore.all()]
        figures[f"`{name}`"] = [f1(find, images) for find in finders]
    figures["Mean"] = np.mean(list(figures.values()), axis=0).tolist()
    header = ["Set", "round-base", "With one example", *PEERS]
    table(header, ([name, *row] for name, row in figures.items()))
    fabric = load(data / "nothing/fabric")
    alarms = [sum(len(find(*i)) > 0 for i in fabric) for find in (blind(base), *PEERS.values())]
    print(
        f"\nOf {len(fabric)} pictures of fabric, with a detection (ours, then the peers): {alarms}"
    )


def calibration(data: Path) -> None:
    """How often an object with a score is real, on kinds that `round-base` has never seen."""
    base, scores, real, weights = ovalis.load(os.environ["ROUND_BASE"]), [], [], []
    for name in ("kinds/coins", "kinds/pills", "kinds/balls", "nothing/fabric"):
        for pixels, truth in load(data / name):
            found = base(pixels, threshold=0.1)
            matching = match(found, truth, ONE_RIM, by_score=True)
            scores += [*found.score[matching.found], *found.score[matching.false]]
            real += [True] * len(matching.found) + [False] * matching.false.sum()
            count = len(real) - len(weights)
            weights += [1 / max(count, 1)] * count
    bands = (np.digitize(scores, SCORE_BANDS[1:-1]) == k for k in range(len(SCORE_BANDS) - 1))
    rows = []
    for (low, high), own in zip(itertools.pairwise(SCORE_BANDS), bands, strict=True):
        hits = np.array(real)[own]
        by_picture = np.average(hits, weights=np.array(weights)[own])
        rows.append([f"{low} to {high}", own.sum(), float(hits.mean()), float(by_picture)])
    table(["Score", "Outlines", "Real", "Real, each picture weighing the same"], rows)


def speed(data: Path) -> None:
    def rows() -> Iterator[list[object]]:
        for name, step in (("holes", 1), ("logs/val", 1), ("kinds/coins", 4)):
            images = [image for image in load(data / name, step) if not image[1].ignore.all()]
            for threads in (2, 1):
                cv2.setNumThreads(threads)
                detector = ovalis.load(threads=threads)
                finders = blind(detector), partial(like_first, detector), *PEERS.values()
                ours, like, plain, doubled = (median_time(find, images) for find in finders)
                ahead = f"{plain / ours:.2f}x; {doubled / ours:.1f}x"
                yield [f"`{name}`", threads, ours, like, plain, doubled, ahead]

    def like_first(detector: ovalis.Detector, pixels: Pixels, truth: Ellipses) -> Ellipses:
        return detector(pixels, like=truth[~truth.ignore][0])

    header = ["Set", "Threads", "round, ms", "With an example", *PEERS, "Ahead of them"]
    table(header, rows())


if __name__ == "__main__":
    run_parts(__doc__, accuracy, new_kinds, calibration, speed)
