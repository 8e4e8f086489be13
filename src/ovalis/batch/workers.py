"""Where the work runs, and getting its results back in order."""

import itertools
import multiprocessing
import os
import threading
from collections import deque
from collections.abc import Iterator, Sequence
from concurrent.futures import Executor, Future, ProcessPoolExecutor, ThreadPoolExecutor
from contextlib import contextmanager

from ovalis.batch.work import FileResult, Job, process_files
from ovalis.errors import OvalisError, needs_extra

_MOST_THREADS = 4  # beyond this the Python between the compiled steps becomes the limit
_FILES_TO_PAY_FOR_A_PROCESS = 16
_LARGEST_CHUNK = 8


def results_in_order(
    job: Job, names: Sequence[str], workers: int, cluster: str | None
) -> Iterator[FileResult]:
    """Only a few files are ahead of the one being written, so memory stays flat."""
    with _cluster(cluster) if cluster else _local(workers, len(names)) as (executor, slots):
        size = max(1, min(_LARGEST_CHUNK, len(names) // (8 * slots)))
        chunks = (names[start : start + size] for start in range(0, len(names), size))
        submitted = (executor.submit(process_files, job, chunk) for chunk in chunks)
        pending: deque[Future[list[FileResult]]] = deque(itertools.islice(submitted, 3 * slots))
        try:
            while pending:
                yield from pending.popleft().result()
                pending.extend(itertools.islice(submitted, 1))
        finally:
            for future in pending:
                future.cancel()


@contextmanager
def _local(workers: int, files: int) -> Iterator[tuple[Executor, int]]:
    executor: Executor = ThreadPoolExecutor(workers)
    if workers > _MOST_THREADS and files >= _FILES_TO_PAY_FOR_A_PROCESS * workers:
        executor = ProcessPoolExecutor(
            workers, multiprocessing.get_context("spawn"), _end_with_parent
        )
    with executor:
        yield executor, workers


@contextmanager
def _cluster(address: str) -> Iterator[tuple[Executor, int]]:
    with needs_extra("cluster"):
        from distributed import Client
    try:
        client = Client(address, timeout=10, set_as_default=False)
    except (OSError, ValueError) as error:
        raise OvalisError(f"There is no Dask scheduler at {address}: {error}") from None
    with client:
        yield client.get_executor(pure=False), max(2, sum(client.nthreads().values()))


def _end_with_parent() -> None:
    def watch() -> None:
        if parent := multiprocessing.parent_process():
            parent.join()
            os._exit(1)

    threading.Thread(target=watch, daemon=True).start()
