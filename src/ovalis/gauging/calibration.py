"""A stored calibration: the lens, and where the part's plane lies."""

import os
from collections.abc import Sequence
from pathlib import Path
from typing import Annotated, Literal

import numpy as np
from pydantic import Field, field_validator

from ovalis.arrays import Floats
from ovalis.errors import OvalisError
from ovalis.geometry.outline import fit_points, outline_points
from ovalis.io.files import Strict, read_json_record, write_text

Triple = tuple[float, float, float]


class Calibration(Strict):
    """Maps pixels of one camera, at one image size, to millimetres in one plane."""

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

    @staticmethod
    def load(path: str | os.PathLike[str]) -> "Calibration":
        return read_json_record(Path(path), Calibration)

    def save(self, path: str | os.PathLike[str]) -> None:
        write_text(Path(path), self.model_dump_json(indent=2) + "\n")

    @field_validator("plane")
    @classmethod
    def _invertible(cls, plane: tuple[Triple, Triple, Triple]) -> tuple[Triple, Triple, Triple]:
        if np.linalg.matrix_rank(plane) < 3:
            raise ValueError("the homography is singular")
        return plane

    def check_size(self, shape: tuple[int, ...]) -> None:
        if shape[:2] != (self.height, self.width):
            raise OvalisError(
                f"The calibration is for images of {self.width}x{self.height}, "
                f"but this one is {shape[1]}x{shape[0]}"
            )

    def points_to_plane(self, points: Floats) -> Floats:
        """(..., 2) pixels to millimetres."""
        return project(np.array(self.plane), undistort(points, self.lens, self.width, self.height))

    def to_plane(self, params: Floats) -> Floats:
        """(N, 5) image ellipses to ellipses in millimetres.

        The whole outline is mapped, because a projected circle's centre is not its ellipse's.
        """
        return fit_points(self.points_to_plane(outline_points(params, 24)))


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
    mapped = points @ homography[:, :2].T + homography[:, 2]
    return np.asarray(mapped[..., :2] / mapped[..., 2:])
