"""The task of `ovalis inspect`: pass or fail the parts in each frame."""

import itertools
import json
import os
import threading
from collections.abc import Mapping, Sequence
from contextlib import ExitStack
from dataclasses import dataclass, replace
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Any

from ovalis.api import Detector
from ovalis.batch.journal import Journal, journal_beside
from ovalis.batch.model import Model
from ovalis.batch.rehearsal import rehearse
from ovalis.batch.run import run_task
from ovalis.batch.streams import CsvTable, JsonList, OptionalPath, Stream, absolute
from ovalis.batch.task import OnOutcome, Outcome
from ovalis.csv_text import format_rows
from ovalis.errors import OvalisError
from ovalis.gauging.millimetres import Scale
from ovalis.inspection.capability import Capability, capabilities
from ovalis.inspection.master import with_master
from ovalis.inspection.results import HoleResult, Part
from ovalis.inspection.spec import Spec
from ovalis.inspection.verdict import inspect, spec_scale
from ovalis.io.files import protect_inputs, write_text
from ovalis.io.frames import Frame
from ovalis.io.images import write_image
from ovalis.io.inputs import open_frames
from ovalis.io.overwriting import ResultFile

_SUMMARY_COLUMNS = (
    "image",
    "part",
    "verdict",
    "holes",
    "failed_holes",
    "flipped",
    "faults",
    "error",
)


def inspect_files(
    paths: Sequence[str | os.PathLike[str]],
    spec: Spec | str | os.PathLike[str],
    model: str | os.PathLike[str] = "round",
    *,
    scale: Scale | None = None,
    master: OptionalPath = None,
    csv: OptionalPath = None,
    json: OptionalPath = None,
    summary: OptionalPath = None,
    stats: OptionalPath = None,
    draw: OptionalPath = None,
    watch: bool = False,
    jobs: int | None = None,
    resume: bool = False,
    overwrite: bool = False,
    cluster: str | None = None,
    on_outcome: OnOutcome | None = None,
    stop: threading.Event | None = None,
) -> Journal:
    """Pass or fail the parts in every frame of some files and folders, as `ovalis inspect` does.

    Args:
        paths: image and video files, and folders that are searched at every depth; or one camera,
            as in "camera:0".
        spec: what a good part looks like, or the path of its TOML file.
        model: a shipped model's name, or a model folder.
        scale: millimetres per pixel, or a `Calibration`; by default the spec's own.
        master: an image of a master part, which is measured first as `with_master` does.
        csv: a file for a row for each hole of the spec on each part, missing ones too.
        json: a file for each frame's verdict, faults and holes.
        summary: a CSV file for a row for each part, and for each frame that could not be read.
        stats: a CSV file for each hole's mean, spread and Cpk over the run.
        draw: a folder for overlays.
        watch: whether to go on taking the folders' files as they arrive, until `stop`.
        jobs: the number of cores to use; by default all.
        resume: whether to go on with a stopped run that had the same outputs, spec and scale.
        overwrite: whether to replace files that are not finished results of this function.
        cluster: the address of a Dask scheduler.
        on_outcome: called with each outcome, the number of frames done and the number expected.
        stop: an event that ends the run with whole outputs, from another thread or `on_outcome`.

    Returns:
        The run's totals: `done` frames, of which `counts["passed"]` passed, `counts["failed"]`
        failed and `failures` could not be inspected, `dropped` of them because they came too fast.

    Example:
        >>> import tempfile, numpy as np
        >>> spec = Spec(unit="px", holes=[{"diameter": 40, "tolerance": 1, "count": 1}])
        >>> with tempfile.TemporaryDirectory() as folder:
        ...     write_image(f"{folder}/blank.png", np.full((120, 160), 200, np.uint8))
        ...     inspect_files([folder], spec).counts
        {'passed': 0, 'failed': 1}
    """
    csv, json, summary, stats, draw = map(absolute, (csv, json, summary, stats, draw))
    journal_path = journal_beside(csv, json, summary, draw and draw / "overlays")
    frames = open_frames(paths, watch, journal_path)
    settings_files = [Path(master)] if master else []
    if not isinstance(spec, Spec):
        settings_files.append(Path(spec))
        spec = Spec.load(spec)
    if spec.calibration:
        settings_files.append(Path(spec.calibration))
    chosen, scale = Model.find(model), spec_scale(spec, scale)
    inputs = itertools.chain(settings_files, frames.paths(), [chosen.card_path])
    protect_inputs([csv, json, summary, stats], inputs)
    if stats and (resume or frames.live) and not csv:
        raise OvalisError(
            "--stats can go on after a restart or --resume only if the run has --csv too"
        )
    if master:
        spec = with_master(spec, master, chosen.load(1), scale)

    with ExitStack() as stack:
        stats_file = stats and ResultFile(stats, "inspect stats", ".csv")
        if stats_file:
            stats_file.check(overwrite)
            csv = csv or Path(stack.enter_context(TemporaryDirectory()), "holes.csv")
        task = InspectTask(
            frames.root, chosen, spec, scale, csv, json, summary, draw, frames.clocks
        )
        rehearse(replace(task, draw=None), frames)
        journal = run_task(
            task,
            frames,
            journal_path,
            jobs=jobs,
            resume=resume,
            overwrite=overwrite,
            cluster=cluster,
            on_outcome=on_outcome,
            stop=stop,
        )
        if stats_file and csv and journal.lengths:
            write_text(stats_file.path, format_rows([Capability._fields, *capabilities(csv)]))
            stats_file.mark_finished()
    return journal


@dataclass(frozen=True)
class InspectTask:
    """A `Task` for frames that show parts."""

    root: Path
    """The folder that the frames' names are relative to."""
    model: Model
    spec: Spec
    scale: Scale | None
    csv: Path | None
    json: Path | None
    summary: Path | None
    draw: Path | None
    clocks: tuple[str, ...] = ()
    """The times that the summary and the JSON give for each frame."""

    def settings(self) -> Mapping[str, object]:
        """The folders, the spec and the scale."""
        return {"folder": self.root, "draw": self.draw, "spec": self.spec, "scale": self.scale}

    def streams(self, detector: Detector) -> Mapping[str, Stream]:
        """The result files that were asked for."""
        streams: dict[str, Stream] = {}
        if self.csv:
            streams["csv"] = CsvTable(self.csv, ["image", "part", *HoleResult._fields, "unit"])
        if self.json:
            streams["json"] = JsonList(self.json, "parts")
        if self.summary:
            streams["summary"] = CsvTable(self.summary, [*_SUMMARY_COLUMNS, *self.clocks])
        return streams

    def process(self, unit: Frame, detector: Detector) -> Outcome:
        """Inspect one frame, and save its overlay."""
        pixels = unit.read()
        verdict = inspect(pixels, self.spec, detector, self.scale, gamma=unit.gamma())
        if self.draw:
            write_image(unit.overlay_path(self.draw), verdict.overlay(pixels))
        lines = [f"{unit.name}: {_word(verdict.passed)}"]
        for part in verdict.parts:
            if len(verdict.parts) > 1:
                lines.append(f"  part {part.number}: {_word(part.passed)}")
            lines += [f"  {fault.message}" for fault in part.faults]
        entries, clocks = {}, unit.clock_cells(self.clocks)
        if self.csv:
            entries["csv"] = format_rows(
                [unit.name, part.number, *hole, self.spec.unit]
                for part in verdict.parts
                for hole in part.holes
            )
        if self.json:
            entries["json"] = json.dumps({"image": unit.name, **verdict.to_record(), **clocks})
        if self.summary:
            entries["summary"] = format_rows(
                [*_summary_row(unit, part), *clocks.values()] for part in verdict.parts
            )
        counts = {"passed": int(verdict.passed), "failed": int(not verdict.passed)}
        return Outcome(lines, entries, counts)

    def failure(self, unit: Frame, error: str) -> Outcome:
        """A frame that could not be inspected is listed, and has not passed."""
        entries: dict[str, Any] = {}
        cells = {"error": error, **unit.clock_cells(self.clocks)}
        if self.json:
            entries["json"] = json.dumps({"image": unit.name, "passed": False, **cells})
        if self.summary:
            entries["summary"] = {"image": unit.name, "verdict": "ERROR", **cells}
        return Outcome([f"{unit.name}: ERROR"], entries, {"passed": 0, "failed": 0}, error)


def _word(passed: bool) -> str:
    return "PASS" if passed else "FAIL"


def _summary_row(frame: Frame, part: Part) -> list[object]:
    failed = sum(hole.verdict != "PASS" for hole in part.holes)
    faults = "; ".join(fault.message for fault in part.faults)
    counts = len(part.holes), failed
    return [frame.name, part.number, _word(part.passed), *counts, part.flipped, faults, None]
