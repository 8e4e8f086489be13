"""The shapes that annotation tools draw, to and from Ovalis's geometry."""

import math
from collections.abc import Iterator, Sequence
from typing import Any

import numpy as np

from ovalis.arrays import Array, Floats
from ovalis.geometry import Ellipses
from ovalis.geometry.gaussian import covariance, from_covariance
from ovalis.geometry.outline import from_polygon, outline_points
from ovalis.io.labels.labelled import LabelledImage, Shape
from ovalis.limits import MAX_COORDINATE

CORNER = 0.5
"""Annotation tools put the first pixel's centre at (0.5, 0.5)."""
_RECTANGLE_TOLERANCE = 0.02
"""Four corners are a rectangle if their distances from the centre agree within this share."""
_INSCRIBED_OVER_MOMENT_AXES = math.sqrt(0.75)
"""The axes of the ellipse inside a rectangle over those of the ellipse with its moments."""


def ellipse(cx: Any, cy: Any, rx: Any, ry: Any, radians: Any = 0) -> Shape:
    """An ellipse as a tool stores it, moved to Ovalis's origin."""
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
        if is_box or np.ptp(reach) < _RECTANGLE_TOLERANCE * reach.max():
            a, b = a * _INSCRIBED_OVER_MOMENT_AXES, b * _INSCRIBED_OVER_MOMENT_AXES
    return cx, cy, a, b, theta


def joined(shapes: Sequence[Shape]) -> Shape:
    """The ellipse with the moments of one object's several parts together."""
    parts = np.array(shapes)
    if len(parts) == 1 or not (areas := parts[:, 2] * parts[:, 3]).any():
        return list(parts[0])
    centre = np.average(parts[:, :2], axis=0, weights=areas)
    offsets = parts[:, :2] - centre
    spreads = covariance(parts) + 4 * offsets[:, :, None] * offsets[:, None, :]
    spread = np.average(spreads, axis=0, weights=areas)
    return list(from_covariance(centre[None], spread[None])[0])


def run_lengths(counts: Sequence[int], line: int, size: int) -> tuple[Array, Array]:
    """The line number and the place in it of each set pixel, from runs that begin with a gap."""
    runs = np.array(counts, np.int64)
    if (runs < 0).any() or (runs > size).any() or runs.sum() > size or not runs[1::2].any():
        raise ValueError("the mask's runs are empty or do not fit its size")
    starts, lengths = np.cumsum(runs)[:-1:2], runs[1::2]
    set_before_run = np.cumsum(lengths) - lengths
    flat = np.repeat(starts - set_before_run, lengths) + np.arange(lengths.sum())
    return np.divmod(flat, line)


def corner_rows(ellipses: Ellipses) -> Iterator[tuple[list[float], str, bool]]:
    """For writers: each row's five numbers with the corner origin, its label and `ignore`."""
    params = (ellipses.params + np.array([CORNER, CORNER, 0, 0, 0])).round(6)
    return zip(
        params.tolist(), class_names(ellipses), ellipses.columns["ignore"].tolist(), strict=True
    )


def class_names(ellipses: Ellipses) -> list[str]:
    """Each row's class, with "object" for a row that has none."""
    return [label or "object" for label in ellipses.label.tolist()]


def classes_of(images: Sequence[LabelledImage]) -> list[str]:
    """The classes of all rows, sorted."""
    return sorted({name for image in images for name in class_names(image.ellipses)})


def equal_polygon(shape: Shape, corners: int) -> Floats:
    """A polygon with the ellipse's moments, so that reading it gives the ellipse back."""
    grow = math.sqrt(3 / (2 + math.cos(2 * math.pi / corners)))
    return np.asarray(outline_points(np.array([shape]) * (1, 1, grow, grow, 1), corners)[0])
