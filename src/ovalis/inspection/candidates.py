"""The round things of a good part that a draft may gauge, and a loose spec to try them with.

Constants are empirical.
"""

from typing import Any, NamedTuple

import numpy as np

from ovalis.arrays import Floats
from ovalis.fitting.snap import snap
from ovalis.gauging.millimetres import to_plane
from ovalis.geometry import Ellipses
from ovalis.geometry.gaussian import half_sides, mahalanobis
from ovalis.inspection.readings import Readings
from ovalis.inspection.scene import Scene
from ovalis.inspection.spec import HoleSpec, RimSpec, Spec

BORDER_PX = 10
"""A hole this near the border leaves the picture when the part moves a little."""
PLAIN_CLEAN = 0.8
"""The share of a plain hole's edge that is clean."""
_OTHER_RIM_PX = 1.6  # of radius; a nearer outline is the same rim
_MOSTLY_OPEN = 0.75  # of a hole; a less open one may hold the true bore, off its centre
_SMALLEST_BORE = 0.5  # of the outline round it
_BORE_COVERAGE = 0.85

_NEAR_BORDER = "at the border of the image"
_ENCLOSES = "surrounds other holes"


class Candidate(NamedTuple):
    """One round thing."""

    rims: Floats
    """(N, 5) in pixels of the first picture, from the innermost."""
    plain: bool
    """Whether nothing shows inside the innermost."""


class LeftOut(NamedTuple):
    """A round thing that the draft does not gauge."""

    outline: Floats
    """cx, cy, a, b and theta, in pixels."""
    reason: str


def choose(
    found: Ellipses, shape: tuple[int, ...], plain: bool
) -> tuple[list[Candidate], list[LeftOut]]:
    """Sort a detector's objects into candidates and those that cannot be."""
    centres, reach = found.params[:, :2], half_sides(found.params) + BORDER_PX
    clear = np.asarray(((centres > reach) & (centres + reach < shape[::-1])).all(axis=1))
    if not clear.any():  # the part fills the picture, so it is not going to move
        clear = ~found.cut
    candidates, left_out = [], []
    for number in np.unique(found.object):
        rows = np.flatnonzero(found.object == number)
        rows = rows[np.argsort(found.diameter[rows])]
        innermost, others = found.params[rows[0]], clear & found.fitted & (found.object != number)
        if not clear[rows[0]]:
            left_out.append(LeftOut(innermost, _NEAR_BORDER))
        elif (mahalanobis(innermost, centres[others]) < 1).any():
            left_out.append(LeftOut(innermost, _ENCLOSES))
        else:
            candidates.append(Candidate(found.params[rows[clear[rows]]], plain))
    return candidates, left_out


def trial_spec(base: Spec, candidates: list[Candidate], scene: Scene) -> Spec:
    """`base` with an entry for each candidate, at its place in the first picture."""
    rims = np.vstack([own.rims for own in candidates])
    x, y, a, b, _ = to_plane(rims, scene.scale).T
    pixel = float(np.median(np.sqrt(a * b / (rims[:, 2] * rims[:, 3]))))
    edges: list[dict[str, Any]] = [
        {"diameter": size, "tolerance": pixel, "polarity": "bright" if step > 0 else "dark"}
        for size, step in zip((2 * np.sqrt(a * b)).tolist(), scene.contrast(rims), strict=True)
    ]
    holes, row = [], 0
    for own in candidates:
        others = [
            RimSpec(**edge, concentricity=pixel) for edge in edges[row + 1 : row + len(own.rims)]
        ]
        place, least = (x[row], y[row]), None if own.plain else 0.0
        holes.append(
            HoleSpec(**edges[row], count=1, positions=[place], min_open=least, other_rims=others)
        )
        row += len(own.rims)
    # The other outlines tell the pattern's turn where its holes alone do not.
    ignore = scene.others(np.array([own.rims[0] for own in candidates]), scene.sure).tolist()
    return base.model_copy(update={"holes": holes, "position_tolerance": pixel, "ignore": ignore})


def with_bores(candidates: list[Candidate], readings: Readings) -> list[Candidate]:
    """Add any bore that the detector missed, from the readings of plain candidates' `trial_spec`."""
    slots, edges = readings.slots, readings.edges
    settled = [own._replace(plain=False) for own in candidates]
    numbers = np.cumsum(slots.is_hole) - 1
    for row in np.flatnonzero(slots.is_plain[readings.slot] & (readings.part == 0)):
        number, bore = numbers[readings.slot[row]], readings.outlines.params[row]
        rims = candidates[number].rims
        plain = bool(edges.open_share[row] == 1 and edges.clean[row] > PLAIN_CLEAN)
        if not plain:
            if not edges.open_share[row] < _MOSTLY_OPEN:
                continue
            inner = snap(readings.scene.picture.grey, *rims[0, :2])
            share = inner.diameter / (2 * np.sqrt(rims[0, 2] * rims[0, 3]))
            inner = inner[(share > _SMALLEST_BORE) & (share < 1)]
            if not (len(inner) and inner.coverage[0] > _BORE_COVERAGE):
                continue
            bore = inner.params[0]
        outer = rims[rims[:, 2:4].mean(axis=1) > bore[2:4].mean() + _OTHER_RIM_PX]
        settled[number] = Candidate(np.vstack([bore, outer]), plain)
    return settled
