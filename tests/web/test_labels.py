"""What the page does to a folder's label files."""

import errno
import shutil
from unittest.mock import Mock

import pytest

from ovalis.io.convert import write_set
from ovalis.io.sets import read_set
from ovalis.web.app import create_app
from tests.pictures import make_set, read_rows
from tests.web.tab import HOLE, Tab

HEADER = "image,cx,cy,a,b,theta\n"


def counts(folder):
    return {image.name: len(image.ellipses) for image in read_set(folder)}


@pytest.mark.parametrize("kind", ["cvat", "via", "yolo", "coco"])
def test_another_tools_labels_are_shown_and_survive(kind, tmp_path, find_round):
    write_set(read_set(make_set(tmp_path / "own", 2)), tmp_path / kind, kind)
    tab = Tab(create_app(tmp_path / kind, {"round": find_round}))
    first, _ = tab.folder["images"]
    assert not (tmp_path / kind / "labels.csv").exists()
    tab.edit(first, remove=tab.ids(first)[:1])
    assert list(counts(tmp_path / kind).values()) == [15, 16]
    assert set(read_set(tmp_path / kind)[1].ellipses.label) == {"hole", "pin"}


def test_splits_survive(folder, tab):
    for name, split in (("a", "train"), ("b", "val"), ("c", "test")):
        for home in ("images", "labels"):
            (folder / home / split).mkdir(parents=True)
        (folder / f"{name}.png").rename(folder / f"images/{split}/{name}.png")
        (folder / f"labels/{split}/{name}.txt").write_text("0 0.5 0.5 0.2 0.2\n")
    before, page = [(image.name, image.split) for image in read_set(folder)], tab()
    page.edit("images/val/b.png", remove=page.ids("images/val/b.png"), add=[HOLE])
    assert [(image.name, image.split) for image in read_set(folder)] == before
    assert before[-1] == ("val/b.png", "validation")


def test_results_in_the_folder_are_not_labels(folder, tab, run):
    run("detect", folder, "--csv", folder / "holes.csv", "--json", folder / "holes.json")
    assert tab().ask("labels")["states"] == {}


def test_untouched_cells_stay_as_typed(folder, tab):
    own = (
        '\ufeffLot 7\r\nImage; CX;cy;a;b;theta;Note;Gauge\r\nA.PNG;1,50;2,0;3;3;0;"two\r\nlines; ""x""";007\r\n'
        "\r\nb.png;4;5;6;6;0; =A1;-3,10\r\n"
    )
    (folder / "labels.csv").write_bytes(own.encode())
    page = tab()
    (key,) = page.ids("a.png")
    page.edit("a.png", alter={key: {"cx": 2.25}})
    assert (folder / "labels.csv").read_bytes().decode() == (
        "\ufeffLot 7\r\nImage; CX;cy;a;b;theta;Note;Gauge;reviewed;outline_id\r\n"
        f'A.PNG;2,25;2,0;3;3;0;"two\r\nlines; ""x""";007;1;{key}\r\n'
        "\r\nb.png;4;5;6;6;0; =A1;-3,10;1;\r\nc.png;;;;;;;;1;\r\n"
    )
    assert (folder / "labels.csv.original").read_bytes() == own.encode()
    before = page.labels("a.png")
    page.edit("a.png", remove=[key], reviewed=False, release=True)
    assert page.labels("a.png") is None
    page.edit("a.png", add=before["outlines"], reviewed=True)
    assert tab().labels("a.png") == before


def test_only_reviewed_images_count_and_a_class_is_no_formula(folder, tab):
    page = tab()
    page.edit("a.png", add=[HOLE], reviewed=True)
    page.edit("b.png", add=[HOLE])
    page.edit("c.png", reviewed=True)
    assert counts(folder) == {"a.png": 1, "c.png": 0}
    assert read_rows(folder / "labels.csv")[0]["label"] == "'=hole"
    assert read_set(folder)[0].ellipses.label[0] == "=hole"


def test_a_new_image_is_unreviewed_where_no_row_means_no_object(folder, tab, monkeypatch):
    (folder / "labels.csv").write_text(HEADER + "a.png,1,2,3,3,0\n")
    tab().ask("image", (folder / "a.png").read_bytes(), name="dropped.png")
    assert tab().ask("labels")["states"] == {"a.png": True, "b.png": True, "c.png": True}

    monkeypatch.setattr("ovalis.web.label_table._SAME_DELIVERY_SECONDS", 0)
    (folder / "labels.csv").write_text(HEADER + "a.png,1,2,3,3,0\n")
    assert tab().ask("labels")["states"]["dropped.png"]
    shutil.copy2(folder / "a.png", folder / "copied.png")
    assert "copied.png" not in tab().ask("labels")["states"]


def test_one_of_two_equal_rows_goes_and_a_full_disk_loses_nothing(folder, tab, monkeypatch):
    (folder / "labels.csv").write_text(own := HEADER + "a.png,1,2,3,3,0\n" * 2)
    page = tab()
    change = page.change("a.png", remove=page.ids("a.png")[:1])
    with monkeypatch.context() as full:
        full.setattr(
            "ovalis.io.files.os", Mock(fsync=Mock(side_effect=OSError(errno.ENOSPC, "Full")))
        )
        assert page.send("labels", change).status_code == 507
    assert [file.read_text() for file in folder.glob("*labels*")] == [own]
    for _ in range(2):
        page.ask("labels", change)
        assert counts(folder)["a.png"] == 1


def test_a_change_waits_for_its_own_picture(folder, tab):
    change = tab().change("a.png", add=[HOLE])
    (folder / "a.png").write_bytes((folder / "a.png").read_bytes() + b"\0")
    assert tab().send("labels", change).status_code == 409
    assert not (folder / "labels.csv").exists()


def test_a_bad_cell_is_named_and_the_file_is_left_alone(folder, tab):
    (folder / "labels.csv").write_text(own := HEADER + "a.png,1,2,3,3,0\nb.png,x,2,3,3,0\n")
    page = tab()
    assert len(page.folder["images"]) == 3
    assert "line 3: cx" in page.ask("labels", name="a.png")["problem"]
    assert page.send("labels", page.change("a.png", add=[HOLE])).status_code == 400
    assert (folder / "labels.csv").read_text() == own


def test_unreadable_labels_of_another_tool_are_passed_over_only_on_request(folder, tab):
    (folder / "annotations.xml").write_text("<annotations><image")
    page = tab()
    assert "annotations.xml" in page.ask("labels")["problem"]
    assert page.send("labels", page.change("a.png", add=[HOLE])).status_code == 400
    page.ask("labels/afresh", {})
    page.edit("a.png", add=[HOLE], reviewed=True)
    page.ask("labels/afresh", {})
    assert counts(folder) == {"a.png": 1}


def test_pictures_beside_a_folder_named_images(folder, tab, tmp_path):
    (folder / "images").mkdir()
    shutil.copy(folder / "a.png", folder / "images")
    page = tab()
    assert page.folder["images"] == ["a.png", "b.png", "c.png", "images/a.png"]
    page.edit("a.png", add=[HOLE], reviewed=True)
    page.edit("images/a.png", reviewed=True)
    assert {image.path: len(image.ellipses) for image in read_set(folder)} == {
        folder / "a.png": 1,
        folder / "images/a.png": 0,
    }
    write_set(read_set(folder), tmp_path / "export", "yolo")
    assert counts(tmp_path / "export") == {"a.png": 0, "beside/a.png": 1}
    (folder / "a.png").unlink()
    assert tab().labels("images/a.png")["outlines"] == []


def test_rows_of_a_folder_that_was_moved_away_stay_its_own(folder, tab):
    (folder / "tue").mkdir()
    (folder / "a.png").rename(folder / "tue/0.png")
    (folder / "labels.csv").write_text(HEADER + "mon/0.png,1,1,3,3,0\ntue/0.png,2,2,3,3,0\n")
    tab().edit("tue/0.png", add=[HOLE])
    saved = [(row["image"], row["cx"]) for row in read_rows(folder / "labels.csv") if row["cx"]]
    assert saved == [("mon/0.png", "1"), ("tue/0.png", "2"), ("tue/0.png", "40")]


def test_labels_are_not_read_or_written_through_a_link(folder, tab, tmp_path):
    (tmp_path / "elsewhere.csv").write_text(own := HEADER + "a.png,1,2,3,3,0\n")
    (folder / "truth.csv").symlink_to(tmp_path / "elsewhere.csv")
    page = tab()
    assert "outside the folder" in page.ask("labels")["problem"]
    (folder / "truth.csv").rename(folder / "labels.csv")
    assert page.send("labels", page.change("a.png", add=[HOLE])).status_code == 400
    assert (tmp_path / "elsewhere.csv").read_text() == own
