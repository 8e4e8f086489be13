"""Frames, the unit of work: each image file is one frame, or one for each of its pages."""

import os
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from pathlib import Path

from ovalis.arrays import Pixels
from ovalis.io.folders import OVERLAY_SUFFIX, below, find_images, page_name
from ovalis.io.images import count_pages, read_image


@dataclass(frozen=True)
class Frame:
    """Where one picture is stored. It holds no pixels, so it is cheap to send to a worker."""

    root: Path
    file: str
    """Relative to `root`."""
    page: int | None = None
    """Counted from 1; None if the file has only one."""

    @property
    def name(self) -> str:
        """The frame's name in results: FILE, or FILE#PAGE."""
        return page_name(self.file, self.page)

    @property
    def place(self) -> str:
        """The path of its file, for messages."""
        return str(self.root / self.file)

    def read(self) -> Pixels:
        """Decode the frame."""
        return read_image(self.root / self.file, self.page)

    def overlay_path(self, folder: Path) -> Path:
        """Where a drawing of this frame is saved under `folder`."""
        return below(folder, self.name + OVERLAY_SUFFIX)


class Frames:
    """The frames of image files and folders, in order. Pages are counted as each file is reached."""

    def __init__(self, paths: Sequence[str | os.PathLike[str]]) -> None:
        self.root, self.files = find_images(paths)
        self._expected = len(self.files)

    def paths(self) -> Iterator[Path]:
        """The path of each file."""
        return (self.root / file for file in self.files)

    def __iter__(self) -> Iterator[Frame]:
        self._expected = len(self.files)
        for file in self.files:
            pages = count_pages(self.root / file)
            self._expected += len(pages) - 1
            for page in pages:
                yield Frame(self.root, file, page)

    def __length_hint__(self) -> int:
        """The number of frames, taking each file that has not been reached for one."""
        return self._expected
