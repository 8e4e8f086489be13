"""A class for a board from the user's own limits. An estimate from knots, not a certified grade."""

import os
from collections.abc import Iterator
from pathlib import Path
from typing import Annotated, NamedTuple

import numpy as np
from pydantic import Field

from ovalis.errors import OvalisError
from ovalis.io.files import Strict, read_toml_record
from ovalis.lumber.board import Board

Limit = Annotated[float, Field(ge=0)]
REJECT = "reject"


class ClassLimits(Strict):
    name: str
    max_knot_area_ratio: Annotated[float, Field(ge=0, le=1)] | None = None
    max_diameter_mm: Limit | None = None
    max_width_across_mm: Limit | None = None
    max_edge_knot_width_mm: Limit | None = None
    forbidden: list[str] = []
    """Knot classes, such as "missing"."""


class GradingRules(Strict):
    classes: Annotated[list[ClassLimits], Field(alias="class", min_length=1)]
    """Best first."""

    @staticmethod
    def load(path: str | os.PathLike[str]) -> "GradingRules":
        return read_toml_record(Path(path), GradingRules)


class Grade(NamedTuple):
    name: str
    knot: int | None
    """The knot that kept the board out of the next better class."""
    reason: str


def grade(board: Board, rules: GradingRules) -> Grade:
    """The first class whose limits the board keeps, or "reject"."""
    knot, reason = None, "within every limit"
    for limits in rules.classes:
        if not (breaches := list(_breaches(board, limits))):
            return Grade(limits.name, knot, reason)
        _, knot, breach = max(breaches)
        reason = f"knot {knot} rules out {limits.name}: {breach}"
    return Grade(REJECT, knot, reason)


def _breaches(board: Board, limits: ClassLimits) -> Iterator[tuple[float, int, str]]:
    """How many times over its limit, which knot, and in what."""
    columns = board.knots.columns
    if "diameter_mm" not in columns:
        raise OvalisError("Grading needs millimetres: give the board's size")
    if limits.max_knot_area_ratio is not None:
        if (ratio := board.area_ratio) is None:
            raise OvalisError("A limit on the knot area ratio needs all four faces")
        if ratio.highest > limits.max_knot_area_ratio:
            text = f"knot area ratio {ratio.highest:.2f} is above {limits.max_knot_area_ratio:g}"
            yield (
                ratio.highest / (limits.max_knot_area_ratio + 1e-9),
                int(ratio.by_knot[:, ratio.worst].argmax()) + 1,
                text,
            )
    for what, values, limit in (
        ("diameter", columns["diameter_mm"], limits.max_diameter_mm),
        ("width across", columns["width_across_mm"], limits.max_width_across_mm),
        (
            "width at an edge",
            columns["width_across_mm"] * columns["touches_edge"],
            limits.max_edge_knot_width_mm,
        ),
    ):
        if limit is not None and values.max(initial=0) > limit:
            yield (
                values.max() / (limit + 1e-9),
                int(columns["knot"][values.argmax()]),
                f"{what} {values.max():.1f} mm is above {limit:g}",
            )
    forbidden = [name.lower() for name in limits.forbidden]
    if unknown := set(forbidden) - {name.lower() for name in board.knot_classes}:
        raise OvalisError(
            f"'{min(unknown)}' is no knot class; the model has {', '.join(board.knot_classes)}"
        )
    for row in np.flatnonzero(np.isin(np.char.lower(board.knots.label), forbidden))[:1]:
        yield np.inf, int(columns["knot"][row]), f"it is {board.knots.label[row]}"
