"""What a person would count, and the pieces of the judge against literal formulas."""

import cv2
import numpy as np
import pytest
from scipy.ndimage import map_coordinates

from ovalis import Ellipses
from ovalis.detectors.picture import Picture
from ovalis.detectors.stages.evidence import EVIDENCE_LENGTH, gather_evidence
from ovalis.detectors.stages.patches import LOOK_LENGTH, SAMPLE_PLACES, Appearance, cut_patches
from ovalis.evaluation import Rules, score
from tests.pictures import grid, plate, random_ellipses


@pytest.mark.parametrize(
    ("shapes", "fill"),
    [
        ([(88, 80, 22, 22, 0), (114, 84, 22, 22, 0)], 40),
        ([(60, 90, 36, 36, 0), (100, 78, 36, 36, 0), (140, 66, 36, 36, 0)], [50, 110, 50]),
        ([(x, 80, 55, 17, -1.0) for x in (52, 100, 148)], 40),
        ([(50, 50, 14, 14, 0), (140, 100, 14, 14, 0)], 190),
    ],
    ids=["merged", "overlapping", "thin", "faint"],
)
def test_hard_shapes(find_round, shapes, fill):
    found = find_round(plate(shapes, fill=fill))
    assert score([(found, Ellipses(shapes))], rules=Rules(iou=0.8))["f1"] == 1


@pytest.mark.parametrize("text", ["1908", "50 c", "GO 6"])
def test_print_on_a_disc_is_not_counted(find_round, text):
    image = plate([(120, 120, 100)], size=(240, 240), fill=90)
    cv2.putText(image, text, (55, 135), cv2.FONT_HERSHEY_DUPLEX, 1.6, 230, 3, cv2.LINE_AA)
    assert find_round(image).diameter == pytest.approx([200], abs=0.2)


def test_one_odd_hole_among_many_counts(find_round):
    holes = [*grid(6, 6, 30, 9), (215, 60, 3.5), (215, 130, 22)]
    assert find_round(plate(holes, size=(180, 250))).count == 38


def test_a_patch_is_the_picture_resampled_round_its_outline(rng):
    image = cv2.GaussianBlur(rng.integers(0, 256, (200, 200), np.uint8), (0, 0), 2)
    a, b, theta = 9, 6, 0.7
    turn = np.array([[np.cos(theta), -np.sin(theta)], [np.sin(theta), np.cos(theta)]])
    x, y = turn @ np.diag([a, b]) @ turn.T @ SAMPLE_PLACES.T + [[100.3], [98.8]]
    expected = map_coordinates(image.astype(float), [y, x], order=1)
    patches, _ = cut_patches(Picture(image), np.array([[100.3, 98.8, a, b, theta]]))
    assert np.corrcoef(patches[0, ..., 0].ravel(), expected)[0, 1] > 0.995


@pytest.mark.parametrize("count", [1, 2, 500])
def test_evidence_is_finite_and_does_not_depend_on_the_order(rng, count):
    fitted = rng.random(count) < 0.7
    quality = np.where(fitted, rng.random(count), np.nan)
    columns = {"fitted": fitted, "residual": quality, "coverage": quality}
    found = Ellipses(random_ellipses(rng, count, 600), rng.random(count), columns=columns)
    looks = rng.normal(0, 0.4, (count, LOOK_LENGTH)).astype(np.float32)
    seen, order = (
        Appearance(rng.normal(0, 4, count), looks, *rng.random((2, count))),
        rng.permutation(count),
    )
    evidence = gather_evidence(found, seen, (600, 600))
    shuffled = gather_evidence(found[order], Appearance(*(v[order] for v in seen)), (600, 600))
    assert evidence.shape == (count, EVIDENCE_LENGTH)
    assert np.isfinite(evidence).all()
    assert shuffled == pytest.approx(evidence[order], abs=1e-4)
