"""The mean, the spread and the process capability of each hole over a batch."""

import csv
import math
import os
from dataclasses import dataclass
from pathlib import Path
from typing import NamedTuple

from ovalis.csv_text import FORMULA
from ovalis.errors import OvalisError

_COLUMNS = {"hole", "nominal", "tolerance", "deviation", "verdict"}


class Capability(NamedTuple):
    """One named hole over a batch. Lengths are in the spec's unit; None where too few were measured."""

    hole: str
    nominal: float
    tolerance: float
    measured: int
    failed: int
    """The numbers of parts on which it was measured, and on which it failed for any reason."""
    mean: float | None
    sd: float | None
    """The sample standard deviation of its diameter."""
    least: float | None
    greatest: float | None
    cpk: float | None
    """The distance from the mean to the nearer limit, over three `sd`."""


@dataclass
class _Tally:
    """Sums of one hole's deviations, which are small enough to square without losing digits."""

    nominal: float
    tolerance: float
    count: int = 0
    failed: int = 0
    total: float = 0.0
    squares: float = 0.0
    least: float = math.inf
    greatest: float = -math.inf

    def add(self, deviation: float) -> None:
        self.count += 1
        self.total += deviation
        self.squares += deviation * deviation
        self.least, self.greatest = min(self.least, deviation), max(self.greatest, deviation)

    def result(self, hole: str) -> Capability:
        mean = least = greatest = sd = cpk = None
        if self.count:
            offsets = self.total / self.count, self.least, self.greatest
            mean, least, greatest = (round(self.nominal + own, 5) for own in offsets)
        if self.count > 1:
            spread = math.sqrt(max(self.squares - self.total**2 / self.count, 0) / (self.count - 1))
            sd = round(spread, 5)
            room = self.tolerance - abs(self.total / self.count)
            cpk = round(room / (3 * spread), 2) if sd else None
        counts = self.count, self.failed
        return Capability(
            hole, self.nominal, self.tolerance, *counts, mean, sd, least, greatest, cpk
        )


def capabilities(path: str | os.PathLike[str]) -> list[Capability]:
    """Sum up the file that `ovalis inspect --csv` wrote.

    Args:
        path: that file, of any length.

    Returns:
        An entry for each hole of the spec, in its order.

    Example:
        >>> import tempfile
        >>> rows = "hole,nominal,tolerance,deviation,verdict\\nA,6,0.1,0.01,PASS\\nA,6,0.1,0.03,PASS\\n"
        >>> with tempfile.TemporaryDirectory() as folder:
        ...     _ = Path(folder, "holes.csv").write_text(rows)
        ...     [(hole.mean, hole.cpk) for hole in capabilities(Path(folder, "holes.csv"))]
        [(6.02, 1.89)]
    """
    tallies: dict[str, _Tally] = {}
    with Path(path).open(encoding="utf-8-sig", newline="") as file:
        rows = csv.DictReader(file)
        if not set(rows.fieldnames or ()) >= _COLUMNS:
            raise OvalisError(f"{path} is not a table of holes from `ovalis inspect --csv`")
        for row in filter(lambda row: row["nominal"], rows):
            name = row["hole"].removeprefix("'") if FORMULA.match(row["hole"]) else row["hole"]
            if name not in tallies:
                tallies[name] = _Tally(float(row["nominal"]), float(row["tolerance"]))
            tallies[name].failed += row["verdict"] != "PASS"
            if row["deviation"] and "unmeasured" not in row.get("faults", ""):
                tallies[name].add(float(row["deviation"]))
    return [tally.result(name) for name, tally in tallies.items()]
