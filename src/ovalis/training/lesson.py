"""What each method is given when a user teaches it. This needs no torch."""

import time
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, replace
from pathlib import Path

from ovalis.detectors.card import ModelCard
from ovalis.io.sets import LabelledImage
from ovalis.training import recipes
from ovalis.training.augment import crops, pyramid_crops
from ovalis.training.sample_store import SampleStore
from ovalis.training.samples import Sample, Source, at_working_scale
from ovalis.training.schedule import Progress, Schedule

_LEAST_TRAINING_SHARE = 0.1  # of the time, which training gets however long loading took


@dataclass(frozen=True)
class Lesson:
    """Each method's module `teach` has `prepare_card(card, diameters, options)` and `teach(lesson)`."""

    card: ModelCard
    images: Sequence[LabelledImage]
    held_back: Sequence[LabelledImage]
    """They choose the threshold."""
    out: Path
    start: Path | None
    schedule: Schedule
    """Its minutes are for everything since `began`."""
    began: float
    """By `time.monotonic`."""
    closing_seconds: float
    """What export and scoring will take."""
    on_step: Callable[[Progress], None]

    def samples(self) -> Sequence[Sample]:
        """The images as the model will see them."""
        samples = (
            at_working_scale(Sample.from_labelled(image, self.card.classes), self.card.scale)
            for image in self.images
        )
        return SampleStore(samples, self.out)

    def source(self) -> Source:
        """Crops of the images, augmented as suits the card's recipe."""
        if self.card.scale.board_width:
            return crops(self.samples(), recipes.KNOT_AUGMENTATION)
        return pyramid_crops(self.samples(), recipes.TEACHING_AUGMENTATION)

    def time_left(self) -> Schedule:
        """The schedule for training that starts now."""
        if not self.schedule.minutes:
            return self.schedule
        budget = 60 * self.schedule.minutes
        left = budget - self.closing_seconds - (time.monotonic() - self.began)
        return replace(self.schedule, minutes=max(left, _LEAST_TRAINING_SHARE * budget) / 60)


Options = Mapping[str, str]
"""The user's choices that only one method understands."""
