import numpy as np
import pytest
from scipy.linalg import sqrtm

from ovalis.geometry.gaussian import covariance, kl_divergence, wasserstein_squared
from ovalis.geometry.overlap import iou, overlapping_pairs, pixel_grid_iou, suppress
from tests.pictures import random_ellipses


def test_iou_of_circles_is_the_lens_formula():
    gap = np.linspace(0, 1.99, 60)
    lens = 2 * np.arccos(gap / 2) - gap / 2 * np.sqrt(4 - gap**2)
    first = np.tile([0.0, 0, 1, 1, 0], (60, 1))
    second = first + np.outer(gap, (0.6, 0.8, 0, 0, 0))
    assert iou(first, second) == pytest.approx(lens / (2 * np.pi - lens), abs=3e-4)


def test_iou_agrees_with_counting_points(rng):
    first, second = random_ellipses(rng, 25, 15), random_ellipses(rng, 25, 15)
    finer = np.array([10, 10, 10, 10, 1])
    counted = [pixel_grid_iou(p * finer, q * finer) for p, q in zip(first, second, strict=True)]
    assert iou(first, second) == pytest.approx(counted, abs=2e-3)
    assert iou(first, second) == pytest.approx(iou(second, first), abs=1e-3)


@pytest.mark.parametrize("most", [0.2, 0.35, 0.7])
def test_pairs_and_suppression_equal_brute_force(rng, most):
    params, score = random_ellipses(rng, 300, 300), rng.random(300)
    table = iou(np.repeat(params, 300, axis=0), np.tile(params, (300, 1))).reshape(300, 300)
    i, j, _ = overlapping_pairs(params, params)
    assert sorted(zip(i, j, strict=True)) == sorted(zip(*np.nonzero(table), strict=True))
    kept = []
    for row in np.argsort(-score):
        if (table[kept, row] <= most).all():
            kept.append(row)
    assert set(suppress(params, score, most)) == set(kept)


def test_thin_parallel_ellipses_both_survive():
    pair = np.array([[0, 0, 50, 3, np.pi / 4], [5, -5, 50, 3, np.pi / 4]])
    assert suppress(pair, np.array([0.9, 0.8]), 0.35).tolist() == [0, 1]


def test_kl_and_wasserstein_are_equations_9_and_11(rng):
    first, second = random_ellipses(rng, 40), random_ellipses(rng, 40)[:, [0, 1, 3, 2, 4]]
    kl, wasserstein = [], []
    for p, t, d in zip(
        covariance(first), covariance(second), first[:, :2] - second[:, :2], strict=True
    ):
        inverse = np.linalg.inv(t)
        kl.append(
            (np.trace(inverse @ p) + d @ inverse @ d - np.log(np.linalg.det(inverse @ p)) - 2) / 2
        )
        wasserstein.append(d @ d + np.trace(p + t - 2 * sqrtm(sqrtm(p) @ t @ sqrtm(p))))
    assert kl_divergence(first, second) == pytest.approx(kl)
    assert wasserstein_squared(first, second) == pytest.approx(wasserstein)


def test_wasserstein_keeps_its_digits_in_float32():
    first = np.array([[500, 500, 300, 100, 0.3]])
    second = first + np.array([0, 0, 0, 0, 1e-3])
    single = wasserstein_squared(first.astype(np.float32), second.astype(np.float32))
    assert single == pytest.approx(wasserstein_squared(first, second), rel=1e-3)
