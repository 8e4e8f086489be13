"""A camera as input. There is none here: a stand-in takes the place of OpenCV's."""

import os
import signal
import threading

import cv2
import pytest

from ovalis.batch.detect import DetectTask
from ovalis.batch.inspect import InspectTask
from ovalis.io.live import camera
from tests.live import SPEC, StandInCamera, picture
from tests.pictures import read_rows

DETECT = ("detect", "camera:0", "--summary", "s.csv", "--jobs", 1)
INSPECT = ("inspect", "camera:0", "--spec", "part.toml", "--summary", "s.csv", "--jobs", 1)


def press_ctrl_c():
    os.kill(os.getpid(), signal.SIGINT)


@pytest.fixture
def plug_in(monkeypatch, tmp_path):
    (tmp_path / "part.toml").write_text(SPEC)

    def plug(holes, at_end=press_ctrl_c):
        script = [None if count is None else picture(count) for count in holes]
        monkeypatch.setattr(cv2, "VideoCapture", StandInCamera(script, at_end))

    return plug


def column(tmp_path, name):
    return [row[name] for row in read_rows(tmp_path / "s.csv")]


def test_a_restart_adds_to_the_results_and_numbers_on(run, plug_in, tmp_path):
    plug_in([1, 2, 3])
    assert [run(*DETECT, "--draw", "marked").status for _ in range(2)] == [0, 0]
    assert column(tmp_path, "image") == [f"camera:0#{number}" for number in range(1, 7)]
    assert column(tmp_path, "count") == list("123123")
    assert column(tmp_path, "time") == sorted(column(tmp_path, "time"))
    assert len(list(tmp_path.glob("marked/camera-0#*.jpg"))) == 6
    refused = run(*DETECT, "--draw", "marked", "--threshold", 0.9)
    assert refused.status == 2 and "another threshold" in refused.err


@pytest.mark.parametrize(("holes", "status"), [([3, 3], 0), ([3, 2], 1), ([3, None, 3], 2)])
def test_ctrl_c_gives_the_status_of_the_parts(run, plug_in, holes, status):
    plug_in(holes)
    assert run(*INSPECT).status == status


@pytest.mark.parametrize(
    ("words", "task", "status"), [(DETECT, DetectTask, 0), (INSPECT, InspectTask, 2)]
)
def test_every_dropped_frame_is_listed_and_counted(
    run, plug_in, tmp_path, monkeypatch, words, task, status
):
    def held_up(self, frame, detector):
        if frame.page:  # not the rehearsal
            all_sent.wait()
        return process(self, frame, detector)

    def end():
        all_sent.set()
        press_ctrl_c()

    all_sent, process = threading.Event(), task.process
    monkeypatch.setattr(camera, "_LONGEST_WAIT_SECONDS", -1)
    monkeypatch.setattr(task, "process", held_up)
    plug_in([3] * 40, end)
    done = run(*words)
    assert column(tmp_path, "image") == [f"camera:0#{number}" for number in range(1, 41)]
    dropped = sum("dropped" in error for error in column(tmp_path, "error"))
    assert 30 <= dropped <= 32
    assert done.status == status and f"{dropped} of 40 frames dropped" in done.err


def test_an_unplugged_camera_ends_the_run_with_its_results(run, plug_in, tmp_path):
    plug_in([1, 2], at_end=None)
    done = run(*DETECT)
    assert done.status == 2 and "unplugged" in done.err
    assert column(tmp_path, "count") == ["1", "2", ""]


@pytest.mark.parametrize(
    ("words", "message"),
    [
        (["camera:1"], "Cannot open camera:1"),
        (["camera:0", "camera:1"], "only input"),
        (["camera:0", "--like", "40,50"], "label file"),
        (["camera:front"], "as in camera:0"),
    ],
)
def test_a_slip_costs_no_results(run, plug_in, tmp_path, words, message):
    plug_in([1])
    done = run("detect", *words, "--csv", "out.csv")
    assert done.status == 2 and message in done.err
    assert not (tmp_path / "out.csv").exists()


def test_examples_come_from_a_saved_picture(run, plug_in, tmp_path):
    cv2.imwrite(str(tmp_path / "saved.png"), picture(3))
    (tmp_path / "like.csv").write_text("image,cx,cy,a,b,theta\nsaved.png,100,81,20,20,0\n")
    plug_in([2, 3])
    assert [run(*DETECT, "--like", "like.csv").status for _ in range(2)] == [
        0,
        0,
    ]
    assert column(tmp_path, "count") == list("1111")
