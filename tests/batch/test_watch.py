"""A watched folder: each file once, never half written, and across a restart."""

import io
import json
import os
import signal
import subprocess
import sys
import threading

import cv2
import numpy as np
import pytest
import tifffile
from PIL import Image

import ovalis
from ovalis.batch.detect import detect_files
from ovalis.batch.inspect import inspect_files
from ovalis.io.live import noticing, settling
from ovalis.io.live.looks import look_at
from tests.live import SPEC, encoded, picture, running, until, write_video
from tests.pictures import THREE_HOLES, plate, read_rows


class Line:
    """A folder that a camera drops files in, and the summary of the watch."""

    def __init__(self, home):
        self.folder, self.summary, self._markers = home / "in", home / "s.csv", 0
        self.folder.mkdir()

    def watch(self, **options):
        return running(detect_files, [self.folder], watch=True, summary=self.summary, **options)

    def drop(self, name, data):
        (self.folder / name).parent.mkdir(exist_ok=True)
        (self.folder / name).write_bytes(data)

    def rows(self):
        return read_rows(self.summary) if self.summary.exists() else []

    def taken(self):
        return [(row["image"], row["count"]) for row in self.rows() if "marker" not in row["image"]]

    def wait_for(self, count):
        until(lambda: len(self.taken()) >= count)

    def let_it_look(self):
        """Return once the watch has had its chance at everything that is there now."""
        for _ in range(2):
            self._markers += 1
            self.drop(name := f"marker{self._markers}.png", encoded(0))
            until(lambda name=name: any(row["image"] == name for row in self.rows()))


@pytest.fixture
def line(tmp_path, monkeypatch):
    monkeypatch.setattr(settling, "_LAST_WAIT_SECONDS", 0.3)
    monkeypatch.setattr(settling, "_PATIENCE_SECONDS", 1000)
    return Line(tmp_path)


@pytest.fixture(params=["local", "share"])
def any_disk(request, monkeypatch):
    """A share sends no events, and does not say who has a file open."""
    if request.param == "share":
        monkeypatch.setattr(noticing.Events, "_listen", lambda self: None)
        monkeypatch.setattr(settling, "has_writer", lambda path: None)
        monkeypatch.setattr(settling, "_QUIET_SECONDS", 0.02)
        monkeypatch.setattr(noticing, "_LEAST_PAUSE_SECONDS", 0.02)


def test_each_file_once_in_any_name_order(line, any_disk):
    line.drop("m.png", encoded(1))
    with line.watch(draw=line.folder / "marked", csv=line.folder / "all.csv"):
        for count, (name, holes) in enumerate([("z.png", 2), ("a.png", 3), ("day/b.png", 0)], 1):
            line.wait_for(count)
            line.drop(name, encoded(holes))
        line.drop(".hidden/c.png", encoded(1))
        line.wait_for(4)
        os.utime(line.folder / "z.png")
        line.let_it_look()
        (line.folder / "a.png").rename(line.folder / "day/moved.png")
        line.let_it_look()
    assert line.taken() == [("m.png", "1"), ("z.png", "2"), ("a.png", "3"), ("day/b.png", "0")]


@pytest.mark.parametrize("suffix", [".jpg", ".tif"])
def test_a_writer_that_pauses_is_waited_for(line, any_disk, suffix):
    data = encoded(3, suffix)
    with line.watch():
        for end in (0, len(data) // 2, len(data) - 2):
            line.drop("a" + suffix, data[:end])
            line.let_it_look()
            assert line.taken() == []
        line.drop("a" + suffix, data)
        line.wait_for(1)
    assert line.taken() == [("a" + suffix, "3")]


def jpeg_with_thumbnail():
    data, thumbnail = encoded(3, ".jpg"), encoded(0, ".jpg")
    return data[:2] + b"\xff\xe5" + (len(thumbnail) + 2).to_bytes(2) + thumbnail + data[2:]


def saved(save):
    save(file := io.BytesIO())
    return file.getvalue()


@pytest.mark.parametrize(
    "data",
    [
        *(encoded(3, suffix) for suffix in (".png", ".tif", ".bmp", ".pgm", ".webp", ".jp2")),
        jpeg_with_thumbnail(),
        saved(lambda file: Image.fromarray(picture(3)).save(file, "JPEG", progressive=True)),
        saved(lambda file: tifffile.imwrite(file, picture(3), rowsperstrip=16)),
    ],
    ids=["png", "tif", "bmp", "pgm", "webp", "jp2", "thumbnail", "progressive", "plain-tif"],
)
def test_no_beginning_of_a_file_passes_for_the_whole(tmp_path, data):
    path = tmp_path / "a.img"
    path.write_bytes(data)
    assert not (look_at(path).fault or look_at(path).doubtful)
    for end in np.linspace(0, len(data) - 300, 12).astype(int).tolist():
        for padding in (0, len(data) - end):  # a copy may set the length first
            path.write_bytes(data[:end] + bytes(padding))
            look = look_at(path)
            assert look.fault or look.doubtful, (end, padding)


@pytest.mark.skipif(sys.platform != "linux", reason="only Linux says who has a file open")
def test_a_picture_written_over_another_in_place_is_not_taken_halfway(line):
    line.drop("a.bmp", encoded(0, ".bmp"))
    data = encoded(3, ".bmp")
    with line.watch():
        line.wait_for(1)
        with (line.folder / "a.bmp").open("r+b", buffering=0) as file:
            if settling.has_writer(line.folder / "a.bmp") is None:
                pytest.skip("this file system does not say")
            file.write(data[: len(data) // 2])
            line.let_it_look()
            file.write(data[len(data) // 2 :])
        line.wait_for(2)
    assert line.taken() == [("a.bmp", "0"), ("a.bmp", "3")]


@pytest.mark.parametrize("first_name", ["a.png.part", "tmp_01.png", ".a.png"])
def test_write_then_rename_gives_the_last_name(line, any_disk, monkeypatch, first_name):
    monkeypatch.setattr(settling, "_DOUBT_SECONDS", 1000)
    with line.watch():
        line.drop(first_name, encoded(2))
        line.let_it_look()
        (line.folder / first_name).rename(line.folder / "a.png")
        line.wait_for(1)
    assert line.taken() == [("a.png", "2")]


def test_a_reused_name_is_taken_again_even_with_the_same_size_and_time(line, any_disk):
    with line.watch():
        for count, holes in enumerate([1, 2, 1], 1):
            line.drop(".next", encoded(holes, ".bmp"))
            os.utime(line.folder / ".next", (1e9, 1e9))
            (line.folder / ".next").replace(line.folder / "latest.bmp")
            line.wait_for(count)
    assert [count for _, count in line.taken()] == list("121")


def test_a_longer_picture_that_begins_alike_is_new(line):
    with line.watch():
        for count, holes in enumerate([2, 3], 1):  # the third hole is in the last rows
            line.drop("a.jpg", cv2.imencode(".jpg", plate(THREE_HOLES[:holes], noise=0))[1])
            line.wait_for(count)
    assert line.taken() == [("a.jpg", "2"), ("a.jpg", "3")]


def test_a_stack_that_grows_gives_each_page_once(line):
    with line.watch():
        for count, holes in enumerate([1, 2, 3], 1):
            tifffile.imwrite(line.folder / "a.tif", picture(holes), append=True, metadata=None)
            line.wait_for(count)
    assert line.taken() == [("a.tif", "1"), ("a.tif#2", "2"), ("a.tif#3", "3")]


def test_a_video_is_taken_once_it_is_whole(line, tmp_path, monkeypatch):
    monkeypatch.setattr(settling, "_DOUBT_SECONDS", 0)
    data = write_video(tmp_path / "a.avi", [picture(holes) for holes in (1, 2, 3)]).read_bytes()
    with line.watch():
        line.drop("a.avi", data[:-2000])
        line.let_it_look()
        line.drop("a.avi", data)
        line.wait_for(3)
    (line.folder / "a.avi").unlink()
    with line.watch():
        line.let_it_look()
    assert line.taken() == [("a.avi#1", "1"), ("a.avi#2", "2"), ("a.avi#3", "3")]


def test_a_file_that_stays_broken_is_an_error_until_it_is_mended(line, monkeypatch):
    monkeypatch.setattr(settling, "_PATIENCE_SECONDS", 0.2)
    data = encoded(3, ".jpg")
    line.drop("a.jpg", data[:-2] + bytes(2))  # it decodes
    with line.watch():
        line.wait_for(1)
        monkeypatch.setattr(settling, "_PATIENCE_SECONDS", 1000)
        line.drop("a.jpg", data)
        line.wait_for(2)
    assert line.taken() == [("a.jpg", ""), ("a.jpg", "3")]


def test_a_part_that_is_removed_before_its_turn_is_not_passed_over(line, tmp_path, monkeypatch):
    def remove_the_rest(outcome, done, expected):
        if done == 1:
            until(lambda: len(entered) == 6)
            for path in line.folder.iterdir():
                path.unlink()

    entered, enter = [], settling.Settler._enter
    monkeypatch.setattr(settling.Settler, "_enter", lambda *given: entered.append(enter(*given)))
    monkeypatch.setattr(settling, "_MOST_HELD_FILES", 0)
    (tmp_path / "part.toml").write_text(SPEC)
    for number in range(6):
        line.drop(f"{number}.png", encoded(3, seed=number))
    options = {"watch": True, "summary": line.summary, "on_outcome": remove_the_rest}
    with running(inspect_files, [line.folder], tmp_path / "part.toml", **options):
        until(lambda: len(line.rows()) == 6)
    assert line.rows()[0]["verdict"] == "PASS"
    assert line.rows()[-1]["verdict"] == "ERROR" and "dropped" in line.rows()[-1]["error"]


def test_a_share_that_goes_away_and_comes_back_doubles_nothing(line, any_disk, tmp_path, caplog):
    line.drop("a.png", encoded(1))
    with line.watch():
        line.wait_for(1)
        line.folder.rename(tmp_path / "away")
        until(lambda: "Cannot read" in caplog.text)
        (tmp_path / "away").rename(line.folder)
        line.let_it_look()
    assert line.taken() == [("a.png", "1")]


@pytest.mark.parametrize("ending", [signal.SIGKILL, signal.SIGTERM])
def test_the_same_command_goes_on_after_a_kill_or_a_stop(line, tmp_path, run, ending):
    for number in range(30):
        line.drop(f"{number:02}.png", encoded(number % 4, seed=number))
    results = tmp_path / "all.json"
    words = ["detect", line.folder, "--watch", "--summary", line.summary, "--json", results]
    command = [sys.executable, "-m", "ovalis", *words, "--jobs", "1"]
    with subprocess.Popen(command, stdout=subprocess.PIPE) as process:
        for _ in range(3):
            process.stdout.readline()
        process.send_signal(ending)
        process.communicate()
    assert process.returncode == (0 if ending == signal.SIGTERM else -ending)
    (line.folder / "02.png").unlink()  # its line was printed, so its result must stay
    line.drop("00-late.png", encoded(1))
    with line.watch(json=results, rims="all"):
        line.wait_for(31)
        assert len(json.loads(results.read_text())["images"]) == 31
    expected = [(f"{number:02}.png", str(number % 4)) for number in range(30)]
    assert line.taken() == [*expected, ("00-late.png", "1")]
    refused = run("detect", line.folder, "--summary", line.summary)
    assert refused.status == 2 and "live run" in refused.err


def test_overwrite_or_moving_the_results_starts_again(line):
    line.drop("a.png", encoded(1))
    for options in ({}, {"overwrite": True}, {"threshold": 0.4}):
        if "threshold" in options:
            line.summary.unlink()
        with line.watch(**options) as outcomes:
            until(lambda: outcomes)
        assert line.taken() == [("a.png", "1")]


def test_inspect_does_not_end_well_while_a_part_waits(line, run, tmp_path, monkeypatch):
    (tmp_path / "part.toml").write_text(SPEC)
    line.drop("a.png", encoded(3))
    line.drop("b.png", encoded(3)[:500])
    monkeypatch.setattr("ovalis.cli.batch.say", lambda _: os.kill(os.getpid(), signal.SIGINT))
    done = run("inspect", "in", "--spec", "part.toml", "--watch")
    assert done.status == 2 and "b.png was not yet whole" in done.err


def test_a_loop_in_python_ends_its_threads(line):
    line.drop("a.png", encoded(2))
    before = threading.active_count()
    for frame in ovalis.read_frames(line.folder, watch=True):
        assert np.array_equal(frame.read(), picture(2))
        break
    assert threading.active_count() <= before


def test_removing_the_results_under_a_run_ends_it(line):
    line.drop("a.png", encoded(1))
    with pytest.raises(ovalis.OvalisError, match="moved or removed"), line.watch():
        line.wait_for(1)
        line.summary.unlink()
