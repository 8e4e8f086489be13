"""Searching a picture at the sizes that suit a network. Every network goes through here."""

from collections.abc import Iterator
from dataclasses import dataclass

import cv2
import numpy as np

from ovalis.arrays import Pixels
from ovalis.detectors.board_view import view_board
from ovalis.detectors.candidates import VOTING_SHARE, Candidates, Predict, join, merge
from ovalis.detectors.card import ModelCard
from ovalis.detectors.picture import Picture
from ovalis.detectors.tiling import predict_tiled
from ovalis.geometry.gaussian import TRANSPOSE, resize_affine
from ovalis.geometry.overlap import overlapping_pairs
from ovalis.pixels import resize, resize_by

LEVEL_STEP = 3
"""Each level of the search is smaller than the one before by this factor."""
_SMALLEST_SIDE = 4  # px; a narrower picture holds nothing
_LARGEST_OBJECT = 0.55  # the radius of the largest object sought, over the picture's shorter side
# Levels overlap, so that an object near a level's largest radius is not lost between two.
_UPPER_OVERLAP = 1.1
_LOWER_OVERLAP = 0.8

# A close-up of wood, with no edge to tell its scale, is searched at all these factors.
_CLOSE_UP_FACTORS = (2, 1.4, 1, 0.7, 0.5, 0.35, 0.25, 0.15)
_GREATEST_ZOOM = 1.45
_SMALLEST_VIEW = 24  # px
_SAME_KNOT_IOU = 0.4


@dataclass(frozen=True)
class ScaleSearch:
    """The finder of any network, given its predictions for one tile."""

    predict: Predict
    multiple: int
    """The network's input sides are multiples of this."""

    def __call__(
        self, picture: Picture, card: ModelCard, diameter: tuple[float, float]
    ) -> Candidates:
        if min(picture.pixels.shape[:2]) < _SMALLEST_SIDE:
            return Candidates.none(len(card.classes))
        pixels = picture.eight_bit
        if card.scale.board_width is None:
            found = merge(join(list(self._levels(pixels, card.scale.zoom, card))), card.rims)
        else:
            found = self._on_board(pixels, card.scale.board_width, card)
        return found.take(found.score >= card.least_score)

    def _at(self, level: Pixels, original: Pixels, floor: float) -> Candidates:
        """What a resized copy shows, in the original's coordinates."""
        found = predict_tiled(self.predict, level, floor, self.multiple)
        if level is original or not len(found.score):
            return found
        return found.moved(resize_affine(*np.divide(original.shape[1::-1], level.shape[1::-1])))

    def _levels(self, pixels: Pixels, zoom: float, card: ModelCard) -> Iterator[Candidates]:
        """The working scale, then ever smaller copies, each for the objects too large before."""
        level, smallest = resize_by(pixels, zoom), 0.0
        while True:
            largest = card.scale.largest_radius / zoom
            last = largest > _LARGEST_OBJECT * min(pixels.shape[:2])
            found = self._at(level, pixels, VOTING_SHARE * card.least_score)
            small_enough = last | (found.radius < _UPPER_OVERLAP * largest)
            yield found.take((found.radius >= smallest) & small_enough)
            if last:
                return
            smallest, zoom = _LOWER_OVERLAP * largest, zoom / LEVEL_STEP
            level = resize(level, *(max(1, round(side * zoom)) for side in pixels.shape[1::-1]))

    def _on_board(self, pixels: Pixels, board_width: float, card: ModelCard) -> Candidates:
        """Search with the board upright and as wide as the model knows it."""
        view = view_board(pixels)
        upright = cv2.transpose(pixels) if view.horizontal else pixels
        zoom = view.zoom(board_width)
        if view.has_background:
            found = merge(join(list(self._levels(upright, zoom, card))), rims=False)
        else:
            found = self._by_agreement(upright, zoom, card.least_score)
        return found.moved(TRANSPOSE) if view.horizontal else found

    def _by_agreement(self, pixels: Pixels, zoom: float, floor: float) -> Candidates:
        """Search at up to eight scales. A knot's score is the mean of its best half of them."""
        zooms = [zoom * factor for factor in _CLOSE_UP_FACTORS]
        side = min(pixels.shape[:2])
        zooms = [z for z in zooms if z <= _GREATEST_ZOOM and z * side >= _SMALLEST_VIEW] or [1.0]
        views = [merge(self._at(resize_by(pixels, z), pixels, floor), rims=False) for z in zooms]
        every = join(views)
        score_by_view = np.zeros((len(every.score), len(views)))
        for column, view in zip(score_by_view.T, views, strict=True):
            i, j, overlap = overlapping_pairs(every.params, view.params)
            same = overlap > _SAME_KNOT_IOU
            np.maximum.at(column, i[same], view.score[j[same]])
        agreed = np.sort(score_by_view, axis=1)[:, -max(2, len(views) // 2) :].mean(axis=1)
        return merge(every._replace(score=np.minimum(agreed, every.score)), rims=False)
