"""Where the work runs, and getting its outcomes back in order."""

import multiprocessing
import os
import signal
import threading
import time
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
from dataclasses import dataclass, replace
from typing import Any

import cv2

from ovalis.batch.cluster import open_cluster
from ovalis.batch.task import AnyUnit, Outcome, Task
from ovalis.errors import DroppedFrameError, OvalisError
from ovalis.io.feeds import IDLE_SECONDS, Feed
from ovalis.parallel import MOST_THREADS, core_count

_UNITS_TO_PAY_FOR_A_PROCESS = 16
_LARGEST_CHUNK = 8  # units sent to a worker at once
_LEAST_CHUNKS_PER_SLOT = 8  # so that the workers finish at about the same time
_CHUNKS_AHEAD_PER_SLOT = 3
_LIVE_CHUNKS_AHEAD_PER_SLOT = 2  # a live frame's result waits for those ahead of it
_LARGEST_LIVE_CHUNK = 1000  # all but the last are dropped frames
_CHECK_SECONDS = 2.0
_STOP_SECONDS = 0.1  # between looks at the stop event
_OWN_PROCESS = ContextVar("own_process", default=False)


class StoppedError(Exception):
    """The run was told to stop before its last unit."""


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
    def for_feed(feed: Feed[Any], jobs: int | None, cluster: str | None) -> "Plan":
        """A core for each unit, or several each if there are fewer units than cores."""
        cores = jobs or core_count()
        workers = max(1, min(cores, MOST_THREADS if feed.live else feed.expected()))
        return Plan(workers, 1 if cluster else cores // workers, cluster)


@dataclass
class Workers:
    """Running threads, processes or a cluster."""

    executor: Executor
    slots: int
    """The number of chunks that can be worked on at once."""
    threads: int
    feed: Feed[Any]
    stop: threading.Event
    check: Callable[[], None] = lambda: None
    """Called now and then during a long wait, to raise if no result can come."""

    def __post_init__(self) -> None:
        self._pending: deque[tuple[list[Any], Future[list[Outcome]]]] = deque()

    def outcomes_in_order(
        self, task: Task[AnyUnit], units: Iterator[AnyUnit | None], on_idle: Callable[[], None]
    ) -> Iterator[tuple[AnyUnit, Outcome]]:
        """Yield each unit with its outcome. Only a few are worked ahead, so memory stays flat.

        A live feed ends by itself at a stop. For any other, a stop raises `StoppedError`.
        """
        live = self.feed.live
        ahead = self.slots * (_LIVE_CHUNKS_AHEAD_PER_SLOT if live else _CHUNKS_AHEAD_PER_SLOT)
        chunks, has_ended, checked_at = self._chunks(units), False, time.monotonic()
        while self._pending or not has_ended:
            is_ready = bool(self._pending) and self._pending[0][1].done()
            has_room = not has_ended and len(self._pending) < ahead
            if self._pending and self.stop.is_set() and not live:
                raise StoppedError
            if is_ready:
                done, future = self._pending.popleft()
                yield from zip(done, future.result(), strict=True)
                checked_at = time.monotonic()
            elif has_room and (chunk := next(chunks, None)) != []:
                if chunk is None:
                    has_ended = True
                else:
                    future = self.executor.submit(_process, task, chunk, self.threads)
                    self._pending.append((chunk, future))
            elif self._pending:
                wait([self._pending[0][1]], IDLE_SECONDS if has_room else _STOP_SECONDS)
                on_idle()
                if time.monotonic() - checked_at > _CHECK_SECONDS:
                    self.check()
                    checked_at = time.monotonic()
            else:
                time.sleep(IDLE_SECONDS)
                on_idle()

    def cancel(self) -> None:
        """Drop the work that has not begun."""
        for _, future in self._pending:
            future.cancel()

    def _chunks(self, units: Iterator[AnyUnit | None]) -> Iterator[list[AnyUnit]]:
        """Units in lists that are worth sending. A list is empty while a live feed has none."""
        even_share = self.feed.expected() // (_LEAST_CHUNKS_PER_SLOT * self.slots)
        size = _LARGEST_LIVE_CHUNK if self.feed.live else max(1, min(_LARGEST_CHUNK, even_share))
        chunk: list[AnyUnit] = []
        for unit in units:
            if unit is not None:
                chunk.append(unit)
            if unit is None or len(chunk) == size or self.feed.goes_alone(unit):
                yield chunk
                chunk = []
        if chunk:
            yield chunk


@contextmanager
def open_workers(plan: Plan, feed: Feed[Any], stop: threading.Event) -> Iterator[Workers]:
    """Start the workers or connect to them. Leaving the context drops any work not yet begun."""
    if _OWN_PROCESS.get():
        cv2.setNumThreads(plan.threads)
    with ExitStack() as stack:
        if plan.cluster:
            cluster = stack.enter_context(open_cluster(plan.cluster))
            slots = max(2, cluster.threads())
            workers = Workers(cluster.executor, slots, plan.threads, feed, stop, cluster.check)
            stack.callback(workers.cancel)
        else:
            executor = stack.enter_context(_local(plan, feed.expected(), stop))
            workers = Workers(executor, plan.workers, plan.threads, feed, stop)
        yield workers


def _process(task: Task[AnyUnit], units: Sequence[AnyUnit], threads: int) -> list[Outcome]:
    detector = task.model.load(threads)
    outcomes = []
    for unit in units:
        try:
            outcomes.append(task.process(unit, detector))
        except OvalisError as error:
            message = str(error) if unit.place in str(error) else f"{unit.place}: {error}"
            is_dropped = isinstance(error, DroppedFrameError)
            outcomes.append(replace(task.failure(unit, message), dropped=is_dropped))
    return outcomes


@contextmanager
def _local(plan: Plan, units: int, stop: threading.Event) -> Iterator[Executor]:
    executor: Executor
    if plan.workers > MOST_THREADS and units >= _UNITS_TO_PAY_FOR_A_PROCESS * plan.workers:
        spawn = multiprocessing.get_context("spawn")
        executor = ProcessPoolExecutor(plan.workers, spawn, _start_process, (plan.threads,))
    else:
        executor = ThreadPoolExecutor(plan.workers)
    try:
        yield executor
    except BrokenExecutor:
        if stop.is_set():  # the signal went to the workers too
            raise StoppedError from None
        raise OvalisError(
            "A worker process died, perhaps for lack of memory. Try fewer --jobs, with --resume."
        ) from None
    finally:
        executor.shutdown(cancel_futures=True)  # a pool that breaks trips over other cancelling


def _start_process(threads: int) -> None:
    signal.signal(signal.SIGINT, signal.SIG_IGN)  # Ctrl-C is for the run's own process
    cv2.setNumThreads(threads)
    threading.Thread(target=_end_with_parent, daemon=True).start()


def _end_with_parent() -> None:
    """End this worker when the run's process is killed, which would otherwise leave it waiting."""
    if parent := multiprocessing.parent_process():
        parent.join()
        os._exit(1)
