"""A stored calibration: the lens, and where the part's plane lies."""

import os
from collections.abc import Sequence
from pathlib import Path
from typing import Annotated, Literal

import cv2
import numpy as np
from pydantic import Field, field_validator

from ovalis.arrays import Floats
from ovalis.errors import OvalisError
from ovalis.geometry.outline import fit_points, outline_points
from ovalis.io.files import Strict, read_json_record, write_text

Triple = tuple[float, float, float]


class Calibration(Strict):
    """Maps pixels of one camera, at one image size, to millimetres in one plane.

    Example:
        >>> Calibration.even(0.1, 640, 480).height
        480
    """

    format_version: Literal[1] = 1
    width: Annotated[int, Field(gt=0)]
    height: Annotated[int, Field(gt=0)]
    lens: Annotated[tuple[float, ...], Field(min_length=8, max_length=8)]
    """See `undistort`."""
    plane: tuple[Triple, Triple, Triple]
    """The homography from undistorted coordinates to millimetres."""
    residual_px: float = 0.0
    """The root mean square distance of the grid's dots from where the calibration puts them."""
    covered: float = 0.0
    """The share of the image that the dots span. Beyond them the lens is extrapolated."""
    area: Annotated[tuple[tuple[float, float], ...], Field(min_length=3)] | None = None
    """The corners of the polygon that the dots span, in pixels; None if it is not known."""

    @staticmethod
    def load(path: str | os.PathLike[str]) -> "Calibration":
        """Read a calibration.

        Args:
            path: a file from `save` or from `ovalis calibrate`.

        Returns:
            The calibration.

        Example:
            >>> import tempfile
            >>> with tempfile.TemporaryDirectory() as folder:
            ...     Calibration.even(0.1, 640, 480).save(f"{folder}/camera.json")
            ...     Calibration.load(f"{folder}/camera.json").width
            640
        """
        return read_json_record(Path(path), Calibration)

    @staticmethod
    def even(mm_per_px: float, width: int, height: int) -> "Calibration":
        """Make the calibration of a perfect lens that looks straight down.

        Args:
            mm_per_px: the scale.
            width: of the images, in pixels.
            height: the same.

        Returns:
            A calibration whose origin is the top left pixel.

        Example:
            >>> Calibration.even(0.1, 640, 480).points_to_plane(np.array([50.0, 20.0])).round(6)
            array([5., 2.])
        """
        unit = mm_per_px * float(np.hypot(width, height)) / 2
        x, y = mm_per_px * (width - 1) / 2, mm_per_px * (height - 1) / 2
        plane = (unit, 0, x), (0, unit, y), (0, 0, 1)
        return Calibration(width=width, height=height, lens=(0,) * 8, plane=plane)

    def save(self, path: str | os.PathLike[str]) -> None:
        """Write the calibration as JSON.

        Args:
            path: the file. It appears only once whole.

        Example:
            >>> import tempfile
            >>> with tempfile.TemporaryDirectory() as folder:
            ...     Calibration.even(0.1, 640, 480).save(f"{folder}/camera.json")
        """
        write_text(Path(path), self.model_dump_json(indent=2, exclude_none=True) + "\n")

    @field_validator("plane")
    @classmethod
    def _invertible(cls, plane: tuple[Triple, Triple, Triple]) -> tuple[Triple, Triple, Triple]:
        if np.linalg.matrix_rank(plane) < 3:
            raise ValueError("the homography is singular")
        return plane

    def check_size(self, shape: tuple[int, ...]) -> None:
        """Refuse an image of another size.

        Args:
            shape: the image's height and width.

        Raises:
            OvalisError: if they are not those that were calibrated.

        Example:
            >>> Calibration.even(0.1, 640, 480).check_size((480, 640))
        """
        if shape[:2] != (self.height, self.width):
            raise OvalisError(
                f"The calibration is for images of {self.width}x{self.height}, "
                f"but this one is {shape[1]}x{shape[0]}"
            )

    def points_to_plane(self, points: Floats) -> Floats:
        """Map points to the part's plane.

        Args:
            points: (..., 2) in pixels.

        Returns:
            The same shape, in millimetres.

        Example:
            >>> Calibration.even(0.5, 640, 480).points_to_plane(np.array([[8.0, 6.0]])).round(6)
            array([[4., 3.]])
        """
        return project(np.array(self.plane), undistort(points, self.lens, self.width, self.height))

    def to_plane(self, params: Floats) -> Floats:
        """Map whole outlines, because a projected circle's centre is not its ellipse's.

        Args:
            params: (N, 5) ellipses in pixels.

        Returns:
            (N, 5) ellipses in millimetres.

        Example:
            >>> Calibration.even(0.5, 640, 480).to_plane(np.array([[8.0, 6, 4, 2, 0]]))[0, :4].round(6)
            array([4., 3., 2., 1.])
        """
        return fit_points(self.points_to_plane(outline_points(params, 24)))

    def beyond_area(self, points: Floats) -> Floats:
        """Say how far the lens is extrapolated at some points.

        Args:
            points: (N, 2) in pixels.

        Returns:
            Each one's distance outside `area`, in half diagonals of the image; 0 if that is unknown.

        Example:
            >>> Calibration.even(0.1, 640, 480).beyond_area(np.array([[5.0, 5.0]]))
            array([0.])
        """
        if not self.area:
            return np.zeros(len(points))
        corners = np.array(self.area, np.float32)
        inward = [cv2.pointPolygonTest(corners, point, True) for point in points.tolist()]
        return np.asarray(
            np.maximum(np.negative(inward), 0) / (np.hypot(self.width, self.height) / 2)
        )


def undistort(points: Floats, lens: Sequence[float] | Floats, width: int, height: int) -> Floats:
    """Brown's model, run from the picture outward so that measuring needs no iteration.

    Coordinates are from the image's centre, in half diagonals. `lens` holds the centre of
    distortion, four radial terms and two tangential ones.
    """
    cx, cy, k1, k2, k3, k4, p1, p2 = lens
    scaled = (points - ((width - 1) / 2, (height - 1) / 2)) / (np.hypot(width, height) / 2)
    x, y = scaled[..., 0] - cx, scaled[..., 1] - cy
    r2 = x * x + y * y
    radial = r2 * (k1 + r2 * (k2 + r2 * (k3 + r2 * k4)))
    dx = x * radial + 2 * p1 * x * y + p2 * (r2 + 2 * x * x)
    dy = y * radial + 2 * p2 * x * y + p1 * (r2 + 2 * y * y)
    return np.asarray(scaled + np.stack([dx, dy], axis=-1))


def project(homography: Floats, points: Floats) -> Floats:
    """Map (..., 2) points through a (3, 3) homography."""
    mapped = points @ homography[:, :2].T + homography[:, 2]
    return np.asarray(mapped[..., :2] / mapped[..., 2:])
