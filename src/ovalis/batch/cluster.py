"""A Dask cluster as an executor, and its faults as messages."""

import logging
import time
from collections.abc import Iterator
from concurrent.futures import CancelledError, Executor
from contextlib import contextmanager, suppress
from typing import Any

from ovalis.errors import OvalisError, needs_extra

_ANSWER_SECONDS = 10
_SECONDS_WITHOUT_WORKERS = 30
"""Long enough for workers that were started together with the run, or are being replaced."""


class Cluster:
    """A connection to a scheduler."""

    def __init__(self, address: str, client: Any) -> None:
        self._address, self._client = address, client
        self._deserted_at: float | None = None
        self.executor: Executor = client.get_executor(pure=False)

    def threads(self) -> int:
        """The threads of all workers together."""
        try:
            threads: dict[str, int] = self._client.nthreads(callback_timeout=3 * _ANSWER_SECONDS)
        except Exception:  # a closed, closing or silent connection each fail in their own way
            raise _lost(self._address) from None
        return sum(threads.values())

    def check(self) -> None:
        """Called while a result is awaited. Ends the run if none can come."""
        if self.threads():
            self._deserted_at = None
        elif self._deserted_at is None:
            self._deserted_at = time.monotonic()
            logging.getLogger("ovalis").warning("Waiting for a worker to join %s", self._address)
        elif time.monotonic() - self._deserted_at > _SECONDS_WITHOUT_WORKERS:
            raise OvalisError(
                f"The Dask scheduler at {self._address} has had no worker for "
                f"{_SECONDS_WITHOUT_WORKERS} s. Start one with: dask worker {self._address}"
            )


@contextmanager
def open_cluster(address: str) -> Iterator[Cluster]:
    """Connect to a scheduler. Losing it inside the context is an `OvalisError`."""
    with needs_extra("cluster"):
        from distributed import Client, KilledWorker
    try:
        client = Client(address, timeout=_ANSWER_SECONDS, set_as_default=False)
    except (OSError, ValueError) as error:
        raise OvalisError(f"There is no Dask scheduler at {address}: {error}") from None
    try:
        yield Cluster(address, client)
    except KilledWorker:
        raise OvalisError(
            "Several workers died on the same files, perhaps for lack of memory"
        ) from None
    except OvalisError:
        raise
    except Exception as error:
        if isinstance(error, CancelledError) or client.status != "running":
            raise _lost(address) from None
        raise
    finally:
        with suppress(OSError):
            client.close(timeout=_ANSWER_SECONDS)


def _lost(address: str) -> OvalisError:
    return OvalisError(f"Lost the Dask scheduler at {address}. Once it is back, add --resume.")
