"""What the runner needs of a task. The same code runs in a thread, a process or a cluster."""

from collections.abc import Callable, Mapping
from dataclasses import dataclass, field
from typing import Any, Protocol, TypeVar

from ovalis.api import Detector
from ovalis.batch.model import Model
from ovalis.batch.streams import Stream
from ovalis.io.feeds import Unit

AnyUnit = TypeVar("AnyUnit", bound=Unit, contravariant=True)


@dataclass(frozen=True)
class Outcome:
    """What a task made of one unit."""

    lines: list[str] = field(default_factory=list)
    """The result in words, as the command prints it."""
    entries: dict[str, Any] = field(default_factory=dict)
    """The unit's share of each result file, by the stream's name."""
    counts: dict[str, int] = field(default_factory=dict)
    """Numbers that are summed over the run, such as that of objects."""
    error: str = ""
    """Why the unit could not be processed; empty if it was."""
    dropped: bool = False
    """Whether the error is that a live frame came faster than the work."""


OnOutcome = Callable[[Outcome, int, int], None]
"""Called in order with each outcome, the number of units done and the number expected, which is
0 for live input."""


class Task(Protocol[AnyUnit]):
    """What is done to each unit, and where the results go. It must pickle."""

    @property
    def model(self) -> Model:
        """The model, which each worker loads once."""

    def settings(self) -> Mapping[str, object]:
        """All else that decides the results, by name. A run resumes only with the same values."""

    def streams(self, detector: Detector) -> Mapping[str, Stream]:
        """The result files by name. Called before any is opened, so a bad setting costs none."""

    def process(self, unit: AnyUnit, detector: Detector) -> Outcome:
        """Do the work. An `OvalisError` fails this unit alone; any other error ends the run."""

    def failure(self, unit: AnyUnit, error: str) -> Outcome:
        """The outcome of a unit that could not be processed."""
