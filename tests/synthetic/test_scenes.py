import numpy as np
import pytest

from ovalis.detectors.picture import Picture
from ovalis.fitting.tone import Tone
from ovalis.synthetic.cutouts import render_cutouts
from ovalis.synthetic.odd_holes import render_odd_holes
from ovalis.synthetic.scenes import render_hard_scene, render_scene
from ovalis.synthetic.tabletops import render_tabletop
from ovalis.synthetic.workpieces import render_workpiece


def test_a_seed_repeats_its_scene():
    first, second = (render_scene(np.random.default_rng(4)) for _ in range(2))
    assert np.array_equal(first[0], second[0])
    assert np.array_equal(first[1].params, second[1].params)


@pytest.mark.parametrize(
    "render",
    [
        render_scene,
        render_hard_scene,
        render_workpiece,
        render_cutouts,
        render_tabletop,
        render_odd_holes,
    ],
)
def test_the_truth_lies_on_the_painted_edges(rng, render):
    errors = []
    for _ in range(40):
        pixels, truth = render(rng)
        picture = Picture(pixels)
        picture.tone = Tone()  # scenes have no tone curve
        fit = picture.fit(truth)
        clear = (fit.params - truth.params)[fit.coverage > 0.95, :4]
        errors += [np.median(clear, axis=0)] if len(clear) else []
    assert np.median(errors, axis=0) == pytest.approx(np.zeros(4), abs=0.1)
