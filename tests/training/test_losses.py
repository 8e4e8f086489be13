import numpy as np
import pytest
import torch
from torchvision.ops import box_iou, roi_align

from ovalis.detectors.rcnn.proposals import (
    RcnnSettings,
    anchor_circles,
    apply_offsets,
    offsets_between,
)
from ovalis.geometry.gaussian import covariance_terms, half_sides
from ovalis.geometry.overlap import iou
from ovalis.training.dense.assign import CORE, assign
from ovalis.training.dense.loss import DenseObjective
from ovalis.training.dense.network import DenseNetwork
from ovalis.training.losses import hellinger
from ovalis.training.rcnn.loss import BACKGROUND, RcnnObjective, match_anchors, regression_loss
from ovalis.training.rcnn.network import Rcnn, pool_regions
from ovalis.training.recipes import ROUND_LAYOUT
from ovalis.training.samples import Sample
from tests.pictures import random_ellipses

KINDS = ["hellinger", "kl", "wasserstein", "l2", "smooth_l1"]


def loss(kind, offsets, base, target):
    if kind != "hellinger":
        return regression_loss(kind, offsets, base, target)
    both = apply_offsets(offsets, base, xp=torch), target
    return hellinger(*((e[:, 0], e[:, 1], *covariance_terms(e, torch)) for e in both)).sum()


def boxes(params):
    return torch.tensor(
        np.hstack([params[:, :2] - half_sides(params), params[:, :2] + half_sides(params)])
    ).float()


def sample(params):
    return Sample(
        np.full((96, 96, 3), 90, np.uint8),
        np.reshape(params, (-1, 5)).astype(float),
        np.zeros(len(params), np.intp),
    )


@pytest.mark.parametrize("kind", KINDS)
def test_gradients_are_right(rng, kind):
    base, target = (torch.tensor(random_ellipses(rng, 6, 8)) for _ in range(2))
    offsets = torch.tensor(rng.normal(0, 0.2, (6, 5)), requires_grad=True)
    assert torch.autograd.gradcheck(lambda values: loss(kind, values, base, target), offsets)


@pytest.mark.parametrize("kind", KINDS)
def test_circles_exact_matches_and_far_pairs_stay_finite(kind):
    base = torch.tensor([[0.0, 0, 9, 9, 0], [0, 0, 30, 5, 1], [0, 0, 3, 2, 0], [0, 0, 9, 9, 0]])
    target = torch.tensor(
        [[0.0, 0, 9, 9, 0], [0, 0, 30, 5, 1], [1e4, 1e4, 200, 2, 1], [1, 1, 20, 20, 1]]
    )
    offsets = torch.zeros(4, 5, requires_grad=True)
    (value := loss(kind, offsets, base, target)).backward()
    assert value.isfinite() and offsets.grad.isfinite().all()


@pytest.mark.parametrize(
    "make",
    [
        lambda: DenseObjective(DenseNetwork(ROUND_LAYOUT, 3)),
        lambda: RcnnObjective(Rcnn(RcnnSettings(), 2)),
    ],
)
def test_a_batch_with_no_object(make):
    objective = make()
    (total := sum(objective([sample([])] * 2).values())).backward()
    assert total.isfinite() and total > 0
    assert all(
        weight.grad.isfinite().all() for weight in objective.parameters() if weight.grad is not None
    )


@pytest.mark.parametrize("oriented", [False, True])
def test_offsets_invert(rng, oriented):
    base, target = random_ellipses(rng, 50), random_ellipses(rng, 50)
    assert (
        iou(apply_offsets(offsets_between(base, target, oriented), base, oriented), target).min()
        > 0.999
    )


def test_upright_pooling_is_roi_align(rng):
    features, params = (
        torch.randn(1, 4, 20, 24),
        random_ellipses(rng, 9, 70) + np.array([45, 45, 0, 0, 0]),
    )
    expected = roi_align(
        features, [boxes(params) + 0.5], 7, 1 / 8, sampling_ratio=1, aligned=True
    ).flatten(1)
    assert torch.allclose(
        pool_regions(features, torch.tensor(params[None]).float(), False)[0], expected, atol=1e-4
    )


def test_oriented_pooling_turns_with_the_picture():
    features = torch.randn(1, 3, 12, 12)
    plain = pool_regions(features, torch.tensor([[[47.5, 47.5, 30, 12, 0.3]]]), True)
    turned = pool_regions(
        features.rot90(-1, (2, 3)), torch.tensor([[[47.5, 47.5, 30, 12, 0.3 + np.pi / 2]]]), True
    )
    assert torch.allclose(plain, turned, atol=1e-4)


def test_anchors_are_matched_by_box_iou(rng):
    params, anchors = random_ellipses(rng, 3, 90), anchor_circles(12, 12)
    overlap, matched = (
        box_iou(boxes(anchors), boxes(params)).numpy(),
        match_anchors(anchors, sample(params)),
    )
    assert set(matched[matched >= 0]) == {0, 1, 2}
    assert (matched[overlap.max(axis=1) >= 0.7] >= 0).all()
    assert (overlap[matched == BACKGROUND] < 0.3).all()


def test_every_size_and_place_has_a_slot_of_its_own(rng):
    for radius in np.geomspace(2.1, 30, 60):
        x, y = rng.uniform(-2, 97, 2)
        owner, distance = assign(
            sample([(x, y, radius, radius, 0), (x, y, 1.34 * radius, 1.34 * radius, 0)]),
            ROUND_LAYOUT,
        )
        assert set(owner[distance <= CORE]) == {0, 1}
