"""Between pixels and millimetres in the part's own plane."""

from dataclasses import dataclass
from typing import TypeAlias

import numpy as np

from ovalis.arrays import Floats
from ovalis.errors import OvalisError
from ovalis.gauging.calibration import Calibration
from ovalis.geometry import Ellipses
from ovalis.geometry.derived import Origin
from ovalis.geometry.gaussian import transform
from ovalis.geometry.outline import fit_points, outline_points

Scale: TypeAlias = float | tuple[float, float] | Calibration
"""Millimetres per pixel, the same along x and y or each its own, or a calibration."""
_NEWTON_STEPS = 12
# The scale's relative error beyond the calibrated area, for each half diagonal and for its square.
_SCALE_DRIFT = 0.02
_SCALE_BEND = 0.15


@dataclass(frozen=True)
class EvenScale:
    """Millimetres per pixel along x and along y, the same all over the picture."""

    x: float
    y: float

    def __post_init__(self) -> None:
        if not (0 < self.x < np.inf and 0 < self.y < np.inf):
            raise OvalisError(f"Millimetres per pixel must be above 0, not {min(self.x, self.y):g}")

    def to_plane(self, params: Floats) -> Floats:
        """(N, 5) ellipses in the image to ellipses in millimetres."""
        return transform(params, np.array([[self.x, 0, 0], [0, self.y, 0]]))


def picture_origin(shape: tuple[int, ...], scale: Scale | None) -> Origin:
    """The size and scale of a picture. A calibration must be for that size."""
    if isinstance(scale, Calibration):
        scale.check_size(shape)
    return Origin(shape[0], shape[1], _plane(scale))


def to_plane(params: Floats, scale: Scale | None) -> Floats:
    """(N, 5) ellipses in the image, in millimetres; without a scale, as they are."""
    plane = _plane(scale)
    return plane.to_plane(params) if plane and len(params) else params


def points_to_plane(points: Floats, scale: Scale | None) -> Floats:
    """(..., 2) points in the image, in millimetres; without a scale, as they are."""
    if isinstance(scale, Calibration):
        return scale.points_to_plane(points)
    return points if scale is None else points * scale


def with_lens_error(found: Ellipses, scale: Scale | None) -> Ellipses:
    """Widen `diameter_se` where a calibration has to guess at the lens."""
    if not (isinstance(scale, Calibration) and scale.area and "diameter_se" in found.columns):
        return found
    beyond = scale.beyond_area(found.params[:, :2])
    error = found.diameter * beyond * (_SCALE_DRIFT + _SCALE_BEND * beyond)
    return found.with_columns(diameter_se=np.hypot(found.diameter_se, error))


def _plane(scale: Scale | None) -> Calibration | EvenScale | None:
    if scale is None or isinstance(scale, Calibration):
        return scale
    return EvenScale(*np.broadcast_to(scale, 2).tolist())


def to_pixels(flat: Ellipses, scale: Scale | None) -> Ellipses:
    """Where outlines given in millimetres appear in the image."""
    if scale is None or not len(flat):
        return flat
    if not isinstance(scale, Calibration):
        return flat.transform(np.diag(1 / np.broadcast_to(scale, 2)) @ np.eye(2, 3))
    wanted = outline_points(flat.params, 12)
    points = np.broadcast_to((scale.width / 2, scale.height / 2), wanted.shape)
    for _ in range(_NEWTON_STEPS):
        at = scale.points_to_plane(points)
        slopes = np.stack(
            [scale.points_to_plane(points + step) - at for step in np.eye(2)], axis=-1
        )
        points = points + np.linalg.solve(slopes, (wanted - at)[..., None])[..., 0]
    return flat.with_params(fit_points(points))
