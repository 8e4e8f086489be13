import math
import statistics

import numpy as np
import pytest

from ovalis.fitting.numerics import median, normal_distribution


def test_the_normal_distribution():
    truth = statistics.NormalDist()
    for z in np.linspace(-9, 9, 181).tolist():
        share, density = normal_distribution(z)
        assert share == pytest.approx(truth.cdf(z), abs=2e-7)
        assert density == pytest.approx(truth.pdf(z), abs=1e-5)


@pytest.mark.parametrize("count", [0, 1, 2, 7, 40, 300])
def test_the_median_passes_over_nan_and_takes_ties_and_infinity(rng, count):
    for _ in range(20):
        values = rng.choice([*rng.normal(size=5), math.nan, math.inf], count + 3)
        known = [value for value in values[:count] if not math.isnan(value)]
        assert median(values, count) == statistics.median_high(known or [0.0])
