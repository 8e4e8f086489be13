"""Outlines in the part's own plane."""

from typing import TypeAlias

import numpy as np

from ovalis.errors import OvalisError
from ovalis.gauging.calibration import Calibration
from ovalis.geometry import Ellipses
from ovalis.geometry.gaussian import transform
from ovalis.geometry.outline import fit_points, outline_points

Scale: TypeAlias = float | tuple[float, float] | Calibration
"""Millimetres per pixel, the same along x and y or each its own, or a calibration."""


def with_millimetres(found: Ellipses, scale: Scale, shape: tuple[int, ...]) -> Ellipses:
    """Add `x_mm`, `y_mm`, `a_mm`, `b_mm` and `diameter_mm`."""
    if isinstance(scale, Calibration):
        scale.check_size(shape)
        flat = scale.to_plane(found.params)
    else:
        x, y = np.broadcast_to(scale, 2)
        if not (0 < x < np.inf and 0 < y < np.inf):
            raise OvalisError(f"Millimetres per pixel must be above 0, not {scale}")
        flat = transform(found.params, np.array([[x, 0, 0], [0, y, 0]]))
    x_mm, y_mm, a, b, _ = flat.T
    return found.with_columns(x_mm=x_mm, y_mm=y_mm, a_mm=a, b_mm=b, diameter_mm=2 * np.sqrt(a * b))


def to_pixels(flat: Ellipses, scale: Scale | None) -> Ellipses:
    """Where outlines given in millimetres appear in the image."""
    if scale is None or not len(flat):
        return flat
    if not isinstance(scale, Calibration):
        return flat.transform(np.diag(1 / np.broadcast_to(scale, 2)) @ np.eye(2, 3))
    wanted = outline_points(flat.params, 12)
    points = np.broadcast_to((scale.width / 2, scale.height / 2), wanted.shape)
    for _ in range(12):  # Newton's method
        at = scale.points_to_plane(points)
        slopes = np.stack(
            [scale.points_to_plane(points + step) - at for step in np.eye(2)], axis=-1
        )
        points = points + np.linalg.solve(slopes, (wanted - at)[..., None])[..., 0]
    return flat.with_params(fit_points(points))
