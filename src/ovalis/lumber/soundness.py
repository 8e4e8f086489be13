"""Stretches of a face that are not sound, full-width wood, and the clear lengths between knots.

The constants are empirical, from sawmill frames.
"""

from collections.abc import Iterable
from typing import NamedTuple

import cv2
import numpy as np

from ovalis.arrays import Array, Floats
from ovalis.detectors.board_finder import to_lab
from ovalis.geometry import Ellipses
from ovalis.geometry.gaussian import resize_affine
from ovalis.lumber.edges import runs_of
from ovalis.lumber.face import Face
from ovalis.pixels import resize

SHORTEST_CLEAR_MM = 100.0
_CELLS_ACROSS = 100  # on a wide face
_MOST_CELLS_ALONG = 20_000
_SOUND_QUANTILE = 0.7  # of the lightness; sound wood is the paler part of a face
_DARK_SHARE = 0.6  # of sound wood's lightness
_BELT_CONTRAST = 0.15  # the least share by which a belt differs from it
_OFF_COLOUR = 20  # Lab units from sound wood's colour
_KNOT_SURROUND = 1.4  # times a knot's size is left out, for the dark wood round it
_THINNEST_CELLS = 5  # across; cracks, the pith and a rough edge are thinner
_SMALLEST_CELLS = 200  # of a patch: a square a seventh of the width on a side
_MOST_CROWDED = 0.25  # of the lines may have an edge hidden, before the width itself is in doubt


class Stretch(NamedTuple):
    """A part of a face for a person to look at."""

    face: int
    start: float
    stop: float
    """Along the board, in millimetres, or in pixels if there is no scale."""
    what: str


def unsound_stretches(
    face: Face, number: int, knots: Ellipses, length: float, width: float, widest: float
) -> list[Stretch]:
    """Where a face has wane, or a dark or stained patch that is none of its knots.

    `length` and `width` are the face's, and `widest` is that of the board's wide faces.
    """
    rows = int(np.clip(_CELLS_ACROSS * length / widest, 1, _MOST_CELLS_ALONG))
    columns = max(1, round(_CELLS_ACROSS * width / widest))
    colours = to_lab(resize(face.wood, columns, rows))
    level = max(1.0, float(np.quantile(colours[..., 0], _SOUND_QUANTILE)))
    dark = colours[..., 0] < _DARK_SHARE * level
    tint = np.linalg.norm(colours[..., 1:] - np.median(colours[..., 1:], axis=(0, 1)), axis=2)
    belt = _off_board(face, rows, columns) & (np.abs(colours[..., 0] / level - 1) > _BELT_CONTRAST)
    odd = (dark | (tint > _OFF_COLOUR) | belt).astype(np.uint8)
    to_cells = resize_affine(rows / face.length, columns / face.width)[::-1]
    for centre, axes, angle in knots.transform(to_cells).to_opencv():
        surround = axes[0] * _KNOT_SURROUND, axes[1] * _KNOT_SURROUND
        cv2.ellipse(odd, (centre, surround, angle), 0, cv2.FILLED)
    thin = np.ones((_THINNEST_CELLS, _THINNEST_CELLS), np.uint8)
    opened = cv2.morphologyEx(odd, cv2.MORPH_OPEN, thin, borderValue=0)
    marked: dict[str, Array] = {}
    for left, top, across, along, area in cv2.connectedComponentsWithStats(opened)[2][1:].tolist():
        if area >= _SMALLEST_CELLS:
            at_edge = left == 0 or left + across == columns
            what = "wane or a damaged edge" if at_edge else "a dark or stained patch"
            marked.setdefault(what, np.zeros(rows, bool))[top : top + along] = True
    stretches = [
        Stretch(number, run.start * length / rows, run.stop * length / rows, what)
        for what, lines in marked.items()
        for run in runs_of(lines)
    ]
    if not face.has_edges:
        stretches.append(
            Stretch(
                number, 0, length, "no edge in view, so the whole picture was taken for the face"
            )
        )
    if face.crowded_share > _MOST_CROWDED:
        stretches.append(
            Stretch(number, 0, length, "an uneven width, or something lying beside the board")
        )
    return stretches


def joined(stretches: Iterable[Stretch]) -> list[Stretch]:
    """In order, with overlapping stretches of one face and kind as one."""
    kept: list[Stretch] = []
    for each in sorted(stretches, key=lambda each: (each.face, each.what, each.start)):
        last = kept[-1] if kept else None
        if last and (last.face, last.what) == (each.face, each.what) and each.start <= last.stop:
            each = kept.pop()._replace(stop=max(last.stop, each.stop))
        kept.append(each)
    return sorted(kept)


def clear_lengths(taken: Iterable[tuple[float, float]], length: float) -> Floats:
    """(N, 2): where each long stretch between these ones begins and ends, in millimetres."""
    clear, reached = [], 0.0
    for start, stop in [*sorted(taken), (length, length)]:
        if min(start, length) - reached >= SHORTEST_CLEAR_MM:
            clear.append((reached, min(start, length)))
        reached = max(reached, stop)
    return np.array(clear, float).reshape(-1, 2)


def _off_board(face: Face, rows: int, columns: int) -> Array:
    """The cells that lie beyond the edges of their scan line."""
    first, last = face.edges[((np.arange(rows) + 0.5) * face.length / rows).astype(int)].T
    across = (np.arange(columns) + 0.5) * face.width / columns - 0.5
    return np.asarray((across < first[:, None]) | (across > last[:, None]))
