"""The one-stage Gaussian detector."""

import math
from pathlib import Path

import numpy as np

from ovalis.arrays import Pixels
from ovalis.detectors.candidates import Candidates, softmax
from ovalis.detectors.card import CARD_FILE, NETWORK_FILE, ModelCard
from ovalis.detectors.dense.layout import (
    CLASSES,
    SHAPE,
    Layout,
    cell_centre,
    decode_shape,
    slot_channels,
)
from ovalis.detectors.runtime import Network
from ovalis.detectors.scales import ScaleSearch
from ovalis.errors import OvalisError
from ovalis.geometry.gaussian import from_covariance
from ovalis.io.files import validate


def open_finder(folder: Path, card: ModelCard, threads: int) -> ScaleSearch:
    """Load the network of the model in a folder."""
    layout = validate(card.settings, Layout, folder / CARD_FILE)
    network = Network(folder / NETWORK_FILE, threads)
    channels = slot_channels(len(card.classes))
    expected = [[len(head.radii) * channels] for head in layout.heads]
    if [shape[-1:] for shape in network.output_shapes] != expected:
        raise OvalisError(f"{folder} is damaged: its network does not fit its {CARD_FILE}")

    def predict(tile: Pixels, floor: float) -> Candidates:
        slots, anchors = [], []
        for head, output in zip(layout.heads, network(tile[None]), strict=True):
            table = output.reshape(-1, channels)
            fired = np.flatnonzero(table[:, 0] >= math.log(floor / (1 - floor)))
            if len(fired):
                row, column, slot = np.unravel_index(fired, (*output.shape[1:3], len(head.radii)))
                x, y = cell_centre(column, head.stride), cell_centre(row, head.stride)
                anchors.append(np.array([x, y, np.take(head.radii, slot)]).T)
                slots.append(table[fired])
        if not slots:
            return Candidates.none(len(card.classes))
        raw = np.concatenate(slots, dtype=np.float64)
        cx, cy, xx, xy, yy = decode_shape(raw[:, SHAPE], np.concatenate(anchors))
        spread = np.column_stack([xx, xy, xy, yy]).reshape(-1, 2, 2)
        classes = softmax(raw[:, CLASSES]) if len(card.classes) > 1 else np.ones((len(raw), 1))
        params = from_covariance(np.column_stack([cx, cy]), spread)
        return Candidates(params, 1 / (1 + np.exp(-raw[:, 0])), classes)

    return ScaleSearch(predict, layout.multiple)
