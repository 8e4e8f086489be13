"""Teaching the one-stage detector a user's set."""

import math
from dataclasses import replace

from ovalis.detectors.card import ModelCard
from ovalis.errors import OvalisError
from ovalis.training.dense.trainer import train_dense
from ovalis.training.judge.teach import add_judge
from ovalis.training.lesson import Lesson, Options
from ovalis.training.runs import Validation
from ovalis.training.schedule import Schedule

_OUTPUT_BOOST = 5  # when fine-tuning, new output layers have further to go than the backbone
_JUDGE_SHARE = 0.15  # of the minutes
_JUDGE_LEAST_STEPS = 200
_JUDGE_LEAST_MINUTES = 1.5


def prepare_card(card: ModelCard, diameters: tuple[float, float], options: Options) -> ModelCard:
    """The card of the model to train, from a recipe's or an earlier model's."""
    if card.method != "dense":
        raise OvalisError(f"A dense model cannot start from one that is {card.method}")
    return card


def teach(lesson: Lesson) -> ModelCard:
    """Train, and write the model's folder."""
    judge_seconds = _JUDGE_SHARE * 60 * (lesson.schedule.minutes or 0)
    if not (lesson.card.refine and _long_enough_for_a_judge(lesson.schedule)):
        return _teach_finder(lesson)
    card = _teach_finder(
        replace(lesson, closing_seconds=2 * lesson.closing_seconds + judge_seconds)
    )
    return add_judge(lesson, card, judge_seconds or None)


def _long_enough_for_a_judge(schedule: Schedule) -> bool:
    steps, minutes = schedule.steps or math.inf, schedule.minutes or math.inf
    return steps >= _JUDGE_LEAST_STEPS and minutes >= _JUDGE_LEAST_MINUTES


def _teach_finder(lesson: Lesson) -> ModelCard:
    source, schedule = lesson.source(), lesson.time_left()
    if lesson.start:
        schedule = replace(schedule, output_boost=_OUTPUT_BOOST)
    validation = [Validation(lesson.held_back)]
    return train_dense(
        lesson.card, source, schedule, validation, lesson.out, lesson.start, lesson.on_step
    )
