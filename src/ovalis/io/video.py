"""The frames of a video file, in order."""

import os
import pickle
import subprocess
import sys
import tempfile
import threading
from collections.abc import Generator, Iterator
from contextlib import contextmanager, suppress
from pathlib import Path
from typing import Any, BinaryIO, NamedTuple

from ovalis.arrays import Pixels
from ovalis.errors import OvalisError
from ovalis.io.decoding import video_process
from ovalis.io.decoding.endings import is_cut_video
from ovalis.limits import MAX_PIXELS, open_limited

_LOG_SETTINGS = ("OPENCV_FFMPEG_LOGLEVEL", "OPENCV_FFMPEG_DEBUG")
"""With either, OpenCV moves FFmpeg's log to standard output."""


class VideoFrame(NamedTuple):
    """One frame, or the reason why it cannot be had."""

    number: int | None
    """Counted from 1; None if the file is no video at all."""
    pixels: Pixels | None = None
    seconds: float | None = None
    """From the start of the video, if the file says."""
    fault: str = ""
    stated_frames: int = 0
    """The length that the file states, which may be an estimate or 0."""


def read_video(path: Path, after: int = 0) -> Generator[VideoFrame, None, None]:
    """Each frame beyond the first `after`. If some are missing, one more stands for them."""
    try:
        with open_limited(path, sys.maxsize) as file:
            is_cut = is_cut_video(file)
            with _decoder(file, after) as messages:
                yield from _frames(path, messages, after, is_cut)
    except OvalisError as error:
        yield VideoFrame(after + 1 if after else None, fault=str(error))


class _LastVideo(threading.local):
    """The video that a thread read last, so that frames asked for in order are decoded once."""

    identity: object = None
    number = 0
    frames: Iterator[VideoFrame] = iter(())


_last_video = _LastVideo()


def read_video_frame(path: Path, number: int) -> Pixels:
    """One frame, counted from 1. Seeking is not exact, so all before it are decoded."""
    identity = (path, path.stat().st_mtime_ns) if path.exists() else None
    if not identity or identity != _last_video.identity or number <= _last_video.number:
        _last_video.identity, _last_video.frames = identity, read_video(path, number - 1)
    _last_video.number = number
    for frame in _last_video.frames:
        if (frame.number or number) == number:
            if frame.pixels is None:
                raise OvalisError(frame.fault)
            return frame.pixels
    raise OvalisError(f"{path} has no frame {number}")


def _frames(path: Path, messages: Iterator[Any], after: int, is_cut: bool) -> Iterator[VideoFrame]:
    stated, last, is_short = next(messages, 0), after, True  # short unless the decoder says not
    for message in messages:
        match message:
            case (last, seconds, pixels):
                fault = "" if pixels is not None else f"{path} is damaged at frame {last}"
                yield VideoFrame(last, pixels, seconds, fault, stated)
            case (last, is_short):
                pass
    if not last:
        yield VideoFrame(None, fault=f"{path} is not a readable video")
    elif (is_short or is_cut) and last >= after:
        fault = f"{path} is cut short or damaged: frames are missing, and {last} were found"
        yield VideoFrame(last + 1, fault=fault)


@contextmanager
def _decoder(video: BinaryIO, after: int) -> Iterator[Iterator[Any]]:
    """The messages of a decoding process, which ends with the context."""
    settings = {name: value for name, value in os.environ.items() if name not in _LOG_SETTINGS}
    settings |= {"OPENCV_LOG_LEVEL": "SILENT", "OPENBLAS_NUM_THREADS": "1"}
    command = [sys.executable, "-P", video_process.__file__, str(after), str(MAX_PIXELS)]
    with (
        tempfile.TemporaryFile() as log,
        subprocess.Popen(
            command,
            stdin=video,
            stdout=subprocess.PIPE,
            stderr=log,
            env=settings,
            start_new_session=True,
        ) as process,
    ):
        try:
            yield _unpickled(process.stdout)
        finally:
            process.kill()


def _unpickled(stream: Any) -> Iterator[Any]:
    with suppress(EOFError, pickle.UnpicklingError):  # the second if the decoder crashed
        while True:
            yield pickle.load(stream)
