import json
import math

import cv2
import numpy as np
import pytest

from ovalis import Ellipses, OvalisError
from ovalis.io.convert import write_set
from ovalis.io.labels import formats
from ovalis.io.labels.format import Format
from ovalis.io.labels.formats import WRITABLE
from ovalis.io.labels.labelled import Annotation
from ovalis.io.results import to_csv
from ovalis.io.sets import read_set
from tests.pictures import discs, random_ellipses

OURS = (100, 70, 40, 20, math.pi / 6)
UPRIGHT = (100, 70, 36.056, 26.458, 0)  # the ellipse in its tight box
HEADER = "image,cx,cy,a,b,theta,label\n"
ROW = "a.png,100,70,40,20,0.5235988,knot\n"
VIA_SHAPE = {"name": "ellipse", "cx": 100.5, "cy": 70.5, "rx": 20, "ry": 40, "theta": 2.0944}
VIA_REGION = {"shape_attributes": VIA_SHAPE, "region_attributes": {"Type": "knot"}}
VIA_ENTRY = {
    "filename": "a.png",
    "size": 1,
    "regions": [VIA_REGION, {"shape_attributes": {"name": "point", "cx": 1, "cy": 1}}],
}
TURN = np.exp(1j * math.pi / 6)
CORNERS = [
    [z.real, z.imag]
    for z in np.array([-40 - 20j, 40 - 20j, 40 + 20j, -40 + 20j]) * TURN + 100.5 + 70.5j
]
POLYGON = [
    [z.real, z.imag]
    for t in np.arange(200) * np.pi / 100
    for z in [(40 * np.cos(t) + 20j * np.sin(t)) * TURN + 100.5 + 70.5j]
]
MASK = discs([OURS], ground=0, fill=1, blur=0.01) > 0.5


def studio(kind, **value):
    result = {
        "type": kind,
        "original_width": 200,
        "original_height": 160,
        "value": value | {kind: ["knot"]},
    }
    return [
        {"data": {"image": "/data/upload/3/1a2b3c4d-a.png"}, "annotations": [{"result": [result]}]}
    ]


def coco(**annotation):
    return {
        "images": [{"id": 4, "file_name": "a.png", "width": 200, "height": 160}],
        "categories": [{"id": 2, "name": "knot"}],
        "annotations": [{"image_id": 4, "category_id": 2} | annotation],
    }


def cvat(shape):
    return f'<annotations><image id="0" name="job/a.png" width="200" height="160">{shape}</image></annotations>'


def labelme(kind, points):
    return {
        "imagePath": "..\\images\\a.png",
        "shapes": [{"label": "knot", "shape_type": kind, "points": points}],
    }


def runs(flat):
    return np.diff(np.flatnonzero(np.diff(flat, prepend=0, append=2)), prepend=0).tolist()


def shares(points):
    return " ".join(map(str, (np.array(points) / (200, 160)).ravel()))


EXPORTS = {
    "native": ("labels.csv", HEADER + ROW, OURS),
    "via export": ("via.json", {"a.png1": VIA_ENTRY}, OURS),
    "via project": (
        "p.json",
        {"_via_settings": {}, "_via_img_metadata": {"a.png1": VIA_ENTRY}},
        OURS,
    ),
    "via 1": ("via.json", {"a.png1": VIA_ENTRY | {"regions": {"0": VIA_REGION}}}, OURS),
    "via 1 csv": (
        "via.csv",
        "#filename,file_size,file_attributes,region_count,region_id,region_shape_attributes,region_attributes\n"
        'a.png,1,"{}",1,0,"{""name"":""ellipse"",""cx"":100.5,""cy"":70.5,""rx"":40,""ry"":20}","{""name"":""knot""}"',
        (100, 70, 40, 20, 0),
    ),
    "cvat ellipse": (
        "a.xml",
        cvat('<ellipse label="knot" cx="100.5" cy="70.5" rx="40" ry="20" rotation="30"/>'),
        OURS,
    ),
    "cvat box": (
        "a.xml",
        cvat('<box label="knot" xtl="60.5" ytl="50.5" xbr="140.5" ybr="90.5" rotation="30"/>'),
        OURS,
    ),
    "cvat mask": (
        "a.xml",
        cvat(
            f'<mask label="knot" left="0" top="0" width="200" height="160" '
            f'rle="{str(runs(MASK.ravel()))[1:-1]}"/>'
        ),
        OURS,
    ),
    "studio ellipse": (
        "s.json",
        studio("ellipselabels", x=50.25, y=44.0625, radiusX=20, radiusY=12.5, rotation=30),
        OURS,
    ),
    "studio box": (
        "s.json",
        studio(
            "rectanglelabels",
            x=CORNERS[0][0] / 2,
            y=CORNERS[0][1] / 1.6,
            width=40,
            height=25,
            rotation=30,
        ),
        OURS,
    ),
    "labelme circle": (
        "a.json",
        labelme("circle", [[100.5, 70.5], [112.5, 86.5]]),
        (100, 70, 20, 20, 0),
    ),
    "labelme polygon": ("a.json", labelme("polygon", POLYGON), OURS),
    "coco box": ("c.json", coco(bbox=[64.444, 44.042, 72.111, 52.915]), UPRIGHT),
    "coco polygon": ("c.json", coco(segmentation=[np.ravel(POLYGON).tolist()]), OURS),
    "coco runs": (
        "c.json",
        coco(segmentation={"size": [160, 200], "counts": runs(MASK.T.ravel())}),
        OURS,
    ),
    "yolo box": ("labels/a.txt", "0 0.5025 0.440625 0.360555 0.330719\n\n", UPRIGHT),
    "yolo oriented": ("labels/a.txt", f"0 {shares(CORNERS)}", OURS),
    "yolo polygon": ("labels/a.txt", f"0 {shares(POLYGON)}", OURS),
}


@pytest.fixture
def folder(tmp_path):
    home = tmp_path / "set"
    for part in ("images", "labels"):
        (home / part).mkdir(parents=True)
    cv2.imwrite(str(home / "images/a.png"), np.zeros((160, 200), np.uint8))
    (home / "data.yaml").write_text("names:\n  0: knot\n")
    return home


def as_text(content):
    return content if isinstance(content, str) else json.dumps(content)


@pytest.mark.parametrize("kind", EXPORTS)
def test_each_tools_export(folder, kind):
    name, content, expected = EXPORTS[kind]
    (folder / name).write_text(as_text(content))
    (image,) = read_set(folder)
    assert image.ellipses.params[0] == pytest.approx(
        expected, abs=0.12 if kind in ("cvat mask", "coco runs") else 0.01
    )
    assert image.ellipses.label.tolist() == ["knot"]


def test_a_new_format_needs_only_its_row_in_the_table(folder, tmp_path, monkeypatch):
    def read(source):
        image = Annotation("a.png", str(source.path))
        image.add(source.json["oval"], "knot", image.where)
        return [image]

    def write(images):
        return {"oval.json": json.dumps({"oval": OURS})}

    oval = Format("oval", lambda source: source.has_keys("oval"), read, write)
    monkeypatch.setattr(formats, "FORMATS", (*formats.FORMATS, oval))
    (folder / "labels.csv").write_text(HEADER + ROW)
    assert write_set(read_set(folder), tmp_path / "out", "oval").name == "oval.json"
    assert read_set(tmp_path / "out")[0].ellipses.params[0] == pytest.approx(OURS)


def test_labelme_files_together_are_one_set(folder):
    cv2.imwrite(str(folder / "images/b.png"), np.zeros((9, 9), np.uint8))
    for name in "ab":
        document = labelme("circle", [[4, 4], [4, 6]]) | {"imagePath": f"{name}.png"}
        (folder / f"{name}.json").write_text(json.dumps(document))
    assert [image.name for image in read_set(folder)] == ["a.png", "b.png"]


def test_packed_coco_runs(folder):
    # From pycocotools: a block of rows 30 to 49 and columns 10 to 17.
    (folder / "c.json").write_text(
        json.dumps(coco(segmentation={"size": [160, 200], "counts": "nb1d0\\40000000000000R]l0"}))
    )
    assert read_set(folder)[0].ellipses.params[0, :4] == pytest.approx(
        (13.5, 39.5, 20 / 3**0.5, 8 / 3**0.5)
    )


def test_masks_give_an_ellipse_for_each_region(folder):
    (folder / "masks").mkdir()
    mask = MASK.astype(np.uint8)
    mask[5:15, 5:15] = 1
    cv2.imwrite(str(folder / "masks/a.png"), mask)
    assert read_set(folder)[0].ellipses.params == pytest.approx(
        np.array([(9.5, 9.5, 5.77, 5.77, 0), OURS]), abs=0.12
    )


@pytest.mark.parametrize("to", WRITABLE)
def test_round_trip(folder, tmp_path, rng, to):
    cv2.imwrite(str(folder / "images/=empty & <odd>.png"), np.zeros((30, 20), np.uint8))
    labels = rng.choice(["=SUM(A1)", "'quoted", 'é, "x"', "-5"], 60)
    given = Ellipses(random_ellipses(rng, 60, 150), label=labels)
    (folder / "labels.csv").write_text(to_csv([("a.png", given)]), encoding="utf-8", newline="")
    write_set(read_set(folder), tmp_path / "out", to)
    empty, back = read_set(tmp_path / "out")
    assert (empty.name, len(empty.ellipses)) == ("=empty & <odd>.png", 0)
    assert back.ellipses.params == pytest.approx(given.params, abs=0.01)
    assert back.ellipses.label.tolist() == labels.tolist()
    with pytest.raises(OvalisError, match="exists already"):
        write_set(read_set(folder), tmp_path / "out", to)


@pytest.mark.parametrize(
    "text",
    [
        (HEADER + ROW).replace(",", ";").replace("0.5", "0,5"),
        (HEADER + ROW).replace(",", "\t"),
        "\ufeff" + HEADER.upper() + ROW.replace("a.png", "A.PNG"),
        "Labels, week 3\n\n" + HEADER + ",,,,,,\n" + ROW + "\n\n",
        (HEADER + ROW).replace("\n", "\r").replace(",", " , "),
        HEADER + ROW.replace("a.png", "C:\\photos\\a.png"),
    ],
)
def test_tables_as_people_save_them(folder, text):
    (folder / "Labels.CSV").write_text(text, encoding="utf-8", newline="")
    assert read_set(folder)[0].ellipses.params[0] == pytest.approx(OURS)


@pytest.mark.parametrize(
    ("row", "cause"),
    [
        ("a.png,1,1,0,2,0,x", "above 0"),
        ("a.png,1,1,abc,2,0,x", "a must be"),
        ('a.png,"1,234",1,2,2,0,x', "cx must be"),
        ("a.png,1,5,1,5,2,2,0,x", "9 cells"),
        ("a.png,1,1", "3 cells"),
        ("b.png,1,1,2,2,0,x", "no image"),
    ],
)
def test_a_bad_row_is_named(folder, row, cause):
    (folder / "labels.csv").write_text(HEADER + ROW + row)
    with pytest.raises(OvalisError, match=f"line 3: .*{cause}"):
        read_set(folder)


def test_only_reviewed_images_count(folder):
    for name in "bcd":
        cv2.imwrite(str(folder / f"images/{name}.png"), np.zeros((9, 9), np.uint8))
    (folder / "labels.csv").write_text(
        "image,cx,cy,a,b,theta,reviewed\na.png,1,1,2,2,0,1\nb.png,1,1,2,2,0,0\nc.png,,,,,,1\n"
    )
    assert [(image.name, len(image.ellipses)) for image in read_set(folder)] == [
        ("a.png", 1),
        ("c.png", 0),
    ]


def test_labels_drawn_at_another_size_are_refused(folder):
    (folder / "a.xml").write_text(cvat("").replace("200", "400"))
    with pytest.raises(OvalisError, match="labelled at 400x160"):
        read_set(folder)[0].read()


def test_two_label_files_are_ambiguous(folder):
    (folder / "a.xml").write_text(cvat(""))
    (folder / "c.json").write_text(json.dumps(coco(bbox=[1, 1, 5, 5])))
    with pytest.raises(OvalisError, match="several label files"):
        read_set(folder)
    assert len(read_set(folder / "c.json")[0].ellipses) == 1


@pytest.mark.parametrize(
    ("name", "text", "cause"),
    [
        ("deep.json", "[" * 200_000, "nested too deeply"),
        (
            "bomb.xml",
            '<!DOCTYPE a [<!ENTITY x "xx"><!ENTITY y "&x;&x;">]><annotations>&y;</annotations>',
            "entities",
        ),
        (
            "runs.json",
            json.dumps(coco(segmentation={"size": [10**6, 10**6], "counts": [0, 10**12]})),
            "do not fit",
        ),
    ],
)
def test_bombs_are_refused(folder, name, text, cause):
    (folder / name).write_text(text)
    with pytest.raises(OvalisError, match=cause):
        read_set(folder)


@pytest.mark.parametrize("kind", EXPORTS)
def test_any_damage_gives_sound_labels_or_a_message(folder, rng, kind):
    name, content, _ = EXPORTS[kind]
    text, junk, refused = (
        as_text(content),
        ["", "null", "-", "1e999", "[]", "{}", '"', ",", "NaN", "0", "\n", "\0"],
        0,
    )
    for _ in range(60):
        at = int(rng.integers(min(len(text), 420)))
        (folder / name).write_text(text[:at] + rng.choice(junk) + text[at + int(rng.integers(6)) :])
        try:
            assert all(np.isfinite(image.ellipses.params).all() for image in read_set(folder))
        except OvalisError as error:
            assert folder.name in str(error)
            refused += 1
    assert refused
