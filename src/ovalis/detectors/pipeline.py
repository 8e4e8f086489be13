"""A detection is a finder followed by stages. A model's card names both, from the tables here.

To add a method or a stage, write its module and give it a line in `METHODS` or `STAGES`.
"""

import importlib
from collections.abc import Callable, Mapping
from pathlib import Path
from types import ModuleType

from ovalis.detectors.candidates import Candidates
from ovalis.detectors.card import CARD_FILE, ModelCard
from ovalis.detectors.picture import Picture
from ovalis.errors import OvalisError
from ovalis.geometry import Ellipses

Finder = Callable[[Picture, ModelCard, tuple[float, float]], Candidates]
"""Gives the distinct outlines that score at least the card's `least_score`.

The last argument is the range of diameters that the user wants. A finder that does not search
all sizes widens its search to cover it; none may use it to leave anything out.
"""
Stage = Callable[[Picture, Ellipses], Ellipses]
"""Moves, adds, drops or scores outlines. It never sees the user's threshold or filters."""

METHODS = {
    "dense": "ovalis.detectors.dense.finder",
    "rcnn": "ovalis.detectors.rcnn.finder",
    "svm": "ovalis.detectors.svm.finder",
}
"""Each has `open_finder(folder, card, threads)`, and is taught by `ovalis.training.NAME.teach`."""

STAGES = {
    "edge_fit": "ovalis.detectors.stages.edge_fit",
    "judge": "ovalis.detectors.stages.judge",
    "rims": "ovalis.detectors.stages.rims",
}
"""Each has `open_stage(folder, card, settings, threads)`."""


def open_pipeline(folder: Path, card: ModelCard, threads: int) -> tuple[Finder, list[Stage]]:
    """Load the finder and the stages of the model in a folder."""

    def module(table: Mapping[str, str], name: str, kind: str) -> ModuleType:
        if name not in table:
            raise OvalisError(
                f"{folder / CARD_FILE}: there is no {kind} '{name}'. "
                f"This Ovalis has {', '.join(table)}."
            )
        return importlib.import_module(table[name])

    finder = module(METHODS, card.method, "method").open_finder(folder, card, threads)
    stages = [
        module(STAGES, stage.name, "stage").open_stage(folder, card, stage.settings, threads)
        for stage in card.stages
    ]
    return finder, stages
