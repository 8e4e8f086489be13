"""Pictures of a board's faces for its report, cut into lengths that fit a screen or a sheet."""

import base64
import math
from dataclasses import dataclass

import cv2
import numpy as np

from ovalis.drawing import class_colour
from ovalis.geometry import Ellipses
from ovalis.geometry.gaussian import half_sides, resize_affine
from ovalis.io.images import encode_image
from ovalis.lumber.area_ratio import WINDOW_MM, AreaRatio
from ovalis.lumber.board import Board
from ovalis.lumber.face import Face
from ovalis.lumber.soundness import Stretch
from ovalis.pixels import resize

# Lengths on the page are in the units of its drawings.
_SPAN = 1200  # of one row
_SHARPNESS = 1.5  # picture pixels for each unit
_LONGEST_ROW = 9  # board widths
_SHORTEST_ROW = 4  # board widths; a short piece is not blown up to fill the page
_CHART_HEIGHT = 70
_RULER_HEIGHT = 24
_TICK_SPACING = 110  # roughly; ticks fall on whole fifties
_LABEL_ROOM = 40
_MARK_GAP = 7  # between the deciding knot and the frame round it


@dataclass(frozen=True)
class _Row:
    """One length of the board, in millimetres, or in pixels if there is no scale."""

    start: float
    stop: float
    zoom: float
    """Drawing units for each of the board's."""

    def svg(self, caption: str, height: float, content: str) -> str:
        """A captioned drawing whose x counts from the board's first end."""
        view = f"{self.start * self.zoom:.1f} 0 {_SPAN} {height:.0f}"
        return f'<figure><figcaption>{caption}</figcaption><svg viewBox="{view}">{content}</svg></figure>'

    def band(self, style: str, start: float, stop: float, height: float) -> str:
        """A box over part of the board's length."""
        left, width = start * self.zoom, (stop - start) * self.zoom
        return f'<rect class="{style}" x="{left:.1f}" width="{width:.1f}" height="{height:.0f}"/>'


def knot_colour(knot: int) -> str:
    """The colour of a knot, by its number."""
    return "#{:02x}{:02x}{:02x}".format(*class_colour(knot - 1))


def board_strips(board: Board, deciding: int | None) -> str:
    """A block for each length of the board, with all its faces and its knot area ratio."""
    length = board.length_mm or board.faces[0].length
    widths = board.widths_mm or [board.faces[0].width]
    ends = np.linspace(0, length, math.ceil(length / widths[0] / _LONGEST_ROW) + 1).tolist()
    zoom = _SPAN / max(ends[1], _SHORTEST_ROW * widths[0])
    faces = list(zip(board.face_numbers, board.faces, board.knots_by_face, widths, strict=True))
    blocks = []
    for row in map(_Row, ends, ends[1:], [zoom] * len(ends)):
        figures = []
        for number, face, knots, width in faces:
            height = max(1, round(width * zoom))
            shown = knots.transform(resize_affine(length * zoom / face.length, height / face.width))
            stretches = [stretch for stretch in board.stretches if stretch.face == number]
            content = _picture(face, row, length, height) + _marks(
                shown, stretches, deciding, row, height
            )
            figures.append(row.svg(f"Face {number}", height, content))
        if board.area_ratio:
            figures.append(_chart(board.area_ratio, row))
        figures.append(_ruler(row, "mm" if board.length_mm else "px"))
        blocks.append(f"<section>{''.join(figures)}</section>")
    return "".join(blocks)


def _picture(face: Face, row: _Row, length: float, height: int) -> str:
    first, last = (end / length * len(face.wood) for end in (row.start, row.stop))
    span = (row.stop - row.start) * row.zoom
    part = face.wood[int(first) : math.ceil(last)]
    picture = cv2.transpose(
        resize(part, math.ceil(_SHARPNESS * height), math.ceil(_SHARPNESS * span))
    )
    text = base64.b64encode(encode_image(picture, ".jpg")).decode()
    return (
        f'<image x="{row.start * row.zoom:.1f}" width="{span:.1f}" height="{height}" '
        f'preserveAspectRatio="none" href="data:image/jpeg;base64,{text}"/>'
    )


def _marks(
    knots: Ellipses, stretches: list[Stretch], deciding: int | None, row: _Row, height: int
) -> str:
    shapes = [row.band("unsound", each.start, each.stop, height) for each in stretches]
    left, right = row.start * row.zoom, row.stop * row.zoom
    for (x, y, a, b, theta), (wide, tall), knot in zip(
        knots.params.tolist(), half_sides(knots.params).tolist(), knots.knot.tolist(), strict=True
    ):
        if x + wide < left or x - wide > right:
            continue
        if knot == deciding:
            wide, tall = wide + _MARK_GAP, tall + _MARK_GAP
            shapes.append(
                f'<rect class="deciding" x="{x - wide:.1f}" y="{y - tall:.1f}" '
                f'width="{2 * wide:.1f}" height="{2 * tall:.1f}"/>'
            )
        has_room = x + wide + _LABEL_ROOM < right
        label_x, anchor = (x + wide + 5, "start") if has_room else (x - wide - 5, "end")
        shapes.append(
            f'<g color="{knot_colour(knot)}"><ellipse rx="{a:.1f}" ry="{b:.1f}" '
            f'transform="translate({x + 0.5:.1f} {y + 0.5:.1f}) rotate({np.degrees(theta):.1f})"/>'
            f'<text x="{label_x:.0f}" y="{min(max(y + 7, 18), height - 3):.0f}" '
            f'text-anchor="{anchor}">{knot}</text></g>'
        )
    return "".join(shapes)


def _chart(ratio: AreaRatio, row: _Row) -> str:
    top = min(1, max(0.2, np.ceil(ratio.highest * 11) / 10))  # a tenth to spare, rounded up to 0.1
    near = (ratio.positions > row.start - WINDOW_MM) & (ratio.positions < row.stop + WINDOW_MM)
    x, y = ratio.positions[near] * row.zoom, _CHART_HEIGHT * (1 - ratio.ratios[near] / top)
    line = " ".join(f"{u:.1f},{v:.1f}" for u, v in zip(x, y, strict=True))
    worst = ratio.positions[ratio.worst]
    content = row.band("worst", worst - WINDOW_MM / 2, worst + WINDOW_MM / 2, _CHART_HEIGHT)
    content += f'<polygon points="{x[0]:.1f},{_CHART_HEIGHT} {line} {x[-1]:.1f},{_CHART_HEIGHT}"/>'
    return row.svg(f"Ratio,<br>0 to {top:.1f}", _CHART_HEIGHT, content)


def _ruler(row: _Row, unit: str) -> str:
    step = 50 * max(1, round(_TICK_SPACING / 50 / row.zoom))
    last = row.stop - _LABEL_ROOM / row.zoom
    ticks = "".join(
        f'<text class="tick" x="{at * row.zoom + 4:.0f}" y="{_RULER_HEIGHT - 4}">{at}</text>'
        f'<path class="rule" d="M{at * row.zoom:.0f} 0v{_RULER_HEIGHT}"/>'
        for at in range(step * math.ceil(row.start / step), math.ceil(last), step)
    )
    return row.svg(unit, _RULER_HEIGHT, ticks)
