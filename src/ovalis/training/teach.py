"""`ovalis train`: from a user's set to a model, choosing what the user did not say."""

import os
import time
from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Literal

import numpy as np

from ovalis.api import Detector
from ovalis.detectors.card import ModelCard, WorkingScale, find_model, read_card
from ovalis.detectors.rcnn.proposals import RcnnSettings
from ovalis.detectors.svm.finder import SvmSettings
from ovalis.errors import OvalisError
from ovalis.evaluation import Rules, evaluate
from ovalis.geometry.rims import outermost_rim
from ovalis.io.files import validate
from ovalis.io.sets import LabelledImage, read_set
from ovalis.training import recipes
from ovalis.training.augment import crops, pyramid_crops
from ovalis.training.dense.trainer import train_dense
from ovalis.training.labels import check_labels, unify_classes
from ovalis.training.loop import Progress, Schedule
from ovalis.training.rcnn.protocol import train_by_protocol
from ovalis.training.rcnn.trainer import train_rcnn
from ovalis.training.runs import Validation, prepare_output
from ovalis.training.samples import Sample, at_working_scale

Method = Literal["dense", "rcnn", "svm"]
_HELD_BACK = 0.2
_MINUTES_FROM_A_MODEL, _MINUTES_FROM_NOTHING = 3.0, 30.0
_EXPORT_SECONDS, _SECONDS_AN_IMAGE = 4.0, 0.02
_FINE_TUNING_RATE = 8e-4


@dataclass(frozen=True)
class Outcome:
    card: ModelCard
    """Its `scores` are those after training."""
    before: dict[str, float] | None
    """The starting model's scores on the same held-back images."""
    held_back: int

    @property
    def got_worse(self) -> bool:
        return self.before is not None and self.card.scores["f1"] < self.before["f1"]


def train(
    labels: str | os.PathLike[str],
    out: str | os.PathLike[str],
    *,
    start: str | os.PathLike[str] | None = None,
    method: Method | None = None,
    val: str | os.PathLike[str] | None = None,
    minutes: float | None = None,
    steps: int | None = None,
    seed: int = 0,
    resume: bool = False,
    rcnn: dict[str, str] | None = None,
    paper_epochs: int | None = None,
    command: str = "",
    began: float | None = None,
    on_step: Callable[[Progress], None] = lambda progress: None,
) -> Outcome:
    """Train on a set and write a model folder.

    Args:
        start: a model to go on from.
        val: a set that chooses the threshold; by default the last fifth of the images.
        minutes: for everything, counted from `began` (`time.monotonic()`; by default, now).
        rcnn: fields of `RcnnSettings`.
        paper_epochs: follow the knot paper's protocol for this many epochs (it has 20).
    """
    began = began or time.monotonic()
    if not all(value is None or 0 < value < np.inf for value in (minutes, steps, paper_epochs)):
        raise OvalisError("Minutes, steps and epochs must be above 0")
    folder = find_model(start) if start else None
    earlier = read_card(folder) if folder else None
    method = method or (earlier.method if earlier else "dense")
    if (rcnn or paper_epochs) and method != "rcnn":
        raise OvalisError(
            "The backbone, proposals, loss, pooling and protocol are for --method rcnn"
        )
    if earlier and method != earlier.method and (earlier.method, method) != ("dense", "rcnn"):
        raise OvalisError(f"A {method} model cannot start from {start}, which is {earlier.method}")

    images, extra = read_set(labels), read_set(val) if val else []
    known = earlier.classes if earlier else recipes.KNOT_CLASSES
    everything, classes = unify_classes(images + extra, known)
    check_labels(everything)
    card = _card(method, earlier, classes, everything, rcnn or {})
    origin = [
        f"{len(images)} images of {Path(labels).resolve().name}",
        *(earlier.training_data if earlier else ()),
    ]
    card = card.model_copy(
        update={"classes": classes, "training_data": origin, "command": command, "scores": {}}
    )
    schedule = Schedule(steps, seed=seed)
    if folder:
        schedule = replace(
            schedule,
            batch=16,
            learning_rate=_FINE_TUNING_RATE,
            output_boost=5 if method == "dense" else 1,
        )
    if paper_epochs:
        prepare_output(Path(out), resume)
        schedule = replace(schedule, minutes=minutes)
        return Outcome(
            train_by_protocol(card, everything, schedule, Path(out), folder, on_step, paper_epochs),
            None,
            0,
        )

    learn, held = (
        (everything[: len(images)], everything[len(images) :]) if val else _hold_back(everything)
    )
    prepare_output(Path(out), resume)
    scoring = time.monotonic()
    outer_only = bool(earlier and earlier.rims and not card.rims)
    before = (
        evaluate(Detector(folder), held, Rules(excuse_other_rims=outer_only)) if folder else None
    )
    reserve = _EXPORT_SECONDS + max(
        1.5 * (time.monotonic() - scoring), _SECONDS_AN_IMAGE * len(held)
    )
    samples = [
        at_working_scale(Sample.from_labelled(image, classes), card.scale) for image in learn
    ]
    if method == "svm":
        from ovalis.training.svm.trainer import train_svm  # scikit-learn takes a second to import

        return Outcome(
            train_svm(card, samples, [Validation(held)], Path(out), seed), before, len(held)
        )

    if minutes or not steps:
        budget = 60 * (minutes or (_MINUTES_FROM_A_MODEL if folder else _MINUTES_FROM_NOTHING))
        schedule = replace(
            schedule, minutes=max(budget - reserve - (time.monotonic() - began), 0.1 * budget) / 60
        )
    if card.scale.board_width:
        source = crops(samples, recipes.KNOT_AUGMENTATION)
    else:
        source = pyramid_crops(samples, recipes.TEACHING_AUGMENTATION)
    trainer = train_rcnn if method == "rcnn" else train_dense
    return Outcome(
        trainer(card, source, schedule, [Validation(held)], Path(out), folder, on_step),
        before,
        len(held),
    )


def _hold_back(images: list[LabelledImage]) -> tuple[list[LabelledImage], list[LabelledImage]]:
    """The last images, not random ones: neighbouring frames show the same thing."""
    labelled = [k for k, image in enumerate(images) if len(image.ellipses)]
    if len(labelled) < 2:
        raise OvalisError(
            "Training needs two or more images with labels: one is held back to choose the threshold"
        )
    cut = labelled[-max(1, round(_HELD_BACK * len(labelled)))]
    return images[:cut], images[cut:]


def _card(
    method: Method,
    earlier: ModelCard | None,
    classes: Sequence[str],
    images: Sequence[LabelledImage],
    rcnn: dict[str, str],
) -> ModelCard:
    diameters = np.concatenate([image.ellipses.diameter for image in images])
    small, large = np.quantile(diameters, (0.02, 0.98)).tolist()
    rims = any(
        (outermost_rim(i.ellipses.params) != np.arange(len(i.ellipses))).mean() > 0.1
        for i in images
        if len(i.ellipses)
    )
    if method == "svm":
        if len(classes) > 1:
            raise OvalisError(f"The SVM learns one class, but the labels have {', '.join(classes)}")
        settings = SvmSettings(diameters=(max(6, round(0.8 * small)), max(12, round(1.25 * large))))
        return ModelCard(
            method="svm",
            classes=list(classes),
            threshold=0.3,
            rims=rims,
            settings=settings.model_dump(),
        )
    is_lumber = all(name in recipes.KNOT_CLASSES or "knot" in name.lower() for name in classes)
    card = earlier or (recipes.KNOT_CARD if is_lumber else recipes.ROUND_CARD)
    if not card.scale.board_width:  # large objects need no full-size search, which saves time
        scale = WorkingScale(
            zoom=round(min(1.0, max(20 / small, 0.02)), 2), largest_radius=card.scale.largest_radius
        )
        card = card.model_copy(update={"scale": scale, "rims": rims})
    if method == "rcnn":
        inherited = card.settings if card.method == "rcnn" else {}
        card = card.model_copy(
            update={
                "method": "rcnn",
                "settings": validate(inherited | rcnn, RcnnSettings, "--method rcnn").model_dump(),
            }
        )
    return card
