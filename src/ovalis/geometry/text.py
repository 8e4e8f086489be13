"""A result's columns as plain values, as CSV, and as a preview for people."""

import html
from collections.abc import Mapping
from typing import Any

import numpy as np

from ovalis.arrays import Array
from ovalis.csv_text import format_rows

Columns = Mapping[str, Array]
_DECIMALS = 5
_ROWS_SHOWN = 10


def plain_values(values: Array) -> list[Any]:
    """A column as Python values, with None where nothing was measured."""
    if values.dtype.kind == "f":
        known = np.isfinite(values)
        values = values.astype(np.float64).round(_DECIMALS)
        if not known.all():
            values = np.where(known, values, np.array(None))
    return list(values.tolist())


def csv_header(columns: Columns) -> str:
    """The first line of a results CSV."""
    return format_rows([["image", *columns]])


def csv_rows(image: str, columns: Columns) -> str:
    """One image's lines of a results CSV."""
    rows = zip(*map(plain_values, columns.values()), strict=True)
    return format_rows([image, *row] for row in rows)


def plain_preview(title: str, columns: Columns) -> str:
    """The first rows as aligned text."""
    title, rows = _preview(title, columns)
    widths = [max(map(len, column)) for column in zip(*rows, strict=True)]
    lines = ["  ".join(map(str.rjust, row, widths)) for row in rows]
    return "\n".join([title, *lines]) if len(rows) > 1 else title


def html_preview(title: str, columns: Columns) -> str:
    """The first rows as a table for a notebook."""
    title, rows = _preview(title, columns)
    body = "".join(
        "<tr>" + "".join(f"<{tag}>{html.escape(cell)}</{tag}>" for cell in row) + "</tr>"
        for tag, row in zip(["th"] + ["td"] * _ROWS_SHOWN, rows, strict=False)
    )
    return f"<table><caption>{title}</caption>{body}</table>"


def _preview(title: str, columns: Columns) -> tuple[str, list[tuple[str, ...]]]:
    """The whole title, and the header and first rows as text."""
    if len(columns["cx"]) > _ROWS_SHOWN:
        title += f" (first {_ROWS_SHOWN} shown)"
    cells = [
        [name, *map(_brief, values[:_ROWS_SHOWN].tolist())] for name, values in columns.items()
    ]
    return title, list(zip(*cells, strict=True))


def _brief(value: object) -> str:
    return f"{value:.3f}" if isinstance(value, float) else str(value)
