"""Losses on Gaussians. KL and Wasserstein are in `ovalis.geometry.gaussian`, for torch too."""

from collections.abc import Sequence

import torch
from torch import Tensor
from torch.nn.functional import binary_cross_entropy_with_logits


def hellinger(first: Sequence[Tensor], second: Sequence[Tensor], slack: float = 0.0) -> Tensor:
    """Hellinger distance, 0 to 1, between ellipses given as cx, cy, Σxx, Σxy, Σyy.

    Each is taken as the Gaussian with the moments of its filled shape, Σ/4, which makes the
    distance follow IoU closely. Both are first widened by `slack` pixels.
    """
    first, second = (
        (x, y, xx + slack**2, xy, yy + slack**2) for x, y, xx, xy, yy in (first, second)
    )
    dx, dy = first[0] - second[0], first[1] - second[1]
    xx, xy, yy = ((p + q) / 2 for p, q in zip(first[2:], second[2:], strict=True))
    joint = _determinant(xx, xy, yy)
    own = _determinant(*first[2:]).log() + _determinant(*second[2:]).log()
    offset = (yy * dx * dx - 2 * xy * dx * dy + xx * dy * dy) / joint
    bhattacharyya = offset / 2 + joint.log() / 2 - own / 4
    return torch.sqrt(-torch.expm1(-bhattacharyya.clamp(min=0)) + 1e-5)


def quality_focal(logits: Tensor, quality: Tensor) -> Tensor:
    """Cross-entropy towards a soft target, discounted where the score is already near it."""
    entropy = binary_cross_entropy_with_logits(logits, quality, reduction="none")
    return entropy * (logits.sigmoid() - quality).square()


def _determinant(xx: Tensor, xy: Tensor, yy: Tensor) -> Tensor:
    return (xx * yy - xy * xy).clamp(min=1e-6)
