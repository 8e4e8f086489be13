import json
from collections import Counter

import cv2
import pytest

from ovalis.io.images import read_image, write_image
from ovalis.io.sets import read_set
from tests.pictures import THREE_HOLES, plate, read_rows

COMMANDS = [
    "demo",
    "detect",
    "evaluate",
    "train",
    "convert",
    "align",
    "board",
    "match",
    "calibrate",
    "inspect",
    "serve",
]


@pytest.fixture
def photos(tmp_path):
    write_image(tmp_path / "photos/a/x.png", plate(THREE_HOLES))
    write_image(tmp_path / "photos/b/x.png", plate(THREE_HOLES[:1]))
    write_image(tmp_path / "photos/blank.jpg", plate([]))
    return tmp_path / "photos"


def test_a_folder_with_a_broken_file(run, photos, tmp_path):
    (photos / "a/broken.png").write_text("not an image")
    done = run("detect", photos, "--csv", "out.csv", "--json", "out.json", "--draw", "out")
    assert done.status == 2 and "broken.png is not a readable image" in done.err
    assert done.out.splitlines() == [
        "blank.jpg: 0 objects",
        "a/x.png: 3 objects: 2 x 24.0 px, 1 x 40.0 px",
        "b/x.png: 1 object: 1 x 24.0 px",
        "Total: 4 objects in 3 images",
    ]
    rows, images = (
        read_rows(tmp_path / "out.csv"),
        json.loads((tmp_path / "out.json").read_text())["images"],
    )
    assert list(rows[0])[:8] == ["image", "cx", "cy", "a", "b", "theta", "score", "label"]
    assert [float(row["cx"]) for row in rows] == [
        e["cx"] for image in images for e in image["ellipses"]
    ]
    assert len(images) == len(list((tmp_path / "out").rglob("*.jpg"))) == 3
    assert [len(image.ellipses) for image in read_set(tmp_path / "out.json", photos)] == [3, 1, 0]


def test_the_summary_has_a_row_for_every_image(run, photos, tmp_path):
    (photos / "a/broken.png").write_text("not an image")
    write_image(photos / "washer.png", plate([(90, 80, 40), (90, 80, 18)], fill=[40, 200]))
    assert run("detect", photos, "--summary", "s.csv", "--mm-per-px", 0.5).status == 2
    rows = {row["image"]: row for row in read_rows(tmp_path / "s.csv")}
    assert [(name, row["count"]) for name, row in rows.items()] == [
        ("blank.jpg", "0"),
        ("washer.png", "1"),
        ("a/broken.png", ""),
        ("a/x.png", "3"),
        ("b/x.png", "1"),
    ]
    names = [
        f"{column}_{s}" for column in ("diameter", "diameter_mm") for s in ("median", "min", "max")
    ]
    assert list(rows["a/x.png"]) == ["image", "count", *names, "error"]
    sizes = [float(rows["a/x.png"][name]) for name in names]
    assert sizes == pytest.approx([24, 24, 40, 12, 12, 20], abs=0.1)
    assert float(rows["washer.png"]["diameter_min"]) == pytest.approx(80, abs=0.2)
    assert rows["blank.jpg"]["diameter_median"] == rows["blank.jpg"]["error"] == ""
    assert "not a readable image" in rows["a/broken.png"]["error"]


def test_the_summary_counts_each_class(run, board, tmp_path):
    write_image(tmp_path / "face.png", board[1][0][0])
    run("detect", "face.png", "--model", "knots", "--summary", "s.csv", "--csv", "rows.csv")
    (row,) = read_rows(tmp_path / "s.csv")
    counts = Counter({name[6:]: int(row[name]) for name in row if name.startswith("count_")})
    assert counts == Counter(knot["label"] for knot in read_rows(tmp_path / "rows.csv"))
    assert counts.total() == int(row["count"]) > 0


def test_files_of_one_name_stay_apart(run, photos, tmp_path):
    assert run("detect", photos / "a/x.png", photos / "b/x.png", "--csv", "out.csv").status == 0
    assert [row["image"] for row in read_rows(tmp_path / "out.csv")] == ["a/x.png"] * 3 + [
        "b/x.png"
    ]


def test_pages_are_images(run, tmp_path):
    cv2.imwritemulti(
        str(tmp_path / "stack.tif"), [plate(THREE_HOLES), plate([]), plate(THREE_HOLES[:1])]
    )
    assert run("detect", "stack.tif", "--csv", "labels.csv").status == 0
    assert [(image.name, len(image.ellipses)) for image in read_set(tmp_path)] == [
        ("stack.tif#1", 3),
        ("stack.tif#2", 0),
        ("stack.tif#3", 1),
    ]


def test_outputs_never_overwrite_inputs_or_labels(run, photos):
    before = (photos / "a/x.png").read_bytes()
    (photos / "labels.csv").write_text("mine")
    for option, path in (
        ("--csv", "a/x.png"),
        ("--json", "blank.jpg"),
        ("--csv", "labels.csv"),
        ("--summary", "labels.csv"),
    ):
        assert run("detect", photos, option, photos / path).status == 2
    assert run("detect", photos, "--csv", photos / "labels.csv", "--resume").status == 2
    first, second = (run("detect", photos, "--draw", photos) for _ in range(2))
    assert first.out == second.out
    assert (photos / "a/x.png").read_bytes() == before and (
        photos / "labels.csv"
    ).read_text() == "mine"


@pytest.mark.parametrize(
    ("words", "message"),
    [
        ("--model rund", "knots, knots-rcnn, round"),
        ("--threshold 25", "0 to 1"),
        ("--diameter 20-60", "MIN:MAX"),
        ("--mm-per-px 0,05", "decimal point"),
        ("--calibration none.json", "none.json"),
    ],
)
def test_a_mistake_loses_no_earlier_results(run, photos, tmp_path, words, message):
    (tmp_path / "out.csv").write_text("earlier")
    done = run("detect", photos, "--csv", "out.csv", *words.split())
    assert done.status == 2 and message in done.err
    assert (tmp_path / "out.csv").read_text() == "earlier"


def test_a_mistyped_path_loses_no_earlier_results(run, tmp_path):
    (tmp_path / "out.csv").write_text("earlier")
    assert "photoz" in run("detect", "photoz", "--csv", "out.csv").err
    assert (tmp_path / "out.csv").read_text() == "earlier"


def test_names_stay_text(run, tmp_path):
    write_image(tmp_path / "=cmd()\x1b[2J.png", plate(THREE_HOLES))
    assert "\x1b" not in run("detect", ".", "--csv", "labels.csv").out
    assert read_rows(tmp_path / "labels.csv")[0]["image"].startswith("'=")
    assert len(read_set(tmp_path)[0].ellipses) == 3


def test_the_demo_finds_what_it_rendered(run, tmp_path):
    done = run("demo")
    assert "46 objects: 33 x" in done.out and "10, seen as" in done.out
    assert read_image(tmp_path / "ovalis-demo/plate.png.overlay.jpg").shape[1] == 1200


@pytest.mark.parametrize("command", COMMANDS)
def test_help_has_an_example(run, command):
    assert f"Example: ovalis {command}" in run(command, "--help").out


def test_version(run):
    assert run("--version").out.startswith("ovalis 0.")
