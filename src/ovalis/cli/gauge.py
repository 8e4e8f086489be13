"""The commands for measuring in millimetres and deciding: `calibrate` and `inspect`."""

import json as json_module
import os
from pathlib import Path
from typing import Annotated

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
) -> None:
    """Pass or fail parts by their holes. Exit status 1 if any fails.

    Example: ovalis inspect parts/ --spec part.toml --draw marked/
    """
    from ovalis.api import Detector
    from ovalis.inspection import verdict
    from ovalis.inspection.spec import Spec
    from ovalis.io.files import protect_inputs, write_text
    from ovalis.io.folders import OVERLAY_SUFFIX, find_images, page_name
    from ovalis.io.images import read_pages, write_image
    from ovalis.io.results import to_records

    root, names = find_images(paths)
    detector, scale = Detector(model), parse_scale(mm_per_px, calibration)
    if draft and not spec:
        if draft.exists() or len(names) > 1:
            raise OvalisError("--draft takes one image and a file that does not exist yet")
        drafted = verdict.draft_spec(root / names[0], detector, scale)
        link = calibration and Path(os.path.relpath(calibration, draft.parent)).as_posix()
        write_text(draft, drafted.model_copy(update={"calibration": link}).to_toml())
        return say(
            f"{draft}: "
            + ", ".join(
                f"{hole.count} x {hole.diameter:g} {drafted.unit}" for hole in drafted.holes
            )
        )
    if draft or not spec:
        raise OvalisError("Give --spec to inspect parts, or --draft to write a spec")

    wanted = Spec.load(spec)
    scale = verdict.spec_scale(wanted, scale)
    settings = [spec, *map(Path, filter(None, [calibration, wanted.calibration]))]
    protect_inputs([json], [*settings, *(root / name for name in names)])
    records, status = [], 0
    for file in names:
        try:
            for page, pixels in read_pages(root / file):
                name, result = (
                    page_name(file, page),
                    verdict.inspect(pixels, wanted, detector, scale),
                )
                say(f"{name}: {'PASS' if result.passed else 'FAIL'}")
                for fault in result.faults:
                    say(f"  {fault.message}")
                if draw:
                    write_image(draw / (name + OVERLAY_SUFFIX), result.overlay(pixels))
                if json:
                    faults = [fault._asdict() for fault in result.faults]
                    records.append(
                        {
                            "image": name,
                            "passed": result.passed,
                            "faults": faults,
                            "ellipses": to_records(result.holes),
                        }
                    )
                status = max(status, not result.passed)
        except OvalisError as error:
            say(f"{file}: ERROR")
            note(f"ovalis: {error}")
            records.append({"image": file, "passed": False, "error": str(error)})
            status = 2
    if json:
        write_text(json, json_module.dumps({"format_version": 1, "parts": records}, indent=1))
    raise typer.Exit(int(status))
