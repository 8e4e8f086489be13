"""Measuring the lens and the part's plane from photographs of a dot grid."""

import os
from collections.abc import Sequence

import cv2
import numpy as np

from ovalis.api import Detector
from ovalis.arrays import Floats
from ovalis.errors import OvalisError
from ovalis.gauging.calibration import Calibration, project, undistort
from ovalis.geometry import Ellipses
from ovalis.geometry.outline import fit_points, outline_points
from ovalis.inspection.dot_grid import order_grid
from ovalis.io.images import ImageLike, as_pixels

# How large each term of the lens is expected to be; this keeps unsupported terms near zero.
_LENS_SPREAD = np.array([0.05, 0.05, 1, 0.3, 0.15, 0.08, 0.003, 0.003])
_WORST_RESIDUAL_PX = 2.0


def calibrate(
    images: Sequence[ImageLike],
    grid: tuple[int, int],
    pitch: float,
    detector: Detector | None = None,
) -> Calibration:
    """`grid` is columns and rows, and `pitch` the distance between dots in millimetres.

    In the first image the grid must lie where the parts will; further ones refine the lens.
    """
    if min(grid) < 3 or grid[0] * grid[1] < 12 or not 0 < pitch < np.inf or not len(images):
        raise OvalisError(
            "Calibration needs an image, a grid of at least 4x3 dots and a pitch above 0"
        )
    detector, views, shapes = detector or Detector(), [], []
    for number, image in enumerate(images, 1):
        name, pixels = (
            image if isinstance(image, str | os.PathLike) else f"Image {number}",
            as_pixels(image),
        )
        shapes.append(pixels.shape[1::-1])
        try:
            if shapes[-1] != shapes[0]:
                raise OvalisError("it is not the size of the first image")
            dots = detector(pixels, rims="outer")
            views.append(order_grid(dots[~dots.columns["cut"]], *grid))
        except OvalisError as error:
            raise OvalisError(f"{name}: {error}") from None
    calibration = fit_calibration(views, grid, pitch, shapes[0][0], shapes[0][1])
    if not calibration.residual_px < _WORST_RESIDUAL_PX:
        raise OvalisError(
            f"The dots lie {calibration.residual_px:.1f} px from any flat, even grid. Is the target flat?"
        )
    return calibration


def fit_calibration(
    views: Sequence[Ellipses], grid: tuple[int, int], pitch: float, width: int, height: int
) -> Calibration:
    """One lens and a homography for each view, from dots given row by row."""
    from scipy.optimize import least_squares

    true = np.mgrid[: grid[1], : grid[0]][::-1].reshape(2, -1).T * pitch
    centres = np.stack([view.params[:, :2] for view in views])
    px_per_mm = (
        np.linalg.norm(np.diff(centres.reshape(len(views), *grid[::-1], 2), axis=2), axis=-1).mean(
            axis=(1, 2)
        )
        / pitch
    )

    def to_planes(values: Floats, points: Floats) -> Floats:
        straight = undistort(points, values[:8], width, height)
        planes = (np.append(plane, 1).reshape(3, 3) for plane in values[8:].reshape(-1, 8))
        return np.stack([project(plane, own) for plane, own in zip(planes, straight, strict=True)])

    def errors(values: Floats, offsets: Floats) -> Floats:
        return np.asarray((to_planes(values, centres) + offsets - true) * px_per_mm[:, None, None])

    starts = [
        cv2.findHomography(undistort(own, np.zeros(8), width, height), true)[0].ravel()[:8]
        for own in centres
    ]
    values, offsets, noise = np.concatenate([np.zeros(8), *starts]), np.zeros_like(centres), 0.3
    outlines = np.stack([outline_points(view.params, 24) for view in views])
    for _ in range(3):
        values = least_squares(
            lambda v, offsets=offsets, noise=noise: np.append(
                errors(v, offsets), v[:8] * noise / _LENS_SPREAD
            ),
            values,
            x_scale="jac",
            method="lm",
        ).x
        # A dot's true centre is that of its outline in the plane, not of its outline in the picture.
        flat = fit_points(to_planes(values, outlines).reshape(-1, 24, 2))[:, :2].reshape(
            centres.shape
        )
        offsets = flat - to_planes(values, centres)
        noise = float(np.sqrt(2 * np.mean(errors(values, offsets) ** 2)))
    hull = cv2.convexHull(centres.reshape(-1, 2).astype(np.float32))
    return Calibration(
        width=width,
        height=height,
        lens=values[:8].tolist(),
        plane=np.append(values[8:16], 1).reshape(3, 3).tolist(),
        residual_px=round(noise, 4),
        covered=round(cv2.contourArea(hull) / (width * height), 3),
    )
