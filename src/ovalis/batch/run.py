"""A whole run over files and folders."""

import os
from collections.abc import Callable, Sequence
from pathlib import Path
from typing import Any

from ovalis.batch.outputs import Journal, Outputs
from ovalis.batch.work import FileResult, Job, model_digest
from ovalis.batch.workers import results_in_order
from ovalis.detectors.card import CARD_FILE, find_model, shipped_models
from ovalis.errors import OvalisError
from ovalis.io.files import protect_inputs
from ovalis.io.folders import IMAGE_SUFFIXES, find_images
from ovalis.parallel import core_count


def detect_files(
    paths: Sequence[str | os.PathLike[str]],
    model: str = "round",
    *,
    csv: Path | None = None,
    json: Path | None = None,
    draw: Path | None = None,
    jobs: int | None = None,
    resume: bool = False,
    cluster: str | None = None,
    on_file: Callable[[FileResult, int, int], None] = lambda result, done, total: None,
    **options: Any,
) -> Journal:
    """What `ovalis detect` does. An unreadable file is counted in `failures` and passed over.

    `options` are those of `Detector.__call__`.
    """
    root, names = find_images(paths)
    csv, json, draw = (path and path.absolute() for path in (csv, json, draw))
    for table in filter(None, (csv, json)):
        if table.suffix.lower() in IMAGE_SUFFIXES:
            raise OvalisError(f"{table} is the name of an image, not of a results file")
        if table.name.lower() == "labels.csv" and table.exists() and not resume:
            raise OvalisError(f"{table} holds labels and will not be overwritten")
    protect_inputs([csv, json], (root / name for name in names))
    protect_inputs([csv, json], [find_model(model) / CARD_FILE])
    cores = jobs or core_count()
    workers = min(cores, len(names))
    model = model if model in shipped_models() else str(find_model(model).absolute())
    job = Job(
        root,
        model,
        model_digest(model),
        options,
        csv,
        json,
        draw,
        1 if cluster else cores // workers,
    )
    with Outputs(job, names, resume) as outputs:
        for result in results_in_order(job, names[outputs.journal.files :], workers, cluster):
            outputs.add(result)
            on_file(result, outputs.journal.files, len(names))
    return outputs.journal
