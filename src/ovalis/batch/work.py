"""What is done to each file. The same code runs in a thread, a process or a cluster's worker."""

import hashlib
import json
import threading
from collections.abc import Sequence
from dataclasses import dataclass, field
from functools import lru_cache
from pathlib import Path
from typing import Any

import cv2
import numpy as np

from ovalis.api import Detector
from ovalis.detectors.card import find_model
from ovalis.errors import OvalisError
from ovalis.gauging.calibration import Calibration
from ovalis.gauging.summary import describe, overlay
from ovalis.geometry import Ellipses
from ovalis.io.folders import OVERLAY_SUFFIX, page_name
from ovalis.io.images import read_pages, write_image
from ovalis.io.results import csv_rows, image_record

_LOADING = threading.Lock()


@dataclass(frozen=True)
class Job:
    root: Path
    """The folder that the files' names are relative to."""
    model: str
    model_digest: str
    options: dict[str, Any]
    """For `Detector.__call__`."""
    csv: Path | None = None
    json: Path | None = None
    draw: Path | None = None
    threads: int = 1

    def detector(self) -> Detector:
        with _LOADING:
            return _load(self.model, self.model_digest, self.threads)

    def empty_result(self) -> Ellipses:
        """It has the run's columns. Making it checks the model and every option."""
        calibrated = isinstance(self.options.get("scale"), Calibration)
        options: dict[str, Any] = self.options | ({"scale": 1.0} if calibrated else {})
        return self.detector()(np.zeros((1, 1), np.uint8), **options)


@dataclass
class FileResult:
    """A file's share of each output. One that fails on any page has only its error."""

    csv: str = ""
    json: list[str] = field(default_factory=list)
    lines: list[str] = field(default_factory=list)
    objects: int = 0
    error: str = ""


def model_digest(model: str) -> str:
    digest = hashlib.sha256()
    for path in sorted(filter(Path.is_file, find_model(model).iterdir())):
        if path.suffix in (".json", ".onnx", ".npz"):
            with path.open("rb") as file:
                digest.update(hashlib.file_digest(file, "sha256").digest())
    return digest.hexdigest()


def process_files(job: Job, names: Sequence[str]) -> list[FileResult]:
    detector, results = job.detector(), []
    for name in names:
        try:
            results.append(_process(job, detector, name))
        except OvalisError as error:
            named = str(job.root / name) in str(error)
            results.append(FileResult(error=str(error) if named else f"{job.root / name}: {error}"))
    return results


def _process(job: Job, detector: Detector, file: str) -> FileResult:
    result, classes = FileResult(), detector.card.classes
    for page, pixels in read_pages(job.root / file):
        name, found = page_name(file, page), detector(pixels, **job.options)
        result.lines.append(f"{name}: {describe(found, classes)}")
        result.objects += found.count
        if job.csv:
            result.csv += csv_rows(name, found)
        if job.json:
            result.json.append(json.dumps(image_record(name, pixels.shape, found)))
        if job.draw:
            write_image(job.draw / (name + OVERLAY_SUFFIX), overlay(pixels, found, classes))
    return result


@lru_cache(maxsize=2)
def _load(model: str, digest: str, threads: int) -> Detector:
    if model_digest(model) != digest:
        raise OvalisError(f"The model '{model}' is not the same on every worker")
    cv2.setNumThreads(threads)
    return Detector(model, threads)
