"""A board's results as CSV, JSON and one self-contained page."""

import json
import os
from dataclasses import fields
from pathlib import Path
from typing import Any

import numpy as np

from ovalis.geometry.cone import Cone
from ovalis.io.files import write_text
from ovalis.io.results import to_csv, to_records
from ovalis.lumber.area_ratio import WINDOW_MM, AreaRatio
from ovalis.lumber.board import Board
from ovalis.lumber.grading import Grade
from ovalis.lumber.page import report_page

REPORT_FILES = ("knots.csv", "board.json", "report.html")


def write_report(board: Board, folder: str | os.PathLike[str], grade: Grade | None = None) -> None:
    """Write `knots.csv`, `board.json` and a self-contained `report.html`.

    Args:
        board: from `read_board`.
        folder: where the files go. Any that are there are replaced.
        grade: from `grade`, to include the board's knot class.

    Example:
        write_report(read_board(["face0.png"], size=(140, 38)), "report")
    """
    texts = (
        to_csv(zip((face.name for face in board.faces), board.knots_by_face, strict=True)),
        json.dumps(_record(board, grade), indent=1),
        report_page(board, grade),
    )
    for name, text in zip(REPORT_FILES, texts, strict=True):
        write_text(Path(folder, name), text)


def _record(board: Board, grade: Grade | None) -> dict[str, Any]:
    record: dict[str, Any] = {
        "format_version": 1,
        "length_mm": board.length_mm,
        "length_assumed": board.length_assumed,
        "faces": [
            {"image": face.name, "face": number, "length_px": face.length, "width_px": face.width}
            for number, face in zip(board.face_numbers, board.faces, strict=True)
        ],
        "count": board.knot_count,
        "knot_faces": to_records(board.knots),
        "grade": grade
        and grade._asdict() | {"breaches": [each._asdict() for each in grade.breaches]},
        "corrections": board.corrections,
        "stretches": [stretch._asdict() for stretch in board.stretches],
        "doubts": board.doubts,
        "clear_lengths_mm": board.clear_lengths.round(1).tolist(),
    }
    if board.area_ratio and board.margin_ratio:
        record["cones"] = [
            {"knot": number, "volume_mm3": round(cone.volume, 1)}
            | {part.name: np.round(getattr(cone, part.name), 4).tolist() for part in fields(Cone)}
            for number, cone in enumerate(board.cones, 1)
        ]
        record["knot_area_ratio"] = _ratio_record(board.area_ratio)
        record["margin_knot_area_ratio"] = _ratio_record(board.margin_ratio)
    return record


def _ratio_record(ratio: AreaRatio) -> dict[str, Any]:
    return {
        "window_mm": WINDOW_MM,
        "highest": round(ratio.highest, 4),
        "at_mm": round(float(ratio.positions[ratio.worst]), 1),
        "knots": ratio.worst_knots,
        "positions_mm": ratio.positions.round(1).tolist(),
        "ratios": ratio.ratios.round(4).tolist(),
    }
