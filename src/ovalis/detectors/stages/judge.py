"""The stage that turns a finder's scores into chances, from each patch and the whole picture."""

from collections.abc import Mapping
from pathlib import Path
from typing import Any

from ovalis.detectors.card import ModelCard
from ovalis.detectors.picture import Picture
from ovalis.detectors.pipeline import Stage
from ovalis.detectors.stages.evidence import EVIDENCE_LENGTH, gather_evidence
from ovalis.detectors.stages.patches import PatchReader
from ovalis.detectors.stages.perceptron import Perceptron
from ovalis.errors import OvalisError
from ovalis.geometry import Ellipses

JUDGE_FILE = "judge.npz"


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
        if not len(found):
            return found
        evidence = gather_evidence(found, reader(picture, found.params), picture.pixels.shape)
        return found.with_columns(score=weigh(evidence))

    return judge
