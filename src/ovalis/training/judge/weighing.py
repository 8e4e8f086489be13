"""Fitting a `Perceptron` to rows of evidence."""

import itertools
from collections.abc import Sequence
from typing import NamedTuple

import numpy as np
import torch
from torch import Tensor, nn
from torch.nn.functional import binary_cross_entropy_with_logits

from ovalis.arrays import Array, Bools, Floats
from ovalis.detectors.stages.perceptron import Perceptron
from ovalis.training.loop import fit
from ovalis.training.schedule import Schedule

_HIDDEN = (48, 24)
_ROWS_A_STEP = 512
_JITTER = 0.15  # noise on the inputs, in standard deviations, which keeps the function smooth
_DECAY = 2e-3  # with less, a judge learns to tell the training sets apart


class Rows(NamedTuple):
    """N rows of evidence, whether each is a true one, and how much each matters."""

    evidence: Array
    true: Bools
    weight: Floats

    @staticmethod
    def join(parts: Sequence["Rows"]) -> "Rows":
        """All rows of all parts."""
        return Rows(*map(np.concatenate, zip(*parts, strict=True)))

    def with_share(self, share: float) -> "Rows":
        """The same rows, with weights that add up to this."""
        return self._replace(weight=self.weight * share / max(self.weight.sum(), 1e-9))


class _Objective(nn.Module):
    def __init__(self, inputs: int, decay: float) -> None:
        super().__init__()
        self.decay = decay
        widths = itertools.pairwise((inputs, *_HIDDEN, 1))
        self.layers = nn.ModuleList(nn.Linear(*pair) for pair in widths)

    def forward(self, batches: Sequence[tuple[Array, Array]]) -> dict[str, Tensor]:
        device = next(self.parameters()).device
        values, true = (torch.from_numpy(part).to(device) for part in batches[0])
        with torch.autocast(device.type, enabled=False):
            values = values + _JITTER * torch.randn_like(values)
            for layer in self.layers[:-1]:
                values = layer(values).relu()
            entropy = binary_cross_entropy_with_logits(self.layers[-1](values)[:, 0], true)
            size = torch.stack([weight.square().sum() for weight in self.parameters()]).sum()
        return {"entropy": entropy, "size": self.decay * size}


def fit_perceptron(rows: Rows, steps: int, seed: int, decay: float = _DECAY) -> Perceptron:
    """The perceptron whose output is the chance that a row is true."""
    mean, spread = rows.evidence.mean(axis=0), rows.evidence.std(axis=0) + 0.05
    standard = ((rows.evidence - mean) / spread).astype(np.float32)
    limits = np.cumsum(rows.weight)

    def draw(rng: np.random.Generator) -> tuple[Array, Array]:
        chosen = np.searchsorted(limits, rng.uniform(0, limits[-1], _ROWS_A_STEP))
        return standard[chosen], rows.true[chosen].astype(np.float32)

    torch.manual_seed(seed)
    schedule = Schedule(steps, batch=1, learning_rate=5e-3, seed=seed)
    state = fit(_Objective(len(mean), decay), draw, schedule).state_dict()
    layers = [
        np.vstack([state[f"layers.{k}.weight"].numpy().T, state[f"layers.{k}.bias"].numpy()])
        for k in range(len(_HIDDEN) + 1)
    ]
    # The first layer takes over the standardisation.
    layers[0][:-1] /= spread[:, None]
    layers[0][-1] -= mean @ layers[0][:-1]
    return Perceptron(tuple(layers))
