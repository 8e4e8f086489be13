"""Matching a table of knot faces: `board,face,x,y,z,a,b,theta`, to which `knot` is added."""

from collections import defaultdict
from pathlib import Path

import numpy as np

from ovalis.csv_text import format_rows
from ovalis.errors import OvalisError
from ovalis.io.tables import Row, read_table
from ovalis.lumber.matching import match_faces
from ovalis.lumber.section import KnotFaces, Section

NUMBERS = ("face", "x", "y", "z", "a", "b", "theta")

# Loose bounds that catch a table in another unit than the board's size.
_FURTHEST_ACROSS = 0.75  # widths from the board's middle
_NEAREST_FAR_FACE = 0.6  # of the width or thickness at which faces 1 and 2 should lie


def read_face_table(path: Path, section: Section) -> dict[str, tuple[list[Row], KnotFaces]]:
    """Each board's rows and faces."""
    boards = defaultdict(list)
    for row in read_table(path, NUMBERS):
        boards[row.text("board")].append(row)
    return {name: (rows, _faces(rows, section)) for name, rows in boards.items()}


def match_table(path: Path, section: Section) -> tuple[str, int, int]:
    """The table as CSV text with `knot` filled in, and the numbers of faces and of knots."""
    matched: list[tuple[Row, int]] = []
    knots = 0
    for rows, faces in read_face_table(path, section).values():
        numbers = match_faces(faces, section).tolist()
        matched += zip(rows, numbers, strict=True)
        knots += max(numbers)
    matched.sort(key=lambda entry: entry[0].line)
    names = dict.fromkeys(
        [*(name for row, _ in matched for name in row.cells if name), *NUMBERS, "knot"]
    )
    table = [
        [
            knot if name == "knot" else _number(row, name) if name in NUMBERS else row.value(name)
            for name in names
        ]
        for row, knot in matched
    ]
    return format_rows([names, *table]), len(matched), knots


def _number(row: Row, name: str) -> float:
    value = row.number(name)
    return int(value) if value.is_integer() else value


def _faces(rows: list[Row], section: Section) -> KnotFaces:
    face, x, y, z, a, b, theta = np.array(
        [[*map(row.number, NUMBERS[:-1]), row.radians("theta")] for row in rows]
    ).T
    board = f"a board of {section.width:g}x{section.thickness:g}; are the units the same?"
    checks = {
        "face must be 0, 1, 2 or 3": np.isin(face, range(4)),
        "a and b must be above 0": (a > 0) & (b > 0),
        f"y and z do not lie on {board}": (
            (np.abs(y - section.width / 2) < _FURTHEST_ACROSS * section.width + a)
            & (np.abs(z - section.thickness / 2) < section.thickness + a)
        ),
    }
    for fault, good in checks.items():
        if not good.all():
            raise OvalisError(f"{rows[good.argmin()].where}: {fault}")
    far = np.concatenate([y[face == 1] / section.width, z[face == 2] / section.thickness])
    if len(far) and np.median(far) < _NEAREST_FAR_FACE:
        raise OvalisError(f"{rows[0].where}: faces 1 and 2 do not lie on {board}")
    return KnotFaces(
        face.astype(np.intp), np.column_stack([x, np.where(face % 2, z, y), a, b, theta])
    )
