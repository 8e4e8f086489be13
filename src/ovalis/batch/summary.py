"""The columns of `detect --summary`."""

import math
import statistics
from collections.abc import Callable, Sequence

import numpy as np

from ovalis.gauging.summary import count_by_region
from ovalis.geometry import Ellipses
from ovalis.geometry.rims import select_rims
from ovalis.geometry.text import plain_values

_STATISTICS: dict[str, Callable[[list[float]], float]] = {
    "median": statistics.median,
    "min": min,
    "max": max,
}


def summary_cells(found: Ellipses, classes: Sequence[str], regions: int) -> dict[str, object]:
    """One image's cells between `image` and `error`. An empty result gives every column too.

    An object with several rims counts once, with the class and diameter of its outermost.
    """
    objects = select_rims(found, "outer")
    cells: dict[str, object] = {"count": found.count}
    if len(classes) > 1:
        labels = objects.label.tolist()
        cells |= {f"count_{name}": labels.count(name) for name in classes}
    for number, count in enumerate(count_by_region(found, regions), 1):
        cells[f"count_region_{number}"] = count
    for column in (
        ("diameter", "diameter_mm") if "diameter_mm" in objects.columns else ("diameter",)
    ):
        diameters = list(filter(math.isfinite, getattr(objects, column).tolist())) or [math.nan]
        figures = np.array([statistic(diameters) for statistic in _STATISTICS.values()])
        cells |= zip(
            [f"{column}_{name}" for name in _STATISTICS], plain_values(figures), strict=True
        )
    return cells
