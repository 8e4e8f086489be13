"""Accuracy on the real sets, which lie in the folder that OVALIS_DATA names."""

import os
from pathlib import Path
from typing import NamedTuple

import pytest

import ovalis
from ovalis.evaluation import Rules, score
from ovalis.io.sets import read_set

DATA = os.environ.get("OVALIS_DATA")
pytestmark = pytest.mark.skipif(not DATA, reason="OVALIS_DATA does not name the data folder")


class Case(NamedTuple):
    model: str
    folder: str
    rules: Rules
    at_least: dict[str, float]
    at_most: dict[str, float] = {}
    every: int = 1
    """One image in this many is scored."""


PLAIN, ONE_RIM = Rules(), Rules(excuse_other_rims=True)

# Each bound is a little short of the measured figure. Tighten it when that improves.
# fmt: off
CASES = [
    Case("round",       "holes",          ONE_RIM,             {"f1": 0.99, "f1_per_image": 0.96}),
    Case("round",       "logs/val",       Rules(rims="outer"), {"f1": 0.95}),
    Case("round",       "washers/val",    ONE_RIM,             {"f1": 0.86}),
    Case("round",       "targets",        Rules(iou=0.8),      {"f1": 0.98}),
    Case("round",       "gauges/clean",   PLAIN, {"f1": 0.998}, {"centre_rms": 0.013, "radius_rms": 0.009}),
    Case("round",       "gauges/tiny",    PLAIN, {"f1": 0.998}, {"centre_rms": 0.021, "radius_rms": 0.018}),
    Case("round",       "gauges/damaged", PLAIN, {"f1": 0.995}, {"centre_rms": 0.046, "radius_rms": 0.025}),
    Case("circles-svm", "holes",          ONE_RIM,             {"f1": 0.925, "f1_per_image": 0.74}),
    Case("knots",       "knots/val",      PLAIN, {"f1": 0.9, "iou_of_hits": 0.75}),
    Case("knots-rcnn",  "knots/val",      PLAIN, {"f1": 0.87, "iou_of_hits": 0.74}, every=4),
]
# fmt: on


@pytest.mark.parametrize("case", CASES, ids=lambda case: f"{case.model} on {case.folder}")
def test_accuracy_holds(case):
    detector, images = ovalis.load(case.model), read_set(Path(DATA, case.folder))[:: case.every]
    figures = score(
        [(detector(image.read()), image.ellipses) for image in images], rules=case.rules
    )
    for name, floor in case.at_least.items():
        assert figures[name] >= floor, figures
    for name, ceiling in case.at_most.items():
        assert figures[name] <= ceiling, figures
