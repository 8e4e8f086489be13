"""CSV text that is changed cell by cell, so that every other cell stays as it was typed."""

import io
import re
from collections.abc import Collection, Sequence
from dataclasses import dataclass
from pathlib import Path

import numpy as np

from ovalis.csv_text import FORMULA
from ovalis.io.tables import Row, parse_table, table_header

Value = str | float | bool


@dataclass(eq=False)
class Line:
    """A row of the table, with its text as the file has it."""

    text: str
    row: Row


class CellTable:
    """Keeps the titles, the header's spelling, the separator, quotes and line ends of a table."""

    def __init__(self, text: str, path: Path, required: Sequence[str]) -> None:
        rows, header = list(parse_table(text, path, required)), table_header(text, required)
        assert header
        _, self._separator, self.columns = header
        self._path, self._required = path, required
        pieces = list(io.StringIO(text, newline=""))
        self._ending = _without_ending(pieces[header[0]])[1] or "\n"
        if not _without_ending(pieces[-1])[1]:
            pieces[-1] += self._ending
        self._pieces: list[Line | str] = []
        taken = 0
        for row in rows:
            first = row.line - row.span
            self._pieces += [*pieces[taken:first], Line("".join(pieces[first : row.line]), row)]
            taken = row.line
        self._pieces += pieces[taken:]
        self._decimal_comma = self._separator != "," and any(
            re.fullmatch(r"-?\d+,\d+", row.cells[name]) for row in rows for name in required
        )
        between = re.escape(self._separator)
        self._cell = re.compile(rf'((?: *"(?:[^"]|"")*")?[^{between}]*){between}')

    @property
    def lines(self) -> list[Line]:
        """The rows in the file's order."""
        return [piece for piece in self._pieces if isinstance(piece, Line)]

    def text(self) -> str:
        """The whole file."""
        return "".join(piece if isinstance(piece, str) else piece.text for piece in self._pieces)

    def new_line(self) -> Line:
        """A row of empty cells, to fill in and then `insert`."""
        row = Row(self._path, 0, dict.fromkeys(self.columns, ""), self._separator)
        return Line(self._separator * (len(self.columns) - 1) + self._ending, row)

    def insert(self, lines: Sequence[Line], after: Line | None = None) -> None:
        """Put rows behind another, or at the end."""
        place = self._pieces.index(after) + 1 if after else len(self._pieces)
        self._pieces[place:place] = lines

    def remove(self, lines: Collection[Line]) -> None:
        """Take rows out."""
        gone = set(lines)
        self._pieces = [piece for piece in self._pieces if piece not in gone]

    def require(self, column: str, fill: str = "") -> None:
        """Add a column at the right, unless it is there."""
        if column in self.columns:
            return
        self.columns.append(column)
        for place, piece in enumerate(self._pieces):
            if isinstance(piece, Line):
                self.type_in(piece, column, fill)
            elif table_header(piece, self._required):  # joined files repeat their header
                self._pieces[place] = self._with_cell(piece, column, column)

    def set(self, line: Line, column: str, value: Value) -> None:
        """Write a flag, a number in the file's manner, or text that no spreadsheet will run."""
        if isinstance(value, str):
            text = "'" + value if FORMULA.match(value) else value
        else:
            text = np.format_float_positional(float(value), trim="-")
            text = text.replace(".", ",") if self._decimal_comma else text
        self.type_in(line, column, text)

    def type_in(self, line: Line, column: str, text: str) -> None:
        """Write a cell's text as it is."""
        line.row.cells[column] = text.strip()
        if re.search(rf'[{self._separator}"\r\n]', text):
            text = '"' + text.replace('"', '""') + '"'
        line.text = self._with_cell(line.text, column, text)

    def _with_cell(self, record: str, column: str, cell: str) -> str:
        body, ending = _without_ending(record)
        cells, place = self._cell.findall(body + self._separator), self.columns.index(column)
        cells += [""] * (len(self.columns) - len(cells))
        cells[place] = cell
        return self._separator.join(cells) + ending


def _without_ending(record: str) -> tuple[str, str]:
    body = record.rstrip("\r\n")
    return body, record[len(body) :]
