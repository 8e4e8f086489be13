import pytest

from ovalis.fitting.products import product


@pytest.mark.parametrize("shape", [(0, 3, 4), (1, 1, 1), (70, 33, 129)])
def test_a_product_is_that_of_numpy(rng, shape):
    first, second = rng.normal(size=shape[:2]).clip(0), rng.normal(size=shape[:0:-1]).T
    assert product(first, second) == pytest.approx(first @ second, abs=1e-4)
