"""Every model and command through Python, the command line and HTTP, small and large. Linux only."""

import itertools
import os
import re
import shutil
import subprocess
import sys
import tempfile
import time
from collections.abc import Iterator
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager
from functools import partial
from http.client import HTTPConnection
from pathlib import Path

import cv2
import numpy as np

import ovalis
from benchmarks.common import command, milliseconds, python, run_parts, table
from benchmarks.line import hole_windows
from ovalis.arrays import Pixels
from ovalis.io.images import decode_image, encode_image, write_image
from ovalis.io.sets import read_set
from ovalis.synthetic.camera import Camera, dot_grid

ARCHIVE_COLUMNS = ("Frames", "Seconds", "Frames a second", "Peak MB")
MEGAPIXELS = (0.1, 0.8, 12, 100)
HOLES = {0.1: (10,), 0.8: (10, 100, 1000), 12: (100, 1000, 10_000), 100: (10_000,)}


def plate(megapixels: float, holes: int) -> Pixels:
    side, columns = int(1000 * megapixels**0.5), int(np.ceil(holes**0.5))
    pixels = np.full((side, side, 3), 180, np.uint8)
    for k in range(holes):
        centre = ((np.array(divmod(k, columns)) + 0.5) * side / columns * 16).astype(int).tolist()
        cv2.circle(pixels, centre, 9 * 16, (40, 40, 40), -1, cv2.LINE_AA, 4)
    grain = np.random.default_rng(0).integers(0, 8, (side, side, 1), np.uint8)
    return np.asarray(cv2.GaussianBlur(pixels, (0, 0), 0.7) + grain)


def board(data: Path, megapixels: float) -> Pixels:
    """Real frames end to end, at full size from 12 megapixels."""
    frames = read_set(data / ("board" if megapixels > 1 else "knots/val"))[:24]
    width, height = (2766, 1024) if megapixels > 1 else (612, 224)
    rows = int(megapixels * 1e6 / width)
    return np.vstack([frames[k % 24].read()[:, :width] for k in range(-(-rows // height))])[:rows]


@contextmanager
def server(*folder: str) -> Iterator[tuple[int, int]]:
    """The port and process id of `ovalis serve` on loopback."""
    with subprocess.Popen(
        [sys.executable, "-m", "ovalis", "serve", *folder, "--port", "0"],
        stderr=subprocess.PIPE,
        text=True,
    ) as process:
        try:
            yield (
                next(
                    int(found[1])
                    for line in process.stderr or ()
                    if (found := re.search(r":(\d+)/", line))
                ),
                process.pid,
            )
        finally:
            process.kill()


def post(connection: HTTPConnection, model: str, body: bytes) -> bytes:
    connection.request("POST", f"/api/detect?model={model}", body)
    answer = connection.getresponse()
    if answer.status != 200:
        raise RuntimeError(answer.read())
    return answer.read()


def sizes(data: Path) -> None:
    def rows(port: int, path: Path) -> Iterator[list[object]]:
        cases = [
            (m, size, count)
            for m in ("round", "circles-svm")
            for size in MEGAPIXELS
            for count in HOLES[size]
        ]
        for model, size, count in cases + [
            (m, size, 0) for m in ("knots", "knots-rcnn") for size in MEGAPIXELS
        ]:
            path.write_bytes(
                body := encode_image(plate(size, count) if count else board(data, size), ".jpg")
            )
            pixels, repeats = decode_image(body), 15 if size < 1 else 1
            works = (
                partial(ovalis.detect, pixels, model),
                partial(ovalis.detect, path, model),
                partial(post, HTTPConnection("127.0.0.1", port), model, body),
            )
            times = [milliseconds(work, repeats) for work in works]
            seconds, memory = command(
                "detect", path, "--model", model, "--csv", path.with_suffix(".csv")
            )
            yield [
                f"`{model}`",
                str(size),
                works[0]().count,
                *times,
                f"{seconds:.2f}",
                round(memory),
            ]

    with server() as (port, _), tempfile.TemporaryDirectory() as scratch:
        header = [
            "Model",
            "Megapixels",
            "Objects",
            "Array, ms",
            "JPEG file, ms",
            "HTTP, ms",
            "Command, s",
            "Peak MB",
        ]
        table(header, rows(port, Path(scratch, "image.jpg")))


def start_up(data: Path) -> None:
    """The other commands' times are in `lumber` and `teaching`."""
    with tempfile.TemporaryDirectory() as scratch:
        home, rng = Path(scratch), np.random.default_rng(0)
        write_image(one := home / "one.jpg", plate(0.8, 100))
        write_image(grid := home / "grid.png", Camera().photograph(dot_grid(11, 9, 12), rng))
        os.environ["NUMBA_CACHE_DIR"] = str(home / "empty-cache")
        rows = [["`detect one.jpg`, first run", *command("detect", one)]]
        del os.environ["NUMBA_CACHE_DIR"]
        command("inspect", grid, "--draft", home / "part.toml")
        jobs = {
            "`--version`": ("--version",),
            "`detect one.jpg`": ("detect", one),
            "`calibrate`, 99 dots": (
                "calibrate",
                grid,
                "--grid",
                "11x9",
                "--pitch",
                12,
                "--out",
                home / "c.json",
            ),
            "`inspect`, 99 holes": ("inspect", grid, "--spec", home / "part.toml"),
            "`match`, 922 faces": (
                "match",
                data / "knot-faces.csv",
                "--size",
                "5.5x1.5",
                "--csv",
                home / "m.csv",
            ),
            "`evaluate`, 1,513 frames": ("evaluate", data / "knots/val", "--model", "knots"),
            "`demo`": ("demo", "--out", home / "demo"),
        }
        bare = "import cv2, onnxruntime"
        rows.append([f'`python -c "{bare}"`', *min(python("-c", bare) for _ in range(3))])
        rows += [[name, *min(command(*words) for _ in range(3))] for name, words in jobs.items()]
        rows.append(
            [
                "`convert`, 1,513 frames",
                *command("convert", data / "knots/val", home / "coco.json", "--to", "coco"),
            ]
        )
        table(
            ["Command", "Seconds", "Peak MB"],
            ([name, f"{seconds:.2f}", round(memory)] for name, seconds, memory in rows),
        )


def _archive_rows(
    frames: list[Path], counts: tuple[int, ...], model: str
) -> Iterator[list[object]]:
    """`detect` over links to the frames, in folders of a thousand."""
    with tempfile.TemporaryDirectory() as scratch:
        home = Path(scratch)
        for linked, count in itertools.pairwise((0, *counts)):
            for k in range(linked, count):
                (folder := home / "frames" / f"{k // 1000:03}").mkdir(parents=True, exist_ok=True)
                frame = frames[k % len(frames)]
                (folder / f"{k:06}{frame.suffix}").symlink_to(frame)
            seconds, memory = command(
                "detect", home / "frames", "--model", model, "--csv", home / "out.csv"
            )
            yield [f"{count:,}", seconds, round(count / seconds), round(memory)]


def throughput(data: Path) -> None:
    """`knots` on real frames."""
    frames = sorted((data / "knots/val/images").resolve().iterdir())
    table(ARCHIVE_COLUMNS, _archive_rows(frames, (1000, 10_000), "knots"))


def archive(data: Path) -> None:
    """Memory over 100,000 files. The frames are small and the model is the cheapest."""
    with tempfile.TemporaryDirectory() as scratch:
        for number, window in enumerate(hole_windows(data)):
            write_image(Path(scratch, f"{number}.png"), window)
        frames = sorted(Path(scratch).iterdir())
        table(ARCHIVE_COLUMNS, _archive_rows(frames, (1000, 100_000), "circles-svm"))


def load_test(data: Path) -> None:
    """Sixteen clients for a minute."""
    body = encode_image(plate(0.8, 100), ".jpg")
    with server() as (port, process), ThreadPoolExecutor(16) as pool:
        expected, end = (
            post(HTTPConnection("127.0.0.1", port), "round", body),
            time.monotonic() + 60,
        )

        def client() -> list[bool]:
            connection, answers = HTTPConnection("127.0.0.1", port), []
            while time.monotonic() < end:
                answers.append(post(connection, "round", body) == expected)
            return answers

        clients, memory = [pool.submit(client) for _ in range(16)], []
        for _ in range(4):
            time.sleep(15)
            memory.append(
                int(Path(f"/proc/{process}/statm").read_text().split()[1])
                * os.sysconf("SC_PAGE_SIZE")
                >> 20
            )
        answers = [same for future in clients for same in future.result()]
    table(
        ["Requests", "Wrong answers", "MB every 15 s"],
        [[len(answers), answers.count(False), memory]],
    )


def page(data: Path) -> None:
    """Frames a second while zooming and panning 5,000 outlines on 8000x2048, in headless Chromium."""
    from playwright.sync_api import sync_playwright

    sweep = """async () => {
      const canvas = document.getElementById("picture"), began = performance.now();
      for (let k = 0; k < 120; k++) {
        const at = { clientX: 400 + 4 * k, clientY: 400, deltaY: k < 60 ? -25 : 25 };
        canvas.dispatchEvent(new WheelEvent("wheel", at));
        await new Promise(requestAnimationFrame);
      }
      return 120000 / (performance.now() - began);
    }"""
    with tempfile.TemporaryDirectory() as scratch, sync_playwright() as playwright:
        write_image(Path(scratch, "sheet.jpg"), np.tile(plate(0.1, 36), (7, 26, 1))[:2048, :8000])
        with server(scratch) as (port, _):
            tab = playwright.chromium.launch(executable_path=shutil.which("chromium")).new_page()
            tab.goto(f"http://127.0.0.1:{port}/")
            tab.wait_for_selector("#rows .row")
            table(
                ["Outlines", "Frames a second"],
                [[tab.inner_text("#count"), float(tab.evaluate(sweep))]],
            )


if __name__ == "__main__":
    run_parts(__doc__, sizes, start_up, throughput, archive, load_test, page)
