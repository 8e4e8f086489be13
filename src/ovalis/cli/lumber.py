"""The commands for whole boards: `align`, `board` and `match`."""

import re
from functools import partial
from pathlib import Path
from typing import Annotated, Literal

import typer

from ovalis.cli.batch import Cluster, Jobs, Resume, run_and_report, say_total
from ovalis.cli.console import Model, Overwrite, note, printable, say
from ovalis.errors import OvalisError
from ovalis.options import parse_length, parse_mm_per_px, parse_size

Limits = Annotated[
    Path | None, typer.Option(metavar="F.toml", help="Your limits for each class of board.")
]
Summary = Annotated[Path | None, typer.Option(metavar="F.csv", help="Save a row for each board.")]


def align(
    scan: Annotated[Path, typer.Argument(metavar="SCAN", help="A raw line scan of one face.")],
    out: Annotated[Path, typer.Argument(metavar="OUT", help="The straightened image.")],
    method: Annotated[Literal["robust", "paper", "threshold"], typer.Option()] = "robust",
    shifts: Annotated[
        Path | None, typer.Option(metavar="F.csv", help="Save each line's shift.")
    ] = None,
    n: Annotated[
        int | None, typer.Option("--n", help="paper: neighbouring lines [default: 100].")
    ] = None,
    p: Annotated[
        float | None, typer.Option("--p", help="paper: the power of their distance [default: 1].")
    ] = None,
    k: Annotated[
        float | None, typer.Option("--k", help="paper: the order of the norm [default: 2].")
    ] = None,
    max_shift: Annotated[int | None, typer.Option(help="paper: in pixels [default: 64].")] = None,
    overwrite: Overwrite = False,
) -> None:
    """Straighten a scan of a board that bumped on its way through.

    Example: ovalis align raw.png straight.png --shifts shifts.csv
    """
    from ovalis.csv_text import format_rows
    from ovalis.io.files import protect_inputs, write_text
    from ovalis.io.images import read_image, write_image
    from ovalis.io.overwriting import ResultFile
    from ovalis.lumber.align import align as straighten

    protect_inputs([out, shifts], [scan])
    image_file = ResultFile(out, "aligned scan")
    signature = re.compile("line,shift\r\n").match
    shifts_file = ResultFile(shifts, "shifts", ".csv", signature) if shifts else None
    for file in filter(None, [image_file, shifts_file]):
        file.check(overwrite)
    given = {"n": n, "p": p, "k": k, "max_shift": max_shift}
    settings = {name: value for name, value in given.items() if value is not None}
    pixels = read_image(scan)
    try:
        aligned = straighten(pixels, method, **settings)
    except OvalisError as error:
        raise OvalisError(f"{scan}: {error}") from None
    write_image(out, aligned.pixels)
    image_file.mark_finished()
    if shifts_file:
        rows = [("line", "shift"), *enumerate(aligned.shifts.tolist())]
        write_text(shifts_file.path, format_rows(rows))
        shifts_file.mark_finished()
    say(
        f"{out}: {len(aligned.shifts)} lines shifted by {aligned.shifts.min()} to {aligned.shifts.max()} px"
    )


def board(
    faces: Annotated[
        list[Path],
        typer.Argument(
            metavar="FACE...|FOLDER",
            help="One raw scan, two, four in order round the board, the frames of one face, "
            "or a folder with a subfolder for each board.",
        ),
    ],
    size: Annotated[
        str | None,
        typer.Option(metavar="WxT", help="Width and thickness: 140x38 in mm, or 5.5x1.5in."),
    ] = None,
    length: Annotated[
        str | None,
        typer.Option(
            metavar="L", help="3660 in mm, or 3.6m or 12ft. Grading needs it or --mm-per-px."
        ),
    ] = None,
    mm_per_px: Annotated[
        str | None, typer.Option(metavar="ALONG[,ACROSS]", help="Of the first face.")
    ] = None,
    frames: Annotated[
        bool, typer.Option("--frames", help="The images are consecutive frames of one face.")
    ] = False,
    limits: Limits = None,
    summary: Summary = None,
    out: Annotated[Path | None, typer.Option(metavar="DIR", help="Save the report here.")] = None,
    model: Model = "knots",
    jobs: Jobs = None,
    resume: Resume = False,
    overwrite: Overwrite = False,
    cluster: Cluster = None,
) -> None:
    """Find and measure a whole board's knots, and join four faces in 3-D.

    Example: ovalis board f0.png f1.png f2.png f3.png --size 140x38 --length 3660 --out report/
    """
    from ovalis.batch.board import measure_boards

    stated, unit_mm = parse_size(size) if size else (None, None)
    run = partial(
        measure_boards,
        faces,
        model,
        limits=limits,
        out=out,
        jobs=jobs,
        resume=resume,
        overwrite=overwrite,
        cluster=cluster,
        summary=summary,
        frames=frames,
        size=stated and (stated[0] * (unit_mm or 1), stated[1] * (unit_mm or 1)),
        length=_length_mm(length, 1),
        mm_per_px=parse_mm_per_px(mm_per_px) if mm_per_px else None,
    )
    journal = run_and_report(run, "Measuring", "board")
    say_total(journal, "knot", "board")
    if journal.failures:
        raise typer.Exit(2)


def match(
    table: Annotated[
        Path,
        typer.Argument(metavar="FACES.csv", help="Columns board, face, x, y, z, a, b and theta."),
    ],
    size: Annotated[
        str,
        typer.Option(metavar="WxT", help="Width and thickness in the table's unit: 5.5x1.5in."),
    ],
    csv: Annotated[
        Path | None,
        typer.Option(metavar="FILE", help="Save the table with its `knot` column here."),
    ] = None,
    summary: Summary = None,
    length: Annotated[
        str | None, typer.Option(metavar="L", help="In the table's unit, or 3.6m or 12ft.")
    ] = None,
    limits: Limits = None,
    reorient: Annotated[
        bool,
        typer.Option("--reorient", help="Put right the faces that the knots show to be mirrored."),
    ] = False,
    overwrite: Overwrite = False,
) -> None:
    """Group a table of knot faces into knots, and measure each board.

    Example: ovalis match faces.csv --size 5.5x1.5in --csv knots.csv --summary boards.csv
    """
    from ovalis.batch.match import match_table
    from ovalis.gauging.summary import counted

    stated, unit_mm = parse_size(size)
    boards = match_table(
        table,
        stated,
        unit_mm,
        length=_length_mm(length, unit_mm or 1),
        csv=csv,
        summary=summary,
        limits=limits,
        reorient=reorient,
        overwrite=overwrite,
    )
    faces, knots = (
        sum(len(each.rows) for each in boards),
        sum(each.numbers.max() for each in boards),
    )
    say(f"{faces} faces make {knots} knots")
    if mirrored := [each for each in boards if each.mirrored]:
        outcome = (
            "They were put right."
            if reorient
            else "They were taken as given; --reorient puts them right."
        )
        note(
            f"ovalis: the knots show mirrored faces on {counted(len(mirrored), 'board')} of {len(boards)}, "
            f"as on '{printable(mirrored[0].name)}', where {' and '.join(mirrored[0].mirrored)}. {outcome}"
        )
        if limits and not reorient:
            raise typer.Exit(2)


def _length_mm(text: str | None, bare_unit_mm: float) -> float | None:
    if text is None:
        return None
    length, unit_mm = parse_length(text)
    return length * (unit_mm or bare_unit_mm)
