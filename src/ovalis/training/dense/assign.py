"""Which slots of the one-stage network answer for which object."""

import math
from functools import cache

import numpy as np

from ovalis.arrays import Array, Floats, Ints
from ovalis.detectors.dense.layout import Layout, cell_centre
from ovalis.jit import kernel
from ovalis.training.samples import IGNORED, Sample

# Squared distances from an object's centre, in units of its core. Slots in the core learn its score
# and shape. Those in the fringe learn its shape only, so that if they fire they are suppressed.
CORE, FRINGE = 1.0, 2.2


@cache
def slot_anchors(layout: Layout, size: int) -> Array:
    """(slots, 3) x, y and radius for a square input, by head, row, column and radius."""
    anchors = []
    for head in layout.heads:
        centres = cell_centre(np.arange(size // head.stride), head.stride)
        y, x, radius = np.meshgrid(centres, centres, head.radii, indexing="ij")
        anchors.append(np.stack([x, y, radius], axis=-1).reshape(-1, 3))
    return np.concatenate(anchors).astype(np.float32)


def assign(sample: Sample, layout: Layout) -> tuple[Ints, Array]:
    """For each slot: the row that owns it, or -1, and its distance, or infinity."""
    size = len(sample.pixels)
    params = np.ascontiguousarray(sample.params)
    owners, distances = [], []
    for head in layout.heads:
        shape = (size // head.stride, size // head.stride, len(head.radii))
        owner, distance = np.full(shape, -1, np.intp), np.full(shape, np.inf, np.float32)
        radii = np.array(head.radii)
        _claim(params, sample.classes == IGNORED, head.stride, radii, layout.band, owner, distance)
        owners.append(owner.ravel())
        distances.append(distance.ravel())
    return np.concatenate(owners), np.concatenate(distances)


@kernel
def _claim(
    params: Floats,
    ignored: Array,
    stride: int,
    radii: Floats,
    band: float,
    owner: Ints,
    distance: Array,
) -> None:
    cells = len(owner)
    cost = np.full(owner.shape, np.inf)
    for row in range(len(params)):
        a, b, theta = params[row, 2], params[row, 3], params[row, 4]
        # In cell units. An object whose centre is outside belongs to the cells at the border.
        x = min(max((params[row, 0] + 0.5) / stride - 0.5, 0.0), cells - 1.0)
        y = min(max((params[row, 1] + 0.5) / stride - 0.5, 0.0), cells - 1.0)
        share = 0.6 if ignored[row] else 0.3
        long, short = math.hypot(share * a / stride, 0.72), math.hypot(share * b / stride, 0.72)
        reach = long * math.sqrt(FRINGE)
        cos, sin = math.cos(theta), math.sin(theta)
        for slot in range(len(radii)):
            mismatch = abs(math.log(math.sqrt(a * b) / radii[slot])) / math.log(band)
            if mismatch**2 > FRINGE:
                continue
            for i in range(max(0, math.ceil(y - reach)), min(cells, math.floor(y + reach) + 1)):
                for j in range(max(0, math.ceil(x - reach)), min(cells, math.floor(x + reach) + 1)):
                    along, across = (j - x) * cos + (i - y) * sin, (i - y) * cos - (j - x) * sin
                    offset = (along / long) ** 2 + (across / short) ** 2
                    rank = offset + 3 * mismatch**2 + (10 if ignored[row] else 0)
                    if offset <= FRINGE and rank < cost[i, j, slot]:
                        cost[i, j, slot] = rank
                        owner[i, j, slot] = row
                        distance[i, j, slot] = max(offset, mismatch**2)
