"""Starting a small one-stage network from the channels of a larger one that matter most."""

from collections.abc import Sequence

import numpy as np
import torch
from torch import Tensor, nn

from ovalis.training.dense.loss import DenseObjective
from ovalis.training.dense.network import DenseNetwork
from ovalis.training.samples import Source

_BATCHES, _BATCH = 12, 16  # of crops on which the channels are weighed


def copy_pruned(teacher: DenseNetwork, student: DenseNetwork, source: Source) -> None:
    """Fill a student with the same heads, and with no more channels or layers at any stride."""
    large, small = teacher.pyramid, student.pyramid
    worth = _channel_worth(teacher, [*large.stages, *large.blend], source)
    widths = [*student.layout.widths, *small.widths[: len(small.blend)]]
    kept = [own.topk(width).indices for own, width in zip(worth, widths, strict=True)]
    trunk, blended = kept[: len(large.stages)], kept[len(large.stages) :]

    for stage, (new, old) in enumerate(zip(small.stages, large.stages, strict=True)):
        inputs = trunk[stage - 1] if stage else torch.arange(3)
        for new_layer, old_layer in zip(new.children(), old.children(), strict=False):
            _copy(new_layer, old_layer, trunk[stage], inputs)
            inputs = trunk[stage]
    levels, blended = trunk[-len(blended) - 1 :], [*blended, trunk[-1]]
    for k in range(len(small.blend)):
        _copy(small.blend[k], large.blend[k], blended[k], levels[k])
        _copy(small.narrow[k], large.narrow[k], levels[k], blended[k + 1])
    for new, old, level in zip(student.heads, teacher.heads, student.head_levels, strict=True):
        _copy(new, old, slice(None), blended[level])


def _channel_worth(
    network: DenseNetwork, layers: Sequence[nn.Module], source: Source
) -> list[Tensor]:
    """For each layer, how much the loss would change if a channel of its output were constant.

    This is the first-order estimate of Molchanov et al. 2019.
    """
    outputs: dict[nn.Module, Tensor] = {}
    for layer in layers:
        layer.register_forward_hook(lambda own, _, output: outputs.update({own: output}))
    objective, rng = DenseObjective(network).eval(), np.random.default_rng(0)
    worth = [torch.zeros(()) for _ in layers]
    for _ in range(_BATCHES):
        losses = objective([source(rng) for _ in range(_BATCH)])
        maps = [outputs[layer] for layer in layers]
        slopes = torch.autograd.grad(torch.stack(list(losses.values())).sum(), maps)
        for k, (values, slope) in enumerate(zip(maps, slopes, strict=True)):
            departure = values.detach() - values.detach().mean((0, 2, 3), keepdim=True)
            worth[k] = worth[k] + (departure * slope).square().sum((0, 2, 3))
    return worth


def _copy(new: nn.Module, old: nn.Module, outputs: Tensor | slice, inputs: Tensor) -> None:
    """Of one convolution with its bias or its normalisation, copy these channels."""
    weights = old.state_dict()
    for name, values in weights.items():
        if values.ndim:
            weights[name] = values[outputs][:, inputs] if values.ndim > 1 else values[outputs]
    new.load_state_dict(weights)
