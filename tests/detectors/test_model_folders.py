import json
import shutil

import pytest

import ovalis
from ovalis.detectors.card import SHIPPED, shipped_models
from tests.pictures import THREE_HOLES, plate

MODELS = ["circles-svm", "knots", "knots-rcnn", "round"]


def test_shipped_models_are_small_and_say_where_they_come_from():
    assert shipped_models() == MODELS
    for name in MODELS:
        card = ovalis.load(name).card
        assert card.training_data and card.scores and name in card.command
        assert sum(file.stat().st_size for file in (SHIPPED / name).iterdir()) <= 8_000_000


def test_a_mistyped_name_lists_the_real_ones():
    with pytest.raises(ovalis.OvalisError, match=", ".join(MODELS)):
        ovalis.load("knot")


@pytest.mark.parametrize(
    ("model", "file"),
    [
        ("round", "model.json"),
        ("round", "network.onnx"),
        ("round", "patches.onnx"),
        ("round", "judge.npz"),
        ("knots-rcnn", "head.onnx"),
        ("circles-svm", "weights.npz"),
    ],
)
@pytest.mark.parametrize("length", [0, 100])
def test_a_damaged_file_is_named(tmp_path, model, file, length):
    folder = shutil.copytree(SHIPPED / model, tmp_path / "model")
    (folder / file).write_bytes((folder / file).read_bytes()[:length])
    with pytest.raises(ovalis.OvalisError, match=file):
        ovalis.load(folder)


@pytest.mark.parametrize(
    ("change", "message"),
    [
        ({"format_version": 3}, "newer Ovalis"),
        ({"threshold": 7}, "threshold"),
        ({"stages": [{"name": "polish"}]}, "no stage .polish."),
        ({"classes": ["a", "b"]}, "does not fit"),
        ({"treshold": 1}, "unknown key"),
    ],
)
def test_a_card_that_is_wrong(tmp_path, change, message):
    folder = shutil.copytree(SHIPPED / "round", tmp_path / "model")
    assert ovalis.detect(plate(THREE_HOLES), folder).count == 3
    (folder / "model.json").write_text(
        json.dumps(json.loads((folder / "model.json").read_text()) | change)
    )
    with pytest.raises(ovalis.OvalisError, match=message):
        ovalis.load(folder)
