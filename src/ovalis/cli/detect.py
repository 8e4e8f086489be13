"""`ovalis detect`."""

from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Literal

import typer

from ovalis.cli.console import (
    CalibrationFile,
    Draw,
    Json,
    MmPerPx,
    Model,
    Paths,
    note,
    parse_scale,
    progress_bar,
    say,
)
from ovalis.options import parse_range

if TYPE_CHECKING:
    from ovalis.batch.work import FileResult


def detect(
    paths: Paths,
    model: Model = "round",
    csv: Annotated[
        Path | None, typer.Option(metavar="FILE", help="Save a row for each outline.")
    ] = None,
    json: Json = None,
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
    jobs: Annotated[
        int | None, typer.Option(min=1, max=1024, metavar="N", help="Cores to use [default: all].")
    ] = None,
    resume: Annotated[
        bool, typer.Option("--resume", help="Go on with a run that was stopped.")
    ] = False,
    cluster: Annotated[
        str | None, typer.Option(metavar="ADDRESS", help="A Dask scheduler.")
    ] = None,
) -> None:
    """Find, measure and count the round things in images.

    Example: ovalis detect photos/ --csv holes.csv --draw overlays/
    """
    from ovalis.batch.run import detect_files
    from ovalis.gauging.summary import counted
    from ovalis.io.files import protect_inputs

    protect_inputs([csv, json], filter(None, [calibration]))
    options = {"threshold": threshold, "diameter": parse_range(diameter), "rims": rims}
    scale, shown = parse_scale(mm_per_px, calibration), set()
    with progress_bar("Detecting") as advance:

        def report(result: "FileResult", done: int, total: int) -> None:
            for line in result.lines:
                say(line)
            if result.error:
                note(f"ovalis: {result.error}")
                shown.add(ascii(result.error)[1:-1])
            advance(done / total, f"{done} of {total} files")

        run = detect_files(
            paths,
            model,
            csv=csv,
            json=json,
            draw=draw,
            jobs=jobs,
            resume=resume,
            cluster=cluster,
            on_file=report,
            scale=scale,
            **options,
        )
    if run.images > 1:
        say(f"Total: {counted(run.objects, 'object')} in {run.images} images")
    if run.failures:
        for error in run.errors:
            if error not in shown:  # from before the run was resumed
                note(f"ovalis: {error}")
        note(f"ovalis: {counted(run.failures, 'file')} of {run.files} could not be processed")
        raise typer.Exit(2)
