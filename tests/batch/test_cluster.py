"""A cluster that cannot do the work ends the run with a message, and not with status 1."""

import threading

import pytest
from distributed import LocalCluster

from ovalis.batch import cluster, workers
from ovalis.batch.detect import DetectTask
from ovalis.io.images import write_image
from tests.pictures import THREE_HOLES, plate


@pytest.fixture
def scheduler(tmp_path, monkeypatch):
    """One with no worker."""
    write_image(tmp_path / "a.png", plate(THREE_HOLES))
    monkeypatch.setattr(workers, "_CHECK_SECONDS", 0.1)
    monkeypatch.setattr(cluster, "_ANSWER_SECONDS", 2)
    local = {"host": "127.0.0.1", "protocol": "tcp", "dashboard_address": None}
    with LocalCluster(n_workers=0, processes=False, **local) as running:
        yield running


def test_without_workers_the_run_says_so_and_ends(run, scheduler, tmp_path, monkeypatch):
    monkeypatch.setattr(cluster, "_SECONDS_WITHOUT_WORKERS", 0.3)
    run("detect", "a.png", "--csv", "out.csv")
    before = (tmp_path / "out.csv").read_bytes()
    done = run("detect", "a.png", "--csv", "out.csv", "--cluster", scheduler.scheduler_address)
    assert done.status == 2 and "Waiting for a worker" in done.err and "dask worker" in done.err
    assert (tmp_path / "out.csv").read_bytes() == before


def test_a_lost_scheduler_is_named(run, scheduler):
    (closing := threading.Timer(1, scheduler.close)).start()
    done = run("detect", "a.png", "--cluster", scheduler.scheduler_address)
    closing.join()
    assert done.status == 2 and "ovalis: " in done.err and "Dask scheduler" in done.err


def test_a_fault_in_the_program_is_no_failed_part(run, tmp_path, monkeypatch):
    write_image(tmp_path / "a.png", plate(THREE_HOLES))
    monkeypatch.setattr(DetectTask, "process", lambda *_: 1 / 0)
    done = run("detect", "a.png")
    assert done.status == 2 and "ZeroDivisionError" in done.err
