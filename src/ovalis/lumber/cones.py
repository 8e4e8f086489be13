"""A knot's cone from its faces, and how much of the cross-section the knots take."""

from collections.abc import Sequence

import numpy as np

from ovalis.arrays import Floats
from ovalis.geometry.cone import Cone, square_to
from ovalis.geometry.outline import outline_points
from ovalis.lumber.section import KnotFaces, Section

__all__ = ["Cone", "fit_cone", "knot_area_ratios"]

WINDOW_MM = 150.0
_OUTWARD = np.array([[0.0, 0, -1], [0, 1, 0], [0, 0, 1], [0, -1, 0]])
_GRID = (160, 48)


def fit_cone(faces: KnotFaces, section: Section) -> Cone:
    """The cone whose surface passes nearest the outlines of one knot's faces.

    One face cannot show a direction, so that knot is taken to run straight in and to end at the
    opposite face, or after the board's thickness.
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

    outlines = outline_points(faces.params, 32)
    spans = np.array([section.span(face) for face in faces.face])[:, None]
    # Near an edge an outline follows the cut, not the knot.
    clear = np.abs(outlines[..., 1] / spans - 0.5) < 0.5 - np.minimum(
        0.15 * radii[:, None] / spans, 0.1
    )
    points = section.place(faces.face[:, None], outlines[..., 0], outlines[..., 1])
    points = points[clear] if clear.sum() > 8 else points.reshape(-1, 3)
    middle, size = centres.mean(axis=0), float(faces.params[:, 3].mean())

    def build(values: Floats) -> Cone:
        bearing, lean, u, v, log_radius, stretch, shear, opening = values
        axis = np.array([lean, np.cos(bearing), np.sin(bearing)]) / np.hypot(1, lean)
        logs, turn = np.linalg.eigh(
            log_radius * np.eye(2) + np.array([[stretch, shear], [shear, -stretch]])
        )
        basis = square_to(axis)
        semi_axes = (size * np.exp(logs.clip(-4, 4))[:, None] * (turn.T @ basis))[::-1]
        taper = opening / (size * np.exp(np.clip(log_radius, -4, 4)))
        return Cone(
            middle + size * np.array([u, v]) @ basis,
            axis * np.copysign(1, taper),
            semi_axes,
            abs(taper),
        )

    def misfit(values: Floats) -> Floats:
        cone = build(values)
        across, growth = cone.normalise(points - cone.origin)
        gaps = (np.hypot(*across.T) - 1 - growth) * np.exp(np.clip(values[4], -4, 4))
        # A fat cone that merely grazes each face would fit too, so the faces must lie well inside.
        grazing = 5 * (cone.radius_share(centres).clip(0.7, 3) - 0.7)
        # Branches are roundish, slim and nearly square to the stem.
        return np.concatenate([gaps, grazing, values[[1, 4, 5, 6, 7]] * (0.15, 0.3, 0.5, 0.5, 0.3)])

    apart = centres[:, None, 1:] - centres[:, 1:]
    longest = apart.reshape(-1, 2)[np.linalg.norm(apart, axis=2).argmax()]
    bearings = np.arctan2(longest[1], longest[0]) + np.array([0, np.pi / 3, -np.pi / 3])
    fits = [
        least_squares(misfit, [bearing, *[0] * 7], method="lm", max_nfev=300)
        for bearing in bearings
    ]
    return build(min(fits, key=lambda fit: float(fit.cost)).x)


def knot_area_ratios(
    cones: Sequence[Cone], section: Section, length: float, window: float = WINDOW_MM
) -> tuple[Floats, Floats, Floats]:
    """The share of the cross-section that knots cover when a window of the board is seen end on.

    Returns the windows' centres, their ratios, and (knots, windows) each knot's own ratio.
    """
    reach = min(window, length) / 2
    centres = np.linspace(reach, length - reach, min(int(30 * length / window), 20_000) + 1)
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
    square = max(float(step @ step - step_growth**2), 1e-9)
    middle = ((1 + growth) * step_growth - across @ step) / square
    half = np.sqrt((middle**2 - ((across**2).sum(axis=1) - (1 + growth) ** 2) / square).clip(0))
    half[1 + growth + middle * step_growth < 0] = 0  # the mirror cone behind the apex
    start, stop = np.clip([middle - half, middle + half], -furthest, furthest) + cone.origin[0]
    return start, stop
