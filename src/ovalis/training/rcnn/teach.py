"""Teaching the two-stage detector a user's set."""

from ovalis.detectors.card import ModelCard
from ovalis.detectors.rcnn.proposals import RcnnSettings
from ovalis.errors import OvalisError
from ovalis.io.files import validate
from ovalis.training.lesson import Lesson, Options
from ovalis.training.rcnn.trainer import train_rcnn
from ovalis.training.runs import Validation


def prepare_card(card: ModelCard, diameters: tuple[float, float], options: Options) -> ModelCard:
    """The card of the model to train. `options` are fields of `RcnnSettings`."""
    if card.method not in ("dense", "rcnn"):
        raise OvalisError(f"An rcnn model cannot start from one that is {card.method}")
    inherited = card.settings if card.method == "rcnn" else {}
    settings = validate({**inherited, **options}, RcnnSettings, "--method rcnn")
    return card.model_copy(update={"method": "rcnn", "settings": settings.model_dump()})


def teach(lesson: Lesson) -> ModelCard:
    """Train, and write the model's folder."""
    source, validation = lesson.source(), [Validation(lesson.held_back)]
    return train_rcnn(
        lesson.card,
        source,
        lesson.time_left(),
        validation,
        lesson.out,
        lesson.start,
        lesson.on_step,
    )
