"""Training a small one-stage network to answer as a larger one does, and as the labels say."""

from collections.abc import Callable, Sequence
from functools import partial
from pathlib import Path

import numpy as np
import torch
from torch import Tensor
from torch.nn.functional import binary_cross_entropy_with_logits as cross_entropy

from ovalis.arrays import Array, Pixels
from ovalis.detectors.card import NETWORK_FILE
from ovalis.detectors.dense.layout import SHAPE
from ovalis.detectors.runtime import Network
from ovalis.pixels import to_rgba
from ovalis.training.dense.loss import DenseObjective
from ovalis.training.dense.network import DenseNetwork
from ovalis.training.samples import Sample

_SCORE_WEIGHT = 0.1  # of one slot's divergence in one image, beside the labels' losses
_SHAPE_WEIGHT = 1.5
_LEAST_SCORE = 0.1  # a slot in which both networks score less has nothing to teach


class StudentObjective(DenseObjective):
    """Also holds each slot to the same slot of a teacher, which must have the same heads."""

    def __init__(self, network: DenseNetwork, teacher: Path) -> None:
        super().__init__(network)
        exported = Network(teacher / NETWORK_FILE, torch.get_num_threads())
        # A function, since the training loop copies the module and a session cannot be copied.
        self._ask_teacher: Callable[[Pixels], list[Array]] = lambda pixels: exported(
            to_rgba(pixels)[None]
        )

    def _losses(self, slots: Tensor, samples: Sequence[Sample]) -> dict[str, Tensor]:
        answers = [self._ask_teacher(sample.pixels) for sample in samples]
        maps = [torch.from_numpy(np.concatenate(head)) for head in zip(*answers, strict=True)]
        taught = self._as_slots(maps).to(slots.device)
        higher = torch.maximum(taught[:, 0], slots[:, 0].detach()).sigmoid()
        telling = torch.nonzero(higher > _LEAST_SCORE)[:, 0]
        own, taught, higher = slots[telling].float(), taught[telling], higher[telling]
        score = taught[:, 0].sigmoid()
        entropy = partial(cross_entropy, target=score, reduction="none")
        divergence = entropy(own[:, 0]) - entropy(taught[:, 0])
        misfit = (own[:, SHAPE] - taught[:, SHAPE]).abs().sum(dim=1)
        weight = score.square()
        return super()._losses(slots, samples) | {
            "teacher's score": _SCORE_WEIGHT * (higher * divergence).sum() / len(samples),
            "teacher's shape": _SHAPE_WEIGHT * (weight * misfit).sum() / weight.sum().clamp(min=1),
        }
