import numpy as np
import pytest

import ovalis
from ovalis.synthetic.scenes import render_scene


def test_a_seed_repeats_its_scene():
    first, second = (render_scene(np.random.default_rng(4)) for _ in range(2))
    assert np.array_equal(first[0], second[0])
    assert np.array_equal(first[1].params, second[1].params)


def test_the_truth_lies_on_the_painted_edges(rng):
    errors = []
    for _ in range(30):
        pixels, truth = render_scene(rng)
        fit = ovalis.refine(pixels, truth)
        errors.append((fit.params - truth.params)[fit.columns["coverage"] > 0.95, :4])
    assert np.median(np.concatenate(errors), axis=0) == pytest.approx(np.zeros(4), abs=0.06)
