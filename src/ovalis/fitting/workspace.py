"""The memory that the fit of one outline works in, which the next outline uses again.

It is one record, so that the compiler knows every array's place and size. An outline is read at up
to `MOST_SPOKES` places, and that is the last axis of each array, so that loops along it vectorise.
"""

from typing import Annotated, Any

import numpy as np

from ovalis.arrays import Array
from ovalis.fitting.numerics import FRAME_SIZE
from ovalis.parallel import once_for_each_thread

MOST_SPOKES = 96
LANES = 8
"""Loops over spokes run to a multiple of this, the length of the longest vector register."""
MOST_SAMPLES = 23  # along a spoke

# The quantities that the unknowns change at each spoke, and one more term of its equations.
OFFSET = 0  # px that the edge lies outside the outline
BLUR = 1  # px, a Gaussian's standard deviation
INSIDE = 2  # the brightness inside the edge
OUTSIDE = 3  # the brightness outside it
QUANTITIES = 4
RESIDUAL = 4  # what was seen less what the model gives
TERMS = 5

# The unknowns: the frame, the blur, then for each side a plane's level and its tilts in x and y.
BLUR_UNKNOWN = FRAME_SIZE
INSIDE_PLANE = BLUR_UNKNOWN + 1
PLANE_SIZE = 3
OUTSIDE_PLANE = INSIDE_PLANE + PLANE_SIZE
UNKNOWNS = OUTSIDE_PLANE + PLANE_SIZE
TILT_X, TILT_Y = 1, 2  # places within a plane
SYSTEM_WIDTH = 2 * LANES
STEP = SYSTEM_WIDTH - 1  # the column of `system` that is solved for the step

_VECTOR_BYTES = 8 * LANES  # each array is a multiple of this long
_EACH = MOST_SPOKES
_RECORD = np.dtype(
    [
        # For `spokes`.
        ("x", "f8", _EACH),
        ("y", "f8", _EACH),  # where each spoke crosses the outline
        ("slopes", "f8", (UNKNOWNS, _EACH)),  # how much each unknown changes its quantity there
        ("samples", "f8", (MOST_SAMPLES, _EACH)),  # from inside to outside
        ("corner", "u4", (2, _EACH)),  # the row and the column before each sample ...
        ("beyond", "f4", (2, _EACH)),  # ... and how far it lies past them
        ("sums", "f8", (TERMS, TERMS, _EACH)),  # each spoke's normal equations, above the diagonal
        ("weight", "f8", _EACH),
        ("change", "f8", (QUANTITIES, _EACH)),  # by the last step
        ("system", "f8", (UNKNOWNS, SYSTEM_WIDTH)),  # the normal equations of the whole outline
        ("scratch", "f8", _EACH),
        # For `capture`.
        ("offset", "f8", _EACH),  # px outward from the outline to the spoke's edge
        ("strength", "f8", _EACH),  # that edge's gradient, or NaN if the spoke has none
        ("across", "f8", 3 * LANES),  # a function of the distance from the outline
        # For `edge_model` and `sides`. A sector is the part of the band that is nearest a spoke.
        ("state", "f8", (QUANTITIES, _EACH)),
        ("planes", "f8", SYSTEM_WIDTH),  # their coefficients, at their places among the unknowns
        ("departure", "f8", (2, _EACH)),  # of each side's brightness from its plane
        ("coupling", "f8", (2, TERMS, _EACH)),  # of each side's departure with each term
        ("compliance", "f8", (2, _EACH)),  # 1 over that departure's own coefficient
        ("sharpness", "f8", _EACH),  # what is known of the offset if the brightness is known
        ("misfit", "f8", _EACH),
        ("pixels", "i8", _EACH),
    ]
)

Workspaces = Annotated[Array, _RECORD, 1]
"""What `own_workspace` gives, as a loop's argument. Its one element is the `Workspace`."""
Workspace = Any


@once_for_each_thread
def own_workspace() -> Workspaces:
    """This thread's."""
    return aligned_record(_RECORD)


def aligned_record(record: np.dtype[np.void]) -> Array:
    """One record of zeros, placed so that no vector in it lies across two cache lines."""
    memory = np.zeros(record.itemsize + _VECTOR_BYTES, np.uint8)
    return memory[-memory.ctypes.data % _VECTOR_BYTES :][: record.itemsize].view(record)
