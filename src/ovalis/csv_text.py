"""CSV that a spreadsheet opens safely."""

import csv
import io
import re
from collections.abc import Iterable

FORMULA = re.compile(r"'*[=+\-@\t\r]")
"""Matches text that a spreadsheet would run, with any quotes that already disarm it."""


def format_rows(rows: Iterable[Iterable[object]]) -> str:
    """CSV text in which no cell is a formula. Flags become 0 and 1, and None an empty cell."""
    text = io.StringIO()
    csv.writer(text).writerows(map(_cell, row) for row in rows)
    return text.getvalue()


def _cell(value: object) -> object:
    if isinstance(value, str):
        return "'" + value if FORMULA.match(value) else value
    return int(value) if isinstance(value, bool) else value
