"""Muon (Jordan et al. 2024) for convolutions and AdamW for the rest.

Muon reaches a given loss in far fewer steps, which is what counts on two cores. torch's own takes
only 2-D weights and insists on bfloat16, which is slow on most CPUs.
"""

from collections.abc import Iterable
from typing import Any

import torch
from torch import Tensor, nn

_NEWTON_SCHULZ = (3.4445, -4.775, 2.0315)


class Muon(torch.optim.Optimizer):
    """Nesterov momentum whose update is made orthogonal, scaled to suit AdamW's learning rates."""

    def __init__(self, weights: Iterable[Tensor], lr: float, weight_decay: float) -> None:
        super().__init__(weights, {"lr": lr, "weight_decay": weight_decay, "momentum": 0.92})

    @torch.no_grad()
    def step(self, closure: Any = None) -> Any:
        """Move each weight along its orthogonalised momentum."""
        for group in self.param_groups:
            for weight in group["params"]:
                if weight.grad is None:
                    continue
                if not self.state[weight]:
                    self.state[weight]["velocity"] = torch.zeros_like(weight)
                velocity = self.state[weight]["velocity"].lerp_(weight.grad, 1 - group["momentum"])
                update = _orthogonalise(weight.grad.lerp(velocity, group["momentum"]).flatten(1))
                weight.mul_(1 - group["lr"] * group["weight_decay"])
                weight.sub_(update.reshape(weight.shape), alpha=group["lr"] * _gain(update))


def make_optimisers(
    model: nn.Module, lr: float, weight_decay: float, muon: bool, boost: float
) -> list[torch.optim.Optimizer]:
    """Muon takes the convolutions that have no bias: those that batch normalisation follows."""
    hidden = [
        layer.weight
        for layer in model.modules()
        if muon and isinstance(layer, nn.Conv2d) and layer.bias is None and layer.groups == 1
    ]
    taken = set(map(id, hidden))
    rest = [weight for weight in model.parameters() if id(weight) not in taken]
    optimisers: list[torch.optim.Optimizer] = [Muon(hidden, lr, weight_decay)] if hidden else []
    if rest:
        optimisers.insert(
            0, torch.optim.AdamW(rest, lr * boost, betas=(0.9, 0.99), weight_decay=0.0, fused=True)
        )
    return optimisers


def _gain(update: Tensor) -> float:
    return float(0.2 * max(update.shape) ** 0.5)


def _orthogonalise(matrix: Tensor) -> Tensor:
    if matrix.shape[0] > matrix.shape[1]:
        return _orthogonalise(matrix.T).T
    a, b, c = _NEWTON_SCHULZ
    matrix = matrix / (matrix.norm() + 1e-7)
    for _ in range(4):
        gram = matrix @ matrix.T
        matrix = torch.addmm(matrix, torch.addmm(gram, gram, gram, beta=b, alpha=c), matrix, beta=a)
    return matrix
