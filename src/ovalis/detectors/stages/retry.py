"""A second try at the edge for accepted outlines whose first fit failed.

A network's outline can lie a tenth beside a sharp edge, where a burr or a neighbour draws the fit away.
"""

import numpy as np

from ovalis.arrays import Bools, Ints
from ovalis.detectors.picture import Picture
from ovalis.geometry import Ellipses
from ovalis.geometry.overlap import iou

# All empirical.
_FACTORS = np.array([0.87, 1.12, 0.93, 0.93])  # of the outline's size, for the new starts ...
_SIDEWAYS = np.array([0, 0, 0.22, -0.22])  # ... and their moves along its minor semi-axis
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
    failed = found[rows.repeat(len(_FACTORS))]
    starts = failed.params.copy()
    minor_axes = failed.b * np.array([-np.sin(failed.theta), np.cos(failed.theta)])
    starts[:, :2] += (minor_axes * np.tile(_SIDEWAYS, len(rows))).T
    starts[:, 2:4] *= np.tile(_FACTORS, len(rows))[:, None]
    fits = picture.fit(failed.with_params(starts))
    sound = _sharp(fits) & (iou(fits.params, failed.params) > _LEAST_IOU)
    residuals = np.where(sound, fits.residual, np.inf).reshape(len(rows), -1)
    best = residuals.argmin(axis=1) + len(_FACTORS) * np.arange(len(rows))
    return replaced(found, rows[sound[best]], fits[best[sound[best]]])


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
