"""Long work that the page starts, watches and can cancel. One job runs at a time."""

import logging
import threading
import uuid
from collections.abc import Callable
from dataclasses import dataclass, field
from typing import Any

from ovalis.errors import OvalisError
from ovalis.web.station import ConflictError


class _CancelledError(Exception):
    """Unwinds a job's work."""


@dataclass
class Job:
    """The work fills in `result` and `files` as it goes."""

    kind: str
    command: str
    """What gives the same result in a terminal."""
    basis: str = ""
    """What else the result depends on, so that the page can tell when it is out of date."""
    id: str = field(default_factory=lambda: uuid.uuid4().hex)
    state: str = "running"
    """Then "done", "cancelled" or "failed"."""
    share: float = 0.0
    words: str = "Starting"
    result: dict[str, Any] = field(default_factory=dict)
    files: dict[str, bytes] = field(default_factory=dict)
    cancelling: bool = False

    def advance(self, share: float, words: str) -> None:
        """Report progress. This is where a cancelled job stops."""
        if self.cancelling:
            raise _CancelledError
        self.share, self.words = share, words

    def record(self) -> dict[str, Any]:
        """As plain values, with only the names of the files."""
        return vars(self) | {"files": list(self.files)}


class Jobs:
    """The latest job of each kind, which outlives the tab that started it."""

    def __init__(self) -> None:
        self.latest: dict[str, Job] = {}
        self._lock = threading.Lock()

    def start(self, job: Job, work: Callable[[Job], None]) -> None:
        """Run `work` in the background."""
        with self._lock:
            if any(other.state == "running" for other in self.latest.values()):
                raise ConflictError("Another job is running. Wait for it, or cancel it.")
            self.latest = self.latest | {job.kind: job}
        threading.Thread(target=_run, args=(job, work), daemon=True).start()


def _run(job: Job, work: Callable[[Job], None]) -> None:
    try:
        work(job)
        job.share, job.state = 1.0, "done"
    except _CancelledError:
        job.words, job.state = "Cancelled", "cancelled"
    except Exception as error:  # the page must never wait for a job that has died
        if not isinstance(error, OvalisError | OSError):
            logging.getLogger("ovalis").exception("The job failed")
        job.words, job.state = str(error) or type(error).__name__, "failed"
