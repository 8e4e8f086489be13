"""One scanned face: straightened, cut out, and searched for knots."""

import os
from dataclasses import dataclass

import cv2
import numpy as np

from ovalis.api import Detector
from ovalis.arrays import Array, Floats, Ints, Pixels
from ovalis.errors import OvalisError
from ovalis.geometry import Ellipses
from ovalis.geometry.gaussian import half_sides, resize_affine, transform
from ovalis.io.images import ImageLike, as_pixels
from ovalis.lumber.align import shift_lines
from ovalis.lumber.edges import survey
from ovalis.lumber.robust_shifts import robust_shifts
from ovalis.pixels import resize, to_8_bit

TRAINING_WIDTH_MM, TRAINING_SQUASH = 150.0, 2.0
"""The boards that the knot models learnt from: their width, and how their scans are squashed."""
_PREVIEW_ACROSS, _MARGIN = 700, 0.06
_EDGE_SHARE = 0.01


@dataclass(frozen=True)
class Face:
    """Its own pixels run x along the board from its first end, and y across from its first edge."""

    name: str
    length: int
    width: int
    """In the scan's pixels."""
    picture: Pixels
    """The board alone, 8-bit and reduced, running downward, with `margin` scan pixels of belt."""
    margin: tuple[int, int]
    origin: tuple[int, int]
    """The first line of the board and its first edge, in the straightened scan."""
    shifts: Ints
    horizontal: bool

    def to_scan(self, params: Floats) -> Floats:
        """(N, 2) centres in the raw scan's x and y."""
        along, across = (params[:, :2] + self.origin).T
        across = across - self.shifts[along.round().astype(int).clip(0, len(self.shifts) - 1)]
        return np.column_stack([along, across] if self.horizontal else [across, along])

    def find_knots(
        self, detector: Detector, mm_per_px: tuple[float, float] | None = None
    ) -> Ellipses:
        """Knots in the face's pixels, in order along it. `mm_per_px` is along, then across."""
        working = detector.card.scale.board_width or self.width
        across = along = working / self.width
        if mm_per_px:  # show the wood at the size, and with the squash, that the model knows
            across = min(across * 1.5, working / TRAINING_WIDTH_MM * mm_per_px[1])
            along = across * mm_per_px[0] / mm_per_px[1] / TRAINING_SQUASH
        extent = np.array([self.width + sum(self.margin), self.length])
        size = np.clip((extent * (min(across, 4), min(along, 4))).round(), 1, None).astype(int)
        found = detector.at_fixed_scale()(resize(self.picture, *size.tolist()))
        back = resize_affine(*(extent / size)) - [[0, 0, self.margin[0]], [0, 0, 0]]
        knots = Ellipses(transform(found.params, back[::-1]), found.score, found.label)
        knots = knots[(knots.cy > -0.5 * knots.b) & (knots.cy < self.width + 0.5 * knots.b)]
        return self._measure(knots[np.argsort(knots.cx, kind="stable")], mm_per_px)

    def _measure(self, knots: Ellipses, mm_per_px: tuple[float, float] | None) -> Ellipses:
        reach = half_sides(knots.params)[:, 1]
        low, high = knots.cy - reach + 0.5, knots.cy + reach + 0.5
        on_board = high.clip(0, self.width) - low.clip(0, self.width)
        scan_x, scan_y = self.to_scan(knots.params).T
        slack = max(1.5, _EDGE_SHARE * self.width)
        columns: dict[str, Array] = {"scan_x": scan_x, "scan_y": scan_y, "width_across": on_board}
        columns["touches_edge"] = (low < slack) | (high > self.width - slack)
        if mm_per_px:
            along, across, a, b, _ = in_millimetres(knots.params, mm_per_px).T
            columns |= {
                "along_mm": along,
                "across_mm": across,
                "major_mm": 2 * a,
                "minor_mm": 2 * b,
            }
            columns |= {
                "diameter_mm": 2 * np.sqrt(a * b),
                "width_across_mm": on_board * mm_per_px[1],
            }
        return knots.with_columns(**columns)


def in_millimetres(params: Floats, mm_per_px: tuple[float, float]) -> Floats:
    """From the board's corner, which is half a pixel before the first pixel's centre."""
    return transform(params, np.column_stack([np.diag(mm_per_px), np.divide(mm_per_px, 2)]))


def read_face(scan: ImageLike, name: str = "") -> Face:
    """Straighten a raw scan and cut the board out of it."""
    name = name or (str(scan) if isinstance(scan, str | os.PathLike) else "The scan")
    pixels = as_pixels(scan)
    try:
        surveyed = survey(pixels)
    except OvalisError as error:
        raise OvalisError(f"{name}: {error}") from None
    shifts = robust_shifts(surveyed) if surveyed.has_belt else np.zeros(len(surveyed.grey), np.intp)
    rows = np.flatnonzero(surveyed.on_board)
    first, last = (
        int(np.quantile((edge + shifts)[rows], q))
        for edge, q in ((surveyed.first, 0.25), (surveyed.last, 0.75))
    )
    width, horizontal = last - first + 1, surveyed.horizontal
    margin = tuple(
        min(round(_MARGIN * width), max(0, room))
        for room in (first, surveyed.grey.shape[1] - 1 - last)
    )
    del surveyed
    window = slice(rows[0], rows[-1] + 1), slice(max(0, first - margin[0]), last + 1 + margin[1])
    board = shift_lines(pixels, shifts, horizontal)[window[::-1] if horizontal else window]
    # Lines are kept in full for longer: scans are usually coarser along the board than across.
    keep = np.array([1.0, 2.0]) * _PREVIEW_ACROSS / width
    size = (np.minimum(keep[::-1] if horizontal else keep, 1) * board.shape[1::-1]).round().clip(1)
    picture = to_8_bit(resize(board, *size.astype(int).tolist()))
    picture = cv2.transpose(picture) if horizontal else picture
    return Face(
        name,
        len(rows),
        width,
        picture,
        (margin[0], margin[1]),
        (int(rows[0]), first),
        shifts,
        horizontal,
    )
