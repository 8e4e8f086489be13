"""The parts that an export sets aside for training, validation and testing."""

import logging
import re
from collections.abc import Sequence

from ovalis.errors import OvalisError
from ovalis.io.labels.labelled import LabelledImage, Split

_NAMES: dict[Split, str] = {
    "train": "train|training",
    "validation": "val|valid|validation",
    "test": "test|testing",
}


def split_named(name: str) -> Split | None:
    """The split that a folder or subset is named for, such as `valid` or `train2017`."""
    for split, words in _NAMES.items():
        if re.fullmatch(rf"(obj_)?({words})(\d{{4}}|_data)?", name, re.IGNORECASE):
            return split
    return None


def for_scoring(images: Sequence[LabelledImage]) -> list[LabelledImage]:
    """A set's validation split, or else its test split, or else all of it. It says which."""
    for split in ("validation", "test"):
        if chosen := [image for image in images if image.split == split]:
            logging.getLogger("ovalis").warning(
                "Scoring the %s split: %d of %d images", split, len(chosen), len(images)
            )
            return chosen
    return list(images)


def for_training(
    images: Sequence[LabelledImage],
) -> tuple[list[LabelledImage], list[LabelledImage]]:
    """The images to learn from, and the validation split. A test split is in neither."""
    learn = [image for image in images if image.split in ("train", None)]
    if not any(len(image.ellipses) for image in learn) and len(learn) < len(images):
        raise OvalisError("The set's training split has no labelled object to learn from")
    return learn, [image for image in images if image.split == "validation"]
