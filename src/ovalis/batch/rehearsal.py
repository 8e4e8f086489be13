"""Getting ready for a camera, which does not wait."""

from contextlib import suppress

from ovalis.batch.task import Task
from ovalis.errors import OvalisError
from ovalis.io.frames import Frame, FrameFeed


def rehearse(task: Task[Frame], frames: FrameFeed) -> None:
    """Do a task that writes nothing on a camera's sample, so that compiling drops no frame."""
    if sample := frames.sample():
        with suppress(OvalisError):  # the run reports it for each frame
            task.process(sample, task.model.load(1))
