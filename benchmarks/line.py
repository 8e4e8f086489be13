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
import numpy as np

from benchmarks.common import run_parts, table
from ovalis.arrays import Pixels
from ovalis.io.images import encode_image
from ovalis.io.sets import read_set

FRAMES = int(os.environ.get("FRAMES", 100_000))
CHECKPOINTS = (FRAMES // 100, FRAMES // 10, FRAMES // 2, FRAMES)
FILES_AHEAD = 20
"""The stand-in for a camera stays this far ahead of the results."""
SPARE_FRAMES = 200
"""With these to come, the decoder is still there to be measured at the last checkpoint."""
FRAMES_PER_PART = 16
WINDOW_PX = 32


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
        record = sum(path.stat().st_size for path in Path(scratch).glob(".*.arrivals"))
    doubled = sum(times - 1 for times in Counter(row["image"] for row in results).values())
    objects = sum(int(row["count"]) for row in results)
    print(
        f"\nStatus {process.returncode}: {len(results)} rows, {doubled} doubled, {objects} objects, "
        f"and a record of {record / 1e6:.1f} MB"
    )


def hole_windows(data: Path) -> list[Pixels]:
    """A small frame round each hole of a photographed table."""
    plate = min(read_set(data / "holes"), key=lambda image: image.ellipses.diameter.mean())
    pixels, centres = plate.read(), plate.ellipses.params[:, :2].tolist()
    return [cv2.getRectSubPix(pixels, (WINDOW_PX, WINDOW_PX), centre) for centre in centres]


def video(data: Path) -> None:
    """`round`, on a belt that is empty between the parts."""
    windows = [cv2.cvtColor(window, cv2.COLOR_RGB2BGR) for window in hole_windows(data)]
    belt = np.full_like(windows[0], windows[0][0, 0])
    with tempfile.TemporaryDirectory() as scratch:
        path = Path(scratch, "line.avi")
        writer = cv2.VideoWriter(str(path), cv2.VideoWriter.fourcc(*"MJPG"), 25, (WINDOW_PX,) * 2)
        for number in range(FRAMES + SPARE_FRAMES):
            part, step = divmod(number, FRAMES_PER_PART)
            writer.write(belt if step else windows[part % len(windows)])
        writer.release()
        follow([path], lambda done, process: None)


def watch(data: Path) -> None:
    """`circles-svm`, on files that are dropped in no name order and all stay in one folder."""
    files = [encode_image(window, ".png") for window in hole_windows(data)]
    with tempfile.TemporaryDirectory() as scratch:

        def drop(number: int) -> None:
            name = f"{number * 7919 % 1_000_003:07}.png"  # two primes, so no name comes twice
            Path(scratch, name).write_bytes(files[number % len(files)])

        def on_result(done: int, process: int) -> None:
            if done + FILES_AHEAD <= FRAMES:
                drop(done + FILES_AHEAD - 1)
            if done == FRAMES:
                os.kill(process, signal.SIGTERM)

        for number in range(FILES_AHEAD):
            drop(number)
        follow([scratch, "--watch", "--model", "circles-svm"], on_result)


if __name__ == "__main__":
    run_parts(__doc__, video, watch)
