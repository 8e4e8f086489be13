"""A knot's cone from its faces, and how much of the cross-section the knots take."""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from ovalis.arrays import Floats
from ovalis.geometry.cone import Cone, square_to
from ovalis.geometry.outline import outline_points
from ovalis.lumber.section import KnotFaces, Section

__all__ = ["Cone", "fit_cone", "knot_area_ratios"]

WINDOW_MM = 150.0
"""The length of board over which the knot area ratio is taken."""
_WINDOW_STEPS = 30  # positions of the window within its own length
_MOST_WINDOWS = 20_000
_GRID = (160, 48)  # cells across and through the cross-section
_OUTWARD = np.array([[0.0, 0, -1], [0, 1, 0], [0, 0, 1], [0, -1, 0]])  # each face's normal

# The fit. All are empirical.
_OUTLINE_POINTS = 32  # on each face
_EDGE_RADII = 0.15  # points this near the board's edge are left out, in the knot's radii ...
_EDGE_SHARE = 0.1  # ... but no further in than this share of the face
_MOST_LOG = 4  # bounds the log of a semi-axis over its first guess
_GRAZING_FROM = 0.7  # cone radii from the axis, beyond which a face's centre is penalised
_GRAZING_UP_TO = 3  # cone radii
_GRAZING_WEIGHT = 5
_LEAN_WEIGHT = 0.15
_SIZE_WEIGHT = 0.3
_OVALITY_WEIGHT = 0.5
_OPENING_WEIGHT = 0.3
_START_TURNS = (0, np.pi / 3, -np.pi / 3)  # radians from the line through the furthest faces
_MOST_EVALUATIONS = 300


class _Unknowns(NamedTuple):
    """A cone as the optimiser sees it. Lengths are in the faces' mean minor semi-axis."""

    bearing: float
    """The axis's direction in the cross-section, in radians from y towards z."""
    lean: float = 0.0
    """The axis's slope along the board."""
    u: float = 0.0
    v: float = 0.0
    """The axis's offset from the middle of the faces, square to itself."""
    log_radius: float = 0.0
    stretch: float = 0.0
    shear: float = 0.0
    """With `log_radius`, the matrix logarithm of the cone's elliptical section."""
    opening: float = 0.0
    """The radius gained for each unit of length along the axis."""


def fit_cone(faces: KnotFaces, section: Section) -> Cone:
    """Fit the elliptical cone whose surface passes nearest the outlines of one knot's faces.

    One face cannot show a direction, so that knot is taken to run straight in and to end at the
    depth of the board's thickness.

    Args:
        faces: the one to three faces of a single knot.
        section: the board's cross-section, in the same unit of length.

    Returns:
        The cone in the board's coordinates. Its axis points the way that it widens.

    Example:
        >>> outlines = np.array([(300, 70, 6, 6, 0), (300, 70, 9, 9, 0)], float)
        >>> cone = fit_cone(KnotFaces(np.array([0, 2]), outlines), Section(140, 38))
        >>> round(float(cone.axis[2]), 2)  # straight through, widening towards face 2
        1.0
    """
    from scipy.optimize import least_squares

    centres, radii = faces.centres(section), np.sqrt(faces.params[:, 2] * faces.params[:, 3])
    if len(centres) == 1:
        _, _, a, b, theta = faces.params[0]
        axes = np.array(
            [[a * np.cos(theta), a * np.sin(theta)], [-b * np.sin(theta), b * np.cos(theta)]]
        )
        ends = section.place(faces.face[0], axes[:, 0], axes[:, 1]) - section.place(
            faces.face[0], np.zeros(2), np.zeros(2)
        )
        return Cone(centres[0], _OUTWARD[faces.face[0]], ends, 1 / section.thickness)

    outlines = outline_points(faces.params, _OUTLINE_POINTS)
    spans = np.array([section.span(face) for face in faces.face])[:, None]
    # Near an edge an outline follows the cut, not the knot.
    border = np.minimum(_EDGE_RADII * radii[:, None] / spans, _EDGE_SHARE)
    clear = np.abs(outlines[..., 1] / spans - 0.5) < 0.5 - border
    points = section.place(faces.face[:, None], outlines[..., 0], outlines[..., 1])
    points = points[clear] if clear.sum() > len(_Unknowns._fields) else points.reshape(-1, 3)
    middle, size = centres.mean(axis=0), float(faces.params[:, 3].mean())

    def build(values: Floats) -> Cone:
        bearing, lean, u, v, log_radius, stretch, shear, opening = _Unknowns(*values)
        axis = np.array([lean, np.cos(bearing), np.sin(bearing)]) / np.hypot(1, lean)
        logs, turn = np.linalg.eigh(
            log_radius * np.eye(2) + np.array([[stretch, shear], [shear, -stretch]])
        )
        basis = square_to(axis)
        semi_axes = (size * np.exp(logs.clip(-_MOST_LOG, _MOST_LOG))[:, None] * (turn.T @ basis))[
            ::-1
        ]
        taper = opening / (size * np.exp(np.clip(log_radius, -_MOST_LOG, _MOST_LOG)))
        return Cone(
            middle + size * np.array([u, v]) @ basis,
            axis * np.copysign(1, taper),
            semi_axes,
            abs(taper),
        )

    def misfit(values: Floats) -> Floats:
        cone, guess = build(values), _Unknowns(*values)
        across, growth = cone.normalise(points - cone.origin)
        radius = np.exp(np.clip(guess.log_radius, -_MOST_LOG, _MOST_LOG))
        gaps = (np.hypot(*across.T) - 1 - growth) * radius
        # A fat cone that merely grazes each face would fit too, so the faces must lie well inside.
        grazing = cone.radius_share(centres).clip(_GRAZING_FROM, _GRAZING_UP_TO) - _GRAZING_FROM
        # Branches are roundish, slim and nearly square to the stem.
        priors = [
            _LEAN_WEIGHT * guess.lean,
            _SIZE_WEIGHT * guess.log_radius,
            _OVALITY_WEIGHT * guess.stretch,
            _OVALITY_WEIGHT * guess.shear,
            _OPENING_WEIGHT * guess.opening,
        ]
        return np.concatenate([gaps, _GRAZING_WEIGHT * grazing, priors])

    apart = centres[:, None, 1:] - centres[:, 1:]
    longest = apart.reshape(-1, 2)[np.linalg.norm(apart, axis=2).argmax()]
    bearings = np.arctan2(longest[1], longest[0]) + np.array(_START_TURNS)
    fits = [
        least_squares(misfit, _Unknowns(bearing), method="lm", max_nfev=_MOST_EVALUATIONS)
        for bearing in bearings
    ]
    return build(min(fits, key=lambda fit: float(fit.cost)).x)


def knot_area_ratios(
    cones: Sequence[Cone], section: Section, length: float, window: float = WINDOW_MM
) -> tuple[Floats, Floats, Floats]:
    """The share of the cross-section that knots cover when a window of the board is seen end on.

    Args:
        cones: the knots, from `fit_cone`.
        section: the board's cross-section in millimetres.
        length: the board's length in millimetres.
        window: the length that is looked through, in millimetres.

    Returns:
        The windows' centres in millimetres, their ratios from 0 to 1, and each knot's own ratios as
        (knots, windows).

    Example:
        >>> semi_axes = np.array([[14.0, 0, 0], [0, 14, 0]])
        >>> peg = Cone(np.array([300.0, 70, 19]), np.array([0.0, 0, 1]), semi_axes, 0)
        >>> centres, ratios, by_knot = knot_area_ratios([peg], Section(140, 38), 1000)
        >>> round(float(ratios.max()), 2)
        0.2
    """
    reach = min(window, length) / 2
    steps = min(int(_WINDOW_STEPS * length / window), _MOST_WINDOWS)
    centres = np.linspace(reach, length - reach, steps + 1)
    y, z = np.meshgrid(
        *(
            (np.arange(n) + 0.5) / n * side
            for n, side in zip(_GRID, (section.width, section.thickness), strict=True)
        )
    )
    cells = np.column_stack([np.zeros(y.size), y.ravel(), z.ravel()])
    covered = np.zeros((len(centres), len(cells)), bool)
    own = np.zeros((len(cones), len(centres)))
    for cone, ratios in zip(cones, own, strict=True):
        start, stop = _extent_along(cone, cells, section.width)
        if not (hit := np.flatnonzero(start < stop)).size:
            continue
        near = np.flatnonzero(
            (centres + reach > start[hit].min()) & (centres - reach < stop[hit].max())
        )
        inside = (centres[near, None] + reach > start[hit]) & (
            centres[near, None] - reach < stop[hit]
        )
        covered[np.ix_(near, hit)] |= inside
        ratios[near] = inside.sum(axis=1) / len(cells)
    return centres, covered.mean(axis=1), own


def _extent_along(cone: Cone, cells: Floats, furthest: float) -> tuple[Floats, Floats]:
    """Where each line along the board enters and leaves the cone; equal where it misses."""
    across, growth = cone.normalise((cells - cone.origin) * (0, 1, 1))
    step, step_growth = cone.normalise(np.array([1.0, 0, 0]))
    # The roots of a quadratic in x.
    square = max(float(step @ step - step_growth**2), 1e-9)
    middle = ((1 + growth) * step_growth - across @ step) / square
    half = np.sqrt((middle**2 - ((across**2).sum(axis=1) - (1 + growth) ** 2) / square).clip(0))
    half[1 + growth + middle * step_growth < 0] = 0  # the mirror cone behind the apex
    start, stop = np.clip([middle - half, middle + half], -furthest, furthest) + cone.origin[0]
    return start, stop
