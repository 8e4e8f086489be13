"""What the two-stage network's numbers mean (Pan et al. 2021). Training and inference share this.

Ellipses are (..., 5) tables; `xp` is numpy or torch.
"""

from functools import lru_cache
from types import ModuleType
from typing import Annotated, Any, Literal

import numpy as np
from pydantic import Field

from ovalis.arrays import Array, Floats
from ovalis.detectors.dense.layout import cell_centre
from ovalis.geometry.gaussian import covariance_terms, normalise
from ovalis.geometry.overlap import suppress
from ovalis.io.files import Strict

STRIDE = 8  # px between anchors
MULTIPLE = 32  # px; the backbone's coarsest stride, which must divide an input's sides
ANCHOR_RADII = (8, 12, 16, 24, 48)  # px, as in the original Gaussian Proposal Network
ANCHOR_CHANNELS = 6
"""A score and five offsets."""
_PROPOSAL_IOU = 0.7  # for suppression among proposals, as in Faster R-CNN
_MOST_LOG_GROWTH = 3  # bounds the factor on an axis to about 20, so that it stays finite


class RcnnSettings(Strict):
    """The `settings` in the card of a two-stage model."""

    backbone: Annotated[str, Field(pattern=r"^[\w.-]+$")] = "light"
    proposals: Literal["gpn", "rpn"] = "gpn"
    """Trained with KL divergence, or with smooth L1 on the five offsets."""
    loss: Literal["wasserstein", "kl", "l2"] = "wasserstein"
    """For the second stage's regression."""
    pooling: Literal["upright", "oriented"] = "upright"


@lru_cache(maxsize=4)
def anchor_circles(rows: int, columns: int) -> Array:
    """The anchors of a feature map, as (rows x columns x radii, 5) ellipses in pixels."""
    centres = (cell_centre(np.arange(count), STRIDE) for count in (rows, columns))
    y, x, radius = np.meshgrid(*centres, ANCHOR_RADII, indexing="ij")
    return np.stack([x, y, radius, radius, 0 * radius], axis=-1).reshape(-1, 5).astype(np.float32)


def pooling_frame(base: Any, oriented: bool, xp: ModuleType = np) -> tuple[Any, Any, Any, Any]:
    """Half width, half height, cosine and sine of the box round each ellipse."""
    if oriented:
        return base[..., 2], base[..., 3], xp.cos(base[..., 4]), xp.sin(base[..., 4])
    xx, _, yy = covariance_terms(base, xp)
    return xp.sqrt(xx), xp.sqrt(yy), xp.ones_like(xx), xp.zeros_like(xx)


def apply_offsets(offsets: Any, base: Any, oriented: bool = False, xp: ModuleType = np) -> Any:
    """The ellipses that (..., 5) offsets make of `base`.

    The offsets are the centre's shift in half sides of the pooling box, the log of the factor on
    each axis, and a turn in radians.
    """
    wide, tall, cos, sin = pooling_frame(base, oriented, xp)
    u, v = offsets[..., 0] * wide, offsets[..., 1] * tall
    grow = xp.exp(xp.clip(offsets[..., 2:4], -_MOST_LOG_GROWTH, _MOST_LOG_GROWTH))
    centre = base[..., 0] + u * cos - v * sin, base[..., 1] + u * sin + v * cos
    axes = base[..., 2] * grow[..., 0], base[..., 3] * grow[..., 1]
    return xp.stack([*centre, *axes, base[..., 4] + offsets[..., 4]], -1)


def offsets_between(base: Any, target: Any, oriented: bool = False, xp: ModuleType = np) -> Any:
    """The inverse of `apply_offsets`, turning the short way round."""
    wide, tall, cos, sin = pooling_frame(base, oriented, xp)
    dx, dy = target[..., 0] - base[..., 0], target[..., 1] - base[..., 1]
    grow = xp.log(target[..., 2:4] / base[..., 2:4])
    turn = (target[..., 4] - base[..., 4] + np.pi / 2) % np.pi - np.pi / 2
    shift = (dx * cos + dy * sin) / wide, (dy * cos - dx * sin) / tall
    return xp.stack([*shift, grow[..., 0], grow[..., 1], turn], -1)


def propose(outputs: Array, anchors: Array) -> Floats:
    """The distinct ellipses of these anchors' (N, 6) outputs, best first."""
    params = normalise(apply_offsets(outputs[:, 1:].astype(np.float64), anchors))
    score = outputs[:, 0].astype(np.float64)
    kept = np.unique(suppress(params, score, _PROPOSAL_IOU))
    return params[kept[np.argsort(-score[kept], kind="stable")]]
