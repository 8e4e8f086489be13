"""The circles of a DXF drawing."""

import logging
from collections import defaultdict
from collections.abc import Iterator
from pathlib import Path
from typing import Any

import numpy as np

from ovalis.arrays import Floats
from ovalis.errors import OvalisError, needs_extra

_FULL_TURN = 359.9  # degrees
_GRID = 1e-4  # of the drawing's unit; arcs on one point of this grid are of one circle
_OFF_GRID = 0.137  # of a step, so that round numbers do not fall between two points
_FEWEST_CORNERS = 16  # of a polygon that stands for a circle
_ROUND = 0.005  # of the radius, by which a curve may stray from a circle
_FLATTENING = 0.001  # of a curve's width
_LARGEST_SMALLEST_HOLE = 300  # mm; above it, the file's unit is only its program's default
_CONSTRUCTION_LINES = ("CENTER", "CENTRE", "DASH", "HIDDEN", "PHANTOM", "DOT", "DIVIDE")
_ANNOTATIONS = ("DIMENSION", "LEADER", "TABLE")  # their arrows may be dots
_log = logging.getLogger("ovalis")

Arc = tuple[float, float, float, float, float]
"""x, y, diameter, and the degrees at which it starts and through which it turns."""


def dxf_circles(path: Path) -> Floats:
    """(N, 3) x, y and diameter in millimetres."""
    with needs_extra("cad"):
        import ezdxf
        from ezdxf import disassemble, recover, units
    logging.getLogger("ezdxf").setLevel(logging.ERROR)  # it reports each flaw that it has mended
    try:
        try:
            drawing = ezdxf.readfile(path)
        except (ezdxf.DXFError, ValueError, TypeError):
            drawing = recover.readfile(path)[0]
            _log.warning(f"{path} is damaged and was repaired. Check that no hole is missing.")
        view = [e for e in drawing.modelspace() if not e.dxftype().endswith(_ANNOTATIONS)]
        solid = [e for e in disassemble.recursive_decompose(view) if _is_drawn_solid(e, drawing)]
        circles = _whole_circles([arc for entity in solid for arc in _arcs(entity)])
        to_mm = units.conversion_factor(drawing.units, units.MM) if drawing.units else 1.0
    except Exception as error:  # ezdxf has many kinds for a damaged file
        raise OvalisError(f"{path} is not a readable DXF drawing: {error}") from None
    if len(circles) and (not drawing.units or to_mm * circles[:, 2].min() > _LARGEST_SMALLEST_HOLE):
        _log.info(
            f"{path} states no unit that suits a part, so its numbers are taken as millimetres"
        )
        to_mm = 1.0
    return np.asarray(circles * to_mm)


def _arcs(entity: Any) -> Iterator[Arc]:
    kind = entity.dxftype()
    if kind.endswith("POLYLINE") and entity.has_arc:
        for part in entity.virtual_entities():
            yield from _arcs(part)
    elif kind in ("CIRCLE", "ARC"):
        x, y, _ = entity.ocs().to_wcs(entity.dxf.center)
        start, end = (entity.dxf.start_angle, entity.dxf.end_angle) if kind == "ARC" else (0, 0)
        yield x, y, 2 * entity.dxf.radius, start % 360, (end - start) % 360 or 360.0
    elif kind in ("ELLIPSE", "SPLINE", "LWPOLYLINE") or (
        kind == "POLYLINE" and entity.is_2d_polyline
    ):
        yield from _round_curve(entity)


def _round_curve(entity: Any) -> Iterator[Arc]:
    """Many programs write a circle as an ellipse, a spline or a polygon."""
    from ezdxf.path import make_path

    curve = make_path(entity)
    width = np.ptp([own.x for own in curve.control_vertices()]) if len(curve) else 0
    if not (width > 0 and curve.start.distance(curve.end) < _ROUND * width):
        return
    points = np.array([own.vec2 for own in curve.flattening(_FLATTENING * width)]) @ (1, 1j)
    # Least squares on x² + y² = 2 cx x + 2 cy y + c, about a point of the curve.
    near = points - points[0]
    terms = np.column_stack([2 * near.real, 2 * near.imag, np.ones(len(near))])
    centre = points[0] + complex(*np.linalg.lstsq(terms, np.abs(near) ** 2, rcond=None)[0][:2])
    radii, longest = np.abs(points - centre), np.abs(np.diff(points)).max()
    many_sided = longest < 2 * np.pi * radii.mean() / _FEWEST_CORNERS
    if many_sided and np.ptp(radii) < 2 * _ROUND * radii.mean():
        yield centre.real, centre.imag, 2 * radii.mean(), 0.0, 360.0


def _whole_circles(arcs: list[Arc]) -> Floats:
    """Those that the arcs complete. An arc that is drawn twice counts once."""
    circles: dict[tuple[int, ...], list[Arc]] = defaultdict(list)
    for arc in arcs:
        circles[tuple(round(length / _GRID + _OFF_GRID) for length in arc[:3])].append(arc)
    whole = [
        own[0][:3]
        for own in circles.values()
        if sum({round(start, 1): turn for *_, start, turn in own}.values()) > _FULL_TURN
    ]
    return np.reshape(whole, (-1, 3))


def _is_drawn_solid(entity: Any, drawing: Any) -> bool:
    """Not a pitch circle, a hidden line or on a layer that is switched off."""
    line = entity.dxf.get("linetype", "BYLAYER").upper()
    if drawing.layers.has_entry(entity.dxf.layer):
        layer = drawing.layers.get(entity.dxf.layer)
        if layer.is_off() or layer.is_frozen():
            return False
        line = layer.dxf.linetype.upper() if line == "BYLAYER" else line
    return not any(word in line for word in _CONSTRUCTION_LINES)
