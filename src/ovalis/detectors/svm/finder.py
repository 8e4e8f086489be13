"""The circle detector of Gu et al. 2019: windows, a linear SVM, suppression and the Bayesian fit."""

import math
from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path

import numpy as np

from ovalis.arrays import Floats, Pixels
from ovalis.detectors.candidates import Candidates
from ovalis.detectors.card import CARD_FILE, WEIGHTS_FILE, ModelCard, Size
from ovalis.detectors.picture import Picture
from ovalis.detectors.svm.windows import POAG_LENGTH, SIFT_LENGTH, Strip, cell_sizes, window_circles
from ovalis.errors import OvalisError
from ovalis.fitting.bayesian import as_ellipses, fit_coarse_to_fine
from ovalis.geometry.overlap import suppress
from ovalis.io.files import Strict, read_arrays, validate
from ovalis.parallel import map_threads
from ovalis.pixels import to_8_bit, to_grey

_STRIP_ROWS = 1024
_WINDOW_IOU = 0.35  # windows that overlap by more show one circle
_FITTED_IOU = 0.45  # the same for fitted circles
_VOTING_MARGIN = 0.5  # how far below the margin a window still has a say in its cluster's mean


class SvmSettings(Strict):
    """The `settings` of an SVM's card."""

    diameters: tuple[Size, Size] = (8, 120)
    """The range in pixels that is always searched."""
    margin: float = 0.0
    """The SVM score from which a window goes on to the fit."""


@dataclass(frozen=True)
class SvmFinder:
    """Scores every window, and fits a circle to each cluster of good ones."""

    weights: Floats
    """For raw features: the standardisation is folded in."""
    bias: float
    settings: SvmSettings
    threads: int = 1

    def __call__(
        self, picture: Picture, card: ModelCard, diameter: tuple[float, float]
    ) -> Candidates:
        grey = to_8_bit(to_grey(picture.pixels))
        coarse = self.coarse(grey, self._search_range(diameter, min(grey.shape)))
        fitted = fit_coarse_to_fine(grey, coarse[:, :3], self.threads)
        fitted = fitted[fitted[:, 3] >= card.least_score]
        kept = fitted[np.unique(suppress(as_ellipses(fitted), fitted[:, 3], _FITTED_IOU))]
        return Candidates(as_ellipses(kept), kept[:, 3], np.ones((len(kept), 1)))

    def _search_range(self, wanted: tuple[float, float], side: int) -> tuple[float, float]:
        """The model's own range of diameters, widened to hold the wanted one."""
        low, high = self.settings.diameters
        if wanted == (0, math.inf):
            return low, high
        return min(low, wanted[0] or wanted[1] / 2), max(high, min(wanted[1], side))

    def coarse(self, grey: Pixels, diameter: tuple[float, float]) -> Floats:
        """(N, 4) circles and SVM scores: each cluster of windows as its weighted mean."""
        low, high = diameter
        if low >= min(grey.shape):
            return np.empty((0, 4))
        floor = self.settings.margin - _VOTING_MARGIN
        windows = self.windows(grey, cell_sizes(low, min(high, *grey.shape)), floor)
        leaders, group = np.unique(
            suppress(as_ellipses(windows), windows[:, 3], _WINDOW_IOU), return_inverse=True
        )
        weight = (windows[:, 3] - floor) ** 2
        means = [
            np.bincount(group, weight * values) / np.bincount(group, weight)
            for values in windows.T[:3]
        ]
        clusters = np.column_stack([*means, windows[leaders, 3]])
        return clusters[clusters[:, 3] >= self.settings.margin]

    def windows(self, grey: Pixels, cells: Sequence[int], floor: float) -> Floats:
        """(N, 4) the circle and score of every window that scores above `floor`."""

        def scan(span: tuple[int, int]) -> list[Floats]:
            strip, found = Strip(grey, cells, *span), []
            for cell in cells:
                scores = strip.scores(cell, self.weights, self.bias)
                rows, columns = np.nonzero(scores > floor)
                circles = window_circles(cell, rows + strip.rows[cell].start, columns)
                found.append(np.column_stack([circles, scores[rows, columns]]))
            return found

        count = max(-(-len(grey) // _STRIP_ROWS), min(self.threads, len(grey) // 128))
        spans = [(len(grey) * k // count, len(grey) * (k + 1) // count) for k in range(count)]
        by_strip = map_threads(scan, spans, self.threads)
        return np.concatenate([part for by_cell in zip(*by_strip, strict=True) for part in by_cell])


def open_finder(folder: Path, card: ModelCard, threads: int) -> SvmFinder:
    """Load the weights of the model in a folder."""
    weights = read_arrays(folder / WEIGHTS_FILE).get("weights", np.empty(0))
    if (
        weights.shape != (SIFT_LENGTH + POAG_LENGTH + 1,)
        or weights.dtype != np.float64
        or not np.isfinite(weights).all()
    ):
        raise OvalisError(f"{folder / WEIGHTS_FILE} is damaged: it does not hold an SVM")
    settings = validate(card.settings, SvmSettings, folder / CARD_FILE)
    return SvmFinder(weights[:-1], float(weights[-1]), settings, threads)
