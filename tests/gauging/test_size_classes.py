import numpy as np
import pytest

from ovalis.gauging.summary import count_by_size
from ovalis.geometry.size_classes import group_sizes
from tests.pictures import THREE_HOLES, plate


@pytest.mark.parametrize("count", [2, 6, 40, 2000])
def test_one_nominal_size_is_not_split(rng, count):
    for _ in range(20):
        assert group_sizes(rng.normal(30, 0.3, count)).max() == 1
        assert group_sizes(30 * np.linspace(1, 1 + min(0.3, 0.025 * count), count)).max() == 1


@pytest.mark.parametrize(
    ("sizes", "noise", "count"),
    [((20, 21.5, 40), 0.05, 6), ((10, 12), 0.3, 400), ((10, 14, 200), 0, 1)],
)
def test_two_nominal_sizes_are_not_merged(rng, sizes, noise, count):
    for _ in range(20):
        classes = group_sizes(np.repeat(sizes, count) + rng.normal(0, noise, len(sizes) * count))
        assert classes.max() == len(sizes)
        assert np.mean(classes == np.repeat(np.arange(len(sizes)) + 1, count)) > 0.98


def test_counts_in_millimetres_with_pixels_that_are_not_square(find_round):
    found = find_round(plate(THREE_HOLES), scale=(0.1, 0.4))
    assert [(size.objects, round(size.median, 1), size.unit) for size in count_by_size(found)] == [
        (2, 4.8, "mm"),
        (1, 8.0, "mm"),
    ]
    assert (found.columns["a_mm"][1], found.columns["b_mm"][1]) == pytest.approx((8, 2), abs=0.02)
