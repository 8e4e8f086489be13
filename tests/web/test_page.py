"""The page in a real browser: Chromium, or the Firefox whose path is in OVALIS_FIREFOX.

Playwright 1.58 drives Debian's Firefox; 1.66 sends it a command that it does not know.
"""

import os
import re
import shutil

import numpy as np
import pytest
from playwright.sync_api import expect, sync_playwright

from ovalis.io.images import write_image
from ovalis.io.sets import read_set
from tests.pictures import THREE_HOLES, plate, read_rows

CHROMIUM = (
    shutil.which("chromium") or shutil.which("chromium-browser") or shutil.which("google-chrome")
)
FIREFOX = os.environ.get("OVALIS_FIREFOX")
pytestmark = pytest.mark.skipif(
    not (CHROMIUM or FIREFOX) and not os.environ.get("CI"), reason="needs Chromium on PATH"
)
expect.set_options(timeout=30_000)
TABLET = {"viewport": {"width": 768, "height": 1024}, "has_touch": True}


@pytest.fixture(scope="module")
def downloads(tmp_path_factory):
    return tmp_path_factory.mktemp("downloads")


@pytest.fixture(scope="module")
def browser(downloads):
    with sync_playwright() as playwright:
        if FIREFOX:
            saving = {"browser.download.dir": str(downloads), "browser.download.folderList": 2}
            yield playwright.firefox.launch(
                channel="moz-firefox", executable_path=FIREFOX, firefox_user_prefs=saving
            )
        else:
            yield playwright.chromium.launch(executable_path=CHROMIUM, downloads_path=downloads)


@pytest.fixture
def tabs(browser, request):
    """Opens tabs that share their storage."""
    device = getattr(request, "param", {"viewport": {"width": 1400, "height": 800}})
    context, errors, requests = browser.new_context(**device), [], []
    context.on("weberror", lambda error: errors.append(error.error))
    context.on("request", lambda request: requests.append(request.url))

    def open_tab(address, count=3):
        page = context.new_page()
        page.goto(address)
        if count is not None:
            shows(page, count)
        return page

    yield open_tab
    context.close()
    assert not errors
    assert all("//127.0.0.1:" in url for url in requests)


def shows(page, count, saved=None):
    page.wait_for_selector(f"#objects[aria-busy=false] #count:text-is('{count}')")
    if saved is not None:
        page.wait_for_selector(f"#saved:text-is('{saved}')", state="attached")


def on_screen(page, x, y):
    box = page.locator("#picture").bounding_box()
    zoom = 0.96 * min(box["width"] / 200, box["height"] / 160)
    centre = box["x"] + box["width"] / 2, box["y"] + box["height"] / 2
    return centre[0] + (x - 99.5) * zoom, centre[1] + (y - 79.5) * zoom


def click(page, x, y):
    page.mouse.click(*on_screen(page, x, y))


def tap(page, x, y):
    """Firefox's driver sends no touch."""
    (page.mouse.click if FIREFOX else page.touchscreen.tap)(*on_screen(page, x, y))


def drag(page, start, end):
    page.mouse.move(*on_screen(page, *start))
    page.mouse.down()
    page.mouse.move(*on_screen(page, *end), steps=2)
    page.mouse.up()


def press(page, *keys):
    for key in keys:
        page.keyboard.press(key)


def download(page, button, downloads):
    """The rows of the file that a button saves. Firefox reports no event for it."""
    earlier = set(downloads.iterdir())
    page.click(button)
    for _ in range(300):
        for file in set(downloads.iterdir()) - earlier:
            if file.suffix in ("", ".csv") and file.stat().st_size:
                return read_rows(file)
        page.wait_for_timeout(100)


def answer(page, text):
    page.fill("#answer", text)
    press(page, "Enter")


def test_correct_filter_start_over_and_reload(server, tabs, folder, downloads):
    page = tabs(server.start(folder))
    page.fill("#smallest", "30")
    page.locator("#scale").press_sequentially("0,05")
    press(page, "Enter")
    expect(page.locator("#groups li")).to_have_text([re.compile(r"1 × (1\.99|2\.0\d) mm")])
    click(page, 100, 81)
    press(page, "Delete")
    page.fill("#smallest", "")
    shows(page, 2, "Saved")

    click(page, 103, 78)  # only selects
    press(page, "a")
    click(page, 103, 78)
    shows(page, 3, "Saved")
    page.fill("#label", "<img src=x>")
    press(page, "Enter", "Escape")
    expect(page.locator("#legend button")).to_have_text(["1 round", "2 <img src=x>"])
    drag(page, (100, 81), (110, 81))
    press(page, "z", "r")
    page.click("#restart")
    expect(page.locator("#source")).to_have_text("Found by round")
    expect(page.locator("#review")).to_have_text("Mark as reviewed")
    page.reload()
    shows(page, 3)
    press(page, "z")
    shows(page, 3, "Saved")
    expect(page.locator("#scale")).to_have_value("0.05")
    (first,) = read_set(folder)
    saved = first.ellipses[np.argsort(first.ellipses.cx)]
    assert saved.params[:, :3] == pytest.approx(np.array(THREE_HOLES), abs=0.2)
    assert saved.label.tolist() == ["round", "<img src=x>", "round"]

    page.keyboard.down("Shift")
    drag(page, (5, 5), (70, 100))
    page.keyboard.up("Shift")
    press(page, "Shift+J", "i")
    page.select_option("#model", "other")
    expect(page.locator("#source")).to_have_text("Your labels, and other dashed")
    expect(page.locator("#remarks")).to_have_text("2 ignored · other finds 3")
    shows(page, 1)
    assert len(download(page, "[data-export=csv]", downloads)) == 1


def test_add_move_resize_and_turn_and_nothing_while_loading(server, tabs, folder):
    (folder / "b.png").write_bytes(b"broken")
    page = tabs(server.start(folder))
    page.keyboard.down("Shift")
    click(page, 40, 125)
    page.keyboard.up("Shift")
    shows(page, 4, "Saved")
    drag(page, (52, 125), (60, 125))
    drag(page, (40, 125), (45, 130))
    press(page, *"]]]]]r", "n", "r")
    expect(page.locator("#notices")).to_contain_text("b.png is not a readable image")
    press(page, "n")
    shows(page, 3, "")
    expect(page.locator("#name")).to_have_text("c.png")
    (only,) = read_set(folder)
    assert only.ellipses.params[-1] == pytest.approx((45, 130, 20, 12, np.radians(15)), abs=0.3)


def test_tabs_an_outage_and_another_folder_lose_nothing(server, tabs, folder, tmp_path):
    other, address = shutil.copytree(folder, tmp_path / "other"), server.start(folder)
    first, second = tabs(address), tabs(address)
    press(first, "j", "Delete")
    shows(second, 2, "Saved")
    server.stop()
    press(second, "j", *["ArrowRight"] * 4, "r")
    expect(second.locator("#saved")).to_have_text("Not saved yet")
    expect(second.locator("[data-export=csv]")).to_be_disabled()
    second.click("#restart")
    second.click("#undo")
    second.close()
    server.start(other)
    expect(tabs(address).locator("#notices")).to_contain_text("another folder: parts")
    expect(first.locator("#notices")).to_contain_text("now shows another folder")
    server.start(folder)
    for page in (tabs(address, 2), first):
        shows(page, 2, "Saved")
    assert read_set(folder)[0].ellipses.cx == pytest.approx([102.2, 160.7], abs=0.2)
    assert not (other / "labels.csv").exists()


@pytest.mark.parametrize("tabs", [TABLET], ids=["tablet"], indirect=True)
def test_the_whole_job(server, tabs, folder, downloads):
    write_image(folder / "b.png", plate(THREE_HOLES[:2]))
    page = tabs(server.start(folder))
    assert page.locator("#picture").bounding_box()["width"] > 700
    page.click("#tool-ruler")
    tap(page, 100, 81)
    answer(page, "4,0")
    expect(page.locator("#scale")).to_have_value(re.compile(r"0\.(099|1$|100)"))
    page.click("#tool-region")
    drag(page, (5, 5), (130, 150))
    shows(page, 2)
    page.click("#tool-example")
    tap(page, 40, 50)
    page.click("#clear-examples")
    page.click("#clear-regions")

    page.click("[data-tab=count-all]")
    page.click("#count-start")
    expect(page.locator("#count-words")).to_have_text("8 objects in 3 images")
    summary = download(page, "text=Download summary.csv", downloads)
    assert [row["count"] for row in summary] == ["3", "2", "3"]

    page.click("[data-tab=inspect]")
    page.click("#draft")
    expect(page.locator("#verdict")).to_have_text("PASS")
    page.click("#inspect-start")
    expect(page.locator("#images [data-result=FAIL]")).to_have_text(["b.png"])
    page.locator("#limits [name=diameter]").first.fill("3,1")
    press(page, "Enter")
    expect(page.locator("#verdict")).to_have_text("FAIL")
    expect(page.locator("#inspect-words")).to_contain_text("spec has changed")


def test_a_token_a_bad_cell_and_added_images(server, tabs, folder):
    (folder / "labels.csv").write_text("image,cx,cy,a,b,theta\na.png,x,2,3,3,0\n")
    page = tabs(server.start(folder, token="a-long-enough-secret"), None)
    for token, fault in (("it\u2019s", "curly quotes"), ("wrong", "not this server's token")):
        answer(page, token)
        expect(page.locator("#fault")).to_contain_text(fault)
    answer(page, "a-long-enough-secret")
    shows(page, 3)
    expect(page.locator("#notices")).to_contain_text("line 2: cx")
    picture = {"mimeType": "image/png", "buffer": (folder / "a.png").read_bytes()}
    (folder / "<b>x.png").write_bytes(picture["buffer"])
    files = [picture | {"name": "junk.png", "buffer": b"x"}, picture | {"name": "new.png"}]
    page.set_input_files("#files", files)
    expect(page.locator("#images [aria-current=true]")).to_have_text("new.png")
    expect(page.locator("#images button").first).to_have_text("<b>x.png")
    expect(page.locator("#notices")).to_contain_text("1 of 2 were not added")


@pytest.mark.skipif(bool(FIREFOX), reason="only Chromium can be made to drop a folder")
def test_a_folder_dropped_on_an_empty_page(server, tabs, folder, tmp_path):
    page = tabs(server.start(tmp_path / "new"), None)
    expect(page.locator("#empty")).to_contain_text("Drop images")
    browser = page.context.new_cdp_session(page)
    dragged = {"items": [], "files": [str(folder)], "dragOperationsMask": 1}
    for kind in ("dragEnter", "dragOver", "drop"):
        browser.send("Input.dispatchDragEvent", {"type": kind, "x": 600, "y": 400, "data": dragged})
    shows(page, 3)
    expect(page.locator("#images button")).to_have_text(["a.png", "b.png", "c.png"])
