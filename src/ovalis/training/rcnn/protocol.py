"""The knot paper's own experimental protocol (Pan et al. 2021, 3.2 and 5.1)."""

import itertools
import math
import re
import tempfile
from collections import defaultdict
from collections.abc import Callable, Iterator, Sequence
from dataclasses import replace
from pathlib import Path, PurePosixPath

import numpy as np
import torch

from ovalis.api import Detector
from ovalis.detectors.card import ModelCard, WorkingScale
from ovalis.errors import OvalisError
from ovalis.evaluation import Rules, detect_all, match, score
from ovalis.geometry.overlap import pixel_grid_iou
from ovalis.io.files import replacing
from ovalis.io.images import write_image
from ovalis.io.sets import LabelledImage
from ovalis.lumber.crops import square_crops
from ovalis.pixels import to_8_bit
from ovalis.training.loop import fit
from ovalis.training.rcnn.trainer import prepare_rcnn, write_rcnn
from ovalis.training.runs import CHECKPOINT_FILE, Validation, finish
from ovalis.training.samples import Sample
from ovalis.training.schedule import Progress, Schedule

CROP, BATCH = 512, 4
_FRAMES_A_BOARD = 100


def board_of(name: str) -> str:
    """An image's folder; or its name up to the last `_` or `-`; or, for numbered frames, its hundred."""
    path = PurePosixPath(name)
    if path.parent.name:
        return str(path.parent)
    if path.stem.isdecimal():
        return str(int(path.stem) // _FRAMES_A_BOARD)
    return re.sub(r"[_-][^_-]*$", "", path.stem)


def split_by_board(
    images: Sequence[LabelledImage], rng: np.random.Generator
) -> list[list[LabelledImage]]:
    """70, 10 and 20% of the boards, for training, validation and test."""
    boards = defaultdict(list)
    for image in images:
        boards[board_of(image.name)].append(image)
    if len(boards) < 3:
        raise OvalisError(
            f"A split by board needs three or more boards; the images' names show {len(boards)}"
        )
    groups, order = list(boards.values()), rng.permutation(len(boards))
    validation, test = max(1, round(0.1 * len(order))), max(1, round(0.2 * len(order)))
    parts = np.split(order, [len(order) - validation - test, len(order) - test])
    return [[image for k in part for image in groups[k]] for part in parts]


def train_by_protocol(
    card: ModelCard,
    images: Sequence[LabelledImage],
    schedule: Schedule,
    out: Path,
    start: Path | None,
    on_step: Callable[[Progress], None],
    epochs: int,
) -> ModelCard:
    """Train on fixed crops, keep the epoch with the lowest validation loss, and score the test part."""
    rng = np.random.default_rng(schedule.seed)
    with tempfile.TemporaryDirectory() as scratch:
        train, validation, test = (
            list(_crops(part, Path(scratch), rng)) for part in split_by_board(images, rng)
        )
        if not (train and validation and test):
            raise OvalisError("Each part of the split by board needs at least one knot")
        steps = math.ceil(len(train) / BATCH)
        card = card.model_copy(update={"scale": WorkingScale(largest_radius=CROP / 2)})
        objective, schedule = prepare_rcnn(
            card, replace(schedule, steps=epochs * steps, batch=BATCH), start
        )
        order = itertools.chain.from_iterable(
            rng.permutation(len(train)) for _ in itertools.count()
        )
        best = out / "best.pt"

        def source(_: np.random.Generator) -> Sample:
            return Sample.from_labelled(train[next(order)], card.classes)

        def keep_best(progress: Progress) -> None:
            on_step(progress)
            if progress.step % steps == 0:
                loss = _validation_loss(progress.averaged, validation, card.classes)
                if not best.exists() or loss < torch.load(best, weights_only=True)["loss"]:
                    with replacing(best) as unfinished:
                        torch.save(
                            {"loss": loss, "state": progress.averaged.state_dict()}, unfinished
                        )

        trained = fit(objective, source, schedule, out / CHECKPOINT_FILE, keep_best)
        if best.exists():
            trained.load_state_dict(
                torch.load(best, map_location="cpu", weights_only=True)["state"]
            )
        card = finish(
            lambda folder: write_rcnn(trained.network, source, folder),
            card,
            [Validation(validation)],
            out,
        )
        best.unlink(missing_ok=True)
        tested = _test_scores(Detector(out), test)
    # The network knows wood at the crops' scale, so whole pictures are brought to it.
    zoom = float(np.clip(CROP / min(images[0].read().shape[:2]), 0.01, 4))
    scale = card.scale.model_copy(update={"zoom": zoom})
    card = card.model_copy(update={"scores": card.scores | tested, "scale": scale})
    card.save(out)
    return card


def _crops(
    images: Sequence[LabelledImage], folder: Path, rng: np.random.Generator
) -> Iterator[LabelledImage]:
    """One crop for each knot. They wait on disk, since thousands would not fit in memory."""
    for image in images:
        for pixels, knots in square_crops(
            image.read(), image.ellipses, len(image.ellipses), rng, CROP
        ):
            path = folder / f"{rng.integers(1 << 62)}.png"
            write_image(path, to_8_bit(pixels))
            yield LabelledImage(path.name, path, knots)


@torch.no_grad()
def _validation_loss(
    objective: torch.nn.Module, crops: Sequence[LabelledImage], classes: Sequence[str]
) -> float:
    return float(
        np.mean(
            [
                float(sum(objective([Sample.from_labelled(crop, classes)]).values()))
                for crop in crops
            ]
        )
    )


def _test_scores(detector: Detector, crops: Sequence[LabelledImage]) -> dict[str, float]:
    pairs, threshold, overlaps = detect_all(detector, crops), detector.card.threshold, []
    for found, truth in pairs:
        found = found[found.score >= threshold]
        hits = match(found, truth, Rules())
        overlaps += [
            pixel_grid_iou(p, q)
            for p, q in zip(found.params[hits.found], truth.params[hits.truth], strict=True)
        ]
    figures = score(pairs, threshold) | (
        {"pixel_grid_iou": round(float(np.mean(overlaps)), 4)} if overlaps else {}
    )
    if len(detector.card.classes) == 1:
        figures.pop("class_accuracy", None)
    return {f"test {name}": value for name, value in figures.items()}
