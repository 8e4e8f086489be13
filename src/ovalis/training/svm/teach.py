"""Teaching the circle paper's SVM a user's set."""

from ovalis.detectors.card import ModelCard
from ovalis.detectors.svm.finder import SvmSettings
from ovalis.errors import OvalisError
from ovalis.training.lesson import Lesson, Options
from ovalis.training.runs import Validation
from ovalis.training.svm.trainer import train_svm

_SIZE_MARGIN = 1.25  # the search reaches this factor beyond the labels' sizes
_SMALLEST_RANGE = (6, 12)  # px


def prepare_card(card: ModelCard, diameters: tuple[float, float], options: Options) -> ModelCard:
    """The card of the model to train, which searches the labels' range of diameters."""
    if len(card.classes) > 1:
        raise OvalisError(
            f"The SVM learns one class, but the labels have {', '.join(card.classes)}"
        )
    low = max(_SMALLEST_RANGE[0], round(diameters[0] / _SIZE_MARGIN))
    high = max(_SMALLEST_RANGE[1], round(diameters[1] * _SIZE_MARGIN))
    settings = SvmSettings(diameters=(low, high)).model_dump()
    kept = card.model_dump(include={"classes", "threshold", "rims", "training_data", "command"})
    return ModelCard(method="svm", settings=settings, **kept)


def teach(lesson: Lesson) -> ModelCard:
    """Train from nothing, which takes seconds, and write the model's folder."""
    validation = [Validation(lesson.held_back)]
    return train_svm(lesson.card, lesson.samples(), validation, lesson.out, lesson.schedule.seed)
