"""Between pixels and millimetres in the part's own plane."""

from dataclasses import dataclass
from typing import TypeAlias

import numpy as np

from ovalis.arrays import Floats
from ovalis.errors import OvalisError
from ovalis.gauging.calibration import Calibration, project
from ovalis.geometry import Ellipses
from ovalis.geometry.derived import Origin
from ovalis.geometry.gaussian import transform

Scale: TypeAlias = float | tuple[float, float] | Calibration
"""Millimetres per pixel, the same along x and y or each its own, or a calibration."""
_NEWTON_STEPS = 6
_FAR = 2  # image sizes beyond the border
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
    # Newton's method from where a lens without distortion would put them. Far outside the picture
    # the lens's polynomial has no inverse, and that first guess stands.
    wanted, size = flat.params[:, :2], np.array([scale.width, scale.height])
    guess = (
        project(np.linalg.inv(scale.plane).astype(np.float64), wanted) * np.hypot(*size) / 2
        + (size - 1) / 2
    )
    points = guess = np.nan_to_num(guess).clip(-_FAR * size, (1 + _FAR) * size)
    for _ in range(_NEWTON_STEPS):
        at, to_image = _local_inverse(scale, points)
        points = (points + (to_image @ (wanted - at)[..., None])[..., 0]).clip(
            guess - size / 4, guess + size / 4
        )
    at, to_image = _local_inverse(scale, points)
    lost = ~(np.abs(to_image @ (wanted - at)[..., None]).max(axis=(1, 2)) < 1)
    points[lost], to_image[lost] = guess[lost], _local_inverse(scale, size[None] / 2)[1]
    shifts = points[..., None] - to_image @ wanted[..., None]
    return flat.with_params(transform(flat.params, np.concatenate([to_image, shifts], axis=2)))


def _local_inverse(scale: Calibration, points: Floats) -> tuple[Floats, Floats]:
    """Where (N, 2) pixels lie in the plane, and the (N, 2, 2) pixels for a millimetre there."""
    at = scale.points_to_plane(points)
    slopes = np.stack([scale.points_to_plane(points + step) - at for step in np.eye(2)], axis=-1)
    return at, np.linalg.pinv(np.nan_to_num(slopes, posinf=0, neginf=0))
