"""The folder's `labels.csv`, changed one image at a time and always whole on disk."""

import shutil
import threading
from collections import defaultdict
from pathlib import Path
from typing import Any

from ovalis.csv_text import format_rows
from ovalis.errors import OvalisError
from ovalis.geometry.columns import SHAPE_FIELDS
from ovalis.io.files import write_text
from ovalis.io.folders import child, page_name
from ovalis.io.labels.labelled import Annotation
from ovalis.io.labels.native import COLUMNS, shape_in
from ovalis.io.names import Match, NameIndex
from ovalis.io.sets import LABELS_FILE
from ovalis.io.tables import Row, read_table
from ovalis.web.schemas import Change, Outline
from ovalis.web.workspace import Workspace

Record = dict[str, Any]
"""A line of the file, with any columns of the user's own. One with no shape marks an empty image."""
_OWN_COLUMNS = (*COLUMNS, "score", "label", "ignore", "reviewed")
_DECIMALS = 5  # of a pixel or a radian, in the file and in comparing outlines


class LabelStore:
    """Reads and changes the labels of a workspace's images, from any thread."""

    def __init__(self, workspace: Workspace) -> None:
        self._workspace, self._lock = workspace, threading.Lock()
        self._stamp: object = None
        self._images: dict[str, list[Record]] = {}
        self._foreign = False  # whether the file has no `reviewed` column, so is not the page's

    def states(self) -> dict[str, bool]:
        """Whether each image that has labels is reviewed."""
        with self._lock:
            return {name: records[0]["reviewed"] for name, records in self._current().items()}

    def get(self, name: str) -> Record | None:
        """An image's `reviewed` flag and `outlines`, or None if it has no labels."""
        with self._lock:
            records = self._current().get(name)
            return None if records is None else _answer(records)

    def apply(self, name: str, change: Change) -> Record:
        """Save a change to an image's labels, and return them as `get` does.

        Applying a change twice is the same as once, so the page can safely send it again.
        """
        with self._lock:
            images = dict(self._current())
            start = [_record(outline) for outline in change.start] or [{}]
            before = images.get(name) or [record | {"reviewed": False} for record in start]
            reviewed = before[0]["reviewed"] if change.reviewed is None else change.reviewed
            shapes = [record for record in before if "cx" in record]
            removed = {_key(_record(outline)) for outline in change.remove}
            kept = [record for record in shapes if _key(record) not in removed]
            present = set(map(_key, kept))
            added = [record for record in map(_record, change.add) if _key(record) not in present]
            images[name] = [
                record | {"image": name, "reviewed": reviewed} for record in kept + added or [{}]
            ]
            self._save(images)
            return _answer(images[name])

    @property
    def _path(self) -> Path:
        folder = self._workspace.folder
        path = (folder.is_dir() and child(folder, LABELS_FILE)) or folder / LABELS_FILE
        if not self._workspace.holds(path):
            raise OvalisError(f"{LABELS_FILE} is a link to somewhere outside the folder")
        return path

    def _current(self) -> dict[str, list[Record]]:
        """Each image's records, read again if someone else has written the file."""
        path = self._path
        if (stamp := _stamp(path)) != self._stamp:
            self._images, self._stamp = self._load(path) if stamp else {}, stamp
        return self._images

    def _load(self, path: Path) -> dict[str, list[Record]]:
        names, images = self._workspace.names(), defaultdict(list)
        rows = list(read_table(path, COLUMNS))
        entries = [Annotation(row.text("image"), row.where) for row in rows]
        matches = NameIndex(names, self._workspace.root).resolve_all(entries, whole_paths=True)
        for row, match in zip(rows, matches, strict=True):
            # A row whose image is elsewhere just now is kept under its own name.
            name = (
                page_name(match.name, match.page) if isinstance(match, Match) else row.text("image")
            )
            images[name].append(_from_row(row))
        self._foreign = bool(rows) and "reviewed" not in rows[0].cells
        for name in names if self._foreign else ():  # in such a file, no row means no object
            images.setdefault(name, [{"image": name, "reviewed": True}])
        return dict(images)

    def _save(self, images: dict[str, list[Record]]) -> None:
        path, records = self._path, [record for name in sorted(images) for record in images[name]]
        backup = path.with_name(path.name + ".original")
        if self._foreign and path.exists() and not (backup.exists() or backup.is_symlink()):
            shutil.copyfile(path, backup)
        columns = list(
            dict.fromkeys([*_OWN_COLUMNS, *(name for record in records for name in record)])
        )
        write_text(
            path,
            format_rows([columns, *([record.get(name) for name in columns] for record in records)]),
        )
        self._images, self._stamp, self._foreign = images, _stamp(path), False


def _stamp(path: Path) -> tuple[int, ...] | None:
    """What changes whenever the file is written; None if there is no file."""
    status = path.stat() if path.exists() else None
    return status and (status.st_mtime_ns, status.st_size, status.st_ino)


def _from_row(row: Row) -> Record:
    record: Record = {name: row.value(name) for name in row.cells if name}
    record |= {
        "image": row.text("image"),
        "reviewed": "reviewed" not in row.cells or row.flag("reviewed"),
    }
    if not any(row.cells[name] for name in SHAPE_FIELDS):
        return {name: value for name, value in record.items() if name not in SHAPE_FIELDS}
    numbers = dict(zip(SHAPE_FIELDS, shape_in(row), strict=True))
    Annotation("", "").add(list(numbers.values()), "", row.where)
    score = row.number("score") if row.text("score") else 1.0
    return (
        record
        | numbers
        | {"score": score, "label": row.text("label"), "ignore": row.flag("ignore")}
    )


def _record(outline: Outline) -> Record:
    own = {"score": outline.score, "label": outline.label.strip(), "ignore": outline.ignore}
    return {
        name: round(value, _DECIMALS)
        for name, value in zip(SHAPE_FIELDS, outline.shape, strict=True)
    } | own


def _key(record: Record) -> tuple[object, ...]:
    """What makes two outlines the same one."""
    return *(round(record[name], _DECIMALS) for name in SHAPE_FIELDS), record["label"]


def _answer(records: list[Record]) -> Record:
    fields = (*SHAPE_FIELDS, "score", "label", "ignore")
    outlines = [{name: record[name] for name in fields} for record in records if "cx" in record]
    return {"reviewed": records[0]["reviewed"], "outlines": outlines}
