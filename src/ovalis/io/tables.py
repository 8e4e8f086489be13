"""Tables: reading CSV as spreadsheets and people save it, and lining up fields as text."""

import csv
import io
import itertools
import math
import re
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path

from ovalis.csv_text import FORMULA
from ovalis.errors import OvalisError
from ovalis.io.files import read_text
from ovalis.limits import MAX_LABEL_BYTES

_THOUSANDS_OR_DECIMALS = re.compile(r"-?[1-9]\d{0,2},\d{3}")
"""Such as "1,234", which between commas may be a thousand or a fraction."""
_SEPARATORS = ",;\t|"
_LINES_ABOVE_HEADER = 50
_LONGEST_HEADER = 10_000  # characters
_FULL_TURN = 6.3  # radians, with room for rounding
_YES = {"1", "1.0", "true", "yes"}
_NO = {"", "0", "0.0", "false", "no"}


@dataclass(frozen=True, slots=True)
class Row:
    """One line of a table. Its cells go by their column's name in lower case."""

    path: Path
    line: int
    cells: dict[str, str]
    separator: str
    span: int = 1
    """The number of lines that end with `line`. A quoted cell may hold line breaks."""

    @property
    def where(self) -> str:
        """The file and line, for messages."""
        return f"{self.path}, line {self.line}"

    def text(self, column: str) -> str:
        """A cell's text, without the `'` that guards a formula. A missing column is empty."""
        cell = self.cells.get(column, "")
        return cell[1:] if cell.startswith("'") and FORMULA.match(cell) else cell

    def number(self, column: str) -> float:
        """A cell's finite number, written with a decimal point or comma."""
        cell = self.cells.get(column, "")
        plain = cell.replace("\N{MINUS SIGN}", "-")
        if self.separator != "," or not _THOUSANDS_OR_DECIMALS.fullmatch(plain):
            plain = plain.replace(",", ".")
        try:
            if math.isfinite(value := float(plain)):
                return value
        except ValueError:
            pass
        raise OvalisError(f"{self.where}: {column} must be a plain number, not '{cell}'")

    def radians(self, column: str) -> float:
        """A cell's angle. One of more than a full turn is refused, since it may be in degrees."""
        angle = self.number(column)
        if abs(angle) > _FULL_TURN:
            raise OvalisError(
                f"{self.where}: {column} is {angle:g}, which looks like degrees. "
                f"Give the whole column in radians; this would be {math.radians(angle):.4f}."
            )
        return angle

    def value(self, column: str) -> str | float:
        """For a column that is only passed on: a signed number stays a number, all else is text."""
        cell = self.cells.get(column, "")
        return self.number(column) if re.fullmatch(r"[+-]\d+([.]\d+)?", cell) else self.text(column)

    def flag(self, column: str) -> bool:
        """A cell's yes or no. An empty cell is no."""
        cell = self.cells.get(column, "").lower().replace(",", ".")
        if cell not in _YES | _NO:
            raise OvalisError(f"{self.where}: {column} must be 0 or 1, not '{cell}'")
        return cell in _YES


def table_header(text: str, required: Sequence[str]) -> tuple[int, str, list[str]] | None:
    """The line number, separator and names of the first line that has the required columns."""
    lines = itertools.islice(io.StringIO(text, newline=""), _LINES_ABOVE_HEADER)
    for number, line in enumerate(lines):
        for separator in _SEPARATORS:
            reader = csv.reader(
                [line[:_LONGEST_HEADER]], delimiter=separator, skipinitialspace=True
            )
            cells = next(reader, [])
            names = [cell.strip().lstrip("#").lower() for cell in cells]
            if set(required) <= set(names):
                return number, separator, names
    return None


def read_table(path: Path, required: Sequence[str]) -> Iterator[Row]:
    """The rows under the header. Titles above it and empty rows are passed over."""
    return parse_table(read_text(path, MAX_LABEL_BYTES), path, required)


def parse_table(text: str, path: Path, required: Sequence[str]) -> Iterator[Row]:
    """As `read_table`, for text that has been read. `path` names it in messages."""
    if not (found := table_header(text, required)):
        raise OvalisError(f"{path} has no header line with the columns {', '.join(required)}")
    above, separator, names = found
    if twice := [name for name in names if name and names.count(name) > 1]:
        raise OvalisError(f"{path}, line {above + 1}: the column {twice[0]} is there twice")
    lines = io.StringIO(text, newline="")
    for _ in range(above + 1):
        next(lines)
    reader = csv.reader(lines, delimiter=separator, skipinitialspace=True)
    lines_read = 0
    try:
        for cells in reader:
            span, lines_read = reader.line_num - lines_read, reader.line_num
            cells = [cell.strip() for cell in cells]
            if not any(cells) or [cell.lower() for cell in cells] == names:
                continue
            line = above + 1 + reader.line_num
            row = Row(path, line, dict(zip(names, cells, strict=False)), separator, span)
            if any(cells[len(names) :]) or not set(required) <= set(row.cells):
                raise OvalisError(f"{row.where}: {len(cells)} cells under {len(names)} columns")
            yield row
    except csv.Error as error:
        raise OvalisError(f"{path}, line {above + 1 + reader.line_num}: {error}") from None


def format_fields(fields: Mapping[str, object]) -> list[str]:
    """A line for each name and value, with the values under each other."""
    width = max(map(len, fields), default=0)
    return [f"{name:<{width}}  {value}" for name, value in fields.items()]
