"""Rims that do not depend on which one the network happens to report."""

import numpy as np
import pytest

from ovalis import Ellipses
from ovalis.detectors.picture import Picture
from ovalis.detectors.stages.edge_fit import fit_edges
from ovalis.detectors.stages.rims import steady_rims
from ovalis.detectors.stages.straddlers import without_straddlers
from ovalis.fitting.settle import settle_outlines
from tests.pictures import discs, grid, plate


def rims_from(image, circles):
    picture = Picture(image)
    guesses = Ellipses([(x, y, r, r, 0) for x, y, r in circles], 0.9)
    return steady_rims(picture, fit_edges(picture, guesses), threshold=0.5, add_rims=True)


def test_like_wells_get_the_same_one_of_two_close_edges(rng):
    wells = grid(4, 3, 70, 26)
    shapes = [(x, y, r) for x, y, _ in wells for r in (26, 22)]
    image = plate(shapes, size=(210, 280), ground=130, fill=[60, 200] * 12, noise=4)
    wells[:, 2] = rng.choice([22, 26], 12)
    assert rims_from(image, wells).diameter == pytest.approx([44] * 12, abs=0.2)


def test_sizes_a_tenth_apart_stay_apart():
    holes = grid(4, 3, 50, np.tile([15, 16.5], 6))
    found = rims_from(plate(holes, size=(150, 200)), holes)
    assert np.sort(found.diameter) == pytest.approx([30] * 6 + [33] * 6, abs=0.1)


def test_a_bore_is_added_only_where_there_is_one():
    pads = grid(4, 2, 50, 18)
    image = plate([*pads, *(pads[1:] * (1, 1, 0.4))], size=(100, 200), fill=[60] * 8 + [200] * 7)
    assert np.sort(rims_from(image, pads).diameter) == pytest.approx([14.4] * 7 + [36] * 8, abs=0.1)


@pytest.mark.parametrize(("outer", "inner"), [(70, 63), (60, 50), (45, 39)])
@pytest.mark.parametrize("fills", [(200, 50), (40, 220)])
def test_a_thin_ring_has_two_rims(find_round, outer, inner, fills):
    ground, ring = fills
    image = plate([(100, 80, outer), (100, 80, inner)], ground=ground, fill=[ring, ground])
    found = find_round(image)
    assert (found.count, *found.diameter) == pytest.approx((1, 2 * outer, 2 * inner), abs=0.1)


def test_a_soft_edge_settles_in_one_place_from_any_start(rng):
    grey = discs([(100, 80, 50, 40, 0.4)], blur=4, noise=3).astype(np.float32)
    starts = np.array([100, 80, 50, 40, 0.4]) + rng.uniform(-1, 1, (20, 5)) * (2, 2, 3, 3, 0.1)
    settled = Ellipses(settle_outlines(grey, starts, np.ones(20)))
    assert np.ptp(settled.diameter) < 0.5
    assert settled.diameter.mean() == pytest.approx(2 * np.sqrt(50 * 40), abs=1)


@pytest.mark.parametrize(
    "rough", [(72.1, 143.6, 68.3, 25.3, 0.81), (57, 137.5, 52, 19.5, 0.76)], ids=["beside", "short"]
)
def test_an_outline_far_from_its_sharp_edge_still_finds_it(rough):
    shapes = [(70 + 36 * k, 150 - 36 * k, 70, 21, np.pi / 4) for k in range(3)]
    picture = Picture(discs(shapes, size=(230, 230)))
    guess = fit_edges(picture, Ellipses([rough], 0.9))
    assert not guess.fitted[0]
    found = steady_rims(picture, guess, threshold=0.5, add_rims=True)
    assert found.params == pytest.approx(np.array(shapes[:1]), abs=0.3)


def test_a_guess_across_two_exact_neighbours_goes_and_one_under_a_single_neighbour_stays():
    exact = [(100, 100, 70, 21, 0), (100, 150, 70, 21, 0)]
    guesses = [(100, 125, 68, 27, 0), (100, 78, 68, 27, 0)]
    found = Ellipses(exact + guesses, columns={"fitted": [True, True, False, False]})
    assert without_straddlers(found, found.fitted).cy.tolist() == [100, 150, 78]


def test_a_ragged_bore_stays_beside_a_clean_rim():
    y, x = np.mgrid[:160, :160] - 80
    radius = np.hypot(x, y)
    bore = radius < 28 + 1.3 * np.sin(7 * np.arctan2(y, x))
    image = np.where(bore, 40, plate([(80, 80, 39)], size=(160, 160), ground=120, fill=220))
    found = rims_from(image.astype(np.uint8), [(80, 80, 28), (80, 80, 39)])
    assert sorted(found.diameter) == pytest.approx([56, 78], abs=1.5)
