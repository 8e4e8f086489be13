"""Drafting a spec from a DXF drawing or an Excellon drill file."""

import logging
import math
import os
import warnings
from collections.abc import Iterator
from pathlib import Path

import numpy as np

from ovalis.arrays import Floats
from ovalis.errors import OvalisError
from ovalis.gauging.filters import DiameterRange, Polarity
from ovalis.inspection.dxf import dxf_circles
from ovalis.inspection.excellon import drilled_circles
from ovalis.inspection.spec import Spec
from ovalis.io.files import validate
from ovalis.limits import MAX_LABEL_BYTES, open_limited

DRAWING_SUFFIXES = (".dxf", ".drl", ".xln", ".exc", ".drd", ".ncd", ".nc", ".cnc", ".tap", ".txt")
TOLERANCE_MM = 0.1
"""That of ISO 2768-m up to 6 mm. A drawing's own tolerances are text, and are not read."""
_DIGITS = 4  # of a millimetre
_SAME_PLACE = 0.005  # mm
_log = logging.getLogger("ovalis")


def draft_from_drawing(
    path: str | os.PathLike[str],
    *,
    diameter_mm: DiameterRange | None = None,
    polarity: Polarity | None = None,
) -> Spec:
    """Draft a spec from the circles of a drawing, seen from above. Needs the `cad` extra.

    Args:
        path: a DXF file with one view of the part, or an Excellon drill file.
        diameter_mm: the least and the greatest diameter to gauge. Either may be None.
        polarity: whether holes will look "dark" or "bright".

    Returns:
        A spec in millimetres with no scale, and tolerances of 0.1 mm to edit. The smallest of
        concentric circles is the hole, and the rest are its other rims.

    Raises:
        OvalisError: if the file cannot be read, or has no such circle.

    Example:
        >>> import tempfile
        >>> with tempfile.TemporaryDirectory() as folder:
        ...     text = "M48\\nMETRIC\\nT1C0.8\\n%\\nT1\\nX1.0Y2.0\\nX5.0Y2.0\\nM30\\n"
        ...     _ = Path(folder, "board.drl").write_text(text)
        ...     draft_from_drawing(Path(folder, "board.drl")).holes[0].positions
        [(1.0, -2.0), (5.0, -2.0)]
    """
    circles = _read_circles(Path(path))
    low, high = diameter_mm or (None, None)
    wanted = (circles[:, 2] >= (low or 0)) & (circles[:, 2] <= (high or math.inf))
    if not wanted.any():
        among = " of those diameters" if len(circles) else ""
        raise OvalisError(f"{path} has no round hole{among}")
    kinds: dict[tuple[float, ...], list[list[float]]] = {}
    for place, diameters in _concentric(circles[wanted]):
        others = circles[wanted & (np.hypot(*(circles[:, :2] - place).T) > _SAME_PLACE)]
        if (np.hypot(*(others[:, :2] - place).T) < diameters[0] / 2).any():
            _log.info(f"Left out: the circle of {diameters[0]:g} mm, which surrounds other holes")
        else:
            kinds.setdefault(diameters, []).append(place)
    limits = {"tolerance": TOLERANCE_MM, "roundness": TOLERANCE_MM}
    holes = [
        {
            "diameter": bore,
            "polarity": polarity,
            "count": len(places),
            "positions": places,
            "other_rims": [{"diameter": d, "concentricity": TOLERANCE_MM, **limits} for d in rims],
            **limits,
        }
        for (bore, *rims), places in sorted(kinds.items())
    ]
    settings = {"position_tolerance": TOLERANCE_MM, "ignore": circles[~wanted].tolist()}
    return validate({"unit": "mm", "holes": holes, **settings}, Spec, path)


def _read_circles(path: Path) -> Floats:
    """The distinct circles as x, y and diameter in millimetres, with y down as in a picture."""
    read = dxf_circles if path.suffix.lower() == ".dxf" else drilled_circles
    with open_limited(path, MAX_LABEL_BYTES), warnings.catch_warnings():
        warnings.simplefilter("ignore")
        circles = np.reshape(read(path), (-1, 3))
    circles = (circles * (1, -1, 1)).round(_DIGITS) + 0.0
    circles = circles[np.isfinite(circles).all(axis=1) & (circles[:, 2] > 0)]
    return np.asarray(circles[np.sort(np.unique(circles, axis=0, return_index=True)[1])])


def _concentric(circles: Floats) -> Iterator[tuple[list[float], tuple[float, ...]]]:
    """Each centre, with the diameters about it from the smallest."""
    waiting = np.ones(len(circles), bool)
    for row in range(len(circles)):
        if waiting[row]:
            own = waiting & (np.hypot(*(circles[:, :2] - circles[row, :2]).T) <= _SAME_PLACE)
            waiting &= ~own
            yield circles[row, :2].tolist(), tuple(sorted(set(circles[own, 2].tolist())))
