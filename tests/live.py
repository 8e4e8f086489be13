"""Videos, a stand-in camera, and runs that go on beside the test."""

import threading
import time
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager
from functools import cache

import cv2
import numpy as np

from tests.pictures import THREE_HOLES, plate

SPEC = """unit = "px"
holes = [{diameter = 24, tolerance = 1, count = 2}, {diameter = 40, tolerance = 1, count = 1}]
"""


@cache
def picture(holes, seed=0):
    return plate(THREE_HOLES[:holes], seed=seed)


def encoded(holes, suffix=".png", seed=0):
    return cv2.imencode(suffix, picture(holes, seed))[1].tobytes()


def write_video(path, pictures, codec="MJPG"):
    path.parent.mkdir(parents=True, exist_ok=True)
    size = pictures[0].shape[::-1]
    writer = cv2.VideoWriter(str(path), cv2.CAP_FFMPEG, cv2.VideoWriter.fourcc(*codec), 25, size)
    for pixels in pictures:
        writer.write(np.dstack([pixels] * 3))
    writer.release()
    return path


def until(condition):
    """Wait for it. The limit only keeps a broken test from hanging."""
    deadline = time.monotonic() + 120
    while not condition():
        assert time.monotonic() < deadline
        time.sleep(0.01)


@contextmanager
def running(function, *arguments, **options):
    """A run on another thread, which is stopped at the end. Yields the list of its outcomes."""
    stop, outcomes = threading.Event(), []
    options.setdefault("on_outcome", lambda outcome, *_: outcomes.append(outcome))
    with ThreadPoolExecutor(1) as pool:
        run = pool.submit(function, *arguments, stop=stop, jobs=1, **options)
        try:
            yield outcomes
        finally:
            stop.set()
            run.result()


class StandInCamera:
    """Takes the place of `cv2.VideoCapture`. Each opening plays the script, where None is a failure.

    After the script it is unplugged, or it calls `at_end`.
    """

    def __init__(self, script, at_end=None):
        self.script, self.at_end = script, at_end

    def __call__(self, index):
        self._rest, self._is_there = iter(self.script), index == 0
        return self

    def isOpened(self):
        return self._is_there

    def read(self):
        pixels = next(self._rest, "end")
        if isinstance(pixels, np.ndarray):
            return True, np.dstack([pixels] * 3)
        if pixels and self.at_end:
            self.at_end()
        return False, None

    def release(self):
        pass
