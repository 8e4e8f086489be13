import numpy as np
import pytest

from ovalis import Ellipses
from ovalis.evaluation import Rules, best_threshold, score


def circles(rows, **more):
    return Ellipses([(x, 0, r, r, 0) for x, r in rows], **more)


def test_figures_worked_by_hand():
    truth = circles(
        [(0, 10), (100, 10), (200, 10), (300, 10)], label="a", columns={"ignore": [0, 0, 0, 1]}
    )
    found = circles(
        [(0, 10), (500, 10), (100, 8), (300, 10)],
        score=[0.9, 0.8, 0.7, 0.6],
        label=["a", "a", "b", "a"],
    )
    expected = {
        "precision": 2 / 3,
        "recall": 2 / 3,
        "f1": 2 / 3,
        "f1_per_image": 2 / 3,
        "ap": (1 + 2 / 3) / 3,
        "count_error": 0,
        "false_alarms": 1,
        "iou_of_hits": 0.82,
        "iou_per_object": 1.64 / 3,
        "centre_rms": 0,
        "radius_rms": 2**0.5,
        "radius_bias": -1,
        "class_accuracy": 0.5,
    }
    assert score([(found, truth)]) == pytest.approx(expected, abs=1e-3)


def test_a_duplicate_is_false_and_another_rim_can_be_excused():
    truth, found = circles([(0, 10)]), circles([(0, 10), (1, 10), (0, 20)])
    assert score([(found, truth)])["precision"] == pytest.approx(1 / 3, abs=1e-3)
    assert score([(found, truth)], rules=Rules(excuse_other_rims=True))["precision"] == 0.5


def test_angle_errors_wrap_and_skip_near_circles():
    truth = Ellipses([(0, 0, 20, 10, np.radians(89)), (100, 0, 20.1, 20, 0)])
    found = Ellipses([(0, 0, 20, 10, np.radians(-89)), (100, 0, 20.1, 20, 1.5)])
    assert score([(found, truth)])["angle_error_deg"] == pytest.approx(2)


def test_the_threshold_lies_midway_between_false_and_true():
    found = circles([(0, 10), (100, 10)], score=[0.8, 0.4])
    assert best_threshold([([(found, circles([(0, 10)]))], Rules())]) == pytest.approx(
        0.6, abs=0.02
    )


@pytest.mark.parametrize("rims", ["outer", "inner"])
def test_choosing_rims_applies_to_the_labels_too(rims):
    washers = circles([(0, 20), (0, 9), (100, 20), (100, 9)])
    figures = score([(washers, washers)], rules=Rules(rims=rims))
    assert (figures["f1"], figures["count_error"]) == (1, 0)


def test_a_set_with_nothing_to_find_does_not_score_1():
    nothing = circles([])
    assert max(score([(nothing, nothing)]).values()) == 0
    assert score([(circles([(0, 10), (50, 10)]), nothing)])["false_alarms"] == 2
