import cv2
import numpy as np
import pytest

from ovalis.fitting import bayesian
from ovalis.fitting.bayesian import fit_circles, fit_once
from tests.pictures import plate


def literal_fit(grey, box, box_radius):
    """Eqs. 2 to 11 as printed, with every neighbour of every point visited."""
    gradient = np.dstack([cv2.Sobel(grey, cv2.CV_64F, *order) / 4 for order in ((1, 0), (0, 1))])
    angles = np.arange(bayesian.POINTS) * 2 * np.pi / bayesian.POINTS
    directions = np.column_stack([np.cos(angles), np.sin(angles)])
    around = np.mgrid[-4:5, -4:5].reshape(2, -1).T
    a, b, c = 1 / 2**2, 1 / (2 * box_radius) ** 2, 1 / box_radius**2
    centre, radius, moved = np.array(box, float), box_radius, np.inf
    for step in range(bayesian.STEPS + 1):
        evidence, edges = [], []
        for u in directions:
            x = np.floor(centre + radius * u + 0.5).astype(int) + around
            g, tangent = gradient[x[:, 1], x[:, 0]], (-u[1], u[0])
            length = np.hypot(*g.T)
            p_e = (length >= 8) / (1 + np.exp(-0.2 * (length - 15)))
            p_o = (1 - np.abs(g @ tangent) / np.maximum(length, 1e-9)) ** 2
            p_d = np.exp(-((around @ tangent) ** 2) / 1**2) * np.exp(
                -(around**2).sum(axis=1) / (2 * 2**2)
            )
            evidence.append((p_e * p_o * p_d).max())
            edges.append(x[(p_e * p_o * p_d).argmax()])
        prior = np.exp(-(b * ((centre - box) ** 2).sum() + c * (radius - box_radius) ** 2) / 2)
        if moved < bayesian.SETTLED or step == bayesian.STEPS:
            return *centre, radius, np.mean(evidence) * prior
        w, edges = np.array(evidence) / sum(evidence), np.array(edges)
        new_centre = (a * w @ (edges - radius * directions) + b * np.array(box)) / (a + b)
        new_radius = (a * w @ ((edges - centre) * directions).sum(axis=1) + c * box_radius) / (
            a + c
        )
        moved = max(*np.abs(new_centre - centre), abs(new_radius - radius))
        centre, radius = new_centre, new_radius


@pytest.mark.parametrize("seed", range(4))
def test_the_fast_fit_is_the_literal_one(seed):
    grey = plate([(80.3, 70.8, 14)], noise=4, seed=seed)
    x, y, radius = np.array([80, 71, 14]) + np.random.default_rng(seed).uniform(-2.5, 2.5, 3)
    assert fit_once(grey, np.array([[x, y, radius, 0]]))[0] == pytest.approx(
        literal_fit(grey, (x, y), radius), abs=2e-3
    )


def test_it_finds_the_circle_from_a_coarse_window():
    fit = fit_circles(plate([(90.3, 70.8, 30)]), [(98, 64, 27)])
    assert fit.params[0, :3] == pytest.approx((90.3, 70.8, 30), abs=2)  # it works in whole pixels
    assert fit.score[0] > 0.7


def test_no_edge_or_no_image_there_is_a_rejection():
    assert not len(fit_circles(np.zeros((50, 50), np.uint8), [(25, 25, 10)], reject_below=0))
    assert not len(fit_circles(plate([(80, 70, 14)]), [(-900, 70, 14), (80, 70, 5000)]))
