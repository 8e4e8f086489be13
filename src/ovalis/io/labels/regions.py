"""What every label reader produces, and the shapes that annotation tools draw."""

import logging
import math
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass, field
from typing import Any

import numpy as np

from ovalis.arrays import Array, Floats
from ovalis.errors import OvalisError
from ovalis.geometry import Ellipses
from ovalis.geometry.outline import from_polygon, outline_points
from ovalis.limits import MAX_COORDINATE

Shape = Sequence[float] | Floats
CORNER = 0.5
"""Annotation tools put the first pixel's centre at (0.5, 0.5)."""


@dataclass
class Annotation:
    """The labels of one image, which goes by the name that the label file gives it."""

    image: str
    where: str
    """The place in the label file, for messages."""
    size: tuple[int, int] | None = None
    """Width and height, where the format stores them."""
    rows: list[tuple[Shape, str, bool, float]] = field(default_factory=list)
    places: list[str] = field(default_factory=list)
    """Where each row stands in the label file."""

    def add(
        self,
        shape: Shape | None,
        label: object,
        where: str,
        ignore: bool = False,
        score: float = 1.0,
    ) -> None:
        """Add a shape in Ovalis's geometry. None stands for a point or a line."""
        if shape is None:
            logging.getLogger("ovalis").warning("%s: left out, since it has no area", where)
        elif not all(abs(value) < MAX_COORDINATE for value in shape):
            raise OvalisError(f"{where}: the numbers must be finite and below {MAX_COORDINATE:,}")
        elif min(shape[2], shape[3]) < 1e-3:
            raise OvalisError(f"{where}: both semi-axes must be above 0")
        else:
            self.rows.append((shape, str(label), ignore, score))
            self.places.append(where)

    def ellipses(self) -> Ellipses:
        shapes, labels, ignore, scores = zip(*self.rows, strict=True) if self.rows else [()] * 4
        return Ellipses(shapes, scores, labels, {"ignore": np.array(ignore, bool)})


@contextmanager
def reading(where: object) -> Iterator[None]:
    """Turn the faults of a malformed document into a message that names the place."""
    try:
        yield
    except OvalisError:
        raise
    except KeyError as error:
        raise OvalisError(f"{where}: {error} is missing") from None
    except (
        ArithmeticError,
        AttributeError,
        IndexError,
        RecursionError,
        TypeError,
        ValueError,
    ) as error:
        raise OvalisError(f"{where}: malformed ({error})") from None


def ellipse(cx: Any, cy: Any, rx: Any, ry: Any, radians: Any = 0) -> Shape:
    return float(cx) - CORNER, float(cy) - CORNER, float(rx), float(ry), float(radians)


def box(left: Any, top: Any, width: Any, height: Any, radians: float = 0) -> Shape:
    """The ellipse inside a box that is turned about its centre."""
    rx, ry = float(width) / 2, float(height) / 2
    return ellipse(float(left) + rx, float(top) + ry, abs(rx), abs(ry), radians)


def polygon(points: Any, is_box: bool = False) -> Shape:
    """The ellipse with a polygon's moments; for a rectangle, the one inside it."""
    corners = np.array(points, np.float64).reshape(-1, 2) - CORNER
    if len(corners) > 1 and (corners[0] == corners[-1]).all():
        corners = corners[:-1]
    if len(corners) < 3 or not (np.abs(corners) < MAX_COORDINATE).all():
        raise ValueError("a polygon needs three or more finite points")
    cx, cy, a, b, theta = from_polygon(corners).tolist()
    if len(corners) == 4:
        reach = np.hypot(*(corners - (cx, cy)).T)
        if is_box or np.ptp(reach) < 0.02 * reach.max():
            a, b = a * math.sqrt(0.75), b * math.sqrt(0.75)
    return cx, cy, a, b, theta


def run_lengths(counts: Sequence[int], line: int, size: int) -> tuple[Array, Array]:
    """The line number and the place in it of each set pixel, from runs that begin with a gap."""
    runs = np.array(counts, np.int64)
    if (runs < 0).any() or (runs > size).any() or runs.sum() > size or not runs[1::2].any():
        raise ValueError("the mask's runs are empty or do not fit its size")
    starts, lengths = np.cumsum(runs)[:-1:2], runs[1::2]
    flat = np.repeat(starts - (np.cumsum(lengths) - lengths), lengths) + np.arange(lengths.sum())
    return np.divmod(flat, line)


def corner_rows(ellipses: Ellipses) -> Iterator[tuple[list[float], str, bool]]:
    """For writers: each row's five numbers with the corner origin, its label and `ignore`."""
    params = (ellipses.params + np.array([CORNER, CORNER, 0, 0, 0])).round(6)
    return zip(
        params.tolist(), class_names(ellipses), ellipses.columns["ignore"].tolist(), strict=True
    )


def class_names(ellipses: Ellipses) -> list[str]:
    return [label or "object" for label in ellipses.label.tolist()]


def classes_of(annotations: Sequence["Labelled"]) -> list[str]:
    return sorted({name for entry in annotations for name in class_names(entry.ellipses)})


def equal_polygon(shape: Shape, corners: int) -> Floats:
    """A polygon with the ellipse's moments, so that reading it gives the ellipse back."""
    grow = math.sqrt(3 / (2 + math.cos(2 * math.pi / corners)))
    return np.asarray(outline_points(np.array([shape]) * (1, 1, grow, grow, 1), corners)[0])


@dataclass(frozen=True)
class Labelled:
    """What every label writer takes, for one image."""

    name: str
    width: int
    height: int
    file_size: int
    ellipses: Ellipses
