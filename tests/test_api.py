"""What `import ovalis` promises."""

import csv
import io
import json
import pickle
import shutil
import subprocess
import sys
from types import ModuleType

import numpy as np
import pytest

import ovalis
from ovalis import Ellipses
from ovalis.detectors.card import SHIPPED
from ovalis.detectors.pipeline import STAGES
from ovalis.geometry.columns import COLUMNS
from ovalis.synthetic.plates import steel_plate
from ovalis.synthetic.scenes import render_scene
from tests.pictures import THREE_HOLES, plate

WASHER = plate([(60, 80, 30), (60, 80, 15), (150, 80, 12)], fill=[60, 200, 60])


def rows(found):
    return sorted(np.column_stack([found.params, found.score]).tolist())


@pytest.mark.parametrize("seed", range(6))
def test_threshold_and_size_range_only_filter(find_round, seed):
    image = render_scene(np.random.default_rng(seed), 320)[0]
    everything = find_round(image, threshold=0)
    for threshold in (0.15, 0.5, 0.8):
        assert rows(find_round(image, threshold=threshold)) == rows(
            everything[everything.score >= threshold]
        )
    usual = find_round(image)
    assert rows(find_round(image, diameter=(20, None))) == rows(usual[usual.diameter >= 20])
    assert rows(find_round(image, diameter=(None, 20))) == rows(usual[usual.diameter <= 20])


def test_a_new_stage_is_one_module_and_one_line(tmp_path, monkeypatch):
    module = ModuleType("left_half")
    module.open_stage = lambda folder, card, settings, threads: (
        lambda picture, found: found[found.cx < settings["share"] * picture.pixels.shape[1]]
    )
    monkeypatch.setitem(sys.modules, "left_half", module)
    monkeypatch.setitem(STAGES, "left", "left_half")
    folder = shutil.copytree(SHIPPED / "round", tmp_path / "model")
    card = json.loads((folder / "model.json").read_text())
    card["stages"].append({"name": "left", "settings": {"share": 0.5}})
    (folder / "model.json").write_text(json.dumps(card))
    assert ovalis.detect(WASHER, folder).cx == pytest.approx([60, 60], abs=0.1)


def test_results_have_the_declared_columns_in_order(find_round):
    columns = find_round(WASHER, scale=0.1).to_dict()
    assert list(columns) == [name for name in COLUMNS if name in columns]
    assert all(type(values[0].item()) is COLUMNS[name].type for name, values in columns.items())


def test_millimetres_follow_the_shapes(find_round):
    found = find_round(plate(THREE_HOLES), scale=0.1)
    grown = found.with_params(found.params * (1, 1, 1.05, 1.05, 1))
    assert grown.diameter_mm == pytest.approx(0.1 * grown.diameter)
    assert "residual" not in grown.columns
    larger = plate([(x, y, radius + 1) for x, y, radius in THREE_HOLES])
    assert ovalis.refine(larger, found).diameter_mm == pytest.approx([2.6, 4.2, 2.6], abs=0.01)
    halved = found.transform([[0.5, 0, 0], [0, 0.5, 0]])
    assert halved.diameter_mm == pytest.approx(found.diameter_mm)
    assert halved.diameter_se == pytest.approx(found.diameter_se / 2)
    with pytest.raises(AttributeError, match="scale="):
        find_round(WASHER).diameter_mm  # noqa: B018


def test_joined_results_count_every_object_once(find_round):
    three, two = find_round(plate(THREE_HOLES)), find_round(WASHER)
    assert Ellipses.concatenate([three, three]).count == 6
    assert Ellipses.concatenate([three, find_round(plate(THREE_HOLES))]).count == 6
    assert Ellipses.concatenate([two[two.diameter > 40], two[two.diameter <= 40]]).count == 2
    joined = Ellipses.concatenate([two[:1], three, two[1:]])
    assert joined.count == 5
    assert joined.size_class.tolist() == [3, 1, 2, 1, 3, 1]


def test_boxes_masks_and_csv(find_round, tmp_path):
    found = find_round(WASHER)
    assert found.to_boxes()[0] == pytest.approx([30, 50, 90, 110], abs=0.1)
    masks = found.to_masks()
    assert ((masks[0] & ~masks[1] | masks[2]) != (WASHER < 130)).mean() < 0.002
    assert found.to_label_image()[80, [5, 35, 60, 150]].tolist() == [0, 1, 2, 3]
    assert not Ellipses([(-50, 500, 9, 4, 1)]).to_masks((20, 30)).any()
    text = found.to_csv(tmp_path / "rows.csv", image="=a.png")
    assert (tmp_path / "rows.csv").read_bytes().decode() == text
    first = next(csv.DictReader(io.StringIO(text)))
    assert (first["image"], round(float(first["diameter"]))) == ("'=a.png", 60)


def test_bgr_frames(find_round):
    image = steel_plate(np.random.default_rng(2), 400, 300)[0] // np.array([1, 2, 3], np.uint8)
    found = find_round(image)
    assert len(found) and rows(find_round(image[..., ::-1], bgr=True)) == rows(found)
    drawn = ovalis.draw(image[..., ::-1], found, bgr=True)
    assert np.array_equal(drawn[..., ::-1], ovalis.draw(image, found))


@pytest.mark.parametrize(
    "shapes", [[(100, 80, 30, 30, 0)], Ellipses([(100, 80, 30, 30, 0)], label="x"), Ellipses()]
)
def test_draw_takes_any_ellipses(shapes):
    drawn = ovalis.draw(np.zeros((160, 200), np.uint8), shapes)
    assert drawn.shape == (160, 200, 3) and not drawn[80, 100].any()
    assert drawn[80, 130].any() == bool(len(shapes))


def test_detectors_and_results_pickle(find_round):
    found = pickle.loads(pickle.dumps(find_round))(WASHER, scale=0.1)
    assert pickle.loads(pickle.dumps(found)).to_csv() == find_round(WASHER, scale=0.1).to_csv()
    fixed = ovalis.load("knots").at_fixed_scale()
    assert pickle.loads(pickle.dumps(fixed)).card.scale.board_width is None


def test_importing_leaves_the_host_alone_and_needs_no_torch():
    script = """
import logging, os, sys
import cv2, numpy
def settings():
    names = {name: value for name, value in os.environ.items() if name.startswith("OPENCV")}
    return names, cv2.getNumThreads(), list(logging.root.handlers), logging.root.manager.disable
before = settings()
from ovalis import *
detect(numpy.zeros((50, 50), "uint8"))
assert settings() == before and "torch" not in sys.modules
assert callable(train) and callable(lumber.read_board)
"""
    subprocess.run([sys.executable, "-c", script], check=True)
