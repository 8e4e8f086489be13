"""Matching a table of knot faces: `board,face,x,y,z,a,b,theta`, to which `knot` is added."""

import re
from collections import defaultdict
from collections.abc import Sequence
from dataclasses import dataclass, replace
from pathlib import Path

import numpy as np

from ovalis.arrays import Floats, Ints
from ovalis.csv_text import format_rows
from ovalis.errors import OvalisError
from ovalis.geometry import Ellipses
from ovalis.io.tables import Row, read_table
from ovalis.lumber.area_ratio import WINDOW_MM
from ovalis.lumber.board import Board, join_faces
from ovalis.lumber.matching import match_confidence, match_faces
from ovalis.lumber.measures import millimetre_columns
from ovalis.lumber.orientation import describe_flips, find_flips, flip_faces
from ovalis.lumber.outlines import extents_along, touches_edge
from ovalis.lumber.section import KnotFaces, Section
from ovalis.lumber.soundness import clear_lengths

NUMBERS = ("face", "x", "y", "z", "a", "b", "theta")
_BOARD_COLUMN = re.compile(
    r"(board|plank|piece|specimen|lumber|timber)[\s_.-]*(id|no|nr|number|name|#)?\.?"
)
_ABOUT_KNOTS = re.compile(r"knot|label|class|type|note|comment|score|confidence|_mm")
"""Matches the names of columns whose values may repeat without naming boards."""

# Loose bounds that catch a table in another unit than the board's size.
_FURTHEST_ACROSS = 0.75  # widths from the board's middle
_NEAREST_FAR_FACE = 0.6  # of the width or thickness at which faces 1 and 2 should lie
_FURTHEST_ALONG = 1.05  # stated lengths


@dataclass(frozen=True)
class TableBoard:
    """One board of a table, with its faces matched."""

    name: str
    rows: list[Row]
    faces: KnotFaces
    numbers: Ints
    confidence: Floats
    mirrored: list[str]
    """The faces that the knots show to be mirrored, in words."""
    is_corrected: bool
    """Whether `faces` has them put right."""

    def measured(self, section: Section, unit_mm: float, length_mm: float | None) -> Board:
        """The board in millimetres. With no length, it is taken to end a window after its knots."""
        section = Section(*(section.size * unit_mm).tolist())
        surface = KnotFaces(self.faces.face, self.faces.params * (*[unit_mm] * 4, 1))
        along = surface.params[:, 0]
        if length_mm and along.max() > _FURTHEST_ALONG * length_mm:
            where = self.rows[along.argmax()].where
            raise OvalisError(f"{where}: x lies beyond a length of {length_mm:g} mm")
        if along.min() < -WINDOW_MM / 2:
            raise OvalisError(
                f"{self.rows[along.argmin()].where}: x must count from the board's end"
            )
        labels = [row.text("label") for row in self.rows]
        knots = Ellipses(surface.params, label=labels).with_columns(
            face=surface.face,
            touches_edge=touches_edge(surface, section),
            **millimetre_columns(Ellipses(surface.params).params, section.spans(surface.face)),
        )
        length = length_mm or float(along.max()) + WINDOW_MM
        board = Board(
            [],
            knots,
            sorted(set(labels) - {""}),
            length,
            section.spans(np.arange(4)).tolist(),
            face_numbers=[0, 1, 2, 3],
            clear_lengths=clear_lengths(extents_along(surface), length),
        )
        board = join_faces(board, surface, section, length)
        if self.is_corrected:
            return replace(board, corrections=self.mirrored)
        return replace(
            board, doubts=[*(f"by its knots, {text}" for text in self.mirrored), *board.doubts]
        )


def read_face_table(path: Path, section: Section) -> dict[str, tuple[list[Row], KnotFaces]]:
    """Each board's rows and faces."""
    every = list(read_table(path, NUMBERS))
    column, boards = _board_column(every), defaultdict(list)
    for row in every:
        boards[row.text(column)].append(row)
    if len(boards) > 1 and "" in boards:
        raise OvalisError(f"{boards[''][0].where}: {column} is empty. Fill it in on every row.")
    return {name: (rows, _faces(rows, section)) for name, rows in boards.items()}


def match_boards(path: Path, section: Section, reorient: bool = False) -> list[TableBoard]:
    """Match the faces of each board of a table. `reorient` first puts mirrored faces right."""
    boards = []
    for name, (rows, faces) in read_face_table(path, section).items():
        flips = find_flips(faces, section, None)
        faces = flip_faces(faces, flips, section, None) if reorient else faces
        numbers = match_faces(faces, section)
        confidence = match_confidence(faces, numbers, section)
        boards.append(
            TableBoard(name, rows, faces, numbers, confidence, describe_flips(flips), reorient)
        )
    return boards


def matched_table(boards: Sequence[TableBoard], measured: Sequence[Board] = ()) -> str:
    """The table as CSV text with each face's knot, and its measures if `measured` has each board."""
    added: list[tuple[Row, dict[str, float]]] = []
    for index, board in enumerate(boards):
        columns = {"knot": board.numbers, "match_confidence": board.confidence.round(3)}
        if measured:
            knots = measured[index].knots.columns
            columns |= {name: knots[name].round(1) for name in ("volume_mm3", "edge_distance_mm")}
        added += [
            (row, {name: values[k].item() for name, values in columns.items()})
            for k, row in enumerate(board.rows)
        ]
    added.sort(key=lambda entry: entry[0].line)
    given = [name for row, _ in added for name in row.cells if name]
    names = dict.fromkeys([*given, *NUMBERS, *(added[0][1] if added else ["knot"])])
    table = [
        [own[name] if name in own else _cell(row, name) for name in names] for row, own in added
    ]
    return format_rows([names, *table])


def _board_column(rows: list[Row]) -> str:
    """The column that names each row's board. A table of one board needs none."""
    names = [name for name in rows[0].cells if name and name not in NUMBERS] if rows else []
    known = [name for name in names if _BOARD_COLUMN.fullmatch(name)]
    if "board" in names or len(known) == 1:
        return "board" if "board" in names else known[0]
    for name in names:
        values = len({row.text(name) for row in rows})
        if 1 < values <= len(rows) / 2 and not _ABOUT_KNOTS.search(name):
            raise OvalisError(
                f"{rows[0].path} has no column `board`. If `{name}` names the boards, rename it; "
                "if there is only one board, add the column."
            )
    return "board"


def _cell(row: Row, name: str) -> str | float:
    if name not in NUMBERS:
        return row.value(name)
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
