"""Decodes one video in a process of its own, for `ovalis.io.video`.

FFmpeg patches a damaged frame with pixels from other frames, and says so only on standard error.
Here that stream is ours to read. A decoder that crashes also takes nothing else with it.

Standard input is the video, standard error is a scratch file, and the arguments are the number
of frames to pass over and the most pixels in one. Standard output gets these pickles:

1. The number of frames that the file states.
2. For each frame: its number, its time in seconds, and its pixels or None if it is damaged.
3. The number of frames that were found, and whether any are known to be missing.
"""

import os
import pickle
import re
import signal
import sys
from collections.abc import Iterator
from typing import Any

import cv2

_DAMAGE = re.compile(
    rb"error while decoding|error at MB|Invalid NAL|Error splitting|decode_slice_header|no frame"
    rb"|missing picture|reference picture missing|Could not find ref|Error parsing|outside the valid"
    rb"|damaged|corrupt|mismatch|error (dc|count|y=)|bad vlc|overread \d\d|Failed to decode"
    rb"|EBML number|exceeds containing|ended prematurely|partial file",
    re.IGNORECASE,
)
"""FFmpeg's words for lost picture data. Its other complaints, as of metadata, do no harm."""
_MOST_FAILURES_IN_A_ROW = 1000  # OpenCV answers alike for a damaged frame and for the end
_REORDER_FRAMES = 4  # a frame may be decoded this long before it is shown
_INTRA_FRAME = ord("I")
_GREY_FORMATS = (b"Y800", b"Y1\0\x10")  # 8 and 16 bits
_LOG_BYTES = 1_000_000
_STANDARD_ERROR = 2


def _complained() -> bool:
    """Whether FFmpeg has reported damage since the last call."""
    os.lseek(_STANDARD_ERROR, 0, os.SEEK_SET)
    if log := os.read(_STANDARD_ERROR, _LOG_BYTES):
        os.ftruncate(_STANDARD_ERROR, os.lseek(_STANDARD_ERROR, 0, os.SEEK_SET))
    return bool(_DAMAGE.search(log))


def _shown(capture: cv2.VideoCapture) -> Any:
    """The grabbed frame as a player shows it: grey or RGB, upright, with square pixels."""
    done, pixels = capture.retrieve()
    if not done:
        return None
    across, down = capture.get(cv2.CAP_PROP_SAR_NUM), capture.get(cv2.CAP_PROP_SAR_DEN)
    if across > 0 and down > 0 and across != down:
        if capture.get(cv2.CAP_PROP_ORIENTATION_META) % 180:
            across, down = down, across
        least = min(across, down)
        pixels = cv2.resize(pixels, None, fx=across / least, fy=down / least)
    return cv2.cvtColor(pixels, cv2.COLOR_BGR2RGB, dst=pixels) if pixels.ndim == 3 else pixels


def _messages(capture: cv2.VideoCapture, after: int, is_avi: bool) -> Iterator[object]:
    stated = int(capture.get(cv2.CAP_PROP_FRAME_COUNT))
    yield stated
    _complained()  # opening tries the first frames, which are decoded again
    number = failures = doubted_until = 0
    damaged, intra_only, seconds = False, True, 0.0
    while failures < _MOST_FAILURES_IN_A_ROW:
        if not capture.grab():
            failures += 1
            continue
        for lost in range(max(number, after), number + failures):
            yield lost + 1, None, None
        number += failures + 1
        is_intra = capture.get(cv2.CAP_PROP_FRAME_TYPE) == _INTRA_FRAME
        intra_only &= is_intra
        # Damage spreads to every frame that builds on it, so it lasts until one that stands alone.
        if _complained() and not (failures and intra_only):
            damaged, doubted_until = True, number + (0 if intra_only else _REORDER_FRAMES)
        elif is_intra and number > doubted_until:
            damaged = False
        elif failures:
            damaged = True
        failures, seconds = 0, capture.get(cv2.CAP_PROP_POS_MSEC) / 1000
        if number > after:
            is_timed = seconds > 0 or number == 1
            yield number, seconds if is_timed else None, None if damaged else _shown(capture)
    # AVI's reader steps over damage without a word. Other containers only estimate their length.
    is_short = is_avi and intra_only and round(seconds * capture.get(cv2.CAP_PROP_FPS)) + 1 < stated
    yield number, is_short or _complained()


def _main() -> None:
    for stop in (signal.SIGINT, signal.SIGTERM):  # the run decides when this process ends
        signal.signal(stop, signal.SIG_IGN)
    video: Any = sys.stdin.buffer
    video.seek(0)
    is_avi = video.read(4) == b"RIFF"
    video.seek(0)
    # On one thread, a complaint comes with the frame that it is about.
    cv2.setNumThreads(1)
    capture = cv2.VideoCapture(video, cv2.CAP_FFMPEG, [cv2.CAP_PROP_N_THREADS, 1])
    after, most_pixels = map(int, sys.argv[1:])
    area = capture.get(cv2.CAP_PROP_FRAME_WIDTH) * capture.get(cv2.CAP_PROP_FRAME_HEIGHT)
    if not capture.isOpened() or area > most_pixels:
        return
    capture.set(cv2.CAP_PROP_ORIENTATION_AUTO, 1)
    pixel_format = int(capture.get(cv2.CAP_PROP_CODEC_PIXEL_FORMAT)) % 2**32
    if pixel_format.to_bytes(4, "little") in _GREY_FORMATS:
        capture.set(cv2.CAP_PROP_CONVERT_RGB, 0)
    for message in _messages(capture, after, is_avi):
        pickle.dump(message, sys.stdout.buffer, pickle.HIGHEST_PROTOCOL)
        sys.stdout.buffer.flush()
    capture.release()


if __name__ == "__main__":
    _main()
