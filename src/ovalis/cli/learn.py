"""The commands that work on labelled sets: `evaluate`, `train` and `convert`."""

import json as json_module
import shlex
import sys
from collections.abc import Iterator
from pathlib import Path
from typing import Annotated, Literal

import typer

from ovalis.cli.console import Json, Model, Overwrite, Set, note, progress_bar, say, say_fields

_PAPER_EPOCHS = 20


def evaluate(
    labels: Set,
    model: Model = "round",
    iou: Annotated[float, typer.Option(help="The least overlap of a hit.")] = 0.5,
    rims: Annotated[
        Literal["all", "inner", "outer"], typer.Option(help="Which outlines of an object to score.")
    ] = "all",
    excuse_other_rims: Annotated[
        bool, typer.Option("--excuse-other-rims", help="The set labels one rim of each object.")
    ] = False,
    json: Json = None,
    overwrite: Overwrite = False,
) -> None:
    """Score a model against a labelled set.

    Example: ovalis evaluate boards/ --model knots
    """
    from ovalis import evaluation
    from ovalis.detectors.card import find_model
    from ovalis.io.files import protect_inputs, write_text
    from ovalis.io.overwriting import ResultFile, json_with_keys
    from ovalis.io.sets import LabelledImage, read_set
    from ovalis.io.splits import for_scoring

    folder, images = find_model(model), for_scoring(read_set(labels))
    protect_inputs([json], [labels, *folder.iterdir(), *(image.path for image in images)])
    signature = json_with_keys("f1_per_image", "count_error", "false_alarms")
    scores_file = json and ResultFile(json, "scores", ".json", signature)
    if scores_file:
        scores_file.check(overwrite)
    with progress_bar("Evaluating") as advance:

        def counted() -> Iterator[LabelledImage]:
            for done, image in enumerate(images):
                advance(done / len(images), f"{done} of {len(images)} images")
                yield image

        figures = evaluation.evaluate(
            counted(), model, iou=iou, rims=rims, excuse_other_rims=excuse_other_rims
        )
    say_fields(figures)
    if not any((~image.ellipses.ignore).any() for image in images):
        note("The set has nothing to find, so only `false_alarms` says anything of the model.")
    if scores_file:
        write_text(scores_file.path, json_module.dumps(figures, indent=2) + "\n")
        scores_file.mark_finished()


def train(
    labels: Set,
    out: Annotated[Path, typer.Option(metavar="DIR", help="The model folder to make.")],
    start: Annotated[
        str | None, typer.Option("--from", metavar="MODEL", help="A model to go on from.")
    ] = None,
    recipe: Annotated[
        str | None,
        typer.Option(metavar="NAME", help="round or lumber [default: that of --from, or round]."),
    ] = None,
    method: Annotated[
        str | None,
        typer.Option(
            metavar="NAME", help="dense, rcnn or svm [default: that of --from, or dense]."
        ),
    ] = None,
    val: Annotated[
        Path | None,
        typer.Option(
            metavar="SET", help="Chooses the threshold [default: SET's own split, or a fifth]."
        ),
    ] = None,
    minutes: Annotated[
        float | None,
        typer.Option(metavar="N", help="For everything [default: 3 with --from, else 30]."),
    ] = None,
    steps: Annotated[
        int | None, typer.Option(metavar="N", help="Stop by steps, which repeats exactly.")
    ] = None,
    seed: Annotated[int, typer.Option(min=0, metavar="N")] = 0,
    resume: Annotated[
        bool, typer.Option("--resume", help="Go on from the checkpoint in DIR.")
    ] = False,
    backbone: Annotated[
        str | None,
        typer.Option(metavar="NAME", help="rcnn: light, or one of timm's, such as vgg16.tv_in1k."),
    ] = None,
    proposals: Annotated[
        Literal["gpn", "rpn"] | None, typer.Option(help="rcnn [default: gpn]")
    ] = None,
    loss: Annotated[
        Literal["wasserstein", "kl", "l2"] | None, typer.Option(help="rcnn [default: wasserstein]")
    ] = None,
    pooling: Annotated[
        Literal["upright", "oriented"] | None, typer.Option(help="rcnn [default: upright]")
    ] = None,
    paper_protocol: Annotated[
        bool,
        typer.Option("--paper-protocol", help="rcnn: the knot paper's crops, split and epochs."),
    ] = False,
    epochs: Annotated[int, typer.Option(metavar="N", help="For --paper-protocol.")] = _PAPER_EPOCHS,
) -> None:
    """Teach a model your own parts, or train one from nothing.

    Example: ovalis train my-parts/ --from round --minutes 3 --out my-model
    """
    from ovalis.training import teach

    chosen = {"backbone": backbone, "proposals": proposals, "loss": loss, "pooling": pooling}
    # A model is shared, so its card keeps the command without the folders above each path.
    command = shlex.join(["ovalis", *(Path(word).name or word for word in sys.argv[1:])])
    with progress_bar("Training") as advance:
        outcome = teach.train(
            labels,
            out,
            start=start,
            recipe=recipe,
            method=method,
            val=val,
            minutes=minutes,
            steps=steps,
            seed=seed,
            resume=resume,
            rcnn={name: value for name, value in chosen.items() if value},
            paper_epochs=epochs if paper_protocol else None,
            command=command,
            on_step=lambda now: advance(
                now.share_done, f"step {now.step}, loss {sum(now.losses.values()):.3f}"
            ),
        )
    before, after = outcome.before or {}, outcome.card.scores
    if outcome.held_back:
        say(f"On {outcome.held_back} held-back images" + (", before and after:" if before else ":"))
    say_fields(
        {
            name: (f"{before[name]:8.3f} -> " if name in before else "") + f"{value:8.3f}"
            for name, value in after.items()
        }
    )
    say(f"Saved {out}, with the threshold {outcome.card.threshold}")
    if outcome.got_worse:
        note(
            f"Warning: the new model is worse than {start} on these images. Check the labels, or add images."
        )


def convert(
    labels: Set,
    out: Annotated[
        Path,
        typer.Argument(
            metavar="OUT", help="A new folder for images and labels, or a label file alone."
        ),
    ],
    to: Annotated[
        str, typer.Option(metavar="FORMAT", help="csv, via, cvat, labelstudio, coco or yolo.")
    ],
    images: Annotated[
        Path | None,
        typer.Option(metavar="DIR", help="Where the images are, if not beside the labels."),
    ] = None,
) -> None:
    """Rewrite labels or results for another annotation tool.

    Example: ovalis convert holes.csv for-cvat/ --to cvat --images photos/
    """
    from ovalis.io.convert import write_set
    from ovalis.io.sets import read_set

    entries = read_set(labels, images)
    written = write_set(entries, out, to)
    say(
        f"{sum(len(entry.ellipses) for entry in entries)} labels of {len(entries)} images: {written}"
    )
