"""The `round` model beside tuned Hough and EdgeDrawing."""

from collections.abc import Iterator
from pathlib import Path

import cv2
import numpy as np

import ovalis
from benchmarks.common import blind, load, median_time, run_parts, table
from benchmarks.peers import edge_drawing, tuned_hough
from ovalis.evaluation import Rules, match, score

ONE_RIM = Rules(excuse_other_rims=True)
GAUGE = ("f1", "centre_rms", "radius_rms")
SETS = {
    "holes": (ONE_RIM, ("f1_per_image", "f1")),
    "logs/val": (Rules(rims="outer"), ("f1",)),
    "washers/val": (ONE_RIM, ("f1",)),
    "targets": (Rules(iou=0.8), ("f1",)),
    "gauges/clean": (Rules(), GAUGE),
    "gauges/tiny": (Rules(), GAUGE),
    "gauges/damaged": (Rules(), GAUGE),
}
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


def speed(data: Path) -> None:
    def rows() -> Iterator[list[object]]:
        for name in ("holes", "logs/val"):
            images = load(data / name)
            for threads in (2, 1):
                cv2.setNumThreads(threads)
                finders = blind(ovalis.load(threads=threads)), *PEERS.values()
                ours, plain, doubled = (median_time(find, images) for find in finders)
                yield [f"`{name}`", threads, ours, plain, doubled, f"{doubled / ours:.1f}x"]

    table(["Set", "Threads", "round, ms", *PEERS, "Ahead of EdgeDrawing 2x"], rows())


if __name__ == "__main__":
    run_parts(__doc__, accuracy, speed)
