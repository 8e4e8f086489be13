"""The record of how far a run has safely come, and with which settings."""

import hashlib
import io
import json
import os
import pickle
from collections.abc import Mapping
from pathlib import Path
from typing import Final, Literal

from ovalis.errors import OvalisError
from ovalis.io.feeds import Bookmark
from ovalis.io.files import Strict, read_json, validate, write_text
from ovalis.limits import MAX_SETTINGS_BYTES

_FORMAT_VERSION: Final = 3
ERRORS_KEPT = 100
_PICKLE_PROTOCOL = 4  # fixed, so that fingerprints do not depend on Python's default


class Journal(Strict):
    """The totals of a run, with those from before it was resumed."""

    model_config = Strict.model_config | {"frozen": False}

    format_version: Literal[3] = _FORMAT_VERSION
    settings: dict[str, str]
    """The fingerprint of each setting."""
    live: bool = False
    """Whether the frames came from a camera or a watched folder."""
    finished: bool = False
    """Whether the run came to its end. For a live run, a stop is the end."""
    done: int = 0
    """The number of frames or boards, failures included."""
    bookmark: Bookmark | None = None
    """The last of them."""
    lengths: dict[str, int] = {}
    """The bytes of each result file that are safely on disk."""
    counts: dict[str, int] = {}
    """The sums of the task's own numbers."""
    failures: int = 0
    """The number of frames or boards that could not be processed."""
    dropped: int = 0
    """How many of the failures are live frames that came faster than the work."""
    waiting: int = 0
    """The number of watched files that had arrived at the stop, and that a restart takes."""
    errors: list[str] = []
    """The messages of the first failures, as `storable` gives them. A live run keeps none."""

    def count(self, counts: Mapping[str, int], error: str, dropped: bool) -> None:
        """Count one more unit as done."""
        self.done += 1
        for name, number in counts.items():
            self.counts[name] = self.counts.get(name, 0) + number
        self.failures += bool(error)
        self.dropped += dropped
        if error and not self.live and len(self.errors) < ERRORS_KEPT:
            self.errors.append(storable(error))

    def save(self, path: Path) -> None:
        """Replace the journal on disk in one step."""
        write_text(path, json.dumps(self.model_dump()))

    @staticmethod
    def load(path: Path) -> "Journal":
        """Read the journal of an earlier run."""
        content = read_json(path, MAX_SETTINGS_BYTES)
        if isinstance(content, dict) and content.get("format_version") != _FORMAT_VERSION:
            raise OvalisError("Cannot resume: another version of Ovalis began the run")
        return validate(content, Journal, path)

    @staticmethod
    def find(path: Path | None) -> "Journal | None":
        """The journal of an earlier run, if there is one here that can be read."""
        try:
            return Journal.load(path) if path else None
        except OvalisError:
            return None


def journal_beside(*outputs: Path | None) -> Path | None:
    """The path of the hidden journal beside the first output that is given."""
    first = next(filter(None, outputs), None)
    return first and first.with_name(f".{first.name}.resume")


def storable(message: str) -> str:
    """A message in ASCII, since a file name in it may not be valid Unicode."""
    return ascii(message)[1:-1]


def fingerprints(settings: Mapping[str, object]) -> dict[str, str]:
    """A digest of each picklable setting. One that is None counts as not given."""
    return {name: _fingerprint(value) for name, value in settings.items() if value is not None}


def require_same(now: dict[str, str], before: dict[str, str]) -> None:
    """Refuse to resume a run whose settings had other fingerprints."""
    if changed := [name for name in now | before if now.get(name) != before.get(name)]:
        raise OvalisError(f"Cannot resume: the earlier run had another {' and '.join(changed)}")


def _fingerprint(value: object) -> str:
    pickled = io.BytesIO()
    pickler = _ContentPickler(pickled, _PICKLE_PROTOCOL)
    pickler.fast = True  # no back-references: equal values pickle alike, shared or not
    pickler.dump(value)
    return hashlib.sha256(pickled.getbuffer()).hexdigest()


class _ContentPickler(pickle.Pickler):
    """Pickles a set in a fixed order, and the `Path` of a file with a digest of its content."""

    def persistent_id(self, value: object) -> str | None:
        if isinstance(value, set | frozenset):
            return " ".join(sorted(map(_fingerprint, value)))
        if isinstance(value, Path) and value.is_file():
            with value.open("rb") as file:
                return f"{os.fspath(value)!a} {hashlib.file_digest(file, 'sha256').hexdigest()}"
        return None
