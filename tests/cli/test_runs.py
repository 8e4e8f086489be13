"""`inspect` and `board` over many parts and boards."""

import json

import pytest

from ovalis.io.images import write_image
from ovalis.synthetic.lumber import raw_scan
from tests.pictures import THREE_HOLES, plate, read_rows

SPEC = """unit = "px"
holes = [{diameter = 24, tolerance = 1, count = 2}, {diameter = 40, tolerance = 1, count = 1}]
"""
INSPECT = ("inspect", "parts", "--spec", "part.toml", "--json", "out.json")
MEASURES = ("--size", "140x38", "--length", 700)


@pytest.fixture
def parts(tmp_path):
    (tmp_path / "part.toml").write_text(SPEC)
    write_image(tmp_path / "parts/0.png", plate(THREE_HOLES[:2]))
    write_image(tmp_path / "parts/1.png", plate(THREE_HOLES))
    return tmp_path / "parts"


@pytest.fixture
def day(tmp_path, board, rng):
    """A folder with a board of four faces and a board of one."""
    for number, (pixels, _) in enumerate(board[1]):
        write_image(tmp_path / f"day/a/face{number}.png", raw_scan(pixels, rng)[0])
    write_image(tmp_path / "day/b/top.png", board[1][0][0])
    return tmp_path / "day"


def verdicts(path):
    return [(part["image"], part["passed"]) for part in json.loads(path.read_text())["parts"]]


def test_a_resumed_inspection_remembers_a_failed_part(run, parts, tmp_path):
    assert run(*INSPECT, "--jobs", 2).status == 1
    write_image(parts / "2.png", plate(THREE_HOLES))
    resumed = run(*INSPECT, "--resume")
    assert (resumed.status, resumed.out) == (1, "2.png: PASS\n")
    assert "1 of 3 failed" in resumed.err
    assert verdicts(tmp_path / "out.json") == [("0.png", False), ("1.png", True), ("2.png", True)]


def test_an_inspection_does_not_resume_with_an_edited_spec(run, parts, tmp_path):
    run(*INSPECT)
    (tmp_path / "part.toml").write_text(SPEC.replace("tolerance = 1", "tolerance = 2"))
    refused = run(*INSPECT, "--resume")
    assert refused.status == 2 and "another spec" in refused.err


def test_an_unreadable_part_does_not_pass(run, parts, tmp_path):
    (parts / "0.png").write_text("not an image")
    done = run(*INSPECT)
    assert (done.status, done.out) == (2, "0.png: ERROR\n1.png: PASS\n")
    assert verdicts(tmp_path / "out.json") == [("0.png", False), ("1.png", True)]


def test_an_inspection_never_overwrites_its_spec(run, parts, tmp_path):
    assert run("inspect", parts, "--spec", "part.toml", "--json", "part.toml").status == 2
    assert (tmp_path / "part.toml").read_text() == SPEC


def test_each_board_of_a_folder_gets_the_report_it_would_alone(run, day, tmp_path):
    assert run("board", "day", *MEASURES, "--out", "all", "--jobs", 2).status == 0
    faces = [f"day/a/face{number}.png" for number in range(4)]
    alone = run("board", *faces, *MEASURES, "--out", "one")
    assert alone.status == 0 and alone.out.startswith("Knots")
    files = sorted((tmp_path / "one").iterdir())
    assert [file.name for file in files] == ["board.json", "knots.csv", "report.html"]
    for file in files:
        assert (tmp_path / "all/a" / file.name).read_bytes() == file.read_bytes()
    assert {row["image"] for row in read_rows(tmp_path / "all/b/knots.csv")} == {"day/b/top.png"}
    assert run("board", "day/a", *MEASURES, "--out", "one").out == alone.out


def test_boards_go_on_past_a_bad_one_and_resume(run, day):
    (day / "a/face3.png").unlink()
    command = ("board", "day", *MEASURES, "--out", "day/reports")
    done = run(*command)
    assert done.status == 2 and "day/a: Give one face, two or all four, not 3" in done.err
    assert (day / "reports/b/report.html").exists()
    (day / "c").mkdir()
    (day / "c/top.png").write_bytes((day / "b/top.png").read_bytes())
    resumed = run(*command, "--resume")
    assert resumed.status == 2 and "1 board of 3 could not" in resumed.err
    assert resumed.out.startswith("c:\n")
    assert "another length" in run(*command, "--resume", "--length", 800).err


def test_a_scan_outside_the_boards_subfolders_is_not_passed_over(run, day):
    write_image(day / "stray.png", plate([]))
    done = run("board", "day")
    assert done.status == 2 and "stray.png is in no board's subfolder" in done.err


def test_inspect_and_board_run_on_a_cluster(run, parts, day, tmp_path):
    from distributed import LocalCluster

    local = {"host": "127.0.0.1", "protocol": "tcp", "dashboard_address": None}
    with LocalCluster(n_workers=1, threads_per_worker=1, processes=False, **local) as cluster:
        there = ("--cluster", cluster.scheduler_address)
        assert run(*INSPECT, *there).status == 1
        assert run("board", "day", *MEASURES, "--out", "all", *there).status == 0
        assert cluster.workers[0].state.executed_count == 4
    assert verdicts(tmp_path / "out.json") == [("0.png", False), ("1.png", True)]
    assert sorted(report.parent.name for report in tmp_path.glob("all/*/*.html")) == ["a", "b"]
