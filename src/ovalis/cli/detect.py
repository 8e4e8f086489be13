"""`ovalis detect`."""

from functools import partial
from pathlib import Path
from typing import Annotated, Literal

import typer

from ovalis.cli.batch import Cluster, Jobs, Resume, run_and_report, say_total
from ovalis.cli.console import (
    CalibrationFile,
    Draw,
    Json,
    MmPerPx,
    Model,
    Paths,
    parse_scale,
)
from ovalis.options import parse_range


def detect(
    paths: Paths,
    model: Model = "round",
    csv: Annotated[
        Path | None, typer.Option(metavar="FILE", help="Save a row for each outline.")
    ] = None,
    json: Json = None,
    summary: Annotated[
        Path | None, typer.Option(metavar="FILE", help="Save a CSV row for each image.")
    ] = None,
    draw: Draw = None,
    diameter: Annotated[
        str | None, typer.Option(metavar="MIN:MAX", help="In pixels; either may be left out.")
    ] = None,
    rims: Annotated[
        Literal["all", "inner", "outer"], typer.Option(help="Which outlines of an object to keep.")
    ] = "all",
    threshold: Annotated[
        float | None,
        typer.Option(metavar="T", help="The least score, 0 to 1 [default: the model's]."),
    ] = None,
    mm_per_px: MmPerPx = None,
    calibration: CalibrationFile = None,
    jobs: Jobs = None,
    resume: Resume = False,
    cluster: Cluster = None,
) -> None:
    """Find, measure and count the round things in images.

    Example: ovalis detect photos/ --csv holes.csv --draw overlays/
    """
    from ovalis.batch.detect import detect_files
    from ovalis.io.files import protect_inputs

    protect_inputs([csv, json, summary], filter(None, [calibration]))
    run = partial(
        detect_files,
        paths,
        model,
        csv=csv,
        json=json,
        summary=summary,
        draw=draw,
        jobs=jobs,
        resume=resume,
        cluster=cluster,
        threshold=threshold,
        diameter=parse_range(diameter),
        rims=rims,
        scale=parse_scale(mm_per_px, calibration),
    )
    journal = run_and_report(run, "Detecting", "image")
    say_total(journal, "object", "image")
    if journal.failures:
        raise typer.Exit(2)
