"""The board report's page: headline results, pictures and tables."""

from collections.abc import Iterable, Sequence
from html import escape
from importlib import resources
from pathlib import Path
from string import Template

from ovalis.io.results import to_records
from ovalis.lumber.board import Board
from ovalis.lumber.findings import findings, name_knots, things_to_look_at
from ovalis.lumber.grading import Grade
from ovalis.lumber.strips import board_strips, knot_colour

_HEADS = {
    "along_mm": "Along, mm",
    "across_mm": "Across, mm",
    "major_mm": "Longest, mm",
    "minor_mm": "Shortest, mm",
    "width_across_mm": "Width across, mm",
    "edge_distance_mm": "To the edge, mm",
    "volume_mm3": "Volume, mm³",
    "match_confidence": "Match",
}
_PIXEL_HEADS = {
    "cx": "Along, px",
    "cy": "Across, px",
    "diameter": "Diameter, px",
    "width_across": "Width across, px",
}
_DECIMALS = {"volume_mm3": 0, "match_confidence": 2}
_IN_TABLES = ("Look at", "Clear lengths")


def report_page(board: Board, grade: Grade | None) -> str:
    """The whole page. It loads nothing."""
    deciding = grade.knot if grade else None
    headline = {name: text for name, text in findings(board).items() if name not in _IN_TABLES}
    if grade:
        headline = {
            "Knot class": grade.name + f" (decided by knot {deciding})" * bool(deciding)
        } | headline
    breaches = [
        _row([each.board_class, each.limit, each.text, name_knots(each.knots)])
        for each in (grade.breaches if grade else ())
    ]
    clear = [
        _row([f"{value:.0f}" for value in (start, stop, stop - start)])
        for start, stop in board.clear_lengths.tolist()
    ]
    concerns = "".join(f"<li>{escape(text)}" for text in things_to_look_at(board))
    template = Template(resources.files("ovalis.lumber").joinpath("report.html").read_text("utf-8"))
    return template.substitute(
        title=escape(", ".join(Path(face.name).name for face in board.faces)),
        findings="".join(
            f"<div><dt>{name}</dt><dd>{escape(text)}</dd></div>" for name, text in headline.items()
        ),
        concerns=concerns and f"<aside><h2>For a person to look at</h2><ul>{concerns}</ul></aside>",
        breaches=_table("Broken limits", ["Class", "Limit", "Value", "Where"], breaches, "words"),
        strips=board_strips(board, deciding),
        knots=_knot_table(board, deciding),
        clear=_table("Clear lengths", ["From, mm", "To, mm", "Length, mm"], clear),
    )


def _knot_table(board: Board, deciding: int | None) -> str:
    known = board.knots.to_dict()
    heads = {k: head for k, head in _HEADS.items() if k in known} or _PIXEL_HEADS
    rows = []
    for record in sorted(to_records(board.knots), key=lambda record: int(record["knot"])):
        knot = record["knot"]
        cells = [str(record["face"]), record["label"]]
        cells += [f"{record[name]:.{_DECIMALS.get(name, 1)}f}" for name in heads]
        cells.append("yes" * record["touches_edge"])
        start = '<tr class="deciding">' if knot == deciding else "<tr>"
        rows.append(_row(cells, f'{start}<td><i style="background:{knot_colour(knot)}"></i>{knot}'))
    return _table("Knots", ["Knot", "Face", "Class", *heads.values(), "At an edge"], rows)


def _row(cells: Iterable[str], start: str = "<tr>") -> str:
    return start + "".join(f"<td>{escape(cell)}" for cell in cells)


def _table(title: str, heads: Sequence[str], rows: Sequence[str], style: str = "") -> str:
    if not rows:
        return ""
    head = "".join(f"<th>{name}" for name in heads)
    table = f'<table class="{style}"><thead><tr>{head}<tbody>{"".join(rows)}</table>'
    return f'<h2>{title}</h2><div class="sheet">{table}</div>'
