"""Sub-pixel outlines: the edge fit for a whole set of ellipses."""

from typing import NamedTuple

import numpy as np

from ovalis.arrays import Array, Floats, Pixels
from ovalis.fitting.capture import capture_edge
from ovalis.fitting.edge_model import Quality, fit_edge_model
from ovalis.fitting.numerics import CX, CY, XX, XY, YY
from ovalis.fitting.tone import Correction, Edges, Tone, correct, read_tone
from ovalis.geometry import Ellipses
from ovalis.geometry.gaussian import covariance_terms, from_covariance
from ovalis.geometry.overlap import iou
from ovalis.jit import kernel
from ovalis.parallel import map_threads, row_spans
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


class Fit(NamedTuple):
    """Outlines fitted in linear light, and what the fit learnt of their edges."""

    outlines: Ellipses
    """As `fit_outlines` gives them."""
    tone: Tone
    quality: Quality
    """Each field has an entry for each outline, which means nothing where it was not fitted."""
    correction: Correction
    """The same. It is already part of `outlines`."""


def fit_outlines(pixels: Pixels, ellipses: Ellipses, threads: int) -> Ellipses:
    """Fit each ellipse to its edge, adding `fitted`, `residual`, `coverage` and `diameter_se`.

    Where there is no clean edge the ellipse stays as it was, `fitted` is False and the rest NaN.
    """
    return fit_in_linear_light(pixels, ellipses, threads).outlines


def fit_in_linear_light(
    pixels: Pixels,
    ellipses: Ellipses,
    threads: int,
    tone: Tone | None = None,
    gamma: float | None = None,
) -> Fit:
    """Fit each ellipse to the picture's own values, and undo the shift that the camera gave its edge.

    The camera's `tone` is read from these edges unless it is given; `gamma` is as for `read_tone`.
    """
    start = ellipses.params
    frames = to_frames(start)
    table = np.full((len(start), _QUALITY_FIELDS), np.nan)
    grey = pixels
    if len(start) and min(pixels.shape[:2]) >= _SMALLEST_IMAGE:
        grey = to_grey(pixels).astype(np.float32, copy=False)
        spans = row_spans(len(start), threads)
        map_threads(lambda span: _fit_rows(grey, frames, table, *span), spans, threads)

    quality = Quality(*table.T)
    least_coverage = np.maximum(_LEAST_COVERAGE, _LEAST_COVERAGE_IN_VIEW * quality.in_view)
    fitted = (quality.coverage >= least_coverage) & np.isfinite(quality.diameter_se)
    fitted &= quality.residual < _MOST_RESIDUAL_PX + _MOST_RESIDUAL_SHARE * ellipses.diameter
    params = start.copy()
    params[fitted] = from_frames(frames[fitted])
    fitted &= iou(params, start) > _LEAST_IOU

    seen = Quality(*table[fitted].T)
    diameter = frames[fitted, XX] + frames[fitted, YY]
    fields = seen.blur, seen.inside, seen.outside, seen.coverage, seen.residual
    edges = Edges(frames[fitted], diameter, *map(np.asarray, fields))
    tone = tone or read_tone(grey, edges, gamma)
    corrections = np.zeros((len(Correction._fields), len(start)))
    corrections[:, fitted] = correct(edges, tone)
    correction = Correction(*corrections)
    params[:, 2:4] += np.maximum(correction.shift, -_MOST_SHRINKAGE * params[:, 3])[:, None]
    outlines = ellipses.with_params(np.where(fitted[:, None], params, start)).with_columns(
        fitted=fitted,
        residual=np.where(fitted, quality.residual, np.nan),
        coverage=np.where(fitted, quality.coverage, np.nan),
        diameter_se=np.where(fitted, np.hypot(quality.diameter_se, correction.doubt), np.nan),
    )
    return Fit(outlines, tone, quality, correction)


def to_frames(params: Floats) -> Floats:
    """(N, 5) ellipses as frames, whose matrix is the square root of the covariance."""
    cx, cy, a, b, theta = params.T
    xx, xy, yy = covariance_terms(np.column_stack([cx, cy, a**0.5, b**0.5, theta]))
    return np.ascontiguousarray(np.column_stack([cx, cy, xx, yy, xy]))


def from_frames(frames: Floats) -> Floats:
    """(N, 5) frames as ellipses: cx, cy, a, b and theta."""
    roots = frames[:, [XX, XY, XY, YY]].reshape(-1, 2, 2)
    return from_covariance(frames[:, [CX, CY]], roots @ roots)


@kernel
def _fit_rows(grey: Array, frames: Floats, table: Floats, start: int, stop: int) -> None:
    """Fit these rows of `frames` in place, and write each one's `Quality` into `table`."""
    for row in range(start, stop):
        diameter = frames[row, XX] + frames[row, YY]
        if diameter < _LARGEST_DIAMETER * (grey.shape[0] + grey.shape[1]):
            edge = capture_edge(grey, frames[row])
            if edge.scatter < _MOST_SCATTER_PX + _MOST_SCATTER_SHARE * diameter:
                quality = fit_edge_model(grey, frames[row], edge)
                for field in range(_QUALITY_FIELDS):
                    table[row, field] = quality[field]
