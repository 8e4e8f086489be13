"""Spreading compiled loops, which hold no GIL, over cores."""

from collections.abc import Callable, Sequence
from concurrent.futures import ThreadPoolExecutor
from typing import TypeVar

import cv2

Item = TypeVar("Item")
Result = TypeVar("Result")


def core_count() -> int:
    """The cores that this process may use, container limits included."""
    return cv2.getNumberOfCPUs()


def map_threads(
    work: Callable[[Item], Result], items: Sequence[Item], threads: int
) -> list[Result]:
    """The result for each item, in order, from up to `threads` threads."""
    if min(threads, len(items)) <= 1:
        return [work(item) for item in items]
    with ThreadPoolExecutor(threads) as pool:
        return list(pool.map(work, items))


def row_spans(rows: int, threads: int, least: int = 12) -> list[tuple[int, int]]:
    """Start and stop of a few parts for each thread, none so small that a thread is wasted on it."""
    parts = max(1, min(2 * threads, rows // least))
    return [(rows * k // parts, rows * (k + 1) // parts) for k in range(parts)]
