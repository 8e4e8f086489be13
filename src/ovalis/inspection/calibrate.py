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
_LENS_TERMS = len(_LENS_SPREAD)  # the centre, four radial and two tangential terms
_PLANE_TERMS = 8  # a homography whose last entry is 1
_WORST_RESIDUAL_PX = 2.0  # above this, the dots are not a flat and even grid
_FIRST_NOISE_PX = 0.3  # weighs the lens's priors until a residual has been measured
_ROUNDS = 3  # of fitting, then correcting the dots' centres for perspective
_OUTLINE_POINTS = 24  # on each dot
_FEWEST_ON_A_SIDE = 3
_FEWEST_DOTS = 12


def calibrate(
    images: "ImageLike | Sequence[ImageLike]",
    grid: tuple[int, int],
    pitch: float,
    detector: Detector | None = None,
) -> Calibration:
    """Measure the lens and the part's plane from photographs of a flat grid of dots.

    Args:
        images: a photograph or a list of them, all of one size; each a path, an array or a Pillow
            image. In the first, the grid must lie where the parts will. The others refine the lens.
        grid: the numbers of columns and rows of dots, all of which must be in view.
        pitch: the distance between neighbouring dots, in millimetres.
        detector: finds the dots; by default the `round` model.

    Returns:
        A calibration to pass as `scale=` or to `save`. Its `residual_px` is the dots' RMS distance
        from where it puts them.

    Raises:
        OvalisError: if an image does not show that grid, or the residual is above 2 px.

    Example:
        camera = ovalis.calibrate("grid.png", grid=(11, 9), pitch=12)
        holes = ovalis.detect("part.png", scale=camera)
    """
    if isinstance(images, str) or not isinstance(images, Sequence):
        images = [images]
    if (
        min(grid) < _FEWEST_ON_A_SIDE
        or grid[0] * grid[1] < _FEWEST_DOTS
        or not 0 < pitch < np.inf
        or not len(images)
    ):
        raise OvalisError(
            "Calibration needs an image, a grid of at least 4x3 dots and a pitch above 0"
        )
    detector, views, shapes = detector or Detector(), [], []
    for number, image in enumerate(images, 1):
        name = image if isinstance(image, str | os.PathLike) else f"Image {number}"
        pixels = as_pixels(image)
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
    steps = np.diff(centres.reshape(len(views), *grid[::-1], 2), axis=2)
    px_per_mm = np.linalg.norm(steps, axis=-1).mean(axis=(1, 2)) / pitch

    # The optimiser's `values` are the lens's terms, then each view's homography.
    def to_planes(values: Floats, points: Floats) -> Floats:
        straight = undistort(points, values[:_LENS_TERMS], width, height)
        planes = (
            np.append(plane, 1).reshape(3, 3)
            for plane in values[_LENS_TERMS:].reshape(-1, _PLANE_TERMS)
        )
        return np.stack([project(plane, own) for plane, own in zip(planes, straight, strict=True)])

    def errors(values: Floats, offsets: Floats) -> Floats:
        return np.asarray((to_planes(values, centres) + offsets - true) * px_per_mm[:, None, None])

    no_lens = np.zeros(_LENS_TERMS)
    starts = [
        cv2.findHomography(undistort(own, no_lens, width, height), true)[0] for own in centres
    ]
    values = np.concatenate([no_lens, *(start.ravel()[:_PLANE_TERMS] for start in starts)])
    offsets, noise = np.zeros_like(centres), _FIRST_NOISE_PX
    outlines = np.stack([outline_points(view.params, _OUTLINE_POINTS) for view in views])
    for _ in range(_ROUNDS):
        values = least_squares(
            lambda v, offsets=offsets, noise=noise: np.append(
                errors(v, offsets), v[:_LENS_TERMS] * noise / _LENS_SPREAD
            ),
            values,
            x_scale="jac",
            method="lm",
        ).x
        # A dot's true centre is that of its outline in the plane, not of its outline in the picture.
        flat = fit_points(to_planes(values, outlines).reshape(-1, _OUTLINE_POINTS, 2))
        offsets = flat[:, :2].reshape(centres.shape) - to_planes(values, centres)
        noise = float(np.sqrt(2 * np.mean(errors(values, offsets) ** 2)))
    hull = cv2.convexHull(centres.reshape(-1, 2).astype(np.float32))
    return Calibration(
        width=width,
        height=height,
        lens=values[:_LENS_TERMS].tolist(),
        plane=np.append(values[_LENS_TERMS:][:_PLANE_TERMS], 1).reshape(3, 3).tolist(),
        residual_px=round(noise, 4),
        covered=round(cv2.contourArea(hull) / (width * height), 3),
    )
