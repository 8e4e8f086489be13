"""The part of each knot's outline that lies on its face."""

import numpy as np

from ovalis.arrays import Bools, Floats
from ovalis.geometry.gaussian import half_sides
from ovalis.geometry.outline import outline_points
from ovalis.lumber.section import KnotFaces, Section

_OUTLINE_POINTS = 48  # on each face; the chord is then short by 0.2% at most
_EDGE_SLACK = 0.01  # board widths; an outline this near to an edge touches it


def chords(faces: KnotFaces, section: Section) -> Floats:
    """(N, 2): where each outline begins and ends across its face, as seen from the board's end."""
    return chords_within(faces.params, section.spans(faces.face))


def chords_within(params: Floats, span: float | Floats) -> Floats:
    """The same for (N, 5) outlines on faces that run from 0 to `span`."""
    reach = half_sides(params)[:, 1:] * (-1, 1)
    return np.asarray((params[:, 1:2] + reach).clip(0, np.reshape(span, (-1, 1))))


def extents_along(faces: KnotFaces) -> list[tuple[float, float]]:
    """Where each outline begins and ends along the board."""
    middle, reach = faces.params[:, 0], half_sides(faces.params)[:, 0]
    return list(zip((middle - reach).tolist(), (middle + reach).tolist(), strict=True))


def touches_edge(faces: KnotFaces, section: Section) -> Bools:
    """Which outlines reach an edge of their face."""
    start, stop = chords(faces, section).T
    gaps = np.minimum(start, section.spans(faces.face) - stop)
    return np.asarray(gaps < _EDGE_SLACK * section.width)


def surface_points(faces: KnotFaces, section: Section) -> Floats:
    """(K, 3) points round the outlines, which are cut off at the board's edges."""
    parts = []
    for face, ring in zip(
        faces.face.tolist(), outline_points(faces.params, _OUTLINE_POINTS), strict=True
    ):
        along, across = _cut(ring, section.span(face)).T
        parts.append(section.place(face, along, across))
    return np.concatenate(parts)


def _cut(ring: Floats, span: float) -> Floats:
    """A closed line's points on the face, and those where it crosses an edge."""
    following = np.roll(ring, -1, axis=0)
    kept = [ring[(ring[:, 1] >= 0) & (ring[:, 1] <= span)]]
    for edge in (0, span):
        crosses = (ring[:, 1] < edge) != (following[:, 1] < edge)
        start, step = ring[crosses], (following - ring)[crosses]
        kept.append(start + step * (edge - start[:, 1:]) / step[:, 1:])
    points = np.concatenate(kept)
    return points if len(points) else ring.clip((-np.inf, 0), (np.inf, span))
