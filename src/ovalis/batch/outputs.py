"""Result files that grow as a run goes, kept in step with its journal."""

import hashlib
import logging
import os
import time
from collections.abc import Mapping
from contextlib import ExitStack, suppress
from pathlib import Path
from typing import BinaryIO, Self

from ovalis.batch.journal import Journal, fingerprints, require_same
from ovalis.batch.streams import Stream
from ovalis.batch.task import Outcome
from ovalis.errors import OvalisError
from ovalis.io.feeds import Bookmark
from ovalis.io.overwriting import ResultFile, sole_writer

_JOURNAL_SECONDS = 1.0


class Outputs:
    """A context in which outcomes are added to the result files, one unit after another.

    No other run can write the files meanwhile. Earlier ones stay until there is something to write.

    Each unit's entries are flushed at once, and the journal is synced to the disk each second. A
    live frame may not be there to do again, so a live run also notes its journal after each frame
    without syncing. That note outlasts a kill, though perhaps not a power cut.
    """

    def __init__(
        self,
        task_name: str,
        streams: Mapping[str, Stream],
        settings: Mapping[str, object],
        journal_path: Path | None,
        live: bool = False,
    ) -> None:
        self._streams = streams
        self._journal_path = journal_path
        self._note_path = journal_path and journal_path.with_suffix(".latest")
        layouts = {name: f"{stream.path}\n{stream.head}" for name, stream in streams.items()}
        self.journal = Journal(settings=fingerprints({**settings, **layouts}), live=live)
        run = hashlib.sha256(repr(sorted(self.journal.settings.items())).encode()).hexdigest()
        self._results = {
            name: ResultFile(each.path, f"{task_name} {name}", each.suffix, each.begins_like, run)
            for name, each in streams.items()
        }
        self._files: dict[str, BinaryIO] = {}
        self._note: BinaryIO | None = None
        self._is_open = self._is_adding = self._has_unsaved = False
        self._saved_at = time.monotonic()
        self.is_cut_short = False
        """Set it if the run is stopped before its last unit."""

    def __enter__(self) -> Self:
        for result in self._results.values():
            result.check_name()
        paths = [result.path for result in self._results.values()]
        with ExitStack() as stack:
            for path in paths or filter(None, [self._journal_path]):
                stack.enter_context(sole_writer(path))
            self._closing = stack.pop_all()
        return self

    def has_live_run_to_continue(self) -> bool:
        """Whether these are the results of a live run, and have not been moved away."""
        earlier = Journal.find(self._journal_path)
        are_there = not self._results or any(each.path.exists() for each in self._results.values())
        if not (earlier and earlier.live and are_there):
            return False
        return earlier.settings == self.journal.settings or self._latest(earlier).done > 0

    def check_replaceable(self, overwrite: bool) -> None:
        """Refuse to start afresh over an unfinished or live run, or over files of other origin."""
        for result in self._results.values():
            result.check(overwrite)
        # Without result files, only the journal knows of such a run.
        path = self._journal_path
        earlier = Journal.find(path) if not (self._results or overwrite) else None
        if path and earlier and earlier.done and (earlier.live or not earlier.finished):
            raise OvalisError(
                f"{path.parent} is from a run that is live or did not finish. "
                "Add --resume to go on with it, or --overwrite to start again."
            )

    def resume(self) -> None:
        """Take up the earlier run's journal."""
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
        if short := self._short_file(earlier):
            raise OvalisError(f"Cannot resume: {short} has lost part of its results")
        for result in self._results.values():
            if not result.is_as_left():
                raise OvalisError(f"Cannot resume: {result.path} has been changed since the run")
        self.journal = self._latest(earlier)

    def open(self) -> None:
        """Cut the files to what the journal vouches for. Until now no earlier result is lost."""
        fresh = not self.journal.lengths
        for name, stream in self._streams.items():
            stream.path.touch()
            self._files[name] = self._closing.enter_context(stream.path.open("r+b"))
        self._is_open, self.journal.finished, self.journal.waiting = True, False, 0
        # First, so that an older journal can never describe the new files.
        if self._journal_path and self._note_path:
            if not self.journal.done:
                self._note_path.unlink(missing_ok=True)
            self.journal.save(self._journal_path)
            if self.journal.live:
                self._note = self._closing.enter_context(self._note_path.open("wb", buffering=0))
        for name, file in self._files.items():
            self._results[name].mark_begun()
            file.seek(file.truncate(self.journal.lengths.get(name, 0)))
            if fresh:
                file.write(_encoded(self._streams[name].head))
        self._flush(whole=self.journal.live)

    def add(self, outcome: Outcome, bookmark: Bookmark) -> None:
        """Write the entries of the unit at this place, and count it as done."""
        self._is_adding = True
        if not self._is_open and (outcome.entries or not (outcome.error and self._would_replace())):
            self.open()
        for name, entry in outcome.entries.items():
            stream, file = self._streams[name], self._files[name]
            first = file.tell() == len(_encoded(stream.head))
            file.write(_encoded(stream.text(entry, first)))
        self.journal.bookmark = bookmark
        self.journal.count(outcome.counts, outcome.error, outcome.dropped)
        if self._is_open:
            self._flush(whole=self.journal.live)
            self._has_unsaved = True
        if self._note:
            # One write that covers the last note, so that a kill cannot leave half of each.
            text = self.journal.model_dump_json().encode().ljust(self._note.tell())
            self._note.seek(0)
            self._note.write(text)
        self._is_adding = False
        self.save_if_due()

    def save_if_due(self) -> None:
        """Sync the files and the journal, if they have had news for long enough."""
        if self._has_unsaved and time.monotonic() - self._saved_at > _JOURNAL_SECONDS:
            self._save()

    def __exit__(self, fault: type[BaseException] | None, *details: object) -> None:
        is_stopped = fault is KeyboardInterrupt and not self._is_adding
        if fault and not is_stopped:
            # The last saved journal stands, since the counts may be halfway through a unit.
            with suppress(OSError):
                self._closing.close()
            return
        with self._closing:
            if is_stopped or self.is_cut_short:
                self.journal.finished = False
                if self._is_open:
                    self._flush(whole=True)
                    self._save()
            elif not self._is_open and self.journal.failures and self._would_replace():
                logging.getLogger("ovalis").warning(
                    "Nothing came of this run: earlier results stay"
                )
            else:
                self._finish()

    def _finish(self) -> None:
        if not self._is_open:
            self.open()
        self.journal.finished = True
        self._flush(whole=True)
        self._save()
        for result in self._results.values():
            result.mark_finished(is_live=self.journal.live and self.journal.done > 0)
        if self._note and self._note_path:
            self._note.close()
            self._note_path.unlink()

    def _would_replace(self) -> bool:
        exists = any(result.path.exists() for result in self._results.values())
        return exists and not self.journal.lengths

    def _latest(self, saved: Journal) -> Journal:
        """The note of a live run, if it is newer than its journal and the files bear it out."""
        note = Journal.find(self._note_path) if saved.live else None
        is_newer = note and note.settings == saved.settings and note.done > saved.done
        return note if note and is_newer and not self._short_file(note) else saved

    def _short_file(self, journal: Journal) -> Path | None:
        for name, stream in self._streams.items():
            size = stream.path.stat().st_size if stream.path.exists() else 0
            if size < journal.lengths.get(name, 0):
                return stream.path
        return None

    def _flush(self, whole: bool) -> None:
        """With `whole`, each file gets its tail, which the next entry overwrites."""
        self.journal.lengths = {name: file.tell() for name, file in self._files.items()}
        for name, file in self._files.items():
            if whole:
                file.write(_encoded(self._streams[name].tail))
            file.flush()
            file.seek(self.journal.lengths[name])

    def _save(self) -> None:
        for name, file in self._files.items():
            os.fsync(file.fileno())
            if not (path := self._streams[name].path).exists():  # or results would go nowhere
                raise OvalisError(f"{path} was moved or removed while the run was writing it")
        if self._journal_path:
            self.journal.save(self._journal_path)
        self._saved_at, self._has_unsaved = time.monotonic(), False


def _encoded(text: str) -> bytes:
    return text.encode(errors="backslashreplace")
