"""Finding the scans of each board."""

import os
import re
from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path

from ovalis.errors import OvalisError
from ovalis.io.folders import list_images


@dataclass(frozen=True)
class BoardScans:
    """The scans of one board's faces, in order round the board."""

    faces: tuple[Path, ...]
    folder: Path | None = None
    """Its subfolder in a folder of boards; None for a board that was given alone."""

    @property
    def name(self) -> str:
        """The name of its subfolder; empty for a board that was given alone."""
        return self.folder.name if self.folder else ""

    @property
    def place(self) -> str:
        """The path of its subfolder, for messages."""
        return str(self.folder or "")


def find_boards(
    paths: Sequence[str | os.PathLike[str]], reports: Path | None = None
) -> list[BoardScans]:
    """One board from its faces or their folder, or a board for each subfolder of a folder.

    A subfolder that has no image and holds the `reports` is not a board.
    """
    given = [Path(path) for path in paths]
    if not any(map(Path.is_dir, given)):
        return [BoardScans(tuple(given))]
    if len(given) > 1:
        raise OvalisError("Give the faces of one board, or one folder")
    (folder,) = given
    loose = [name for name in _in_order(folder) if "/" not in name]
    boards = [
        BoardScans(tuple(entry / name for name in _in_order(entry)), entry)
        for entry in sorted(folder.iterdir(), key=lambda entry: entry.name)
        if entry.is_dir() and not entry.name.startswith(".")
    ]
    if not any(board.faces for board in boards):
        if not loose:
            raise OvalisError(f"There are no images in {folder}")
        return [BoardScans(tuple(folder / name for name in loose))]
    if loose:
        raise OvalisError(f"{folder / loose[0]} is in no board's subfolder")
    return [board for board in boards if board.faces or not _holds(board.place, reports)]


def _in_order(folder: Path) -> list[str]:
    """A folder's images by name, with `frame2` before `frame10`."""

    def parts(name: str) -> list[str | int]:
        return [
            int(part) if k % 2 else part for k, part in enumerate(re.split(r"(\d+)", name.lower()))
        ]

    return sorted(list_images(folder), key=parts)


def _holds(folder: str, path: Path | None) -> bool:
    return path is not None and path.resolve().is_relative_to(Path(folder).resolve())
