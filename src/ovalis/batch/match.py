"""The work of `ovalis match`: group, measure and grade the boards of a table of knot faces."""

from dataclasses import replace
from pathlib import Path

from ovalis.batch.streams import CsvTable
from ovalis.csv_text import format_rows
from ovalis.errors import OvalisError
from ovalis.io.files import protect_inputs, write_text
from ovalis.io.overwriting import ResultFile
from ovalis.lumber import Board, GradingRules, Section, grade
from ovalis.lumber.face_table import TableBoard, match_boards, matched_table
from ovalis.lumber.findings import SUMMARY_COLUMNS, summary_cells
from ovalis.lumber.scale import StatedScale


def match_table(
    table: Path,
    size: tuple[float, float],
    unit_mm: float | None = None,
    *,
    length: float | None = None,
    csv: Path | None = None,
    summary: Path | None = None,
    limits: Path | None = None,
    reorient: bool = False,
    overwrite: bool = False,
) -> list[TableBoard]:
    """Group the knot faces of a table into knots, as `ovalis match` does.

    Args:
        table: a CSV file with the columns board, face, x, y, z, a, b and theta.
        size: the boards' width and thickness, in the table's unit.
        unit_mm: the millimetres in that unit. If it is None, a summary takes it to be 1.
        length: the boards' length in millimetres.
        csv: where to save the table with each face's knot.
        summary: where to save a row for each board.
        limits: a TOML file with the limits for each class of board, for the summary.
        reorient: whether to put right the faces that the knots show to be mirrored.
        overwrite: whether to replace files that are not this command's results.

    Returns:
        Each board with its matches.
    """
    if not (csv or summary) or (limits and not summary):
        raise OvalisError(
            "Give --summary for the boards' figures and classes, or --csv for the knots"
        )
    protect_inputs([csv, summary], filter(None, [table, limits]))
    faces_file = ResultFile(csv, "matched faces", ".csv") if csv else None
    summary_file = None
    if summary:
        signature = CsvTable(summary, SUMMARY_COLUMNS).begins_like
        summary_file = ResultFile(summary, "matched boards", ".csv", signature)
    for file in filter(None, [faces_file, summary_file]):
        file.check(overwrite)
    section, rules = Section(*size), GradingRules.load(limits) if limits else None
    if unit_mm := unit_mm or (1 if summary else None):
        StatedScale(Section(*(section.size * unit_mm).tolist()), length)  # refuses a slip in a unit
    boards = match_boards(table, section, reorient)
    measured = [board.measured(section, unit_mm, length) for board in boards] if unit_mm else []
    texts = [(faces_file, matched_table(boards, measured))]
    if summary_file:
        texts.append((summary_file, _summary(boards, measured, rules, bool(length))))
    for result, text in texts:
        if result:
            write_text(result.path, text)
            result.mark_finished()
    return boards


def _summary(
    boards: list[TableBoard], measured: list[Board], rules: GradingRules | None, has_length: bool
) -> str:
    kinds = {kind for board in measured for kind in board.knot_classes}
    rows: list[list[object]] = [list(SUMMARY_COLUMNS)]
    for listed, board in zip(boards, measured, strict=True):
        in_doubt = bool(listed.mirrored) and not listed.is_corrected
        board = replace(board, knot_classes=sorted(kinds))
        board_grade = grade(board, rules) if rules and not in_doubt else None
        cells = summary_cells(replace(board, length_assumed=not has_length), board_grade)
        cells["board"] = listed.name
        if rules and in_doubt:
            cells["error"] = "not graded, since a face seems mirrored; see --reorient"
        rows.append([cells.get(column) for column in SUMMARY_COLUMNS])
    return format_rows(rows)
