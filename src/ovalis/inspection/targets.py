"""Calibration targets: where their marks lie, and a page to print at true scale."""

import os
from pathlib import Path
from typing import Literal, get_args

import cv2
import numpy as np

from ovalis.arrays import Array, Floats
from ovalis.errors import OvalisError
from ovalis.io.files import replacing

Pattern = Literal["dots", "staggered", "checkerboard"]
_FEWEST_ON_A_SIDE = 3
_FEWEST_MARKS = 12
_MM_PER_INCH = 25.4
_DOTS_PER_INCH = 600
_LARGEST_PAGE_MM = 600
_MARGIN_MM = 12
_CAPTION_MM = 2.5  # the height of its letters
_DOT_SHARE = {"dots": 0.5, "staggered": 0.35}  # of the pitch


def mark_places(pattern: Pattern, grid: tuple[int, int], pitch: float) -> Floats:
    """(N, 2) millimetres of a target's dots or inner corners, row by row from the first."""
    if pattern not in get_args(Pattern):
        raise OvalisError(f"The pattern is {', '.join(get_args(Pattern))}; not '{pattern}'")
    if min(grid) < _FEWEST_ON_A_SIDE or grid[0] * grid[1] < _FEWEST_MARKS or not 0 < pitch < np.inf:
        raise OvalisError("A target needs a grid of at least 4x3 and a pitch above 0")
    row, column = np.mgrid[: grid[1], : grid[0]].reshape(2, -1)
    if pattern == "staggered":
        column, row = column + row % 2 / 2, row / 2
    return np.asarray(np.column_stack([column, row]) * float(pitch))


def write_target(
    path: str | os.PathLike[str], grid: tuple[int, int], pitch: float, pattern: Pattern = "dots"
) -> tuple[float, float]:
    """Write a calibration target that prints at true scale, with a length to check it by.

    Args:
        path: a .pdf or .png file.
        grid: the numbers of columns and rows, as `calibrate` takes them.
        pitch: in millimetres, as `calibrate` takes it.
        pattern: "dots", "staggered" or "checkerboard".

    Returns:
        The page's width and height in millimetres.

    Example:
        >>> import tempfile
        >>> with tempfile.TemporaryDirectory() as folder:
        ...     write_target(f"{folder}/target.pdf", (5, 4), 10)
        (84.0, 74.0)
    """
    from PIL import Image

    places = mark_places(pattern, grid, pitch) + pitch + _MARGIN_MM
    page = places.max(axis=0) + pitch + _MARGIN_MM
    kind = Path(path).suffix.lower()[1:]
    if kind not in ("pdf", "png"):
        raise OvalisError(f"A target is written as .pdf or .png, not as {Path(path).name}")
    if page.max() > _LARGEST_PAGE_MM:
        raise OvalisError(
            f"That target is {page.max():.0f} mm long; the most is {_LARGEST_PAGE_MM}"
        )
    per_mm = _DOTS_PER_INCH / _MM_PER_INCH
    x, y = ((np.arange(round(side * per_mm)) + 0.5) / per_mm for side in page)
    if pattern == "checkerboard":
        column, row = (np.floor((own - _MARGIN_MM) / pitch).astype(np.int32) for own in (x, y))
        ink = (column % 2 == 0) == (row % 2 == 0)[:, None]
        ink &= ((column >= 0) & (column <= grid[0])) & ((row >= 0) & (row <= grid[1]))[:, None]
    else:
        ink, radius = np.zeros((len(y), len(x)), bool), _DOT_SHARE[pattern] * pitch / 2
        for cx, cy in places:
            rows, columns = (
                slice(*np.searchsorted(own, (c - radius, c + radius)))
                for own, c in ((y, cy), (x, cx))
            )
            ink[rows, columns] |= np.hypot(x[columns] - cx, y[rows, None] - cy) < radius
    sheet = ink.view(np.uint8)
    _add_caption(sheet, f"--pattern {pattern} --grid {grid[0]}x{grid[1]} --pitch {pitch:g}", per_mm)
    with replacing(Path(path)) as scratch:
        Image.fromarray(sheet == 0).save(scratch, kind, dpi=(_DOTS_PER_INCH, _DOTS_PER_INCH))
    return float(page[0]), float(page[1])


def _add_caption(ink: Array, options: str, per_mm: float) -> None:
    """The options above the marks, and a bar of a whole number of centimetres below them."""
    left, font = round(_MARGIN_MM * per_mm), cv2.FONT_HERSHEY_SIMPLEX
    length = max(int((ink.shape[1] - 2 * left) / per_mm // 10), 1) * 10
    bar = ink.shape[0] - round(_MARGIN_MM * per_mm * 0.75)
    ink[bar : bar + round(per_mm / 2), left : left + round(length * per_mm)] = 1
    lines = {left // 2: options, bar + left // 3: f"Print at 100%: this bar is {length} mm"}
    for base, text in lines.items():
        width, height = cv2.getTextSize(text, font, 1, 2)[0]
        size = min(_CAPTION_MM * per_mm / height, (ink.shape[1] - 2 * left) / width)
        cv2.putText(ink, text, (left, base), font, size, 1, 2)
