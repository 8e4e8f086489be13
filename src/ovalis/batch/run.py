"""The runner: any task over a sequence of units."""

import threading
from collections.abc import Iterable
from contextlib import closing
from pathlib import Path

from ovalis.batch.journal import Journal
from ovalis.batch.outputs import Outputs
from ovalis.batch.task import AnyUnit, OnOutcome, Task
from ovalis.batch.workers import Plan, StoppedError, open_workers
from ovalis.errors import OvalisError
from ovalis.io.feeds import Feed, Listed


def run_task(
    task: Task[AnyUnit],
    units: Iterable[AnyUnit] | Feed[AnyUnit],
    journal_path: Path | None,
    *,
    jobs: int | None = None,
    resume: bool = False,
    overwrite: bool = False,
    cluster: str | None = None,
    on_outcome: OnOutcome | None = None,
    stop: threading.Event | None = None,
) -> Journal:
    """Run a task on each unit, and write the results in the units' order as they come.

    Args:
        task: what is done to each unit.
        units: frames or boards. They are taken only as workers need them, and their length or
            length hint decides how many workers are worth starting. A live `Feed` goes on
            from the journal of an earlier live run without being asked to.
        journal_path: where progress is recorded; None for a run that cannot be resumed.
        jobs: the number of cores to use; by default all.
        resume: whether to go on from the journal of an earlier run.
        overwrite: whether to replace files that are not finished results of this task.
        cluster: the address of a Dask scheduler, whose workers then do the work.
        on_outcome: called with each outcome, the number of units done and the number expected.
        stop: an event that ends the run with whole outputs. Unless the run is live, it is then not
            `finished`, and can be resumed.

    Returns:
        The totals of the whole run.
    """
    if resume and not journal_path:
        raise OvalisError("--resume needs the outputs of the run to go on with")
    if resume and overwrite:
        raise OvalisError("Give --resume to go on or --overwrite to start again, not both")
    feed = units if isinstance(units, Feed) else Listed(units)
    stop = stop or threading.Event()
    plan = Plan.for_feed(feed, jobs, cluster)

    streams = task.streams(task.model.load(plan.threads))
    settings = {"kind of input": feed.live, "model": task.model.digest, **task.settings()}
    with Outputs(type(task).__name__, streams, settings, journal_path, bool(feed.live)) as outputs:
        _find_the_place(feed, outputs, resume, overwrite)
        done_before = outputs.journal.done
        try:
            with open_workers(plan, feed, stop) as workers, closing(feed.units(stop)) as waiting:
                if feed.live:
                    outputs.open()  # before the feed begins its record, and for others to follow
                for unit, outcome in workers.outcomes_in_order(task, waiting, outputs.save_if_due):
                    outputs.add(outcome, feed.bookmark(unit))
                    if on_outcome:
                        expected = 0 if feed.live else done_before + feed.expected()
                        on_outcome(outcome, outputs.journal.done, expected)
        except StoppedError:
            outputs.is_cut_short = True
        outputs.journal.waiting = feed.waiting
    return outputs.journal


def _find_the_place(feed: Feed[AnyUnit], outputs: Outputs, resume: bool, overwrite: bool) -> None:
    """Go on from an earlier run, or check that its files may be replaced."""
    if not (resume or (feed.live and not overwrite and outputs.has_live_run_to_continue())):
        outputs.check_replaceable(overwrite)
        return
    try:
        outputs.resume()
    except OvalisError as error:
        if not feed.live:
            raise
        raise OvalisError(
            f"{error}. Move its results away or name others, or add --overwrite to replace them."
        ) from None
    if bookmark := outputs.journal.bookmark:
        feed.go_on_from(bookmark)
