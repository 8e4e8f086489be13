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
    """What the knots of one class of board may be. A limit that is left out is not checked."""

    name: str
    max_knot_area_ratio: Annotated[float, Field(ge=0, le=1)] | None = None
    max_diameter_mm: Limit | None = None
    max_width_across_mm: Limit | None = None
    max_edge_knot_width_mm: Limit | None = None
    forbidden: list[str] = []
    """Knot classes, such as "missing"."""


class GradingRules(Strict):
    """Classes of board and their limits, as in the `[[class]]` tables of a TOML file.

    Example:
        >>> rules = GradingRules.model_validate({"class": [{"name": "A", "max_diameter_mm": 20}]})
        >>> rules.classes[0].max_diameter_mm
        20.0
    """

    classes: Annotated[list[ClassLimits], Field(alias="class", min_length=1)]
    """Best first."""

    @staticmethod
    def load(path: str | os.PathLike[str]) -> "GradingRules":
        """Read the rules from a TOML file.

        Args:
            path: the file.

        Raises:
            OvalisError: if the file cannot be read, or a key or a value is wrong.
        """
        return read_toml_record(Path(path), GradingRules)


class Grade(NamedTuple):
    """A board's class, and why it is not in a better one."""

    name: str
    """The class, or "reject"."""
    knot: int | None
    """The knot that kept the board out of the next better class."""
    reason: str
    """Which limit that knot broke, in words."""


class _Breach(NamedTuple):
    times_limit: float
    knot: int
    text: str


def grade(board: Board, rules: GradingRules) -> Grade:
    """Give a board the first class whose limits it keeps.

    Args:
        board: from `read_board`, measured in millimetres.
        rules: the classes, best first.

    Returns:
        The class or "reject", and the knot that ruled out the class above.

    Raises:
        OvalisError: if a limit needs a measure or a knot class that the board does not have.

    Example:
        board = read_board(["face0.png"], size=(140, 38))
        print(grade(board, GradingRules.load("limits.toml")).name)
    """
    knot, reason = None, "within every limit"
    for limits in rules.classes:
        if not (breaches := list(_breaches(board, limits))):
            return Grade(limits.name, knot, reason)
        worst = max(breaches)
        knot, reason = worst.knot, f"knot {worst.knot} rules out {limits.name}: {worst.text}"
    return Grade(REJECT, knot, reason)


def _breaches(board: Board, limits: ClassLimits) -> Iterator[_Breach]:
    """Each limit that the board breaks, with the knot that breaks it most."""
    columns = board.knots.columns
    if "diameter_mm" not in columns:
        raise OvalisError("Grading needs millimetres: give the board's size")
    if limits.max_knot_area_ratio is not None:
        if (ratio := board.area_ratio) is None:
            raise OvalisError("A limit on the knot area ratio needs all four faces")
        if ratio.highest > limits.max_knot_area_ratio:
            text = f"knot area ratio {ratio.highest:.2f} is above {limits.max_knot_area_ratio:g}"
            yield _Breach(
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
            yield _Breach(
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
        yield _Breach(np.inf, int(columns["knot"][row]), f"it is {board.knots.label[row]}")
