"""Where a run's units of work come from, and how it finds its place among them again."""

import hashlib
import itertools
import os
import threading
from abc import ABC, abstractmethod
from collections.abc import Generator, Iterable
from operator import length_hint
from typing import Generic, Protocol, TypeVar

from ovalis.errors import OvalisError
from ovalis.io.files import Strict

IDLE_SECONDS = 0.005
"""How long to wait before asking a live feed again. It adds to the delay of a result."""


class Unit(Protocol):
    """One piece of work, such as a frame or a board. It must pickle."""

    @property
    def name(self) -> str:
        """Its name in results and in the journal."""

    @property
    def place(self) -> str:
        """Where it is stored, for messages."""


FedUnit = TypeVar("FedUnit", bound=Unit)


class Bookmark(Strict):
    """The last unit that is done."""

    files: int
    """The number of files or boards up to and with its own."""
    page: int = 0
    """Its number in a stack, in a video or from a camera; 0 if it is a whole file."""
    digest: str = ""
    """Tells these files from others."""


class Feed(ABC, Generic[FedUnit]):
    """The units of one run, in order."""

    live: str | None = None
    """The kind of input, if units arrive by themselves until the run is stopped."""
    waiting = 0
    """After a live feed has ended: the files that had arrived and were not given."""

    @abstractmethod
    def units(self, stop: threading.Event) -> Generator[FedUnit | None, None, None]:
        """Each unit. A live feed gives None while it has none, and ends soon after `stop`."""

    @abstractmethod
    def bookmark(self, unit: FedUnit) -> Bookmark:
        """The place after a unit. Called once for each, in order."""

    @abstractmethod
    def go_on_from(self, bookmark: Bookmark) -> None:
        """Make `units` begin after this place, or raise if it is not of these units."""

    def expected(self) -> int:
        """The best estimate so far of how many `units` gives in all; 0 for a live feed."""
        return 0

    def goes_alone(self, unit: FedUnit) -> bool:
        """Whether a unit is too large or too urgent to wait for the next ones."""
        return False


class NameTrail:
    """A running digest of the names that a run has reached."""

    def __init__(self) -> None:
        self.count = 0
        self._digest = hashlib.sha256()

    def add(self, names: Iterable[str]) -> None:
        """Count these as reached."""
        for name in names:
            self.count += 1
            self._digest.update(os.fsencode(name) + b"\0")

    def bookmark(self, page: int = 0) -> Bookmark:
        """The place at the last name."""
        return Bookmark(files=self.count, page=page, digest=self._digest.hexdigest())

    def retrace(self, names: Iterable[str], bookmark: Bookmark) -> None:
        """Take names up to the bookmark, and raise unless they are the ones that led to it."""
        self.add(itertools.islice(names, bookmark.files))
        if self.bookmark(bookmark.page) != bookmark:
            raise OvalisError("Cannot resume: files have come or gone among those already done")


class Listed(Feed[FedUnit]):
    """Any iterable of units."""

    def __init__(self, units: Iterable[FedUnit]) -> None:
        self._expected = length_hint(units)
        self._rest = iter(units)
        self._trail = NameTrail()

    def units(self, stop: threading.Event) -> Generator[FedUnit, None, None]:
        """Those that are left."""
        yield from self._rest

    def bookmark(self, unit: FedUnit) -> Bookmark:
        """The place after a unit."""
        self._trail.add([unit.name])
        return self._trail.bookmark()

    def go_on_from(self, bookmark: Bookmark) -> None:
        """Pass over those that are done."""
        self._trail.retrace((unit.name for unit in self._rest), bookmark)
        self._expected -= bookmark.files

    def expected(self) -> int:
        """From the iterable's length or length hint."""
        return self._expected
