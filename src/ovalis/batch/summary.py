"""The columns of `detect --summary`."""

from collections.abc import Callable, Sequence

import numpy as np

from ovalis.arrays import Array
from ovalis.gauging.summary import count_by_region
from ovalis.geometry import Ellipses
from ovalis.geometry.rims import select_rims
from ovalis.geometry.text import plain_values

_STATISTICS: dict[str, Callable[[Array], float]] = {
    "median": np.median,
    "min": np.min,
    "max": np.max,
}


def summary_cells(found: Ellipses, classes: Sequence[str], regions: int) -> dict[str, object]:
    """One image's cells between `image` and `error`. An empty result gives every column too.

    An object with several rims counts once, with the class and diameter of its outermost.
    """
    objects = select_rims(found, "outer").to_dict()
    cells: dict[str, object] = {"count": found.count}
    if len(classes) > 1:
        cells |= {f"count_{name}": int(np.sum(objects["label"] == name)) for name in classes}
    for number, count in enumerate(count_by_region(found, regions), 1):
        cells[f"count_region_{number}"] = count
    for column in filter(objects.__contains__, ("diameter", "diameter_mm")):
        diameters = objects[column] if len(found) else np.array([np.nan])
        for name, statistic in _STATISTICS.items():
            (cells[f"{column}_{name}"],) = plain_values(np.array([statistic(diameters)]))
    return cells
