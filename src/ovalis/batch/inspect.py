"""The task of `ovalis inspect`: pass or fail the part in each frame."""

import itertools
import json
import os
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from ovalis.api import Detector
from ovalis.batch.journal import Journal, journal_beside
from ovalis.batch.model import Model
from ovalis.batch.run import run_task
from ovalis.batch.streams import JsonList, OptionalPath, Stream, absolute, check_result_files
from ovalis.batch.task import OnOutcome, Outcome
from ovalis.gauging.millimetres import Scale
from ovalis.inspection.spec import Spec
from ovalis.inspection.verdict import inspect, spec_scale
from ovalis.io.frames import Frame, Frames
from ovalis.io.images import write_image
from ovalis.io.results import to_records


def inspect_files(
    paths: Sequence[str | os.PathLike[str]],
    spec: Spec | str | os.PathLike[str],
    model: str | os.PathLike[str] = "round",
    *,
    scale: Scale | None = None,
    json: OptionalPath = None,
    draw: OptionalPath = None,
    jobs: int | None = None,
    resume: bool = False,
    cluster: str | None = None,
    on_outcome: OnOutcome | None = None,
) -> Journal:
    """Pass or fail the part in every frame of some files and folders, as `ovalis inspect` does.

    Args:
        paths: image files, and folders that are searched at every depth.
        spec: what a good part looks like, or the path of its TOML file.
        model: a shipped model's name, or a model folder.
        scale: millimetres per pixel, or a `Calibration`; by default the spec's own.
        json: a file for each part's verdict, faults and holes.
        draw: a folder for overlays.
        jobs: the number of cores to use; by default all.
        resume: whether to go on with a stopped run that had the same outputs, spec and scale.
        cluster: the address of a Dask scheduler.
        on_outcome: called with each outcome, the number of frames done and the number expected.

    Returns:
        The run's totals: `done` frames, of which `counts["passed"]` passed, `counts["failed"]`
        failed and `failures` could not be inspected.

    Example:
        >>> import tempfile, numpy as np
        >>> spec = Spec(unit="px", holes=[{"diameter": 40, "tolerance": 1, "count": 1}])
        >>> with tempfile.TemporaryDirectory() as folder:
        ...     write_image(f"{folder}/blank.png", np.full((120, 160), 200, np.uint8))
        ...     inspect_files([folder], spec).counts
        {'passed': 0, 'failed': 1}
    """
    frames = Frames(paths)
    json, draw = absolute(json), absolute(draw)
    settings_files = []
    if not isinstance(spec, Spec):
        settings_files.append(Path(spec))
        spec = Spec.load(spec)
    if spec.calibration:
        settings_files.append(Path(spec.calibration))
    task = InspectTask(frames.root, Model.find(model), spec, spec_scale(spec, scale), json, draw)
    inputs = itertools.chain(settings_files, frames.paths(), [task.model.card_path])
    check_result_files([json], inputs, resume)
    journal = journal_beside(json, draw and draw / "overlays")
    return run_task(
        task, frames, journal, jobs=jobs, resume=resume, cluster=cluster, on_outcome=on_outcome
    )


@dataclass(frozen=True)
class InspectTask:
    """A `Task` for frames that each show one part."""

    root: Path
    """The folder that the frames' names are relative to."""
    model: Model
    spec: Spec
    scale: Scale | None
    json: Path | None
    draw: Path | None

    def settings(self) -> Mapping[str, object]:
        """The folders, the spec and the scale."""
        return {"folder": self.root, "draw": self.draw, "spec": self.spec, "scale": self.scale}

    def streams(self, detector: Detector) -> Mapping[str, Stream]:
        """The JSON file, if it was asked for."""
        return {"json": JsonList(self.json, "parts")} if self.json else {}

    def process(self, unit: Frame, detector: Detector) -> Outcome:
        """Inspect one part, and save its overlay."""
        pixels = unit.read()
        verdict = inspect(pixels, self.spec, detector, self.scale)
        if self.draw:
            write_image(unit.overlay_path(self.draw), verdict.overlay(pixels))
        lines = [f"{unit.name}: {'PASS' if verdict.passed else 'FAIL'}"]
        lines += [f"  {fault.message}" for fault in verdict.faults]
        entries = self._entries(
            unit,
            passed=verdict.passed,
            faults=[fault._asdict() for fault in verdict.faults],
            ellipses=to_records(verdict.holes),
        )
        counts = {"passed": int(verdict.passed), "failed": int(not verdict.passed)}
        return Outcome(lines, entries, counts)

    def failure(self, unit: Frame, error: str) -> Outcome:
        """A part that could not be inspected is listed, and has not passed."""
        entries = self._entries(unit, passed=False, error=error)
        return Outcome([f"{unit.name}: ERROR"], entries, {"passed": 0, "failed": 0}, error)

    def _entries(self, frame: Frame, **record: Any) -> dict[str, str]:
        return {"json": json.dumps({"image": frame.name, **record})} if self.json else {}
