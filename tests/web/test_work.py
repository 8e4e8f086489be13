"""The page's counts, jobs and specs, against the commands that it shows."""

import shlex
import sys

import pytest

from ovalis.gauging.calibration import Calibration
from ovalis.io.images import write_image
from ovalis.web.app import create_app
from tests.pictures import THREE_HOLES, make_set, plate
from tests.web.tab import HOLE, Tab

SETTINGS = [
    {},
    {"threshold": 0.05, "diameter": "30:"},
    {"threshold": 0.9, "diameter": ":30", "rims": "inner"},
    {"diameter": "0.2:1.5mm", "mm_per_px": "0.05", "polarity": "dark"},
    {"region": ["0,0,110,160", "110,0,90,160"], "rims": "outer"},
    {"like": ["40,50"], "example_image": "it's $b.png", "threshold": 0.3},
]


def check_files(page, job, run, tmp_path):
    assert job["state"] == "done", job["words"]
    run(*shlex.split(job["command"])[1:])
    assert len(job["files"]) == 2
    for name in job["files"]:
        download = page.send("jobs/file", job=job["id"], name=name)
        assert download.content == (tmp_path / name).read_bytes()


@pytest.mark.parametrize("settings", SETTINGS, ids=lambda settings: "-".join(settings))
def test_the_page_counts_as_its_command_does(settings, folder, tab, run, tmp_path):
    washer = [*THREE_HOLES, (100.2, 80.9, 8), (160, 30, 4)]
    write_image(folder / "a.png", plate(washer, fill=[40, 40, 170, 200, 40]))
    (folder / "b.png").rename(folder / "it's $b.png")
    (folder / "c.png").write_bytes(b"broken")
    page = tab()
    page.ask("jobs/count", settings)
    check_files(page, job := page.finished("count"), run, tmp_path)
    header, *rows = (tmp_path / "outlines.csv").read_text().splitlines()
    assert rows and job["result"]["unread"] == 1
    for name in ("a.png", "it's $b.png"):
        view = {"image": name, "settings": settings}
        own = [row for row in rows if row.startswith(name)]
        assert page.send("export", view, kind="csv").text.splitlines() == [header, *own]
        assert page.ask("view", view)["count"] == job["result"]["images"][name]["objects"]


def test_filters_only_hide_and_ignored_labels_do_not_count(tab):
    page, settings = tab(), {"diameter": "30:"}
    found = page.ask("view", {"image": "a.png", "settings": settings})
    assert (found["count"], found["hidden"], len(found["outlines"])) == (1, 2, 3)
    labels = [*found["outlines"], HOLE | {"cx": 20, "cy": 130, "ignore": True}]
    assert page.ask("view", {"image": "a.png", "settings": {}, "labels": labels})["count"] == 3


def test_draft_edit_and_inspect(folder, tab, run, tmp_path):
    write_image(folder / "b.png", plate([*THREE_HOLES[:2], (160.7, 120.1, 13.5)]))
    Calibration.even(0.1, 200, 160).save(tmp_path / "camera.json")
    page = tab(calibration=tmp_path / "camera.json")
    spec = page.ask("spec/draft", {}, name="a.png")["spec"]
    assert spec["unit"] == "mm" and sum(hole["count"] for hole in spec["holes"]) == 3
    page.ask("jobs/inspect", {})
    check_files(page, job := page.finished("inspect"), run, tmp_path)
    assert [own["passed"] for own in job["result"]["images"].values()] == [1, 0, 1]

    with (folder / "ovalis-spec.toml").open("a") as file:
        file.write("# mine\n")
    holes = [{"diameter": hole["diameter"], "tolerance": 0.5} for hole in spec["holes"]]
    limits = {"revision": spec["revision"], "holes": holes, "position_tolerance": 0.5}
    assert page.send("spec", limits | {"position_tolerance": -1}).status_code == 400
    page.ask("spec", limits)
    assert page.ask("verdict", name="b.png", model="round")["passed"]
    assert page.send("spec", limits).status_code == 409
    assert (folder / "ovalis-spec.1.toml").read_text().endswith("# mine\n")
    given = tab(spec=folder / "ovalis-spec.1.toml")
    assert not given.ask("verdict", name="b.png", model="round")["passed"]
    assert "--spec" in given.send("spec/draft", {}, name="a.png").json()["detail"]


def test_teach_cancel_and_use_after_a_restart(tmp_path, find_round):
    parts = make_set(tmp_path / "set", 2)
    page = Tab(create_app(parts, {"round": find_round}))
    started = page.ask("jobs/teach", {})["teach"]
    assert page.send("jobs/count", {}).status_code == 409
    page.ask("jobs/cancel", {}, job=started["id"])
    assert page.finished("teach")["state"] == "cancelled"
    assert not (parts / "ovalis-models").exists()

    page.ask("jobs/teach", {"steps": 2})
    job = page.finished("teach")
    assert job["state"] == "done", job["words"]
    assert "f1" in job["result"]["before"] and "f1" in job["result"]["after"]
    assert str(tmp_path) not in (parts / "ovalis-models/taught-1/model.json").read_text()
    again = Tab(create_app(parts, {"round": find_round}))
    assert again.folder["models"]["taught-1"]["classes"] == ["hole", "pin"]
    assert page.ask("view", {"image": "images/0.png", "settings": {"model": "taught-1"}})


def test_teaching_says_what_it_lacks(tab, monkeypatch):
    page = tab()
    page.ask("jobs/teach", {})
    assert "as reviewed first" in page.finished("teach")["words"]
    page.edit("a.png", add=[HOLE], reviewed=True)
    monkeypatch.setitem(sys.modules, "ovalis.training.dense.teach", None)
    page.ask("jobs/teach", {})
    assert 'pip install ".[train]"' in page.finished("teach")["words"]
