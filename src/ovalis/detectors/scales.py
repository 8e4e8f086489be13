"""Searching a picture at the sizes that suit a network. Every network goes through here."""

import math
from collections.abc import Iterator
from dataclasses import dataclass

import cv2
import numpy as np

from ovalis.arrays import Pixels
from ovalis.detectors.board_finder import (
    PicturedBoard,
    blends_in,
    find_pictured_boards,
    is_one_piece,
    wood_beside,
)
from ovalis.detectors.board_view import BoardView, view_board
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

_MOST_ENLARGEMENT = 6  # of a small board in a photograph
# A board in a photograph is of unknown width, so it is seen at these factors, squashed or not.
_CUT_OUT_VIEWS = (
    (1.3, True),
    (1.3, False),
    (1, True),
    (1, False),
    (0.75, True),
    (0.7, False),
    (0.4, False),
)
_CUT_OUT_VOTES = 2
_LEAST_OTHER_WOOD = 0.1  # of a photograph; so much wood beside boards that blend in is searched too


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
            halved = picture.halved(1) if card.scale.zoom == 1 else None
            levels = self._levels(pixels, card.scale.zoom, card, halved)
            found = merge(join(list(levels)), card.rims)
        else:
            found = self._on_boards(pixels, card.scale.board_width, card)
        return found.take(found.score >= card.least_score)

    def _at(self, level: Pixels, original: Pixels, floor: float) -> Candidates:
        """What a resized copy shows, in the original's coordinates."""
        return _in_original(
            predict_tiled(self.predict, level, floor, self.multiple), level, original
        )

    def _levels(
        self, pixels: Pixels, zoom: float, card: ModelCard, halved: Pixels | None = None
    ) -> Iterator[Candidates]:
        """The working scale, then ever smaller copies, each for the objects too large before.

        Those are made from `halved` if it is given, which leaves out an odd last row or column.
        """
        level, smallest = resize_by(pixels, zoom), 0.0
        while True:
            largest = card.scale.largest_radius / zoom
            last = largest > _LARGEST_OBJECT * min(pixels.shape[:2])
            found = predict_tiled(
                self.predict, level, VOTING_SHARE * card.least_score, self.multiple
            )
            radius = found.radius * math.sqrt(pixels.size / level.size)
            suited = (radius >= smallest) & (last | (radius < _UPPER_OVERLAP * largest))
            yield _in_original(found.take(suited), level, pixels)
            if last:
                return
            if level is pixels and halved is not None:
                level, pixels = halved, pixels[: 2 * halved.shape[0], : 2 * halved.shape[1]]
            smallest, zoom = _LOWER_OVERLAP * largest, zoom / LEVEL_STEP
            level = resize(level, *(max(1, round(side * zoom)) for side in pixels.shape[1::-1]))

    def _on_boards(self, pixels: Pixels, board_width: float, card: ModelCard) -> Candidates:
        """Search a plain frame as it is, and each board of a photograph by itself."""
        view = view_board(pixels)
        is_simple = view.is_plain or (not view.has_background and is_one_piece(pixels))
        boards = [] if is_simple else find_pictured_boards(pixels)
        if not boards or (len(boards) == 1 and boards[0].fits(view)):
            return self._on_board(pixels, view, board_width, card)
        parts = []
        for board in boards:
            cut, back = board.cut_out(pixels)
            parts.append(self._on_cut_out(cut, board, board_width, card).moved(back))
        may_be_parts = any(blends_in(pixels, board) for board in boards)
        if may_be_parts and (rest := wood_beside(pixels, boards)).mean() > _LEAST_OTHER_WOOD:
            found = self._on_board(pixels, view, board_width, card)
            places = found.params[:, 1::-1] * rest.shape / pixels.shape[:2]
            rows, columns = places.clip(0, np.subtract(rest.shape, 1)).astype(int).T
            parts.append(found.take(rest[rows, columns]))
        return merge(join(parts), rims=False)

    def _on_cut_out(
        self, cut: Pixels, board: PicturedBoard, board_width: float, card: ModelCard
    ) -> Candidates:
        """Search a board from a photograph, whose pixels are square, as the model's scans looked."""
        horizontal = board.runs_horizontally(cut)
        upright = cv2.transpose(cut) if horizontal else cut
        zoom = min(board_width / board.extent[int(horizontal)], _MOST_ENLARGEMENT)
        # The model's frames show belt beside a board, and seldom beyond its ends.
        upright, squash = upright[board.margin : -board.margin], card.scale.squash or 1
        views = []
        for across, squashed in _CUT_OUT_VIEWS:
            zooms = zoom * across / np.array([1, squash if squashed else 1])
            size = (zooms * upright.shape[1::-1]).round().clip(1).astype(int).tolist()
            views.append(self._at(resize(upright, *size), upright, card.least_score))
        found = _agreed(views, _CUT_OUT_VOTES).moved(np.array([[1, 0, 0], [0, 1, board.margin]]))
        return found.moved(TRANSPOSE) if horizontal else found

    def _on_board(
        self, pixels: Pixels, view: BoardView, board_width: float, card: ModelCard
    ) -> Candidates:
        """Search with the board upright and as wide as the model knows it."""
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
        views = [self._at(resize_by(pixels, z), pixels, floor) for z in zooms]
        return _agreed(views, max(2, len(views) // 2))


def _in_original(found: Candidates, level: Pixels, original: Pixels) -> Candidates:
    if level is original or not len(found.score):
        return found
    return found.moved(resize_affine(*np.divide(original.shape[1::-1], level.shape[1::-1])))


def _agreed(views: list[Candidates], votes: int) -> Candidates:
    """The knots of several views of one picture, each with the mean score of its best few views."""
    views = [merge(view, rims=False) for view in views]
    every = join(views)
    score_by_view = np.zeros((len(every.score), len(views)))
    for column, view in zip(score_by_view.T, views, strict=True):
        i, j, overlap = overlapping_pairs(every.params, view.params)
        same = overlap > _SAME_KNOT_IOU
        np.maximum.at(column, i[same], view.score[j[same]])
    agreed = np.sort(score_by_view, axis=1)[:, -votes:].mean(axis=1)
    return merge(every._replace(score=np.minimum(agreed, every.score)), rims=False)
