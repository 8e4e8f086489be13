import numpy as np
import pytest

from ovalis.lumber import KnotFaces, Section, find_pith, fit_cone, fit_cones, knot_area_ratios
from ovalis.lumber.area_ratio import margin_area_ratio

SECTION = Section(140, 38)


def knot(*faces):
    return KnotFaces(
        np.array([row[0] for row in faces]), np.array([row[1:] for row in faces], float)
    )


def ratio(*cones):
    return knot_area_ratios(cones, SECTION, 1000)[1].max()


@pytest.mark.parametrize("apart", [0, 4, 12, 30])
def test_a_corner_knot_covers_its_corner_however_it_leans(apart):
    corner = knot((2, 300, 0, 30, 12, np.pi / 2), (3, 300 + apart, 38, 20, 14, np.pi / 2))
    assert ratio(fit_cone(corner, SECTION)) == pytest.approx(30 * 20 / 2 / (140 * 38), abs=0.004)


def test_a_through_knot_is_a_frustum():
    body = fit_cone(knot((0, 300, 18, 6, 6, 0), (2, 300, 18, 12, 12, 0)), SECTION)
    assert body.volume == pytest.approx(np.pi * 38 * (36 + 72 + 144) / 3, rel=0.01)
    assert ratio(body) == pytest.approx(18 / 140, abs=0.004)
    assert margin_area_ratio([body], SECTION, 1000).highest == pytest.approx(18 / 35, abs=0.01)


def test_a_knot_with_one_face_points_at_the_pith_of_the_others(rng):
    pith = np.array([50.0, -60])

    def seen(slope, face):
        reach = 60 + 19 * face
        return face, 300, pith[0] + slope * reach + rng.normal(0, 0.2), reach / 8, reach / 8, 0

    knots = [knot(seen(slope, 0), seen(slope, 2)) for slope in (-0.3, 0.1, 0.4)]
    assert find_pith(knots, SECTION) == pytest.approx(pith, abs=5)
    lone = fit_cones([*knots, knot(seen(0.6, 2))], SECTION)[-1]
    assert lone.axis[1] / lone.axis[2] == pytest.approx(0.6, abs=0.05)
    assert lone.corners[:, 2].min() == pytest.approx(0, abs=1e-6)


def test_knots_that_come_out_on_all_sides_start_in_the_middle():
    knots = [knot((face, 200 * k + 100, 70, 10, 10, 0)) for k, face in enumerate((0, 2, 0, 2))]
    assert ratio(*fit_cones(knots, SECTION)) == pytest.approx(20 * 19 / 2 / (140 * 38), abs=0.003)
