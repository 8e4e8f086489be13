"""A folder's labels as the table that `labels.csv` holds, and what a change does to it."""

import hashlib
import os
import posixpath
from collections import defaultdict
from collections.abc import Iterable, Mapping, Sequence
from pathlib import Path
from typing import Any

from ovalis.errors import OvalisError
from ovalis.geometry.columns import SHAPE_FIELDS
from ovalis.io.folders import page_name, split_page
from ovalis.io.images import count_pages
from ovalis.io.labels.labelled import Annotation, LabelledImage
from ovalis.io.labels.native import COLUMNS, SPLIT_COLUMN, shape_in
from ovalis.io.names import Match
from ovalis.io.results import to_records
from ovalis.io.sets import LABELS_FILE, match_paths, set_images
from ovalis.io.tables import Row
from ovalis.web.cell_table import CellTable, Line, Value
from ovalis.web.schemas import Change, Label
from ovalis.web.workspace import Workspace

ID_COLUMN = "outline_id"
_DEFAULTS: dict[str, Value] = {"score": 1.0, "label": "", "ignore": False}
_OWN_COLUMNS = (*COLUMNS, *_DEFAULTS, "reviewed", ID_COLUMN)
NO_LABELS = ",".join(_OWN_COLUMNS) + "\r\n"
"""The text of a new file."""
_SAME_DELIVERY_SECONDS = 1.0  # files that arrive this close together were copied together


def outline_id(shape: Iterable[float]) -> str:
    """The identity of an outline that has none yet. Every tab and every run derives the same."""
    # The letter keeps a spreadsheet from taking it for a number.
    return "o" + hashlib.sha256(repr(tuple(shape)).encode()).hexdigest()[:10]


class LabelTable:
    """The rows of each image, which goes by its path from the folder."""

    def __init__(self, text: str, workspace: Workspace) -> None:
        self._cells = CellTable(text, Path(LABELS_FILE), COLUMNS)
        self._folder, self._root = workspace.folder, workspace.root
        self._images: dict[str, list[Line]] = defaultdict(list)
        self.marks_reviewed = "reviewed" in self._cells.columns
        """Whether the text had that column. Without it, an image with no row has no object."""
        lines = self._cells.lines
        root = self._root
        listed = set_images(root) if lines and root.is_dir() and workspace.holds(root) else []
        names = [name for name in listed if workspace.holds(root / name)]
        entries = [_checked(line.row) for line in lines]
        for line, match in zip(lines, match_paths(entries, names, root), strict=True):
            # A row whose image is elsewhere just now is kept under its own name.
            name = page_name(*match[:2]) if isinstance(match, Match) else line.row.text("image")
            self._images[self._from_folder(name)].append(line)
        if not self.marks_reviewed:
            self._cells.require("reviewed", "1")
            self._mark_empty_images(names)

    def text(self) -> str:
        """The content of `labels.csv`."""
        return self._cells.text()

    def states(self) -> dict[str, bool]:
        """Whether each image that has labels is reviewed."""
        return {name: _reviewed(lines) for name, lines in self._images.items() if _labelled(lines)}

    def classes(self) -> list[str]:
        """Every class that a label has."""
        return sorted({line.row.text("label") for line in self._cells.lines} - {""})

    def get(self, name: str) -> dict[str, Any] | None:
        """An image's `reviewed` flag and `outlines`, or None if it has no labels."""
        if not _labelled(lines := self._images.get(name, [])):
            return None
        outlines = [
            {"id": key, **_fields(line.row), "cells": _users_cells(line.row)}
            for key, line in _by_id(lines).items()
        ]
        return {"reviewed": _reviewed(lines), "outlines": outlines}

    def take_over(self, images: Sequence[LabelledImage]) -> None:
        """Add the labels of another format, as reviewed."""
        if any(image.split for image in images):
            self._cells.require(SPLIT_COLUMN)
        for image in images:
            name = page_name(_relative(image.path, self._folder), image.page)
            kept = (*SHAPE_FIELDS, *_DEFAULTS)
            rows = [{key: row[key] for key in kept} for row in to_records(image.ellipses)]
            split = {SPLIT_COLUMN: image.split} if image.split else {}
            self._add(name, [row | split | {"reviewed": True} for row in rows or [{}]])

    def apply(self, change: Change) -> bool:
        """Carry out a change. Returns False if some of what it meant has been removed meanwhile."""
        name, cells = change.image, self._cells
        lines, mark = self._images[name], change.reviewed
        is_late = change.start is None and not _labelled(lines)  # another tab has started over
        if is_late and not change.add:
            return change.release
        shared: dict[str, Value] = {"reviewed": _reviewed(lines)}
        if lines and (split := lines[0].row.text(SPLIT_COLUMN)):
            shared[SPLIT_COLUMN] = split
        cells.require(ID_COLUMN)
        for key, line in _by_id(lines).items():
            if line.row.text(ID_COLUMN) != key:
                cells.set(line, ID_COLUMN, key)

        start = [] if _labelled(lines) else change.start or []
        self._add_labels(name, start + change.add, shared)
        present = _by_id(lines)
        for key in change.alter.keys() & present.keys():
            self._write(present[key], change.alter[key].model_dump(exclude_none=True))
        gone = {present[key] for key in change.remove if key in present}
        bare = [line for line in lines if _is_bare(line.row)]
        if len(gone) < len(present) or change.release:
            gone.update(bare)
        elif not bare:
            self._add(name, [shared])
        cells.remove(gone)
        lines[:] = [line for line in lines if line not in gone]
        for line in lines:
            if mark is not None and not is_late and _reviewed([line]) != mark:
                cells.set(line, "reviewed", mark)
        return change.alter.keys() <= present.keys()

    def _add_labels(self, name: str, labels: Sequence[Label], shared: dict[str, Value]) -> None:
        present = _by_id(self._images[name])
        new = list({label.id: label for label in labels if label.id not in present}.values())
        rows = [
            label.model_dump(exclude={"id", "cells"}) | shared | {ID_COLUMN: label.id}
            for label in new
        ]
        for label, line in zip(new, self._add(name, rows), strict=True):
            for column in (label.cells.keys() - set(_OWN_COLUMNS)) & set(self._cells.columns):
                self._cells.type_in(line, column, label.cells[column])

    def _add(self, name: str, rows: Sequence[Mapping[str, Value]]) -> list[Line]:
        lines = self._images[name]
        # A name that begins with a space would lose it in the table.
        own = _relative(self._folder / name, self._root)
        spelling = lines[0].row.text("image") if lines else "./" * own[0].isspace() + own
        added = [self._cells.new_line() for _ in rows]
        self._cells.insert(added, lines[-1] if lines else None)
        lines += added
        for line, row in zip(added, rows, strict=True):
            self._write(line, {"image": spelling, **row})
        return added

    def _write(self, line: Line, values: Mapping[str, Value]) -> None:
        for column, value in values.items():
            if column in self._cells.columns or value != _DEFAULTS.get(column):
                self._cells.require(column)
                self._cells.set(line, column, value)

    def _mark_empty_images(self, names: Sequence[str]) -> None:
        """Give a row to each image that the file passed over, unless it came after the file."""
        listed = {split_page(name)[0] for name in self._images} | self._images.keys()
        arrived = {name: (self._root / name).lstat().st_ctime for name in names}
        times = [time for name, time in arrived.items() if self._from_folder(name) in listed]
        times += [
            f.stat().st_ctime for f in self._folder.iterdir() if f.name.lower() == LABELS_FILE
        ]
        for name in names:
            if arrived[name] <= max(times) + _SAME_DELIVERY_SECONDS:
                for page in count_pages(self._root / name):
                    if (key := self._from_folder(page_name(name, page))) not in self._images:
                        self._add(key, [{"reviewed": True}])

    def _from_folder(self, name: str) -> str:
        inside = self._root == self._folder
        return posixpath.normpath(name if inside else f"{self._root.name}/{name}")


def _relative(path: Path, start: Path) -> str:
    return Path(os.path.relpath(path, start)).as_posix()


def _checked(row: Row) -> Annotation:
    """Refuse a row as `read_set` would, even a draft."""
    if not row.text("image"):
        raise OvalisError(f"{row.where}: the image's name is missing")
    entry = Annotation(row.text("image"), row.where)
    row.flag("reviewed")
    if _has_shape(row):
        fields = _fields(row)
        entry.add([fields[name] for name in SHAPE_FIELDS], "", row.where)
    return entry


def _fields(row: Row) -> dict[str, Any]:
    shape = dict(zip(SHAPE_FIELDS, shape_in(row), strict=True))
    score = row.number("score") if row.text("score") else 1.0
    return {**shape, "score": score, "label": row.text("label"), "ignore": row.flag("ignore")}


def _users_cells(row: Row) -> dict[str, str]:
    return {name: cell for name, cell in row.cells.items() if cell and name not in _OWN_COLUMNS}


def _by_id(lines: Sequence[Line]) -> dict[str, Line]:
    """An image's outlines. Equal or copied rows each get an identity of their own."""
    found: dict[str, Line] = {}
    for line in lines:
        if _has_shape(line.row):
            key = line.row.text(ID_COLUMN) or outline_id(shape_in(line.row))
            while key in found:
                key += "x"
            found[key] = line
    return found


def _has_shape(row: Row) -> bool:
    return any(row.cells[name] for name in SHAPE_FIELDS)


def _is_bare(row: Row) -> bool:
    """Whether a row says no more than that its image has no object."""
    return not _has_shape(row) and _users_cells(row).keys() <= {SPLIT_COLUMN}


def _reviewed(lines: Sequence[Line]) -> bool:
    rows = [line.row for line in lines]
    return bool(rows) and all("reviewed" not in row.cells or row.flag("reviewed") for row in rows)


def _labelled(lines: Sequence[Line]) -> bool:
    """A row with only a user's note outlives starting over, and is then no label."""
    return _reviewed(lines) or any(_has_shape(line.row) or _is_bare(line.row) for line in lines)
