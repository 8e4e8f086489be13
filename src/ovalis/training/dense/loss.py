"""The one-stage detector's training objective.

Shapes: B images, A slots an image, C channels a slot, P slots that have an object.
"""

from collections.abc import Sequence

import numpy as np
import torch
from torch import Tensor, nn

from ovalis.detectors.dense.layout import CLASSES, SHAPE, decode_shape
from ovalis.geometry.gaussian import covariance_terms
from ovalis.training.backbone import standardise
from ovalis.training.dense.assign import CORE, assign, slot_anchors
from ovalis.training.dense.network import DenseNetwork
from ovalis.training.losses import hellinger, quality_focal
from ovalis.training.samples import IGNORED, Sample

_SHAPE_WEIGHT = 2.5  # beside the score's loss
_FRINGE_WEIGHT = 0.3  # of a slot at the fringe of an object, beside one in its core
_LOOSE_WEIGHT = 0.35  # of the shape of a loose label, beside an exact one's
_CROWD = 16  # objects in a crop, above which each of them weighs less


class DenseObjective(nn.Module):
    """Samples in, named losses out."""

    def __init__(self, network: DenseNetwork) -> None:
        super().__init__()
        self.network, self.class_weight = network, 0.2

    def forward(self, samples: Sequence[Sample]) -> dict[str, Tensor]:
        device = next(self.parameters()).device
        images = torch.from_numpy(np.stack([sample.pixels for sample in samples])).to(device)
        maps = self.network(standardise(images))
        slots = self._as_slots([output.permute(0, 2, 3, 1) for output in maps])
        with torch.autocast(device.type, enabled=False):
            return self._losses(slots, samples)

    def _as_slots(self, maps: Sequence[Tensor]) -> Tensor:
        """Channels-last maps as one (B x A, C) table."""
        shape = (len(maps[0]), -1, self.network.channels)
        return torch.cat([output.reshape(shape) for output in maps], dim=1).flatten(0, 1)

    def _losses(self, slots: Tensor, samples: Sequence[Sample]) -> dict[str, Tensor]:
        layout = self.network.layout
        anchors = slot_anchors(layout, len(samples[0].pixels))
        owners, distances = zip(*(assign(sample, layout) for sample in samples), strict=True)
        owner, distance = np.concatenate(owners), np.concatenate(distances)
        first_rows = np.cumsum([0, *(len(sample.params) for sample in samples)])
        params = np.concatenate([sample.params for sample in samples]).astype(np.float32)
        classes = np.concatenate([sample.classes for sample in samples])

        owned = np.flatnonzero(owner >= 0)
        rows = owner[owned] + first_rows[owned // len(anchors)]
        wanted = classes[rows] != IGNORED
        owned, rows = owned[wanted], rows[wanted]
        core = distance[owned] <= CORE
        # Without this a large object, which has many slots, would outweigh small ones.
        balance = np.bincount(rows[core], minlength=len(params)).clip(1)[rows] ** -0.5
        # Nor should a crowded image outweigh many sparse ones.
        by_image = (_CROWD / np.diff(first_rows).clip(_CROWD)) ** 0.5
        balance *= by_image[owned // len(anchors)]
        total = max(float(balance[core].sum()), len(samples) / 2)
        score_weight = (owner < 0) * np.repeat(by_image.astype(np.float32), len(anchors))
        score_weight[owned] = core * balance * 1.5

        def tensor(values: object) -> Tensor:
            return torch.as_tensor(values, device=slots.device)

        chosen = slots[tensor(owned)].float()  # (P, C)
        truth = tensor(params[rows])
        found = decode_shape(chosen[:, SHAPE], tensor(anchors[owned % len(anchors)]), torch)
        wanted_shape = truth[:, 0], truth[:, 1], *covariance_terms(truth, torch)
        error = hellinger(found, wanted_shape)
        loose = np.array([sample.loose for sample in samples])[owned // len(anchors)]
        trust = np.where(loose, _LOOSE_WEIGHT, 1).astype(np.float32)
        weight = tensor((balance * np.where(core, 1, _FRINGE_WEIGHT)).astype(np.float32)) / total

        quality = torch.zeros(len(slots), device=slots.device)
        misfit = hellinger(found, wanted_shape, layout.slack).detach()
        quality[tensor(owned)] = 1 - misfit * tensor(trust**0.5)
        score = quality_focal(slots[:, 0].float(), quality)
        losses = {
            "score": (score * tensor(score_weight)).sum() / total,
            "shape": _SHAPE_WEIGHT * (error * weight * tensor(trust)).sum(),
        }
        if self.network.channels > CLASSES.start:
            entropy = nn.functional.cross_entropy(
                chosen[:, CLASSES], tensor(classes[rows]), reduction="none"
            )
            losses["class"] = self.class_weight * (entropy * weight).sum()
        return losses
