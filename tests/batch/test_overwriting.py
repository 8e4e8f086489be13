"""A command replaces its own finished results, and nothing else unless told to."""

import shutil

import pytest

from ovalis import OvalisError
from ovalis.batch import outputs
from ovalis.batch.detect import DetectTask, detect_files
from ovalis.io.images import write_image
from tests.pictures import THREE_HOLES, make_set, plate, read_rows

FACES = "board,face,x,y,z,a,b,theta\n1,0,100,70,0,8,6,0\n"
MATCH = ("match", "faces.csv", "--size", "140x38", "--csv")


@pytest.fixture
def photos(tmp_path):
    for number in range(3):
        write_image(tmp_path / f"photos/{number}.png", plate(THREE_HOLES))
    return tmp_path / "photos"


def interrupt(outcome, done, expected):
    if done == 2:
        raise KeyboardInterrupt


@pytest.mark.parametrize(
    ("to", "option"), [("csv", "--csv"), ("via", "--json"), ("coco", "--json")]
)
def test_label_files_are_kept_under_any_name(run, tmp_path, to, option):
    make_set(tmp_path / "parts", 1)
    mine = tmp_path / f"mine.{option[2:]}"
    run("convert", "parts", mine, "--to", to)
    before = mine.read_bytes()
    refused = run("detect", "parts", option, mine)
    assert refused.status == 2 and "--overwrite" in refused.err
    assert run("evaluate", "parts", "--json", mine).status == 2
    assert mine.read_bytes() == before


def test_own_results_are_replaced_until_someone_edits_them(run, photos, tmp_path):
    assert run("detect", photos, "--csv", "out.csv", "--mm-per-px", 0.1).status == 0
    assert run("detect", photos, "--csv", "out.csv").status == 0
    assert run("detect", photos, "--summary", "out.csv").status == 2
    shutil.copy(tmp_path / "out.csv", tmp_path / "moved.csv")
    assert run("detect", photos, "--csv", "moved.csv").status == 0
    corrected = b"".join((tmp_path / "out.csv").read_bytes().splitlines(True)[:-1])
    (tmp_path / "out.csv").write_bytes(corrected)
    assert "has been changed" in run("detect", photos, "--csv", "out.csv").err
    assert (tmp_path / "out.csv").read_bytes() == corrected


@pytest.mark.parametrize("output", ["csv", "draw"])
def test_forgetting_resume_costs_nothing(photos, tmp_path, monkeypatch, output):
    monkeypatch.setattr(outputs, "_JOURNAL_SECONDS", 0)
    out, redone = {output: tmp_path / "out"}, []
    with pytest.raises(KeyboardInterrupt):
        detect_files([photos], on_outcome=interrupt, **out)
    with pytest.raises(OvalisError, match="--resume"):
        detect_files([photos], **out)
    detect_files([photos], resume=True, on_outcome=lambda _, done, __: redone.append(done), **out)
    assert redone == [3]
    assert detect_files([photos], **out).done == 3


def test_a_second_run_on_one_output_is_refused(photos, tmp_path):
    def start_another(*_):
        with pytest.raises(OvalisError, match="Another run"):
            detect_files([photos], json=tmp_path / "other.json", csv=tmp_path / "out.csv")

    detect_files([photos], csv=tmp_path / "out.csv", on_outcome=start_another)
    assert len(read_rows(tmp_path / "out.csv")) == 9
    assert not list(tmp_path.glob("*.lock"))


def test_a_run_that_fails_before_its_first_result_costs_nothing(photos, tmp_path, monkeypatch):
    detect_files([photos], csv=(csv := tmp_path / "out.csv"))
    before = csv.read_bytes()
    with pytest.raises(OvalisError, match="no Dask scheduler"):
        detect_files([photos], csv=csv, cluster="nonsense://")
    with monkeypatch.context() as patch, pytest.raises(ZeroDivisionError):
        patch.setattr(DetectTask, "process", lambda *_: 1 / 0)
        detect_files([photos], csv=csv)
    assert csv.read_bytes() == before
    assert detect_files([photos], csv=csv).done == 3


@pytest.mark.parametrize("name", ["-", "x.xlsx", "x.JSON", "x.csv.gz", "photos"])
def test_a_name_that_promises_something_else_is_refused(run, photos, tmp_path, name):
    assert run("detect", photos, "--csv", name).status == 2
    assert [path.name for path in tmp_path.iterdir()] == ["photos"]


def test_match_keeps_a_table_with_its_own_columns(run, tmp_path):
    (tmp_path / "faces.csv").write_text(FACES)
    assert [run(*MATCH, "knots.csv").status for _ in range(2)] == [0, 0]
    truth = (tmp_path / "knots.csv").read_text().replace(",1\n", ",7\n")
    (tmp_path / "truth.csv").write_text(truth)
    assert run(*MATCH, "truth.csv").status == 2
    assert (tmp_path / "truth.csv").read_text() == truth
    assert run(*MATCH, "truth.csv", "--overwrite").status == 0
    assert read_rows(tmp_path / "truth.csv")[0]["knot"] == "1"
    assert run(*MATCH, "faces.csv", "--overwrite").status == 2


def test_align_and_board_keep_files_that_they_did_not_write(run, board, tmp_path):
    for name in ("0.png", "1.png"):
        write_image(tmp_path / name, board[1][0][0])
    assert run("align", "0.png", "1.png").status == 2
    assert [run("align", "0.png", "2.png", "--shifts", "s.csv").status for _ in range(2)] == [0, 0]
    run("detect", "0.png", "--model", "knots", "--csv", "knots.csv")
    assert run("board", "0.png", "--out", ".").status == 2
    assert run("board", "0.png", "--out", ".", "--overwrite").status == 0
    assert run("board", "1.png", "--out", ".").status == 0


def test_a_run_does_not_resume_into_another_runs_file(photos, tmp_path, monkeypatch):
    monkeypatch.setattr(outputs, "_JOURNAL_SECONDS", 0)
    both = {"csv": tmp_path / "out.csv", "json": tmp_path / "out.json"}
    with pytest.raises(KeyboardInterrupt):
        detect_files([photos], on_outcome=interrupt, **both)
    detect_files([photos], json=both["json"], overwrite=True, scale=0.1)
    with pytest.raises(OvalisError, match="has been changed"):
        detect_files([photos], resume=True, **both)


def test_the_demo_keeps_a_users_own_plate(run, tmp_path):
    (tmp_path / "plate.png").write_text("mine")
    assert run("demo", "--out", ".").status == 2
    assert (tmp_path / "plate.png").read_text() == "mine"


def test_a_run_in_which_every_image_fails_costs_nothing(run, photos, tmp_path):
    run("detect", photos, "--csv", "out.csv")
    (photos / "0.png").write_text("not an image")
    done = run("detect", photos / "0.png", "--csv", "out.csv")
    assert done.status == 2 and "earlier results stay" in done.err
    assert len(read_rows(tmp_path / "out.csv")) == 9
    assert run("detect", photos, "--csv", "out.csv").status == 2
    assert len(read_rows(tmp_path / "out.csv")) == 6
