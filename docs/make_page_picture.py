"""Write `page.png` from rendered plates, with Chromium: python -m docs.make_page_picture"""

import shutil
import tempfile
from pathlib import Path

import numpy as np
from playwright.sync_api import expect, sync_playwright

from benchmarks.speed import server
from ovalis.io.images import write_image
from ovalis.synthetic.plates import demo_plate

PICTURE = Path(__file__).parent / "page.png"
MM_PER_PX = 0.125


def main() -> None:
    """The page on a folder of four plates, with a scale."""
    with tempfile.TemporaryDirectory() as scratch, sync_playwright() as playwright:
        folder = Path(scratch, "shop")
        for number in range(4):
            plate = demo_plate(np.random.default_rng(number))[0]
            write_image(folder / f"bracket-{number + 1:02}.png", plate)
        with server(str(folder)) as (port, _):
            browser = playwright.chromium.launch(executable_path=shutil.which("chromium"))
            tab = browser.new_page(viewport={"width": 1440, "height": 800})
            tab.goto(f"http://127.0.0.1:{port}/")
            tab.wait_for_selector("#rows .row")
            tab.fill("#scale", str(MM_PER_PX))
            tab.locator("#scale").blur()
            expect(tab.get_by_text("Ø mm")).to_be_visible()
            tab.screenshot(path=PICTURE)


if __name__ == "__main__":
    main()
