"""The kinds of fault that users of other circle finders report."""

from concurrent.futures import ThreadPoolExecutor

import cv2
import numpy as np
import pytest

from ovalis import Ellipses, OvalisError
from ovalis.synthetic.noise import mottle
from ovalis.synthetic.plates import demo_plate
from tests.pictures import THREE_HOLES, discs, grid, plate


def circles(found):
    return np.column_stack([found.cx, found.cy, found.diameter / 2])


def test_two_rims_are_one_object(find_round):
    image = plate([(100, 80, 30), (100, 80, 15)], fill=[60, 200])
    found = find_round(image)
    assert (found.count, *found.diameter) == pytest.approx((1, 60, 30), abs=0.05)
    assert find_round(image, rims="inner").diameter == pytest.approx([30], abs=0.05)
    assert find_round(image, rims="outer").diameter == pytest.approx([60], abs=0.05)


def test_flips_and_turns_agree(find_round):
    image = plate([(70.5, 90.5, 11)])
    for transposed in (False, True):
        for flip_x in (1, -1):
            for flip_y in (1, -1):
                view = image[::flip_y, ::flip_x]
                (centre,) = find_round(view.T if transposed else view).params[:, :2]
                x, y = centre[::-1] if transposed else centre
                assert (
                    x if flip_x > 0 else 199 - x,
                    y if flip_y > 0 else 159 - y,
                ) == pytest.approx((70.5, 90.5), abs=0.02)


@pytest.mark.parametrize("radius", [2.6, 3, 4.5, 7, 10, 18, 29, 36, 41, 50, 95, 115, 190])
def test_every_size_once(find_round, radius):
    found = find_round(plate([(210.3, 199.6, radius)], size=(400, 420)))
    assert circles(found) == pytest.approx(np.array([(210.3, 199.6, radius)]), abs=0.06)


def test_strong_tilt(find_round):
    found = find_round(plate([(100, 80, 40, 12, 0.5)]))
    assert found.params == pytest.approx(np.array([(100, 80, 40, 12, 0.5)]), abs=0.06)


@pytest.mark.parametrize("centre", [(6, 80), (100, 153), (194, 80)])
def test_a_hole_cut_by_the_border_is_whole_and_flagged(find_round, centre):
    found = find_round(plate([(*centre, 20), (100, 60, 10)]), diameter=(30, 60))
    assert circles(found) == pytest.approx(np.array([(*centre, 20)]), abs=0.3)
    assert found.columns["cut"].all()


def test_bright_and_dark_holes_in_a_plate_on_a_dark_table(find_round):
    image = plate([(70, 80, 12), (130, 80, 12)], ground=140, fill=[20, 250])
    image[:30], image[-30:], image[:, :30], image[:, -30:] = 20, 20, 20, 20
    assert find_round(image).cx == pytest.approx([70, 130], abs=0.05)


def test_nothing_outside_the_size_range(find_round):
    image = plate(THREE_HOLES)
    assert find_round(image, diameter=(30, 50)).diameter == pytest.approx([40], abs=0.1)
    assert find_round(image, diameter=(0, 39)).diameter == pytest.approx([24, 24], abs=0.1)


def test_what_is_not_round_is_left_alone(find_round):
    image, truth = demo_plate(np.random.default_rng(3))
    cv2.putText(
        image,
        "PART No 4711-B",
        (620, 590),
        cv2.FONT_HERSHEY_SIMPLEX,
        1,
        (20, 20, 20),
        2,
        cv2.LINE_AA,
    )
    found = find_round(image)
    assert (len(found), found.count) == (len(truth), 46)


@pytest.mark.parametrize("shape", [(1, 1), (2, 500), (500, 2), (9, 9), (300, 300)])
def test_nothing_to_see(find_round, rng, shape):
    columns = list(find_round(plate(THREE_HOLES)).to_dict())
    for image in (np.zeros(shape, np.uint8), rng.integers(0, 256, shape, np.uint8)):
        found = find_round(image)
        assert isinstance(found, Ellipses)
        assert (len(found), list(found.to_dict())) == (0, columns)


def test_a_megapixel_of_texture(find_round, rng):
    assert len(find_round((128 + 30 * mottle(rng, 1000, 1000)).clip(0, 255))) <= 3


def test_small_then_large_from_many_threads_leaves_the_arrays_alone(find_round):
    images = [plate(THREE_HOLES), plate(THREE_HOLES, size=(900, 1100))] * 4
    copies = [image.copy() for image in images]
    with ThreadPoolExecutor(4) as pool:
        for found in pool.map(find_round, images):
            assert circles(found) == pytest.approx(np.array(THREE_HOLES), abs=0.05)
    assert all(map(np.array_equal, images, copies))


def test_five_thousand_holes_across_tile_seams(find_round):
    image = np.tile(plate(grid(10, 10, 21, 6), size=(210, 210)), (5, 10))
    assert find_round(image).count == 5000


def test_on_a_seam_larger_than_a_tile_and_touching(find_round):
    shapes = [(800, 800, 760), (800, 300, 20), (300, 800, 15), (330, 800, 15)]
    found = find_round(discs(shapes, size=(1600, 1600), fill=[60, 230, 230, 230]).astype(np.uint8))
    assert np.sort(found.diameter / 2) == pytest.approx([15, 15, 20, 760], abs=0.1)


def test_two_thin_ellipses_side_by_side(find_round):
    assert find_round(plate([(90, 90, 30, 9, np.pi / 4), (106, 74, 30, 9, np.pi / 4)])).count == 2


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"threshold": 25}, "0 to 1"),
        ({"diameter": (60, 20)}, "must rise"),
        ({"rims": "both"}, "inner or outer"),
        ({"scale": 0}, "above 0"),
    ],
)
def test_bad_options(find_round, options, message):
    with pytest.raises(OvalisError, match=message):
        find_round(plate([]), **options)
