import cv2
import numpy as np
import pytest

import ovalis
from ovalis.fitting.snap import snap
from tests.pictures import discs, grid, plate


def rough(circles, rng):
    params = np.asarray(circles, float)[:, [0, 1, 2, 2, 2]] * (1, 1, 1, 1, 0)
    return params + rng.normal(0, 0.25, params.shape)


@pytest.mark.parametrize("radius", [3, 5, 12, 50])
@pytest.mark.parametrize("blur", [0.5, 1.3])
def test_no_bias_as_the_centre_crosses_a_pixel(rng, radius, blur):
    for step in np.arange(0, 1, 0.1 if radius < 50 else 0.5):
        truth = (70 + step, 70.3, radius)
        fit = ovalis.refine(discs([truth], blur=blur), rough([truth], rng))
        assert (fit.cx[0], fit.cy[0]) == pytest.approx(truth[:2], abs=0.015)
        assert fit.diameter[0] / 2 == pytest.approx(radius, abs=0.06 if radius == 3 else 0.015)


@pytest.mark.parametrize("axes", [(30, 10), (20.1, 20)])
def test_no_jump_as_an_ellipse_turns(axes):
    for theta in np.radians([-2, 0, 2, 45, 88, 90, 92]):
        fit = ovalis.refine(
            discs([(80, 80, *axes, theta)]), [(80.5, 79.6, axes[0] + 0.5, axes[1] - 0.4, theta)]
        )
        assert (fit.a[0], fit.b[0]) == pytest.approx(axes, abs=0.02)


def test_the_standard_error_is_honest(rng):
    truth = grid(16, 16, 44, rng.uniform(5, 14, 256))
    fit = ovalis.refine(plate(truth, size=(704, 704), noise=4), rough(truth, rng))
    within = np.abs(fit.diameter - 2 * truth[:, 2]) < 2 * fit.columns["diameter_se"]
    assert 0.9 <= within.mean() <= 0.98


def test_a_burr_and_a_scratch_do_not_pull_the_outline(rng):
    image = plate([(80, 80, 25), (105, 80, 5)])
    cv2.line(image, (20, 30), (150, 100), 255, 2, cv2.LINE_AA)
    fit = ovalis.refine(image, rough([(80, 80, 25)], rng))
    assert (fit.cx[0], fit.cy[0], fit.diameter[0] / 2) == pytest.approx((80, 80, 25), abs=0.05)
    assert 0.6 < fit.columns["coverage"][0] < 1


def test_each_rim_of_a_narrow_ring(rng):
    rims = [(80.2, 80.4, 25), (80.2, 80.4, 20)]
    assert ovalis.refine(
        plate(rims, fill=[40, 200]), rough(rims, rng)
    ).diameter / 2 == pytest.approx([25, 20], abs=0.04)


def test_all_sixteen_bits_are_used(rng):
    faint = discs([(80.37, 80.11, 15)], ground=40_000, fill=39_940).round().astype(np.uint16)
    assert ovalis.refine(faint, rough([(80.37, 80.11, 15)], rng)).params[0, :4] == pytest.approx(
        (80.37, 80.11, 15, 15), abs=0.02
    )


def test_without_an_edge_the_ellipse_is_kept_and_marked():
    start = np.array(
        [(80, 80, 20, 15, 0.3), (-500, 80, 20, 20, 0), (80, 80, 1e6, 0.01, 0), (5, 5, 0.1, 0.1, 0)]
    )
    for image in (plate([], noise=5), np.zeros((160, 160), np.uint8), np.zeros((1, 1), np.uint8)):
        fit = ovalis.refine(image, start)
        assert not fit.columns["fitted"].any()
        assert fit.params == pytest.approx(start)


@pytest.mark.parametrize(
    "shape", [(90.3, 70.6, 5, 5, 0), (90.3, 70.6, 30, 18, 0.6), (100, 80, 70, 70, 0)]
)
def test_snap_from_a_point_inside(shape):
    snapped = snap(plate([shape]), shape[0] + 0.4 * shape[3], shape[1])
    assert snapped.params[0, :4] == pytest.approx(shape[:4], abs=0.06)
    assert not len(snap(plate([]), 50, 50))


def test_a_circle_with_more_pixels_than_the_band_holds(rng):
    truth = (700.3, 699.6, 680)
    fit = ovalis.refine(plate([truth], size=(1400, 1400), blur=2.5), rough([truth], rng))
    assert (fit.cx[0], fit.cy[0], fit.diameter[0] / 2) == pytest.approx(truth, abs=0.02)


def test_a_fit_does_not_depend_on_the_one_before_it(rng):
    truth = grid(5, 5, 60, rng.uniform(3, 24, 25))
    image, start = plate(truth, size=(300, 300), noise=4), rough(truth, rng)
    forward, backward = ovalis.refine(image, start), ovalis.refine(image, start[::-1])[::-1]
    assert forward.residual.tolist() == backward.residual.tolist()


@pytest.mark.parametrize(("ground", "fill"), [(255, 0), (0, 255), (200, 50)])
def test_an_outline_in_a_flat_area_is_not_fitted_for_grazing_an_edge(rng, ground, fill):
    drawing = np.full((720, 720), ground, np.uint8)
    cv2.ellipse(drawing, ((360, 360), (408, 122), 70), fill, -1, cv2.LINE_AA)
    starts = rng.normal((360, 360, 280, 82, np.radians(70)), (25, 25, 30, 8, 0.05), (300, 5))
    fits = ovalis.refine(cv2.GaussianBlur(drawing, (0, 0), 0.7), starts)
    assert not (fits.fitted & (abs(fits.a - 204) > 3)).any()
