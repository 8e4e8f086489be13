"""What a PATH of `detect` or `inspect` can be: files, folders, a watched folder or a camera."""

import os
import re
import threading
import time
from collections.abc import Iterator, Sequence
from pathlib import Path

from ovalis.errors import OvalisError
from ovalis.io.feeds import IDLE_SECONDS
from ovalis.io.frames import CAMERA_PREFIX, Frame, FrameFeed, Frames

_CAMERA = re.compile(CAMERA_PREFIX + "([0-9]{1,3})")
_OTHER_STREAM = re.compile(
    rf"(rtsp|rtmp|https?):|/dev/video|{CAMERA_PREFIX}|camera$", re.IGNORECASE
)


def read_frames(
    source: str | os.PathLike[str], *, watch: bool = False, stop: threading.Event | None = None
) -> Iterator[Frame]:
    """Go through the frames of an image, a stack, a video, a folder or a camera.

    Args:
        source: a path, or "camera:N". The first camera is "camera:0".
        watch: whether to go on taking a folder's files as they arrive, each once it is whole.
        stop: an event that ends a camera or a watch. So does leaving the loop.

    Returns:
        An iterator of frames. Each has its `name` as results give it, a video's `seconds` or a
        live frame's `time`, and `read()`, which gives its grey or RGB pixels. That raises
        `OvalisError` if the frame is damaged, or if it was `dropped` because the loop fell behind.

    Example:
        >>> import tempfile, cv2, numpy as np
        >>> with tempfile.TemporaryDirectory() as folder:
        ...     clip = cv2.VideoWriter(f"{folder}/a.avi", cv2.VideoWriter.fourcc(*"MJPG"), 25, (64, 48))
        ...     for _ in range(2):
        ...         _ = clip.write(np.zeros((48, 64, 3), np.uint8))
        ...     clip.release()
        ...     [(frame.name, frame.seconds, frame.read().shape) for frame in read_frames(folder)]
        [('a.avi#1', 0.0, (48, 64, 3)), ('a.avi#2', 0.04, (48, 64, 3))]
    """
    return _without_pauses(open_frames([source], watch), stop or threading.Event())


def open_frames(
    paths: Sequence[str | os.PathLike[str]], watch: bool, journal_path: Path | None = None
) -> FrameFeed:
    """The feed for a command's paths. A watch keeps its ledger beside the run's journal."""
    if isinstance(paths, str | os.PathLike):
        paths = [paths]
    for text in (os.fspath(path) for path in paths if not Path(path).exists()):
        if camera := _CAMERA.fullmatch(text):
            from ovalis.io.live.camera import Camera

            if len(paths) > 1:
                raise OvalisError(f"{text} must be the only input: start a run for each camera")
            return Camera(int(camera[1]))
        if _OTHER_STREAM.match(text):
            raise OvalisError(
                f"There is no such file or folder: {text}. A camera on this computer is named "
                "as in camera:0. Let any other save its pictures in a folder, and use --watch."
            )
    if not watch:
        return Frames(paths)
    from ovalis.io.live.watch import Watch

    return Watch(paths, journal_path and journal_path.with_suffix(".arrivals"))


def _without_pauses(feed: FrameFeed, stop: threading.Event) -> Iterator[Frame]:
    for frame in feed.units(stop):
        if frame:
            yield frame
        else:
            time.sleep(IDLE_SECONDS)
