"""The task of `ovalis detect`: find the outlines in each frame."""

import itertools
import json
import os
import threading
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any

import numpy as np

from ovalis.api import Detector
from ovalis.batch.journal import Journal, journal_beside
from ovalis.batch.model import Model
from ovalis.batch.options import options_for, prepare_options
from ovalis.batch.rehearsal import rehearse
from ovalis.batch.run import run_task
from ovalis.batch.streams import (
    CsvTable,
    JsonList,
    OptionalPath,
    Stream,
    absolute,
)
from ovalis.batch.summary import summary_cells
from ovalis.batch.task import OnOutcome, Outcome
from ovalis.gauging.calibration import Calibration
from ovalis.gauging.summary import describe, overlay
from ovalis.geometry import Ellipses
from ovalis.geometry.text import csv_rows
from ovalis.io.files import protect_inputs
from ovalis.io.frames import Frame
from ovalis.io.images import write_image
from ovalis.io.inputs import open_frames
from ovalis.io.results import image_record


def detect_files(
    paths: Sequence[str | os.PathLike[str]],
    model: str | os.PathLike[str] = "round",
    *,
    csv: OptionalPath = None,
    json: OptionalPath = None,
    summary: OptionalPath = None,
    draw: OptionalPath = None,
    watch: bool = False,
    jobs: int | None = None,
    resume: bool = False,
    overwrite: bool = False,
    cluster: str | None = None,
    on_outcome: OnOutcome | None = None,
    stop: threading.Event | None = None,
    **options: Any,
) -> Journal:
    """Find the outlines in every frame of some files and folders, as `ovalis detect` does.

    Args:
        paths: image and video files, and folders that are searched at every depth; or one camera,
            as in "camera:0".
        model: a shipped model's name, or a model folder.
        csv: a file for a row for each outline.
        json: a file for an entry for each image.
        summary: a CSV file for a row for each image, empty and unreadable ones too.
        draw: a folder for overlays.
        watch: whether to go on taking the folders' files as they arrive, until `stop`.
        jobs: the number of cores to use; by default all.
        resume: whether to go on with a stopped run that had the same outputs and options.
        overwrite: whether to replace files that are not finished results of this function.
        cluster: the address of a Dask scheduler.
        on_outcome: called with each outcome, the number of frames done and the number expected.
        stop: an event that ends the run with whole outputs, from another thread or `on_outcome`.
        **options: those of `Detector.__call__`, such as `diameter` in pixels. They must pickle.
            Points or outlines given as `like` lie in the first frame, and serve all.

    Returns:
        The run's totals: `done` frames, of which `failures` could not be processed, and
        `counts["objects"]` unless all failed. `dropped` of the failures came too fast.

    Example:
        >>> import tempfile, cv2
        >>> plate = cv2.circle(np.full((120, 160), 200, np.uint8), (70, 60), 20, 30, -1)
        >>> with tempfile.TemporaryDirectory() as folder:
        ...     write_image(f"{folder}/plate.png", plate)
        ...     run = detect_files([folder], csv=f"{folder}/holes.csv", diameter=(30, 50))
        >>> run.done, run.counts["objects"]
        (1, 1)
    """
    csv, json, summary, draw = map(absolute, (csv, json, summary, draw))
    journal = journal_beside(csv, json, summary, draw and draw / "overlays")
    frames, chosen = open_frames(paths, watch, journal), Model.find(model)
    options = prepare_options(options, frames, chosen)
    task = DetectTask(frames.root, chosen, options, csv, json, summary, draw, frames.clocks)
    inputs = itertools.chain(frames.paths(), [task.model.card_path])
    protect_inputs([csv, json, summary], inputs)
    rehearse(replace(task, draw=None), frames)
    return run_task(
        task,
        frames,
        journal,
        jobs=jobs,
        resume=resume,
        overwrite=overwrite,
        cluster=cluster,
        on_outcome=on_outcome,
        stop=stop,
    )


@dataclass(frozen=True)
class DetectTask:
    """A `Task` for frames."""

    root: Path
    """The folder that the frames' names are relative to."""
    model: Model
    options: Mapping[str, Any]
    """Keyword arguments of `Detector.__call__`."""
    csv: Path | None
    json: Path | None
    summary: Path | None
    draw: Path | None
    clocks: tuple[str, ...] = ()
    """The times that the summary and the JSON give for each frame."""

    def settings(self) -> Mapping[str, object]:
        """The folders and every detection option."""
        return {"folder": self.root, "draw": self.draw, **self.options}

    def streams(self, detector: Detector) -> Mapping[str, Stream]:
        """The files that were asked for, with the columns that the model and options give."""
        empty = self._empty_result(detector)
        streams: dict[str, Stream] = {}
        if self.csv:
            streams["csv"] = CsvTable(self.csv, ["image", *empty.to_dict()])
        if self.json:
            streams["json"] = JsonList(self.json, "images")
        if self.summary:
            columns = ["image", *self._summary_cells(empty, detector), "error", *self.clocks]
            streams["summary"] = CsvTable(self.summary, columns)
        return streams

    def process(self, unit: Frame, detector: Detector) -> Outcome:
        """Detect in one frame, and save its overlay."""
        pixels, classes = unit.read(), detector.card.classes
        found = detector(pixels, **{"gamma": unit.gamma(), **options_for(unit, self.options)})
        entries: dict[str, Any] = {}
        clocks = unit.clock_cells(self.clocks)
        if self.csv:
            entries["csv"] = csv_rows(unit.name, found.to_dict())
        if self.json:
            entries["json"] = json.dumps(image_record(unit.name, pixels.shape, found) | clocks)
        if self.summary:
            entries["summary"] = {
                "image": unit.name,
                **self._summary_cells(found, detector),
                **clocks,
            }
        if self.draw:
            write_image(unit.overlay_path(self.draw), overlay(pixels, found, classes))
        line = f"{unit.name}: {describe(found, classes, self._regions)}"
        return Outcome([line], entries, {"objects": found.count})

    def failure(self, unit: Frame, error: str) -> Outcome:
        """Only the summary has a row for a frame that failed."""
        row = {"image": unit.name, "error": error, **unit.clock_cells(self.clocks)}
        return Outcome(entries={"summary": row} if self.summary else {}, error=error)

    @property
    def _regions(self) -> int:
        return len(self.options.get("region") or ())

    def _summary_cells(self, found: Ellipses, detector: Detector) -> dict[str, object]:
        return summary_cells(found, detector.card.classes, self._regions)

    def _empty_result(self, detector: Detector) -> Ellipses:
        """The result for a blank pixel. It has the run's columns, and checks every option."""
        options = dict(self.options)
        # These two fit only images of their own size.
        if isinstance(options.get("scale"), Calibration):
            options["scale"] = 1.0
        if self._regions:
            options["region"] = (0, 0, 1, 1)
        return detector(np.zeros((1, 1), np.uint8), **options)
