"""One scanned face: straightened, cut out, and searched for knots."""

import os
from dataclasses import dataclass, field, replace

import cv2
import numpy as np

from ovalis.api import Detector
from ovalis.arrays import Array, Floats, Ints, Pixels
from ovalis.detectors.card import WorkingScale
from ovalis.errors import OvalisError
from ovalis.geometry import Ellipses
from ovalis.geometry.gaussian import half_sides, resize_affine, transform
from ovalis.geometry.overlap import overlapping_pairs
from ovalis.io.images import ImageLike, as_pixels
from ovalis.lumber.align import shift_lines
from ovalis.lumber.boundary import fit_boundaries, join_pieces
from ovalis.lumber.capture import survey_board
from ovalis.lumber.measures import millimetre_columns
from ovalis.lumber.orientation import Flip
from ovalis.lumber.outlines import chords_within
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
_DOUBTFUL_SHARE = 0.55  # of the model's threshold; most large outlines above this lie on a knot
_LARGE_KNOT = 0.15  # of the face's width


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
    edges: Ints
    """(length, 2): the first and last pixel of wood on each line."""
    has_edges: bool
    """Whether any background shows; if not, the whole picture was taken for the face."""
    crowded_share: float
    """The share of lines on which something beside the board hid an edge."""
    to_photograph: Floats | None = None
    """The (2, 3) map into the picture that the board was cut out of, if it was."""
    flip: Flip = field(default_factory=Flip)
    """How the face has been turned over since it was scanned."""

    @property
    def wood(self) -> Pixels:
        """`picture` without its margins."""
        first, last = self._wood_columns
        return self.picture[:, int(first + 0.5) : round(last + 0.5)]

    @property
    def _wood_columns(self) -> tuple[float, float]:
        unit = self.picture.shape[1] / (self.width + sum(self.margin))
        return self.margin[0] * unit - 0.5, (self.margin[0] + self.width) * unit - 0.5

    def flipped(self, flip: Flip) -> "Face":
        """Turn the face over.

        Args:
            flip: whether `along`, end for end, and whether `across`, edge for edge.
        """
        along, across = (-1 if is_flipped else 1 for is_flipped in flip)
        edges = self.width - 1 - self.edges[:, ::-1] if flip.across else self.edges
        return replace(
            self,
            picture=np.ascontiguousarray(self.picture[::along, ::across]),
            margin=(self.margin[1], self.margin[0]) if flip.across else self.margin,
            edges=edges[::along],
            flip=Flip(self.flip.along != flip.along, self.flip.across != flip.across),
        )

    def to_scan(self, params: Floats) -> Floats:
        """Map centres back to the raw scan.

        Args:
            params: (N, 2) points or (N, 5) ellipses in the face's pixels.

        Returns:
            (N, 2) x and y in the raw scan's pixels.
        """
        points = _mapped(params[:, :2], self.flip.affine(self.length - 1, self.width - 1))
        along, across = (points + self.origin).T
        across = across - self.shifts[along.round().astype(int).clip(0, len(self.shifts) - 1)]
        points = np.column_stack([along, across] if self.horizontal else [across, along])
        return points if self.to_photograph is None else _mapped(points, self.to_photograph)

    def find_knots(
        self, detector: Detector, mm_per_px: tuple[float, float] | None = None
    ) -> Ellipses:
        """Find and measure the knots on this face.

        Args:
            detector: a knot model.
            mm_per_px: millimetres per scan pixel, along the board and then across it.

        Returns:
            Knots in the face's pixels, with the columns of `measure`. Where `fitted` is true, the
            outline is the knot's own boundary and not the model's looser one.

        Example:
            knots = read_face("face0.png").find_knots(ovalis.load("knots"), (0.5, 0.25))
        """
        return self.search(detector, mm_per_px)[0]

    def search(
        self, detector: Detector, mm_per_px: tuple[float, float] | None = None
    ) -> tuple[Ellipses, Ellipses]:
        """Find the knots, and the large things that the model takes for knots with less confidence.

        Args:
            detector: a knot model.
            mm_per_px: millimetres per scan pixel, along the board and then across it.

        Returns:
            The result of `find_knots`, and the doubtful outlines in the face's pixels.
        """
        across, along = self._zooms(detector.card.scale, mm_per_px)
        extent = np.array([self.width + sum(self.margin), self.length])
        size = (extent * (across, along)).round().clip(1).astype(int)
        threshold, kept = detector.card.threshold, self.picture.shape[1::-1]
        found = detector.at_fixed_scale()(
            resize(self.picture, *size.tolist()), threshold=_DOUBTFUL_SHARE * threshold
        )
        found = Ellipses(found.params, found.score, found.label).transform(
            resize_affine(*(kept / size))
        )
        sure, faint = join_pieces(found[found.score >= threshold]), found[found.score < threshold]
        faint = faint[~np.isin(range(len(faint)), overlapping_pairs(faint.params, sure.params)[0])]
        params, fitted = fit_boundaries(self.picture, sure.params, self._wood_columns)
        back = (resize_affine(*(extent / kept)) - [[0, 0, self.margin[0]], [0, 0, 0]])[::-1]
        knots = self._on_board(sure.with_params(params).with_columns(fitted=fitted).transform(back))
        faint = self._on_board(faint.transform(back))
        is_large = 2 * half_sides(faint.params)[:, 1] > _LARGE_KNOT * self.width
        return self.measure(knots, mm_per_px), faint[is_large]

    def _on_board(self, knots: Ellipses) -> Ellipses:
        overhang = _MOST_OVERHANG * knots.b
        return knots[(knots.cy > -overhang) & (knots.cy < self.width + overhang)]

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

    def measure(self, knots: Ellipses, mm_per_px: tuple[float, float] | None = None) -> Ellipses:
        """Measure outlines from anywhere as knots of this face.

        Args:
            knots: in the face's pixels.
            mm_per_px: millimetres per scan pixel, along the board and then across it.

        Returns:
            The rows in order along the face, with `scan_x`, `scan_y`, `width_across` and
            `touches_edge`. With a scale they also have `along_mm`, `across_mm`, `major_mm`,
            `minor_mm`, `diameter_mm`, `width_across_mm` and `edge_distance_mm`.
        """
        knots = knots[np.argsort(knots.cx, kind="stable")]
        low, high = chords_within(in_millimetres(knots.params, (1, 1)), self.width).T
        scan_x, scan_y = self.to_scan(knots.params).T
        slack = max(_EDGE_SLACK_PX, _EDGE_SLACK_SHARE * self.width)
        columns: dict[str, Array] = {"scan_x": scan_x, "scan_y": scan_y, "width_across": high - low}
        columns["touches_edge"] = (low < slack) | (high > self.width - slack)
        if mm_per_px:
            span = self.width * mm_per_px[1]
            columns |= millimetre_columns(in_millimetres(knots.params, mm_per_px), span)
        return knots.with_columns(**columns)


def _mapped(points: Floats, affine: Floats) -> Floats:
    return np.asarray(points @ affine[:, :2].T + affine[:, 2])


def scan_name(scan: ImageLike) -> str:
    """What reports and errors call a scan."""
    return str(scan) if isinstance(scan, str | os.PathLike) else "The scan"


def in_millimetres(params: Floats, mm_per_px: tuple[float, float]) -> Floats:
    """Ellipses in millimetres from the board's corner, half a pixel before the first pixel's centre."""
    return transform(params, np.column_stack([np.diag(mm_per_px), np.divide(mm_per_px, 2)]))


def read_face(scan: ImageLike, name: str = "") -> Face:
    """Straighten a raw scan, or a photograph of one board, and cut the board out of it.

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
    name = name or scan_name(scan)
    pixels = as_pixels(scan)
    try:
        pixels, surveyed, to_photograph = survey_board(pixels)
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
    edges = (np.column_stack([surveyed.first, surveyed.last]) + shifts[:, None] - first)[rows]
    has_edges, crowded_share = surveyed.has_belt, float(surveyed.crowded[rows].mean())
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
        edges=edges,
        has_edges=has_edges,
        crowded_share=crowded_share,
        to_photograph=to_photograph,
    )
