import cv2
import numpy as np
import pytest

import ovalis
from ovalis.detectors.svm.windows import SIFT_SOFTENING, Strip, invert
from ovalis.evaluation import score
from ovalis.synthetic.plates import steel_plate
from tests.pictures import THREE_HOLES, plate


def literal_features(grey, top, left, cell):
    side = 4 * cell
    window = grey[top : top + side, left : left + side].astype(float)
    dx, dy = (
        cv2.Sobel(grey, cv2.CV_64F, *order)[top : top + side, left : left + side]
        for order in ((1, 0), (0, 1))
    )
    compass = np.array([(1, 0), (1, 1), (0, 1), (-1, 1), (-1, 0), (-1, -1), (0, -1), (1, -1)])
    sift = np.zeros((4, 4, 8))
    for (y, x), angle in np.ndenumerate(np.arctan2(dy, dx)):
        pair = (int(angle // (np.pi / 4)) + np.arange(2)) % 8
        sift[y // cell, x // cell, pair] += np.linalg.solve(
            compass[pair].T, (dx[y, x], dy[y, x])
        ) * np.where(pair % 2, 1.4, 1)
    sift = sift.ravel() / cell**2
    sift = np.minimum(sift, 0.2 * (np.linalg.norm(sift) + SIFT_SOFTENING))
    poag = [window.mean()]
    for n in range(2, 6):
        cuts = np.floor(np.arange(n + 1) * side / n + 0.5).astype(int)
        poag += [
            window[cuts[i] : cuts[i + 1], cuts[j] : cuts[j + 1]].mean() - poag[0]
            for i in range(n)
            for j in range(n)
        ]
    return np.concatenate([sift / (np.linalg.norm(sift) + SIFT_SOFTENING), poag])


@pytest.mark.parametrize("cell", [3, 7, 11])
def test_features_from_integral_images_are_the_literal_ones(cell):
    grey = plate(THREE_HOLES, noise=10)
    rows, columns = np.array([5, 8]), np.array([3, 9])
    fast = Strip(grey, [3, 7, 11], 12, 160).features(cell, rows, columns)
    slow = [
        literal_features(grey, (row - 1) * cell, (column - 1) * cell, cell)
        for row, column in zip(rows, columns, strict=True)
    ]
    assert fast == pytest.approx(np.array(slow), abs=1e-4)
    assert invert(fast) == pytest.approx(
        Strip(255 - grey, [cell], 0, 160).features(cell, rows, columns), abs=1e-4
    )


def test_the_folded_svm_is_the_plain_one(rng):
    strip, weights = Strip(plate(THREE_HOLES, noise=10), [7], 0, 160), rng.normal(0, 1, 183)
    scores = strip.scores(7, weights, 0.5)
    features = strip.features(7, *np.indices(scores.shape).reshape(2, -1))
    assert scores.ravel() == pytest.approx(
        np.maximum(features @ weights, invert(features) @ weights) + 0.5, abs=2e-3
    )


def test_steel_plates_on_any_number_of_threads():
    plates = [steel_plate(np.random.default_rng(500 + k)) for k in range(4)]
    alone, together = ovalis.load("circles-svm", threads=1), ovalis.load("circles-svm", threads=3)
    assert (
        score([(together(image, diameter=(18, 66)), truth) for image, truth in plates])["f1"] > 0.95
    )
    assert alone(plates[0][0]).params == pytest.approx(together(plates[0][0]).params)


def test_dark_and_bright_and_a_range_beyond_the_default():
    image = plate(
        [(60, 60, 15), (140, 60, 15), (300, 200, 90)],
        size=(330, 420),
        ground=128,
        fill=[20, 245, 20],
    )
    assert ovalis.detect(image, "circles-svm").diameter == pytest.approx([30, 30], abs=1)
    assert ovalis.detect(image, "circles-svm", diameter=(130, 220)).diameter == pytest.approx(
        [180], abs=1.5
    )
