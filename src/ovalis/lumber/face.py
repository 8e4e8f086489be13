"""One scanned face: straightened, cut out, and searched for knots."""

import os
from dataclasses import dataclass

import cv2
import numpy as np

from ovalis.api import Detector
from ovalis.arrays import Array, Floats, Ints, Pixels
from ovalis.detectors.card import WorkingScale
from ovalis.errors import OvalisError
from ovalis.geometry import Ellipses
from ovalis.geometry.gaussian import half_sides, resize_affine, transform
from ovalis.io.images import ImageLike, as_pixels
from ovalis.lumber.align import shift_lines
from ovalis.lumber.edges import survey
from ovalis.lumber.robust_shifts import robust_shifts
from ovalis.pixels import resize, to_8_bit

_KEPT_ACROSS = 700  # px; enough for the knot models and the report
_KEPT_ALONG = 2  # times as fine, since scans are usually coarser along the board than across
_MARGIN = 0.06  # board widths of belt kept on each side, as in the knot models' training frames
_EDGE_QUANTILE = 0.25  # the board's edge lies this far into the range of its lines' edges
_EDGE_SLACK_PX = 1.5  # a knot this near to an edge touches it
_EDGE_SLACK_SHARE = 0.01  # or this share of the board's width, if that is more
_MOST_OVERHANG = 0.5  # minor semi-axes by which a knot's centre may lie off the board
_MOST_WIDENING = 1.5  # times the model's working width, for a board wider than it learnt from
_MOST_ZOOM = 4


@dataclass(frozen=True)
class Face:
    """One face of a board, straightened and cut out. `read_face` makes it.

    Its own pixels run x along the board from its first end, and y across from its first edge.
    """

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
    """As in `Alignment`."""

    def to_scan(self, params: Floats) -> Floats:
        """Map centres back to the raw scan.

        Args:
            params: (N, 2) points or (N, 5) ellipses in the face's pixels.

        Returns:
            (N, 2) x and y in the raw scan's pixels.
        """
        along, across = (params[:, :2] + self.origin).T
        across = across - self.shifts[along.round().astype(int).clip(0, len(self.shifts) - 1)]
        return np.column_stack([along, across] if self.horizontal else [across, along])

    def find_knots(
        self, detector: Detector, mm_per_px: tuple[float, float] | None = None
    ) -> Ellipses:
        """Find and measure the knots on this face.

        Args:
            detector: a knot model.
            mm_per_px: millimetres per scan pixel, along the board and then across it.

        Returns:
            Knots in the face's pixels, in order along it, with `scan_x`, `scan_y`, `width_across` and
            `touches_edge`. With a scale they also have `along_mm`, `across_mm`, `major_mm`,
            `minor_mm`, `diameter_mm` and `width_across_mm`.

        Example:
            knots = read_face("face0.png").find_knots(ovalis.load("knots"), (0.5, 0.25))
        """
        across, along = self._zooms(detector.card.scale, mm_per_px)
        extent = np.array([self.width + sum(self.margin), self.length])
        size = (extent * (across, along)).round().clip(1).astype(int)
        found = detector.at_fixed_scale()(resize(self.picture, *size.tolist()))
        back = resize_affine(*(extent / size)) - [[0, 0, self.margin[0]], [0, 0, 0]]
        knots = Ellipses(transform(found.params, back[::-1]), found.score, found.label)
        overhang = _MOST_OVERHANG * knots.b
        knots = knots[(knots.cy > -overhang) & (knots.cy < self.width + overhang)]
        return self._measure(knots[np.argsort(knots.cx, kind="stable")], mm_per_px)

    def _zooms(
        self, scale: WorkingScale, mm_per_px: tuple[float, float] | None
    ) -> tuple[float, float]:
        """The factors across and along that make the wood look as it did in the model's training.

        What the card does not know about its training scans is taken to be as in this one.
        """
        working = scale.board_width or self.width
        across = working / self.width
        if mm_per_px and scale.board_width_mm:
            across = min(across * _MOST_WIDENING, working / scale.board_width_mm * mm_per_px[1])
        along = across
        if mm_per_px and scale.squash:
            along = across * mm_per_px[0] / mm_per_px[1] / scale.squash
        return min(across, _MOST_ZOOM), min(along, _MOST_ZOOM)

    def _measure(self, knots: Ellipses, mm_per_px: tuple[float, float] | None) -> Ellipses:
        reach = half_sides(knots.params)[:, 1]
        low, high = knots.cy - reach + 0.5, knots.cy + reach + 0.5
        on_board = high.clip(0, self.width) - low.clip(0, self.width)
        scan_x, scan_y = self.to_scan(knots.params).T
        slack = max(_EDGE_SLACK_PX, _EDGE_SLACK_SHARE * self.width)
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
    """Ellipses in millimetres from the board's corner, half a pixel before the first pixel's centre."""
    return transform(params, np.column_stack([np.diag(mm_per_px), np.divide(mm_per_px, 2)]))


def read_face(scan: ImageLike, name: str = "") -> Face:
    """Straighten a raw scan and cut the board out of it.

    Args:
        scan: a path, a NumPy array (grey or RGB) or a Pillow image. The board may run either way.
        name: what reports and errors call the face; by default its path.

    Returns:
        The face, whose `find_knots` searches it.

    Raises:
        OvalisError: if no board can be told from the background.

    Example:
        >>> scan = np.full((400, 120), 20, np.uint8)
        >>> scan[:, 30:90] = 200
        >>> face = read_face(scan)
        >>> face.length, face.width, face.horizontal
        (400, 60, False)
    """
    name = name or (str(scan) if isinstance(scan, str | os.PathLike) else "The scan")
    pixels = as_pixels(scan)
    try:
        surveyed = survey(pixels)
    except OvalisError as error:
        raise OvalisError(f"{name}: {error}") from None
    shifts = robust_shifts(surveyed) if surveyed.has_belt else np.zeros(len(surveyed.grey), np.intp)
    rows = np.flatnonzero(surveyed.on_board)
    first = int(np.quantile((surveyed.first + shifts)[rows], _EDGE_QUANTILE))
    last = int(np.quantile((surveyed.last + shifts)[rows], 1 - _EDGE_QUANTILE))
    width, horizontal = last - first + 1, surveyed.horizontal
    margin = tuple(
        min(round(_MARGIN * width), max(0, room))
        for room in (first, surveyed.grey.shape[1] - 1 - last)
    )
    del surveyed  # frees a full-size grey copy
    window = slice(rows[0], rows[-1] + 1), slice(max(0, first - margin[0]), last + 1 + margin[1])
    board = shift_lines(pixels, shifts, horizontal)[window[::-1] if horizontal else window]
    keep = np.array([1.0, _KEPT_ALONG]) * _KEPT_ACROSS / width
    size = (np.minimum(keep[::-1] if horizontal else keep, 1) * board.shape[1::-1]).round().clip(1)
    picture = to_8_bit(resize(board, *size.astype(int).tolist()))
    picture = cv2.transpose(picture) if horizontal else picture
    return Face(
        name=name,
        length=len(rows),
        width=width,
        picture=picture,
        margin=(margin[0], margin[1]),
        origin=(int(rows[0]), first),
        shifts=shifts,
        horizontal=horizontal,
    )
