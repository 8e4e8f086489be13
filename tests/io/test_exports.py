"""Whole sets as other tools export them, and labels that must stay on their image."""

import base64
import json
import shutil
import zipfile

import cv2
import numpy as np
import pytest

from ovalis import OvalisError
from ovalis.io.convert import write_set
from ovalis.io.images import encode_image, write_image
from ovalis.io.sets import read_set
from ovalis.io.splits import for_training
from ovalis.options import parse_mm_per_px
from tests.pictures import discs, plate

HOLE = (100, 70, 20)
PICTURE = plate([HOLE])
MASK = (discs([HOLE], ground=0, fill=1, blur=0.01) > 0.5).astype(np.uint8)
RUNS = np.diff(np.flatnonzero(np.diff(MASK.T.ravel(), prepend=0, append=2)), prepend=0).tolist()
BOX = "0 0.5025 0.440625 0.2 0.25"
HEADER = "image,cx,cy,a,b,theta\n"
RIM = [[100.5 + 20 * np.cos(t), 70.5 + 20 * np.sin(t)] for t in np.arange(81) * np.pi / 40]
POLYGON = "0 " + " ".join(map(str, (np.array(RIM[:-1]) / (200, 160)).ravel()))


def coco(name="a.png", *drawn):
    drawn = drawn or [{"bbox": [80.5, 50.5, 40, 40]}]
    return {
        "images": [{"id": 1, "file_name": name, "width": 200, "height": 160}],
        "annotations": [{"image_id": 1, "category_id": 1} | entry for entry in drawn],
    }


def cvat(*images):
    ellipse = '<ellipse cx="100.5" cy="70.5" rx="20" ry="20"/>'
    entries = [f'<image {names} width="200" height="160">{ellipse}</image>' for names in images]
    return f"<annotations>{''.join(entries)}</annotations>"


def voc(name, more=""):
    box = "<xmin>80.5</xmin><ymin>50.5</ymin><xmax>120.5</xmax><ymax>90.5</ymax>"
    return (
        f"<annotation><filename>{name}</filename><size><width>200</width><height>160</height>"
        f"</size><object><name>hole</name>{more}<bndbox>{box}</bndbox></object></annotation>"
    )


def studio(**data):
    value = {"x": 50.25, "y": 44.0625, "radiusX": 10, "radiusY": 12.5}
    result = {"type": "ellipse", "original_width": 200, "original_height": 160, "value": value}
    return {"data": data, "annotations": [{"result": [result]}]}


def labelme(*shapes):
    return {"imagePath": "a.png", "shapes": [{"label": "hole"} | shape for shape in shapes]}


def make(folder, files):
    """None stands for the picture."""
    for name, content in files.items():
        (folder / name).parent.mkdir(parents=True, exist_ok=True)
        if content is None or isinstance(content, np.ndarray):
            write_image(folder / name, PICTURE if content is None else content)
        else:
            (folder / name).write_text(content if isinstance(content, str) else json.dumps(content))
    return folder


RUN_MASK = {"iscrowd": 1, "segmentation": {"size": [160, 200], "counts": RUNS}}
PATCH = base64.b64encode(encode_image(MASK[45:96, 75:126], ".png")).decode()
SINGLE = {
    "cvat as coco": {
        "images/default/a.png": None,
        "annotations/instances_default.json": coco("a.png", RUN_MASK | {"attributes": {}}),
    },
    "video frames": {"images/frame_01.PNG": None, "a.xml": cvat('name="frame_01"')},
    "voc": {"JPEGImages/a.jpg": None, "Annotations/a.xml": voc("a.jpg")},
    "voc renamed": {"new.jpg": None, "old.jpg": None, "new.xml": voc("old.jpg")},
    "studio upload": {
        "images/day 1/plate (1).png": None,
        "s.json": [studio(batch=5, note="x", photo="/data/upload/1/9f3b21aa-plate_1.png")],
    },
    "labelme halves": {
        "a.png": None,
        "a.json": labelme({"points": RIM[:41], "group_id": 0}, {"points": RIM[40:], "group_id": 0}),
    },
    "labelme mask": {
        "a.png": None,
        "a.json": labelme({"shape_type": "mask", "points": [[75, 45], [125, 95]], "mask": PATCH}),
    },
    "yolo score": {"a.png": None, "a.txt": f"{BOX} 0.9"},
    "yolo track": {"a.png": None, "a.txt": f"{BOX} 17"},
    "yolo score and track": {"a.png": None, "a.txt": f"{BOX} 0.9 1"},
    "yolo tracked polygon": {"a.png": None, "a.txt": f"{POLYGON} 0.9 2"},
    "yolo pose": {"a.png": None, "a.txt": f"{BOX} 0.5 0.4 2 0 0 0"},
    "yolo flat pose": {
        "a.png": None,
        "a.txt": f"{BOX} 0.5 0.4 0.1 0.2",
        "data.yaml": "names: [hole]\nkpt_shape: [2, 2]",
    },
    **{
        f"mask blurred by {blur}": {
            "images/a.png": None,
            "masks/a.png": plate([HOLE], ground=0, fill=peak, blur=blur, noise=0),
        }
        for blur, peak in ((0.01, 255), (0.8, 100), (2, 255))
    },
}


@pytest.mark.parametrize("kind", SINGLE)
def test_an_export_gives_its_one_hole(tmp_path, kind):
    (image,) = read_set(make(tmp_path, SINGLE[kind]))
    assert image.ellipses.params[:, :4] == pytest.approx(np.array([[*HOLE, 20]]), abs=0.15)
    assert not image.ellipses.columns["ignore"].any() and image.name != "old.jpg"


@pytest.mark.parametrize(
    "labels",
    [
        {"c.json": coco("a.png", RUN_MASK, {"bbox": [1, 1, 5, 5]})},
        {"a.xml": voc("a.png", "<difficult>1</difficult>")},
        {"a.json": labelme({"points": RIM, "label": "__ignore__"})},
    ],
)
def test_what_a_tool_sets_aside_is_ignored(tmp_path, labels):
    assert read_set(make(tmp_path, {"a.png": None} | labels))[0].ellipses.columns["ignore"][0]


def test_touching_instances_and_black_ink_are_hard_masks(tmp_path):
    cells = np.kron(np.arange(1, 401).reshape(20, 20), np.ones((3, 3))).astype(np.uint16)
    make(tmp_path, {"images/a.png": None, "images/b.png": None, "masks/a.png": cells})
    cv2.imwrite(str(tmp_path / "masks/b.png"), np.dstack([0 * MASK] * 3 + [255 * MASK]))
    touching, inked = read_set(tmp_path)
    assert len(touching.ellipses) == 400
    assert inked.ellipses.diameter == pytest.approx([40], abs=0.2)


def yolo(pattern, *splits):
    images = {pattern.format(split, "images") + "/a.png": None for split in splits}
    return images | {pattern.format(split, "labels") + "/a.txt": BOX for split in splits}


NAMES = "names: [hole]\n"
TWO_SPLITS = {
    "roboflow yolo": yolo("{}/{}", "train", "valid")
    | {"data.yaml": NAMES + "train: ../train/images\nval: ../valid/images\ntest: ../test/images"},
    "yolo without yaml": yolo("{1}/{0}", "train", "val") | {"images/test/unlabelled.png": None},
    "another machine's paths": yolo("{}/{}", "mon", "tue")
    | {"data.yaml": NAMES + "path: /content/x\ntrain: [/content/x/mon/images]\nval: tue/images"},
    "lists": yolo("{1}/{0}", "x", "y")
    | {"t.txt": "data/images/x/a.png\n", "v.txt": "./images/y/a.png"}
    | {"data.yaml": NAMES + "train: t.txt\nval: v.txt"},
    "roboflow coco": {f"{split}/a.png": None for split in ("train", "valid", "test")}
    | {f"{split}/_annotations.coco.json": coco() for split in ("train", "valid")},
    "coco": {f"{split}2017/a.png": None for split in ("train", "val")}
    | {f"annotations/instances_{split}2017.json": coco() for split in ("train", "val")},
    "cvat project": {"images/Train/a.png": None, "images/Validation/a.png": None}
    | {"a.xml": cvat('name="a.png" subset="Train"', 'name="a.png" subset="Validation"')},
    "voc": {f"JPEGImages/{name}.png": None for name in "ab"}
    | {f"Annotations/{name}.xml": voc(f"{name}.png") for name in "ab"}
    | {"ImageSets/Main/train.txt": "a\n", "ImageSets/Main/val.txt": "b\n"},
}


@pytest.mark.parametrize("kind", TWO_SPLITS)
def test_splits_are_read_as_given(tmp_path, kind):
    folder = make(tmp_path / "set", TWO_SPLITS[kind])
    archive = shutil.make_archive(str(tmp_path / "export"), "zip", tmp_path, "set")
    for path in (folder, archive, *folder.glob("data.yaml")):
        images = read_set(path)
        assert [(i.split, len(i.ellipses)) for i in images] == [("train", 1), ("validation", 1)]
        assert for_training(images) == ([images[0]], [images[1]])
    write_set(images, tmp_path / "out", "yolo")
    assert [image.ellipses.diameter.round().tolist() for image in read_set(tmp_path / "out")] == [
        [40],
        [40],
    ]


def test_evaluate_takes_the_validation_split_and_says_so(run, tmp_path):
    make(tmp_path, TWO_SPLITS["roboflow yolo"] | {"train/images/a.png": plate([])})
    done = run("evaluate", "data.yaml", "--json", "scores.json")
    assert "validation split" in done.err
    assert json.loads((tmp_path / "scores.json").read_text())["recall"] == 1


def test_an_archive_that_is_too_large_or_damaged_is_refused(tmp_path, monkeypatch):
    monkeypatch.setattr("ovalis.io.archives.MAX_UNPACKED_BYTES", 1000)
    with zipfile.ZipFile(path := tmp_path / "set.zip", "w", zipfile.ZIP_DEFLATED) as archive:
        archive.writestr("a.png", bytes(2000))
    with pytest.raises(OvalisError, match="Unpack it first"):
        read_set(path)
    path.write_bytes(path.read_bytes()[:40])
    with pytest.raises(OvalisError, match="cannot be unpacked"):
        read_set(path)


def test_via_3_is_named(tmp_path):
    make(tmp_path, {"a.png": None, "p.json": {"project": {}, "file": {}, "metadata": {}}})
    with pytest.raises(OvalisError, match="VIA 3"):
        read_set(tmp_path)


@pytest.mark.parametrize(
    ("present", "named"),
    [
        (["tue/0.png"], ["mon/0.png", "tue/0.png"]),
        (["tue/0.png"], ["mon/0.png"]),
        (["tue/0.png"], ["0.png", "tue/0.png"]),
        (["0.png"], ["mon/0.png", "tue/0.png"]),
        (["0.png", "tue/1.png"], ["mon/0.png", "tue/1.png"]),
    ],
)
def test_labels_never_move_to_a_namesake(tmp_path, present, named):
    rows = "".join(f"{name},9,9,4,4,0\n" for name in named)
    make(tmp_path, dict.fromkeys(present) | {"labels.csv": HEADER + rows})
    with pytest.raises(OvalisError, match=f"no image '{named[0]}'"):
        read_set(tmp_path)


def test_unlabelled_images_stay_unlabelled_in_a_csv(tmp_path):
    empty = coco("b.png") | {"annotations": []}
    make(tmp_path, dict.fromkeys(["a.png", "b.png", "c.png"]) | {"1.json": coco(), "2.json": empty})
    write_set(
        read_set(tmp_path / "1.json") + read_set(tmp_path / "2.json"),
        tmp_path / "labels.csv",
        "csv",
    )
    assert [(i.name, len(i.ellipses)) for i in read_set(tmp_path)] == [("a.png", 1), ("b.png", 0)]


def test_degrees_and_decimal_commas_are_not_guessed_at(tmp_path):
    make(tmp_path, {"a.png": None, "labels.csv": HEADER + "a.png,9,9,4,2,0\na.png,9,9,4,2,30"})
    with pytest.raises(OvalisError, match=r"line 3: theta is 30, which looks like degrees"):
        read_set(tmp_path)
    with pytest.raises(OvalisError, match=r"1\.25, or 1\.0,25\.0"):
        parse_mm_per_px("1,25")
    assert parse_mm_per_px("1.0,25") == (1, 25)


def test_label_studio_gets_ids_and_values_in_its_ranges(tmp_path, caplog):
    rows = "a.png,205,70,30,20,0\na.png,100,80,95,30,1.5\na.png,-4,-4,300,200,1"
    make(tmp_path, {"a.png": None, "labels.csv": HEADER + rows})
    written = write_set(read_set(tmp_path), tmp_path / "out", "labelstudio")
    (task,) = json.loads(written.read_text())
    assert task["id"] == 1 and "visible parts" in caplog.text
    for value in (result["value"] for result in task["annotations"][0]["result"]):
        assert 0 <= value["x"] <= 100 and 0 <= value["y"] <= 100
        assert max(value["radiusX"], value["radiusY"]) <= 50
    assert read_set(written)[0].ellipses.params[1] == pytest.approx([100, 80, 95, 30, 1.5])
