"""The frames of a camera, taken at its own pace whatever the pace of the work."""

import logging
import threading
import time
from collections import deque
from collections.abc import Generator, Iterator
from dataclasses import replace
from datetime import UTC, datetime

import cv2

from ovalis.errors import OvalisError
from ovalis.io.feeds import Bookmark
from ovalis.io.frames import CAMERA_PREFIX, Frame, FrameFeed

_LONGEST_WAIT_SECONDS = 2.0  # bounds how stale a result is, and the memory of waiting frames
_FRAMES_ALWAYS_KEPT = 8  # so that a triggered camera's burst is not dropped for its age
_FAILURES_OF_A_LOST_CAMERA = 10
_RETRY_SECONDS = 0.05
_TIMEOUT_SECONDS = 5.0
"""A read that fails this late is the driver's time-out (10 s in V4L2), as with no trigger."""
_SILENCE_SECONDS = 10.0
_LAST_READ_SECONDS = 1.0  # a read cannot be interrupted, so a stop waits no longer for it


class Camera(FrameFeed):
    """Frames are numbered as the camera gives them, so each that is dropped keeps its number."""

    live = "camera"
    clocks = ("time",)

    def __init__(self, index: int) -> None:
        self._index = index
        self._blank = Frame(self.root, f"{CAMERA_PREFIX}{index}", ordinal=1)
        self._given = 0
        self._waiting: deque[tuple[float, Frame]] = deque()
        self._lock = threading.Lock()

    def sample(self) -> Frame:
        """One frame that is no part of the run. Raises if the camera gives none."""
        capture = self._open()
        try:
            for _ in range(_FAILURES_OF_A_LOST_CAMERA):
                began = time.monotonic()
                if frame := self._read(capture):
                    return frame
                if time.monotonic() - began > _TIMEOUT_SECONDS:
                    return replace(self._blank, fault=f"{self._blank.file} waits for a trigger")
                time.sleep(_RETRY_SECONDS)
        finally:
            capture.release()
        raise OvalisError(f"{self._blank.file} gives no frames. Is another program using it?")

    def units(self, stop: threading.Event) -> Generator[Frame | None, None, None]:
        """Every frame until `stop`. If the camera is lost, a last one says so."""
        ended = threading.Event()
        reader = threading.Thread(
            target=self._capture, args=(self._open(), stop, ended), daemon=True
        )
        reader.start()
        logging.getLogger("ovalis").info("Reading %s", self._name)
        heard_at: float | None = time.monotonic()
        try:
            while reader.is_alive() and not stop.is_set():
                if self._waiting:
                    yield from self._take()
                    heard_at = time.monotonic()
                    continue
                if heard_at and time.monotonic() - heard_at > _SILENCE_SECONDS:
                    logging.getLogger("ovalis").warning("Waiting for a frame from %s", self._name)
                    heard_at = None
                yield None
        finally:
            ended.set()
            reader.join(_LAST_READ_SECONDS)
        while self._waiting:
            yield from self._take()

    def bookmark(self, unit: Frame) -> Bookmark:
        """The frame's number."""
        return Bookmark(files=1, page=unit.page or 0)

    def go_on_from(self, bookmark: Bookmark) -> None:
        """Numbers go on, so that no two frames in the results share a name."""
        self._given = bookmark.page

    @property
    def _name(self) -> str:
        return self._blank.file

    def _take(self) -> Iterator[Frame]:
        """The oldest waiting frame, after those that were dropped before it."""
        with self._lock:
            _, frame = self._waiting.popleft()
        assert frame.page
        for number in range(self._given + 1, frame.page):
            fault = f"{self._name}#{number} was dropped: frames came faster than the work"
            yield replace(self._blank, page=number, fault=fault, dropped=True)
        self._given = frame.page
        yield frame

    def _open(self) -> cv2.VideoCapture:
        capture = cv2.VideoCapture(self._index)
        if not capture.isOpened():
            raise OvalisError(
                f"Cannot open {self._name}. It may be unplugged, in use, or not allowed to this "
                "user. The first camera is camera:0."
            )
        return capture

    def _read(self, capture: cv2.VideoCapture) -> Frame | None:
        try:
            done, pixels = capture.read()
        except cv2.error:  # a driver's half-sent JPEG
            return None
        if not done:
            return None
        shown = cv2.cvtColor(pixels, cv2.COLOR_BGR2RGB) if pixels.ndim == 3 else pixels
        return replace(self._blank, content=shown, time=datetime.now(UTC))

    def _capture(
        self, capture: cv2.VideoCapture, stop: threading.Event, ended: threading.Event
    ) -> None:
        """Read without pause. A driver that is kept waiting drops frames and does not count them."""
        number, failures = self._given, 0
        try:
            while failures < _FAILURES_OF_A_LOST_CAMERA and not (stop.is_set() or ended.is_set()):
                began = time.monotonic()
                if frame := self._read(capture):
                    if failures:
                        number += 1
                        self._fail(number, f"{self._name} failed to give frame {number}")
                    number, failures = number + 1, 0
                    self._keep(replace(frame, page=number))
                elif time.monotonic() - began < _TIMEOUT_SECONDS:
                    failures += 1
                    time.sleep(_RETRY_SECONDS)
        finally:
            if not (stop.is_set() or ended.is_set()):
                self._fail(number + 1, f"{self._name} stopped giving frames. Was it unplugged?")
            capture.release()

    def _fail(self, number: int, fault: str) -> None:
        self._keep(replace(self._blank, page=number, fault=fault, time=datetime.now(UTC)))

    def _keep(self, frame: Frame) -> None:
        now = time.monotonic()
        with self._lock:
            self._waiting.append((now, frame))
            while (
                len(self._waiting) > _FRAMES_ALWAYS_KEPT
                and now - self._waiting[0][0] > _LONGEST_WAIT_SECONDS
            ):
                self._waiting.popleft()
