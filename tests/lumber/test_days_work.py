"""Limits, summaries and tables of faces."""

import pytest

from ovalis.io.images import write_image
from ovalis.lumber import GradingRules, Section, grade
from ovalis.lumber.face_table import match_boards
from ovalis.synthetic.lumber import raw_scan
from tests.pictures import read_rows

HEAD = "board,face,x,y,z,a,b,theta,label\n"
# A spike at an edge; then two pegs of 14 mm and 7 mm, 100 mm apart; then a pin.
TABLE = HEAD + (
    "b,0,100,16,0,16,4.5,1.5708,live\n"
    "b,0,600,70,0,7,7,0,dead\nb,2,600,70,38,7,7,0,dead\n"
    "b,0,700,120,0,3.5,3.5,0,live\nb,2,700,120,38,3.5,3.5,0,live\n"
    "b,1,1650,140,19,1.9,1.9,0,live\n"
)


@pytest.fixture(scope="module")
def listed(tmp_path_factory):
    (path := tmp_path_factory.mktemp("table") / "faces.csv").write_text(TABLE)
    return match_boards(path, Section(140, 38))[0].measured(Section(140, 38), 1, 2000)


@pytest.mark.parametrize(
    ("limits", "value", "knots"),
    [
        ({"max_diameter_mm": 20}, 32, (1,)),
        ({"max_edge_knot_width_mm": 20}, 32, (1,)),
        ({"max_share_of_width": 0.2}, 32 / 140, (1,)),
        ({"max_share_of_thickness": 0.05}, 0.1, (4,)),
        ({"max_knots_per_metre": 2}, 3, (1, 2, 3)),
        ({"max_knots_per_metre": 1, "ignore_below_mm": 8}, 2, (1, 2)),
        ({"knots": {"Dead": {"max_diameter_mm": 10}}}, 14, (2,)),
        ({"knots": {"live": {"max_cluster_width_mm": 30}}}, 32, (1,)),
        ({"max_knot_area_ratio": 0.14}, 21 / 140, (2, 3)),
        ({"max_margin_knot_area_ratio": 0.3}, 16 / 35, (1,)),
    ],
)
def test_each_limit_names_its_value_and_knots(listed, limits, value, knots):
    rules = GradingRules.model_validate({"class": [{"name": "A", **limits}]})
    (breach,) = grade(listed, rules).breaches
    assert (breach.value, breach.knots) == (pytest.approx(value, rel=0.03), knots)


def test_every_broken_limit_is_listed_with_enough_decimals(listed):
    classes = [{"name": "A", "max_diameter_mm": 31.999, "forbidden": ["dead"]}]
    classes += [{"name": "B", "max_share_of_width": 0.2285}]
    verdict = grade(listed, GradingRules.model_validate({"class": classes}))
    assert [breach.board_class for breach in verdict.breaches] == ["A", "A", "B"]
    assert verdict.name == "reject" and "0.23 is above 0.2285" in verdict.reason
    rules = GradingRules.model_validate(
        {"class": [{"name": "A", "max_share_of_thickness": 0.0999}]}
    )
    assert "0.10 is above 0.0999" in grade(listed, rules).reason


def test_clear_lengths_and_distances(listed):
    assert listed.clear_lengths.round(1).tolist() == [[104.5, 593], [703.5, 1648.1], [1651.9, 2000]]
    assert listed.knots.edge_distance_mm == pytest.approx([0, 63, 63, 16.5, 16.5, 17.1], abs=0.01)


def test_a_face_whose_knots_go_nowhere_is_in_doubt(listed, tmp_path):
    (path := tmp_path / "faces.csv").write_text(TABLE + "b,3,1200,0,36,9,8,0,live\n")
    board = match_boards(path, Section(140, 38))[0].measured(Section(140, 38), 1, 2000)
    assert not listed.doubts and "face 3" in board.doubts[0]


def test_match_keeps_boards_and_unlike_faces_apart(run, tmp_path):
    rows = "=1,0,4,2.7,0,.12,.12,0\n=1,2,8.7,2.7,1.5,1,1,0\nb,0,4,2,0,.55,.55,0\nb,2,4,2,1.5,.55,.55,0\n"
    (tmp_path / "faces.csv").write_text("Board_ID,face,x,y,z,a,b,theta\n" + rows)
    assert run("match", "faces.csv", "--size", "5.5x1.5in", "--summary", "s.csv").status == 0
    first, second = read_rows(tmp_path / "s.csv")
    assert (first["board"], first["knots"], second["knots"]) == ("'=1", "2", "1")
    assert float(second["knot_area_ratio"]) == pytest.approx(0.2, abs=0.007)
    assert "5.5 mm wide" in run("match", "faces.csv", "--size", "5.5x1.5", "--summary", "s.csv").err
    (tmp_path / "faces.csv").write_text("stick,face,x,y,z,a,b,theta\n" + rows)
    assert "`stick`" in run("match", "faces.csv", "--size", "5.5x1.5", "--csv", "k.csv").err


def test_a_mirrored_table_is_not_graded_until_it_is_put_right(run, tmp_path):
    rows = [
        f"b,0,{k * 400},{140 - y},0,7,7,0,\nb,2,{k * 400},{y},38,7,7,0,\n"
        for k, y in enumerate((15, 120, 25), 1)
    ]
    (tmp_path / "faces.csv").write_text(HEAD + "".join(rows))
    (tmp_path / "limits.toml").write_text('[[class]]\nname = "A"\nmax_knot_area_ratio = 0.11\n')
    command = (
        "match",
        "faces.csv",
        "--size",
        "140x38",
        "--limits",
        "limits.toml",
        "--summary",
        "s.csv",
    )
    assert run(*command).status == 2 and read_rows(tmp_path / "s.csv")[0]["class"] == ""
    assert run(*command, "--reorient").status == 0
    (row,) = read_rows(tmp_path / "s.csv")
    assert (row["class"], row["corrected"]) == ("A", "face 2 is mirrored")


def test_the_summary_has_every_board_and_the_report_marks_the_knot(run, board, rng, tmp_path):
    for face in (0, 2):
        write_image(tmp_path / f"day/=a/{face}.png", raw_scan(board[1][face][0], rng)[0])
    (tmp_path / "day/b").mkdir()
    (tmp_path / "day/b/0.png").write_text("no picture")
    (tmp_path / "limits.toml").write_text('[[class]]\nname = "<b>"\nmax_diameter_mm = 5\n')
    options = ("--size", "5.5x1.5in", "--length", "0.7m", "--limits", "limits.toml", "--jobs", 1)
    assert run("board", "day", *options, "--summary", "s.csv", "--out", "reports").status == 2
    good, bad = read_rows(tmp_path / "s.csv")
    assert (good["board"], good["class"], int(good["knots"])) == (
        "'=a",
        "reject",
        len(board[0].cones),
    )
    assert bad["board"] == "b" and bad["error"] and not bad["class"]
    page = (tmp_path / "reports/=a/report.html").read_text(encoding="utf-8")
    assert "<b>" not in page and '<rect class="deciding"' in page
    assert f"<td>{good['largest_knot_mm']}<" in page.partition('<tr class="deciding">')[2]
