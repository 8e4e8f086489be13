"""Which files a command may replace: its own earlier results, and nothing else.

A command leaves a hidden receipt beside each file that it writes, with the file's digest. Where
there is no receipt, as after the file was moved, the start of its content decides.
"""

import hashlib
import json
import re
from collections.abc import Callable, Iterator
from contextlib import contextmanager, suppress
from dataclasses import dataclass
from pathlib import Path

from ovalis.errors import OvalisError
from ovalis.io.files import read_json, write_text
from ovalis.io.folders import IMAGE_SUFFIXES
from ovalis.limits import MAX_SETTINGS_BYTES

Signature = Callable[[str], object]
"""Says from the start of a file's text whether this command wrote it."""

_START_BYTES = 65_536
_TELLING_SUFFIXES = {
    *(".csv", ".tsv", ".json", ".jsonl", ".toml", ".xml", ".yaml", ".html", ".pdf", ".docx"),
    *(".xlsx", ".xlsm", ".xls", ".ods", ".parquet", ".feather", ".sqlite", ".h5", ".npy", ".npz"),
    *(".gz", ".bz2", ".xz", ".zst", ".zip", *IMAGE_SUFFIXES),
}
"""Other programs open a file with one of these suffixes as that format, whatever it holds."""


@dataclass(frozen=True)
class ResultFile:
    """A file that a command is about to write."""

    path: Path
    kind: str
    """Which result of which command it is, such as "calibration"."""
    suffix: str | None = None
    """That of its format, such as ".csv"; None if the path's suffix chooses the format."""
    signature: Signature | None = None
    """None if the content cannot be told from a user's own work."""
    run: str = ""
    """What tells the run that writes it from others of its kind, if it can be resumed."""

    def check_name(self) -> None:
        """Refuse a name that promises something other than a file in this format."""
        if self.path.name == "-":
            raise OvalisError("Results go to files, not to standard output: give a name, not '-'")
        if self.path.exists() and not self.path.is_file():
            raise OvalisError(f"{self.path} is not a file")
        if self.suffix and self.path.suffix.lower() in _TELLING_SUFFIXES - {self.suffix}:
            raise OvalisError(
                f"{self.path} would hold {self.suffix[1:].upper()} text, which its name does not "
                f"say. Name it {self.path.with_suffix(self.suffix).name}."
            )

    def check(self, overwrite: bool = False) -> None:
        """Refuse a wrong name and, unless `overwrite`, a file that is not a finished own result."""
        self.check_name()
        if overwrite or not self.path.exists() or not self.path.stat().st_size:
            return
        if objection := self._objection():
            raise OvalisError(f"{self.path} {objection} --overwrite to replace it.")

    def mark_begun(self) -> None:
        """Record that the file holds part of a run."""
        self._write_receipt(None)

    def mark_finished(self, is_live: bool = False) -> None:
        """Record that the file, as it is now, is a whole result. A live one cannot be made again."""
        self._write_receipt(self._digest(), is_live)

    @contextmanager
    def writing(self, overwrite: bool = False) -> Iterator[None]:
        """Put round the work that writes the file: `check` before it, and the receipt after."""
        self.check(overwrite)
        yield
        self.mark_finished()

    def is_as_left(self) -> bool:
        """Whether nobody has edited the file, and no other run has written it, since this run."""
        return self._receipt().get("run", self.run) == self.run and not self._was_edited()

    def _was_edited(self) -> bool:
        digest = self._receipt().get("sha256")
        return bool(digest) and self.path.exists() and digest != self._digest()

    def _objection(self) -> str | None:
        if self.path.name.lower() == "labels.csv":  # results under this name are a set's labels
            return "holds labels. Choose another name, or add"
        receipt = self._receipt()
        if receipt.get("live"):
            return "holds the results of a live run. Choose another name, or add"
        if receipt.get("kind") == self.kind:
            if not receipt.get("sha256"):
                return "is from a run that did not finish. Add --resume to go on with it, or"
            if self._was_edited():
                return "has been changed since Ovalis wrote it. Choose another name, or add"
            return None
        if self.signature and self.signature(self._start()):
            return None
        return "is not an earlier result of this command. Choose another name, or add"

    @property
    def _receipt_path(self) -> Path:
        return self.path.with_name(f".{self.path.name}.ovalis")

    def _write_receipt(self, digest: str | None, is_live: bool = False) -> None:
        receipt = {"kind": self.kind, "run": self.run, "sha256": digest, "live": is_live}
        write_text(self._receipt_path, json.dumps(receipt))

    def _receipt(self) -> dict[str, object]:
        with suppress(OvalisError):
            if isinstance(receipt := read_json(self._receipt_path, MAX_SETTINGS_BYTES), dict):
                return receipt
        return {}

    def _digest(self) -> str:
        with self.path.open("rb") as file:
            return hashlib.file_digest(file, "sha256").hexdigest()

    def _start(self) -> str:
        with self.path.open("rb") as file:
            return file.read(_START_BYTES).decode(errors="replace")


def json_with_keys(*keys: str) -> Signature:
    """The signature of a JSON object that has all these keys near its start."""
    return lambda start: (
        start.startswith("{") and all(re.search(rf'"{re.escape(key)}"\s*:', start) for key in keys)
    )


@contextmanager
def sole_writer(path: Path) -> Iterator[None]:
    """Keep other runs from a file that is written bit by bit. A killed run holds no lock."""
    from filelock import FileLock, Timeout

    path.parent.mkdir(parents=True, exist_ok=True)
    real = path.resolve()
    lock_path = real.with_name(f".{real.name.lstrip('.')}.lock")
    lock = FileLock(lock_path, timeout=0)
    try:
        lock.acquire()
    except Timeout:
        raise OvalisError(f"Another run is writing {path}") from None
    try:
        yield
    finally:
        with suppress(OSError):  # Windows removes it on release
            lock_path.unlink()
        lock.release()
