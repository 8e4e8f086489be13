"""Frames, the unit of work: an image file, a page of a stack, or a frame of a video or a camera."""

import itertools
import os
import threading
from collections.abc import Generator, Iterator, Sequence
from dataclasses import dataclass, field, replace
from datetime import datetime
from pathlib import Path

from ovalis.arrays import Pixels
from ovalis.errors import DroppedFrameError, OvalisError
from ovalis.io.feeds import Bookmark, Feed, NameTrail
from ovalis.io.folders import OVERLAY_SUFFIX, below, find_images, is_video, page_name
from ovalis.io.images import count_pages, decode_image, read_image
from ovalis.io.tone import gamma_of_bytes, stated_gamma

CAMERA_PREFIX = "camera:"
_VIDEO_BYTES_PER_FRAME = 20_000  # H.264 of about 4 Mbit/s; it only estimates the work ahead


@dataclass(frozen=True)
class Frame:
    """One picture. That of an image file holds no pixels, so it is cheap to send to a worker."""

    root: Path
    file: str
    """Relative to `root`."""
    page: int | None = None
    """Counted from 1; None if the file has only one."""
    ordinal: int = 0
    """The number of its file among those of the run, from 1."""
    content: Pixels | bytes | None = field(default=None, repr=False, compare=False)
    """The pixels or the file's bytes, where they cannot be read later."""
    fault: str = ""
    """Why it is known to have no pixels."""
    dropped: bool = False
    """Whether the fault is that it came faster than the work."""
    seconds: float | None = None
    """From the start of its video."""
    time: datetime | None = None
    """When a camera gave it, or when its watched file was written."""

    @property
    def name(self) -> str:
        """The frame's name in results: FILE, or FILE#NUMBER."""
        return page_name(self.file, self.page)

    @property
    def place(self) -> str:
        """The path of its file, for messages."""
        return str(self.root / self.file)

    def read(self) -> Pixels:
        """Decode the frame."""
        if self.fault:
            raise (DroppedFrameError if self.dropped else OvalisError)(self.fault)
        if isinstance(self.content, bytes):
            return decode_image(self.content, self.place)
        if self.content is not None:
            return self.content
        return read_image(self.root / self.file, self.page)

    def gamma(self) -> float | None:
        """The tone curve that its file states."""
        if not isinstance(self.content, bytes):
            return stated_gamma(self.place)
        return gamma_of_bytes(self.content)

    def clock_cells(self, clocks: Sequence[str]) -> dict[str, object]:
        """Its `seconds` or `time` or both, as results give them."""
        cells = {
            "seconds": None if self.seconds is None else round(self.seconds, 6),
            "time": self.time and self.time.astimezone().isoformat(timespec="milliseconds"),
        }
        return {name: cells[name] for name in clocks}

    def overlay_path(self, folder: Path) -> Path:
        """Where a drawing of this frame is saved under `folder`."""
        is_camera = self.file.startswith(CAMERA_PREFIX)  # Windows allows no colon in a file's name
        name = self.name.replace(":", "-") if is_camera else self.name
        return below(folder, name + OVERLAY_SUFFIX)


class FrameFeed(Feed[Frame]):
    """What the frames of files, of a watched folder and of a camera have in common."""

    root = Path()
    """The folder that the frames' names are relative to."""
    files: Sequence[str] = ()
    """The names of the files that are known before the run."""
    clocks: tuple[str, ...] = ()
    """Which of `Frame.seconds` and `Frame.time` its frames may have."""

    def paths(self) -> Iterator[Path]:
        """The path of each of `files`."""
        return (self.root / file for file in self.files)

    def sample(self) -> Frame | None:
        """A frame to get ready on, from a feed whose frames cannot wait for that."""
        return None

    def goes_alone(self, unit: Frame) -> bool:
        """Dropped frames are no work, so they go with the next one."""
        return not unit.dropped if self.live else unit.content is not None


class Frames(FrameFeed):
    """The frames of files and folders, in order. Pages are counted as each file is reached."""

    def __init__(self, paths: Sequence[str | os.PathLike[str]]) -> None:
        self.root, self.files = find_images(paths)
        self.clocks = ("seconds",) if any(map(is_video, self.files)) else ()
        self._trail = NameTrail()
        self._start = Bookmark(files=0)
        self._expected: int | None = None

    def __iter__(self) -> Iterator[Frame]:
        return self.units(threading.Event())

    def units(self, stop: threading.Event) -> Generator[Frame, None, None]:
        """The frames after the bookmark."""
        self._expected = self._estimate()
        for ordinal, file, after in self._files_left():
            counted = self._guess(ordinal, file, after)
            frames = frames_of(Frame(self.root, file, ordinal=ordinal), after)
            given = 0
            for given, (frame, pages) in enumerate(frames, 1):
                self._expected += max(pages - after, given) - counted
                counted = max(pages - after, given)
                yield frame
            self._expected += given - counted

    def bookmark(self, unit: Frame) -> Bookmark:
        """The place after a frame."""
        self._trail.add(map(self._identity, self.files[self._trail.count : unit.ordinal]))
        return self._trail.bookmark(unit.page or 0)

    def go_on_from(self, bookmark: Bookmark) -> None:
        """No file before the bookmark's is opened."""
        self._trail.retrace(map(self._identity, self.files), bookmark)
        self._start, self._expected = bookmark, None

    def expected(self) -> int:
        """An image that has not been reached counts as one frame, unless it is the first."""
        if self._expected is None:
            self._expected = self._estimate()
        return self._expected

    def _files_left(self) -> Iterator[tuple[int, str, int]]:
        """Each file's ordinal and name, and how many of its pages are done."""
        start = self._start
        if start.page:
            yield start.files, self.files[start.files - 1], start.page
        for ordinal, file in itertools.islice(enumerate(self.files, 1), start.files, None):
            yield ordinal, file, 0

    def _estimate(self) -> int:
        return sum(itertools.starmap(self._guess, self._files_left()))

    def _guess(self, ordinal: int, file: str, after: int) -> int:
        if is_video(file):
            return max(1, self._size(file) // _VIDEO_BYTES_PER_FRAME - after)
        if ordinal <= self._start.files + 1:
            return len(count_pages(self.root / file)) - after
        return 1

    def _identity(self, file: str) -> str:
        """A recorder reuses its names, and a run must not go on in the middle of another video."""
        return f"{file}\0{self._size(file)}" if is_video(file) else file

    def _size(self, file: str) -> int:
        path = self.root / file
        return path.stat().st_size if path.exists() else 0


def frames_of(whole: Frame, after: int) -> Iterator[tuple[Frame, int]]:
    """A file's frames beyond the first `after`, each with the number that the file states."""
    path = whole.root / whole.file
    if is_video(whole.file):
        from ovalis.io.video import read_video

        for number, pixels, seconds, fault, stated in read_video(path, after):
            yield replace(whole, page=number, content=pixels, seconds=seconds, fault=fault), stated
        return
    pages = count_pages(path)
    for page in pages[after:]:
        yield replace(whole, page=page) if page else whole, len(pages)
