"""Files that version 0.1.0 wrote must keep working.

That version made everything in `made/` from rendered pictures, so never write those files again.
`dense` is a tiny network and `svm` an SVM; `labels.csv` was saved by the page.
"""

import json
import shutil
import tomllib
from pathlib import Path

import numpy as np
import pytest

import ovalis
from ovalis.gauging.calibration import Calibration
from ovalis.inspection.spec import Spec
from ovalis.inspection.verdict import inspect
from ovalis.io.images import read_image
from ovalis.io.sets import read_set
from tests.pictures import make_set, read_rows

MADE = Path(__file__).with_name("made")
PART = MADE / "images/part.jpg"
SHAPE = ["cx", "cy", "a", "b", "theta"]


def numbers(path, names):
    return np.array([[float(row[name]) for name in names] for row in read_rows(path)])


def by_x(table):
    return table[np.argsort(table[:, 0])]


def assert_kept(written, read):
    """Every value that was written is there after reading, though more may have been added."""
    if isinstance(written, dict):
        for key, value in written.items():
            assert_kept(value, read[key])
    elif isinstance(written, list):
        for value, own in zip(written, read, strict=True):
            assert_kept(value, own)
    else:
        assert read == written


@pytest.mark.parametrize(("model", "pixels_off"), [("dense", 0.05), ("svm", 1.0)])
def test_a_model_opens_whole_and_detects(model, pixels_off):
    detector = ovalis.load(MADE / model)
    written = json.loads((MADE / model / "model.json").read_text())
    # A later format may state these in another way; the detection below shows that they hold.
    for key in ("format_version", "refine", "rims"):
        del written[key]
    assert_kept(written, detector.card.model_dump())
    found = detector(PART)
    assert found.label.tolist() == ["hole"] * 4
    assert by_x(found.params[:, :2]) == pytest.approx(
        by_x(numbers(MADE / "results.csv", SHAPE[:2])), abs=pixels_off
    )
    assert ("diameter_se" in found.columns) == (model == "dense")


@pytest.mark.parametrize(("model", "options"), [("dense", ["--steps", 2]), ("svm", [])])
def test_training_goes_on_from_a_model(run, tmp_path, model, options):
    labels = make_set(tmp_path / "parts") / "labels.csv"
    labels.write_text(labels.read_text().replace("pin", "hole"))
    done = run("train", "parts", "--from", MADE / model, "--out", "again", *options)
    assert done.status == 0, done
    # Two steps from random weights would find nothing.
    assert ovalis.detect(tmp_path / "parts/images/3.png", tmp_path / "again").count == 16


def test_a_calibration_opens_whole_and_measures_the_same(find_round):
    calibration = Calibration.load(MADE / "camera.json")
    assert_kept(json.loads((MADE / "camera.json").read_text()), calibration.model_dump())
    found, names = find_round(PART, scale=calibration), ["x_mm", "y_mm", "diameter_mm"]
    measured = np.column_stack([found.columns[name] for name in names])
    written = numbers(MADE / "results.csv", names)
    gaps = np.abs(measured[:, None] - written).max(axis=2)
    assert len(found) == 4 and gaps.min(axis=0).max() < 0.01


def test_a_spec_opens_whole_and_inspects(find_round):
    spec = Spec.load(MADE / "part.toml")
    written = tomllib.loads((MADE / "part.toml").read_text())
    assert_kept(written | {"calibration": str(MADE / "camera.json")}, spec.model_dump())
    assert inspect(PART, spec, find_round).passed
    plugged = read_image(PART).copy()
    plugged[60:100, 80:120] = plugged[60:100, 130:170]
    assert [fault.kind for fault in inspect(plugged, spec, find_round).faults] == ["missing"]


@pytest.mark.parametrize("name", ["results.csv", "results.json"])
def test_results_open_as_labels(tmp_path, name):
    shutil.copy(MADE / name, tmp_path)
    shutil.copy(PART, tmp_path)
    (image,) = read_set(tmp_path / name)
    assert image.ellipses.params == pytest.approx(numbers(MADE / "results.csv", SHAPE))
    assert image.ellipses.score == pytest.approx(numbers(MADE / "results.csv", ["score"])[:, 0])
    assert image.ellipses.label.tolist() == ["round"] * 4


def test_labels_open_whole():
    (image,) = read_set(MADE)
    assert image.ellipses.params == pytest.approx(numbers(MADE / "labels.csv", SHAPE))
    assert image.ellipses.label.tolist() == ["bolt", "bolt", "bore", "bolt"]
    assert image.ellipses.columns["ignore"].tolist() == [False, False, False, True]
