"""Stretches of edge that a good part does not show cleanly, such as a keyway, a wall or a glint.

A draft gives them leeway, so that the rest of the edge can be held to tight limits.
Constants are empirical.
"""

import math

import numpy as np

from ovalis.arrays import Floats
from ovalis.inspection.rays import DEVIATION, STREAK, rim_of_rays
from ovalis.inspection.readings import Readings
from ovalis.inspection.slots import SECTORS
from ovalis.inspection.spec import CRACK, Spec, Stretch
from ovalis.inspection.tolerances import rounded

_ROUGH_PX = 1.2  # of deviation, plus ...
_ROUGH_SHARE = 0.02  # ... this share of the diameter
_MARGIN_PX = 2.0  # along the edge, to each side of a rough stretch
_DEPTH_FACTOR = 1.3  # on the worst deviation seen, since a rough edge has no fixed place
_DEGREES = 360 // SECTORS


def rough_depths(pictures: list[Readings]) -> Floats:
    """(slots, SECTORS, 2): how far in and out any picture's first part is rough; 0 where none is.

    Lengths are in the spec's unit, and each rough stretch has a margin to both sides.
    """
    table = np.zeros((len(pictures[0].slots.names), SECTORS, 2))
    diameters = np.full(len(table), np.inf)
    for own in pictures:
        rim, sectors = rim_of_rays(own.traces.starts), own.sectors
        limit = (_ROUGH_PX + _ROUGH_SHARE * own.outlines.diameter)[rim]
        deviation = own.traces.rays[:, DEVIATION]
        hairline = (own.traces.rays[:, STREAK] > CRACK) * limit
        for side, depth in enumerate((-deviation, np.maximum(deviation, hairline))):
            rays = np.flatnonzero((depth >= limit) & (own.part[rim] == 0))
            cells = own.slot[rim[rays]] * SECTORS + sectors[rays]
            np.maximum.at(table.reshape(-1), 2 * cells + side, depth[rays] * own.pixel[rim[rays]])
        diameters[own.slot] = own.outlines.diameter
    margins = np.ceil(_MARGIN_PX / (math.pi * diameters) * SECTORS)
    widened = table.copy()
    for step in range(1, int(margins.max()) + 1):
        beside = np.maximum(np.roll(table, step, axis=1), np.roll(table, -step, axis=1))
        widened = np.maximum(widened, beside * (margins >= step)[:, None, None])
    return widened


def with_rough_stretches(spec: Spec, depths: Floats, pixel: float) -> Spec:
    """A spec of single holes, with each slot's row of `rough_depths` as its `rough`."""
    rows, holes = ({"rough": _stretches(own, pixel)} for own in depths), []
    for hole in spec.holes:
        own = next(rows)
        rims = [rim.model_copy(update=next(rows)) for rim in hole.other_rims]
        holes.append(hole.model_copy(update={**own, "other_rims": rims}))
    return spec.model_copy(update={"holes": holes})


def rough_lines(readings: Readings) -> list[Floats]:
    """The stretches of each rim that have leeway, as lines of (2, 2) pixels."""
    lines, sectors = [], np.split(readings.sectors, readings.traces.starts[1:-1])
    for row, slot in enumerate(readings.slot):
        rays, rough = readings.rays_of(row), readings.slots.leeway[slot, sectors[row]].any(axis=1)
        lines += [rays[[ray - 1, ray], :2] for ray in np.flatnonzero(rough)]
    return lines


def _stretches(depths: Floats, pixel: float) -> list[Stretch]:
    """A stretch for each run of sectors that are rough the same way."""
    ways = (depths > 0) @ (1, 2)
    starts = np.flatnonzero(ways != np.roll(ways, 1)).tolist() or [0]
    stretches: list[Stretch] = []
    for start, end in zip(starts, [*starts[1:], starts[0] + SECTORS], strict=True):
        if ways[start]:
            worst = depths.take(range(start, end), axis=0, mode="wrap").max(axis=0)
            inward, outward = rounded(_DEPTH_FACTOR * worst, pixel)
            stretches.append((start * _DEGREES, end % SECTORS * _DEGREES, inward, outward))
    return stretches
