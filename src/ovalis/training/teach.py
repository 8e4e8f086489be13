"""`ovalis train`: from a user's set to a model, choosing what the user did not say."""

import importlib
import os
import time
from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace
from pathlib import Path

import numpy as np

from ovalis.batch.model import Model
from ovalis.detectors.card import ModelCard, WorkingScale, find_model, read_card
from ovalis.detectors.pipeline import METHODS
from ovalis.errors import OvalisError, needs_extra
from ovalis.evaluation import evaluate
from ovalis.geometry.rims import outermost_rim
from ovalis.io.sets import LabelledImage, read_set
from ovalis.io.splits import for_scoring, for_training
from ovalis.training.labels import check_labels, unify_classes
from ovalis.training.lesson import Lesson
from ovalis.training.recipes import RECIPES
from ovalis.training.runs import prepare_output, set_content
from ovalis.training.schedule import Progress, Schedule

_HELD_BACK = 0.2  # of the images
_MINUTES_FROM_A_MODEL = 3.0
_MINUTES_FROM_NOTHING = 30.0
_EXPORT_SECONDS = 4.0
_SCORING_SECONDS = 0.02  # for each held-back image, where no starting model can be timed
_FINE_TUNING = Schedule(batch=16, learning_rate=8e-4)
_SMALLEST_DIAMETER = 20  # px; a set of larger objects is reduced until its smallest are this wide
_RIMS_SHARE = 0.1  # an image labels rims if more than this share of its rows are inner ones


@dataclass(frozen=True)
class Outcome:
    """What a training run made."""

    card: ModelCard
    """Its `scores` are those after training."""
    before: dict[str, float] | None
    """The starting model's scores on the same held-back images."""
    held_back: int

    @property
    def got_worse(self) -> bool:
        """Whether the starting model has the better F1."""
        return self.before is not None and self.card.scores["f1"] < self.before["f1"]


def train(
    labels: str | os.PathLike[str],
    out: str | os.PathLike[str],
    *,
    start: str | os.PathLike[str] | None = None,
    recipe: str | None = None,
    method: str | None = None,
    val: str | os.PathLike[str] | None = None,
    minutes: float | None = None,
    steps: int | None = None,
    seed: int = 0,
    resume: bool = False,
    rcnn: dict[str, str] | None = None,
    paper_epochs: int | None = None,
    command: str = "",
    on_step: Callable[[Progress], None] = lambda progress: None,
) -> Outcome:
    """Train on a labelled set and write a model folder. Needs the `train` extra.

    Args:
        labels: a set's folder or its label file.
        out: the model folder to make.
        start: a model to go on from, which also sets the recipe.
        recipe: without `start`: "round" (the default), or "lumber" for knots in boards.
        method: "dense", "rcnn" or "svm"; by default that of `start`, or "dense".
        val: a set that chooses the threshold; by default the set's own validation split, or
            else the last fifth of its images.
        minutes: for everything; by default 3 with `start` and 30 without.
        steps: stop after this many steps, which repeats exactly.
        seed: for all random choices.
        resume: go on from the checkpoint in `out`, with the same set, model and seed.
        rcnn: the two-stage detector's `backbone`, `proposals`, `loss` and `pooling`.
        paper_epochs: follow the knot paper's protocol for this many epochs (it has 20).
        command: a note for the model's card on how it was made.
        on_step: called with the progress after each step.

    Returns:
        The new model's `card`, and the starting model's scores as `before`.

    Example:
        >>> train("parts/", "my-model", start="round").card.scores["f1"]  # doctest: +SKIP
        0.97
    """
    began = time.monotonic()
    if not all(value is None or 0 < value < np.inf for value in (minutes, steps, paper_epochs)):
        raise OvalisError("Minutes, steps and epochs must be above 0")
    folder = find_model(start) if start else None
    base = _base_card(folder, recipe)
    method = method or base.method
    if method not in METHODS:
        raise OvalisError(f"There is no method '{method}'. Choose one of {', '.join(METHODS)}.")
    if (rcnn or paper_epochs) and method != "rcnn":
        raise OvalisError(
            "The backbone, proposals, loss, pooling and protocol are for --method rcnn"
        )
    with needs_extra("train"):
        teacher = importlib.import_module(f"ovalis.training.{method}.teach")

    images, extra = for_training(read_set(labels))
    if val:
        extra = for_scoring(read_set(val))
    everything, classes = unify_classes(images + extra, base.classes)
    check_labels(everything)
    origin = [f"{len(images)} images of {Path(labels).resolve().name}", *base.training_data]
    facts = {"classes": classes, "training_data": origin, "command": command, "scores": {}}
    diameters = np.concatenate([image.ellipses.diameter for image in everything])
    small, large = np.quantile(diameters, (0.02, 0.98)).tolist()
    card = base.model_copy(update=facts | _suited_to(everything, base, small))
    card = teacher.prepare_card(card, (small, large), rcnn or {})
    schedule = replace(
        _FINE_TUNING if folder else Schedule(), steps=steps, minutes=minutes, seed=seed
    )
    settings = {
        "set": set_content(everything[: len(images)]),
        "validation set": set_content(everything[len(images) :]),
        "starting model": folder and Model.find(folder).digest,
        "method": (method, rcnn or None, bool(base.scale.board_width), bool(paper_epochs)),
        "seed": seed,
    }
    if paper_epochs:
        from ovalis.training.rcnn.protocol import train_by_protocol

        prepare_output(Path(out), resume, settings)
        card = train_by_protocol(
            card, everything, schedule, Path(out), folder, on_step, paper_epochs
        )
        return Outcome(card, None, 0)

    cut = len(images) if extra else _first_held_back(everything)
    learn, held = everything[:cut], everything[cut:]
    prepare_output(Path(out), resume, settings)
    scoring_began, outer_only = time.monotonic(), base.rims and not card.rims
    before = evaluate(held, folder, excuse_other_rims=outer_only) if folder else None
    scoring = max(1.5 * (time.monotonic() - scoring_began), _SCORING_SECONDS * len(held))
    if not (minutes or steps):
        schedule = replace(
            schedule, minutes=_MINUTES_FROM_A_MODEL if folder else _MINUTES_FROM_NOTHING
        )
    closing = _EXPORT_SECONDS + scoring
    lesson = Lesson(card, learn, held, Path(out), folder, schedule, began, closing, on_step)
    return Outcome(teacher.teach(lesson), before, len(held))


def _base_card(start: Path | None, recipe: str | None) -> ModelCard:
    """The card of the starting model, or else of the recipe."""
    if recipe is not None and recipe not in RECIPES:
        raise OvalisError(f"There is no recipe '{recipe}'. Choose one of {', '.join(RECIPES)}.")
    if start is None:
        return RECIPES[recipe or "round"]
    card = read_card(start)
    if recipe and bool(card.scale.board_width) != bool(RECIPES[recipe].scale.board_width):
        raise OvalisError(
            f"{start.name} was not made by the recipe '{recipe}'. Leave one of them out."
        )
    # A judge knows only the finder that it was trained for.
    return card.model_copy(update={"stages": [s for s in card.stages if s.name != "judge"]})


def _suited_to(
    images: Sequence[LabelledImage], base: ModelCard, smallest: float
) -> dict[str, object]:
    """The fields of a card that the user's images decide."""
    if base.scale.board_width:  # the true width and the squash of the user's boards are not known
        return {"scale": base.scale.model_copy(update={"board_width_mm": None, "squash": None})}
    labelled = [image.ellipses.params for image in images if len(image.ellipses)]
    inner_shares = [np.mean(outermost_rim(rows) != np.arange(len(rows))) for rows in labelled]
    zoom = round(min(1.0, max(_SMALLEST_DIAMETER / smallest, 0.02)), 2)
    scale = WorkingScale(zoom=zoom, largest_radius=base.scale.largest_radius)
    return {"scale": scale, "rims": bool(max(inner_shares) > _RIMS_SHARE)}


def _first_held_back(images: Sequence[LabelledImage]) -> int:
    """The last images are held back, not random ones: neighbouring frames show the same thing."""
    labelled = [k for k, image in enumerate(images) if len(image.ellipses)]
    if len(labelled) < 2:
        raise OvalisError(
            "Training needs two or more images with labels: one is held back to choose the threshold"
        )
    return labelled[-max(1, round(_HELD_BACK * len(labelled)))]
