"""A board's headline results: in words, and as a row of a summary table."""

import numpy as np

from ovalis.lumber.board import Board
from ovalis.lumber.grading import Grade

SUMMARY_COLUMNS = (
    "board",
    "knots",
    "knot_area_ratio",
    "class",
    "deciding_knot",
    "reason",
    "look_at",
    "corrected",
    "faces",
    "length_mm",
    "largest_knot_mm",
    "margin_knot_area_ratio",
    "knot_volume_mm3",
    "longest_clear_mm",
    "error",
)
_MOST_LISTED = 5  # clear lengths in words; the report has all


def findings(board: Board, grade: Grade | None = None) -> dict[str, str]:
    """The headline results in words."""
    seen = f", seen as {len(board.knots)} faces" if board.area_ratio else ""
    found = {"Knots": f"{board.knot_count}{seen}"}
    if board.length_mm:
        assumed = " if pixels are square; give --length if they are not" * board.length_assumed
        found["Length"] = f"{board.length_mm:.0f} mm{assumed}"
    if board.length_mm and len(board.knots):
        largest = board.knots[int(board.knots.major_mm.argmax())]
        found["Largest knot"] = (
            f"{largest.major_mm[0]:.1f} mm (knot {largest.knot[0]}, face {largest.face[0]})"
        )
    if ratio := board.area_ratio:
        found["Knot area ratio"] = f"{ratio.highest:.2f}"
        if knots := ratio.worst_knots:
            found["Knot area ratio"] += (
                f" at {ratio.positions[ratio.worst]:.0f} mm ({name_knots(knots)})"
            )
        if len(board.face_numbers) < 4:
            found["Knot area ratio"] += "; two faces may not show it all"
    if board.length_mm:
        longest = np.sort(np.diff(board.clear_lengths).ravel())[::-1]
        listed = ", ".join(f"{length:.0f}" for length in longest[:_MOST_LISTED])
        more = f" and {len(longest) - _MOST_LISTED} more" * (len(longest) > _MOST_LISTED)
        found["Clear lengths"] = f"{listed} mm{more}" if listed else "none"
    if grade:
        found["Knot class"] = f"{grade.name} ({grade.reason})"
    if board.corrections:
        found["Corrected"] = "; ".join(board.corrections)
    if concerns := things_to_look_at(board):
        found["Look at"] = "; ".join(concerns)
    return found


def name_knots(numbers: list[int] | tuple[int, ...]) -> str:
    """Such as "knot 3" or "knots 3, 4"."""
    return f"knot{'s' * (len(numbers) > 1)} {', '.join(map(str, numbers))}"


def things_to_look_at(board: Board) -> list[str]:
    """What the knots' figures do not cover, in words."""
    unit = "mm" if board.length_mm else "px"
    places = [
        f"face {face}, {start:.0f} to {stop:.0f} {unit}: {what}"
        for face, start, stop, what in board.stretches
    ]
    return places + board.doubts


def summary_cells(board: Board, grade: Grade | None = None) -> dict[str, object]:
    """A board's cells of `SUMMARY_COLUMNS`. What is not known is left out."""
    cells: dict[str, object] = {
        "knots": board.knot_count,
        "look_at": "; ".join(things_to_look_at(board)),
        "corrected": "; ".join(board.corrections),
        "faces": len(board.face_numbers),
    }
    if grade:
        cells |= {"class": grade.name, "deciding_knot": grade.knot, "reason": grade.reason}
    if board.length_mm and not board.length_assumed:
        cells["length_mm"] = round(board.length_mm, 1)
        cells["longest_clear_mm"] = round(float(np.diff(board.clear_lengths).max(initial=0)), 1)
    if board.length_mm:
        cells["largest_knot_mm"] = round(float(board.knots.major_mm.max(initial=0)), 1)
    if board.area_ratio and board.margin_ratio:
        cells["knot_area_ratio"] = round(board.area_ratio.highest, 4)
        cells["margin_knot_area_ratio"] = round(board.margin_ratio.highest, 4)
        cells["knot_volume_mm3"] = round(sum(cone.volume for cone in board.cones))
    return cells
