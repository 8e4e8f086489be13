"""What a training run holds in memory, and what it agrees to resume."""

import numpy as np
import pytest

import ovalis
from ovalis.io.images import write_image
from ovalis.training import sample_store
from ovalis.training.augment import Augmentation, crops
from ovalis.training.samples import Sample
from tests.pictures import make_set, plate


def test_samples_on_disk_give_the_same_crops(monkeypatch, rng):
    monkeypatch.setattr(sample_store, "_IN_MEMORY_BYTES", 200_000)
    samples = [
        Sample(rng.integers(0, 255, (200 + k, 211, 3), np.uint8), np.ones((1, 5)), np.zeros(1, int))
        for k in range(5)
    ]
    stored = sample_store.SampleStore(iter(samples))
    assert [isinstance(sample.pixels, np.memmap) for sample in stored] == [False] + [True] * 4
    for seed in range(12):
        first, second = (
            crops(images, Augmentation())(np.random.default_rng(seed))
            for images in (samples, stored)
        )
        assert np.array_equal(first.pixels, second.pixels)


def test_a_run_resumes_only_on_its_own_set(tmp_path):
    def train(labels, **options):
        def stop(progress):
            raise KeyboardInterrupt

        ovalis.train(labels, tmp_path / "model", steps=3, on_step=stop, **options)

    parts = make_set(tmp_path / "parts", 3)
    with pytest.raises(KeyboardInterrupt):
        train(parts)
    moved = parts.rename(tmp_path / "moved")
    with pytest.raises(KeyboardInterrupt):
        train(moved, resume=True)
    with pytest.raises(ovalis.OvalisError, match="another seed"):
        train(moved, resume=True, seed=1)
    write_image(moved / "images/0.png", plate([], size=(176, 176)))
    with pytest.raises(ovalis.OvalisError, match="another set"):
        train(moved, resume=True)


def test_given_splits_decide_what_is_learnt_and_held_back(tmp_path, monkeypatch):
    def teach(lesson):
        assert [image.name for image in lesson.images] == ["train/0.png"]
        assert [image.name for image in lesson.held_back] == ["valid/0.png", "valid/1.png"]
        return lesson.card

    monkeypatch.setattr("ovalis.training.dense.teach.teach", teach)
    for split, count in (("train", 1), ("valid", 2), ("test", 1)):
        make_set(tmp_path / "parts" / split, count)
    assert ovalis.train(tmp_path / "parts", tmp_path / "model").held_back == 2
