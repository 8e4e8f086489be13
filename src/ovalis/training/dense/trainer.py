"""Training the one-stage detector."""

from collections.abc import Callable, Sequence
from pathlib import Path

import torch

from ovalis.detectors.card import CARD_FILE, NETWORK_FILE, ModelCard, read_card
from ovalis.detectors.dense.layout import CLASSES, Layout
from ovalis.io.files import validate
from ovalis.training.dense.distil import StudentObjective
from ovalis.training.dense.loss import DenseObjective
from ovalis.training.dense.network import DenseNetwork
from ovalis.training.dense.prune import copy_pruned
from ovalis.training.export import export_image_network, load_weights, restore, save_weights
from ovalis.training.loop import fit
from ovalis.training.runs import CHECKPOINT_FILE, Validation, example_crops, finish
from ovalis.training.samples import Source
from ovalis.training.schedule import Progress, Schedule

# A trained network has learnt to overlook what may tell new classes apart, such as dark from bright.
_NEW_CLASS_WEIGHT = 2.0


def train_dense(
    card: ModelCard,
    source: Source,
    schedule: Schedule,
    validation: Sequence[Validation],
    out: Path,
    start: Path | None = None,
    on_step: Callable[[Progress], None] = lambda progress: None,
    teacher: Path | None = None,
) -> ModelCard:
    """Train the network that `card` describes, from nothing or from the model in `start`.

    It also learns from the answers of a `teacher`, and with no `start` it begins as a part of that.
    """
    torch.manual_seed(schedule.seed)
    network = DenseNetwork(Layout.model_validate(card.settings), len(card.classes))
    objective = StudentObjective(network, teacher) if teacher else DenseObjective(network)
    if start:
        _inherit(network, card.classes, start)
        if card.classes != read_card(start).classes:
            objective.class_weight = _NEW_CLASS_WEIGHT
    elif teacher:
        copy_pruned(load_network(teacher), network, source)
    trained = fit(objective, source, schedule, out / CHECKPOINT_FILE, on_step).network

    def write_weights(folder: Path) -> None:
        export_image_network(trained, folder / NETWORK_FILE, example_crops(source))
        save_weights(trained, folder)

    return finish(write_weights, card, validation, out)


def load_network(folder: Path) -> DenseNetwork:
    """The float network of the model in a folder."""
    card = read_card(folder)
    network = DenseNetwork(validate(card.settings, Layout, folder / CARD_FILE), len(card.classes))
    restore(network, load_weights(folder), folder)
    return network


@torch.no_grad()
def _inherit(network: DenseNetwork, classes: Sequence[str], folder: Path) -> None:
    """Take over everything but the outputs for classes that the earlier model did not have."""
    earlier, known = load_network(folder), read_card(folder).classes
    network.pyramid.load_state_dict(earlier.pyramid.state_dict())
    channels = [(k, k) for k in range(CLASSES.start)]
    if min(len(classes), len(known)) > 1:
        shared = [name for name in classes if name in known]
        channels += [
            (CLASSES.start + classes.index(n), CLASSES.start + known.index(n)) for n in shared
        ]
    for new, old in zip(network.heads.parameters(), earlier.heads.parameters(), strict=True):
        for to, source in channels:
            new[to :: network.channels] = old[source :: earlier.channels]
