"""Sub-pixel outlines: the edge fit for a whole set of ellipses."""

import math
from typing import NamedTuple

import numpy as np

from ovalis.arrays import Array, Bools, Floats, Pixels
from ovalis.fitting.band import Bands, own_band
from ovalis.fitting.capture import capture_edge
from ovalis.fitting.correction import Correction, correct
from ovalis.fitting.edge_model import Quality, fit_edge_model
from ovalis.fitting.frames import from_frames, to_frames
from ovalis.fitting.numerics import FRAME_SIZE, XX, YY
from ovalis.fitting.tone import Edges, Tone, read_tone
from ovalis.fitting.workspace import Workspaces, own_workspace
from ovalis.geometry import Ellipses
from ovalis.jit import Flags, Matrix, Matrix32, Vector, as_matrix, loop
from ovalis.parallel import over_rows
from ovalis.pixels import to_grey

# When a fit is accepted. All are empirical.
_LEAST_COVERAGE = 0.3  # of the whole outline
_LEAST_COVERAGE_IN_VIEW = 0.6  # of the part that lies in the image
_LEAST_IOU = 0.55  # with the rough outline; below it the fit has gone to another object
_MOST_SCATTER_PX = 0.45  # of the captured edge, plus ...
_MOST_SCATTER_SHARE = 0.012  # ... this share of the diameter
_MOST_RESIDUAL_PX = 0.35  # of the final fit, plus ...
_MOST_RESIDUAL_SHARE = 0.01  # ... this share of the diameter

_SMALLEST_IMAGE = 4  # px on a side
_LARGEST_DIAMETER = 4  # times the image's width plus height, which bounds the band's memory
_QUALITY_FIELDS = len(Quality._fields)
_RESIDUAL, _COVERAGE, _DIAMETER_SE, _IN_VIEW = (
    Quality._fields.index(name) for name in ("residual", "coverage", "diameter_se", "in_view")
)


class Seen(NamedTuple):
    """Outlines where the picture's own values put them, before the camera's tone is undone."""

    params: Floats
    """(N, 5). A row that was not fitted is as it was given."""
    fitted: Bools
    table: Floats
    """Each row's `Quality`, which is NaN if it was not fitted."""

    @property
    def quality(self) -> Quality:
        """The table by name, with an array in each field."""
        return Quality(*self.table.T)

    @property
    def edges(self) -> Edges:
        """The fitted rows, for reading the camera's tone."""
        params, own = self.params[self.fitted], Quality(*self.table[self.fitted].T)
        fields = own.blur, own.inside, own.outside, own.coverage, own.residual
        return Edges(to_frames(params), params[:, 2] + params[:, 3], *map(np.asarray, fields))

    def only(self, rows: Array) -> "Seen":
        """A copy of some rows."""
        return Seen(self.params[rows], self.fitted[rows], self.table[rows])

    def corrected(self, tone: Tone) -> tuple[Floats, Correction]:
        """The outlines in linear light, and each one's correction."""
        quality = self.quality
        blur, inside, outside = map(np.asarray, (quality.blur, quality.inside, quality.outside))
        return correct(self.params, blur, inside, outside, tone)

    def in_linear_light(self, rows: Ellipses, tone: Tone) -> Ellipses:
        """`rows` with their `corrected` shapes and the fit's columns."""
        params, correction = self.corrected(tone)
        return self.as_ellipses(rows, params, correction.doubt)

    def as_ellipses(self, rows: Ellipses, params: Floats, doubt: Floats) -> Ellipses:
        """`rows` with these shapes and the fit's columns. `doubt` adds to the diameter's error."""
        quality = self.quality
        return rows.with_params(params).with_columns(
            fitted=self.fitted,
            residual=quality.residual,
            coverage=quality.coverage,
            diameter_se=np.hypot(quality.diameter_se, doubt),
        )


def fit_outlines(pixels: Pixels, ellipses: Ellipses, threads: int) -> Ellipses:
    """Fit each ellipse to its edge, adding `fitted`, `residual`, `coverage` and `diameter_se`.

    Where there is no clean edge the ellipse stays as it was, `fitted` is False and the rest NaN.
    """
    grey = to_grey(pixels).astype(np.float32, copy=False) if len(ellipses) else pixels
    seen = fit_as_seen(grey, ellipses.params, threads)
    return seen.in_linear_light(ellipses, read_tone(grey, seen.edges))


def fit_as_seen(grey: Array, start: Floats, threads: int, roughness: float = 1.0) -> Seen:
    """Fit (N, 5) rough outlines to the edges of a float32 picture.

    An edge is accepted if it is up to `roughness` times as rough as usual.
    """
    grey, frames = np.ascontiguousarray(grey), to_frames(start)
    table = np.full((len(start), _QUALITY_FIELDS), np.nan)

    def fit(rows: slice) -> None:
        _fit_rows(own_workspace(), own_band(), grey, roughness, frames[rows], table[rows])

    if len(start) and min(grey.shape) >= _SMALLEST_IMAGE:
        over_rows(fit, len(start), threads)

    params, overlap = from_frames(frames, start)
    fitted = np.empty(len(start), bool)
    _accept(as_matrix(start), overlap, roughness, params, table, fitted)
    return Seen(params, fitted, table)


@loop
def _accept(
    start: Matrix, overlap: Vector, roughness: float, params: Matrix, table: Matrix, fitted: Flags
) -> None:
    """Fill `fitted`. Where it is False, put back the rough outline and blank the row of `table`."""
    for row in range(len(start)):
        quality, diameter = table[row], 2 * math.sqrt(start[row, 2] * start[row, 3])
        needed = max(_LEAST_COVERAGE, _LEAST_COVERAGE_IN_VIEW * quality[_IN_VIEW] / roughness)
        allowed = roughness * (_MOST_RESIDUAL_PX + _MOST_RESIDUAL_SHARE * diameter)
        sound = (quality[_COVERAGE] >= needed) & (quality[_RESIDUAL] < allowed)
        fitted[row] = sound & (quality[_DIAMETER_SE] < math.inf) & (overlap[row] > _LEAST_IOU)
        if not fitted[row]:
            for k in range(FRAME_SIZE):
                params[row, k] = start[row, k]
            for field in range(_QUALITY_FIELDS):
                quality[field] = math.nan


@loop
def _fit_rows(
    works: Workspaces, bands: Bands, grey: Matrix32, roughness: float, frames: Matrix, table: Matrix
) -> None:
    """Fit `frames` in place, and write each one's `Quality` into `table`."""
    for row in range(len(frames)):
        diameter = frames[row, XX] + frames[row, YY]
        if diameter < _LARGEST_DIAMETER * (grey.shape[0] + grey.shape[1]):
            edge = capture_edge(works[0], grey, frames[row])
            if edge.scatter < roughness * (_MOST_SCATTER_PX + _MOST_SCATTER_SHARE * diameter):
                quality = fit_edge_model(works[0], bands[0], grey, frames[row], edge)
                for field in range(_QUALITY_FIELDS):
                    table[row, field] = quality[field]
