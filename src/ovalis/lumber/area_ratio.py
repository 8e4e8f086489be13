"""How much of the cross-section the knots take, along a board."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from ovalis.arrays import Floats
from ovalis.geometry.cone import Cone
from ovalis.lumber.section import Section

WINDOW_MM = 150.0
"""The length of board over which the knot area ratio is taken."""
_WINDOW_STEPS = 30  # positions of the window within its own length
_MOST_WINDOWS = 20_000
_CELLS_ACROSS = 160  # a multiple of four, so that each margin is whole cells
_CELLS_THROUGH = 48
_MARGINS_ACROSS = 4  # a margin is the outer quarter of the width


@dataclass(frozen=True)
class AreaRatio:
    """A knot area ratio along a board."""

    positions: Floats
    """Each window's centre, in millimetres along the board."""
    ratios: Floats
    """The share of the cross-section that knots cover in each window."""
    by_knot: Floats
    """(knots, windows): the share that each knot covers by itself."""

    @property
    def worst(self) -> int:
        """The index of the window with the highest ratio; of a run of equal ones, the middle."""
        start = int(self.ratios.argmax())
        return start + int(np.append(self.ratios[start:] < self.ratios[start], True).argmax()) // 2

    @property
    def highest(self) -> float:
        """The board's knot area ratio: that of its worst window, 0 to 1."""
        return float(self.ratios.max())

    @property
    def worst_knots(self) -> list[int]:
        """The numbers of the knots in the worst window, the one that covers most first."""
        shares = self.by_knot[:, self.worst]
        return [row + 1 for row in np.argsort(-shares, kind="stable").tolist() if shares[row]]


def knot_area_ratios(
    cones: Sequence[Cone], section: Section, length: float, window: float = WINDOW_MM
) -> tuple[Floats, Floats, Floats]:
    """The share of the cross-section that knots cover when a window of the board is seen end on.

    Args:
        cones: the knots, from `fit_cones` or `fit_cone`.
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
    return _covered(cones, _cells(section).reshape(-1, 2), length, window)


def margin_area_ratio(cones: Sequence[Cone], section: Section, length: float) -> AreaRatio:
    """The ratio within the outer quarter of the width, on the side where it is highest."""
    quarters = np.split(_cells(section), _MARGINS_ACROSS)
    margins = [
        AreaRatio(*_covered(cones, quarters[side].reshape(-1, 2), length, WINDOW_MM))
        for side in (0, -1)
    ]
    return max(margins, key=lambda margin: margin.highest)


def _cells(section: Section) -> Floats:
    """(across, through, 2): the y and z of each cell of the cross-section."""
    counts = _CELLS_ACROSS, _CELLS_THROUGH
    return np.asarray((np.moveaxis(np.indices(counts), 0, -1) + 0.5) / counts * section.size)


def _covered(
    cones: Sequence[Cone], cells: Floats, length: float, window: float
) -> tuple[Floats, Floats, Floats]:
    reach = min(window, length) / 2
    steps = min(int(_WINDOW_STEPS * length / window), _MOST_WINDOWS)
    centres = np.linspace(reach, length - reach, steps + 1)
    covered = np.zeros((len(centres), len(cells)), bool)
    own = np.zeros((len(cones), len(centres)))
    for cone, ratios in zip(cones, own, strict=True):
        start, stop = cone.extent_along(cells)
        if not (hit := np.flatnonzero(start < stop)).size:
            continue
        start, stop = start[hit] - reach, stop[hit] + reach
        near = np.flatnonzero((centres > start.min()) & (centres < stop.max()))
        inside = (centres[near, None] > start) & (centres[near, None] < stop)
        covered[np.ix_(near, hit)] |= inside
        ratios[near] = inside.sum(axis=1) / len(cells)
    return centres, covered.mean(axis=1), own
