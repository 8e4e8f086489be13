"""Which files of a watched folder are worth a look: by the system's events, and by sweeping it.

Events are quick in a folder of any size, but a network share sends none and a busy system loses
some. Sweeps miss nothing.
"""

import logging
import os
import queue
import threading
import time
from collections.abc import Callable, Iterator, Sequence
from contextlib import suppress
from pathlib import Path

from ovalis.io.folders import IMAGE_SUFFIXES, OVERLAY_SUFFIX, folder_prefix, list_images, name_below

_UNFINISHED_SUFFIXES = (".tmp", ".temp", ".part", ".partial", ".filepart", ".crdownload", "~")
"""Programs write under these names, and rename the file when it is whole."""
_LEAST_PAUSE_SECONDS = 0.25
_PAUSE_AFTER_A_FIND = 3
_PAUSE_AFTER_NOTHING = 20
"""Times as long as the sweep took, so that sweeping a large folder leaves time for the work."""
_EVENT_STEP_MS = 10
_EVENT_BATCH_MS = 20


class Events:
    """The names of images that the system says have changed."""

    def __init__(self, root: Path, folders: Sequence[Path]) -> None:
        self.names: queue.SimpleQueue[str] = queue.SimpleQueue()
        self._root, self._folders, self._ended = root, folders, threading.Event()
        self._thread = threading.Thread(target=self._listen, daemon=True)
        self._thread.start()

    def close(self) -> None:
        """Stop listening."""
        self._ended.set()
        self._thread.join()

    def _listen(self) -> None:
        import watchfiles

        # Such as the system's limit on watches, or a name that is not Unicode. The sweeps go on.
        with suppress(OSError, RuntimeError):
            for changes in watchfiles.watch(
                *self._folders,
                watch_filter=None,
                debounce=_EVENT_BATCH_MS,
                step=_EVENT_STEP_MS,
                stop_event=self._ended,
                force_polling=False,
                ignore_permission_denied=True,
            ):
                for path in sorted({Path(path) for _, path in changes}):
                    if self._is_listed(path):
                        self.names.put(name_below(self._root, path))

    def _is_listed(self, path: Path) -> bool:
        """Whether the name alone shows that a sweep would list it."""
        name = path.name.lower()
        if name.endswith(OVERLAY_SUFFIX) or not name.endswith(IMAGE_SUFFIXES):
            return False
        inside = (path.relative_to(top) for top in self._folders if path.is_relative_to(top))
        return any(not any(part.startswith(".") for part in own.parts) for own in inside)


class Sweeps:
    """Listings of the folders, each taken a few names at a time."""

    def __init__(self, root: Path, folders: Sequence[Path]) -> None:
        self._root, self._folders = root, folders
        self._names: Iterator[str] | None = None
        self._unreadable: set[str] = set()
        self._due = self._spent = 0.0
        self._found = False
        self.finished = 0
        """The number of sweeps that have come to their end."""

    def begin_again(self) -> None:
        """Start a sweep at the next step."""
        self._names, self._due = None, 0.0

    def step(self, notice: Callable[[str], bool], seconds: float) -> bool:
        """Give names to `notice`, which says if one is news, and say whether more are due."""
        began = time.monotonic()
        if began < self._due:
            return False
        self._names = self._names or self._list()
        for name in self._names:
            self._found |= notice(name)
            if (spent := time.monotonic() - began) > seconds:
                self._spent += spent
                return True
        factor = _PAUSE_AFTER_A_FIND if self._found else _PAUSE_AFTER_NOTHING
        pause = factor * (self._spent + time.monotonic() - began)
        self._due = time.monotonic() + max(_LEAST_PAUSE_SECONDS, pause)
        self._names, self._spent, self._found = None, 0.0, False
        self.finished += 1
        return False

    def _list(self) -> Iterator[str]:
        known, self._unreadable = self._unreadable, set()

        def warn(error: OSError) -> None:
            if isinstance(error, FileNotFoundError) and Path(error.filename) not in self._folders:
                return  # a subfolder was removed during the sweep
            if (place := os.fsdecode(error.filename)) not in known:
                message = "Cannot read %s: %s. Trying again until it can be."
                logging.getLogger("ovalis").warning(message, place, error.strerror)
            self._unreadable.add(place)

        for folder in self._folders:
            prefix = folder_prefix(self._root, folder)
            for name in list_images(folder, unreadable_too=True, videos_too=True, on_error=warn):
                if not name.lower().endswith(_UNFINISHED_SUFFIXES):
                    yield prefix + name
