"""The commands for measuring in millimetres and deciding: `calibrate` and `inspect`."""

import os
from functools import partial
from pathlib import Path
from typing import Annotated

import typer

from ovalis.cli.batch import Cluster, Jobs, Resume, run_and_report
from ovalis.cli.console import (
    CalibrationFile,
    Draw,
    Json,
    MmPerPx,
    Model,
    Paths,
    note,
    parse_scale,
    say,
)
from ovalis.errors import OvalisError
from ovalis.options import parse_pair


def calibrate(
    images: Annotated[
        list[Path],
        typer.Argument(
            metavar="IMAGE...", help="In the first, the grid lies where the parts will."
        ),
    ],
    grid: Annotated[str, typer.Option(metavar="CxR", help="Columns and rows of dots.")],
    pitch: Annotated[float, typer.Option(metavar="MM", help="From one dot to the next.")],
    out: Annotated[Path, typer.Option(metavar="FILE", help="The calibration to write.")],
) -> None:
    """Measure the lens and the part's plane from photographs of a dot grid.

    Example: ovalis calibrate grid.png --grid 11x8 --pitch 12 --out camera.json
    """
    from ovalis.inspection import calibrate as calibration
    from ovalis.io.files import protect_inputs

    protect_inputs([out], images)
    columns, rows = parse_pair(grid, "--grid", "xX×", "11x8")
    result = calibration.calibrate(images, (int(columns), int(rows)), pitch)
    result.save(out)
    say(
        f"{out}: residual {result.residual_px:.3f} px; the dots span {result.covered:.0%} of the image"
    )


def inspect(
    paths: Paths,
    spec: Annotated[
        Path | None, typer.Option(metavar="PART.toml", help="What a good part looks like.")
    ] = None,
    draft: Annotated[
        Path | None, typer.Option(metavar="PART.toml", help="Write a spec from one good part.")
    ] = None,
    mm_per_px: MmPerPx = None,
    calibration: CalibrationFile = None,
    model: Model = "round",
    draw: Draw = None,
    json: Json = None,
    jobs: Jobs = None,
    resume: Resume = False,
    cluster: Cluster = None,
) -> None:
    """Pass or fail parts by their holes. Exit status 1 if any fails.

    Example: ovalis inspect parts/ --spec part.toml --draw marked/
    """
    from ovalis.batch.inspect import inspect_files
    from ovalis.io.files import protect_inputs

    if draft and not spec:
        _write_draft(paths, draft, model, mm_per_px, calibration)
        return
    if draft or not spec:
        raise OvalisError("Give --spec to inspect parts, or --draft to write a spec")

    protect_inputs([json], filter(None, [calibration]))
    run = partial(
        inspect_files,
        paths,
        spec,
        model,
        scale=parse_scale(mm_per_px, calibration),
        json=json,
        draw=draw,
        jobs=jobs,
        resume=resume,
        cluster=cluster,
    )
    journal = run_and_report(run, "Inspecting", "part")
    failed = journal.counts["failed"]
    if resume and failed:  # the status counts verdicts that this run did not print
        note(f"ovalis: {failed} of {journal.done} failed, counting those before the resume")
    if journal.failures:
        raise typer.Exit(2)
    if failed:
        raise typer.Exit(1)


def _write_draft(
    paths: list[Path], draft: Path, model: str, mm_per_px: str | None, calibration: Path | None
) -> None:
    from ovalis.api import Detector
    from ovalis.inspection.verdict import draft_spec
    from ovalis.io.files import write_text
    from ovalis.io.folders import find_images

    root, names = find_images(paths)
    if draft.exists() or len(names) > 1:
        raise OvalisError("--draft takes one image and a file that does not exist yet")
    spec = draft_spec(root / names[0], Detector(model), parse_scale(mm_per_px, calibration))
    if calibration:
        link = Path(os.path.relpath(calibration, draft.parent)).as_posix()
        spec = spec.model_copy(update={"calibration": link})
    write_text(draft, spec.to_toml())
    sizes = ", ".join(f"{hole.count} x {hole.diameter:g} {spec.unit}" for hole in spec.holes)
    say(f"{draft}: {sizes}")
