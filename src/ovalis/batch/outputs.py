"""Result files that grow as a run goes, kept in step with its journal."""

import hashlib
import itertools
import logging
import os
import time
from collections.abc import Iterator, Mapping
from contextlib import ExitStack, suppress
from pathlib import Path
from typing import BinaryIO, Self

from ovalis.batch.journal import Journal, fingerprints, require_same
from ovalis.batch.streams import Stream
from ovalis.batch.task import Outcome, Unit
from ovalis.errors import OvalisError
from ovalis.io.overwriting import ResultFile, sole_writer

_JOURNAL_SECONDS = 1.0


class Outputs:
    """A context in which outcomes are added to the result files, one unit after another.

    No other run can write the files meanwhile. Earlier ones stay until there is something to write.
    """

    def __init__(
        self,
        task_name: str,
        streams: Mapping[str, Stream],
        settings: Mapping[str, object],
        journal_path: Path | None,
    ) -> None:
        self._streams = streams
        self._journal_path = journal_path
        paths = {name: str(stream.path) for name, stream in streams.items()}
        self.journal = Journal(settings=fingerprints({**settings, **paths}))
        run = hashlib.sha256(repr(sorted(self.journal.settings.items())).encode()).hexdigest()
        self._results = {
            name: ResultFile(each.path, f"{task_name} {name}", each.suffix, each.begins_like, run)
            for name, each in streams.items()
        }
        self._names_digest = hashlib.sha256()
        self._files: dict[str, BinaryIO] = {}
        self._is_open = False
        self._saved_at = time.monotonic()

    def __enter__(self) -> Self:
        for result in self._results.values():
            result.check_name()
        paths = [result.path for result in self._results.values()]
        with ExitStack() as stack:
            for path in paths or filter(None, [self._journal_path]):
                stack.enter_context(sole_writer(path))
            self._closing = stack.pop_all()
        return self

    def check_replaceable(self, overwrite: bool) -> None:
        """Refuse to start afresh over an unfinished run, or over files that are not its results."""
        for result in self._results.values():
            result.check(overwrite)
        # Without result files, only the journal knows of an unfinished run.
        path = self._journal_path
        if path and not self._results and not overwrite and Journal.is_unfinished(path):
            raise OvalisError(
                f"{path.parent} is from a run that did not finish. "
                "Add --resume to go on with it, or --overwrite to start again."
            )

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
        require_same(self.journal.settings, earlier.settings)
        for unit in itertools.islice(units, earlier.done):
            self._count_name(unit.name)
        if self._names_digest.hexdigest() != earlier.names_digest:
            raise OvalisError("Cannot resume: files have come or gone among those already done")
        for name, length in earlier.lengths.items():
            path = self._streams[name].path
            if not path.exists() or path.stat().st_size < length:
                raise OvalisError(f"Cannot resume: {path} has lost part of its results")
        for result in self._results.values():
            if not result.is_as_left():
                raise OvalisError(f"Cannot resume: {result.path} has been changed since the run")
        self.journal = earlier

    def add(self, name: str, outcome: Outcome) -> None:
        """Write the entries of the unit with this name, and count it as done."""
        if not self._is_open and (outcome.entries or not (outcome.error and self._would_replace())):
            self._open()
        for stream_name, entry in outcome.entries.items():
            stream, file = self._streams[stream_name], self._files[stream_name]
            first = file.tell() == len(_encoded(stream.head))
            file.write(_encoded(stream.text(entry, first)))
        self._count_name(name)
        self.journal.count(outcome.counts, outcome.error)
        if self._is_open and time.monotonic() - self._saved_at > _JOURNAL_SECONDS:
            self._save()

    def __exit__(self, fault: type[BaseException] | None, *details: object) -> None:
        if fault:
            # The last saved journal stands, since the counts may be halfway through a unit.
            with suppress(OSError):
                self._closing.close()
            return
        with self._closing:
            if not self._is_open and self.journal.failures and self._would_replace():
                logging.getLogger("ovalis").warning(
                    "Nothing came of this run: earlier results stay"
                )
                return
            if not self._is_open:
                self._open()
            self.journal.finished = True
            self._save()  # before the tails, so that a finished run can take up further files
            for name, file in self._files.items():
                file.write(_encoded(self._streams[name].tail))
                file.flush()
                self._results[name].mark_finished()

    def _would_replace(self) -> bool:
        exists = any(result.path.exists() for result in self._results.values())
        return exists and not self.journal.lengths

    def _open(self) -> None:
        """Cut the files to what the journal vouches for. Until now no earlier result is lost."""
        fresh = not self.journal.lengths
        for name, stream in self._streams.items():
            self._files[name] = self._closing.enter_context(stream.path.open("ab"))
        self._is_open, self.journal.finished = True, False
        if self._journal_path:  # first, so that an older journal can never describe the new files
            self.journal.save(self._journal_path)
        for name, file in self._files.items():
            self._results[name].mark_begun()
            file.seek(file.truncate(self.journal.lengths.get(name, 0)))
            if fresh:
                file.write(_encoded(self._streams[name].head))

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
