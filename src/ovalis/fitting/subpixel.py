"""Sub-pixel outlines: the edge fit for a whole set of ellipses."""

import math

import numpy as np

from ovalis.arrays import Array, Floats, Pixels
from ovalis.fitting.capture import capture_edge
from ovalis.fitting.edge_model import fit_edge_model
from ovalis.geometry import Ellipses
from ovalis.geometry.gaussian import covariance_terms, from_covariance
from ovalis.geometry.overlap import iou
from ovalis.jit import kernel
from ovalis.parallel import map_threads, row_spans
from ovalis.pixels import to_grey

_LEAST_COVERAGE, _LEAST_COVERAGE_IN_VIEW, _LEAST_IOU = 0.3, 0.6, 0.55


def fit_outlines(pixels: Pixels, ellipses: Ellipses, threads: int) -> Ellipses:
    """Fit each ellipse to its edge, adding `fitted`, `residual`, `coverage` and `diameter_se`.

    Where there is no clean edge the ellipse stays as it was, `fitted` is False and the rest NaN.
    """
    start = ellipses.params
    # The frame is the square root of the covariance: the same formula on the axes' roots.
    xx, xy, yy = covariance_terms(
        np.column_stack([start[:, :2], start[:, 2:4] ** 0.5, start[:, 4]])
    )
    frames = np.ascontiguousarray(np.column_stack([start[:, :2], xx, yy, xy]))
    quality = np.full((len(start), 4), np.nan)
    if len(start) and min(pixels.shape[:2]) >= 4:
        grey = to_grey(pixels).astype(np.float32, copy=False)
        spans = row_spans(len(start), threads)
        map_threads(lambda span: _fit_rows(grey, frames, quality, *span), spans, threads)

    residual, coverage, error, in_view = quality.T
    fitted = coverage >= np.maximum(_LEAST_COVERAGE, _LEAST_COVERAGE_IN_VIEW * in_view)
    fitted &= np.isfinite(error) & (residual < 0.35 + 0.01 * ellipses.diameter)
    roots = frames[fitted][:, [2, 4, 4, 3]].reshape(-1, 2, 2)
    params = start.copy()
    params[fitted] = from_covariance(frames[fitted, :2], roots @ roots)
    fitted &= iou(params, start) > _LEAST_IOU
    residual, coverage, error = np.where(fitted, quality.T[:3], np.nan)
    return ellipses.with_params(np.where(fitted[:, None], params, start)).with_columns(
        fitted=fitted, residual=residual, coverage=coverage, diameter_se=error
    )


@kernel
def _fit_rows(grey: Array, frames: Floats, quality: Floats, start: int, stop: int) -> None:
    edge = np.zeros(3)
    for row in range(start, stop):
        size = frames[row, 2] + frames[row, 3]
        if size < 4 * (grey.shape[0] + grey.shape[1]):
            sharp = capture_edge(grey, frames[row], edge) < 0.45 + 0.012 * size
            if not (sharp and fit_edge_model(grey, frames[row], edge, quality[row])):
                quality[row, 1] = math.nan
