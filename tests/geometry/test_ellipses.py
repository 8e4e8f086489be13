import cv2
import numpy as np
import pytest

from ovalis import Ellipses, OvalisError
from ovalis.geometry.gaussian import mahalanobis
from ovalis.geometry.outline import fit_points, outline_points, visible_parts
from ovalis.geometry.rims import number_objects, select_rims
from tests.pictures import random_ellipses


def test_rows_are_put_into_the_convention_without_moving(rng):
    given = random_ellipses(rng, 200)[:, [0, 1, 3, 2, 4]] * (1, 1, 1, 1, 9)
    stored = Ellipses(given)
    assert (stored.a >= stored.b).all()
    assert ((stored.theta >= -np.pi / 2) & (stored.theta < np.pi / 2)).all()
    assert mahalanobis(stored.params[:, None], outline_points(given)) == pytest.approx(1)


@pytest.mark.parametrize("row", [(1, 1, 0, 2, 0), (1, np.nan, 2, 2, 0), (1, 1, -3, 2, 0)])
def test_a_bad_row_is_named(row):
    with pytest.raises(OvalisError, match="Row 1"):
        Ellipses([(0, 0, 1, 1, 0), row])


def test_indexing_keeps_the_columns_together():
    three = Ellipses(
        [(k, 0, 1, 1, 0) for k in range(3)], [0.1, 0.2, 0.3], ["a", "b", "c"], {"n": [7, 8, 9]}
    )
    for rows in (three.score > 0.15, slice(1, None), [1, 2]):
        assert (three[rows].label.tolist(), three[rows].columns["n"].tolist()) == (
            ["b", "c"],
            [8, 9],
        )
    assert [one.cx[0] for one in three] == [0, 1, 2]
    assert three[three.score > 1].to_numpy().shape == (0, 5)


@pytest.mark.parametrize("origin", [0, 1e6])
def test_an_affine_map_moves_the_outline(rng, origin):
    ellipses = Ellipses(random_ellipses(rng, 100) + np.array([origin, origin, 0, 0, 0]))
    for affine in rng.normal(0, 2, (10, 2, 3)):
        points = outline_points(ellipses.params) @ affine[:, :2].T + affine[:, 2]
        assert mahalanobis(ellipses.transform(affine).params[:, None], points) == pytest.approx(
            1, abs=1e-5
        )


def test_opencv_and_pandas_round_trips(rng):
    assert Ellipses.from_opencv([((100, 70), (40, 80), 120)]).params[0] == pytest.approx(
        (100, 70, 40, 20, np.pi / 6)
    )
    ellipses = Ellipses(random_ellipses(rng, 5), 0.5, "knot", {"object": range(5)})
    refitted = [
        cv2.fitEllipse(points.astype(np.float32)) for points in outline_points(ellipses.params)
    ]
    assert Ellipses.from_opencv(refitted).params == pytest.approx(ellipses.params, abs=0.01)
    assert Ellipses.from_opencv(ellipses.to_opencv()).params == pytest.approx(ellipses.params)
    assert Ellipses.from_pandas(ellipses.to_pandas()).to_pandas().equals(ellipses.to_pandas())


def test_it_prints_briefly_and_labels_stay_text():
    many = Ellipses([(1, 2, 3, 3, 0)] * 500, label="<b>")
    assert len(repr(many).splitlines()) == 12
    assert "<b>" not in many._repr_html_()


def test_points_give_their_ellipse_back(rng):
    params = random_ellipses(rng, 50, 5000)
    assert fit_points(outline_points(params, 9)) == pytest.approx(params, abs=1e-6)


def test_the_visible_half_of_a_disc_has_its_known_moments():
    parts, share = visible_parts(np.array([[-0.5, 50, 30, 30, 0]]), 100, 100)
    assert share[0] == pytest.approx(0.5, abs=0.01)
    assert parts[0, [0, 2]] == pytest.approx((40 / np.pi - 0.5, 30), abs=0.1)


def test_concentric_rims_are_one_object_and_a_flanges_bolt_holes_are_not():
    circles = [(100, 100, 15), (100, 100, 90), (100.5, 100, 30), (160, 100, 8), (300, 100, 9)]
    found = number_objects(Ellipses([(x, y, r, r, 0) for x, y, r in circles]), group_rims=True)
    assert found.count == 3
    assert select_rims(found, "outer").a.tolist() == [90, 8, 9]
    assert select_rims(found, "inner").a.tolist() == [15, 8, 9]
