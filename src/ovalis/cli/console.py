"""What the commands share: options, their parsing, and where text goes."""

import os
import sys
import threading
import time
from collections.abc import Callable, Iterator, Mapping
from contextlib import ExitStack, contextmanager
from functools import cache
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, TextIO

import typer

from ovalis.errors import OvalisError
from ovalis.options import parse_mm_per_px

if TYPE_CHECKING:
    from rich.progress import Progress, TaskID

    from ovalis.gauging.millimetres import Scale

_QUIET_SECONDS = 2
"""A run that is over sooner writes no progress to a log."""
reader_gone = threading.Event()
"""Set once the program that reads our output has ended, as `head` does."""

Paths = Annotated[
    list[Path], typer.Argument(metavar="PATH...", help="Images, videos or folders; or camera:N.")
]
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

Overwrite = Annotated[
    bool,
    typer.Option("--overwrite", help="Replace files that are not this command's finished results."),
]


def printable(text: str) -> str:
    """Escape control characters, so that a file name cannot move the cursor or start a line."""
    if text.isprintable():
        return text
    return "".join(char if char.isprintable() else ascii(char)[1:-1] for char in text)


def say(line: str) -> None:
    """Print a result to standard output."""
    _print(printable(line), sys.stdout)


def note(message: str) -> None:
    """Print a message to standard error."""
    _print("\n".join(map(printable, message.split("\n"))), sys.stderr)


def _print(text: str, stream: TextIO) -> None:
    try:
        print(text, file=stream, flush=True)
    except BrokenPipeError:  # left to Click, it would give status 1, which says that a part failed
        with Path(os.devnull).open("wb") as nowhere:
            os.dup2(nowhere.fileno(), stream.fileno())
        reader_gone.set()


def say_fields(fields: Mapping[str, object]) -> None:
    """Print a line for each name and value."""
    from ovalis.io.tables import format_fields

    for line in format_fields(fields):
        say(line)


@contextmanager
def progress_bar(what: str) -> Iterator[Callable[[float, str], None]]:
    """Yields a function that takes the share done and a few words. A log gets a line each tenth."""
    if not sys.stderr.isatty():
        began, shown = time.monotonic(), 0

        def log(share: float, words: str) -> None:
            nonlocal shown
            if int(10 * share) > shown and time.monotonic() - began > _QUIET_SECONDS:
                shown = int(10 * share)
                note(f"{what} {share:.0%} {words}")

        yield log
        return
    with ExitStack() as stack:

        @cache
        def bar() -> "tuple[Progress, TaskID]":
            """Shown at the first news, since one image and a live run have no progress."""
            from rich.console import Console
            from rich.progress import Progress, TextColumn

            shown = Progress(
                *Progress.get_default_columns(),
                TextColumn("{task.fields[words]}"),
                console=Console(stderr=True),
                transient=True,
                redirect_stdout=sys.stdout.isatty(),
            )
            return stack.enter_context(shown), shown.add_task(what, total=1, words="")

        def show(share: float, words: str) -> None:
            progress, task = bar()
            progress.update(task, completed=share, words=words)

        yield show


def parse_scale(mm_per_px: str | None, calibration: Path | None) -> "Scale | None":
    """The scale that `--mm-per-px` or `--calibration` gives, if either does."""
    if mm_per_px and calibration:
        raise OvalisError("Give --mm-per-px or --calibration, not both")
    if calibration:
        from ovalis.gauging.calibration import Calibration

        return Calibration.load(calibration)
    return parse_mm_per_px(mm_per_px) if mm_per_px else None
