"""Results as the rows of the native CSV and JSON."""

from collections.abc import Iterable, Sequence
from typing import Any

import numpy as np

from ovalis.arrays import Array
from ovalis.geometry import Ellipses
from ovalis.io.tables import format_rows

_DECIMALS = 5


def rounded(value: float) -> float:
    """A number with the decimals that result files keep."""
    return round(float(value), _DECIMALS)


def plain_columns(ellipses: Ellipses) -> dict[str, list[Any]]:
    """Each column as plain Python values, with None where nothing was measured."""
    return {name: _plain(values) for name, values in ellipses.to_dict().items()}


def to_records(ellipses: Ellipses) -> list[dict[str, Any]]:
    """Each row as a dictionary of plain Python values."""
    columns = plain_columns(ellipses)
    return [dict(zip(columns, row, strict=True)) for row in zip(*columns.values(), strict=True)]


def image_record(name: str, shape: Sequence[int], ellipses: Ellipses) -> dict[str, Any]:
    """One image's entry in the JSON file, and the answer of the HTTP endpoint."""
    size = {"width": shape[1], "height": shape[0]}
    return {"image": name, **size, "count": ellipses.count, "ellipses": to_records(ellipses)}


def csv_header(ellipses: Ellipses) -> str:
    """The header line of a results CSV with the columns of `ellipses`."""
    return format_rows([["image", *ellipses.to_dict()]])


def csv_rows(name: str, ellipses: Ellipses) -> str:
    """The lines of a results CSV for one image."""
    return format_rows([name, *row] for row in zip(*plain_columns(ellipses).values(), strict=True))


def to_csv(results: Iterable[tuple[str, Ellipses]]) -> str:
    """A whole results file for named images whose ellipses have the same columns."""
    results = list(results)
    first = results[0][1] if results else Ellipses()
    return csv_header(first) + "".join(csv_rows(*result) for result in results)


def _plain(values: Array) -> list[Any]:
    if values.dtype.kind == "f":
        known = np.isfinite(values)
        values = values.astype(np.float64).round(_DECIMALS)
        if not known.all():
            values = np.where(known, values, np.array(None))
    return list(values.tolist())
