"""A knot's body from its faces: the cone that it follows, and the wood that it takes up.

A cone's surface is made of straight lines, so the part of it that lies in the board is the convex
hull of its outlines. The body is that hull, and no error in the axis can make it larger.
"""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import Any

import cv2
import numpy as np

from ovalis.arrays import Floats
from ovalis.geometry.cone import Cone, square_to
from ovalis.geometry.gaussian import rotation
from ovalis.geometry.outline import from_polygon
from ovalis.lumber.outlines import surface_points
from ovalis.lumber.pith import find_pith, knot_sides, meeting_point
from ovalis.lumber.section import KnotFaces, Section

_INWARD = np.array([[0.0, 1], [-1, 0], [0, -1], [1, 0]])  # from each face, in y and z
_FAR_APEX = 1000  # board widths; a cone this long is a cylinder
_WIDEST_OPENING = np.radians(70)  # from the axis; a knot that needs more is not from that pith
_STEEPEST_LEAN = 1.0  # along the board for each unit outward; 45° is a steep branch
_LEAN_DAMPING = 0.08  # thicknesses; faces that differ less in distance from the pith show no lean
_TINY = 1e-9


@dataclass(frozen=True)
class KnotBody(Cone):
    """A knot's cone, cut off where its faces end. `fit_cone` makes it."""

    corners: Floats
    """(K, 3) points whose convex hull is the knot."""

    @cached_property
    def _hull(self) -> Any:
        from scipy.spatial import ConvexHull

        return ConvexHull(self.corners, qhull_options="QJ")  # joggled, since it may be flat

    @property
    def volume(self) -> float:
        """In the cube of the board's unit."""
        return float(self._hull.volume)

    def extent_along(self, places: Floats) -> tuple[Floats, Floats]:
        """Find where lines along the board pass through the knot.

        Args:
            places: (N, 2), the y and z of each line.

        Returns:
            The x at which each enters and leaves. It enters no sooner than it leaves if it misses.
        """
        seen = self.corners[:, 1:]
        near = ((places >= seen.min(axis=0)) & (places <= seen.max(axis=0))).all(axis=1)
        planes = self._hull.equations
        slopes = np.where(np.abs(planes[:, 0]) < _TINY, _TINY, planes[:, 0])
        limits = -(places[near] @ planes[:, 1:3].T + planes[:, 3]) / slopes
        start, stop = np.zeros((2, len(places)))
        start[near] = limits[:, slopes < 0].max(axis=1, initial=self.corners[:, 0].min())
        stop[near] = limits[:, slopes > 0].min(axis=1, initial=self.corners[:, 0].max())
        return start, stop


def fit_cones(knots: Sequence[KnotFaces], section: Section) -> list[KnotBody]:
    """Give each knot of a board its body, pointing at the pith that they share.

    Args:
        knots: the faces of each knot.
        section: the board's cross-section, in the same unit of length.

    Returns:
        The result of `fit_cone` for each knot, with the pith from `find_pith`.
    """
    pith = find_pith(knots, section)
    return [fit_cone(faces, section, pith) for faces in knots]


def fit_cone(faces: KnotFaces, section: Section, pith: Floats | None = None) -> KnotBody:
    """Give one knot its body: the wood between its faces, and the cone round it.

    A knot with one face narrows to a point, at the pith or where its axis leaves the board. With
    no pith it is taken to run straight in, to the depth of the board's thickness.

    Args:
        faces: the one to three faces of a single knot.
        section: the board's cross-section, in the same unit of length.
        pith: its y and z, from `find_pith`; by default the knot's own sides give the direction.

    Returns:
        The body in the board's coordinates. Its axis points the way that it widens.

    Example:
        >>> outlines = np.array([(300, 70, 6, 6, 0), (300, 70, 9, 9, 0)], float)
        >>> cone = fit_cone(KnotFaces(np.array([0, 2]), outlines), Section(140, 38))
        >>> round(float(cone.axis[2]), 2)  # straight through, widening towards face 2
        1.0
    """
    points, centres = surface_points(faces, section), faces.centres(section)
    is_shared = pith is not None and _opening(points, pith) < _WIDEST_OPENING
    source = pith if pith is not None and is_shared else _own_source(faces, points, section)
    apex = np.append(_apex_along(centres, source, section), source)
    is_through = any((face + 2) % 4 in faces.face for face in faces.face.tolist())
    corners = points
    if len(centres) == 1 or (is_shared and section.holds(source) and not is_through):
        corners = np.vstack([points, _tip(points.mean(axis=0), apex, faces.face[0], section)])
    return _cone_through(points, apex, corners)


def _directions(points: Floats, source: Floats) -> Floats:
    rays = points - source
    return np.asarray(rays / np.linalg.norm(rays, axis=-1, keepdims=True).clip(_TINY))


def _opening(points: Floats, source: Floats) -> float:
    """The greatest angle in the end section between a knot's middle and its outline."""
    seen = points[:, 1:]
    cosines = _directions(seen, source) @ _directions(seen.mean(axis=0), source)
    return float(np.arccos(cosines.min().clip(-1, 1)))


def _own_source(faces: KnotFaces, points: Floats, section: Section) -> Floats:
    """The y and z from which a knot seems to grow, judged by itself."""
    centres = faces.centres(section)[:, 1:]
    if len(centres) == 1:
        return np.asarray(centres[0] + _INWARD[faces.face[0]] * section.thickness)
    sides = knot_sides(faces, section)
    met = meeting_point(sides, section) if len(sides) == 2 else None
    if met is not None and _opening(points, met) < _WIDEST_OPENING:
        return met
    # A knot that only cuts a corner runs past it.
    line = np.linalg.svd(points[:, 1:] - points[:, 1:].mean(axis=0), full_matrices=False)[2][0]
    return np.asarray(points[:, 1:].mean(axis=0) + line * _FAR_APEX * section.width)


def _apex_along(centres: Floats, source: Floats, section: Section) -> float:
    """The x at which the line through the faces' centres reaches the pith."""
    reach = np.linalg.norm(centres[:, 1:] - source, axis=1)
    further = reach - reach.mean()
    lean = further @ centres[:, 0] / (further @ further + (_LEAN_DAMPING * section.thickness) ** 2)
    lean = np.clip(lean, -_STEEPEST_LEAN, _STEEPEST_LEAN)
    return float(centres[:, 0].mean() - lean * reach.mean())


def _tip(middle: Floats, apex: Floats, face: int, section: Section) -> Floats:
    """The apex if it is in the board, or else where the axis from `middle` leaves the board."""
    if section.holds(apex[1:]):
        return apex
    step = (apex - middle) * np.copysign(1, (apex - middle)[1:] @ _INWARD[face])
    room = np.where(step[1:] > 0, section.size - middle[1:], middle[1:])
    return np.asarray(middle + step * (room / np.abs(step[1:]).clip(_TINY)).min())


def _cone_through(points: Floats, apex: Floats, corners: Floats) -> KnotBody:
    """The cone from an apex whose section is the ellipse of the outlines, as seen from there."""
    axis = _directions(points.mean(axis=0), apex)
    reach = float((points.mean(axis=0) - apex) @ axis)
    basis, rays = square_to(axis), points - apex
    seen = rays @ basis.T * reach / (rays @ axis).clip(_TINY * reach)[:, None]
    rim = cv2.convexHull(seen.astype(np.float32), returnPoints=False).ravel()
    u, v, a, b, theta = from_polygon(seen[rim])
    origin = apex + reach * axis + np.array([u, v]) @ basis
    axis = _directions(origin, apex)
    turn = rotation(-theta)
    semi_axes = np.array([[a], [b]]).clip(_TINY) * turn @ square_to(axis)
    return KnotBody(origin, axis, semi_axes, 1 / float(np.linalg.norm(origin - apex)), corners)
