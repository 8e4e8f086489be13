"""Sub-pixel outlines: the edge fit for a whole set of ellipses."""

from typing import NamedTuple

import numpy as np

from ovalis.arrays import Array, Bools, Floats, Pixels
from ovalis.fitting.band import Bands, own_band
from ovalis.fitting.capture import capture_edge
from ovalis.fitting.edge_model import Quality, fit_edge_model
from ovalis.fitting.numerics import XX, XY, YY
from ovalis.fitting.tone import Correction, Edges, Tone, correct, read_tone
from ovalis.fitting.workspace import Workspaces, own_workspace
from ovalis.geometry import Ellipses
from ovalis.geometry.gaussian import normalise
from ovalis.geometry.overlap import iou
from ovalis.jit import Matrix, Matrix32, loop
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
_MOST_SHRINKAGE = 0.3  # of the minor semi-axis; an outline this blurred is not resolved
_QUALITY_FIELDS = len(Quality._fields)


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
        corrections = np.zeros((len(Correction._fields), len(self.params)))
        corrections[:, self.fitted] = correct(self.edges, tone)
        params, correction = self.params.copy(), Correction(*corrections)
        params[:, 2:4] += np.maximum(correction.shift, -_MOST_SHRINKAGE * params[:, 3])[:, None]
        return params, correction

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

    quality, diameter = Quality(*table.T), 2 * np.sqrt(start[:, 2] * start[:, 3])
    least_coverage = np.maximum(
        _LEAST_COVERAGE, _LEAST_COVERAGE_IN_VIEW * quality.in_view / roughness
    )
    fitted = (quality.coverage >= least_coverage) & np.isfinite(quality.diameter_se)
    fitted &= quality.residual < roughness * (_MOST_RESIDUAL_PX + _MOST_RESIDUAL_SHARE * diameter)
    params = start.copy()
    params[fitted] = from_frames(frames[fitted])
    fitted &= iou(params, start) > _LEAST_IOU
    params[~fitted], table[~fitted] = start[~fitted], np.nan
    return Seen(params, fitted, table)


def to_frames(params: Floats) -> Floats:
    """(N, 5) ellipses as frames, whose matrix is the square root of the covariance."""
    frames, (a, b, theta) = params.astype(np.float64, order="C"), params.T[2:]
    mean, half = (a + b) / 2, (a - b) / 2
    along = half * np.cos(2 * theta)
    frames[:, XX] = mean + along
    frames[:, YY] = mean - along
    frames[:, XY] = half * np.sin(2 * theta)
    return frames


def from_frames(frames: Floats) -> Floats:
    """(N, 5) frames as ellipses: cx, cy, a, b and theta."""
    params, (xx, yy, xy) = frames.copy(), frames.T[XX:]
    mean, along = (xx + yy) / 2, (xx - yy) / 2
    half = np.hypot(along, xy)
    params[:, 2], params[:, 3], params[:, 4] = mean + half, mean - half, np.arctan2(xy, along) / 2
    return normalise(params)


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
