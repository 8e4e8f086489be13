import cv2
import numpy as np
import pytest

import ovalis
from ovalis.detectors.board_finder import find_pictured_boards, is_one_piece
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


def striped_wood():
    """Wood from edge to edge, with a stripe of heartwood and a knot."""
    wood = np.full((300, 400, 3), (215, 180, 130), np.uint8)
    wood[:, ::7] = (205, 168, 118)
    wood[:, 60:100] = (200, 160, 112)
    return cv2.ellipse(wood, ((250, 120), (50, 34), 20), (110, 70, 40), -1)


def test_no_board_is_sought_in_a_close_up():
    assert is_one_piece(striped_wood())


@pytest.mark.parametrize("colour", [(240, 205, 175), (130, 85, 50)])
@pytest.mark.parametrize("place", [np.s_[180:230, 150:300], np.s_[200:220]])
def test_a_board_on_a_wooden_table_is_no_close_up(colour, place):
    table = striped_wood()
    table[place] = colour
    assert not is_one_piece(table)


def test_a_small_square_offcut_is_a_board_and_a_disc_is_not():
    scene = np.full((600, 800, 3), (70, 75, 90), np.uint8)
    corners = cv2.boxPoints(((200, 300), (110, 100), 25)).round().astype(np.int32)
    cv2.fillConvexPoly(scene, corners, (215, 180, 130))
    cv2.circle(scene, (550, 300), 40, (215, 180, 130), -1)
    (offcut,) = find_pictured_boards(scene)
    assert offcut.outline.mean(axis=0) == pytest.approx([200, 300], abs=15)
    assert offcut.area == pytest.approx(110 * 100, rel=0.1)


def test_a_drill_hole_and_a_stamp_are_no_knots(board):
    face, knots = board[1][0]
    marked = face.copy()
    marked[:, 700:] = face[:, :1]
    cv2.ellipse(marked, ((850, 200), (24, 48), 0), (14, 12, 12), -1, cv2.LINE_AA)
    cv2.putText(marked, "C24 08", (1000, 380), cv2.FONT_HERSHEY_SIMPLEX, 2, (25, 25, 60), 6)
    found = ovalis.detect(np.pad(marked, ((40, 40), (0, 0), (0, 0)), constant_values=15), "knots")
    assert (found.cx < 650).sum() == (knots.cx < 650).sum()
    assert not (found.cx > 750).any()
