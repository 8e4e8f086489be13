"""`ovalis serve`."""

from pathlib import Path
from typing import Annotated

import typer

from ovalis.cli.console import CalibrationFile, note
from ovalis.errors import needs_extra


def serve(
    folder: Annotated[
        Path | None, typer.Argument(metavar="[FOLDER]", help="Images to look at and label.")
    ] = None,
    port: Annotated[
        int, typer.Option(min=0, max=65535, metavar="N", help="0 takes any free one.")
    ] = 8765,
    host: Annotated[
        str, typer.Option(metavar="ADDRESS", help="Any but a loopback address needs --token.")
    ] = "127.0.0.1",
    token: Annotated[
        str | None, typer.Option(envvar="OVALIS_TOKEN", help="A secret of 16 or more characters.")
    ] = None,
    model: Annotated[
        list[str] | None,
        typer.Option(metavar="NAME|DIR", help="Repeat for each [default: the shipped ones]."),
    ] = None,
    spec: Annotated[
        Path | None, typer.Option(metavar="FILE", help="The spec that /api/inspect judges by.")
    ] = None,
    calibration: CalibrationFile = None,
    browser: Annotated[bool, typer.Option(help="Open the page, when run from a terminal.")] = True,
) -> None:
    """Open a page to count, label, teach and inspect, and serve the HTTP endpoints.

    Example: ovalis serve photos/
    """
    with needs_extra("web"):
        from ovalis.web.server import run

    run(
        folder,
        model or [],
        host,
        port,
        token,
        browser,
        lambda address: note(f"Ovalis is at {address} (Ctrl+C stops it)"),
        spec,
        calibration,
    )
