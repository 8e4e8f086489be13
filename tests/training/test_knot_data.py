"""What is painted for the knot model must lie where its label says, and only knots get one."""

import cv2
import numpy as np
import pytest

from ovalis.geometry.gaussian import mahalanobis, rotation
from ovalis.geometry.outline import from_pixels
from ovalis.geometry.overlap import iou
from ovalis.synthetic.decal import Decal
from ovalis.synthetic.painted_knots import fade, swell
from ovalis.training import knot_data
from ovalis.training.samples import DECOY, IGNORED, Sample

WOOD, BROWN, BELT = (220, 180, 130), (110, 70, 40), (16, 20, 22)
KNOT = np.array([250.0, 100, 30, 16, 0.4])


def frame(*knots):
    pixels = np.full((200, 500, 3), BELT, np.uint8)
    pixels[:, 20:480] = WOOD
    for cx, cy, a, b, theta in knots:
        cv2.ellipse(pixels, ((cx, cy), (2 * a, 2 * b), np.degrees(theta)), BROWN, -1)
    return Sample(pixels, np.reshape(knots, (-1, 5)).astype(float), np.zeros(len(knots), np.intp))


def dark_patch(pixels):
    y, x = np.nonzero(pixels[:, 60:440, 0] < 165)
    return np.reshape(from_pixels(x + 60, y), (1, 5))


def test_a_decal_lies_where_it_is_laid_and_changes_nothing_else():
    decal, pixels = Decal(np.random.default_rng(0), 30), frame().pixels
    decal.cover(decal.within(decal.distance), np.array(BROWN))
    decal.lay_on(pixels, KNOT[:2], rotation(0.4) * (1, 16 / 30))
    assert iou(dark_patch(pixels), KNOT[None])[0] > 0.97
    assert (pixels != frame().pixels).any(axis=2).sum() < 1.2 * np.pi * 30 * 16


def test_a_decal_beyond_the_picture_leaves_it_alone():
    decal, pixels = Decal(np.random.default_rng(0), 10), frame().pixels
    decal.stain(decal.within(decal.distance), 0.5)
    for centre in ((-100, 50), (50, -100), (900, 50)):
        decal.lay_on(pixels, np.array(centre, float), np.eye(2))
    assert np.array_equal(pixels, frame().pixels)


def test_a_swollen_knot_grows_by_the_factor():
    grown = dark_patch(swell(frame(KNOT).pixels, KNOT, 2))
    assert iou(grown, KNOT[None] * (1, 1, 2, 2, 1))[0] > 0.9


def test_a_faded_knot_loses_that_share_of_its_contrast():
    faded = fade(frame(KNOT).pixels, KNOT, 0.75)
    assert faded[100, 250] == pytest.approx(0.75 * np.array(WOOD) + 0.25 * np.array(BROWN), abs=2)
    assert np.array_equal(faded[:, :150], frame().pixels[:, :150])


@pytest.mark.parametrize("seed", range(5))
def test_a_large_painted_knot_fills_its_label(seed):
    made = knot_data.with_large_knot(frame(), np.random.default_rng(seed))
    y, x = np.nonzero(np.abs(made.pixels.astype(int) - WOOD).sum(axis=2) > 6)
    places = np.column_stack([x, y])[made.pixels[y, x, 0] > 70]
    inside = (mahalanobis(made.params, places) < 1).sum()
    assert inside > 0.2 * np.pi * made.params[0, 2:4].prod()


def test_wane_stays_on_the_board_and_a_knot_under_it_is_ignored():
    edged = frame((28, 50, 8, 8, 0), KNOT, (472, 50, 8, 8, 0))
    for seed in range(6):
        made = knot_data.with_wane(edged, np.random.default_rng(seed))
        changed = np.flatnonzero((made.pixels != edged.pixels).any(axis=(0, 2)))
        assert changed.min() >= 20 and changed.max() < 480
        hidden = [IGNORED, 0, 0] if changed.max() < 250 else [0, 0, IGNORED]
        assert made.classes.tolist() == [*hidden, DECOY]


def test_the_crops_repeat_with_the_seed_and_leave_the_frames_alone():
    frames = [frame(), frame(KNOT)]

    def draw():
        source, rng = knot_data.harder_source(frames, [], seed=1), np.random.default_rng(2)
        return [source(rng) for _ in range(150)]

    for first, second in zip(draw(), draw(), strict=True):
        assert first.pixels.shape == (160, 160, 3) and first.pixels.dtype == np.uint8
        assert np.array_equal(first.pixels, second.pixels)
        assert np.isfinite(first.params).all() and DECOY not in first.classes
    assert np.array_equal(frames[1].pixels, frame(KNOT).pixels)
