"""Result files that grow as a run goes, kept in step with its journal."""

import hashlib
import itertools
import os
import time
from collections.abc import Iterator, Mapping
from contextlib import ExitStack, suppress
from pathlib import Path
from typing import BinaryIO, Self

from ovalis.batch.journal import Journal, fingerprints
from ovalis.batch.streams import Stream
from ovalis.batch.task import Outcome, Unit
from ovalis.errors import OvalisError

_JOURNAL_SECONDS = 1.0


class Outputs:
    """A context in which outcomes are added to the result files, one unit after another."""

    def __init__(
        self,
        streams: Mapping[str, Stream],
        settings: Mapping[str, object],
        journal_path: Path | None,
    ) -> None:
        self._streams = streams
        self._journal_path = journal_path
        paths = {name: str(stream.path) for name, stream in streams.items()}
        self.journal = Journal(settings=fingerprints({**settings, **paths}))
        self._names_digest = hashlib.sha256()
        self._files: dict[str, BinaryIO] = {}
        self._saved_at = time.monotonic()

    def resume(self, units: Iterator[Unit]) -> None:
        """Take up the earlier run's journal, and move `units` past those that it has done."""
        assert self._journal_path
        if not self._journal_path.exists():
            for stream in self._streams.values():
                if stream.path.exists():
                    raise OvalisError(
                        f"Cannot resume: there is no record of the run that wrote {stream.path}"
                    )
            return
        earlier = Journal.load(self._journal_path)
        now, before = self.journal.settings, earlier.settings
        if changed := [name for name in now | before if now.get(name) != before.get(name)]:
            raise OvalisError(f"Cannot resume: the earlier run had another {' and '.join(changed)}")
        for unit in itertools.islice(units, earlier.done):
            self._count_name(unit.name)
        if self._names_digest.hexdigest() != earlier.names_digest:
            raise OvalisError("Cannot resume: files have come or gone among those already done")
        for name, length in earlier.lengths.items():
            path = self._streams[name].path
            if not path.exists() or path.stat().st_size < length:
                raise OvalisError(f"Cannot resume: {path} has lost part of its results")
        self.journal = earlier

    def __enter__(self) -> Self:
        fresh = not self.journal.lengths
        if fresh:
            self._save()  # first, so that an older journal can never describe the new files
        with ExitStack() as stack:
            for name, stream in self._streams.items():
                stream.path.parent.mkdir(parents=True, exist_ok=True)
                self._files[name] = stack.enter_context(stream.path.open("ab"))
            for name, file in self._files.items():
                file.seek(file.truncate(self.journal.lengths.get(name, 0)))
                if fresh:
                    file.write(_encoded(self._streams[name].head))
            self._closing = stack.pop_all()
        return self

    def add(self, name: str, outcome: Outcome) -> None:
        """Write the entries of the unit with this name, and count it as done."""
        for stream_name, entry in outcome.entries.items():
            stream, file = self._streams[stream_name], self._files[stream_name]
            first = file.tell() == len(_encoded(stream.head))
            file.write(_encoded(stream.text(entry, first)))
        self._count_name(name)
        self.journal.count(outcome.counts, outcome.error)
        if time.monotonic() - self._saved_at > _JOURNAL_SECONDS:
            self._save()

    def __exit__(self, fault: type[BaseException] | None, *details: object) -> None:
        if fault:
            # The last saved journal stands, since the counts may be halfway through a unit.
            with suppress(OSError):
                self._closing.close()
            return
        with self._closing:
            self._save()  # before the tails, so that a finished run can take up further files
            for name, file in self._files.items():
                file.write(_encoded(self._streams[name].tail))

    def _count_name(self, name: str) -> None:
        self._names_digest.update(os.fsencode(name) + b"\0")

    def _save(self) -> None:
        for file in self._files.values():
            file.flush()
            os.fsync(file.fileno())
        self.journal.lengths = {name: file.tell() for name, file in self._files.items()}
        self.journal.names_digest = self._names_digest.hexdigest()
        if self._journal_path:
            self.journal.save(self._journal_path)
        self._saved_at = time.monotonic()


def _encoded(text: str) -> bytes:
    return text.encode(errors="backslashreplace")
