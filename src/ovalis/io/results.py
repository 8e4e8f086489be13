"""Results as the rows of the native CSV and JSON."""

from collections.abc import Iterable, Sequence
from typing import Any

from ovalis.geometry import Ellipses
from ovalis.geometry.text import csv_header, csv_rows, plain_values


def to_records(ellipses: Ellipses) -> list[dict[str, Any]]:
    """Each row as a dictionary of plain Python values."""
    columns = {name: plain_values(values) for name, values in ellipses.to_dict().items()}
    return [dict(zip(columns, row, strict=True)) for row in zip(*columns.values(), strict=True)]


def image_record(name: str, shape: Sequence[int], ellipses: Ellipses) -> dict[str, Any]:
    """One image's entry in the JSON file, and the answer of the HTTP endpoint."""
    size = {"width": shape[1], "height": shape[0]}
    return {"image": name, **size, "count": ellipses.count, "ellipses": to_records(ellipses)}


def to_csv(results: Iterable[tuple[str, Ellipses]]) -> str:
    """A whole results file for named images whose ellipses have the same columns."""
    results = list(results)
    first = results[0][1] if results else Ellipses()
    rows = "".join(csv_rows(name, ellipses.to_dict()) for name, ellipses in results)
    return csv_header(first.to_dict()) + rows
