"""An elliptical cone in space: the shape of a knot."""

from dataclasses import dataclass

import numpy as np

from ovalis.arrays import Floats


@dataclass(frozen=True)
class Cone:
    """A knot's body, in the board's x, y and z and in the unit of its `Section`."""

    origin: Floats
    """A point on the axis."""
    axis: Floats
    """A unit vector towards the wider end."""
    section: Floats
    """(2, 3) semi-axis vectors at `origin`, square to the axis and to each other."""
    taper: float
    """The growth of the section for each unit along the axis, as a share of its size at `origin`."""

    def normalise(self, vectors: Floats) -> tuple[Floats, Floats]:
        """Express vectors in the cone's own terms.

        Args:
            vectors: (..., 3), from `origin`.

        Returns:
            Their (..., 2) multiples of the semi-axes, and the section's growth along each.
        """
        return vectors @ (self.section.T / (self.section**2).sum(axis=1)), self.taper * (
            vectors @ self.axis
        )

    def radius_share(self, points: Floats) -> Floats:
        """Tell how far points are from the axis.

        Args:
            points: (..., 3).

        Returns:
            0 on the axis and 1 on the surface; large behind the apex.
        """
        across, growth = self.normalise(points - self.origin)
        return np.asarray(np.hypot(across[..., 0], across[..., 1]) / np.maximum(1 + growth, 1e-6))

    def extent_along(self, places: Floats) -> tuple[Floats, Floats]:
        """Find where lines along the board pass through the cone.

        Args:
            places: (N, 2), the y and z of each line.

        Returns:
            The x at which each enters and leaves. It enters no sooner than it leaves if it misses.
        """
        across, growth = self.normalise(np.insert(places - self.origin[1:], 0, 0, axis=1))
        step, step_growth = self.normalise(np.array([1.0, 0, 0]))
        # The roots of a quadratic in x.
        square = max(float(step @ step - step_growth**2), 1e-9)
        middle = ((1 + growth) * step_growth - across @ step) / square
        half = np.sqrt((middle**2 - ((across**2).sum(axis=1) - (1 + growth) ** 2) / square).clip(0))
        half[1 + growth + middle * step_growth < 0] = 0  # the mirror cone behind the apex
        return self.origin[0] + middle - half, self.origin[0] + middle + half


def square_to(axis: Floats) -> Floats:
    """(2, 3) unit vectors square to a unit vector that is not along x; the first is nearest x."""
    first = np.array([1.0, 0, 0]) - axis[0] * axis
    first /= np.linalg.norm(first)
    return np.stack([first, np.cross(axis, first)])
