"""The two-stage detector of Pan et al. 2021: Gaussian proposals, region pooling and a head."""

from pathlib import Path

import numpy as np

from ovalis.arrays import Pixels
from ovalis.detectors.candidates import Candidates, softmax
from ovalis.detectors.card import CARD_FILE, NETWORK_FILE, ModelCard
from ovalis.detectors.rcnn.proposals import ANCHOR_CHANNELS, MULTIPLE, anchor_circles, propose
from ovalis.detectors.runtime import Network
from ovalis.detectors.scales import ScaleSearch
from ovalis.errors import OvalisError
from ovalis.geometry.gaussian import normalise

HEAD_FILE = "head.onnx"
_LEAST_PROPOSAL_LOGIT = -1.0  # a bar, not a quota, so that there is no cap on detections
_PROPOSALS_AT_ONCE = 256


def open_finder(folder: Path, card: ModelCard, threads: int) -> ScaleSearch:
    """Load the two networks of the model in a folder."""
    network, head = Network(folder / NETWORK_FILE, threads), Network(folder / HEAD_FILE, 1)
    if len(network.output_shapes) != 2 or head.output_shapes[0][-1:] != [len(card.classes) + 1]:
        raise OvalisError(f"{folder} is damaged: its networks do not fit its {CARD_FILE}")

    def predict(tile: Pixels, floor: float) -> Candidates:
        features, outputs = network(tile[None])
        table = outputs.reshape(-1, ANCHOR_CHANNELS)
        fired = np.flatnonzero(table[:, 0] > _LEAST_PROPOSAL_LOGIT)
        if not len(fired):
            return Candidates.none(len(card.classes))
        proposals = propose(table[fired], anchor_circles(*outputs.shape[1:3])[fired]).astype(
            np.float32
        )
        starts = range(0, len(proposals), _PROPOSALS_AT_ONCE)
        parts = [head(features, proposals[None, k : k + _PROPOSALS_AT_ONCE]) for k in starts]
        logits, params = (np.concatenate(part, axis=1)[0] for part in zip(*parts, strict=True))
        score = 1 - softmax(logits)[:, 0]
        found = Candidates(normalise(params.astype(np.float64)), score, softmax(logits[:, 1:]))
        return found.take(score >= floor)

    return ScaleSearch(predict, MULTIPLE)
