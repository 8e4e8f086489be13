"""Video files as input."""

import json
import struct
import threading

import cv2
import numpy as np
import pytest

import ovalis
from ovalis.batch.detect import detect_files
from ovalis.io.images import write_image
from tests.live import SPEC, picture, write_video
from tests.pictures import plate, read_rows

COUNTS = [3, 0, 2, 1, 3, 2]


@pytest.fixture
def clip(tmp_path):
    return write_video(tmp_path / "in/clip.avi", [picture(holes) for holes in COUNTS])


def moving(frames=40):
    return [plate([(30 + 3 * number, 80, 15)], seed=number) for number in range(frames)]


def test_each_frame_has_its_name_time_count_and_overlay(run, clip, tmp_path):
    done = run("detect", clip, "--summary", "s.csv", "--json", "o.json", "--draw", "marked")
    assert done.status == 0
    rows = read_rows(tmp_path / "s.csv")
    assert [row["image"] for row in rows] == [f"clip.avi#{n}" for n in range(1, 7)]
    assert [int(row["count"]) for row in rows] == COUNTS
    assert [float(row["seconds"]) for row in rows] == pytest.approx(np.arange(6) / 25)
    assert json.loads((tmp_path / "o.json").read_text())["images"][1]["seconds"] == 0.04
    assert len(list(tmp_path.glob("marked/clip.avi#*.overlay.jpg"))) == 6


def test_a_folder_gives_its_videos_but_not_live_photos_or_typescript(run, clip, tmp_path):
    write_image(tmp_path / "in/phone.jpg", picture(1))
    write_video(tmp_path / "in/phone.MOV", [picture(1)], "mp4v")
    (tmp_path / "in/page.ts").write_text("export {};")
    (tmp_path / "in/wrong.mp4").write_text("not a video")
    done = run("detect", "in", "--summary", "s.csv")
    assert done.status == 2 and "wrong.mp4 is not a readable video" in done.err
    names = [row["image"] for row in read_rows(tmp_path / "s.csv")]
    assert names[5:] == ["clip.avi#6", "phone.jpg", "wrong.mp4"]


def test_inspect_judges_every_frame(run, clip, tmp_path):
    (tmp_path / "part.toml").write_text(SPEC)
    assert run("inspect", clip, "--spec", "part.toml", "--summary", "s.csv").status == 1
    verdicts = [row["verdict"] for row in read_rows(tmp_path / "s.csv")]
    assert verdicts == ["PASS" if holes == 3 else "FAIL" for holes in COUNTS]


@pytest.mark.parametrize("like", ["100,81", "examples.csv"])
def test_examples_may_lie_in_a_frame(run, clip, tmp_path, like):
    (tmp_path / "examples.csv").write_text("image,cx,cy,a,b,theta\nclip.avi#3,100,81,20,20,0\n")
    assert run("detect", clip, "--like", like, "--summary", "s.csv").status == 0
    assert [row["count"] for row in read_rows(tmp_path / "s.csv")[::2]] == ["1"] * 3


@pytest.mark.parametrize(("name", "codec"), [("a.avi", "MJPG"), ("a.mkv", "mp4v")])
def test_a_cut_video_gives_what_it_has_and_says_so(tmp_path, name, codec):
    path = write_video(tmp_path / name, moving(), codec)
    assert not any(frame.fault for frame in ovalis.read_frames(path))
    path.write_bytes(path.read_bytes()[: path.stat().st_size // 2])
    *frames, last = ovalis.read_frames(path)
    assert 5 < sum(not frame.fault for frame in frames) < 40
    with pytest.raises(ovalis.OvalisError, match="cut short"):
        last.read()


def test_a_frame_that_the_decoder_patched_is_not_passed_off_as_sound(tmp_path, rng):
    path = write_video(tmp_path / "a.mp4", moving(), "mp4v")
    sound = [frame.read() for frame in ovalis.read_frames(path)]
    data = bytearray(path.read_bytes())
    data[len(data) // 3 : len(data) // 3 + 40] = bytes(40)
    path.write_bytes(data)
    frames = list(ovalis.read_frames(path))
    assert len(frames) == 40 and not frames[-1].fault
    assert any("damaged" in frame.fault for frame in frames)
    assert all(frame.fault or (frame.read() == sound[frame.page - 1]).all() for frame in frames)


def test_a_phones_turned_video_is_upright(tmp_path):
    path = write_video(tmp_path / "a.mp4", [plate([(40, 50, 15)])], "mp4v")
    data = bytearray(path.read_bytes())
    matrix = data.index(b"tkhd") + 44
    data[matrix : matrix + 20] = struct.pack(
        ">5i", 0, 1 << 16, 0, -1 << 16, 0
    )  # a quarter clockwise
    path.write_bytes(data)
    (frame,) = ovalis.read_frames(path)
    found = ovalis.detect(frame.read())
    assert (found.cx[0], found.cy[0]) == pytest.approx((159 - 50, 40), abs=0.3)


def test_sixteen_bits_of_grey_are_kept(tmp_path, rng):
    pixels = rng.integers(0, 4096, (48, 64), np.uint16)
    settings = [cv2.VIDEOWRITER_PROP_DEPTH, cv2.CV_16U, cv2.VIDEOWRITER_PROP_IS_COLOR, 0]
    lossless = cv2.VideoWriter.fourcc(*"FFV1")
    writer = cv2.VideoWriter(
        str(tmp_path / "a.mkv"), cv2.CAP_FFMPEG, lossless, 25, (64, 48), settings
    )
    writer.write(pixels)
    writer.release()
    assert np.array_equal(next(ovalis.read_frames(tmp_path / "a.mkv")).read(), pixels)


def test_a_stopped_video_has_whole_outputs_and_resumes_at_its_frame(clip, tmp_path):
    out, stop, redone = (
        {"csv": tmp_path / "a.csv", "json": tmp_path / "a.json"},
        threading.Event(),
        [],
    )
    detect_files([clip], **out)
    whole = [path.read_bytes() for path in out.values()]
    stopped = detect_files(
        [clip], stop=stop, on_outcome=lambda _, n, __: n == 2 and stop.set(), **out
    )
    assert not stopped.finished and len(json.loads(out["json"].read_text())["images"]) == 2
    detect_files([clip], resume=True, on_outcome=lambda _, *counts: redone.append(counts), **out)
    assert redone == [(3, 6), (4, 6), (5, 6), (6, 6)]
    assert [path.read_bytes() for path in out.values()] == whole
    write_video(clip, moving(9))
    with pytest.raises(ovalis.OvalisError, match="come or gone"):
        detect_files([clip], resume=True, **out)


def test_a_video_is_not_one_image(clip):
    with pytest.raises(ovalis.OvalisError, match="read_frames"):
        ovalis.detect(clip)
