"""The page in a real browser."""

import os
import re
import shutil

import numpy as np
import pytest
from playwright.sync_api import expect, sync_playwright

import ovalis
from ovalis.io.sets import read_set
from tests.pictures import THREE_HOLES, read_rows

CHROMIUM = (
    shutil.which("chromium") or shutil.which("chromium-browser") or shutil.which("google-chrome")
)
pytestmark = pytest.mark.skipif(
    not CHROMIUM and not os.environ.get("CI"), reason="needs Chromium on PATH"
)
expect.set_options(timeout=30_000)


@pytest.fixture
def tabs():
    with sync_playwright() as playwright:
        context = playwright.chromium.launch(executable_path=CHROMIUM).new_context(
            viewport={"width": 1400, "height": 800}
        )
        errors, requests = [], []
        context.on("weberror", lambda error: errors.append(error.error))
        context.on("request", lambda request: requests.append(request.url))

        def open_tab(address):
            page = context.new_page()
            page.goto(address)
            expect(page.locator("#rows .row").first).to_be_visible()
            return page

        yield open_tab
        assert not errors
        assert all("//127.0.0.1:" in url for url in requests)


def on_screen(page, x, y):
    box = page.locator("#picture").bounding_box()
    zoom = 0.96 * min(box["width"] / 200, box["height"] / 160)
    return box["x"] + box["width"] / 2 + (x - 99.5) * zoom, box["y"] + box["height"] / 2 + (
        y - 79.5
    ) * zoom


def drag(page, start, end):
    page.mouse.move(*on_screen(page, *start))
    page.mouse.down()
    page.mouse.move(*on_screen(page, *end), steps=4)
    page.mouse.up()


def settled(page, count):
    expect(page.locator("#count")).to_have_text(str(count))
    expect(page.locator("#saved")).to_have_text("Saved")


def delete(page, hole):
    page.mouse.click(*on_screen(page, *THREE_HOLES[hole][:2]))
    page.keyboard.press("Delete")


def test_open_detect_correct_save_reload_and_train(serve, tabs, folder, run, tmp_path):
    page = tabs(serve()[1])
    expect(page.locator("#groups li")).to_have_text(["2 × 24.0 px", "1 × 40.0 px"])
    page.fill("#smallest", "30")
    page.fill("#scale", "0.5")
    expect(page.locator("#groups li")).to_have_text([re.compile(r"1 × (19\.9|20\.0)\d mm")])
    page.fill("#smallest", "")
    expect(page.locator("#count")).to_have_text("3")

    delete(page, 0)
    settled(page, 2)
    page.mouse.click(*on_screen(page, 43, 47))
    settled(page, 3)
    page.fill("#label", "<img src=x>")
    page.keyboard.press("Enter")
    expect(page.locator("#rows .row").first).to_contain_text("<img src=x>")
    page.mouse.click(*on_screen(page, 100, 81))
    drag(page, (100, 81), (110, 81))
    page.keyboard.press("z")
    page.keyboard.press("r")
    settled(page, 3)
    page.reload()
    settled(page, 3)
    expect(page.locator("#review")).to_have_text("Reviewed ✓")
    (first,) = read_set(folder)
    saved = first.ellipses[np.argsort(first.ellipses.cx)]
    assert saved.params[:, :3] == pytest.approx(np.array(THREE_HOLES), abs=0.1)
    assert saved.label[0] == "<img src=x>"

    with page.expect_download() as download:
        page.click("[data-export=csv]")
    download.value.save_as(tmp_path / "download.csv")
    assert len(read_rows(tmp_path / "download.csv")) == 3
    page.keyboard.press("n")
    expect(page.locator("#review")).to_have_text("Mark as reviewed")
    page.click("#review")
    settled(page, 3)
    assert run("train", folder, "--from", "round", "--steps", 8, "--out", "mine").status == 0
    assert ovalis.detect(folder / "c.png", tmp_path / "mine").count == 3


def test_move_resize_and_turn(serve, tabs, folder):
    page = tabs(serve()[1])
    page.keyboard.down("Shift")
    page.mouse.click(*on_screen(page, 40, 125))
    page.keyboard.up("Shift")
    settled(page, 4)
    drag(page, (52, 125), (60, 125))
    drag(page, (40, 125), (45, 130))
    for key in "]]]]]r":
        page.keyboard.press(key)
    settled(page, 4)
    assert read_set(folder)[0].ellipses.params[-1] == pytest.approx(
        (45, 130, 20, 12, np.radians(15)), abs=0.3
    )


def test_a_second_tab_and_a_killed_server_lose_nothing(serve, tabs, folder):
    server, address = serve()
    first, second = tabs(address), tabs(address)
    delete(first, 0)
    settled(first, 2)
    delete(second, 2)
    settled(second, 1)
    server.kill()
    server.wait()
    second.keyboard.press("r")
    expect(second.locator("#saved")).to_have_text("Not saved yet")
    second.close()
    serve(address.split(":")[2].strip("/"))
    first.reload()
    expect(first.locator("#review")).to_have_text("Reviewed ✓")
    assert read_set(folder)[0].ellipses.cx == pytest.approx([100.2], abs=0.1)


def test_a_dropped_image_and_its_name_as_text(serve, tabs, folder):
    page = tabs(serve()[1])
    (folder / "<b>x.png").write_bytes((folder / "a.png").read_bytes())
    page.set_input_files(
        "#files",
        {"name": "new.png", "mimeType": "image/png", "buffer": (folder / "a.png").read_bytes()},
    )
    expect(page.locator("#images [aria-current=true]")).to_have_text("new.png")
    expect(page.locator("#images button").first).to_have_text("<b>x.png")
