"""Measuring the lens and the part's plane from photographs of a target."""

import os
from collections.abc import Callable, Sequence
from typing import TypeVar

import cv2
import numpy as np

from ovalis.api import Detector
from ovalis.arrays import Array, Floats, Pixels
from ovalis.errors import OvalisError
from ovalis.gauging.calibration import Calibration, project, undistort
from ovalis.geometry import Ellipses
from ovalis.geometry.outline import fit_points, outline_points
from ovalis.inspection.dot_grid import order_grid, upright
from ovalis.inspection.targets import Pattern, mark_places
from ovalis.io.images import ImageLike, as_pixels
from ovalis.pixels import to_8_bit, to_grey

Found = TypeVar("Found")

# How large each term of the lens is expected to be; this keeps unsupported terms near zero.
_LENS_SPREAD = np.array([0.05, 0.05, 1, 0.3, 0.15, 0.08, 0.003, 0.003])
_LENS_TERMS = len(_LENS_SPREAD)  # the centre, four radial and two tangential terms
_PLANE_TERMS = 8  # a homography whose last entry is 1
_WORST_RESIDUAL_PX = 2.0  # above this, the dots are not a flat and even grid
_FIRST_NOISE_PX = 0.3  # weighs the lens's priors until a residual has been measured
_ROUNDS = 3  # of fitting, then correcting the dots' centres for perspective
_OUTLINE_POINTS = 24  # on each dot
_MOST_OVAL = (
    1.04  # a dot's axes in the plane; more means that the rows are not as far apart as said
)
_CORNER_PX = 0.01  # the radius of the outline that stands for a checkerboard's corner
_CORNER_WINDOW = 0.3  # of a square, to each side of a corner
_INSIDE_SQUARE = 0.5  # of the way from its middle to its corners and sides, where its shade is read
_EVEN_SQUARES = 0.8  # of all, which must have one shade; glare may spoil the rest
_MOST_OVAL_REFERENCE = 1.01  # a tilt of 8 degrees
_LARGEST_BESIDE_REFERENCE = 0.4  # of its diameter; such things are taken for dust
_WORST_REFERENCE_ERROR = 0.003  # of its diameter, as a standard error


def calibrate(
    images: "ImageLike | Sequence[ImageLike]",
    grid: tuple[int, int] | None = None,
    pitch: float | None = None,
    detector: Detector | None = None,
    *,
    pattern: Pattern = "dots",
    reference: float | None = None,
) -> Calibration:
    """Measure the lens and the part's plane from photographs of a flat target.

    Args:
        images: a photograph or a list of them, all of one size; each a path, an array or a Pillow
            image. In the first, the target must lie where the parts will. The others refine the lens.
        grid: the numbers of columns and rows of dots, all of which must be in view. For a staggered
            grid, the dots in one row and the rows; for a checkerboard, its inner corners.
        pitch: in millimetres, from one dot to the next in a row, or the side of a square.
        detector: finds the dots; by default the `round` model.
        pattern: "dots", "staggered" with rows half a pitch apart, or "checkerboard".
        reference: in place of a pattern, the diameter in millimetres of one disc or hole. This gives
            only a scale, for a good lens that looks straight down.

    Returns:
        A calibration to pass as `scale=` or to `save`. Its `residual_px` is the marks' RMS distance
        from where it puts them.

    Raises:
        OvalisError: if an image does not show that target, or the residual is above 2 px.

    Example:
        >>> from ovalis.synthetic.camera import Camera
        >>> disc = Camera(320, 240, px_per_mm=5).photograph(
        ...     np.array([[0, 0, 15, 15, 0]]), np.random.default_rng(0)
        ... )
        >>> camera = calibrate(disc, reference=30)
        >>> Detector()(disc, scale=camera).diameter_mm.round(2)
        array([30.])
    """
    if isinstance(images, str) or not isinstance(images, Sequence):
        images = [images]
    if not len(images):
        raise OvalisError("Calibration needs an image")
    detector = detector or Detector()
    if reference is not None:
        if grid or pitch or pattern != "dots" or not 0 < reference < np.inf:
            raise OvalisError("--reference takes a diameter above 0, and no pattern, grid or pitch")
        sizes, size = _in_each(images, lambda image: _reference_px(detector, image))
        return Calibration.even(reference / float(np.mean(sizes)), *size)
    if not (grid and pitch):
        raise OvalisError("Give the target's --grid and --pitch, or the --reference of one disc")
    mark_places(pattern, grid, pitch)  # which refuses a grid that is too small

    def marks(image: ImageLike) -> tuple[Ellipses, Floats]:
        if pattern == "checkerboard":
            corners, seen = _corners(as_pixels(image), grid)
            return corners, mark_places(pattern, seen, pitch)
        places, dots = mark_places(pattern, grid, pitch), detector(image, rims="outer")
        return order_grid(dots[~dots.cut], *grid, pattern == "staggered"), places

    views, size = _in_each(images, marks)
    calibration = fit_calibration(views, *size)
    if not calibration.residual_px < _WORST_RESIDUAL_PX:
        raise OvalisError(
            f"The marks lie {calibration.residual_px:.1f} px from any flat, even grid. Is the target flat?"
        )
    _, _, a, b, _ = calibration.to_plane(views[0][0].params).T
    if pattern != "checkerboard" and (oval := float(np.median(a / b))) > _MOST_OVAL:
        rows = "half a pitch" if pattern == "staggered" else "one pitch"
        raise OvalisError(
            f"The dots come out {oval - 1:.0%} longer than wide. The rows must be {rows} apart."
        )
    return calibration


def _in_each(
    images: Sequence[ImageLike], find: Callable[[ImageLike], Found]
) -> tuple[list[Found], tuple[int, int]]:
    """What is found in each image, and their common width and height. An error names its image."""
    found, shapes = [], []
    for number, image in enumerate(images, 1):
        name = image if isinstance(image, str | os.PathLike) else f"Image {number}"
        shapes.append(as_pixels(image).shape[:2])
        try:
            if shapes[-1] != shapes[0]:
                raise OvalisError("it is not the size of the first image")
            found.append(find(image))
        except OvalisError as error:
            raise OvalisError(f"{name}: {error}") from None
    return found, (shapes[0][1], shapes[0][0])


def _reference_px(detector: Detector, image: ImageLike) -> float:
    """The diameter of the one disc in a picture."""
    found = detector(image, rims="outer")
    found = found[found.diameter > _LARGEST_BESIDE_REFERENCE * found.diameter.max(initial=0)]
    if len(found) != 1:
        raise OvalisError(f"--reference needs one round thing in view, and there are {len(found)}")
    if found.cut[0] or not found.fitted[0]:
        raise OvalisError("the disc is cut by the border, or has no clean edge")
    if found.a[0] > _MOST_OVAL_REFERENCE * found.b[0]:
        raise OvalisError(
            f"the disc looks {found.a[0] / found.b[0] - 1:.1%} longer than wide, so the camera does "
            "not look straight down. Calibrate with a grid."
        )
    if (error := found.diameter_se[0] / found.diameter[0]) > _WORST_REFERENCE_ERROR:
        raise OvalisError(
            f"the disc's size is unsure by {2 * error:.1%}, and so would every size be. Take a larger "
            "disc, lower the exposure until nothing is white, or calibrate with a grid."
        )
    return float(found.diameter[0])


def _corners(pixels: Pixels, grid: tuple[int, int]) -> tuple[Ellipses, tuple[int, int]]:
    """A checkerboard's inner corners row by row, as tiny circles, and their columns and rows."""
    grey = to_grey(to_8_bit(pixels))
    # People count a board by its inner corners or by its squares.
    for columns, rows in (grid, (grid[0] - 1, grid[1] - 1)):
        if min(columns, rows) > 2:
            found, corners = cv2.findChessboardCorners(grey, (columns, rows))
            if found and _are_neighbours(grey, corners.reshape(rows, columns, 2)):
                break
    else:
        raise OvalisError(f"no checkerboard of {grid[0]}x{grid[1]} inner corners is in view")
    steps = (np.diff(corners.reshape(rows, columns, 2), axis=axis) for axis in (0, 1))
    reach = max(int(_CORNER_WINDOW * min(np.hypot(*own.T).min() for own in steps)), 2)
    until = (cv2.TERM_CRITERIA_COUNT | cv2.TERM_CRITERIA_EPS, 50, 1e-4)
    cv2.cornerSubPix(to_grey(pixels).astype(np.float32), corners, (reach, reach), (-1, -1), until)
    points = corners.reshape(-1, 2).astype(np.float64)
    table = upright(np.arange(len(points)).reshape(rows, columns), points, columns)
    circles = np.column_stack([points, np.tile([_CORNER_PX, _CORNER_PX, 0], (len(points), 1))])
    return Ellipses(circles[table.ravel()]), (columns, rows)


def _are_neighbours(grey: Pixels, corners: Array) -> bool:
    """Whether each cell of (rows, columns, 2) corners is one square.

    Asked for too small a board, OpenCV may return corners that lie several squares apart.
    """
    quads = np.array([corners[:-1, :-1], corners[:-1, 1:], corners[1:, :-1], corners[1:, 1:]])
    around = np.concatenate([quads, (quads[:2] + quads[2:]) / 2])
    inside = quads.mean(axis=0) + _INSIDE_SQUARE * (around - quads.mean(axis=0))
    x, y = np.moveaxis(inside.round().astype(int), -1, 0)
    shades = grey[y, x].astype(float)
    steps = np.abs(np.diff(np.median(shades, axis=0), axis=1))
    return bool(np.mean(np.ptp(shades, axis=0)[:, 1:] < steps / 2) > _EVEN_SQUARES)


def fit_calibration(
    views: Sequence[tuple[Ellipses, Floats]], width: int, height: int
) -> Calibration:
    """One lens and a homography for each view, from its marks and their places in millimetres."""
    from scipy.optimize import least_squares

    marks = np.vstack([own.params for own, _ in views])
    true, centres = np.vstack([places for _, places in views]), marks[:, :2]
    view = np.repeat(np.arange(len(views)), [len(places) for _, places in views])
    px_per_mm = np.array([_extent(own.params[:, :2]) / _extent(places) for own, places in views])[
        view
    ]

    # The optimiser's `values` are the lens's terms, then each view's homography.
    def to_planes(values: Floats, points: Floats) -> Floats:
        straight = undistort(points, values[:_LENS_TERMS], width, height)
        planes = values[_LENS_TERMS:].reshape(-1, _PLANE_TERMS)
        return np.concatenate(
            [
                project(np.append(own, 1).reshape(3, 3), straight[view == k])
                for k, own in enumerate(planes)
            ]
        )

    def errors(values: Floats, offsets: Floats) -> Floats:
        return np.asarray((to_planes(values, centres) + offsets - true) * px_per_mm[:, None])

    no_lens = np.zeros(_LENS_TERMS)
    starts = [
        cv2.findHomography(undistort(own.params[:, :2], no_lens, width, height), places)[0]
        for own, places in views
    ]
    values = np.concatenate([no_lens, *(start.ravel()[:_PLANE_TERMS] for start in starts)])
    offsets, noise = np.zeros_like(centres), _FIRST_NOISE_PX
    outlines = outline_points(marks, _OUTLINE_POINTS)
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
        offsets = fit_points(to_planes(values, outlines))[:, :2] - to_planes(values, centres)
        noise = float(np.sqrt(2 * np.mean(errors(values, offsets) ** 2)))
    hull = cv2.convexHull(centres.astype(np.float32))
    return Calibration(
        width=width,
        height=height,
        lens=values[:_LENS_TERMS].tolist(),
        plane=np.append(values[_LENS_TERMS:][:_PLANE_TERMS], 1).reshape(3, 3).tolist(),
        residual_px=round(noise, 4),
        covered=round(cv2.contourArea(hull) / (width * height), 3),
        area=hull[:, 0].astype(float).round(1).tolist(),
    )


def _extent(points: Floats) -> float:
    return float(np.sqrt(points.var(axis=0).sum()))
