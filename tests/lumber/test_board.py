import json
from dataclasses import replace
from unittest.mock import Mock

import numpy as np
import pytest

from ovalis import Ellipses, OvalisError
from ovalis.detectors.card import WorkingScale
from ovalis.geometry.outline import fit_points
from ovalis.io.images import write_image
from ovalis.lumber import (
    Cone,
    GradingRules,
    KnotFaces,
    Section,
    fit_cone,
    grade,
    knot_area_ratios,
    match_faces,
    read_board,
    read_face,
    square_crops,
    write_report,
)
from ovalis.synthetic.lumber import random_board, raw_scan
from tests.pictures import read_rows

SECTION = Section(140, 38)


@pytest.fixture(scope="module")
def scans(board):
    rng = np.random.default_rng(1)
    return [raw_scan(face, rng) for face, _ in board[1]]


@pytest.fixture(scope="module")
def whole(scans):
    return read_board([scan for scan, _ in scans], (140, 38), 700)


def wide_faces(cone):
    """Where the cone's generators meet the planes of the two wide faces."""
    apex, turn = cone.origin - cone.axis / cone.taper, np.linspace(0, 2 * np.pi, 20, endpoint=False)
    rays = cone.origin + np.column_stack([np.cos(turn), np.sin(turn)]) @ cone.section - apex
    return KnotFaces(
        np.array([0, 2]),
        fit_points(np.stack([(apex + rays * (z - apex[2]) / rays[:, 2:])[:, :2] for z in (0, 38)])),
    )


def degrees_between(first, second):
    return np.degrees(np.arccos(min(1, first.axis @ second.axis)))


def test_four_raw_scans_give_the_true_cones(board, whole):
    true = board[0].cones
    assert whole.knot_count == len(true)
    assert max(map(degrees_between, whole.cones, true)) < 5
    assert whole.area_ratio.highest == pytest.approx(
        knot_area_ratios(true, SECTION, 700)[1].max(), abs=0.06
    )


@pytest.mark.parametrize("turned", [False, True])
def test_one_face_in_millimetres_and_in_the_raw_scan(board, scans, turned):
    (scan, offsets), truth = scans[0], board[1][0][1]
    knots = read_board(
        [scan.swapaxes(0, 1) if turned else scan], (140, 38), mm_per_px=(0.5, 0.25)
    ).knots.columns
    assert knots["along_mm"] == pytest.approx(truth.cx / 2, abs=1.5)
    assert knots["across_mm"] == pytest.approx(truth.cy / 4, abs=1.5)
    assert knots["scan_x" if turned else "scan_y"] == pytest.approx(
        truth.cy + offsets[truth.cx.astype(int)], abs=5
    )
    assert not knots["touches_edge"].any()


def test_only_the_part_on_the_board_has_width(whole):
    columns = whole.knots.columns
    narrow = columns["face"] % 2 == 1
    assert columns["touches_edge"][narrow].any()
    assert (
        columns["width_across_mm"]
        <= np.minimum(columns["major_mm"], np.where(narrow, 38, 140)) + 1e-9
    ).all()


def test_exact_faces_give_the_cone_back(rng):
    knots = [(cone, wide_faces(cone)) for cone in random_board(rng).cones]
    clear_of_the_edges = [
        (cone, faces)
        for cone, faces in knots
        if (np.abs(faces.params[:, 1] - 70) < 70 - faces.params[:, 2]).all()
    ]
    assert len(clear_of_the_edges) >= 3
    for cone, faces in clear_of_the_edges:
        fit = fit_cone(faces, SECTION)
        assert degrees_between(fit, cone) < 1
        assert fit.radius_share(cone.origin + cone.section) == pytest.approx([1, 1], abs=0.03)


def test_area_ratio_is_the_union_within_the_window():
    def peg(x, y):
        return Cone(
            np.array([x, y, 19.0]), np.array([0.0, 0, 1]), np.array([[14.0, 0, 0], [0, 14, 0]]), 0
        )

    for pegs, expected in (
        ([(300, 40)], 0.2),
        ([(300, 40), (400, 54)], 0.3),
        ([(300, 40), (500, 100)], 0.2),
    ):
        assert knot_area_ratios([peg(*place) for place in pegs], SECTION, 1000)[
            1
        ].max() == pytest.approx(expected, abs=0.007)


def test_matching_in_any_unit_and_order_with_faces_missing_and_false(rng):
    cones = random_board(rng, length=4000).cones[::2]
    parts = [wide_faces(cone) for cone in cones]
    face = np.append(np.concatenate([part.face for part in parts])[1:], 1)
    params = np.vstack([np.concatenate([part.params for part in parts])[1:], (4500, 20, 3, 3, 0)])
    true = np.append(np.repeat(np.arange(len(cones)), 2)[1:], len(cones)) + 1
    order = rng.permutation(len(face))
    for unit in (1, 25.4):
        faces = KnotFaces(face[order], params[order] / (unit, unit, unit, unit, 1))
        assert match_faces(faces, Section(140 / unit, 38 / unit)).tolist() == true[order].tolist()


def test_the_match_command_fills_in_the_table(run, tmp_path):
    table = (
        "Board;Face;X;Y;Z;A;B;Theta;Note\n"
        "007;0;10,0;2;0;0,5;0,4;0;=1\n007;0;60;2;0;0,5;0,4;0;\n007;2;10,2;3;1,5;0,5;0,4;-0,1;\n"
    )
    (tmp_path / "faces.csv").write_text(table)
    assert run("match", "faces.csv", "--size", "5.5x1.5", "--csv", "out.csv").status == 0
    rows = read_rows(tmp_path / "out.csv")
    assert [(row["board"], row["knot"]) for row in rows] == [
        ("007", "1"),
        ("007", "2"),
        ("007", "1"),
    ]
    assert (rows[0]["note"], rows[2]["theta"]) == ("'=1", "-0.1")
    assert "units" in run("match", "faces.csv", "--size", "140x38", "--csv", "out.csv").err


def test_grading_names_the_deciding_knot(whole, tmp_path):
    (tmp_path / "limits.toml").write_text(
        '[[class]]\nname = "A"\nmax_diameter_mm = 5\n[[class]]\nname = "B"\nmax_knot_area_ratio = 0.9\n'
    )
    verdict = grade(whole, GradingRules.load(tmp_path / "limits.toml"))
    assert (verdict.name, verdict.knot) == (
        "B",
        whole.knots.columns["knot"][whole.knots.columns["diameter_mm"].argmax()],
    )


def test_a_forbidden_class_rules_a_board_out(whole):
    def graded(labels, *forbidden):
        knots = Ellipses(whole.knots.params, label=labels).with_columns(**whole.knots.columns)
        classes = [
            {"name": name, "forbidden": kinds} for name, kinds in zip("AB", forbidden, strict=False)
        ]
        return grade(replace(whole, knots=knots), GradingRules.model_validate({"class": classes}))

    sound = ["live"] * len(whole.knots)
    holed, knot = [*sound[:-1], "missing"], whole.knots.columns["knot"][-1]
    assert graded(sound, ["Missing"]).name == "A"
    assert graded(holed, ["Missing"], ["dead"])[:3] == (
        "B",
        knot,
        f"knot {knot} rules out A: it is missing",
    )
    assert graded(holed, ["dead", "missing"]).name == "reject"
    with pytest.raises(OvalisError, match="'mising' is no knot class"):
        graded(sound, ["mising"])


@pytest.mark.parametrize(
    ("known", "across", "along"),
    [({}, 0.5, 0.5), ({"squash": 4}, 0.5, 0.25), ({"board_width_mm": 175, "squash": 1}, 0.4, 0.8)],
)
def test_a_model_sees_boards_as_its_card_says(known, across, along):
    face = read_face(np.pad(np.full((1000, 560), 200, np.uint8), ((0, 0), (40, 40))))
    detector = Mock(return_value=Ellipses())
    detector.card.scale = WorkingScale(board_width=280, **known)
    detector.card.threshold = 0.5
    detector.at_fixed_scale.return_value = detector
    face.find_knots(detector, mm_per_px=(0.5, 0.25))
    shown = detector.call_args.args[0]
    assert shown.shape == pytest.approx((1000 * along, (560 + sum(face.margin)) * across), abs=1)


def test_the_report_is_whole_and_names_stay_text(scans, tmp_path):
    write_image(path := tmp_path / "<script>.png", scans[0][0])
    result = read_board([path])
    write_report(result, tmp_path)
    page = (tmp_path / "report.html").read_text()
    assert "<script>" not in page and "http" not in page.replace("base64", "").split("data:")[0]
    assert page.count("<ellipse") == len(read_rows(tmp_path / "knots.csv")) == len(result.knots) > 0
    assert json.loads((tmp_path / "board.json").read_text())["count"] == result.knot_count


def test_a_short_face_or_an_empty_scan_is_named(scans, tmp_path):
    images = [scan for scan, _ in scans]
    for image, message in (
        (images[2][:, :900], "scan lines long"),
        (np.zeros_like(images[2]), "no board"),
    ):
        write_image(tmp_path / "odd.png", image)
        with pytest.raises(OvalisError, match=f"odd.png: .*{message}"):
            read_board([*images[:2], tmp_path / "odd.png", images[3]], (140, 38))


def test_crops_keep_their_ellipses_on_the_knots(rng):
    y, x = np.mgrid[:200, :900]
    image = (((x - 400) / 50) ** 2 + ((y - 90) / 30) ** 2 < 1).astype(np.uint8) * 255
    for pixels, knots in square_crops(image, Ellipses([(400, 90, 50, 30, 0)]), 20, rng):
        assert pixels.shape == (512, 512)
        assert knots.params[0, :2] == pytest.approx(
            np.argwhere(pixels > 127).mean(axis=0)[::-1], abs=1.5
        )
