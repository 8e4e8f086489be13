"""Teaching the one-stage detector a user's set."""

from dataclasses import replace

from ovalis.detectors.card import ModelCard
from ovalis.errors import OvalisError
from ovalis.training.dense.trainer import train_dense
from ovalis.training.lesson import Lesson, Options
from ovalis.training.runs import Validation

_OUTPUT_BOOST = 5  # when fine-tuning, new output layers have further to go than the backbone


def prepare_card(card: ModelCard, diameters: tuple[float, float], options: Options) -> ModelCard:
    """The card of the model to train, from a recipe's or an earlier model's."""
    if card.method != "dense":
        raise OvalisError(f"A dense model cannot start from one that is {card.method}")
    return card


def teach(lesson: Lesson) -> ModelCard:
    """Train, and write the model's folder."""
    source, schedule = lesson.source(), lesson.time_left()
    if lesson.start:
        schedule = replace(schedule, output_boost=_OUTPUT_BOOST)
    validation = [Validation(lesson.held_back)]
    return train_dense(
        lesson.card, source, schedule, validation, lesson.out, lesson.start, lesson.on_step
    )
