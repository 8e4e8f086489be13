"""Training the two-stage detector."""

from collections.abc import Callable, Sequence
from dataclasses import replace
from pathlib import Path

import torch

from ovalis.detectors.card import NETWORK_FILE, ModelCard, read_card
from ovalis.detectors.rcnn.finder import HEAD_FILE
from ovalis.detectors.rcnn.proposals import RcnnSettings
from ovalis.errors import OvalisError
from ovalis.training.export import (
    export_image_network,
    export_onnx,
    load_weights,
    restore,
    save_weights,
)
from ovalis.training.loop import fit
from ovalis.training.rcnn.loss import RcnnObjective
from ovalis.training.rcnn.network import ExportedHead, Rcnn
from ovalis.training.runs import CHECKPOINT_FILE, Validation, example_crops, finish
from ovalis.training.samples import Source
from ovalis.training.schedule import Progress, Schedule

_PRETRAINED_RATE = 1e-4


def train_rcnn(
    card: ModelCard,
    source: Source,
    schedule: Schedule,
    validation: Sequence[Validation],
    out: Path,
    start: Path | None = None,
    on_step: Callable[[Progress], None] = lambda progress: None,
) -> ModelCard:
    """Train the network that `card` describes. `start` is a two-stage model, or `knots`."""
    objective, schedule = prepare_rcnn(card, schedule, start)
    trained = fit(objective, source, schedule, out / CHECKPOINT_FILE, on_step).network
    return finish(lambda folder: write_rcnn(trained, source, folder), card, validation, out)


def prepare_rcnn(
    card: ModelCard, schedule: Schedule, start: Path | None
) -> tuple[RcnnObjective, Schedule]:
    """The untrained objective, and the schedule as its backbone needs it."""
    torch.manual_seed(schedule.seed)
    settings = RcnnSettings.model_validate(card.settings)
    network = Rcnn(settings, len(card.classes), pretrained=start is None)
    if start:
        _inherit(network, card, start)
    if settings.backbone != "light":
        schedule = replace(schedule, learning_rate=_PRETRAINED_RATE, muon=False)
    return RcnnObjective(network), schedule


def write_rcnn(network: Rcnn, source: Source, folder: Path) -> None:
    """Write both stages as ONNX, and the float weights. Crops of `source` set the int8 ranges."""
    examples = example_crops(source, 96 if network.settings.backbone == "light" else 12)
    export_image_network(network.proposer, folder / NETWORK_FILE, examples)
    inputs = {
        "features": torch.zeros(1, 9, 11, network.proposer.channels),
        "proposals": torch.ones(1, 3, 5),
    }
    free_axes = {"features": {1: "rows", 2: "columns"}, "proposals": {1: "regions"}}
    export_onnx(ExportedHead(network.head), folder / HEAD_FILE, inputs, free_axes)
    save_weights(network, folder)


def _inherit(network: Rcnn, card: ModelCard, folder: Path) -> None:
    earlier, weights = read_card(folder), load_weights(folder)
    if earlier.method == "rcnn":
        if earlier.classes != card.classes:
            weights |= {
                f"head.classify.{k}": v for k, v in network.head.classify.state_dict().items()
            }
        restore(network, weights, folder)
    elif network.settings.backbone == "light" and earlier.scale.board_width:
        own = {
            k.removeprefix("pyramid."): v for k, v in weights.items() if k.startswith("pyramid.")
        }
        restore(network.proposer.backbone, own, folder)
    else:
        raise OvalisError(
            f"The two-stage detector with this backbone cannot start from {folder.name}"
        )
