"""The columns that follow from the shapes and their picture, so that they are never stale."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from typing import Protocol

import numpy as np

from ovalis.arrays import Array, Floats, Ints
from ovalis.geometry.columns import MILLIMETRE_FIELDS
from ovalis.geometry.outline import crosses_border
from ovalis.geometry.size_classes import size_classes


class Plane(Protocol):
    """Anything that turns pixels into millimetres."""

    def to_plane(self, params: Floats) -> Floats:
        """(N, 5) ellipses in the image to ellipses in millimetres."""


@dataclass(frozen=True, eq=False)
class Origin:
    """The picture that some outlines were found in. Rows of one result share one such object."""

    height: int
    width: int
    plane: Plane | None = None


def derived_columns(
    params: Floats, columns: Mapping[str, Array], origin: Origin | None
) -> dict[str, Array]:
    """`cut`, the millimetres and `size_class`, as far as they can be known."""
    derived: dict[str, Array] = {}
    if origin:
        derived["cut"] = crosses_border(params, origin.width, origin.height)
    if origin and origin.plane:
        x, y, a, b, _ = origin.plane.to_plane(params).T
        derived.update(zip(MILLIMETRE_FIELDS, (x, y, a, b, 2 * np.sqrt(a * b)), strict=True))
    known = {**columns, **derived}
    if "object" in known and "cut" in known:
        diameters = known.get("diameter_mm", 2 * np.sqrt(params[:, 2] * params[:, 3]))
        derived["size_class"] = size_classes(diameters, known["object"], known["cut"].astype(bool))
    return derived


def result_numbers(tables: Sequence[Floats], origins: Sequence[Origin | None]) -> Ints:
    """For parts that are being joined: a number for each, shared by pieces of one result.

    A part that repeats a row of its result is another copy of that result, not a piece of it.
    """
    numbers, met = [], dict[Origin | None, tuple[int, set[bytes]]]()
    for place, (table, origin) in enumerate(zip(tables, origins, strict=True)):
        rows = {row.tobytes() for row in table}
        if origin is None or origin not in met or not rows.isdisjoint(met[origin][1]):
            met[origin] = place, set()
        number, seen = met[origin]
        seen |= rows
        numbers.append(number)
    return np.array(numbers, np.intp)
