"""The task of `ovalis board`: measure, grade and report each board."""

import os
import re
import threading
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from ovalis.api import Detector
from ovalis.batch.journal import Journal, journal_beside
from ovalis.batch.model import Model
from ovalis.batch.run import run_task
from ovalis.batch.streams import CsvTable, OptionalPath, Stream, absolute
from ovalis.batch.task import OnOutcome, Outcome
from ovalis.io.boards import BoardScans, find_boards
from ovalis.io.files import protect_inputs
from ovalis.io.overwriting import ResultFile, Signature, json_with_keys
from ovalis.io.tables import format_fields
from ovalis.lumber import GradingRules, Section, grade, read_board, write_report
from ovalis.lumber.findings import SUMMARY_COLUMNS, findings, summary_cells
from ovalis.lumber.report import REPORT_FILES
from ovalis.lumber.scale import StatedScale

_REPORT_SIGNATURES: dict[str, Signature] = {
    "knots.csv": re.compile(r"image,cx,cy,a,b,theta,score,label,(?!.*ignore).*\bface\b").match,
    "board.json": json_with_keys("format_version", "length_assumed", "knot_faces"),
    "report.html": re.compile("<title>Board report: ").search,
}


def measure_boards(
    paths: Sequence[str | os.PathLike[str]],
    model: str | os.PathLike[str] = "knots",
    *,
    limits: OptionalPath = None,
    out: OptionalPath = None,
    summary: OptionalPath = None,
    jobs: int | None = None,
    resume: bool = False,
    overwrite: bool = False,
    cluster: str | None = None,
    on_outcome: OnOutcome | None = None,
    stop: threading.Event | None = None,
    **options: Any,
) -> Journal:
    """Find and measure the knots of one board or a folder of boards, as `ovalis board` does.

    Args:
        paths: the faces of a board or the frames of one face, or one folder with a subfolder for
            each board. A subfolder's images are taken in name order, with numbers by their value.
        model: a shipped model's name, or a model folder.
        limits: a TOML file with the limits for each class of board.
        out: a folder for the report. Each board of a folder gets a subfolder of its own name.
        summary: a CSV file with a row for each board, also one that could not be processed.
        jobs: the number of cores to use; by default all.
        resume: whether to go on with a stopped run over a folder. One board is done again.
        overwrite: whether to replace an unfinished run, or files that are not reports.
        cluster: the address of a Dask scheduler.
        on_outcome: called with each outcome, the number of boards done and the number expected.
        stop: an event that ends the run with whole outputs, from another thread or `on_outcome`.
        **options: those of `ovalis.lumber.read_board`: `size` as width and thickness and
            `length`, in millimetres, `mm_per_px` along and across, and `frames`. They hold
            for every board.

    Returns:
        The run's totals: `done` boards, of which `failures` could not be processed, and
        `counts["knots"]` unless all failed.

    Example:
        >>> import tempfile, numpy as np
        >>> from ovalis.io.images import write_image
        >>> from ovalis.synthetic.lumber import random_board, render_face
        >>> rng = np.random.default_rng(0)
        >>> face, _ = render_face(random_board(rng, length=400), 0, rng)
        >>> with tempfile.TemporaryDirectory() as folder:
        ...     write_image(f"{folder}/board-1/face0.png", face)
        ...     run = measure_boards([folder], size=(140, 38), length=400)
        >>> run.done, run.failures
        (1, 0)
    """
    # Reports name the scans as they were given, but a cluster's workers have folders of their own.
    given = [Path(path).absolute() if cluster else Path(path) for path in paths]
    reports = Path(out) if out else None
    if cluster:
        reports = absolute(reports)
    boards = find_boards(given, reports)
    alone = boards[0].folder is None
    rules = GradingRules.load(limits) if limits else None
    # A slip in a unit is refused once, and not for each board.
    size = options.get("size")
    StatedScale(Section(*size) if size else None, options.get("length"), options.get("mm_per_px"))
    table = absolute(summary)
    protect_inputs([table], [face for board in boards for face in board.faces])
    if reports:
        for board in boards:
            inputs = [*board.faces, Path(limits)] if limits else board.faces
            protect_inputs([table, *(reports / board.name / name for name in REPORT_FILES)], inputs)
            for name, signature in _REPORT_SIGNATURES.items():
                ResultFile(reports / board.name / name, "board", None, signature).check(overwrite)
    task = BoardTask(given[0].absolute(), Model.find(model), options, rules, reports, table)
    journal = None if alone else journal_beside(table or (reports and reports / "reports"))
    return run_task(
        task,
        boards,
        journal,
        jobs=jobs,
        resume=resume and not alone,
        overwrite=overwrite,
        cluster=cluster,
        on_outcome=on_outcome,
        stop=stop,
    )


@dataclass(frozen=True)
class BoardTask:
    """A `Task` for boards."""

    root: Path
    """The folder of boards."""
    model: Model
    options: Mapping[str, Any]
    """Keyword arguments of `read_board`."""
    rules: GradingRules | None
    out: Path | None
    summary: Path | None

    def settings(self) -> Mapping[str, object]:
        """The folder, the limits and the boards' measures."""
        return {
            "folder": self.root,
            "limits": self.rules,
            "out": absolute(self.out),
            **self.options,
        }

    def streams(self, detector: Detector) -> Mapping[str, Stream]:
        """The summary. Each board's report has files of its own."""
        return {"summary": CsvTable(self.summary, SUMMARY_COLUMNS)} if self.summary else {}

    def process(self, unit: BoardScans, detector: Detector) -> Outcome:
        """Measure and grade one board, and save its report."""
        board = read_board(unit.faces, model=detector, **self.options)
        board_grade = grade(board, self.rules) if self.rules else None
        lines = format_fields(findings(board, board_grade))
        if self.out:
            write_report(board, self.out / unit.name, board_grade)
            lines.append(f"Saved {self.out / unit.name / 'report.html'}")
        if unit.name:
            lines = [f"{unit.name}:", *(f"  {line}" for line in lines)]
        return Outcome(
            lines,
            self._entries(unit, summary_cells(board, board_grade)),
            counts={"knots": board.knot_count},
        )

    def failure(self, unit: BoardScans, error: str) -> Outcome:
        """A board that failed has only its error."""
        return Outcome(entries=self._entries(unit, {"error": error}), error=error)

    def _entries(self, unit: BoardScans, cells: Mapping[str, object]) -> dict[str, object]:
        name = unit.name or (self.root if self.root.is_dir() else unit.faces[0]).name
        return {"summary": {"board": name, **cells}} if self.summary else {}
