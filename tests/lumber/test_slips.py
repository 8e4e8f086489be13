"""What users get wrong or cannot help: units, the faces' order, the belt, and photographs."""

from unittest.mock import Mock

import cv2
import numpy as np
import pytest

from ovalis import Detector, Ellipses, OvalisError, load
from ovalis.detectors.board_finder import find_pictured_boards
from ovalis.geometry.gaussian import half_sides
from ovalis.lumber import GradingRules, align, grade, read_board, read_face
from ovalis.options import parse_length, parse_size
from ovalis.synthetic.lumber import raw_scan

SIZE, LENGTH = (140, 38), 700


@pytest.fixture(scope="module")
def knots():
    return load("knots", threads=1)


@pytest.fixture(scope="module")
def scans(board):
    rng = np.random.default_rng(1)
    return [raw_scan(face, rng)[0] for face, _ in board[1]]


@pytest.fixture(scope="module")
def right(scans, knots):
    return read_board(scans, SIZE, LENGTH, model=knots)


def test_units():
    assert parse_size(' 5.5 X 1,5" ') == ((5.5, 1.5), 25.4)
    assert parse_size("14cmx38mm") == ((140, 38), 1)
    assert parse_size("140×38") == ((140, 38), None)
    assert parse_length("12 FT") == (12, 304.8)
    for text in ("3,660", "3.6 yards", "0", "-1", "nan"):
        with pytest.raises(OvalisError, match="--length"):
            parse_length(text)


@pytest.mark.parametrize(
    ("measures", "message"),
    [
        ({"size": (5.5, 1.5), "length": 28}, "5.5 mm wide"),
        ({"size": SIZE, "length": 0.7}, "0.7 mm long"),
        ({"size": SIZE, "length": 70}, "unlike any scanner"),
        ({"size": SIZE, "length": 2800}, "times as long"),
        ({"size": SIZE, "mm_per_px": (0.5, 0.5)}, "280 mm wide"),
        ({"size": SIZE}, "--length"),
    ],
)
def test_no_grade_from_a_wrong_or_missing_scale(scans, knots, measures, message):
    rules = GradingRules.model_validate({"class": [{"name": "A"}]})
    with pytest.raises(OvalisError, match=message):
        grade(read_board(scans[:1], model=knots, **measures), rules)


@pytest.mark.parametrize(
    ("slip", "words"),
    [
        (lambda a, b, c, d: (a, b, c[::-1], d), "face 2 is mirrored"),
        (lambda a, b, c, d: (a, b, c[:, ::-1], d), "face 2 is end for end"),
        (lambda a, b, c, d: (a, c, b, d), "order 1, 3, 2, 4"),
        (lambda a, b, c, d: (a, d, c, b), "the other way"),
    ],
)
def test_faces_are_put_right(scans, right, knots, slip, words):
    board = read_board([scan.copy() for scan in slip(*scans)], SIZE, LENGTH, model=knots)
    assert not right.corrections and words in board.corrections[0]
    assert board.knot_count == right.knot_count
    assert board.area_ratio.highest == pytest.approx(right.area_ratio.highest, abs=0.02)


def test_a_turned_face_still_points_into_its_scan(scans, right, knots):
    turned = read_board([scans[0], scans[2][::-1, ::-1].copy()], SIZE, LENGTH, model=knots)
    ours, true = turned.knots_by_face[1], right.knots_by_face[2]
    assert turned.face_numbers == [0, 2]
    assert ours.along_mm == pytest.approx(true.along_mm, abs=1.5)
    assert scans[2].shape[0] - 1 - ours.scan_y == pytest.approx(true.scan_y, abs=5)


def test_frames_make_the_same_face(scans, right, knots):
    joined = read_board(np.array_split(scans[0], 7, axis=1), SIZE, LENGTH, model=knots)
    assert joined.knots.along_mm == pytest.approx(right.knots_by_face[0].along_mm, abs=0.01)
    with pytest.raises(OvalisError, match="whole scans"):
        read_board([scans[0]] * 5, SIZE, LENGTH, model=knots)


@pytest.mark.parametrize("gap", [0, 12])
def test_bright_patches_on_the_belt_are_not_board(board, rng, gap):
    scan = raw_scan(board[1][0][0], rng, 160, bumpiness=0)[0]
    scan[20 : 160 - gap, 300:750] = 220
    scan[720 + gap : 850, 600:900] = (200, 170, 110)
    assert np.ptp(align(scan).shifts) <= 1
    assert read_face(scan).width == pytest.approx(560, abs=2)


def test_wane_and_a_black_patch_are_pointed_out(board, rng, right, knots):
    face = board[1][0][0].copy()
    cv2.fillPoly(face, [np.array([(100, 0), (110, 90), (500, 70), (510, 0)])], (70, 45, 30))
    face[200:330, 900:1200] = 12
    found = read_board([raw_scan(face, rng)[0]], SIZE, LENGTH, model=knots)
    assert not right.stretches
    assert [stretch.what[:4] for stretch in found.stretches] == ["wane", "a da"]
    places = np.array([stretch[1:3] for stretch in found.stretches])
    assert places == pytest.approx(np.array([(50, 255), (450, 600)]), abs=8)


def test_pieces_of_a_spike_are_one_knot_and_a_faint_one_is_pointed_out(knots):
    outlines = [
        (150, 200, 50, 9, 0),
        (195, 200, 50, 9, 0),
        (200, 400, 50, 20, 0),
        (200, 500, 6, 6, 0),
    ]
    detector = Mock(
        Detector, return_value=Ellipses(outlines, [0.9, 0.8, 0.4, 0.4]), card=knots.card
    )
    detector.at_fixed_scale.return_value = detector
    scan = np.pad(np.full((1000, 456), 200, np.uint8), ((0, 0), (40, 40)))
    found = read_board([scan], (150, 38), 1000 * 300 / 456, model=detector)
    assert found.knots.width_across == pytest.approx([145], rel=0.08)
    (stretch,) = found.stretches
    assert stretch[1:3] == pytest.approx(np.array([380, 420]) * 300 / 456, abs=1)


def photograph(rng, face, *placings):
    """Faces at (degrees, zoom, x, y) on a cluttered table, and their knots."""
    table = cv2.resize(rng.integers(60, 190, (9, 12, 1), np.uint8), (1280, 960))
    scene, truth = np.dstack([table, table, table + 25]), []
    for x, y in rng.integers(0, 1280, (25, 2)).tolist():
        cv2.circle(scene, (x, y), 14, (40, 40, 60), -1)
    for degrees, zoom, x, y in placings:
        affine = cv2.getRotationMatrix2D((0, 0), degrees, zoom) @ np.diag([2, 1, 1])
        affine[:, 2] = np.array([x, y]) - affine[:, :2] @ (700, 280)
        cv2.warpAffine(face[0], affine, (1280, 960), scene, borderMode=cv2.BORDER_TRANSPARENT)
        truth.append(face[1].transform(affine))
    return scene, Ellipses.concatenate(truth)


def test_each_board_of_a_photograph_is_searched(board, rng, knots):
    scene, truth = photograph(rng, board[1][2], (25, 0.3, 560, 300), (-10, 0.2, 850, 780))
    found = knots(scene)
    apart = np.linalg.norm(found.params[:, None, :2] - truth.params[:, :2], axis=2)
    assert (apart.min(axis=0) < 4).mean() >= 0.9 and (apart.min(axis=1) < 4).mean() >= 0.9
    with pytest.raises(OvalisError, match="more than one"):
        read_face(scene)


def test_a_board_is_found_on_a_table_of_its_own_colour(board, rng):
    shades = (
        rng.choice([0.7, 1, 1.25], (12, 16, 1), p=[0.45, 0.1, 0.45]).repeat(80, 0).repeat(80, 1)
    )
    scene = (shades * board[1][0][0].mean(axis=(0, 1))).clip(0, 255).astype(np.uint8)
    affine = cv2.getRotationMatrix2D((0, 0), -20, 0.5) + np.array([[0, 0, 400], [0, 0, 200]])
    cv2.warpAffine(board[1][0][0], affine, (1280, 960), scene, borderMode=cv2.BORDER_TRANSPARENT)
    found = find_pictured_boards(scene)[0]
    assert np.degrees(found.slant) == pytest.approx(20, abs=0.5)
    assert found.extent == pytest.approx([700, 280], abs=8)


@pytest.mark.parametrize("degrees", [0, 30])
def test_a_board_on_a_table_is_measured_at_its_own_width(board, rng, knots, degrees):
    scene, truth = photograph(rng, board[1][0], (degrees, 0.4, 640, 480))
    found = read_board([scene], SIZE, LENGTH, model=knots)
    assert found.faces[0].width == pytest.approx(0.4 * 560, rel=0.02)
    assert found.knots.scan_y == pytest.approx(truth.cy, abs=3)
    true_widths = 2 * half_sides(board[1][0][1].params)[:, 1] / 4
    assert found.knots.width_across_mm == pytest.approx(true_widths, rel=0.12)


def test_knots_are_measured_at_their_own_boundary(board, knots):
    face, widths = board[1][0][0].copy(), np.array([4, 5, 9, 16, 28])
    face[:] = face[:, :1]
    y, x = np.mgrid[:560, :1400]
    for k, width in enumerate(widths):
        rim = np.hypot((x - 200 - 250 * k) / 2.3, (y - 280) / 4) - width / 2
        shade = (0.5 - 4 * rim).clip(0, 1) * (0.55 + 0.06 * np.cos(3 * rim))
        face = (face * (1 - shade[..., None] * (0.8, 1.05, 1.2))).astype(np.uint8)
    found = read_board([np.pad(face, ((40, 40), (0, 0), (0, 0)))], SIZE, LENGTH, model=knots).knots
    assert found.width_across_mm == pytest.approx(widths, rel=0.05)
