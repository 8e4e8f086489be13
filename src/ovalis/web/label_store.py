"""The folder's labels on disk: always whole, and with each change applied exactly once."""

import codecs
import hashlib
import shutil
import threading
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from filelock import FileLock

from ovalis.errors import OvalisError
from ovalis.io.files import read_text, replacing, write_text
from ovalis.io.folders import child
from ovalis.io.labels.labelled import LabelledImage
from ovalis.io.sets import LABELS_FILE, NoLabelsError, read_labels_only
from ovalis.limits import MAX_LABEL_BYTES, open_limited
from ovalis.web.label_table import NO_LABELS, LabelTable
from ovalis.web.ledger import Ledger
from ovalis.web.schemas import Change
from ovalis.web.workspace import Workspace


class _ForeignLabelsError(OvalisError):
    """Files that may be another tool's labels cannot be read."""


@dataclass
class _Loaded:
    table: LabelTable
    stamp: object
    """Of the file that the table was read from or written to."""
    digest: str
    """Of that file's text."""
    byte_order_mark: str = ""
    is_foreign: bool = False
    """Whether the labels are still only in another tool's files."""


class LabelStore:
    """Reads and changes the labels of a workspace's images, from any thread or process."""

    def __init__(self, workspace: Workspace) -> None:
        self._workspace, self._lock = workspace, threading.Lock()
        self._loaded: _Loaded | None = None

    def forget(self) -> None:
        """Read everything afresh next time, since images may have come or gone."""
        with self._lock:
            self._loaded = None

    def state(self, name: str, known_revision: str = "") -> dict[str, Any]:
        """An image's `labels` and the whole folder's marks, unless the `revision` is still known.

        Labels that cannot be read are a `problem`, and are never taken for none.
        """
        with self._lock:
            try:
                loaded = self._current()
            except OvalisError as error:
                foreign = isinstance(error, _ForeignLabelsError)
                return {"revision": _digest(str(error)), "problem": str(error), "foreign": foreign}
            if loaded.digest == known_revision:
                return {"revision": known_revision}
            return {
                "revision": loaded.digest,
                "labels": loaded.table.get(name),
                "states": loaded.table.states(),
                "classes": loaded.table.classes(),
                "foreign": loaded.is_foreign,
            }

    def apply(self, change: Change) -> bool:
        """Save a change unless it has been. Returns False if some of what it meant is gone."""
        with self._writing() as (loaded, ledger):
            if ledger.holds(change.id):
                return True
            is_whole = loaded.table.apply(change)
            text = loaded.table.text()
            ledger.intend(change.id, _digest(text))
            if _digest(text) != loaded.digest:
                self._save(loaded, text)
            with suppress(OSError):  # the next change settles it
                ledger.settle(loaded.digest)
            return is_whole

    def spell_out(self) -> None:
        """Write down which images are reviewed, where the labels only imply it for all there are."""
        with self._lock:
            loaded = self._current()
            if loaded.table.marks_reviewed and not loaded.is_foreign:
                return
        with self._writing() as (loaded, _):
            self._save(loaded, loaded.table.text())

    def begin_afresh(self) -> None:
        """Make an empty `labels.csv`, so that no other file is taken for labels."""
        with self._lock, FileLock(self._workspace.private("lock")):
            if not self._path.exists():
                write_text(self._path, NO_LABELS)

    @contextmanager
    def _writing(self) -> Iterator[tuple[_Loaded, Ledger]]:
        with self._lock, FileLock(self._workspace.private("lock")):
            try:
                if self._loaded and not self._loaded.stamp:
                    self._loaded = None  # another tool may have saved since
                loaded, ledger = self._current(), Ledger(self._workspace.private("changes"))
                ledger.settle(loaded.digest)
                yield loaded, ledger
            except BaseException:
                self._loaded = None  # it may hold what the disk does not
                raise

    @property
    def _path(self) -> Path:
        folder = self._workspace.folder
        found = child(folder, LABELS_FILE) if folder.is_dir() else None
        return self._workspace.own(found.name if found else LABELS_FILE)

    def _current(self) -> _Loaded:
        """The labels, read again if someone else has written the file."""
        path = self._path
        stamp = _stamp(path)
        if not self._loaded or self._loaded.stamp != stamp:
            self._loaded = self._read(path, stamp) if stamp else self._from_other_formats()
        return self._loaded

    def _read(self, path: Path, stamp: object) -> _Loaded:
        with open_limited(path, MAX_LABEL_BYTES) as file:
            mark = "\ufeff" if file.read(3) == codecs.BOM_UTF8 else ""
        text = read_text(path, MAX_LABEL_BYTES)
        return _Loaded(LabelTable(text, self._workspace), stamp, _digest(text), mark)

    def _from_other_formats(self) -> _Loaded:
        table, images = LabelTable(NO_LABELS, self._workspace), self._foreign_labels()
        table.take_over(images)
        return _Loaded(table, None, _digest("unsaved" + table.text()), is_foreign=bool(images))

    def _foreign_labels(self) -> list[LabelledImage]:
        workspace, fault = self._workspace, None
        try:
            images = read_labels_only(workspace.folder) if workspace.folder.is_dir() else []
        except NoLabelsError:
            return []
        except OvalisError as error:
            images, fault = [], error
        if (images or fault) and (link := workspace.link_to_outside()):
            fault = OvalisError(f"The link {link} leads outside the folder.")
        if any(not image.path.is_relative_to(workspace.folder) for image in images):
            fault = OvalisError("The labels name images outside the folder.")
        if fault:
            raise _ForeignLabelsError(
                f"{fault}\nTo use one label file, run: ovalis convert FILE {LABELS_FILE} --to csv"
            )
        return images

    def _save(self, loaded: _Loaded, text: str) -> None:
        path = self._path
        backup = path.with_name(path.name + ".original")
        if not (loaded.table.marks_reviewed or backup.exists() or backup.is_symlink()):
            with replacing(backup) as scratch:
                shutil.copyfile(path, scratch)
        write_text(path, loaded.byte_order_mark + text)
        loaded.stamp, loaded.digest, loaded.is_foreign = _stamp(path), _digest(text), False
        loaded.table.marks_reviewed = True


def _stamp(path: Path) -> tuple[int, ...] | None:
    """What changes whenever the file is written; None if there is no file."""
    status = path.stat() if path.exists() else None
    return status and (status.st_mtime_ns, status.st_size, status.st_ino)


def _digest(text: str) -> str:
    return hashlib.sha256(text.encode(errors="backslashreplace")).hexdigest()[:16]
