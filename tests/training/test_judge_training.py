"""A judge learns what its finder cannot tell apart."""

import shutil
from dataclasses import replace

import numpy as np
import pytest

import ovalis
from ovalis.detectors.card import NETWORK_FILE, SHIPPED, read_card
from ovalis.detectors.stages.patches import PatchReader
from ovalis.training import recipes
from ovalis.training.judge import round_recipe
from ovalis.training.judge.cases import Pool, case_of_view
from ovalis.training.judge.teach import add_judge
from ovalis.training.judge.trainer import before_judge
from ovalis.training.judge.views import varied_view
from ovalis.training.judge.weighing import Rows, fit_perceptron
from ovalis.training.lesson import Lesson
from ovalis.training.samples import Sample
from ovalis.training.schedule import Schedule
from tests.pictures import discs, make_set, plate

ROUND = SHIPPED / "round"


@pytest.fixture
def images(tmp_path):
    return ovalis.read_set(make_set(tmp_path / "set", 5))


def test_the_perceptron_gives_the_true_chance(rng):
    evidence = rng.normal((5, -3), (2, 10), (20_000, 2))
    chance = 1 / (1 + np.exp(-(evidence[:, 0] - 5)))
    weigh = fit_perceptron(Rows(evidence, rng.random(20_000) < chance, np.ones(20_000)), 300, 0)
    assert np.abs(weigh(evidence) - chance).mean() < 0.03


def test_labels_follow_the_pixels_into_a_view(rng):
    shape = (70, 50, 22, 10, 0.5)
    pixels = np.dstack([discs([shape], ground=200, fill=0)] * 3).astype(np.uint8)
    for _ in range(12):
        view = varied_view(Sample(pixels, np.array([shape]), np.zeros(1, int)), (0.6, 2), rng)
        grey = view.pixels.mean(axis=2)
        dark = grey < (grey.min() + np.median(grey)) / 2
        (inside,) = ovalis.Ellipses(view.params).to_masks(dark.shape)
        assert (dark & inside).sum() / (dark | inside).sum() > 0.85


def test_a_taught_judge_drops_what_the_user_does_not_label(images, tmp_path):
    holes = [replace(i, ellipses=i.ellipses[i.ellipses.label == "hole"]) for i in images]
    out = tmp_path / "model"
    out.mkdir()
    shutil.copy(ROUND / NETWORK_FILE, out)
    card = read_card(ROUND).model_copy(update={"stages": recipes.FINDER_STAGES})
    card.save(out)
    before = ovalis.evaluate(holes[4:], out)
    lesson = Lesson(card, holes[:4], holes[4:], out, ROUND, Schedule(steps=100), 0, 0, print)
    judged = add_judge(lesson, card.model_copy(update={"scores": before}), None)
    assert before["precision"] < 0.8
    assert (judged.stages, ovalis.evaluate(holes[4:], out)["f1"]) == (recipes.JUDGED_STAGES, 1)


def test_likeness_is_learnt_from_kinds(images, tmp_path, monkeypatch):
    monkeypatch.setattr(round_recipe, "_WEIGHING_STEPS", 250)
    out, finder = shutil.copytree(ROUND, tmp_path / "model"), before_judge(ROUND)
    samples = [Sample.from_labelled(image, ["hole", "pin"]) for image in images]
    pool = Pool(1, [case_of_view(finder, sample, one_rim=False) for sample in samples])
    round_recipe.fit_weights([(pool, PatchReader(out, 1))], out)
    picture = plate([(x, 80, 12) for x in (30, 75, 120, 165)], ground=130, fill=[25, 240] * 2)
    assert ovalis.detect(picture, out, like=(30, 80)).cx == pytest.approx([30, 120], abs=0.1)
