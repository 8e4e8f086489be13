"""`ovalis detect`."""

from functools import partial
from pathlib import Path
from typing import Annotated

import typer

from ovalis.cli.batch import Cluster, Jobs, Resume, Watch, run_and_report, say_total
from ovalis.cli.console import (
    CalibrationFile,
    Draw,
    Json,
    MmPerPx,
    Model,
    Overwrite,
    Paths,
    parse_scale,
)
from ovalis.cli.filters import (
    Diameter,
    Like,
    Polarity,
    Region,
    Rims,
    Threshold,
    files_among,
    parse_filters,
)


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
    like: Like = None,
    region: Region = None,
    polarity: Polarity = None,
    diameter: Diameter = None,
    rims: Rims = "all",
    threshold: Threshold = None,
    mm_per_px: MmPerPx = None,
    calibration: CalibrationFile = None,
    watch: Watch = False,
    jobs: Jobs = None,
    resume: Resume = False,
    overwrite: Overwrite = False,
    cluster: Cluster = None,
) -> None:
    """Find, measure and count the round things in images, videos or a camera's frames.

    Example: ovalis detect photos/ --csv holes.csv --draw overlays/
    """
    from ovalis.batch.detect import detect_files
    from ovalis.io.files import protect_inputs

    filters = parse_filters(like, region, polarity, diameter, rims, threshold)
    protect_inputs([csv, json, summary], filter(None, [calibration, *files_among(filters)]))
    run = partial(
        detect_files,
        paths,
        model,
        csv=csv,
        json=json,
        summary=summary,
        draw=draw,
        watch=watch,
        jobs=jobs,
        resume=resume,
        overwrite=overwrite,
        cluster=cluster,
        scale=parse_scale(mm_per_px, calibration),
        **filters,
    )
    journal = run_and_report(run, "Detecting", "image")
    say_total(journal, "object", "image")
    if journal.failures > journal.dropped:
        raise typer.Exit(2)
