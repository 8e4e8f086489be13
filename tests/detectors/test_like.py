"""Counting by example."""

import pickle

import numpy as np
import pytest

import ovalis
from ovalis.io.images import write_image
from tests.pictures import grid, plate, read_rows

SORTS = {"small": (8, 30), "large": (17, 30), "bright": (17, 240)}


def tray(seed):
    """Eight things of each sort, in a random order: the picture, their circles and their sorts."""
    sorts = np.random.default_rng(seed).permutation(list(SORTS) * 8)
    radii, fills = np.array([SORTS[sort] for sort in sorts]).T
    circles = grid(6, 4, 52, radii, seed)
    return plate(circles, size=(210, 315), ground=130, fill=fills, seed=seed), circles, sorts


def sorts_of(rows, circles, sorts):
    gaps = np.hypot(*(np.array(rows, float).reshape(-1, 1, 2) - circles[:, :2]).T)
    return sorts[gaps.argmin(axis=0)].tolist()


@pytest.mark.parametrize("sort", SORTS)
def test_a_point_or_an_outline_finds_its_own_sort(find_round, sort):
    image, circles, sorts = tray(0)
    x, y, r = circles[sorts == sort][0]
    for like in ((x + 3, y - 2), [(x + 1, y, 1.1 * r, 1.1 * r, 0)]):
        found = find_round(image, like=like)
        assert sorts_of(found.params[:, :2], circles, sorts) == [sort] * 8


def test_examples_of_two_sorts_find_both(find_round):
    image, circles, sorts = tray(1)
    points = [circles[sorts == sort][0, :2] for sort in ("small", "bright")]
    found = sorts_of(find_round(image, like=points).params[:, :2], circles, sorts)
    assert sorted(found) == ["bright"] * 8 + ["small"] * 8


def test_examples_serve_other_pictures_and_pickle(find_round):
    image, circles, sorts = tray(2)
    examples = pickle.loads(
        pickle.dumps(find_round.examples(image, circles[sorts == "large"][:1, :2]))
    )
    other, circles, sorts = tray(3)
    assert sorts_of(find_round(other, like=examples).params[:, :2], circles, sorts) == ["large"] * 8
    assert not len(find_round(plate([]), like=examples))


def test_a_point_in_a_bolt_hole_means_the_hole_and_not_its_flange(find_round):
    turns = np.arange(6) * np.pi / 3
    bolts = np.column_stack([120 + 70 * np.cos(turns), 120 + 70 * np.sin(turns), np.full(6, 9)])
    image = plate([(120, 120, 100), *bolts], size=(240, 240), fill=[60] + [200] * 6)
    assert find_round(image, like=bolts[0, :2]).diameter == pytest.approx([18] * 6, abs=0.2)
    assert find_round(image, like=(130, 110)).diameter == pytest.approx([200], abs=0.2)


def test_a_washer_keeps_both_rims(find_round):
    shapes = [(x, 80, r) for x in (50, 140) for r in (30, 14)]
    found = find_round(plate(shapes, fill=[60, 200] * 2), like=[(50, 80, 30, 30, 0)])
    assert (found.count, len(found)) == (2, 4)


def test_a_model_without_a_judge_takes_examples_too():
    image, circles, sorts = tray(4)
    found = ovalis.detect(image, "circles-svm", like=circles[sorts == "large"][0, :2])
    assert set(sorts_of(found.params[:, :2], circles, sorts)) == {"large"}


@pytest.mark.parametrize(
    ("like", "message"),
    [
        ([], "one or more points"),
        ([(1, 2, 3)], "one or more points"),
        ([(500, 20)], "outside the 200x160"),
        ([(np.nan, 20)], "outside"),
        ([(150, 120)], "no round thing at the example 150,120"),
    ],
)
def test_slips_are_named(find_round, like, message):
    with pytest.raises(ovalis.OvalisError, match=message):
        find_round(plate([(40, 40, 12)]), like=like)


@pytest.mark.parametrize(
    ("file", "prefix"), [("like.csv", ""), ("like.csv", "in/"), ("notes/like.csv", "../in/")]
)
def test_a_picture_uses_its_own_examples_and_the_others_use_all(run, tmp_path, file, prefix):
    trays, lines = {f"{seed}.png": tray(seed) for seed in range(3)}, ["image,cx,cy,a,b,theta"]
    for name, (image, _, _) in trays.items():
        write_image(tmp_path / "in" / name, image)
    for name, sort in (("0.png", "small"), ("1.png", "bright")):
        x, y, r = trays[name][1][trays[name][2] == sort][0]
        lines.append(f"{prefix}{name},{x},{y},{r},{r},0")
    (tmp_path / "notes").mkdir()
    (tmp_path / file).write_text("\n".join(lines))
    assert run("detect", "in", "--like", file, "--csv", "out.csv").status == 0
    rows = read_rows(tmp_path / "out.csv")
    found = [
        set(sorts_of([(r["cx"], r["cy"]) for r in rows if r["image"] == name], *own[1:]))
        for name, own in trays.items()
    ]
    assert found == [{"small"}, {"bright"}, {"small", "bright"}]


def test_examples_beside_their_file_are_not_taken_for_a_namesake(run, tmp_path):
    shown, circles, sorts = tray(5)
    write_image(tmp_path / "monday/0.png", shown)
    x, y, r = circles[sorts == "small"][0]
    (tmp_path / "monday/like.csv").write_text(f"image,cx,cy,a,b,theta\n0.png,{x},{y},{r},{r},0")
    write_image(tmp_path / "tuesday/0.png", tray(6)[0])
    assert "8 objects: 8 x 16.0 px" in run("detect", "tuesday", "--like", "monday/like.csv").out
    assert "Total: 16 " in run("detect", "monday", "tuesday", "--like", f"{x},{y}").out


@pytest.mark.parametrize("radius", [12, 32])
def test_a_plate_with_only_holes_of_another_size_has_none_like_the_example(find_round, radius):
    wanted = find_round.examples(plate([(50, 50, 20)]), [(50, 50)])
    assert find_round(plate(grid(2, 2, 80, radius)), like=wanted).count == 0
    assert find_round(plate(grid(2, 2, 80, 20.5)), like=wanted).count == 4
