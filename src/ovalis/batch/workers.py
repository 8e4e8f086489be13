"""Where the work runs, and getting its outcomes back in order."""

import itertools
import multiprocessing
import os
import threading
from collections import deque
from collections.abc import Callable, Iterator, Sequence
from concurrent.futures import (
    BrokenExecutor,
    Executor,
    Future,
    ProcessPoolExecutor,
    ThreadPoolExecutor,
    wait,
)
from contextlib import ExitStack, contextmanager
from contextvars import ContextVar
from dataclasses import dataclass

import cv2

from ovalis.batch.cluster import open_cluster
from ovalis.batch.task import AnyUnit, Outcome, Task
from ovalis.errors import OvalisError
from ovalis.parallel import core_count

_MOST_THREADS = 4  # beyond this the Python between the compiled steps becomes the limit
_UNITS_TO_PAY_FOR_A_PROCESS = 16
_LARGEST_CHUNK = 8  # units sent to a worker at once
_LEAST_CHUNKS_PER_SLOT = 8  # so that the workers finish at about the same time
_CHUNKS_AHEAD_PER_SLOT = 3
_CHECK_SECONDS = 2.0
_OWN_PROCESS = ContextVar("own_process", default=False)


@contextmanager
def own_process() -> Iterator[None]:
    """Let the runs inside set OpenCV's thread count, which holds for the whole process.

    Only the command does this. In a user's program that setting is the user's.
    """
    token = _OWN_PROCESS.set(True)
    try:
        yield
    finally:
        _OWN_PROCESS.reset(token)


@dataclass(frozen=True)
class Plan:
    """How the cores are shared."""

    workers: int
    """The number of units that are worked on at once on this machine."""
    threads: int
    """The cores for each unit."""
    cluster: str | None

    @staticmethod
    def for_units(units: int, jobs: int | None, cluster: str | None) -> "Plan":
        """A core for each unit, or several each if there are fewer units than cores."""
        cores = jobs or core_count()
        workers = max(1, min(cores, units))
        return Plan(workers, 1 if cluster else cores // workers, cluster)


@dataclass
class Workers:
    """Running threads, processes or a cluster."""

    executor: Executor
    slots: int
    """The number of chunks that can be worked on at once."""
    threads: int
    expected_units: int
    check: Callable[[], None] = lambda: None
    """Called now and then during a long wait, to raise if no result can come."""

    def __post_init__(self) -> None:
        self._pending: deque[Future[list[Outcome]]] = deque()

    def outcomes_in_order(
        self, task: Task[AnyUnit], units: Iterator[AnyUnit]
    ) -> Iterator[tuple[AnyUnit, Outcome]]:
        """Yield each unit with its outcome. Only a few are worked ahead, so memory stays flat."""
        even_share = self.expected_units // (_LEAST_CHUNKS_PER_SLOT * self.slots)
        chunk_size = max(1, min(_LARGEST_CHUNK, even_share))
        chunks: deque[list[AnyUnit]] = deque()
        while True:
            while len(chunks) < _CHUNKS_AHEAD_PER_SLOT * self.slots:
                if not (chunk := list(itertools.islice(units, chunk_size))):
                    break
                chunks.append(chunk)
                self._pending.append(self.executor.submit(_process, task, chunk, self.threads))
            if not chunks:
                return
            while not wait([self._pending[0]], _CHECK_SECONDS).done:
                self.check()
            yield from zip(chunks.popleft(), self._pending.popleft().result(), strict=True)

    def cancel(self) -> None:
        """Drop the work that has not begun."""
        for future in self._pending:
            future.cancel()


@contextmanager
def open_workers(plan: Plan, expected_units: int) -> Iterator[Workers]:
    """Start the workers or connect to them. Leaving the context drops any work not yet begun."""
    if _OWN_PROCESS.get():
        cv2.setNumThreads(plan.threads)
    with ExitStack() as stack:
        if plan.cluster:
            cluster = stack.enter_context(open_cluster(plan.cluster))
            slots = max(2, cluster.threads())
            workers = Workers(cluster.executor, slots, plan.threads, expected_units, cluster.check)
        else:
            executor = stack.enter_context(_local(plan, expected_units))
            workers = Workers(executor, plan.workers, plan.threads, expected_units)
        stack.callback(workers.cancel)
        yield workers


def _process(task: Task[AnyUnit], units: Sequence[AnyUnit], threads: int) -> list[Outcome]:
    detector = task.model.load(threads)
    outcomes = []
    for unit in units:
        try:
            outcomes.append(task.process(unit, detector))
        except OvalisError as error:
            message = str(error) if unit.place in str(error) else f"{unit.place}: {error}"
            outcomes.append(task.failure(unit, message))
    return outcomes


@contextmanager
def _local(plan: Plan, units: int) -> Iterator[Executor]:
    executor: Executor
    if plan.workers > _MOST_THREADS and units >= _UNITS_TO_PAY_FOR_A_PROCESS * plan.workers:
        spawn = multiprocessing.get_context("spawn")
        executor = ProcessPoolExecutor(plan.workers, spawn, _start_process, (plan.threads,))
    else:
        executor = ThreadPoolExecutor(plan.workers)
    try:
        with executor:
            yield executor
    except BrokenExecutor:
        raise OvalisError(
            "A worker process died, perhaps for lack of memory. Try fewer --jobs, with --resume."
        ) from None


def _start_process(threads: int) -> None:
    cv2.setNumThreads(threads)
    threading.Thread(target=_end_with_parent, daemon=True).start()


def _end_with_parent() -> None:
    """End this worker when the run's process is killed, which would otherwise leave it waiting."""
    if parent := multiprocessing.parent_process():
        parent.join()
        os._exit(1)
