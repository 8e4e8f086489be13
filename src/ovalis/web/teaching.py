"""Teaching a model the folder's reviewed images."""

import itertools
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Annotated

from pydantic import Field

from ovalis.errors import OvalisError
from ovalis.gauging.summary import counted
from ovalis.io.sets import NoLabelsError, read_set
from ovalis.web.commands import model_word, train_command
from ovalis.web.jobs import Job
from ovalis.web.schemas import Asked
from ovalis.web.station import TAUGHT_FOLDER, Station

_MOST_MINUTES = 24 * 60


class Course(Asked):
    """Which model to start from, and for how long to train it."""

    model: str | None = None
    minutes: Annotated[float, Field(gt=0, le=_MOST_MINUTES)] = 3
    steps: Annotated[int, Field(gt=0)] | None = None
    """Ends the training sooner."""


def teach(station: Station, course: Course, job: Job) -> None:
    """Train, offer the new model, and leave its name and its scores in the job's result."""
    from ovalis.training.teach import train  # it says what to install if the extra is missing

    workspace, start = station.workspace, model_word(station, course.model)
    home = workspace.own(TAUGHT_FOLDER)
    names = (f"taught-{number}" for number in itertools.count(1))
    out = next(home / n for n in names if n not in station.models and not (home / n).exists())
    length = ["--minutes", f"{course.minutes:g}", *(["--steps", course.steps] * bool(course.steps))]
    job.command = train_command(workspace.folder, start, length, out)
    _check_reviewed_images(station)
    job.advance(0, "Scoring the model as it is")
    with TemporaryDirectory(dir=workspace.private("")) as scratch:
        outcome = train(
            workspace.folder,
            Path(scratch, out.name),
            start=start,
            minutes=course.minutes,
            steps=course.steps,
            command=train_command(
                Path(workspace.folder.name), Path(start).name, length, Path(out.name)
            ),
            on_step=lambda now: job.advance(now.share_done, f"Step {now.step}"),
        )
        job.advance(1, f"Scored on {counted(outcome.held_back, 'held-back image')}")
        home.mkdir(exist_ok=True)
        Path(scratch, out.name).rename(out)
    station.add_model(out)
    job.result = {
        "model": out.name,
        "before": outcome.before,
        "after": outcome.card.scores,
        "worse": outcome.got_worse,
    }


def _check_reviewed_images(station: Station) -> None:
    """Make sure that training reads what the page shows as reviewed, and nothing from outside."""
    station.labels.spell_out()
    try:
        if not any(station.labels.state("")["states"].values()):
            raise NoLabelsError
        images = read_set(station.workspace.folder)
    except NoLabelsError:
        raise OvalisError("Mark two or more images as reviewed first.") from None
    for image in images:
        if not station.workspace.holds(image.path):
            raise OvalisError(f"{image.name} is a link to somewhere outside the folder")
