"""The network that reads one outline's patch, and its training objective.

Shapes: P patches, L the length of a look.
"""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np
import torch
from torch import Tensor, nn
from torch.nn.functional import binary_cross_entropy_with_logits

from ovalis.arrays import Array, Bools, Pixels
from ovalis.detectors.stages.patches import LOOK_LENGTH, SAME_KIND_LOGIT
from ovalis.training.backbone import standardise
from ovalis.training.judge.cases import Case

_PATCHES_A_CASE = 12
_LOOK_WEIGHT = 0.5  # of the loss on looks, beside that on what is real
_MOTLEY_SHARE = 0.3  # of groups, whose patches each get another hue, as balls and tablets have
_EASY_SCORE = 0.7  # real outlines that the finder scores higher are drawn less often


class PatchNetwork(nn.Module):
    """(P, 3, 32, 32) to (P, 1 + L, 1, 1).

    No layer pads, and the strides multiply to a patch's side. So one tall image of patches gives
    the same outputs as a batch of them.
    """

    def __init__(self) -> None:
        super().__init__()
        layers: list[nn.Module] = []
        for inputs, outputs, size, stride in (
            (3, 24, 4, 2),
            (24, 48, 3, 2),
            (48, 64, 3, 1),
            (64, 64, 3, 1),
            (64, 128, 3, 8),
        ):
            layers += [
                nn.Conv2d(inputs, outputs, size, stride, bias=False),
                nn.BatchNorm2d(outputs),
            ]
            layers.append(nn.ReLU(inplace=True))
        self.layers = nn.Sequential(*layers, nn.Conv2d(128, 1 + LOOK_LENGTH, 1))

    def forward(self, patches: Tensor) -> list[Tensor]:
        return [self.layers(patches)]


class Group(NamedTuple):
    """Some patches of one picture."""

    patches: Pixels
    real: Bools
    alike: Bools
    known: Bools
    """(P, P): whether the second is like the first, which is real, and whether that is known."""
    colours: Array
    """(3, 3): the change of colour and contrast that the whole group undergoes."""


def draw_group(case: Case, rng: np.random.Generator) -> Group:
    """A few patches of a case, flipped at random. False and doubtful outlines are preferred."""
    weight = case.false / (case.false.sum() + 2) ** 0.7 * case.found.score
    weight += (
        case.real
        / (case.real.sum() + 2) ** 0.7
        * np.where(case.found.score > _EASY_SCORE, 0.25, 0.5)
    )
    count = min(_PATCHES_A_CASE, int(np.count_nonzero(weight)))
    rows = rng.choice(len(weight), count, replace=False, p=weight / weight.sum())
    patches = case.patches[rows, :: rng.choice([-1, 1]), :: rng.choice([-1, 1]), :3]
    if rng.random() < _MOTLEY_SHARE:
        channels = rng.permuted(np.tile(np.arange(3), (count, 1)), axis=1)
        patches = np.take_along_axis(patches, channels[:, None, None], axis=3)
    alike, known = np.zeros((2, count, count), bool)
    for place in np.flatnonzero(case.real[rows]):
        alike[place], known[place] = case.alike(rows, rows[place])
    saturation = 0.0 if rng.random() < 0.15 else np.exp(rng.normal(0, 0.35))
    colours = saturation * np.eye(3) + (1 - saturation) / 3
    colours = colours[rng.permutation(3)] if rng.random() < 0.5 else colours
    return Group(
        patches.swapaxes(1, 2) if rng.random() < 0.5 else patches,
        case.real[rows],
        alike,
        known,
        (colours * np.exp(rng.normal(0, 0.12))).astype(np.float32),
    )


class PatchObjective(nn.Module):
    """Groups in, named losses out."""

    def __init__(self, network: PatchNetwork) -> None:
        super().__init__()
        self.network = network

    def forward(self, groups: Sequence[Group]) -> dict[str, Tensor]:
        device = next(self.parameters()).device
        counts = [len(group.real) for group in groups]
        patches = torch.from_numpy(np.concatenate([group.patches for group in groups])).to(device)
        colours = torch.from_numpy(np.repeat([group.colours for group in groups], counts, axis=0))
        pixels = standardise(patches).permute(0, 2, 3, 1)
        recoloured = (pixels.flatten(1, 2) @ colours.to(device).mT).view(pixels.shape)
        outputs = self.network(recoloured.permute(0, 3, 1, 2))[0].flatten(1).float()
        real = torch.from_numpy(np.concatenate([group.real for group in groups])).to(outputs)

        starts = np.cumsum([0, *counts])
        pairs = np.concatenate(
            [np.argwhere(g.known) + s for g, s in zip(groups, starts, strict=False)]
        )
        alike = torch.from_numpy(np.concatenate([g.alike[g.known] for g in groups])).to(outputs)
        distance = (outputs[pairs[:, 0], 1:] - outputs[pairs[:, 1], 1:]).square().sum(dim=1)
        look = binary_cross_entropy_with_logits(SAME_KIND_LOGIT - distance, alike, reduction="sum")
        return {
            "real": binary_cross_entropy_with_logits(outputs[:, 0], real),
            "look": _LOOK_WEIGHT * look / max(len(pairs), 1),
        }
