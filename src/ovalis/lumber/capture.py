"""From what a camera gives to one scan of one face: joining frames, and cutting out of a scene."""

from collections.abc import Sequence
from contextlib import suppress
from dataclasses import replace

import cv2
import numpy as np

from ovalis.arrays import Floats, Pixels
from ovalis.detectors.board_finder import (
    PicturedBoard,
    blends_in,
    find_pictured_boards,
    to_lab,
    wood_coloured,
)
from ovalis.detectors.board_view import thumbnail, view_board
from ovalis.errors import OvalisError
from ovalis.io.images import ImageLike, as_pixels
from ovalis.lumber.edges import Scan, survey
from ovalis.pixels import to_8_bit, to_rgb

_FRAME_TOLERANCE = 0.1  # the share by which the frames of one run may differ in width
_LONGEST_FRAME = 1.5  # times its width; a longer picture is taken to be a whole scan
_FRAMES_LOOKED_AT = 5  # to tell which way the board runs
_SQUAREST_SCAN = np.radians(8)  # a board that slants more is turned, since shifting would shear it
_NO_EDGES = "the board's edges cannot be told from what lies round it"
_WHOLE_SIDE = 0.99  # of the picture
_SAME_AREA = 0.2  # the share by which a scan's board and a photograph's may differ
_EVEN_WIDTH = 0.06  # a scan's lines mostly lie within this share of their median width
_RARELY_CROWDED = 0.02  # of its lines have something bright beside them
_RIVAL_AREA = 0.4  # of the largest board in a picture; a second one so large is no clutter
_LEAST_WOOD = 0.85  # of a picture with no edge in view has the colour of wood
_MOST_TINT = 14  # Lab units from that picture's median colour, for the same share of it


def join_frames(frames: Sequence[ImageLike], must_be_short: bool = False) -> Pixels:
    """One scan from consecutive frames that do not overlap. Narrower ones repeat their last pixel."""
    pictures = [as_pixels(frame) for frame in frames]
    if len({(picture.ndim, picture.dtype) for picture in pictures}) > 1:
        pictures = [to_rgb(to_8_bit(picture)) for picture in pictures]
    sample = pictures[:: max(1, len(pictures) // _FRAMES_LOOKED_AT)]
    along = int(np.mean([view_board(to_8_bit(picture)).horizontal for picture in sample]) > 0.5)
    widths = [picture.shape[1 - along] for picture in pictures]
    is_long = max(picture.shape[along] for picture in pictures) > _LONGEST_FRAME * max(widths)
    if min(widths) < (1 - _FRAME_TOLERANCE) * max(widths):
        raise OvalisError(
            f"These {len(frames)} images are {min(widths)} to {max(widths)} px wide, so they are not "
            "frames of one face. Give each board's one, two or four faces a subfolder."
        )
    if must_be_short and is_long:
        raise OvalisError(
            f"These {len(frames)} images look like whole scans. Give each board's one, two or four "
            "faces a subfolder, or add --frames if they are consecutive frames of one face."
        )
    padded = []
    for picture, width in zip(pictures, widths, strict=True):
        more = max(widths) - width
        padded.append(
            cv2.copyMakeBorder(
                picture, 0, more * along, 0, more * (1 - along), cv2.BORDER_REPLICATE
            )
        )
    return np.concatenate(padded, axis=along)


def survey_board(pixels: Pixels) -> tuple[Pixels, Scan, Floats | None]:
    """A picture in which the board lies square on a belt, and its survey.

    A photograph has its board cut out first, and the (2, 3) map back to it comes third.
    """
    scan = None
    with suppress(OvalisError):
        scan = survey(pixels)
    if scan and scan.has_belt and _is_square_and_even(scan):
        return pixels, scan, None
    eight_bit = to_8_bit(pixels)
    boards = find_pictured_boards(eight_bit)
    if boards and not (scan and scan.has_belt and _is_same_board(scan, boards[0])):
        if len(boards) > 1 and boards[1].area > _RIVAL_AREA * boards[0].area:
            raise OvalisError("more than one thing in it could be the board; crop it to one")
        if blends_in(eight_bit, boards[0]):
            raise OvalisError(_NO_EDGES)
        return _cut_out(boards[0], eight_bit)
    if scan and not scan.has_belt and not _is_all_wood(eight_bit):
        raise OvalisError(_NO_EDGES)
    return pixels, scan or survey(pixels), None


def _cut_out(board: PicturedBoard, pixels: Pixels) -> tuple[Pixels, Scan, Floats]:
    """A board that runs right through the picture, nearly square to it, is left to be shifted."""
    across, down = np.ptp(board.outline, axis=0) > _WHOLE_SIDE * np.array(pixels.shape[1::-1])
    is_scan = across != down and abs(board.slant) < _SQUAREST_SCAN
    cut, back = (replace(board, slant=0.0) if is_scan else board).cut_out(pixels)
    return cut, survey(cut, bool(across) if is_scan else board.runs_horizontally(cut)), back


def _is_square_and_even(scan: Scan) -> bool:
    first, last = scan.first[scan.on_board], scan.last[scan.on_board]
    low, usual, high = np.quantile(last - first, (0.1, 0.5, 0.98))
    start, stop = (np.median(half) for half in np.array_split(np.append(first, first[-1]), 2))
    slant = np.arctan2(abs(stop - start), len(first) / 2)
    is_even = high - low < 2 * _EVEN_WIDTH * usual and scan.crowded.mean() < _RARELY_CROWDED
    return bool(is_even and slant < _SQUAREST_SCAN)


def _is_same_board(scan: Scan, board: PicturedBoard) -> bool:
    area = (scan.last - scan.first + 1)[scan.on_board].sum()
    return bool(
        abs(board.slant) < _SQUAREST_SCAN
        and area > (1 - _SAME_AREA) * board.area
        and area < (1 + _SAME_AREA) * board.area
    )


def _is_all_wood(pixels: Pixels) -> bool:
    colours = to_lab(thumbnail(pixels))
    tint = np.linalg.norm(colours[..., 1:] - np.median(colours[..., 1:], axis=(0, 1)), axis=2)
    return bool((wood_coloured(colours) & (tint < _MOST_TINT)).mean() > _LEAST_WOOD)
