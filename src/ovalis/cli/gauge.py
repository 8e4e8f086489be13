"""The commands for measuring in millimetres and deciding: `calibrate` and `inspect`."""

from functools import partial
from pathlib import Path
from typing import Annotated, Literal

import typer

from ovalis.cli.batch import Cluster, Jobs, Resume, Watch, run_and_report
from ovalis.cli.console import (
    CalibrationFile,
    Draw,
    Json,
    MmPerPx,
    Model,
    Overwrite,
    note,
    parse_scale,
    say,
)
from ovalis.cli.filters import Diameter, Like, Polarity, Region, Rims, Threshold, parse_filters
from ovalis.errors import OvalisError
from ovalis.options import parse_pair

_MOST_HOLES_SHOWN = 20


def calibrate(
    images: Annotated[
        list[Path] | None,
        typer.Argument(
            metavar="IMAGE...", help="In the first, the target lies where the parts will."
        ),
    ] = None,
    out: Annotated[
        Path | None, typer.Option(metavar="FILE", help="The calibration to write.")
    ] = None,
    pattern: Annotated[
        Literal["dots", "staggered", "checkerboard"], typer.Option(help="The kind of target.")
    ] = "dots",
    grid: Annotated[
        str | None,
        typer.Option(metavar="CxR", help="Dots in a row and rows; a checkerboard's inner corners."),
    ] = None,
    pitch: Annotated[
        float | None,
        typer.Option(metavar="MM", help="From one dot to the next in a row; a square's side."),
    ] = None,
    reference: Annotated[
        float | None,
        typer.Option(metavar="MM", help="The diameter of one disc, in place of a target."),
    ] = None,
    target: Annotated[
        Path | None,
        typer.Option(
            "--print", metavar="FILE.pdf", help="Write that target, to print at true scale."
        ),
    ] = None,
    overwrite: Overwrite = False,
) -> None:
    """Measure the lens and the part's plane from photographs of a target.

    Example: ovalis calibrate grid.png --grid 11x8 --pitch 12 --out camera.json
    """
    from ovalis.io.files import protect_inputs
    from ovalis.io.overwriting import ResultFile, json_with_keys

    counts = None
    if grid:
        columns, rows = parse_pair(grid, "--grid", "xX×", "11x8")
        counts = int(columns), int(rows)
    if target:
        from ovalis.inspection.targets import write_target

        if images or out or reference or not (counts and pitch):
            raise OvalisError("--print takes --grid, --pitch and --pattern, and no image")
        with ResultFile(target, "target").writing(overwrite):
            width, height = write_target(target, counts, pitch, pattern)
        say(f"{target}: {width:g} x {height:g} mm. Print it at 100%, and check the bar's length.")
        return
    if not (images and out):
        raise OvalisError("Give the target's images and --out, or --print to make a target")
    from ovalis.inspection import calibrate as calibration

    protect_inputs([out], images)
    signature = json_with_keys("format_version", "lens", "plane")
    with ResultFile(out, "calibration", ".json", signature).writing(overwrite):
        result = calibration.calibrate(images, counts, pitch, pattern=pattern, reference=reference)
        result.save(out)
    if reference:
        per_px = result.plane[0][0] * 2 / abs(complex(result.width, result.height))
        say(
            f"{out}: {per_px:.6g} mm a pixel. One disc shows neither the lens's distortion nor a tilt."
        )
    else:
        say(
            f"{out}: residual {result.residual_px:.3f} px; the target spans {result.covered:.0%} of the image"
        )


def inspect(
    paths: Annotated[
        list[Path],
        typer.Argument(
            metavar="PATH...",
            help="Images, videos or folders; or camera:N. "
            "For --draft: good parts, a DXF drawing or a drill file.",
        ),
    ],
    spec: Annotated[
        Path | None, typer.Option(metavar="PART.toml", help="What a good part looks like.")
    ] = None,
    draft: Annotated[
        Path | None, typer.Option(metavar="PART.toml", help="Write a spec from these.")
    ] = None,
    master: Annotated[
        Path | None,
        typer.Option(metavar="IMAGE", help="A part whose holes have their nominal sizes."),
    ] = None,
    mm_per_px: MmPerPx = None,
    calibration: CalibrationFile = None,
    model: Model = "round",
    csv: Annotated[
        Path | None, typer.Option(metavar="FILE", help="Save a row for each hole of each part.")
    ] = None,
    json: Json = None,
    summary: Annotated[
        Path | None, typer.Option(metavar="FILE", help="Save a CSV row for each part.")
    ] = None,
    stats: Annotated[
        Path | None,
        typer.Option(metavar="FILE", help="Save each hole's mean, spread and Cpk as CSV."),
    ] = None,
    draw: Draw = None,
    like: Like = None,
    region: Region = None,
    polarity: Polarity = None,
    diameter: Diameter = None,
    rims: Rims = "all",
    threshold: Threshold = None,
    watch: Watch = False,
    jobs: Jobs = None,
    resume: Resume = False,
    overwrite: Overwrite = False,
    cluster: Cluster = None,
) -> None:
    """Pass or fail parts by their holes. Exit status 1 if any fails.

    A part's outer contour is not checked, unless it is a round rim that the spec names. The
    filters, from --like to --threshold, choose the holes of a --draft.

    Example: ovalis inspect parts/ --spec part.toml --draw marked/
    """
    from ovalis.batch.inspect import inspect_files
    from ovalis.io.files import protect_inputs

    scale = parse_scale(mm_per_px, calibration)
    if draft and not spec:
        from ovalis.cli.draft import write_draft

        if csv or json or summary or stats or watch:
            raise OvalisError(
                "--csv, --json, --summary, --stats and --watch go with --spec, not --draft"
            )
        filters = parse_filters(like, region, polarity, diameter, rims, threshold)
        write_draft(paths, draft, model, scale, calibration, master, draw, filters, overwrite)
        return
    if draft or not spec:
        raise OvalisError("Give --spec to inspect parts, or --draft to write a spec")
    if like or region or polarity or diameter or rims != "all" or threshold is not None:
        raise OvalisError("Filters choose the holes of a --draft. With --spec, the spec does.")

    protect_inputs([csv, json, summary, stats], filter(None, [calibration]))
    run = partial(
        inspect_files,
        paths,
        spec,
        model,
        scale=scale,
        master=master,
        csv=csv,
        json=json,
        summary=summary,
        stats=stats,
        draw=draw,
        watch=watch,
        jobs=jobs,
        resume=resume,
        overwrite=overwrite,
        cluster=cluster,
    )
    journal = run_and_report(run, "Inspecting", "part")
    if csv and journal.done > 1:
        _say_capabilities(csv)
    failed = journal.counts.get("failed", 0)
    if failed and (resume or journal.live):  # the status counts verdicts of earlier starts too
        note(f"ovalis: {failed} of {journal.done} failed, counting from the first start")
    if journal.failures or journal.waiting:
        raise typer.Exit(2)
    if failed:
        raise typer.Exit(1)


def _say_capabilities(csv: Path) -> None:
    """Print each hole's mean, spread and Cpk; of many holes, the least capable."""
    from ovalis.inspection.capability import capabilities

    holes = [hole for hole in capabilities(csv) if hole.cpk is not None]
    if len(holes) > _MOST_HOLES_SHOWN:
        say(f"The least capable of {len(holes)} holes; --stats saves them all:")
        holes = sorted(holes, key=lambda hole: hole.cpk or 0)[:_MOST_HOLES_SHOWN]
    for hole in holes:
        say(
            f"{hole.hole}: mean {hole.mean:.4f}, sd {hole.sd:.4f}, Cpk {hole.cpk} in {hole.measured} parts"
        )
