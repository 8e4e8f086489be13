"""Teaching a judge for a finder that has just learnt a user's set."""

import itertools
import shutil
import tempfile
import time
from collections.abc import Iterator
from dataclasses import replace
from pathlib import Path

import numpy as np

from ovalis.detectors.card import ModelCard
from ovalis.detectors.stages.judge import JUDGE_FILE
from ovalis.detectors.stages.patches import PatchReader
from ovalis.training import recipes
from ovalis.training.judge.cases import Case, Pool, case_of_view
from ovalis.training.judge.trainer import (
    PATCH_WEIGHTS_FILE,
    before_judge,
    judge_rows,
    train_patch_network,
)
from ovalis.training.judge.views import LARGEST_SIDE, varied_view
from ovalis.training.judge.weighing import fit_perceptron
from ovalis.training.lesson import Lesson
from ovalis.training.runs import Validation, finish
from ovalis.training.samples import Sample
from ovalis.training.schedule import Schedule

_ZOOM = (0.65, 1.4)
_MOST_VIEWS = 600
_STEPS_A_VIEW = 4  # in a run that is bounded by steps
_VIEW_SHARE = 0.4  # of the judge's time, for running the finder
_PATCH_SHARE = 0.35  # and for training the patch network
_PATCH_SCHEDULE = Schedule(batch=16, learning_rate=1e-3)
_WEIGHING_STEPS = 600
_LEAST_GAIN = 0.002  # in F1 on the held-back images; for less, the judge is not worth its time


def add_judge(lesson: Lesson, card: ModelCard, seconds: float | None) -> ModelCard:
    """Give the finished model in `lesson.out` a judge, if that scores better on held-back images."""
    began, steps = time.monotonic(), lesson.schedule.steps
    views = min(_MOST_VIEWS, steps // _STEPS_A_VIEW) if steps else _MOST_VIEWS
    cases = []
    for case in itertools.islice(_cases(lesson, card), views):
        cases += [case] if case else []
        if seconds and time.monotonic() - began > _VIEW_SHARE * seconds:
            break
    # The weights must see the patch network's outputs on views that it has not learnt from.
    learn, weigh = [case for k, case in enumerate(cases) if k % 3], cases[::3]
    if not learn or not any(case.false.any() for case in weigh):
        return card
    minutes = seconds and _PATCH_SHARE * seconds / 60
    schedule = replace(_PATCH_SCHEDULE, steps=steps, minutes=minutes, seed=lesson.schedule.seed)
    start = lesson.start if lesson.start and (lesson.start / PATCH_WEIGHTS_FILE).exists() else None

    def write_weights(folder: Path) -> None:
        _copy_files(lesson.out, folder)
        train_patch_network([Pool(1, learn)], schedule, folder, start)
        rows = judge_rows(Pool(1, weigh), PatchReader(folder, 1))
        fit_perceptron(rows, _WEIGHING_STEPS, schedule.seed).save(folder / JUDGE_FILE)

    with tempfile.TemporaryDirectory() as scratch:
        draft = card.model_copy(update={"stages": recipes.JUDGED_STAGES})
        judged = finish(write_weights, draft, [Validation(lesson.held_back)], Path(scratch))
        if judged.scores["f1"] < card.scores["f1"] + _LEAST_GAIN:
            return card
        _copy_files(Path(scratch), lesson.out)
    judged.save(lesson.out)
    return judged


def _cases(lesson: Lesson, card: ModelCard) -> Iterator[Case | None]:
    """Views of the images in turn, without end."""
    finder, rng = before_judge(lesson.out), np.random.default_rng(lesson.schedule.seed)
    side = round(LARGEST_SIDE / card.scale.zoom)
    for image in itertools.cycle(lesson.images):
        view = varied_view(Sample.from_labelled(image, card.classes), _ZOOM, rng, side)
        yield case_of_view(finder, view, one_rim=False)


def _copy_files(source: Path, target: Path) -> None:
    """All of a model but its card, which is written last."""
    for file in source.iterdir():
        if file.suffix in (".onnx", ".npz"):
            shutil.copyfile(file, target / file.name)
