"""A board's results as CSV, JSON and one self-contained page."""

import base64
import json
import os
from dataclasses import asdict
from html import escape
from importlib import resources
from pathlib import Path
from string import Template
from typing import Any

import cv2
import numpy as np

from ovalis.drawing import class_colour
from ovalis.geometry import Ellipses
from ovalis.geometry.gaussian import resize_affine
from ovalis.io.files import write_text
from ovalis.io.images import encode_image
from ovalis.io.results import to_csv, to_records
from ovalis.lumber.area_ratio import WINDOW_MM, AreaRatio
from ovalis.lumber.board import Board
from ovalis.lumber.face import Face
from ovalis.lumber.grading import Grade
from ovalis.pixels import resize

REPORT_FILES = ("knots.csv", "board.json", "report.html")
_FACE_HEIGHT = 200  # px, of a wide face on the page
_LONGEST = 30_000  # px; a face is stored at twice this, and JPEG ends at 65,535
_CHART_HEIGHT = 120  # px
_TICK_SPACING = 120  # px, roughly; ticks fall on whole hundreds of millimetres


def write_report(board: Board, folder: str | os.PathLike[str], grade: Grade | None = None) -> None:
    """Write `knots.csv`, `board.json` and a self-contained `report.html`.

    Args:
        board: from `read_board`.
        folder: where the files go. Any that are there are replaced.
        grade: from `grade`, to include the board's class.

    Example:
        write_report(read_board(["face0.png"], size=(140, 38)), "report")
    """
    by_face = [
        (face.name, board.knots[board.knots.columns["face"] == k])
        for k, face in enumerate(board.faces)
    ]
    texts = (
        to_csv(by_face),
        json.dumps(_record(board, grade), indent=1),
        _page(board, [k for _, k in by_face], grade),
    )
    for name, text in zip(REPORT_FILES, texts, strict=True):
        write_text(Path(folder, name), text)


def findings(board: Board, grade: Grade | None = None) -> dict[str, str]:
    """The headline results in words."""
    found = {
        "Knots": f"{board.knot_count}"
        + (f", seen as {len(board.knots)} faces" if board.area_ratio else "")
    }
    if board.length_mm:
        assumed = (
            " if pixels are square; give --length if they are not" if board.length_assumed else ""
        )
        found["Length"] = f"{board.length_mm:.0f} mm{assumed}"
    if board.length_mm and len(board.knots):
        found["Largest knot"] = f"{board.knots.columns['diameter_mm'].max():.1f} mm"
    if ratio := board.area_ratio:
        found["Knot area ratio"] = f"{ratio.highest:.2f} at {ratio.positions[ratio.worst]:.0f} mm"
    if grade:
        found["Class"] = f"{grade.name} ({grade.reason})"
    return found


def _record(board: Board, grade: Grade | None) -> dict[str, Any]:
    record: dict[str, Any] = {
        "format_version": 1,
        "length_mm": board.length_mm,
        "length_assumed": board.length_assumed,
        "faces": [
            {"image": face.name, "length_px": face.length, "width_px": face.width}
            for face in board.faces
        ],
        "count": board.knot_count,
        "knot_faces": to_records(board.knots),
        "grade": grade and grade._asdict(),
    }
    if ratio := board.area_ratio:
        record["cones"] = [
            {"knot": k}
            | {
                name: np.round(value, 4).tolist()
                for name, value in asdict(cone).items()
                if name != "corners"
            }
            for k, cone in enumerate(board.cones, 1)
        ]
        record["knot_area_ratio"] = {
            "window_mm": WINDOW_MM,
            "highest": round(ratio.highest, 4),
            "at_mm": round(float(ratio.positions[ratio.worst]), 1),
            "positions_mm": ratio.positions.round(1).tolist(),
            "ratios": ratio.ratios.round(4).tolist(),
        }
    return record


def _page(board: Board, by_face: list[Ellipses], grade: Grade | None) -> str:
    length, widths = (
        board.length_mm or board.faces[0].length,
        board.widths_mm or [board.faces[0].width],
    )
    zoom = min(_FACE_HEIGHT / widths[0], _LONGEST / length)
    span = max(1, round(length * zoom))
    strips = [
        _face_svg(number, face, knots, span, max(1, round(width * zoom)))
        for number, (face, knots, width) in enumerate(
            zip(board.faces, by_face, widths, strict=True)
        )
    ]
    if board.area_ratio:
        strips.append(_chart_svg(board.area_ratio, span, zoom))
    template = Template(resources.files("ovalis.lumber").joinpath("report.html").read_text("utf-8"))
    return template.substitute(
        title=escape(", ".join(Path(face.name).name for face in board.faces)),
        findings="".join(
            f"<div><dt>{name}</dt><dd>{escape(text)}</dd></div>"
            for name, text in findings(board, grade).items()
        ),
        least_width=round(0.5 * span),
        strips="".join(strips),
        table=_table(board),
    )


def _colour(knot: int) -> str:
    return "#{:02x}{:02x}{:02x}".format(*class_colour(knot - 1))


def _face_svg(number: int, face: Face, knots: Ellipses, span: int, height: int) -> str:
    unit = face.picture.shape[1] / (face.width + sum(face.margin))
    wood = face.picture[:, int(face.margin[0] * unit) : round((face.margin[0] + face.width) * unit)]
    picture = encode_image(cv2.transpose(resize(wood, 2 * height, 2 * span)), ".jpg")
    shapes = []
    shown = knots.transform(resize_affine(span / face.length, height / face.width))
    for (x, y, a, b, theta), knot in zip(
        shown.params.tolist(), knots.columns["knot"].tolist(), strict=True
    ):
        shapes.append(
            f'<g color="{_colour(knot)}"><ellipse rx="{a:.1f}" ry="{b:.1f}" '
            f'transform="translate({x + 0.5:.1f} {y + 0.5:.1f}) rotate({np.degrees(theta):.1f})"/>'
            f'<text x="{x + a + 5:.0f}" y="{min(max(y + 5, 14), height - 3):.0f}">{knot}</text></g>'
        )
    return (
        f'<figure><figcaption>Face {number}</figcaption><svg viewBox="0 0 {span} {height}">'
        f'<image width="{span}" height="{height}" preserveAspectRatio="none" '
        f'href="data:image/jpeg;base64,{base64.b64encode(picture).decode()}"/>{"".join(shapes)}</svg></figure>'
    )


def _chart_svg(ratio: AreaRatio, span: int, zoom: float) -> str:
    top = max(0.2, np.ceil(ratio.highest * 11) / 10)  # a tenth to spare, rounded up to 0.1
    x, y = ratio.positions * zoom, _CHART_HEIGHT * (1 - ratio.ratios / top)
    line = " ".join(f"{u:.1f},{v:.1f}" for u, v in zip(x, y, strict=True))
    step = 100 * max(1, round(_TICK_SPACING / 100 / zoom))
    ticks = "".join(
        f'<text class="tick" x="{mm * zoom + 2:.0f}" y="{_CHART_HEIGHT + 17}">{mm} mm</text>'
        f'<path class="rule" d="M{mm * zoom:.0f} 0v{_CHART_HEIGHT + 6}"/>'
        for mm in range(0, int(span / zoom), step)
    )
    window = WINDOW_MM * zoom
    left = x[ratio.worst] - window / 2
    worst = f'<rect class="worst" x="{left:.0f}" width="{window:.0f}" height="{_CHART_HEIGHT}"/>'
    return (
        f'<figure class="chart"><figcaption>Knot area ratio, 0 to {top:.1f}</figcaption>'
        f'<svg viewBox="0 0 {span} {_CHART_HEIGHT + 22}">{worst}{ticks}'
        f'<polygon points="{x[0]:.1f},{_CHART_HEIGHT} {line} {x[-1]:.1f},{_CHART_HEIGHT}"/></svg></figure>'
    )


def _table(board: Board) -> str:
    measures = (
        ("along_mm", "across_mm", "major_mm", "minor_mm", "width_across_mm")
        if board.length_mm
        else ("cx", "cy", "diameter", "width_across")
    )
    heads = (
        ("Along", "Across", "Major", "Minor", "Width across")
        if board.length_mm
        else ("Along", "Across", "Diameter", "Width across")
    )
    unit = "mm" if board.length_mm else "px"
    rows = [
        "<tr><th>Knot<th>Face<th>Class"
        + "".join(f"<th>{head}, {unit}" for head in heads)
        + "<th>At an edge"
    ]
    for row in sorted(to_records(board.knots), key=lambda row: int(row["knot"])):
        cells = "".join(f"<td>{row[name]:.1f}" for name in measures)
        rows.append(
            f'<tr><td><i style="background:{_colour(row["knot"])}"></i>{row["knot"]}<td>{row["face"]}'
            f"<td>{escape(row['label'])}{cells}<td>{'yes' if row['touches_edge'] else ''}"
        )
    return "".join(rows)
