"""The kinds of result file that can be written one entry at a time."""

import os
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import TypeAlias

from ovalis.csv_text import format_rows
from ovalis.errors import OvalisError
from ovalis.io.files import protect_inputs
from ovalis.io.folders import IMAGE_SUFFIXES

OptionalPath: TypeAlias = str | os.PathLike[str] | None


@dataclass(frozen=True)
class CsvTable:
    """A CSV file. An entry is one row by column name, or CSV text that a worker has formatted."""

    path: Path
    columns: Sequence[str]
    tail = ""

    @property
    def head(self) -> str:
        """The text before the first entry."""
        return format_rows([self.columns])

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
    tail = "\n]}\n"

    @property
    def head(self) -> str:
        """The text before the first entry."""
        return f'{{"format_version": 1, "{self.key}": ['

    def text(self, entry: str, first: bool) -> str:
        """An entry as it is written, on a line of its own."""
        return ("\n" if first else ",\n") + entry


Stream: TypeAlias = CsvTable | JsonList


def absolute(path: OptionalPath) -> Path | None:
    """An output's path as every worker can use it, whatever its working folder."""
    return Path(path).absolute() if path else None


def check_result_files(files: list[Path | None], inputs: Iterable[Path], resume: bool) -> None:
    """Refuse result files that would overwrite an image, labels, an input or each other."""
    for file in filter(None, files):
        if file.suffix.lower() in IMAGE_SUFFIXES:
            raise OvalisError(f"{file} is the name of an image, not of a results file")
        if file.name.lower() == "labels.csv" and file.exists() and not resume:
            raise OvalisError(f"{file} holds labels and will not be overwritten")
    protect_inputs(files, inputs)
