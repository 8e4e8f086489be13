"""What is measured of each knot on a face."""

import numpy as np

from ovalis.arrays import Array, Floats
from ovalis.lumber.outlines import chords_within


def millimetre_columns(params: Floats, span: float | Floats) -> dict[str, Array]:
    """The columns of (N, 5) outlines in millimetres, on faces of this width."""
    along, across, a, b, _ = params.T
    start, stop = chords_within(params, span).T
    return {
        "along_mm": along,
        "across_mm": across,
        "major_mm": 2 * a,
        "minor_mm": 2 * b,
        "diameter_mm": 2 * np.sqrt(a * b),
        "width_across_mm": stop - start,
        "edge_distance_mm": np.minimum(start, span - stop),
    }
