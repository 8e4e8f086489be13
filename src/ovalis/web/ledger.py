"""Which changes have been saved, so that one that is sent again is not applied again."""

import os
from pathlib import Path


class Ledger:
    """A file with a line `ID DIGEST` before each change is saved, and a line `ID.` after it.

    If the server dies between the two, the labels' digest tells whether the change was saved.
    """

    def __init__(self, path: Path) -> None:
        self._path = path

    def holds(self, change: str) -> bool:
        """Whether a change has been saved. Call `settle` first."""
        return f"\n{change}.\n" in self._text() + "\n"

    def intend(self, change: str, digest: str) -> None:
        """Note that a change is about to give the labels this digest."""
        if not self._text().endswith(line := f"\n{change} {digest}"):
            self._append(line)

    def settle(self, digest: str) -> None:
        """Mark the last change as saved if the labels have the digest that it intended."""
        for line in reversed(self._text().split("\n")):
            change, _, intended = line.partition(" ")
            if intended == digest:
                self._append(f"\n{change}.")
            if len(intended) == len(digest) or line.endswith("."):
                return  # any line after this one was cut off by a full disk

    def _text(self) -> str:
        return self._path.read_text("ascii", "replace") if self._path.exists() else ""

    def _append(self, text: str) -> None:
        with self._path.open("a", encoding="ascii") as file:
            file.write(text)
            file.flush()
            os.fsync(file.fileno())
