import json
import time

import numpy as np
import pytest
import torch

import ovalis
from ovalis.detectors.rcnn.proposals import RcnnSettings
from ovalis.io.sets import LabelledImage, read_set
from ovalis.training import recipes
from ovalis.training.augment import Augmentation, augment, crops
from ovalis.training.dense.trainer import train_dense
from ovalis.training.loop import fit
from ovalis.training.rcnn.network import TimmBackbone
from ovalis.training.rcnn.protocol import board_of, split_by_board
from ovalis.training.runs import Validation
from ovalis.training.samples import Sample
from ovalis.training.schedule import Schedule
from tests.pictures import discs, make_set


@pytest.fixture
def parts(tmp_path):
    return make_set(tmp_path / "parts", 5)


@pytest.fixture
def one_class(parts):
    (parts / "labels.csv").write_text((parts / "labels.csv").read_text().replace("pin", "Hole"))
    return parts


def test_labels_follow_the_pixels_through_augmentation(rng):
    shape = (100, 90, 22, 10, 0.5)
    image = Sample(
        np.dstack([discs([shape], size=(400, 400), ground=128, fill=0)] * 3).astype(np.uint8),
        np.array([shape], float),
        np.zeros(1, int),
    )
    how = Augmentation(
        stretch=(0.7, 2), exact_share=0.3, colour=0, object_share=1, label_visible_part=True
    )
    for _ in range(40):
        crop = augment(image, how, rng)
        assert crop.params[0, :2] == pytest.approx(
            np.argwhere(crop.pixels[..., 0] < 64).mean(axis=0)[::-1], abs=0.5
        )


def test_eight_easy_images_are_overfitted(tmp_path):
    images = read_set(make_set(tmp_path / "set", 8))
    source = crops(
        [Sample.from_labelled(image, ["x"]) for image in images],
        Augmentation(size=96, exact_share=1, colour=0),
    )
    card = recipes.ROUND_CARD.model_copy(update={"stages": []})
    scores = train_dense(
        card, source, Schedule(steps=250, batch=4), [Validation(images)], tmp_path
    ).scores
    assert scores["f1"] > 0.97 and scores["iou_of_hits"] > 0.85


class Toy(torch.nn.Module):
    def __init__(self, fail_at=None):
        super().__init__()
        torch.manual_seed(0)
        self.layer, self.calls, self.fail_at = torch.nn.Conv2d(1, 2, 3, bias=False), 0, fail_at

    def forward(self, samples):
        self.calls += 1
        loss = (self.layer(torch.tensor(np.array(samples))).float() - 1).square().mean()
        return {"toy": loss * (np.nan if self.calls == self.fail_at else 1)}


def noise(rng):
    return rng.normal(1, 1, (1, 5, 5)).astype(np.float32)


def test_divergence_stops_and_resuming_ends_where_an_unbroken_run_does(tmp_path, monkeypatch):
    monkeypatch.setattr("ovalis.training.loop._CHECKPOINT_SECONDS", 0)
    schedule, checkpoint = Schedule(steps=30, batch=2), tmp_path / "checkpoint.pt"
    with pytest.raises(ovalis.OvalisError, match=r"diverged at step 11.*last good checkpoint"):
        fit(Toy(fail_at=12), noise, schedule, checkpoint)
    resumed = fit(toy := Toy(), noise, schedule, checkpoint)
    assert toy.calls == 20
    assert torch.equal(resumed.layer.weight, fit(Toy(), noise, schedule).layer.weight)


def test_teaching_new_classes(run, parts, tmp_path):
    done = run("train", parts, "--from", "round", "--steps", 150, "--out", "mine")
    assert done.status == 0 and "before and after" in done.out
    card = json.loads((tmp_path / "mine/model.json").read_text())
    assert card["classes"] == ["hole", "pin"] and str(tmp_path) not in json.dumps(card)
    assert run("evaluate", parts, "--model", "mine", "--json", "scores.json").status == 0
    scores = json.loads((tmp_path / "scores.json").read_text())
    assert scores["f1"] > 0.97 and scores["class_accuracy"] > 0.95
    assert "already holds a model" in run("train", parts, "--out", "mine").err


def test_minutes_bound_the_steps(monkeypatch):
    clock = iter(range(10_000))
    monkeypatch.setattr(time, "monotonic", lambda: next(clock))
    fit(toy := Toy(), noise, Schedule(minutes=1, batch=1))
    assert 50 < toy.calls <= 60


def test_bad_labels_are_named_before_training(run, parts, tmp_path):
    with (parts / "labels.csv").open("a") as file:
        file.write("0.png,900,900,5,5,0,pin\n1.png,0.5,0.5,0.1,0.1,0,pin\n")
    done = run("train", parts, "--from", "round", "--out", "mine")
    assert (
        done.status == 2
        and "line 82: the ellipse lies outside" in done.err
        and "line 83" in done.err
    )
    assert not (tmp_path / "mine").exists()


def test_the_svm_trains_on_a_users_set(run, one_class, tmp_path):
    assert run("train", one_class, "--method", "svm", "--out", "svm").status == 0
    assert ovalis.load(tmp_path / "svm").card.scores["f1"] > 0.9


def test_the_two_stage_detector_trains(run, parts, tmp_path):
    options = [
        "--method",
        "rcnn",
        "--from",
        "knots-rcnn",
        "--loss",
        "kl",
        "--pooling",
        "oriented",
        "--steps",
        "120",
    ]
    assert run("train", parts, "--out", "two", *options).status == 0
    card = ovalis.load(tmp_path / "two").card
    assert RcnnSettings(**card.settings) == RcnnSettings(loss="kl", pooling="oriented")
    assert card.scores["f1"] > 0.8


def test_the_papers_protocol_runs_whole(run, one_class, tmp_path):
    lines = (one_class / "labels.csv").read_text().splitlines()
    for number in range(5):
        (one_class / f"images/{number}.png").rename(one_class / f"images/board{number}_a.png")
    (one_class / "labels.csv").write_text(
        "\n".join([lines[0], *(f"board{line[0]}_a{line[1:]}" for line in lines[6::16])])
    )
    options = [
        "--method",
        "rcnn",
        "--proposals",
        "rpn",
        "--loss",
        "l2",
        "--paper-protocol",
        "--epochs",
        "2",
    ]
    assert run("train", one_class, "--out", "paper", *options).status == 0
    assert "test f1" in ovalis.load(tmp_path / "paper").card.scores
    assert sorted(file.name for file in (tmp_path / "paper").iterdir()) == [
        "head.onnx",
        "model.json",
        "network.onnx",
        "weights.npz",
    ]


def test_no_board_is_in_two_parts_of_the_split(rng):
    images = [
        LabelledImage(f"b{board}_face{face}.png", None, None)
        for board in range(50)
        for face in range(4)
    ]
    boards = [{board_of(image.name) for image in part} for part in split_by_board(images, rng)]
    assert list(map(len, boards)) == [35, 5, 10] and len(set.union(*boards)) == 50


@pytest.mark.parametrize(("name", "channels"), [("vgg16.tv_in1k", 512), ("resnet18", 384)])
def test_named_backbones_give_stride_8(name, channels):
    assert TimmBackbone(name, pretrained=False)(torch.zeros(1, 3, 64, 96))[0].shape == (
        1,
        channels,
        8,
        12,
    )


def test_the_recipe_is_chosen_and_never_guessed_from_class_names(run, parts, tmp_path):
    text = (parts / "labels.csv").read_text()
    (parts / "labels.csv").write_text(text.replace("pin", "cracked").replace("hole", "missing"))
    assert run("train", parts, "--steps", 1, "--out", "tablets").status == 0
    assert ovalis.load(tmp_path / "tablets").card.scale.board_width is None
    assert run("train", parts, "--steps", 1, "--recipe", "lumber", "--out", "wood").status == 0
    scale = ovalis.load(tmp_path / "wood").card.scale
    assert (scale.board_width, scale.squash) == (456, None)
    done = run("train", parts, "--from", "round", "--recipe", "lumber", "--out", "both")
    assert done.status == 2 and "Leave one of them out" in done.err
