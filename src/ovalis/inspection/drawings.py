"""Drafting a spec from a DXF drawing or an Excellon drill file."""

import logging
import math
import os
import warnings
from collections import Counter
from collections.abc import Iterator
from pathlib import Path
from typing import Any

import numpy as np

from ovalis.arrays import Floats
from ovalis.errors import OvalisError, needs_extra
from ovalis.gauging.filters import DiameterRange, Polarity
from ovalis.inspection.spec import Spec
from ovalis.io.files import validate
from ovalis.limits import MAX_LABEL_BYTES, open_limited

DRAWING_SUFFIXES = (".dxf", ".drl", ".xln", ".exc", ".drd", ".ncd", ".nc", ".tap", ".txt")
TOLERANCE_MM = 0.1
"""That of ISO 2768-m up to 6 mm. A drawing's own tolerances are text, and are not read."""
_DIGITS = 4  # of a millimetre
_SAME_PLACE = 0.005  # mm
_FULL_TURN = 359.9  # degrees
_LARGEST_SMALLEST_HOLE = 300  # mm; above it, the file's unit is only its program's default
_CONSTRUCTION_LINES = ("CENTER", "CENTRE", "DASH", "HIDDEN", "PHANTOM", "DOT", "DIVIDE")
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
    read = _dxf_circles if path.suffix.lower() == ".dxf" else _drilled_circles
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


def _dxf_circles(path: Path) -> Floats:
    with needs_extra("cad"):
        import ezdxf
        from ezdxf import disassemble, units
    try:
        drawing = ezdxf.readfile(path)
        turns: Counter[tuple[float, ...]] = Counter()
        for entity in disassemble.recursive_decompose(drawing.modelspace()):
            parts = entity.virtual_entities() if entity.dxftype().endswith("POLYLINE") else [entity]
            for arc in parts if _is_drawn_solid(entity, drawing) else ():
                if arc.dxftype() in ("CIRCLE", "ARC"):
                    x, y, _ = arc.ocs().to_wcs(arc.dxf.center)
                    span = 360.0
                    if arc.dxftype() == "ARC":
                        span = (arc.dxf.end_angle - arc.dxf.start_angle) % 360 or 360.0
                    turns[round(x, 6), round(y, 6), round(2 * arc.dxf.radius, 6)] += round(
                        span * 100
                    )
        to_mm = units.conversion_factor(drawing.units, units.MM) if drawing.units else 1.0
    except Exception as error:  # ezdxf has many kinds for a damaged file
        raise OvalisError(f"{path} is not a readable DXF drawing: {error}") from None
    circles = np.reshape([key for key, turn in turns.items() if turn > 100 * _FULL_TURN], (-1, 3))
    if len(circles) and (not drawing.units or to_mm * circles[:, 2].min() > _LARGEST_SMALLEST_HOLE):
        _log.info(
            f"{path} states no unit that suits a part, so its numbers are taken as millimetres"
        )
        to_mm = 1.0
    return np.asarray(circles * to_mm)


def _is_drawn_solid(entity: Any, drawing: Any) -> bool:
    """Not a pitch circle, a hidden line or on a layer that is switched off."""
    line = entity.dxf.get("linetype", "BYLAYER").upper()
    if drawing.layers.has_entry(entity.dxf.layer):
        layer = drawing.layers.get(entity.dxf.layer)
        if layer.is_off() or layer.is_frozen():
            return False
        line = layer.dxf.linetype.upper() if line == "BYLAYER" else line
    return not any(word in line for word in _CONSTRUCTION_LINES)


def _drilled_circles(path: Path) -> Floats:
    with needs_extra("cad"):
        from gerbonara.excellon import ExcellonFile
        from gerbonara.utils import MM
    try:
        drills = ExcellonFile.open(path)
        circles = [
            (MM(hole.x, hole.unit), MM(hole.y, hole.unit), MM(hole.tool.diameter, hole.tool.unit))
            for hole in drills.drills()
        ]
    except Exception as error:  # gerbonara has many kinds for a damaged file
        raise OvalisError(f"{path} is not a readable Excellon drill file: {error}") from None
    if slots := len(list(drills.slots())):
        _log.info(f"Left out: slots, of which the file has {slots}")
    return np.array(circles, float)
