"""Regions, polarity, brightness and sizes in millimetres."""

import cv2
import numpy as np
import pytest

import ovalis
from ovalis.gauging.regions import as_regions, region_numbers
from ovalis.io.images import write_image
from tests.pictures import THREE_HOLES, plate, read_rows

MIXED = plate(THREE_HOLES, ground=130, fill=[30, 240, 30])


def test_brightness_is_that_of_the_render_in_its_own_units(find_round):
    found = find_round(MIXED)
    assert found.brightness_inside == pytest.approx([30, 240, 30], abs=3)
    assert found.brightness_outside == pytest.approx([130] * 3, abs=3)
    deep = find_round(MIXED.astype(np.uint16) * 100)
    assert deep.brightness_inside == pytest.approx([3000, 24000, 3000], abs=300)


def test_refine_reads_the_brightness_again(find_round):
    inverted = ovalis.refine(255 - MIXED, find_round(MIXED))
    assert inverted.brightness_inside == pytest.approx([225, 15, 225], abs=3)


def test_polarity(find_round):
    assert find_round(MIXED, polarity="dark").cx == pytest.approx([40.3, 160.7], abs=0.1)
    assert find_round(MIXED, polarity="bright").cx == pytest.approx([100.2], abs=0.1)


def test_diameter_in_millimetres(find_round):
    found = find_round(MIXED, diameter_mm=(3, None), scale=0.1)
    assert found.diameter_mm == pytest.approx([4], abs=0.02)


def test_an_object_belongs_where_its_centre_is(find_round):
    found = find_round(MIXED, region=[(150, 0, 50, 160), (0, 0, 95, 160)])
    assert found.cx == pytest.approx([40.3, 160.7], abs=0.1)
    assert (found.region.tolist(), found.object.tolist()) == ([2, 1], [1, 2])


def test_rims_stay_together_on_a_region_s_edge(find_round):
    washer = plate([(99, 80, 40), (101.5, 80, 20)], fill=[60, 200])
    assert len(find_round(washer, region=(0, 0, 100, 160))) == 2
    assert len(find_round(washer, region=(100, 0, 100, 160))) == 0


def test_tiles_count_each_point_once_and_agree_with_their_masks(rng):
    points = np.vstack([rng.uniform(-5, 65, (500, 2)), [(19.5, 9.5), (39.5, 29.5)]])
    tiles = [(x, y, 20, 10) for y in range(0, 40, 10) for x in range(0, 60, 20)]
    masks = np.zeros((len(tiles), 40, 60), bool)
    for mask, (x, y, width, height) in zip(masks, tiles, strict=True):
        mask[y : y + height, x : x + width] = True
    column, row = np.floor(points + 0.5).clip(0, (59, 39)).T
    expected = row // 10 * 3 + column // 20 + 1
    for regions in (tiles, tiles[::-1], list(masks)):
        numbers = region_numbers(as_regions(regions), points, (40, 60))
        assert ((13 - numbers if regions[0] is tiles[-1] else numbers) == expected).all()


@pytest.mark.parametrize(
    ("name", "paint"), [("m.png", (1, 1, 1)), ("m.png", (255, 0, 0)), ("m.jpg", (255, 255, 255))]
)
def test_masks_as_people_paint_them(find_round, tmp_path, name, paint):
    write_image(
        tmp_path / name, cv2.circle(np.zeros((160, 200, 3), np.uint8), (125, 80), 30, paint, -1)
    )
    assert find_round(MIXED, region=tmp_path / name).cx == pytest.approx([100.2], abs=0.1)


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"region": (10, 10, 50)}, "x, y, width and height"),
        ({"region": (10, 10, 0, 5)}, "x, y, width and height"),
        ({"region": (300, 10, 50, 50)}, "outside the 200x160"),
        ({"region": np.ones((80, 100), bool)}, "100x80, but the image is 200x160"),
        ({"region": np.zeros((160, 200), bool)}, "all black"),
        ({"polarity": "black"}, "dark or bright"),
        ({"diameter_mm": (2, 3)}, "needs a scale"),
    ],
)
def test_slips_are_named(find_round, options, message):
    with pytest.raises(ovalis.OvalisError, match=message):
        find_round(MIXED, **options)


def test_the_command_counts_each_region(run, tmp_path):
    write_image(tmp_path / "in/a.png", MIXED)
    write_image(tmp_path / "in/empty.png", plate([]))
    write_image(
        tmp_path / "right.png", np.repeat([[0] * 130 + [255] * 70], 160, 0).astype(np.uint8)
    )
    regions = ["--region", "0,0,130,160", "--region", "right.png"]
    done = run("detect", "in", *regions, "--csv", "rows.csv", "--summary", "sums.csv")
    assert (done.status, "2 in region 1, 1 in region 2" in done.out) == (0, True)
    assert [row["region"] for row in read_rows(tmp_path / "rows.csv")] == ["1", "1", "2"]
    counts = [(r["count_region_1"], r["count_region_2"]) for r in read_rows(tmp_path / "sums.csv")]
    assert counts == [("2", "1"), ("0", "0")]


@pytest.mark.parametrize("typed", ["2:3mm", "2mm:3mm", ":3 MM"])
def test_the_command_takes_millimetres(run, tmp_path, typed):
    write_image(tmp_path / "a.png", MIXED)
    assert "2 objects" in run("detect", "a.png", "--diameter", typed, "--mm-per-px", 0.1).out
    assert "needs a scale" in run("detect", "a.png", "--diameter", typed).err
