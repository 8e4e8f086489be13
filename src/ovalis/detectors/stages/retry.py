"""A second try at the edge for accepted outlines whose first fit failed.

A network's outline can lie a tenth beside a sharp edge, where a burr or a neighbour draws the fit away.
Of a long, thin thing it often misses one end.
"""

import numpy as np

from ovalis.arrays import Bools, Ints
from ovalis.detectors.picture import Picture
from ovalis.geometry import Ellipses
from ovalis.geometry.overlap import iou

# All empirical.
# Each new start: the factors on a and b, and the moves along them as shares of a and b.
_STARTS = [(0.87, 0.87, 0, 0), (1.12, 1.12, 0, 0), (0.93, 0.93, 0, 0.22), (0.93, 0.93, 0, -0.22)]
_THIN_STARTS = [(1.3, 1.05, 0.3, 0), (1.3, 1.05, -0.3, 0), (1.2, 1, 0, 0), (0.95, 0.75, 0, 0)]
_ALL_STARTS = np.array(_STARTS + _THIN_STARTS)
_THIN = 0.5  # b over a
_MOST_FAILED = 6  # beyond the number of sharp fits; with more, the objects have no sharp edges
_LEAST_COVERAGE = 0.85
_MOST_RESIDUAL_PX = 0.15  # of a sharp fit, plus ...
_MOST_RESIDUAL_SHARE = 0.006  # ... this share of its diameter
_LEAST_IOU = 0.62  # with the network's outline


def retry_fits(picture: Picture, found: Ellipses) -> Ellipses:
    """The same rows. An unfitted one moves to a sharp and whole edge that lies close to it."""
    rows = np.flatnonzero(~found.fitted)
    if not 0 < len(rows) <= _MOST_FAILED + _sharp(found).sum():
        return found
    counts = np.where(found.b[rows] < _THIN * found.a[rows], len(_ALL_STARTS), len(_STARTS))
    tried = np.arange(len(_ALL_STARTS)) < counts[:, None]
    rows, changes = rows.repeat(counts), _ALL_STARTS[np.nonzero(tried)[1]]
    failed = found[rows]
    starts = failed.params.copy()
    moves = (failed.a * changes[:, 2] + 1j * failed.b * changes[:, 3]) * np.exp(1j * failed.theta)
    starts[:, :2] += np.column_stack([moves.real, moves.imag])
    starts[:, 2:4] *= changes[:, :2]
    fits = picture.fit(failed.with_params(starts))
    sound = np.flatnonzero(_sharp(fits) & (iou(fits.params, failed.params) > _LEAST_IOU))
    sound = sound[np.argsort(fits.residual[sound], kind="stable")]
    best = sound[np.unique(rows[sound], return_index=True)[1]]
    return replaced(found, rows[best], fits[best])


def _sharp(found: Ellipses) -> Bools:
    smooth = found.residual < _MOST_RESIDUAL_PX + _MOST_RESIDUAL_SHARE * found.diameter
    return np.asarray(smooth & (found.coverage > _LEAST_COVERAGE))


def replaced(found: Ellipses, rows: Ints, new: Ellipses) -> Ellipses:
    """With new outlines in these rows."""
    if not len(rows):
        return found
    order = np.arange(len(found))
    order[rows] = len(found) + np.arange(len(rows))
    return Ellipses.concatenate([found, new])[order]
