"""The stage that fits each outline to its edge."""

from collections.abc import Mapping
from pathlib import Path
from typing import Any

import numpy as np

from ovalis.detectors.card import ModelCard
from ovalis.detectors.picture import Picture
from ovalis.detectors.pipeline import Stage
from ovalis.geometry import Ellipses
from ovalis.geometry.overlap import suppress

SAME_EDGE_IOU = 0.69
"""Two outlines that overlap by more than this, such as circles within 20% in size, are one."""
_FITTED_BONUS = 0.2  # a fitted outline is kept before an unfitted one that scores this much more


def open_stage(folder: Path, card: ModelCard, settings: Mapping[str, Any], threads: int) -> Stage:
    """The stage has no settings and no files."""
    return fit_edges


def fit_edges(picture: Picture, found: Ellipses) -> Ellipses:
    """Fit each outline. Those that end on one edge become one, at the best of their scores."""
    found = picture.fit(found)
    if len(found) < 2:
        return found
    leader = suppress(found.params, found.score + _FITTED_BONUS * found.fitted, SAME_EDGE_IOU)
    score = found.score.copy()
    np.maximum.at(score, leader, found.score)
    return found.with_columns(score=score)[leader == np.arange(len(found))]
