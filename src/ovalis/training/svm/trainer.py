"""Training the circle paper's linear SVM, with hard negatives."""

from collections.abc import Sequence
from pathlib import Path
from typing import Literal

import cv2
import numpy as np
from sklearn.svm import LinearSVC

from ovalis.arrays import Array, Floats, Pixels
from ovalis.detectors.card import WEIGHTS_FILE, ModelCard
from ovalis.detectors.svm.finder import SvmSettings
from ovalis.detectors.svm.windows import (
    POAG_LENGTH,
    RHO,
    SIFT_LENGTH,
    Strip,
    cell_sizes,
    invert,
    window_circles,
)
from ovalis.errors import OvalisError
from ovalis.fitting.bayesian import as_ellipses
from ovalis.geometry.overlap import overlapping_pairs
from ovalis.pixels import to_grey
from ovalis.training.runs import Validation, finish
from ovalis.training.samples import IGNORED, Sample

Features = Literal["both", "sift", "poag"]
_USED = {"both": slice(None), "sift": slice(SIFT_LENGTH), "poag": slice(SIFT_LENGTH, None)}
_ROUNDS, _NEGATIVES_A_ROUND, _MOST_POSITIVES = 3, 15_000, 20_000
_NEGATIVE_IOU, _LEAST_AXIS_RATIO = 0.3, 0.6


def train_svm(
    card: ModelCard,
    images: Sequence[Sample],
    validation: Sequence[Validation],
    out: Path,
    seed: int = 0,
    features: Features = "both",
) -> ModelCard:
    """Train the circle paper's detector, and write the model's folder."""
    cells = cell_sizes(*SvmSettings.model_validate(card.settings).diameters)
    weights = fit_svm(images, cells, np.random.default_rng(seed), features)
    return finish(
        lambda folder: np.savez(folder / WEIGHTS_FILE, weights=weights), card, validation, out
    )


def fit_svm(
    images: Sequence[Sample],
    cells: Sequence[int],
    rng: np.random.Generator,
    features: Features = "both",
) -> Floats:
    """183 weights for raw features, then the bias. Random negatives first, then two hard rounds."""
    weights = np.zeros(SIFT_LENGTH + POAG_LENGTH + 1)
    positives: list[Array] = []
    negatives: list[Array] = []
    quota = _NEGATIVES_A_ROUND // (len(images) * len(cells)) + 1
    for round_number in range(_ROUNDS):
        for image in images:
            grey = to_grey(image.pixels)
            strip = Strip(grey, cells, 0, len(grey))
            for cell in cells:
                if round_number == 0:
                    positives.append(_positives(strip, cell, grey, image))
                negatives.append(
                    _negatives(strip, cell, image, weights, quota * 4**round_number, rng)
                )
        wanted = rng.permutation(np.concatenate(positives))[:_MOST_POSITIVES]
        if not len(wanted):
            raise OvalisError("No label is round enough, and of a size, for the SVM to learn from")
        weights = _solve(wanted, np.concatenate(negatives), _USED[features])
    return weights


def _solve(positives: Array, negatives: Array, used: slice) -> Floats:
    table = np.concatenate([positives, negatives])[:, used].astype(np.float64)
    mean, spread = table.mean(axis=0), table.std(axis=0) + 1e-6
    svm = LinearSVC(C=0.01, dual=False, tol=1e-3).fit(
        (table - mean) / spread, np.arange(len(table)) < len(positives)
    )
    weights = np.zeros(positives.shape[1] + 1)
    weights[:-1][used] = svm.coef_[0] / spread
    weights[-1] = svm.intercept_[0] - weights[:-1][used] @ mean
    return weights


def _positives(strip: Strip, cell: int, grey: Pixels, image: Sample) -> Array:
    """The nearest window to each circle of about this size, as a dark circle."""
    x, y, a, b, _ = image.params.T
    rows, columns = np.round((image.params[:, 1::-1] + 0.5) / cell - 1).astype(int).T
    suits = np.abs(np.log(np.sqrt(a * b) / (4 * RHO * cell))) < 0.11 + 0.25 / cell**2
    suits &= (image.classes != IGNORED) & (b > _LEAST_AXIS_RATIO * a)
    suits &= (
        (rows >= 0)
        & (rows < strip.rows[cell].stop)
        & (columns >= 0)
        & (columns < strip.columns[cell])
    )
    features = strip.features(cell, rows[suits], columns[suits])
    if not len(features):
        return features
    turn = np.exp(2j * np.pi * np.arange(16) / 16) * np.sqrt(a * b)[suits, None]
    rings = ((x + 1j * y)[suits, None] + turn * share for share in (0.75, 1.25))
    inside, outside = (
        cv2.remap(
            grey, ring.real.astype(np.float32), ring.imag.astype(np.float32), cv2.INTER_LINEAR
        ).mean(axis=1)
        for ring in rings
    )
    dark: Array = np.where((inside > outside)[:, None], invert(features), features)
    return dark[np.flatnonzero(np.abs(inside - outside) > 12)]


def _negatives(
    strip: Strip, cell: int, image: Sample, weights: Floats, quota: int, rng: np.random.Generator
) -> Array:
    """Windows away from every label that score inside the margin, in their worse polarity."""
    scores = strip.scores(cell, weights[:-1], weights[-1])
    hard = np.flatnonzero(scores > -0.6)
    rows, columns = np.divmod(
        rng.choice(hard, min(quota, len(hard)), replace=False), max(1, scores.shape[1])
    )
    near, _, overlap = overlapping_pairs(
        as_ellipses(window_circles(cell, rows, columns)), image.params
    )
    clear = ~np.isin(np.arange(len(rows)), near[overlap > _NEGATIVE_IOU])
    dark = strip.features(cell, rows[clear], columns[clear])
    bright = invert(dark)
    return np.where(((bright - dark) @ weights[:-1] > 0)[:, None], bright, dark)
