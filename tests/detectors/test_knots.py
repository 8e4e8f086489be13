import cv2
import numpy as np
import pytest

import ovalis
from ovalis.evaluation import score
from ovalis.geometry.gaussian import TRANSPOSE, resize_affine

IDENTITY = np.eye(2, 3)
VIEWS = {
    "plain": lambda image: (image, IDENTITY),
    "turned": lambda image: (image.swapaxes(0, 1), TRANSPOSE),
    "grey": lambda image: (cv2.cvtColor(image, cv2.COLOR_RGB2GRAY), IDENTITY),
    "square pixels": lambda image: (cv2.resize(image, None, fx=2, fy=1), resize_affine(2, 1)),
    "enlarged": lambda image: (cv2.resize(image, None, fx=3, fy=3), resize_affine(3, 3)),
    "no background": lambda image: (image[40:-40], IDENTITY - [[0, 0, 0], [0, 0, 40]]),
}


@pytest.mark.parametrize("model", ["knots", "knots-rcnn"])
@pytest.mark.parametrize("view", VIEWS)
def test_other_scanners_need_no_options(board, model, view):
    face, knots = board[1][0]
    image, affine = VIEWS[view](np.pad(face, ((40, 40), (0, 0), (0, 0)), constant_values=15))
    truth = knots.transform([[1, 0, 0], [0, 1, 40]]).transform(affine)
    figures = score([(ovalis.detect(image, model), truth)], rules=ovalis.evaluation.Rules(iou=0.3))
    assert figures["f1"] > 0.9


@pytest.mark.parametrize("model", ["knots", "knots-rcnn", "circles-svm"])
@pytest.mark.parametrize("shape", [(1, 1), (2, 300), (5, 7), (200, 300)])
def test_a_blank_picture_is_an_empty_result(model, shape):
    assert ovalis.detect(np.zeros(shape, np.uint8), model).to_numpy().shape == (0, 5)
