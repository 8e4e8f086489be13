"""Memory over 100,000 frames of a video and of a watched folder. Linux only.

The frames are small, so that a run takes minutes. Memory that is kept for each frame would show
whatever their size.
"""

import csv
import os
import signal
import subprocess
import sys
import tempfile
from collections import Counter
from collections.abc import Callable
from pathlib import Path

import cv2

from benchmarks.common import knot_strips, run_parts, table
from ovalis.io.images import encode_image
from ovalis.io.sets import read_set

FRAMES = int(os.environ.get("FRAMES", 100_000))
CHECKPOINTS = (FRAMES // 100, FRAMES // 10, FRAMES // 2, FRAMES)
FILES_AHEAD = 20
"""The stand-in for a camera stays this far ahead of the results."""
WINDOW_PX = 48


def megabytes(process: int) -> int:
    """The peak so far."""
    status = Path(f"/proc/{process}/status").read_text()
    return int(status.partition("VmHWM:")[2].split()[0]) // 1024


def follow(words: list[object], on_result: Callable[[int, int], None]) -> None:
    """Run `detect`, call `on_result` with the count and the process id, and check the summary."""
    with tempfile.TemporaryDirectory() as scratch:
        summary = Path(scratch, "summary.csv")
        words = [*words, "--csv", Path(scratch, "all.csv"), "--summary", summary, "--jobs", 1]
        command = [sys.executable, "-m", "ovalis", "detect", *map(str, words)]
        rows = []
        with subprocess.Popen(command, stdout=subprocess.PIPE) as process:
            for done, _ in enumerate(process.stdout or (), 1):
                if done in CHECKPOINTS:
                    tasks = Path(f"/proc/{process.pid}/task").glob("*/children")
                    helpers = [int(child) for task in tasks for child in task.read_text().split()]
                    rows.append([f"{done:,}", megabytes(process.pid), sum(map(megabytes, helpers))])
                on_result(done, process.pid)
        table(["Frames", "Peak MB", "Decoder's peak MB"], rows)
        with summary.open(newline="") as file:
            results = list(csv.DictReader(file))
    doubled = sum(times - 1 for times in Counter(row["image"] for row in results).values())
    objects = sum(int(row["count"]) for row in results)
    print(
        f"\nStatus {process.returncode}: {len(results)} rows, {doubled} doubled, {objects} objects"
    )


def video(data: Path) -> None:
    """`round`, on a window that pans over a photographed plate."""
    plate = min(read_set(data / "holes"), key=lambda image: image.ellipses.diameter.mean())
    pixels = cv2.cvtColor(plate.read(), cv2.COLOR_RGB2BGR)
    centres = plate.ellipses.params[:, :2].tolist()
    windows = [cv2.getRectSubPix(pixels, (WINDOW_PX, WINDOW_PX), centre) for centre in centres]
    with tempfile.TemporaryDirectory() as scratch:
        path = Path(scratch, "line.avi")
        writer = cv2.VideoWriter(str(path), cv2.VideoWriter.fourcc(*"MJPG"), 25, (WINDOW_PX,) * 2)
        # With more to come, the decoder is still there to be measured at the last checkpoint.
        for number in range(FRAMES + FILES_AHEAD * 5):
            writer.write(windows[number % len(windows)])
        writer.release()
        follow([path], lambda done, process: None)


def watch(data: Path) -> None:
    """`knots`, on files that are dropped in no name order and all stay in one folder."""
    strips = [encode_image(strip, ".jpg") for strip in knot_strips(data)]
    with tempfile.TemporaryDirectory() as scratch:

        def drop(number: int) -> None:
            name = f"{number * 7919 % 1_000_003:07}.jpg"  # two primes, so no name comes twice
            Path(scratch, name).write_bytes(strips[number % len(strips)])

        def on_result(done: int, process: int) -> None:
            if done + FILES_AHEAD <= FRAMES:
                drop(done + FILES_AHEAD - 1)
            if done == FRAMES:
                os.kill(process, signal.SIGTERM)

        for number in range(FILES_AHEAD):
            drop(number)
        follow([scratch, "--watch", "--model", "knots"], on_result)


if __name__ == "__main__":
    run_parts(__doc__, video, watch)
