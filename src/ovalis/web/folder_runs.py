"""Counting and inspecting the whole folder, with the tasks that the commands run."""

from collections.abc import Callable, Sequence
from pathlib import Path
from tempfile import TemporaryDirectory

from ovalis.batch.detect import DetectTask
from ovalis.batch.inspect import InspectTask
from ovalis.batch.model import Model
from ovalis.batch.run import run_task
from ovalis.batch.task import Outcome, Task
from ovalis.errors import OvalisError
from ovalis.gauging.millimetres import Scale
from ovalis.inspection.spec import Spec
from ovalis.io.frames import Frame
from ovalis.web.commands import model_word
from ovalis.web.jobs import Job
from ovalis.web.schemas import Settings
from ovalis.web.station import Station
from ovalis.web.views import examples


def count_folder(station: Station, settings: Settings, job: Job) -> None:
    """Leaves each image's count in the job's result, and the command's two CSV files."""
    folder, frames = station.workspace.folder, station.workspace.frames()
    model = Model.find(model_word(station, settings.model))
    options = settings.filters() | {
        "scale": station.scale(settings.mm_per_px),
        "like": examples(station, settings),
    }
    if settings.like:  # the command has to name the examples' file first
        first = station.workspace.frame(settings.example_image).file
        frames.sort(key=lambda frame: frame.file != first)

    def task(out: Path) -> Task[Frame]:
        csv, summary = out / "outlines.csv", out / "summary.csv"
        return DetectTask(folder, model, options, csv, None, summary, None)

    _run(job, frames, task)


def inspect_folder(
    station: Station, model_name: str | None, spec: Spec, scale: Scale | None, job: Job
) -> None:
    """Leaves each image's verdict in the job's result, and the command's two CSV files."""
    folder, model = station.workspace.folder, Model.find(model_word(station, model_name))

    def task(out: Path) -> Task[Frame]:
        csv, summary = out / "holes.csv", out / "verdicts.csv"
        return InspectTask(folder, model, spec, scale, csv, None, summary, None)

    _run(job, station.workspace.frames(), task)


def _run(job: Job, frames: Sequence[Frame], task_in: Callable[[Path], Task[Frame]]) -> None:
    if not frames:
        raise OvalisError("The folder has no images.")
    images = {}

    def note(outcome: Outcome, done: int, expected: int) -> None:
        images[frames[done - 1].name] = {**outcome.counts, "error": outcome.error}
        job.advance(done / len(frames), f"{done} of {len(frames)} images")

    with TemporaryDirectory() as scratch:
        journal = run_task(task_in(Path(scratch)), frames, None, on_outcome=note)
        job.files = {file.name: file.read_bytes() for file in sorted(Path(scratch).glob("*.csv"))}
    job.result = {"images": images, "unread": journal.failures, **journal.counts}
