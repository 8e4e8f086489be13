"""Spreading compiled loops, which hold no GIL, over cores."""

import os
import threading
from collections import deque
from collections.abc import Callable, Iterable, Iterator, Sequence
from concurrent.futures import Future, ThreadPoolExecutor, wait
from functools import cache, wraps
from typing import Any, TypeVar

import cv2

MOST_THREADS = 4
"""On more images at once, the Python between the compiled steps becomes the limit."""

Item = TypeVar("Item")
Result = TypeVar("Result")

_MOST_HELPERS = 64  # threads in the whole process; one is started only if none is idle


def core_count() -> int:
    """The cores that this process may use, container limits included."""
    return cv2.getNumberOfCPUs()


@cache
def _helpers() -> ThreadPoolExecutor:
    """Kept, since one detection spreads several pieces of under a millisecond."""
    return ThreadPoolExecutor(_MOST_HELPERS, "ovalis")


if hasattr(os, "register_at_fork"):  # a forked process has none of its parent's threads
    os.register_at_fork(after_in_child=_helpers.cache_clear)


def map_threads(
    work: Callable[[Item], Result], items: Sequence[Item], threads: int
) -> list[Result]:
    """The result for each item, in order, from this thread and up to `threads - 1` others."""
    results: list[Any] = [None] * len(items)
    waiting = enumerate(list(items))

    def take_items() -> None:
        for place, item in waiting:
            results[place] = work(item)

    helping = [_helpers().submit(take_items) for _ in range(min(threads, len(items)) - 1)]
    try:
        take_items()
    finally:
        started = [helper for helper in helping if not helper.cancel()]
        wait(started)
    for helper in started:
        helper.result()
    return results


def map_ahead(
    work: Callable[[Item], Result], items: Iterable[Item], threads: int
) -> Iterator[Result]:
    """As `map_threads`, but each item is taken only when a thread is about to be free for it."""
    pending: deque[Future[Result]] = deque()
    with ThreadPoolExecutor(threads) as pool:
        for item in items:
            pending.append(pool.submit(work, item))
            if len(pending) > 2 * threads:
                yield pending.popleft().result()
        yield from (future.result() for future in pending)


def row_spans(rows: int, threads: int, least: int = 12) -> list[tuple[int, int]]:
    """Start and stop of a few parts for each thread, none so small that a thread is wasted on it."""
    parts = max(1, min(4 * threads if threads > 1 else 1, rows // least))
    return [(rows * k // parts, rows * (k + 1) // parts) for k in range(parts)]


def over_rows(work: Callable[[slice], None], rows: int, threads: int, least: int = 12) -> None:
    """Do `work` on each of the `row_spans`."""
    map_threads(work, [slice(*span) for span in row_spans(rows, threads, least)], threads)


def once_for_each_thread(make: Callable[[], Result]) -> Callable[[], Result]:
    """Like `functools.cache`, for memory that threads must not share."""
    made = threading.local()

    @wraps(make)
    def own() -> Any:
        if not hasattr(made, "value"):
            made.value = make()
        return made.value

    return own
