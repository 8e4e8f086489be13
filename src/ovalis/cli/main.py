"""The entry point: the list of commands, and turning faults into messages and exit statuses."""

import gc
import io
import logging
import os
import sys
import traceback
import warnings
from typing import Annotated

import typer

from ovalis import __version__
from ovalis.cli import demo, detect, gauge, learn, lumber, serve
from ovalis.cli.console import note
from ovalis.errors import OvalisError

_ALLOCATIONS_BETWEEN_COLLECTIONS = 200_000
"""With Python's default, a fifth of start-up goes on scanning freshly imported modules."""

app = typer.Typer(
    no_args_is_help=True,
    add_completion=False,
    pretty_exceptions_enable=False,
    rich_markup_mode=None,
    context_settings={"help_option_names": ["-h", "--help"], "max_content_width": 100},
)
for command in (
    demo.demo,
    detect.detect,
    learn.evaluate,
    learn.train,
    learn.convert,
    lumber.align,
    lumber.board,
    lumber.match,
    gauge.calibrate,
    gauge.inspect,
    serve.serve,
):
    app.command()(command)


def _show_version(asked: bool) -> None:
    if asked:
        print(f"ovalis {__version__}")
        raise typer.Exit


@app.callback()
def _ovalis(
    version: Annotated[
        bool,
        typer.Option("--version", callback=_show_version, is_eager=True, help="Show the version."),
    ] = False,
) -> None:
    """Find, measure and count ellipses and circles in industrial images.

    Exit status: 0 done, 1 a part failed inspection, 2 bad usage or an unreadable input.
    """


class _ToStandardError(logging.Handler):
    def emit(self, record: logging.LogRecord) -> None:
        note(record.getMessage())


def main() -> None:
    """Run the command in `sys.argv`, and exit with its status."""
    # Ovalis spreads its own work over the cores, and reports bad files in its own words.
    os.environ.setdefault("OPENBLAS_NUM_THREADS", "1")
    os.environ.setdefault("OPENCV_LOG_LEVEL", "SILENT")
    os.environ.setdefault("PYDANTIC_DISABLE_PLUGINS", "__all__")  # the search for them is slow
    warnings.filterwarnings("ignore", module="PIL")
    for library in ("tifffile", "imagecodecs", "distributed.client"):
        logging.getLogger(library).disabled = True
    gc.set_threshold(_ALLOCATIONS_BETWEEN_COLLECTIONS)
    if isinstance(sys.stdout, io.TextIOWrapper):  # a file name may not fit the terminal's encoding
        sys.stdout.reconfigure(errors="backslashreplace")
    logger = logging.getLogger("ovalis")
    logger.handlers, logger.propagate = [_ToStandardError()], False
    logger.setLevel(logging.INFO)
    try:
        app(prog_name="ovalis")
    except OvalisError as error:
        note(f"ovalis: {error}")
    except OSError as error:
        file = f": {error.filename}" if error.filename else ""
        note(f"ovalis: {error.strerror or error}{file}")
    except MemoryError:
        note("ovalis: out of memory; try fewer --jobs or a smaller image")
    except Exception:  # Python's own status would be 1, which says that a part failed
        traceback.print_exc()
    finally:
        gc.freeze()  # spares a last scan of every module as Python exits
    sys.exit(2)
