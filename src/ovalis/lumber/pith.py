"""Where the tree's pith lay. Seen from the board's end, the sides of every knot point at it."""

from collections.abc import Sequence

import numpy as np

from ovalis.arrays import Floats
from ovalis.lumber.outlines import chords
from ovalis.lumber.section import KnotFaces, Section

# Lengths are in board widths.
_OUTLINE_ERROR = 0.015  # of a chord's end: 2 mm on a common board
_WORST_MEDIAN_MISS = 0.04  # sides that miss by more do not share a pith
_NEAREST = 0.01  # from the board's surface to a pith that is tried
_FURTHEST = 4.0  # the same; the radius of a very large log
_BEARINGS = 180
_DISTANCES = 40
_SHORTEST_SIDE = 0.4  # thicknesses; a shorter side shows no direction
_FEWEST_SHARED_SIDES = 3  # any two lines meet, so two prove nothing
_FEWEST_BOXED_KNOTS = 4
_BOXED_SHARE = 0.75  # of the knots show on one face only, if the pith is inside the board


def find_pith(knots: Sequence[KnotFaces], section: Section) -> Floats | None:
    """Find the pith that a board's knots share.

    Args:
        knots: the faces of each knot.
        section: the board's cross-section, in the same unit of length.

    Returns:
        Its y and z, or None if the knots are too few or do not agree. A board whose knots come
        out on both sides, but do not go through, has it in the middle.

    Example:
        >>> def knot(y):  # from a pith at (70, -38), so twice as far out on face 2
        ...     outlines = [(0, y, 5, 5, 0), (0, 2 * y - 70, 10, 10, 0)]
        ...     return KnotFaces(np.array([0, 2]), np.array(outlines, float))
        >>> find_pith([knot(50), knot(85)], Section(140, 38)).round().tolist()
        [70.0, -38.0]
    """
    lone = [int(knot.face[0]) for knot in knots if len(knot.face) == 1]
    if {0, 2} <= set(lone) and len(lone) >= max(_FEWEST_BOXED_KNOTS, _BOXED_SHARE * len(knots)):
        return section.size / 2
    sides = [side for knot in knots for side in knot_sides(knot, section)]
    return meeting_point(np.array(sides), section) if len(sides) >= _FEWEST_SHARED_SIDES else None


def knot_sides(knot: KnotFaces, section: Section) -> Floats:
    """(0 to 2, 2, 2): the lines through the wood that join a knot's chords, longest first."""
    ends = section.place(knot.face[:, None], np.zeros(1), chords(knot, section))[..., 1:]
    # Faces 2 and 3 run against y and z on the way round the board.
    ends = np.where(knot.face[:, None, None] > 1, ends[:, ::-1], ends)[np.argsort(knot.face)]
    sides = np.stack([ends[:, 1], np.roll(ends[:, 0], -1, axis=0)], axis=1)
    lengths = np.linalg.norm(sides[:, 1] - sides[:, 0], axis=1) * (len(knot.face) > 1)
    longest = np.argsort(-lengths)[:2]
    return np.asarray(sides[longest[lengths[longest] > _SHORTEST_SIDE * section.thickness]])


def meeting_point(sides: Floats, section: Section) -> Floats | None:
    """The point outside the board at which (N, 2, 2) lines aim, or None if there is none."""
    from scipy.optimize import least_squares

    middles, steps = sides.mean(axis=1), (sides[:, 1] - sides[:, 0]) / section.width

    def place(bearing: Floats, distance: Floats) -> Floats:
        direction = np.stack([np.cos(bearing), np.sin(bearing)], axis=-1) * section.size
        on_surface = direction / np.abs(2 * direction / section.size).max(axis=-1, keepdims=True)
        outward = direction / np.linalg.norm(direction, axis=-1, keepdims=True)
        return np.asarray(section.size / 2 + on_surface + outward * distance * section.width)

    def misses(points: Floats) -> Floats:
        rays = middles - points[..., None, :]
        turned = rays[..., 0] * steps[:, 1] - rays[..., 1] * steps[:, 0]
        return np.asarray(turned / np.linalg.norm(rays, axis=-1))

    bearings, distances = np.meshgrid(
        np.linspace(0, 2 * np.pi, _BEARINGS, endpoint=False),
        np.geomspace(_NEAREST, _FURTHEST, _DISTANCES),
    )
    costs = np.log1p((misses(place(bearings, distances[..., None])) / _OUTLINE_ERROR) ** 2)
    best = costs.sum(axis=-1).argmin()
    fit = least_squares(
        lambda polar: misses(place(polar[0], polar[1])) / _OUTLINE_ERROR,
        [bearings.flat[best], distances.flat[best]],
        bounds=([-np.inf, _NEAREST / 2], [np.inf, 2 * _FURTHEST]),
        loss="cauchy",
    )
    point: Floats = place(fit.x[0], fit.x[1])
    return point if np.median(np.abs(misses(point))) < _WORST_MEDIAN_MISS else None
