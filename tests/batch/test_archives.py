import resource
import subprocess
import sys

import pytest

from ovalis import OvalisError
from ovalis.batch import outputs
from ovalis.batch.run import detect_files
from ovalis.io.images import encode_image
from tests.pictures import THREE_HOLES, plate

DETECT = [sys.executable, "-m", "ovalis", "detect"]


def fill(folder, count):
    folder.mkdir()
    pictures = [encode_image(plate(THREE_HOLES[:holes]), ".png") for holes in range(4)]
    for number in range(count):
        (folder / f"{number:04}.png").write_bytes(pictures[number % 4])
    return folder


def both(folder, stem):
    return {"csv": folder / f"{stem}.csv", "json": folder / f"{stem}.json"}


def contents(paths):
    return [path.read_bytes() for path in paths.values()]


@pytest.fixture(scope="module")
def archive(tmp_path_factory):
    """A folder of images, and what an unbroken run writes for it."""
    home = tmp_path_factory.mktemp("archive")
    detect_files([fill(home / "images", 200)], jobs=1, **both(home, "whole"))
    return home / "images", contents(both(home, "whole"))


@pytest.mark.parametrize("jobs", [3, 5])
def test_threads_and_processes_write_the_same_files(archive, tmp_path, jobs):
    detect_files([archive[0]], jobs=jobs, **both(tmp_path, "out"))
    assert contents(both(tmp_path, "out")) == archive[1]


def test_resume_after_kill_9(archive, tmp_path):
    paths = both(tmp_path, "out")
    script = (
        "import os, sys, pathlib, ovalis.batch.outputs as o, ovalis.batch.run as r\n"
        "def step(result, done, total):\n"
        "    o._JOURNAL_SECONDS = 0 if done < 50 else 99\n"
        "    if done == 150: os.kill(os.getpid(), 9)\n"
        "images, csv, json = map(pathlib.Path, sys.argv[1:])\n"
        "r.detect_files([images], csv=csv, json=json, on_file=step)"
    )
    assert (
        subprocess.run([sys.executable, "-c", script, archive[0], *paths.values()]).returncode == -9
    )
    redone = []
    journal = detect_files(
        [archive[0]], resume=True, on_file=lambda _, done, total: redone.append(done), **paths
    )
    assert (redone[0], journal.images) == (51, 200)
    assert contents(paths) == archive[1]
    detect_files([archive[0]], resume=True, **paths)
    assert contents(paths) == archive[1]


def test_resume_after_a_full_disk(archive, tmp_path):
    command = [*DETECT, archive[0], "--csv", tmp_path / "out.csv", "--json", tmp_path / "out.json"]
    full = subprocess.run(
        command,
        capture_output=True,
        text=True,
        preexec_fn=lambda: resource.setrlimit(resource.RLIMIT_FSIZE, (30_000, 30_000)),
    )
    assert full.returncode == 2 and "Traceback" not in full.stderr
    assert subprocess.run([*command, "--resume"], capture_output=True).returncode == 0
    assert contents(both(tmp_path, "out")) == archive[1]


def test_resume_refuses_to_mix(tmp_path, monkeypatch):
    monkeypatch.setattr(outputs, "_JOURNAL_SECONDS", 0)
    images, csv = fill(tmp_path / "images", 4), tmp_path / "out.csv"
    detect_files([images], csv=csv)
    before = csv.read_bytes()
    for change, message in (
        ({"model": "knots"}, "another model"),
        ({"threshold": 0.9}, "another threshold"),
    ):
        with pytest.raises(OvalisError, match=message):
            detect_files([images], csv=csv, resume=True, **change)
    (images / "0001.png").unlink()
    with pytest.raises(OvalisError, match="come or gone"):
        detect_files([images], csv=csv, resume=True)
    assert csv.read_bytes() == before


def test_a_cluster_survives_losing_a_worker(archive, tmp_path):
    def dask(*words):
        options = [
            "--host",
            "127.0.0.1",
            "--no-dashboard",
            "--dashboard-address",
            "127.0.0.1:0",
            "--scheduler-file",
            tmp_path / "scheduler.json",
        ]
        return subprocess.Popen(
            [sys.executable, "-m", "dask", *words, *options],
            stderr=subprocess.DEVNULL,
            cwd=tmp_path,
        )

    def kill_one(result, done, total):
        if done == 40:
            processes[1].kill()

    from distributed import Client

    processes = [
        dask("scheduler", "--port", "0"),
        *(dask("worker", "--nthreads", "1", "--no-nanny") for _ in range(2)),
    ]
    try:
        with Client(scheduler_file=str(tmp_path / "scheduler.json"), timeout=120) as client:
            client.wait_for_workers(2, timeout=120)
            detect_files(
                [archive[0]],
                cluster=client.scheduler.address,
                on_file=kill_one,
                **both(tmp_path, "out"),
            )
        assert processes[1].wait() == -9
    finally:
        for process in processes:
            process.kill()
    assert contents(both(tmp_path, "out")) == archive[1]
