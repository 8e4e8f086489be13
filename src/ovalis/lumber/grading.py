"""A board's knot class by the user's own limits. It is an estimate, not a certified grade."""

import math
from collections.abc import Iterator
from typing import NamedTuple

import numpy as np

from ovalis.arrays import Array
from ovalis.errors import OvalisError
from ovalis.geometry import Ellipses
from ovalis.lumber.area_ratio import WINDOW_MM
from ovalis.lumber.board import Board
from ovalis.lumber.limits import ClassLimits, GradingRules, KnotLimits

REJECT = "reject"
_METRE_MM = 1000.0
_MOST_DECIMALS = 8


class Breach(NamedTuple):
    """One limit that a board breaks, at the place where it breaks it most."""

    board_class: str
    limit: str
    """Its key in the limits file."""
    value: float
    allowed: float
    knots: tuple[int, ...]
    """The knots that make up the value, the one that adds most first."""
    text: str


class Grade(NamedTuple):
    """A board's knot class, and why it is not in a better one."""

    name: str
    """The class, or "reject"."""
    knot: int | None
    """The knot that kept the board out of the next better class."""
    reason: str
    """Which limits of that class the board breaks, in words; the worst first."""
    breaches: tuple[Breach, ...] = ()
    """Every broken limit of every better class."""


class _Reading(NamedTuple):
    """The board's value for one key of the limits."""

    limit: str
    what: str
    value: float
    unit: str
    knots: tuple[int, ...]


def grade(board: Board, rules: GradingRules) -> Grade:
    """Give a board the first class whose limits its knots keep.

    Other defects do not count: `board.stretches` lists those for a person to look at.

    Args:
        board: from `read_board`, with its size and its length or scale.
        rules: the classes, best first.

    Returns:
        The class or "reject", the knot that ruled out the class above, and every broken limit.

    Raises:
        OvalisError: if a limit needs a measure or a knot class that the board does not have.

    Example:
        board = read_board(["face0.png"], size=(140, 38), length=1200)
        print(grade(board, GradingRules.load("limits.toml")).name)
    """
    if not board.length_mm:
        raise OvalisError("Grading needs millimetres: give the board's size and length")
    if board.length_assumed:
        raise OvalisError(
            "Grading needs the scale along the board, since a scan's pixels are seldom square. "
            "Give --length or --mm-per-px."
        )
    # Every class is checked, so that a fault in the limits shows on the first board.
    by_class = [
        sorted(_breaches(board, limits), key=_excess, reverse=True) for limits in rules.classes
    ]
    failed = next((k for k, breaches in enumerate(by_class) if not breaches), len(by_class))
    name = rules.classes[failed].name if failed < len(by_class) else REJECT
    if not failed:
        return Grade(name, None, "within every limit")
    worst, *others = by_class[failed - 1]
    reason = f"knot {worst.knots[0]} rules out {worst.board_class}: {worst.text}"
    reason += "".join(f"; {other.text} (knot {other.knots[0]})" for other in others)
    every = tuple(breach for breaches in by_class[:failed] for breach in breaches)
    return Grade(name, worst.knots[0], reason, every)


def _excess(breach: Breach) -> float:
    return breach.value / breach.allowed if breach.allowed else math.inf


def _breaches(board: Board, limits: ClassLimits) -> Iterator[Breach]:
    """Each limit of one class that the board breaks."""
    yield from _broken(limits.name, limits, "", _ratio_readings(board, limits))
    yield from _broken(limits.name, limits, "", _knot_readings(board, board.knots, limits))
    for kind, own in limits.knots.items():
        if own.ignore_below_mm is None:
            own = own.model_copy(update={"ignore_below_mm": limits.ignore_below_mm})
        yield from _broken(
            limits.name, own, kind, _knot_readings(board, _of_kind(board, kind), own)
        )
    for kind in limits.forbidden:
        if len(found := _of_kind(board, kind)):
            knots = _largest_first(found, found.major_mm)
            text = f"it is {found.label[0]}"
            yield Breach(limits.name, "forbidden", len(knots), 0, knots, text)


def _of_kind(board: Board, kind: str) -> Ellipses:
    if kind.lower() not in map(str.lower, board.knot_classes):
        known = ", ".join(board.knot_classes) or "none"
        raise OvalisError(f"'{kind}' is no knot class; the classes are: {known}")
    return board.knots[np.char.lower(board.knots.label) == kind.lower()]


def _broken(
    board_class: str, limits: KnotLimits, kind: str, readings: Iterator[_Reading]
) -> Iterator[Breach]:
    for key, what, value, unit, knots in readings:
        if (allowed := getattr(limits, key)) is not None and value > allowed:
            text = f"{what} {_told_apart(value, allowed, unit)}{unit} is above {allowed:g}"
            if kind:
                key, text = f"knots.{kind}.{key}", f"{text} for {kind} knots"
            yield Breach(board_class, key, value, allowed, knots, text)


def _told_apart(value: float, allowed: float, unit: str) -> str:
    """A value with enough decimals to be seen to exceed its limit."""
    decimals = 0 if isinstance(value, int) else 1 if unit else 2
    while round(value, decimals) <= allowed and decimals < _MOST_DECIMALS:
        decimals += 1
    return f"{value:.{decimals}f}"


def _ratio_readings(board: Board, limits: ClassLimits) -> Iterator[_Reading]:
    for key, what, ratio in (
        ("max_knot_area_ratio", "knot area ratio", board.area_ratio),
        ("max_margin_knot_area_ratio", "margin knot area ratio", board.margin_ratio),
    ):
        if getattr(limits, key) is not None:
            if ratio is None or len(board.face_numbers) < 4:
                raise OvalisError(f"A limit on the {what} needs all four faces")
            yield _Reading(key, what, ratio.highest, "", tuple(ratio.worst_knots))


def _knot_readings(board: Board, knots: Ellipses, limits: KnotLimits) -> Iterator[_Reading]:
    if limits.max_share_of_thickness is not None and not {1, 3} & set(board.face_numbers):
        raise OvalisError("A limit on the share of the thickness needs a narrow face")
    knots = knots[knots.major_mm >= (limits.ignore_below_mm or 0)]
    if not len(knots):
        return
    widths, is_narrow = knots.width_across_mm, knots.face % 2
    shares = widths / np.take(board.widths_mm, np.searchsorted(board.face_numbers, knots.face))
    for key, what, values, unit in (
        ("max_diameter_mm", "diameter", knots.major_mm, " mm"),
        ("max_width_across_mm", "width across", widths, " mm"),
        ("max_edge_knot_width_mm", "width at an edge", widths * knots.touches_edge, " mm"),
        ("max_share_of_width", "share of the width", shares * (1 - is_narrow), ""),
        ("max_share_of_thickness", "share of the thickness", shares * is_narrow, ""),
    ):
        yield _Reading(key, what, float(values.max()), unit, (int(knots.knot[values.argmax()]),))

    ahead = knots.along_mm - knots.along_mm[:, None]
    clusters = (ahead >= 0) & (ahead <= WINDOW_MM) & (knots.face == knots.face[:, None])
    for key, what, values, unit in (
        ("max_cluster_width_mm", "cluster width", widths, " mm"),
        ("max_cluster_share", "cluster's share of its face", shares, ""),
    ):
        rows = clusters[(clusters @ values).argmax()]
        total = float(values[rows].sum())
        yield _Reading(key, what, total, unit, _largest_first(knots[rows], values[rows]))

    metres = (ahead >= 0) & (ahead <= _METRE_MM)
    crowded = max((_largest_first(knots[rows], knots.major_mm[rows]) for rows in metres), key=len)
    yield _Reading("max_knots_per_metre", "count in the worst metre", len(crowded), "", crowded)


def _largest_first(knots: Ellipses, sizes: Array) -> tuple[int, ...]:
    """The distinct knot numbers of these rows."""
    return tuple(dict.fromkeys(knots.knot[np.argsort(-sizes, kind="stable")].tolist()))
