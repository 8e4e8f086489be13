"""The runner: any task over a sequence of units."""

import itertools
from collections.abc import Iterable
from operator import length_hint
from pathlib import Path

from ovalis.batch.journal import Journal
from ovalis.batch.outputs import Outputs
from ovalis.batch.task import AnyUnit, OnOutcome, Task
from ovalis.batch.workers import Plan, open_workers
from ovalis.errors import OvalisError


def run_task(
    task: Task[AnyUnit],
    units: Iterable[AnyUnit],
    journal_path: Path | None,
    *,
    jobs: int | None = None,
    resume: bool = False,
    overwrite: bool = False,
    cluster: str | None = None,
    on_outcome: OnOutcome | None = None,
) -> Journal:
    """Run a task on each unit, and write the results in the units' order as they come.

    Args:
        task: what is done to each unit.
        units: frames or boards. They are taken only as workers need them, and their length or
            length hint decides how many workers are worth starting.
        journal_path: where progress is recorded; None for a run that cannot be resumed.
        jobs: the number of cores to use; by default all.
        resume: whether to go on from the journal of an earlier run.
        overwrite: whether to replace files that are not finished results of this task.
        cluster: the address of a Dask scheduler, whose workers then do the work.
        on_outcome: called with each outcome, the number of units done and the number expected.

    Returns:
        The totals of the whole run.
    """
    if resume and not journal_path:
        raise OvalisError("--resume needs the outputs of the run to go on with")
    if resume and overwrite:
        raise OvalisError("Give --resume to go on or --overwrite to start again, not both")
    rest = iter(units)
    first = list(itertools.islice(rest, 1))  # reaching a stack adds its pages to the length hint
    waiting = itertools.chain(first, rest)
    plan = Plan.for_units(length_hint(units), jobs, cluster)

    streams = task.streams(task.model.load(plan.threads))
    settings = {"model": task.model.digest, **task.settings()}
    with Outputs(type(task).__name__, streams, settings, journal_path) as outputs:
        if resume:
            outputs.resume(waiting)
        else:
            outputs.check_replaceable(overwrite)
        with open_workers(plan, length_hint(units) - outputs.journal.done) as workers:
            for unit, outcome in workers.outcomes_in_order(task, waiting):
                outputs.add(unit.name, outcome)
                if on_outcome:
                    on_outcome(outcome, outputs.journal.done, length_hint(units))
    return outputs.journal
