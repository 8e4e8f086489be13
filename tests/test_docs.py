"""The manual's commands and examples, run as written."""

import inspect
import re
import shlex
from pathlib import Path

import numpy as np
import pytest

from docs import make_reference
from ovalis.io.images import write_image
from ovalis.synthetic.camera import Camera, dot_grid
from tests.pictures import THREE_HOLES, make_set, plate, read_rows

ROOT = Path(__file__).parents[1]
README = ROOT / "README.md"
PAGES = [README, *sorted((ROOT / "docs").rglob("*.md"))]
PUBLIC = dict(make_reference.public_things())
TOML_FILES = {"inspect.md": "part.toml", "boards.md": "limits.toml"}


def blocks(page, language):
    return re.findall(rf"```{language}\n(.*?)```", page.read_text(encoding="utf-8"), re.DOTALL)


@pytest.mark.parametrize(
    "page",
    [page for page in PAGES[1:] if blocks(page, "(?:console|python)")],
    ids=lambda page: page.name,
)
def test_examples_run(run, tmp_path, rng, page):
    make_set(tmp_path / "parts")
    (tmp_path / "photos").symlink_to(tmp_path / "parts/images")
    if page.name in ("measure.md", "inspect.md"):
        camera = Camera(tilt_degrees=20, distortion=(-0.2, 0))
        write_image(tmp_path / "grid.png", camera.photograph(dot_grid(11, 9, 12), rng))
        holes = np.array([(x, y, 3, 3, 0) for x in (-20, 20) for y in (-15, 15)], float)
        write_image(tmp_path / "good.png", camera.photograph(holes, rng))
        run("calibrate", "grid.png", "--grid", "11x9", "--pitch", 12, "--out", "camera.json")
    for text in blocks(page, "toml"):
        (tmp_path / TOML_FILES[page.name]).write_text(text)
    for line in "".join(blocks(page, "console")).splitlines():
        done = run(*shlex.split(line.removeprefix("$ ovalis").replace("--minutes 3", "--steps 5")))
        assert done.status == 0, (line, done)
    for code in blocks(page, "python"):
        exec(code, {})


def test_the_readme_runs(run, tmp_path, board, capsys):
    picture, (face, knots) = plate(THREE_HOLES), board[1][0]
    write_image(tmp_path / "plate.jpg", picture)
    write_image(tmp_path / "photos/plate.png", picture)
    write_image(tmp_path / "frames/board.png", face)
    for line in "".join(blocks(README, "(?:sh|console)")).splitlines():
        words = shlex.split(line.removeprefix("$ "), comments=True)
        if words[:1] == ["ovalis"]:  # the others install
            done = run(*words[1:])
            assert done.status == 0, (line, done)
    assert len(read_rows(tmp_path / "holes.csv")) == len(THREE_HOLES)
    assert len(read_rows(tmp_path / "knots.csv")) == pytest.approx(len(knots), abs=1)
    for code in blocks(README, "python"):
        exec(code, {})
    assert capsys.readouterr().out.startswith("1 ")  # one hole is large


@pytest.mark.parametrize("page", PAGES, ids=lambda page: page.name)
def test_links_lead_somewhere(page):
    for file, anchor in re.findall(
        r"\]\((?!http)([^)#]*)#?([^)]*)\)", page.read_text(encoding="utf-8")
    ):
        target = page.parent / file if file else page
        assert target.exists()
        assert (
            not anchor
            or f"# {anchor.replace('-', ' ')}\n" in target.read_text(encoding="utf-8").lower()
        )


def test_the_reference_is_current():
    stored = make_reference.PAGE.read_text(encoding="utf-8")
    assert stored == make_reference.reference(), "run python docs/make_reference.py"


@pytest.mark.parametrize("name", PUBLIC)
def test_every_public_argument_is_described(name):
    thing = PUBLIC[name]
    text = inspect.getdoc(thing)
    assert text
    arguments = inspect.signature(thing).parameters if inspect.isfunction(thing) else ()
    assert [
        own for own in arguments if own != "self" and not re.search(rf"\b{own}[:,]", text)
    ] == []
