"""What the commands that run over many frames or boards share: options and reporting."""

import time
from collections.abc import Callable
from typing import TYPE_CHECKING, Annotated

import typer

from ovalis.cli.console import note, progress_bar, reader_gone, say
from ovalis.cli.stopping import BROKEN_PIPE, stop_on_signals

if TYPE_CHECKING:
    from ovalis.batch.journal import Journal
    from ovalis.batch.task import Outcome

_SECONDS_BETWEEN_DROP_NOTES = 5.0

Jobs = Annotated[
    int | None, typer.Option(min=1, max=1024, metavar="N", help="Cores to use [default: all].")
]
Resume = Annotated[bool, typer.Option("--resume", help="Go on with a run that was stopped.")]
Watch = Annotated[
    bool, typer.Option("--watch", help="Go on taking the folders' new files, until Ctrl-C.")
]
Cluster = Annotated[str | None, typer.Option(metavar="ADDRESS", help="A Dask scheduler.")]


def run_and_report(run: Callable[..., "Journal"], doing: str, noun: str) -> "Journal":
    """Call `run(on_outcome=..., stop=...)`, and print its results, errors and progress as they come.

    `doing` labels the progress bar, and `noun` names one unit of work. A run that a signal cuts
    short ends the command.
    """
    from ovalis.batch.journal import ERRORS_KEPT, storable
    from ovalis.batch.workers import own_process
    from ovalis.gauging.summary import counted

    shown, drops = set[str](), _Drops()
    with own_process(), stop_on_signals() as stop, progress_bar(doing) as advance:

        def report(outcome: "Outcome", done: int, expected: int) -> None:
            for line in outcome.lines:
                say(line)
            if outcome.dropped:
                drops.add(outcome.error)
            elif outcome.error:
                note(f"ovalis: {outcome.error}")
                if len(shown) < ERRORS_KEPT:
                    shown.add(storable(outcome.error))
            if expected > 1:
                advance(done / expected, f"{done} of {counted(expected, noun)}")
            if reader_gone.is_set():
                stop.ask(BROKEN_PIPE)

        journal = run(on_outcome=report, stop=stop.event)
    for error in journal.errors:
        if error not in shown:  # from before the run was resumed
            note(f"ovalis: {error}")
    if (unread := journal.failures - journal.dropped) and journal.done > 1:
        note(f"ovalis: {counted(unread, noun)} of {journal.done} could not be processed")
    if journal.live:
        note(f"ovalis: {journal.dropped} of {counted(journal.done, 'frame')} dropped")
    if journal.waiting:
        note(f"ovalis: {counted(journal.waiting, 'file')} still waiting, for the next start")
    if stop.event.is_set() and not journal.finished:
        advice = ". Add --resume to go on." if journal.lengths else ""
        note(f"ovalis: stopped after {counted(journal.done, noun)}{advice}")
        raise typer.Exit(stop.status)
    return journal


class _Drops:
    """Says now and then how many frames have been dropped. A line for each would bury the rest."""

    def __init__(self) -> None:
        self._count, self._next_note = 0, 0.0

    def add(self, error: str) -> None:
        self._count += 1
        if time.monotonic() >= self._next_note:
            note(f"ovalis: {error} ({self._count} since this start)")
            self._next_note = time.monotonic() + _SECONDS_BETWEEN_DROP_NOTES


def say_total(journal: "Journal", found: str, noun: str) -> None:
    """Print a line such as "Total: 4 objects in 3 images", if there were several."""
    from ovalis.gauging.summary import counted

    if (processed := journal.done - journal.failures) > 1:
        say(f"Total: {counted(journal.counts[found + 's'], found)} in {counted(processed, noun)}")
