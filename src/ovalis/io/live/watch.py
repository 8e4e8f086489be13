"""The frames of files as they arrive in folders."""

import logging
import math
import os
import threading
import time
from collections.abc import Generator, Iterator, Sequence
from concurrent.futures import Future, ThreadPoolExecutor
from contextlib import ExitStack
from dataclasses import replace
from datetime import UTC, datetime
from pathlib import Path
from tempfile import TemporaryDirectory

from ovalis.errors import OvalisError
from ovalis.io.feeds import Bookmark
from ovalis.io.folders import absolute_paths, common_folder, is_video
from ovalis.io.frames import Frame, FrameFeed, frames_of
from ovalis.io.live.ledger import Arrival, Ledger
from ovalis.io.live.looks import has_grown, look_at
from ovalis.io.live.settling import Settler

_LAST_WORK_SECONDS = 3.0  # after a stop; Docker kills 10 s after asking
_MOST_NAMES_SHOWN = 5


class Watch(FrameFeed):
    """Each content of each file once, in the order in which they became whole."""

    live = "watched folder"
    clocks = ("time", "seconds")

    def __init__(self, paths: Sequence[str | os.PathLike[str]], ledger_path: Path | None) -> None:
        """Without `ledger_path`, what has been taken is forgotten when the run ends."""
        self.folders = absolute_paths(paths)
        for folder in self.folders:
            if not folder.is_dir():
                raise OvalisError(f"--watch takes folders that exist, and {folder} is not one")
        self.root = common_folder(self.folders)
        self._ledger_path = ledger_path
        self._start = Bookmark(files=0)

    def units(self, stop: threading.Event) -> Generator[Frame | None, None, None]:
        """The frames after the bookmark. What is left at a stop stays in the ledger."""
        with ExitStack() as stack:
            path = self._ledger_path or Path(stack.enter_context(TemporaryDirectory()), "ledger")
            ledger = Ledger(path, afresh=not self._start.files)
            stack.callback(ledger.close)
            if ledger.count < self._start.files:
                raise OvalisError(f"{path}, the record of the files that were taken, is lost")
            settler, abandon = Settler(self.root, self.folders, ledger), threading.Event()
            settling = stack.enter_context(ThreadPoolExecutor(1)).submit(settler.run, stop, abandon)
            stack.callback(abandon.set)

            folders = ", ".join(map(str, self.folders))
            logging.getLogger("ovalis").info("Watching %s", folders)
            untaken = yield from self._take(ledger, settler.held, settling, stop)
            settling.result()
            self._count_waiting(untaken, settler.unsettled)

    def _take(
        self, ledger: Ledger, held: dict[int, bytes], settling: Future[None], stop: threading.Event
    ) -> Generator[Frame | None, None, int]:
        """Follow the ledger until it has ended or time is up. Returns how many arrivals are left."""
        done = self._start.page
        number = self._start.files if done else self._start.files + 1
        frames, deadline = None, math.inf
        while time.monotonic() < deadline:
            if stop.is_set():
                deadline = min(deadline, time.monotonic() + _LAST_WORK_SECONDS)
            has_ended = settling.done()
            # While a share is away, its files are not gone.
            if number > ledger.count or not os.path.isdir(self.root):  # noqa: PTH112 (it never raises)
                if has_ended:
                    break
                yield None
                continue
            frames = frames or self._frames(ledger, number, done, held.pop(number, None))
            if frame := next(frames, None):
                yield frame
            else:
                number, done, frames = number + 1, 0, None
        return ledger.count - number + 1

    def bookmark(self, unit: Frame) -> Bookmark:
        """The frame's place in the ledger."""
        return Bookmark(files=unit.ordinal, page=unit.page or 0)

    def go_on_from(self, bookmark: Bookmark) -> None:
        """Keep the ledger of the earlier run."""
        self._start = bookmark

    def _frames(
        self, ledger: Ledger, number: int, done: int, held: bytes | None
    ) -> Iterator[Frame]:
        """The frames of one arrival beyond the first `done`, and beyond those it has grown from."""
        arrival = ledger.arrival(number)
        after = done
        if arrival.grown_from:
            after = max(done, _good_pages(ledger.arrival(arrival.grown_from)))
        written = datetime.fromtimestamp(max(arrival.written, 0), UTC)
        whole = Frame(self.root, arrival.name, ordinal=number, content=held, time=written)
        path = self.root / arrival.name
        if not held:
            look = look_at(path)
            if look.digest != arrival.digest:
                if has_grown(path, arrival.size, arrival.digest, arrival.link):
                    ledger.set_good_pages(number, after)  # it arrives again, and goes on from here
                    return
                if done and arrival.good_pages is not None and done >= arrival.good_pages:
                    return  # all of it was done before the restart
                ledger.forget(arrival)
                fault = f"{path} was dropped: it was removed or replaced before its turn"
                yield replace(whole, fault=fault, dropped=True)
                return
            whole = replace(whole, content=look.data)
        if whole.content is not None:
            if after == 0:
                yield whole
            return
        good_pages = after
        for frame, pages in frames_of(whole, after):
            if arrival.fault and (frame.page or 1) == pages and not is_video(frame.file):
                frame = replace(frame, fault=arrival.fault)  # half of a picture may decode
            if not frame.fault:
                good_pages = frame.page or 1
            yield frame
        ledger.set_good_pages(number, good_pages)
        ledger.commit()

    def _count_waiting(self, whole: int, unsettled: Sequence[str]) -> None:
        self.waiting = whole + len(unsettled)
        for name in unsettled[:_MOST_NAMES_SHOWN]:
            logging.getLogger("ovalis").warning("%s was not yet whole, and was not taken", name)


def _good_pages(arrival: Arrival) -> int:
    """One picture is given in one step, so its count is never recorded."""
    return int(not arrival.fault) if arrival.good_pages is None else arrival.good_pages
