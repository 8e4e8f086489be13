"""A training run from start to model folder, whatever the method."""

import hashlib
import json
import shutil
import tempfile
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path

import numpy as np

from ovalis.api import Detector
from ovalis.arrays import Array
from ovalis.batch.journal import fingerprints, require_same
from ovalis.detectors.card import CARD_FILE, ModelCard
from ovalis.errors import OvalisError
from ovalis.evaluation import Rules, best_threshold, detect_all, score
from ovalis.io.files import read_json, write_text
from ovalis.io.sets import LabelledImage
from ovalis.limits import MAX_SETTINGS_BYTES
from ovalis.training.samples import Source

CHECKPOINT_FILE = "checkpoint.pt"
_SETTINGS_FILE = "checkpoint.json"


@dataclass(frozen=True)
class Validation:
    """Images that choose the threshold. `name` goes before their scores in the model's card."""

    images: Sequence[LabelledImage]
    rules: Rules = Rules()
    name: str = ""


def prepare_output(out: Path, resume: bool, settings: Mapping[str, object] | None = None) -> Path:
    """Make the folder and return the checkpoint's path. A trained model is never replaced.

    A run resumes only with the `settings` that it began with, each of which must pickle.
    """
    checkpoint, record = out / CHECKPOINT_FILE, out / _SETTINGS_FILE
    if (out / CARD_FILE).exists():
        raise OvalisError(f"{out} already holds a model. Choose another folder, or delete it.")
    if checkpoint.exists() and not resume:
        raise OvalisError(f"{out} holds an unfinished run. Add --resume, or delete the folder.")
    now = fingerprints(settings or {})
    if checkpoint.exists() and record.exists():
        require_same(now, read_json(record, MAX_SETTINGS_BYTES))
    write_text(record, json.dumps(now))
    return checkpoint


def set_content(images: Sequence[LabelledImage]) -> list[object]:
    """All of a set that training depends on. It is the same after the set is moved."""
    digests = {}
    for path in {image.path for image in images}:
        with path.open("rb") as file:
            digests[path] = hashlib.file_digest(file, "sha256").hexdigest()
    return [
        (
            digests[image.path],
            image.page,
            image.ellipses.params.tolist(),
            image.ellipses.label.tolist(),
            image.ellipses.columns["ignore"].tolist(),
        )
        for image in images
    ]


def example_crops(source: Source, count: int = 96) -> list[Array]:
    """Always the same few crops, from which an export learns the range of each layer's values."""
    rng = np.random.default_rng(0)
    return [source(rng).pixels for _ in range(count)]


def finish(
    write_weights: Callable[[Path], None],
    card: ModelCard,
    validation: Sequence[Validation],
    out: Path,
    threshold: float | None = None,
) -> ModelCard:
    """Export, score the exported model, choose a threshold unless it is given, and write the card last."""
    with tempfile.TemporaryDirectory() as scratch:
        draft = Path(scratch)
        write_weights(draft)
        card.save(draft)
        detector = Detector(draft)
        groups = [(detect_all(detector, part.images), part.rules) for part in validation]
        for weights in set(draft.iterdir()) - {draft / CARD_FILE}:
            shutil.copyfile(weights, out / weights.name)
    threshold = threshold or best_threshold(groups)
    scores = {
        f"{part.name} {figure}".strip(): value
        for part, (pairs, rules) in zip(validation, groups, strict=True)
        for figure, value in score(pairs, threshold, rules).items()
        if figure != "class_accuracy" or len(card.classes) > 1
    }
    card = card.model_copy(update={"threshold": threshold, "scores": scores})
    card.save(out)
    for name in (CHECKPOINT_FILE, _SETTINGS_FILE):
        (out / name).unlink(missing_ok=True)
    return card
