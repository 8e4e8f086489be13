"""A board's own coordinates: x along, y across and z through.

Faces 0 and 2 are wide, at z = 0 and z = thickness; faces 1 and 3 are narrow, at y = width and
y = 0. On a face, an ellipse's angle runs from x towards y (wide faces) or z (narrow ones).
"""

from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from ovalis.arrays import Floats, Ints
from ovalis.errors import OvalisError


@dataclass(frozen=True)
class Section:
    """A board's cross-section.

    Args:
        width: across a wide face, in millimetres or any one unit.
        thickness: across a narrow face; at most the width.

    Example:
        >>> Section(140, 38).span(1)
        38
    """

    width: float
    thickness: float

    def __post_init__(self) -> None:
        if not 0 < self.thickness <= self.width < np.inf:
            raise OvalisError(
                f"A board's size is width x thickness, the larger first, not {self.width:g}x{self.thickness:g}"
            )

    @property
    def size(self) -> Floats:
        """The width and the thickness."""
        return np.array([self.width, self.thickness], float)

    def holds(self, place: Floats) -> bool:
        """Tell whether a place lies in the cross-section.

        Args:
            place: its y and z.
        """
        return bool(((place >= 0) & (place <= self.size)).all())

    def spans(self, faces: Ints) -> Floats:
        """Give the widths of several faces.

        Args:
            faces: (N,), each 0, 1, 2 or 3.
        """
        return self.size[faces % 2]

    def span(self, face: int) -> float:
        """Give the width of a face.

        Args:
            face: 0, 1, 2 or 3.
        """
        return self.thickness if face % 2 else self.width

    def place(self, face: Ints | int, along: Floats, across: Floats) -> Floats:
        """Turn a face's own two coordinates into the board's three.

        Args:
            face: 0 to 3, for all points or for each.
            along: x.
            across: y on a wide face, and z on a narrow one.

        Returns:
            (..., 3) points.
        """
        level = np.array([0, self.width, self.thickness, 0])[face]
        narrow = np.asarray(face) % 2 == 1
        return np.stack(
            np.broadcast_arrays(
                along, np.where(narrow, level, across), np.where(narrow, across, level)
            ),
            axis=-1,
        )


class KnotFaces(NamedTuple):
    """The outlines where knots meet a board's surface, in the unit of its `Section`.

    Example:
        >>> faces = KnotFaces(np.array([2]), np.array([(300.0, 70, 9, 6, 0)]))
        >>> faces.centres(Section(140, 38)).tolist()
        [[300.0, 70.0, 38.0]]
    """

    face: Ints
    """(N,) which face each lies on, 0 to 3."""
    params: Floats
    """(N, 5) ellipses: x, then y or z, a, b and theta."""

    def take(self, rows: Ints) -> "KnotFaces":
        """Keep some of the outlines.

        Args:
            rows: their indices.
        """
        return KnotFaces(self.face[rows], self.params[rows])

    def split(self, numbers: Ints) -> list["KnotFaces"]:
        """Give the outlines of each knot, in the order of their numbers.

        Args:
            numbers: (N,), the knot of each outline, as from `match_faces`.
        """
        return [self.take(np.flatnonzero(numbers == knot)) for knot in np.unique(numbers)]

    def centres(self, section: Section) -> Floats:
        """Place the outlines' centres in the board.

        Args:
            section: the board's size.

        Returns:
            (N, 3): x, y and z.
        """
        return section.place(self.face, self.params[:, 0], self.params[:, 1])
