"""The files that have arrived in a watched folder, in order. It is on disk, so memory stays flat."""

import os
import sqlite3
import threading
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any, NamedTuple

from ovalis.errors import OvalisError

_SCHEMA = """
PRAGMA locking_mode = EXCLUSIVE;  -- with it, the write-ahead log also works on a network share
PRAGMA journal_mode = WAL;
PRAGMA synchronous = FULL;
CREATE TABLE IF NOT EXISTS arrivals (
    number INTEGER PRIMARY KEY, name BLOB, origin TEXT, digest BLOB, link INTEGER, size INTEGER,
    written REAL, fault BLOB, grown_from INTEGER, good_pages INTEGER
);
CREATE INDEX IF NOT EXISTS by_origin ON arrivals (origin);
CREATE TABLE IF NOT EXISTS names (name BLOB PRIMARY KEY, stamp TEXT, arrival INTEGER) WITHOUT ROWID;
"""


class Arrival(NamedTuple):
    """One content of one file."""

    number: int | None
    """From 1; None until it is in the ledger."""
    name: str
    origin: str
    """What a file keeps when it is renamed."""
    digest: bytes
    link: int
    """Those of its `Look`."""
    size: int
    written: float
    """In seconds since 1970."""
    fault: str
    """Why it is not whole, if the wait for that was given up."""
    grown_from: int | None
    """The arrival that it begins with, if it is that file made longer."""
    good_pages: int | None = None
    """How many of its pages need not be done again if it grows; None until that is known."""


class Ledger:
    """Any thread may use it. Nothing is handed to the work before it is safely on disk."""

    def __init__(self, path: Path, afresh: bool) -> None:
        if afresh:
            for stale in (path.with_name(path.name + "-wal"), path):
                stale.unlink(missing_ok=True)
        self._path = path
        self.lock = threading.RLock()
        """Hold it round changes that no other thread may commit halfway."""
        with self._using():
            self._database = sqlite3.connect(path, check_same_thread=False)
            self._database.executescript(_SCHEMA)
        self.count = 0
        """The number of arrivals that are on disk."""
        self.commit()

    def arrival(self, number: int) -> Arrival:
        """The one with this number."""
        return _arrival(self._run("SELECT * FROM arrivals WHERE number = ?", number)[0])

    def latest(self, name: str) -> tuple[str, int] | None:
        """The stamp that a name had when it was last looked at, and the arrival that it held."""
        rows = self._run("SELECT stamp, arrival FROM names WHERE name = ?", os.fsencode(name))
        return rows[0] if rows else None

    def alike(self, origin: str, digest: bytes) -> Arrival | None:
        """The last arrival that a file may have been renamed from."""
        query = (
            "SELECT * FROM arrivals WHERE origin = ? AND digest = ? ORDER BY number DESC LIMIT 1"
        )
        return next(map(_arrival, self._run(query, origin, digest)), None)

    def add(self, arrival: Arrival, stamp: str) -> int:
        """Queue an arrival, and give its number."""
        row = {
            **arrival._asdict(),
            "name": os.fsencode(arrival.name),
            "fault": os.fsencode(arrival.fault),
        }
        self._run(f"INSERT INTO arrivals VALUES ({', '.join('?' * len(row))})", *row.values())
        number = self._last_number()
        self._run("REPLACE INTO names VALUES (?, ?, ?)", row["name"], stamp, number)
        return number

    def found_again(self, number: int, name: str, origin: str, stamp: str) -> None:
        """Record that an arrival has been touched or renamed."""
        query = "UPDATE arrivals SET name = ?, origin = ? WHERE number = ?"
        self._run(query, os.fsencode(name), origin, number)
        self._run("REPLACE INTO names VALUES (?, ?, ?)", os.fsencode(name), stamp, number)

    def forget(self, arrival: Arrival) -> None:
        """Let a file that was gone when its turn came count as new, should it come back."""
        query = "DELETE FROM names WHERE name = ? AND arrival = ?"
        self._run(query, os.fsencode(arrival.name), arrival.number)
        self._run("UPDATE arrivals SET origin = '' WHERE number = ?", arrival.number)

    def set_good_pages(self, number: int, pages: int) -> None:
        """Record how far a stack or a video has been given out."""
        self._run("UPDATE arrivals SET good_pages = ? WHERE number = ?", pages, number)

    def commit(self) -> None:
        """Put all changes on disk."""
        with self._using():
            self._database.commit()
            self.count = self._last_number()

    def close(self) -> None:
        """Commit, and release the file."""
        self.commit()
        self._database.close()

    def _last_number(self) -> int:
        return int(self._run("SELECT max(number) FROM arrivals")[0][0] or 0)

    def _run(self, query: str, *values: object) -> list[Any]:
        with self._using():
            return self._database.execute(query, values).fetchall()

    @contextmanager
    def _using(self) -> Iterator[None]:
        with self.lock:
            try:
                yield
            except sqlite3.Error as error:
                raise OvalisError(f"Cannot keep the record {self._path}: {error}") from None


def _arrival(row: Any) -> Arrival:
    stored = Arrival(*row)
    return stored._replace(name=os.fsdecode(stored.name), fault=os.fsdecode(stored.fault))
