"""What the commands share: options, their parsing, and where text goes."""

import sys
import time
from collections.abc import Callable, Iterator, Mapping
from contextlib import contextmanager
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import typer

from ovalis.errors import OvalisError
from ovalis.options import parse_mm_per_px

if TYPE_CHECKING:
    from ovalis.gauging.millimetres import Scale

Paths = Annotated[list[Path], typer.Argument(metavar="PATH...", help="Image files or folders.")]
Set = Annotated[
    Path, typer.Argument(metavar="SET", help="A folder of images and labels, or a label file.")
]
Model = Annotated[
    str,
    typer.Option(
        metavar="NAME|DIR", help="round, knots, knots-rcnn, circles-svm, or a model folder."
    ),
]
MmPerPx = Annotated[str | None, typer.Option(metavar="X[,Y]", help="Millimetres per pixel.")]
CalibrationFile = Annotated[
    Path | None, typer.Option(metavar="FILE", help="From `ovalis calibrate`.")
]
Draw = Annotated[
    Path | None, typer.Option(metavar="DIR", help="Save an overlay of each image here.")
]
Json = Annotated[
    Path | None, typer.Option("--json", metavar="FILE", help="Save the results as JSON.")
]


def printable(text: str) -> str:
    """A file name must not be able to move the cursor or start a line of its own."""
    return (
        text
        if text.isprintable()
        else "".join(c if c.isprintable() else ascii(c)[1:-1] for c in text)
    )


def say(line: str) -> None:
    """A result, to standard output."""
    print(printable(line))


def note(message: str) -> None:
    """A message, to standard error."""
    print("\n".join(map(printable, message.split("\n"))), file=sys.stderr)


def say_fields(fields: Mapping[str, object]) -> None:
    for name, value in fields.items():
        say(f"{name:<{max(map(len, fields))}}  {value}")


@contextmanager
def progress_bar(what: str) -> Iterator[Callable[[float, str], None]]:
    """Yields a function that takes the share done and a few words. A log gets a line each tenth."""
    if not sys.stderr.isatty():
        began, shown = time.monotonic(), 0

        def log(share: float, words: str) -> None:
            nonlocal shown
            if int(10 * share) > shown and time.monotonic() - began > 2:
                shown = int(10 * share)
                note(f"{what} {share:.0%} {words}")

        yield log
        return
    from rich import progress
    from rich.console import Console

    columns = (
        *progress.Progress.get_default_columns(),
        progress.TextColumn("{task.fields[words]}"),
    )
    with progress.Progress(
        *columns, console=Console(stderr=True), transient=True, redirect_stdout=sys.stdout.isatty()
    ) as bar:
        task = bar.add_task(what, total=1, words="")
        yield lambda share, words: bar.update(task, completed=share, words=words)


def parse_scale(mm_per_px: str | None, calibration: Path | None) -> "Scale | None":
    if mm_per_px and calibration:
        raise OvalisError("Give --mm-per-px or --calibration, not both")
    if calibration:
        from ovalis.gauging.calibration import Calibration

        return Calibration.load(calibration)
    return parse_mm_per_px(mm_per_px) if mm_per_px else None
