"""What the benchmarks share."""

import argparse
import subprocess
import sys
import time
from collections.abc import Callable, Iterable, Sequence
from functools import partial
from pathlib import Path
from typing import Any

import cv2
import numpy as np

from ovalis.arrays import Pixels
from ovalis.geometry import Ellipses
from ovalis.geometry.gaussian import resize_affine
from ovalis.io.sets import read_set

Labelled = tuple[Pixels, Ellipses]
Find = Callable[[Pixels, Ellipses], Ellipses]
"""An image and its truth, which only tuned peers look at, to detections."""


def run_parts(description: str | None, *parts: Callable[[Path], None]) -> None:
    parser = argparse.ArgumentParser(description=description)
    parser.add_argument("data", type=Path, help="the folder of labelled sets")
    parser.add_argument("only", nargs="*", help=", ".join(part.__name__ for part in parts))
    arguments = parser.parse_args()
    for part in parts:
        if not arguments.only or part.__name__ in arguments.only:
            print(f"\n## {part.__name__}\n", flush=True)
            part(arguments.data)


def load(folder: Path, step: int = 1) -> list[Labelled]:
    return [(image.read(), image.ellipses) for image in read_set(folder)[::step]]


def blind(find: Callable[..., Ellipses], **options: Any) -> Find:
    return lambda pixels, truth: find(pixels, **options)


def stretched(image: Labelled, x: float, y: float) -> Labelled:
    method = cv2.INTER_LINEAR if x >= 1 else cv2.INTER_AREA
    pixels = cv2.resize(image[0], None, fx=x, fy=y, interpolation=method)
    return pixels, image[1].transform(
        resize_affine(*np.divide(pixels.shape[1::-1], image[0].shape[1::-1]))
    )


def milliseconds(work: Callable[[], object], repeats: int = 5) -> float:
    """The median after one warm-up."""
    times = []
    for _ in range(repeats + 1):
        began = time.perf_counter()
        work()
        times.append(time.perf_counter() - began)
    return 1000 * float(np.median(times[1:]))


def median_time(find: Find, images: Sequence[Labelled], repeats: int = 3) -> float:
    return float(np.median([milliseconds(partial(find, *image), repeats) for image in images]))


def command(*words: object) -> tuple[float, float]:
    """Seconds and peak megabytes of one whole `ovalis` process."""
    return python("-m", "ovalis", *words)


def python(*words: object) -> tuple[float, float]:
    """The same of any Python process."""
    # Started from a small process, because a child's peak begins at its parent's.
    watcher = (
        "import resource, subprocess, sys, time; began = time.perf_counter()\n"
        "subprocess.run(sys.argv[1:], check=True, stdout=subprocess.DEVNULL)\n"
        "print(time.perf_counter() - began, resource.getrusage(resource.RUSAGE_CHILDREN).ru_maxrss / 1024)"
    )
    line = [sys.executable, "-c", watcher, sys.executable, *map(str, words)]
    done = subprocess.run(line, capture_output=True, text=True)
    if done.returncode:
        raise RuntimeError(done.stderr)
    seconds, megabytes = map(float, done.stdout.split())
    return seconds, megabytes


def table(header: Sequence[str], rows: Iterable[Sequence[object]]) -> None:
    """Markdown, printed row by row."""
    print("| " + " | ".join(header) + " |\n|" + "---|" * len(header))
    for row in rows:
        cells = (
            f"{cell:.{3 if abs(cell) < 2 else 1}f}" if isinstance(cell, float) else str(cell)
            for cell in row
        )
        print("| " + " | ".join(cells) + " |", flush=True)
