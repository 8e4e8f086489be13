"""The seeded commands that make the shipped models.

    python -m ovalis.training.shipped NAME DATA OUT [START]

DATA holds the sets `knots`, `logs` and `washers`, each with `train` and `val`. The recipes of `round`
also need those in `round_data.PHOTO_SETS`; they, `knots-base` and `knots` need font files in `fonts`.
START is the model that the recipe goes on from. A broken run resumes when the command is given again.
"""

import shutil
import sys
import tempfile
from collections.abc import Callable
from dataclasses import replace
from pathlib import Path

import numpy as np

from ovalis.api import Detector
from ovalis.arrays import Pixels
from ovalis.detectors.card import CARD_FILE, NETWORK_FILE, WEIGHTS_FILE, ModelCard
from ovalis.detectors.rcnn.proposals import RcnnSettings
from ovalis.detectors.svm.finder import SvmSettings
from ovalis.evaluation import Rules
from ovalis.geometry import Ellipses
from ovalis.io.images import write_image
from ovalis.io.sets import LabelledImage, read_set
from ovalis.synthetic.plates import steel_plate
from ovalis.synthetic.scenes import render_scene
from ovalis.training import knot_data, recipes
from ovalis.training.augment import crops
from ovalis.training.dense.trainer import train_dense
from ovalis.training.judge.round_recipe import train_round_judge
from ovalis.training.rcnn.trainer import train_rcnn
from ovalis.training.round_data import (
    BASE_SCENES,
    FINAL_SCENES,
    FINAL_STUDENT_SCENES,
    LEFT_OUT,
    PHOTO_SETS,
    POLISH_SCENES,
    STUDENT_SCENES,
    first_source,
    harder_source,
    read_fonts,
    scene_sample,
)
from ovalis.training.runs import Validation, finish, prepare_output
from ovalis.training.samples import Sample, Source
from ovalis.training.schedule import Progress, Schedule
from ovalis.training.svm.trainer import Features, train_svm

KNOTS = (
    "Kodytek, Bodzas and Bilik, VSB-TU Ostrava, doi:10.5281/zenodo.4694695, CC BY 4.0; "
    "reduced copy from github.com/omidreza-amrollahi/wood_defect_detection"
)
LOGS = PHOTO_SETS["logs/train"].credit
WASHERS = PHOTO_SETS["washers/train"].credit
RENDERED = "Scenes rendered by ovalis.synthetic, Apache-2.0"
# Where scores are chances, the best threshold is half the F1. Real holes score a little low.
_ROUND_THRESHOLD = 0.35
_POLISH = Schedule(steps=5_000, learning_rate=1.3e-3)
_ROUND_FINDER = recipes.ROUND_CARD.model_copy(update={"stages": [], "least_score": 0.2})
_ROUND_STUDENT = _ROUND_FINDER.model_copy(update={"settings": recipes.STUDENT_LAYOUT.model_dump()})
_BASE_STUDY = Schedule(steps=17_000, learning_rate=3e-3, seed=5)
_FINAL_STUDY = Schedule(steps=24_000, learning_rate=2.5e-3, seed=6)


def knots_start(data: Path, out: Path, start: Path | None) -> ModelCard:
    """The one-stage knot detector, from nothing, on the mill's frames as they are."""
    card = recipes.KNOT_CARD.model_copy(update=_origin("knots-start", KNOTS))
    validation = [Validation(read_set(data / "knots/val"))]
    schedule = Schedule(steps=15_000, batch=48)
    return train_dense(card, _knot_crops(data), schedule, validation, out, on_step=_print_progress)


def knots_base(data: Path, out: Path, start: Path | None) -> ModelCard:
    """Goes on from `knots-start`, with blemishes and large pale knots."""
    schedule = Schedule(steps=8_000, batch=48, learning_rate=2.5e-3, seed=1)
    return _knot_model("knots-base", schedule, data, out, start)


def knots(data: Path, out: Path, start: Path | None) -> ModelCard:
    """`knots`, which goes on from `knots-base` on crops that are mostly as the mill took them."""
    schedule = Schedule(steps=1_800, batch=48, learning_rate=8e-4, seed=2)
    return _knot_model("knots", schedule, data, out, start)


def knots_rcnn(data: Path, out: Path, start: Path | None) -> ModelCard:
    """The knot paper's detector, on the backbone of `knots-start`."""
    changes = {"method": "rcnn", "settings": RcnnSettings().model_dump()}
    card = recipes.KNOT_CARD.model_copy(
        update=changes | _origin("knots-rcnn", KNOTS, start="knots-start")
    )
    validation = [Validation(read_set(data / "knots/val"))]
    schedule = Schedule(steps=4_000, learning_rate=1.5e-3)
    return train_rcnn(card, _knot_crops(data), schedule, validation, out, start, _print_progress)


def round_start(data: Path, out: Path, start: Path | None) -> ModelCard:
    """The first steps of the finder of `round`, on ordinary scenes."""
    schedule = Schedule(steps=5_000, decay=False)
    return _round_finder(first_source(data, schedule.seed), schedule, data, out, None)


def round_base(data: Path, out: Path, start: Path | None) -> ModelCard:
    """`round` without the sets in `LEFT_OUT`, so that they can measure it."""
    return _round_model("round-base", Schedule(steps=14_000, seed=1), data, out, start)


def round_final(data: Path, out: Path, start: Path | None) -> ModelCard:
    """`round`, which goes on from `round-base` and learns from everything."""
    return _round_model(
        "round", Schedule(steps=10_000, learning_rate=2e-3, seed=2), data, out, start
    )


def circles_svm(
    data: Path, out: Path, start: Path | None, features: Features = "both"
) -> ModelCard:
    """The circle paper's detector."""
    rng = np.random.default_rng(0)
    images = [scene_sample(*steel_plate(rng, 504, 378)) for _ in range(120)]
    images += [scene_sample(*render_scene(rng)) for _ in range(300)]
    for name, step in (("logs", 8), ("washers", 12)):
        images += [
            Sample.from_labelled(image, ["round"])
            for image in read_set(data / name / "train")[::step]
        ]
    card = ModelCard(
        method="svm",
        classes=["round"],
        threshold=0.3,
        rims=True,
        settings=SvmSettings(margin=-0.2).model_dump(),
    )
    card = card.model_copy(update=_origin("circles-svm", RENDERED, LOGS, WASHERS))
    with tempfile.TemporaryDirectory() as plates, tempfile.TemporaryDirectory() as scenes:
        validation = [
            Validation(_rendered_set(Path(plates), steel_plate, 16), name="plates"),
            Validation(
                _rendered_set(Path(scenes), render_scene, 60),
                Rules(excuse_other_rims=True),
                "scenes",
            ),
        ]
        return train_svm(card, images, validation, out, features=features)


def _round_model(
    name: str, schedule: Schedule, data: Path, out: Path, start: Path | None
) -> ModelCard:
    """Train a finder and polish it. From that, train a judge and the student that takes its place.

    Each finder is kept in a folder inside `out`.
    """
    final = name == "round"
    earlier, left_out = ("round-base", ()) if final else ("round-start", LEFT_OUT)
    if start is None:
        sys.exit(f"{name} goes on from {earlier}: give that folder as START.")
    finder = start / "finder" if final else start
    polish = replace(_POLISH, seed=schedule.seed + 2)
    for folder, scenes, steps in (
        (out / "finder", FINAL_SCENES if final else BASE_SCENES, schedule),
        (out / "polished", POLISH_SCENES, polish),
    ):
        if not (folder / CARD_FILE).exists():
            folder.mkdir(exist_ok=True)
            source = harder_source(data, steps.seed, Detector(finder, 1), left_out, scenes)
            _round_finder(source, steps, data, folder, finder)
        finder = folder
    student = out / "student"
    if not (student / CARD_FILE).exists():
        _round_student(finder, data, student, start / "student" if final else None)

    def write_weights(folder: Path) -> None:
        base = (start, start / "polished") if final else None
        train_round_judge(finder, data, folder, base, _print_progress)
        for file in (NETWORK_FILE, WEIGHTS_FILE):
            shutil.copyfile(student / file, folder / file)

    credits = [use.credit for own, use in PHOTO_SETS.items() if own not in left_out]
    origin = _origin(name, RENDERED, *credits, KNOTS, start=earlier)
    card = _ROUND_STUDENT.model_copy(
        update=origin | {"stages": recipes.JUDGED_STAGES, "threshold": _ROUND_THRESHOLD}
    )
    return finish(write_weights, card, _round_validation(data), out, card.threshold)


def _round_student(teacher: Path, data: Path, out: Path, base: Path | None) -> ModelCard:
    """The student of `round-base`, or one that goes on from that and learns from everything."""
    out.mkdir(exist_ok=True)
    study, scenes = (_FINAL_STUDY, FINAL_STUDENT_SCENES) if base else (_BASE_STUDY, STUDENT_SCENES)
    source = harder_source(data, study.seed, Detector(teacher, 1), () if base else LEFT_OUT, scenes)
    validation = _round_validation(data)
    return train_dense(
        _ROUND_STUDENT, source, study, validation, out, base, _print_progress, teacher
    )


def _round_finder(
    source: Source, schedule: Schedule, data: Path, out: Path, start: Path | None
) -> ModelCard:
    validation = _round_validation(data)
    return train_dense(_ROUND_FINDER, source, schedule, validation, out, start, _print_progress)


def _round_validation(data: Path) -> list[Validation]:
    return [
        Validation(read_set(data / "washers/val"), Rules(excuse_other_rims=True), "washers"),
        Validation(read_set(data / "logs/val"), Rules(rims="outer"), "logs"),
    ]


def _knot_model(
    name: str, schedule: Schedule, data: Path, out: Path, start: Path | None
) -> ModelCard:
    final = name == "knots"
    earlier = "knots-base" if final else "knots-start"
    if start is None:
        sys.exit(f"{name} goes on from {earlier}: give that folder as START.")
    card = recipes.KNOT_CARD.model_copy(update=_origin(name, KNOTS, RENDERED, start=earlier))
    validation, fonts = [Validation(read_set(data / "knots/val"))], read_fonts(data)
    make_source = knot_data.closing_source if final else knot_data.harder_source
    source = make_source(knot_data.knot_frames(data), fonts, schedule.seed)
    return train_dense(card, source, schedule, validation, out, start, _print_progress)


def _knot_crops(data: Path) -> Source:
    return crops(knot_data.knot_frames(data), recipes.KNOT_AUGMENTATION)


def _rendered_set(
    folder: Path, render: Callable[[np.random.Generator], tuple[Pixels, Ellipses]], count: int
) -> list[LabelledImage]:
    rng, images = np.random.default_rng(99), []
    for name in (f"{number}.png" for number in range(count)):
        pixels, truth = render(rng)
        write_image(folder / name, pixels)
        images.append(LabelledImage(name, folder / name, truth))
    return images


def _origin(name: str, *credits: str, start: str = "") -> dict[str, object]:
    command = f"python -m ovalis.training.shipped {name} DATA {name} {start}".strip()
    return {"training_data": list(credits), "command": command}


def _print_progress(progress: Progress) -> None:
    if progress.step % 250 == 0:
        losses = "  ".join(f"{name} {value:.3f}" for name, value in progress.losses.items())
        print(f"step {progress.step}  {progress.share_done:.0%}  {losses}", flush=True)


RECIPES: dict[str, Callable[[Path, Path, Path | None], ModelCard]] = {
    "knots-start": knots_start,
    "knots-base": knots_base,
    "knots": knots,
    "knots-rcnn": knots_rcnn,
    "round-start": round_start,
    "round-base": round_base,
    "round": round_final,
    "circles-svm": circles_svm,
}

if __name__ == "__main__":
    if len(sys.argv) not in (4, 5) or sys.argv[1] not in RECIPES:
        sys.exit(f"{__doc__}\nNAME is one of {', '.join(RECIPES)}.")
    data_folder, out_folder, *earlier = map(Path, sys.argv[2:])
    prepare_output(out_folder, resume=True)
    made = RECIPES[sys.argv[1]](data_folder, out_folder, earlier[0] if earlier else None)
    print(f"threshold {made.threshold}", made.scores)
