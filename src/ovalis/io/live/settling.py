"""Waiting until each new file of a watched folder is whole, and entering it in the ledger once."""

import logging
import os
import queue
import stat
import threading
import time
from collections.abc import Sequence
from contextlib import closing, suppress
from dataclasses import dataclass
from pathlib import Path

from ovalis.io.folders import IMAGE_SUFFIXES, UNREAD_SUFFIXES
from ovalis.io.live.ledger import Arrival, Ledger
from ovalis.io.live.looks import Look, has_grown, look_at
from ovalis.io.live.noticing import Events, Sweeps
from ovalis.io.live.writers import has_writer

# How long a file must stay unchanged before it is taken:
_QUIET_SECONDS = 0.2  # if it looks whole, and the system cannot say whether a writer has it open
_DOUBT_SECONDS = 3.0  # if it would look the same half written
_PATIENCE_SECONDS = 30.0  # if it is not whole, or a writer has it open

_RECHECK_SECONDS = 0.1
_STEP_SECONDS = 0.02  # the longest spell of one job, so that a backlog delays no event
_LAST_WAIT_SECONDS = 2.0  # after a stop, for files that were arriving
_COARSE_CLOCK_SECONDS = 3.0  # FAT keeps times to 2 s
_MOST_UNSETTLED = 2000  # a sweep waits at this many, so that a backlog takes no memory
_MOST_HELD_FILES = 32
_MOST_HELD_BYTES = 64_000_000


@dataclass
class _Unsettled:
    """A file that has changed since it was last entered."""

    first_seen: float
    stamp: str = ""
    unchanged_since: float = 0.0
    due: float = 0.0
    """When to look again."""
    needs: float = 0.0
    """The seconds that it must stay unchanged, by the last look at this stamp."""


class Settler:
    """Fills the ledger. `run` belongs on a thread of its own, so that it sees what the work misses."""

    def __init__(self, root: Path, folders: Sequence[Path], ledger: Ledger) -> None:
        self._root, self._folders, self._ledger = root, folders, ledger
        self._unsettled: dict[str, _Unsettled] = {}
        self._has_warned_of_reuse = False
        self.held: dict[int, bytes] = {}
        """The content of a few arrivals by number, in case they are gone before their turn."""

    @property
    def unsettled(self) -> list[str]:
        """The names of files that are still being written."""
        return list(self._unsettled)

    def run(self, stop: threading.Event, abandon: threading.Event) -> None:
        """Until `abandon`, or until `stop` and a last sweep."""
        sweeps = Sweeps(self._root, self._folders)
        with closing(Events(self._root, self._folders)) as events:
            while not (stop.is_set() or abandon.is_set()):
                is_busy = self._sweep(sweeps) | self._settle()
                with suppress(queue.Empty):
                    self._notice(events.names.get(timeout=0 if is_busy else _STEP_SECONDS))
                    for _ in range(events.names.qsize()):
                        self._notice(events.names.get())
        sweeps.begin_again()
        last_sweep, deadline = sweeps.finished + 1, time.monotonic() + _LAST_WAIT_SECONDS
        while time.monotonic() < deadline and not abandon.is_set():
            is_sweeping = sweeps.finished < last_sweep
            if not (is_sweeping or self._unsettled):
                break
            if not (is_sweeping and self._sweep(sweeps)) | self._settle():
                time.sleep(_STEP_SECONDS)

    def _sweep(self, sweeps: Sweeps) -> bool:
        return len(self._unsettled) < _MOST_UNSETTLED and sweeps.step(self._notice, _STEP_SECONDS)

    def _notice(self, name: str) -> bool:
        """Start waiting for a file, unless it is as the ledger knows it. Says whether it is news."""
        if name in self._unsettled:
            self._unsettled[name].due = 0.0
            return False
        status, latest = self._status(name), self._ledger.latest(name)
        if not status or (latest and latest[0] == _stamp(status)):
            return False
        self._unsettled[name] = _Unsettled(time.monotonic())
        return True

    def _settle(self) -> bool:
        """Look at the files that are due, and say whether time ran out before the last."""
        began, is_busy = time.monotonic(), False
        for name in [name for name, file in self._unsettled.items() if file.due <= began]:
            if is_busy := time.monotonic() - began > _STEP_SECONDS:
                break
            if self._is_settled(name, self._unsettled[name]):
                del self._unsettled[name]
        self._ledger.commit()
        return is_busy

    def _is_settled(self, name: str, file: _Unsettled) -> bool:
        """Enter the file if its time has come. One that is gone is settled too."""
        path, now = self._root / name, time.monotonic()
        if not (status := self._status(name)):
            return True
        if _stamp(status) != file.stamp:
            file.stamp, file.unchanged_since, file.needs = _stamp(status), now, 0.0
            if now - file.first_seen > _PATIENCE_SECONDS:
                logging.getLogger("ovalis").warning("Waiting for %s, which keeps changing", path)
                file.first_seen = float("inf")
        quiet, file.due = now - file.unchanged_since, now + _RECHECK_SECONDS
        if quiet < file.needs:
            return False
        is_open = has_writer(path)
        if is_open is False:  # a local disk, whose clock is ours
            quiet = max(quiet, time.time() - status.st_ctime)
        elif quiet < (_PATIENCE_SECONDS if is_open else _QUIET_SECONDS):
            return False
        look = look_at(path)
        file.needs = _PATIENCE_SECONDS if look.fault else _DOUBT_SECONDS * look.doubtful
        after = self._status(name)
        if quiet < file.needs or not after or _stamp(after) != file.stamp:
            return False
        if not _is_raw_beside_its_picture(path):
            with self._ledger.lock:
                self._enter(name, status, look)
        return True

    def _enter(self, name: str, status: os.stat_result, look: Look) -> None:
        """Queue new content. A file that was only touched or renamed is not new."""
        origin, stamp = _origin(status), "" if _may_change_unseen(status) else _stamp(status)
        latest = self._ledger.latest(name)
        earlier = self._ledger.arrival(latest[1]) if latest else None
        same = earlier if earlier and earlier.digest == look.digest else None
        if not same and (alike := self._ledger.alike(origin, look.digest)):
            left_behind = self._status(alike.name)
            same = None if left_behind and _origin(left_behind) == origin else alike
        if same and same.number:
            if (
                same is earlier
                and origin != same.origin
                and status.st_mtime > same.written + _DOUBT_SECONDS
            ):
                message = "%s has a new date but the same bytes, and is not taken again"
                logging.getLogger("ovalis").warning(message, name)
            self._ledger.found_again(same.number, name, origin, stamp)
            return
        grown_from = None
        if earlier and has_grown(self._root / name, earlier.size, earlier.digest, earlier.link):
            grown_from = earlier.number
        if earlier and not (grown_from or earlier.fault):
            self._warn_of_reuse(name)
        facts = look.digest, look.link, status.st_size, status.st_mtime, look.fault
        number = self._ledger.add(Arrival(None, name, origin, *facts, grown_from), stamp)
        room = _MOST_HELD_BYTES - sum(map(len, list(self.held.values())))
        if look.data and len(look.data) <= room and len(self.held) < _MOST_HELD_FILES:
            self.held[number] = look.data

    def _warn_of_reuse(self, name: str) -> None:
        if not self._has_warned_of_reuse:
            self._has_warned_of_reuse = True
            logging.getLogger("ovalis").warning(
                "%s has new content, and is taken again. A picture that is replaced before it has "
                "been seen cannot be counted, so give each a name of its own.",
                name,
            )

    def _status(self, name: str) -> os.stat_result | None:
        try:
            status = os.stat(f"{self._root}/{name}")  # noqa: PTH116 (a Path doubles a sweep's time)
        except OSError:
            return None
        return status if stat.S_ISREG(status.st_mode) else None


def _origin(status: os.stat_result) -> str:
    return f"{status.st_ino} {status.st_size} {status.st_mtime_ns}"


def _stamp(status: os.stat_result) -> str:
    """Changes whenever the content may have. The content itself then decides."""
    return f"{_origin(status)} {status.st_ctime_ns}"


def _may_change_unseen(status: os.stat_result) -> bool:
    """Whether the disk keeps whole seconds, and another write now would leave the same stamp."""
    is_coarse = not (status.st_mtime_ns % 10**9 or status.st_ctime_ns % 10**9)
    return is_coarse and abs(time.time() - status.st_mtime) < _COARSE_CLOCK_SECONDS


def _is_raw_beside_its_picture(path: Path) -> bool:
    """A camera may write the raw file first, so a sweep can have seen it alone."""
    return path.suffix.lower() in UNREAD_SUFFIXES and any(
        path.with_suffix(spelling).exists()
        for suffix in IMAGE_SUFFIXES
        for spelling in (suffix, suffix.upper())
    )
