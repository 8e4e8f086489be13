"""What the commands that run over many frames or boards share: options and reporting."""

from collections.abc import Callable
from typing import TYPE_CHECKING, Annotated

import typer

from ovalis.cli.console import note, progress_bar, say

if TYPE_CHECKING:
    from ovalis.batch.journal import Journal
    from ovalis.batch.task import Outcome

Jobs = Annotated[
    int | None, typer.Option(min=1, max=1024, metavar="N", help="Cores to use [default: all].")
]
Resume = Annotated[bool, typer.Option("--resume", help="Go on with a run that was stopped.")]
Cluster = Annotated[str | None, typer.Option(metavar="ADDRESS", help="A Dask scheduler.")]


def run_and_report(run: Callable[..., "Journal"], doing: str, noun: str) -> "Journal":
    """Call `run(on_outcome=...)`, and print its results, errors and progress as they come.

    `doing` labels the progress bar, and `noun` names one unit of work.
    """
    from ovalis.batch.journal import storable
    from ovalis.batch.workers import own_process
    from ovalis.gauging.summary import counted

    shown = set()
    with own_process(), progress_bar(doing) as advance:

        def report(outcome: "Outcome", done: int, expected: int) -> None:
            for line in outcome.lines:
                say(line)
            if outcome.error:
                note(f"ovalis: {outcome.error}")
                shown.add(storable(outcome.error))
            if expected > 1:
                advance(done / expected, f"{done} of {counted(expected, noun)}")

        journal = run(on_outcome=report)
    for error in journal.errors:
        if error not in shown:  # from before the run was resumed
            note(f"ovalis: {error}")
    if journal.failures and journal.done > 1:
        note(f"ovalis: {counted(journal.failures, noun)} of {journal.done} could not be processed")
    return journal


def say_total(journal: "Journal", found: str, noun: str) -> None:
    """Print a line such as "Total: 4 objects in 3 images", if there were several."""
    from ovalis.gauging.summary import counted

    if (processed := journal.done - journal.failures) > 1:
        say(f"Total: {counted(journal.counts[found + 's'], found)} in {counted(processed, noun)}")
