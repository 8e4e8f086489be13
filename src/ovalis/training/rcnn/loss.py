"""The three-part loss of Pan et al. 2021, 4.4: proposals, classification and regression.

Shapes: B images, A anchors an image, R regions an image.
"""

from collections.abc import Sequence

import numpy as np
import torch
from torch import Tensor, nn
from torch.nn import functional

from ovalis.arrays import Array, Floats, Ints
from ovalis.detectors.rcnn.proposals import (
    ANCHOR_CHANNELS,
    anchor_circles,
    apply_offsets,
    offsets_between,
    propose,
)
from ovalis.geometry.gaussian import half_sides, kl_divergence, wasserstein_squared
from ovalis.geometry.overlap import iou
from ovalis.training.backbone import standardise
from ovalis.training.rcnn.network import Rcnn
from ovalis.training.samples import IGNORED, Sample

BACKGROUND = -1
"""The match of an anchor or region that shows no object."""
NEITHER = -2
"""The match of one that is left out of the loss."""
_UNUSED = -1  # the class of a row that only fills a batch of regions

# Matching and sampling as in Faster R-CNN (Ren et al. 2015).
_POSITIVE_BOX_IOU = 0.7  # from which an anchor shows an object
_NEGATIVE_BOX_IOU = 0.3  # below which it is background
_POSITIVE_IOU = 0.5  # from which a region shows an object
_ANCHORS_SAMPLED = 256  # in each image
_POSITIVE_ANCHOR_SHARE = 0.5  # at most
_POSITIVE_REGION_SHARE = 0.25  # at most

# Empirical, for small crops with few knots.
_TIED = 0.999  # of an object's best IoU, from which an anchor counts as its closest
_REGIONS = 16  # sampled in each image
_PROPOSALS_CONSIDERED = 64  # best anchors in each image, before suppression
_BACKGROUND_WEIGHT = 8  # on the background anchors' mean cross-entropy, against the objects'
_REGRESSION_WEIGHT = 4.0  # on the head's regression, against its classification


def match_anchors(anchors: Array, sample: Sample) -> Ints:
    """For each anchor its object's row, BACKGROUND or NEITHER, by the IoU of tight boxes."""
    if not len(sample.params):
        return np.full(len(anchors), BACKGROUND)
    own, other = anchors[:, 2], half_sides(sample.params).T.astype(np.float32)[:, :, None]
    gaps = np.abs(sample.params[:, :2].T.astype(np.float32)[:, :, None] - anchors[:, :2].T[:, None])
    common = np.minimum(own + other - gaps, 2 * np.minimum(own, other)).clip(0).prod(axis=0)
    overlap = common / (4 * own**2 + 4 * other.prod(axis=0) - common)  # (objects, A)
    best, rows = overlap.max(axis=0), overlap.argmax(axis=0)
    matched = np.where(
        best >= _POSITIVE_BOX_IOU, rows, np.where(best < _NEGATIVE_BOX_IOU, BACKGROUND, NEITHER)
    )
    # Every object also gets its closest anchors, however poor their overlap.
    objects, closest = np.nonzero(
        overlap >= np.maximum(_TIED * overlap.max(axis=1, keepdims=True), 1e-6)
    )
    matched[closest] = objects
    return _without_ignored(matched, sample)


def match_regions(regions: Floats, sample: Sample) -> Ints:
    """For each proposal its object's row, BACKGROUND or NEITHER, by the IoU of the ellipses."""
    count = len(sample.params)
    if not count:
        return np.full(len(regions), BACKGROUND)
    pairs = np.repeat(regions, count, axis=0), np.tile(sample.params, (len(regions), 1))
    overlap = iou(*pairs).reshape(-1, count)
    matched = np.where(overlap.max(axis=1) >= _POSITIVE_IOU, overlap.argmax(axis=1), BACKGROUND)
    return _without_ignored(matched, sample)


def choose(matched: Ints, total: int, positive_share: float, rng: np.random.Generator) -> Ints:
    """Up to `total` rows: positives up to their share, then background."""
    positive = rng.permutation(np.flatnonzero(matched >= 0))[: int(total * positive_share)]
    negative = rng.permutation(np.flatnonzero(matched == BACKGROUND))[: total - len(positive)]
    return np.concatenate([positive, negative])


def regression_loss(
    kind: str, offsets: Tensor, base: Tensor, target: Tensor, oriented: bool = False
) -> Tensor:
    """The mean loss of (N, 5) `offsets` that should take `base` to `target`; 0 if there are none.

    `kind` is "l2" or "smooth_l1" on the offsets, or "kl" or "wasserstein" on the ellipses.
    """
    if kind in ("l2", "smooth_l1"):
        wanted = offsets_between(base, target, oriented, torch)
        measure = functional.mse_loss if kind == "l2" else functional.smooth_l1_loss
        return measure(offsets, wanted, reduction="sum") / max(1, len(base))
    found = apply_offsets(offsets, base, oriented, torch)
    if kind == "kl":
        distances = kl_divergence(found, target, torch)
    else:  # over the base's a·b, since in px² it would swamp the cross-entropy
        distances = wasserstein_squared(found, target, torch) / (base[:, 2] * base[:, 3])
    total: Tensor = distances.sum() / max(1, len(base))
    return total


class RcnnObjective(nn.Module):
    """Samples in, named losses out."""

    def __init__(self, network: Rcnn) -> None:
        super().__init__()
        self.network = network

    def forward(self, samples: Sequence[Sample]) -> dict[str, Tensor]:
        """The "proposal", "class" and "regression" losses of a batch, already weighted."""
        device = next(self.parameters()).device
        rng = np.random.default_rng(int(torch.randint(1 << 62, ())) if self.training else 0)
        images = torch.from_numpy(np.stack([sample.pixels for sample in samples])).to(device)
        features, maps = self.network.proposer(standardise(images))
        outputs = maps.permute(0, 2, 3, 1).reshape(len(samples), -1, ANCHOR_CHANNELS).float()
        anchors = anchor_circles(*maps.shape[2:])
        losses = {"proposal": self._proposal_loss(outputs, anchors, samples, rng)}

        scored = outputs.detach().cpu().numpy()
        parts = [
            _sample_regions(own, anchors, sample, rng)
            for own, sample in zip(scored, samples, strict=True)
        ]
        regions, targets, classes = (
            torch.from_numpy(np.stack(part)).to(device) for part in zip(*parts, strict=True)
        )
        logits, offsets = self.network.head(features, regions)
        entropy = functional.cross_entropy(
            logits.flatten(0, 1), classes.flatten(), ignore_index=_UNUSED, reduction="sum"
        )
        losses["class"] = entropy / (classes >= 0).sum().clamp(min=1)
        hit = classes > 0
        losses["regression"] = _REGRESSION_WEIGHT * regression_loss(
            self.network.settings.loss,
            offsets[hit],
            regions[hit],
            targets[hit],
            self.network.head.oriented,
        )
        return losses

    def _proposal_loss(
        self, outputs: Tensor, anchors: Array, samples: Sequence[Sample], rng: np.random.Generator
    ) -> Tensor:
        picks, wanted, targets = [], [], []
        for number, sample in enumerate(samples):
            matched = match_anchors(anchors, sample)
            chosen = choose(matched, _ANCHORS_SAMPLED, _POSITIVE_ANCHOR_SHARE, rng)
            picks.append(chosen + number * len(anchors))
            wanted.append(matched[chosen] >= 0)
            targets.append(sample.params[matched[chosen[wanted[-1]]]].astype(np.float32))
        rows, positive, target = (
            torch.from_numpy(np.concatenate(part)).to(outputs.device)
            for part in (picks, wanted, targets)
        )
        chosen_outputs = outputs.flatten(0, 1)[rows]
        base = torch.from_numpy(anchors).to(outputs.device)[rows[positive] % len(anchors)]
        entropy = functional.binary_cross_entropy_with_logits(
            chosen_outputs[:, 0], positive.float(), reduction="none"
        )
        # Objects are about one anchor in a hundred, so each side is averaged by itself.
        on_objects = entropy[positive].sum() / positive.sum().clamp(min=1)
        score = on_objects + _BACKGROUND_WEIGHT * entropy[~positive].mean()
        kind = "kl" if self.network.settings.proposals == "gpn" else "smooth_l1"
        return score / 2 + regression_loss(kind, chosen_outputs[positive, 1:], base, target)


def _sample_regions(
    outputs: Array, anchors: Array, sample: Sample, rng: np.random.Generator
) -> tuple[Array, Array, Ints]:
    """(R, 5) regions from the best proposals and the truth, their targets and their classes.

    Class 0 is background, and `_UNUSED` fills the spare rows.
    """
    best = np.argpartition(-outputs[:, 0], _PROPOSALS_CONSIDERED)[:_PROPOSALS_CONSIDERED]
    proposals = propose(np.nan_to_num(outputs[best], posinf=0, neginf=0), anchors[best])
    pool = np.concatenate([proposals[: 2 * _REGIONS], sample.params])
    matched = match_regions(pool, sample)
    chosen = choose(matched, _REGIONS, _POSITIVE_REGION_SHARE, rng)
    rows = matched[chosen][matched[chosen] >= 0]
    regions, targets = np.ones((2, _REGIONS, 5), np.float32)
    classes = np.full(_REGIONS, _UNUSED)
    regions[: len(chosen)], classes[: len(chosen)] = pool[chosen], 0
    targets[: len(rows)], classes[: len(rows)] = sample.params[rows], sample.classes[rows] + 1
    return regions, targets, classes


def _without_ignored(matched: Ints, sample: Sample) -> Ints:
    return np.where((matched >= 0) & (sample.classes[matched.clip(0)] == IGNORED), NEITHER, matched)
