"""The stage that turns a finder's scores into chances, from each patch and the whole picture."""

from collections.abc import Mapping
from pathlib import Path
from typing import Any

import numpy as np

from ovalis.arrays import Bools
from ovalis.detectors.card import ModelCard
from ovalis.detectors.picture import Picture
from ovalis.detectors.pipeline import Stage
from ovalis.detectors.stages.evidence import EVIDENCE_LENGTH, gather_evidence
from ovalis.detectors.stages.patches import PatchReader
from ovalis.detectors.stages.perceptron import Perceptron
from ovalis.errors import OvalisError
from ovalis.geometry import Ellipses

JUDGE_FILE = "judge.npz"
_EXACT_ARC_PX = 0.25  # of residual


def open_stage(folder: Path, card: ModelCard, settings: Mapping[str, Any], threads: int) -> Stage:
    """Load the patch network and the judge's weights."""
    names = [stage.name for stage in card.stages]
    if "edge_fit" not in names[: names.index("judge")]:
        raise OvalisError(f"{folder}: the stage 'judge' needs 'edge_fit' before it")
    reader, weigh = (
        PatchReader(folder, threads),
        Perceptron.load(folder / JUDGE_FILE, EVIDENCE_LENGTH),
    )

    def judge(picture: Picture, found: Ellipses) -> Ellipses:
        found = found[~_out_of_view(found, picture.pixels.shape)]
        if not len(found):
            return found
        evidence = gather_evidence(found, reader(picture, found.params), picture.pixels.shape)
        return found.with_columns(score=weigh(evidence))

    return judge


def _out_of_view(found: Ellipses, shape: tuple[int, ...]) -> Bools:
    """Outlines of which too little lies in the picture to tell that they are right.

    One that reaches beyond all four borders was drawn on the network's padding. One whose centre
    lies outside is a guess from a short arc, unless that arc is exact.
    """
    boxes, centres, size = found.to_boxes(), found.params[:, :2], shape[1::-1]
    encloses = (boxes[:, :2] < 0).all(axis=1) & (boxes[:, 2:] > size).all(axis=1)
    outside = ((centres < -0.5) | (centres > np.subtract(size, 0.5))).any(axis=1)
    return np.asarray(encloses | (outside & ~(found.residual < _EXACT_ARC_PX)))
