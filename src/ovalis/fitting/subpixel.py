"""Sub-pixel outlines: the edge fit for a whole set of ellipses."""

import numpy as np

from ovalis.arrays import Array, Floats, Pixels
from ovalis.fitting.capture import capture_edge
from ovalis.fitting.edge_model import Quality, fit_edge_model
from ovalis.fitting.numerics import CX, CY, XX, XY, YY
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
_QUALITY_FIELDS = len(Quality._fields)


def fit_outlines(pixels: Pixels, ellipses: Ellipses, threads: int) -> Ellipses:
    """Fit each ellipse to its edge, adding `fitted`, `residual`, `coverage` and `diameter_se`.

    Where there is no clean edge the ellipse stays as it was, `fitted` is False and the rest NaN.
    """
    start = ellipses.params
    frames = _to_frames(ellipses)
    table = np.full((len(start), _QUALITY_FIELDS), np.nan)
    if len(start) and min(pixels.shape[:2]) >= _SMALLEST_IMAGE:
        grey = to_grey(pixels).astype(np.float32, copy=False)
        spans = row_spans(len(start), threads)
        map_threads(lambda span: _fit_rows(grey, frames, table, *span), spans, threads)

    residual, coverage, diameter_se, in_view = table.T
    fitted = coverage >= np.maximum(_LEAST_COVERAGE, _LEAST_COVERAGE_IN_VIEW * in_view)
    fitted &= residual < _MOST_RESIDUAL_PX + _MOST_RESIDUAL_SHARE * ellipses.diameter
    fitted &= np.isfinite(diameter_se)
    params = start.copy()
    params[fitted] = _from_frames(frames[fitted])
    fitted &= iou(params, start) > _LEAST_IOU
    return ellipses.with_params(np.where(fitted[:, None], params, start)).with_columns(
        fitted=fitted,
        residual=np.where(fitted, residual, np.nan),
        coverage=np.where(fitted, coverage, np.nan),
        diameter_se=np.where(fitted, diameter_se, np.nan),
    )


def _to_frames(ellipses: Ellipses) -> Floats:
    """A frame's matrix is the covariance's square root: the same formula on the axes' roots."""
    cx, cy, a, b, theta = ellipses.params.T
    xx, xy, yy = covariance_terms(np.column_stack([cx, cy, a**0.5, b**0.5, theta]))
    return np.ascontiguousarray(np.column_stack([cx, cy, xx, yy, xy]))


def _from_frames(frames: Floats) -> Floats:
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
