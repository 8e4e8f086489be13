"""Searching a picture at the sizes that suit a network. Every network goes through here."""

import math
from collections.abc import Iterator
from dataclasses import dataclass

import cv2
import numpy as np

from ovalis.arrays import Pixels
from ovalis.detectors.board_view import view_board
from ovalis.detectors.candidates import VOTING_SHARE, Candidates, Predict, join, merge
from ovalis.detectors.card import ModelCard
from ovalis.detectors.tiling import predict_tiled
from ovalis.geometry.gaussian import TRANSPOSE, resize_affine
from ovalis.geometry.overlap import overlapping_pairs
from ovalis.pixels import resize, resize_by, to_8_bit

LEVEL_STEP = 3
_SMALLEST_SIDE = 4


@dataclass(frozen=True)
class ScaleSearch:
    predict: Predict
    multiple: int
    card: ModelCard

    def __call__(
        self, pixels: Pixels, threshold: float, diameter: tuple[float, float]
    ) -> Candidates:
        if min(pixels.shape[:2]) < _SMALLEST_SIDE:
            return Candidates.none(len(self.card.classes))
        pixels, scale = to_8_bit(pixels), self.card.scale
        if scale.board_width is None:
            levels = self._levels(pixels, scale.zoom, VOTING_SHARE * threshold, diameter)
            found = merge(join(list(levels)), self.card.rims)
        else:
            found = self._on_board(pixels, scale.board_width, threshold)
        return found.take(found.score >= threshold)

    def _at(self, level: Pixels, original: Pixels, floor: float) -> Candidates:
        """What a resized copy shows, in the original's coordinates."""
        found = predict_tiled(self.predict, level, floor, self.multiple)
        if level is original or not len(found.score):
            return found
        return found.moved(resize_affine(*np.divide(original.shape[1::-1], level.shape[1::-1])))

    def _levels(
        self,
        pixels: Pixels,
        zoom: float,
        floor: float,
        diameter: tuple[float, float] = (0, math.inf),
    ) -> Iterator[Candidates]:
        """The working scale, then ever smaller copies, each for the objects too large before."""
        level, smallest = resize_by(pixels, zoom), 0.0
        while True:
            largest = self.card.scale.largest_radius / zoom
            last = largest > 0.55 * min(*pixels.shape[:2], 1.2 * diameter[1])
            if last or 2.4 * largest >= diameter[0]:
                found = self._at(level, pixels, floor)
                fits = (found.radius >= smallest) & (last | (found.radius < 1.1 * largest))
                yield found.take(fits)
            if last:
                return
            smallest, zoom = 0.8 * largest, zoom / LEVEL_STEP
            level = resize(level, *(max(1, round(side * zoom)) for side in pixels.shape[1::-1]))

    def _on_board(self, pixels: Pixels, board_width: float, threshold: float) -> Candidates:
        view = view_board(pixels)
        upright = cv2.transpose(pixels) if view.horizontal else pixels
        zoom = view.zoom(board_width)
        if view.has_background:
            found = merge(join(list(self._levels(upright, zoom, VOTING_SHARE * threshold))), False)
        else:
            found = self._by_agreement(upright, zoom)
        return found.moved(TRANSPOSE) if view.horizontal else found

    def _by_agreement(self, pixels: Pixels, zoom: float) -> Candidates:
        """With no edge to tell the scale, a knot scores by the better half of many scales."""
        zooms = [zoom * factor for factor in (2, 1.4, 1, 0.7, 0.5, 0.35, 0.25, 0.15)]
        zooms = [z for z in zooms if z <= 1.45 and z * min(pixels.shape[:2]) >= 24] or [1.0]
        views = [merge(self._at(resize_by(pixels, z), pixels, 0.1), False) for z in zooms]
        every = join(views)
        seen = np.zeros((len(every.score), len(views)))
        for column, view in zip(seen.T, views, strict=True):
            i, j, overlap = overlapping_pairs(every.params, view.params)
            np.maximum.at(column, i[overlap > 0.4], view.score[j[overlap > 0.4]])
        agreed = np.sort(seen, axis=1)[:, -max(2, len(views) // 2) :].mean(axis=1)
        return merge(every._replace(score=np.minimum(agreed, every.score)), False)
