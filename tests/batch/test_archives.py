import resource
import subprocess
import sys

import cv2
import pytest

from ovalis import OvalisError
from ovalis.batch import outputs
from ovalis.batch.detect import detect_files
from ovalis.io.images import encode_image
from tests.pictures import THREE_HOLES, plate, read_rows

DETECT = [sys.executable, "-m", "ovalis", "detect"]


def fill(folder, count):
    folder.mkdir()
    pictures = [encode_image(plate(THREE_HOLES[:holes]), ".png") for holes in range(4)]
    for number in range(count):
        (folder / f"{number:04}.png").write_bytes(pictures[number % 4])
    return folder


def all_outputs(folder, stem):
    return {
        "csv": folder / f"{stem}.csv",
        "json": folder / f"{stem}.json",
        "summary": folder / f"{stem}.summary.csv",
    }


def contents(paths):
    return [path.read_bytes() for path in paths.values()]


@pytest.fixture(scope="module")
def archive(tmp_path_factory):
    """A folder of images, and what an unbroken run writes for it."""
    home = tmp_path_factory.mktemp("archive")
    detect_files([fill(home / "images", 200)], jobs=1, **all_outputs(home, "whole"))
    return home / "images", contents(all_outputs(home, "whole"))


@pytest.mark.parametrize("jobs", [3, 5])
def test_threads_and_processes_write_the_same_files(archive, tmp_path, jobs):
    detect_files([archive[0]], jobs=jobs, **all_outputs(tmp_path, "out"))
    assert contents(all_outputs(tmp_path, "out")) == archive[1]


def test_resume_after_kill_9(archive, tmp_path):
    paths = all_outputs(tmp_path, "out")
    script = (
        "import os, sys, pathlib, ovalis.batch.outputs as o, ovalis.batch.detect as r\n"
        "def step(result, done, total):\n"
        "    o._JOURNAL_SECONDS = 0 if done < 50 else 99\n"
        "    if done == 150: os.kill(os.getpid(), 9)\n"
        "images, csv, json, summary = map(pathlib.Path, sys.argv[1:])\n"
        "r.detect_files([images], csv=csv, json=json, summary=summary, on_outcome=step)"
    )
    assert (
        subprocess.run([sys.executable, "-c", script, archive[0], *paths.values()]).returncode == -9
    )
    redone = []
    journal = detect_files(
        [archive[0]], resume=True, on_outcome=lambda _, done, total: redone.append(done), **paths
    )
    assert (redone[0], journal.done) == (51, 200)
    assert contents(paths) == archive[1]
    detect_files([archive[0]], resume=True, **paths)
    assert contents(paths) == archive[1]


def test_resume_after_a_full_disk(archive, tmp_path):
    command = [*DETECT, archive[0], "--csv", tmp_path / "out.csv", "--json", tmp_path / "out.json"]
    command += ["--summary", tmp_path / "out.summary.csv"]
    full = subprocess.run(
        command,
        capture_output=True,
        text=True,
        preexec_fn=lambda: resource.setrlimit(resource.RLIMIT_FSIZE, (30_000, 30_000)),
    )
    assert full.returncode == 2 and "Traceback" not in full.stderr
    assert subprocess.run([*command, "--resume"], capture_output=True).returncode == 0
    assert contents(all_outputs(tmp_path, "out")) == archive[1]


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
    detect_files([images], csv=csv, rims="outer")
    with pytest.raises(OvalisError, match="another rims"):
        detect_files([images], csv=csv, resume=True)
    detect_files([images], csv=csv)
    (images / "0001.png").unlink()
    with pytest.raises(OvalisError, match="come or gone"):
        detect_files([images], csv=csv, resume=True)
    assert csv.read_bytes() == before


def test_a_stack_resumes_at_the_page_where_it_stopped(tmp_path, monkeypatch):
    def stop(outcome, done, expected):
        assert expected == 4
        if done == 2:
            raise KeyboardInterrupt

    monkeypatch.setattr(outputs, "_JOURNAL_SECONDS", 0)
    stack, summary, lines = tmp_path / "stack.tif", tmp_path / "summary.csv", []
    cv2.imwritemulti(str(stack), [plate(THREE_HOLES[:holes]) for holes in range(4)])
    with pytest.raises(KeyboardInterrupt):
        detect_files([stack], summary=summary, on_outcome=stop)
    detect_files(
        [stack], summary=summary, resume=True, on_outcome=lambda o, *_: lines.extend(o.lines)
    )
    assert [line.split(":")[0] for line in lines] == ["stack.tif#3", "stack.tif#4"]
    assert [row["count"] for row in read_rows(summary)] == ["0", "1", "2", "3"]


def test_only_the_command_sets_opencvs_threads(tmp_path, run, monkeypatch):
    images, settings = fill(tmp_path / "images", 2), []
    monkeypatch.setattr(cv2, "setNumThreads", settings.append)
    assert run("detect", images, "--jobs", 4).status == 0
    assert settings == [2]
    detect_files([images], jobs=6)
    assert settings == [2]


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
                on_outcome=kill_one,
                **all_outputs(tmp_path, "out"),
            )
        assert processes[1].wait() == -9
    finally:
        for process in processes:
            process.kill()
    assert contents(all_outputs(tmp_path, "out")) == archive[1]
