"""The kinds of result file that can be written one entry at a time."""

import os
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path
from typing import TypeAlias

from ovalis.csv_text import format_rows

OptionalPath: TypeAlias = str | os.PathLike[str] | None
_TELLING_COLUMNS = 9
"""Results always begin with the same nine columns. Labels have eight of them at most."""


@dataclass(frozen=True)
class CsvTable:
    """A CSV file. An entry is one row by column name, or CSV text that a worker has formatted."""

    path: Path
    columns: Sequence[str]
    suffix = ".csv"
    tail = ""

    @cached_property
    def head(self) -> str:
        """The text before the first entry."""
        return format_rows([self.columns])

    def begins_like(self, start: str) -> bool:
        """Whether a file has this table's header, or that of a run with fewer options."""
        columns = start.partition("\r\n")[0].split(",")
        leading = list(self.columns[:_TELLING_COLUMNS])
        return columns[: len(leading)] == leading and set(columns) <= set(self.columns)

    def text(self, entry: str | Mapping[str, object], first: bool) -> str:
        """An entry as it is written. A column that a row lacks stays empty."""
        if isinstance(entry, str):
            return entry
        return format_rows([map(entry.get, self.columns)])


@dataclass(frozen=True)
class JsonList:
    """A JSON file with one list, under `key`. An entry is the JSON text of one item."""

    path: Path
    key: str
    suffix = ".json"
    tail = "\n]}\n"

    @property
    def head(self) -> str:
        """The text before the first entry."""
        return f'{{"format_version": 1, "{self.key}": ['

    def begins_like(self, start: str) -> bool:
        """Whether a file begins as this one does."""
        return start.startswith(self.head + "\n")

    def text(self, entry: str, first: bool) -> str:
        """An entry as it is written, on a line of its own."""
        return ("\n" if first else ",\n") + entry


Stream: TypeAlias = CsvTable | JsonList


def absolute(path: OptionalPath) -> Path | None:
    """An output's path as every worker can use it, whatever its working folder."""
    return Path(path).absolute() if path else None
