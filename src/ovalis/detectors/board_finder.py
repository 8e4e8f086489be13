"""Finding boards in a photograph: patches of wood colour with straight sides that stand out.

No one threshold parts boards from every table, so several are tried and the shapes decide.
Colours are CIE Lab, and the constants are empirical.
"""

from collections.abc import Iterator
from dataclasses import dataclass
from typing import NamedTuple

import cv2
import numpy as np

from ovalis.arrays import Array, Bools, Floats, Pixels
from ovalis.detectors.board_view import BoardView, grain_contrast, thumbnail
from ovalis.detectors.rectangles import find_rectangles
from ovalis.geometry.gaussian import resize_affine, rotation
from ovalis.pixels import resize_by, to_rgb

BELT_COLOUR = (16, 20, 22)
"""What a cut-out board is laid on, as in the knot models' training frames."""
_LAB_ZERO = np.array([0, 128, 128], np.float32)  # as OpenCV stores Lab in 8 bits
_LAB_UNIT = np.array([100 / 255, 1, 1], np.float32)
_SEARCH_SIDE = 480  # px, of the copy that is searched
_WOOD_HUES = (25, 112)  # degrees, from red heartwood to the greenish yellow of some scanners
_WOOD_CHROMA = (5, 65)
_DARKEST_WOOD = 22  # lightness
_GREY_CHROMA = 4  # a picture with no more colour than this is judged by lightness alone
_LIGHTNESS_LEVELS = (35, 50, 62, 74)
_CHROMA_LEVELS = (13, 22, 31)
_HUE_LEVELS = (68, 84)
_STEP_LEVELS = (3.0, 5.0, 9.0, 16.0)  # the colour steps that may bound a board
_NARROWEST = 10  # px in the copy
_SMALLEST_SHARE = 0.003  # of the picture's area
_SQUAT = 1.5  # length over width
_SMALLEST_SQUAT = 0.04  # of the picture's area; a smaller squat patch is a knot or a hole ...
_SHARP_CORNERS = 0.91  # ... unless it fills this share of the rectangle round it
_LEAST_FILL = 0.84  # of the rectangle round a patch; a disc fills 0.79
_LEAST_SOLIDITY = 0.9  # of its convex hull
_SIDE_REACH = 3  # px to each side of the outline, where its contrast is read
_LEAST_CONTRAST = 7.0
_LEAST_BAND_CONTRAST = 17.0  # for a patch that runs out of the picture, as heartwood does too
_LEAST_CLEAR_SHARE = 0.75  # of the outline has that contrast
_LEAST_OUTLINE = 0.2  # of the outline lies inside the picture
_WHOLLY_CLEAR = 0.93  # of the outline of a board that lies on something, which is then no board
_PALEST_BOARD = 9  # the chroma of its mean colour; cloth and paper have less
_OTHER_MATERIAL = 11  # the difference in colour between a board and a table
_SHADING_DISCOUNT = (0.3, 1.0, 1.0)  # lightness varies within one board
_LEAST_EVEN_SHARE = 0.85  # of a rectangle is of one material
_LEAST_PART = 0.2  # a patch from this share of a rectangle ...
_MOST_PART = 1.3  # ... up to this one explains it
_CLOSE_UP_GRAIN = 1.6  # a value of `grain_contrast`, or its inverse
_ALL_WOOD = 0.95  # of a close-up has the colour of wood ...
_MOST_KNOTTY = 0.1  # ... and at most this share has that of another material
_FAINT_LEVELS = (4, 7)  # differences in colour, as between two boards or two stripes of one
_MAIN_SUBJECT = 0.5  # of the picture; beside so large a board, no fainter one is sought
_SAME_MATERIAL = 6
_MOST_LIKE_SURROUNDINGS = 0.3  # the share of them that may have a board's own colour
_SMALLEST_ON_TOP = 0.008  # of the picture's area; anything smaller may be a knot
_MOST_OVERLAP = 0.3  # of the smaller of two boards
_SQUARE_ENOUGH = np.radians(4)
_SAME_WIDTH = 0.15  # the share by which two estimates of one width may differ
_PLAINLY_LONG = 3.2  # length over width; a scanner's frame may be nearly this much wider than long
_SURROUNDINGS = 31  # px in the copy; a knot on wood has wood colour in most of such a square
_MARGIN = 0.06  # of a cut-out's shorter side


@dataclass(frozen=True)
class PicturedBoard:
    """Where a board lies in a picture."""

    outline: Floats
    """(K, 2), convex, in the picture's pixels."""
    slant: float
    """Of its sides against the picture's, in radians within ±π/4."""

    @property
    def area(self) -> float:
        """In square pixels."""
        return float(cv2.contourArea(self.outline.astype(np.float32)))

    @property
    def extent(self) -> Floats:
        """Its width and height in pixels once it is turned square to the picture."""
        return np.asarray(np.ptp(self.outline @ rotation(-self.slant).T, axis=0))

    @property
    def margin(self) -> int:
        """The pixels of belt on each side of its `cut_out`."""
        return int(np.ceil(_MARGIN * self.extent.min()))

    def fits(self, view: BoardView) -> bool:
        """Whether this is the board that `view_board` saw, lying square between its margins."""
        width = self.extent[int(view.horizontal)]
        is_square = abs(self.slant) < _SQUARE_ENOUGH
        return view.has_background and is_square and abs(width / view.width - 1) < _SAME_WIDTH

    def runs_horizontally(self, cut: Pixels) -> bool:
        """Whether the grain runs left to right in the board's `cut_out`."""
        width, height = self.extent
        if max(width, height) > _PLAINLY_LONG * min(width, height):
            return bool(width > height)
        inset = 2 * self.margin
        return grain_contrast(thumbnail(cut[inset:-inset, inset:-inset])) < 1

    def cut_out(self, pixels: Pixels) -> tuple[Pixels, Floats]:
        """The board of an 8-bit picture, square on a belt, and the (2, 3) map back to the picture."""
        turn, margin = rotation(-self.slant), self.margin
        corner = np.floor((self.outline @ turn.T).min(axis=0)) - margin
        back = np.column_stack([turn.T, turn.T @ corner])
        size = np.ceil(self.extent + 2 * margin).astype(int).tolist()
        cut = cv2.warpAffine(
            to_rgb(pixels), back, size, flags=cv2.INTER_CUBIC | cv2.WARP_INVERSE_MAP
        )
        on_board = np.zeros(cut.shape[:2], np.uint8)
        cv2.fillConvexPoly(on_board, (self.outline @ turn.T - corner).round().astype(np.int32), 1)
        cut[on_board == 0] = BELT_COLOUR
        return cut, back


class _Patch(NamedTuple):
    """A shape that could be a board."""

    board: PicturedBoard
    merit: float
    colour: Floats
    is_whole: bool
    """Whether it is large and stands out all round."""

    def lies_on(self, other: "_Patch") -> bool:
        """Whether the other is a table under this one, and not the board that it is a part of."""
        unlike = np.linalg.norm((self.colour - other.colour) * _SHADING_DISCOUNT) > _OTHER_MATERIAL
        is_smaller = self.board.area < _MOST_OVERLAP * other.board.area
        return bool(self.is_whole and unlike and is_smaller and _overlap(self.board, other.board))


def find_pictured_boards(pixels: Pixels) -> list[PicturedBoard]:
    """The boards of an 8-bit picture, largest first. A close-up with no edge in view has none."""
    small = _reduced(pixels)
    if min(small.shape[:2]) < _NARROWEST:
        return []
    colours = to_lab(cv2.medianBlur(to_rgb(small), 5))
    patches = [
        patch
        for mask in _masks(colours)
        for contour in _contours(mask)
        if (patch := _as_board(contour, colours))
    ]
    has_main_board = any(
        patch.board.area > _MAIN_SUBJECT * colours[..., 0].size for patch in patches
    )
    if not (has_main_board or _is_close_up(pixels, colours)):
        patches += _by_their_sides(to_lab(small), patches)
    boards: list[PicturedBoard] = []
    for patch in sorted(patches, key=lambda patch: -patch.merit):
        is_free = not any(_overlap(patch.board, other) for other in boards)
        if is_free and not any(other.lies_on(patch) for other in patches):
            boards.append(patch.board)
    enlarge = resize_affine(*np.divide(pixels.shape[1::-1], small.shape[1::-1]))
    return [_enlarged(board, enlarge) for board in sorted(boards, key=lambda board: -board.area)]


def is_one_piece(pixels: Pixels) -> bool:
    """Whether one piece of wood fills an 8-bit picture, so that no board need be sought in it.

    Nearly all of it has one colour, and no patch of another is a rectangle. This takes a tenth of
    the time of the search, which may also take a stripe of the grain for a board.
    """
    colours = to_lab(cv2.medianBlur(resize_by(_reduced(pixels), 0.5), 3))
    if wood_coloured(colours).mean() < _ALL_WOOD:
        return False
    usual = np.median(colours[::3, ::3], axis=(0, 1))
    unlike = np.linalg.norm((colours - usual) * _SHADING_DISCOUNT, axis=2)
    if np.mean(unlike > _OTHER_MATERIAL) > _MOST_KNOTTY:
        return False
    last = np.array(unlike.shape[::-1]) - 1
    for level in (*_FAINT_LEVELS, _OTHER_MATERIAL):
        for contour in _contours(unlike > level):
            sides = cv2.minAreaRect(contour)[1]
            borders = (contour.min(axis=0) == 0).sum() + (contour.max(axis=0) == last).sum()
            is_stripe = borders > 1 and level < _OTHER_MATERIAL
            is_square = cv2.contourArea(contour) > _LEAST_FILL * sides[0] * sides[1]
            if is_square and not is_stripe and min(sides) >= _NARROWEST / 2:
                return False
    return True


def wood_beside(pixels: Pixels, boards: list[PicturedBoard]) -> Bools:
    """A reduced mask of where an 8-bit picture has the colour of wood, outside these boards."""
    small = _reduced(pixels)
    wood = cv2.medianBlur(wood_coloured(to_lab(small)).astype(np.uint8), _SURROUNDINGS)
    for board in boards:
        outline = board.outline * small.shape[1::-1] / pixels.shape[1::-1]
        cv2.fillConvexPoly(wood, outline.round().astype(np.int32), 0)
    return np.asarray(wood > 0)


def _reduced(pixels: Pixels) -> Pixels:
    return resize_by(pixels, min(1, _SEARCH_SIDE / max(pixels.shape[:2])))


def blends_in(pixels: Pixels, board: PicturedBoard) -> bool:
    """Whether much of what lies round a board has its colour, so that it may be part of a larger one."""
    small = _reduced(pixels)
    colours, own = to_lab(small), np.zeros(small.shape[:2], np.uint8)
    outline = (board.outline * small.shape[1::-1] / pixels.shape[1::-1]).round().astype(np.int32)
    cv2.polylines(own, [outline], True, 1, _SURROUNDINGS)
    cv2.fillConvexPoly(own, outline, 2)
    unlike = (colours[own == 1] - np.median(colours[own == 2], axis=0)) * _SHADING_DISCOUNT
    return bool(np.mean(np.linalg.norm(unlike, axis=1) < _SAME_MATERIAL) > _MOST_LIKE_SURROUNDINGS)


def _overlap(first: PicturedBoard, second: PicturedBoard) -> bool:
    outlines = first.outline.astype(np.float32), second.outline.astype(np.float32)
    return cv2.intersectConvexConvex(*outlines)[0] > _MOST_OVERLAP * min(first.area, second.area)


def _enlarged(board: PicturedBoard, affine: Floats) -> PicturedBoard:
    # The outline runs through the centres of the outermost pixels.
    grown = board.outline + np.sign(board.outline - board.outline.mean(axis=0)) / 2
    return PicturedBoard(grown @ affine[:, :2].T + affine[:, 2], board.slant)


def to_lab(pixels: Pixels) -> Array:
    """(H, W, 3) lightness from 0 to 100 and the two colour axes, of an 8-bit picture."""
    stored = cv2.cvtColor(to_rgb(pixels), cv2.COLOR_RGB2Lab)
    return np.asarray((stored - _LAB_ZERO) * _LAB_UNIT)


def wood_coloured(colours: Array) -> Bools:
    """Which pixels of a Lab picture could be wood."""
    lightness, red, yellow = cv2.split(colours)
    wood = lightness > _DARKEST_WOOD
    if _has_colour(colours):
        chroma, hue = cv2.cartToPolar(red, yellow, angleInDegrees=True)
        wood &= (hue > _WOOD_HUES[0]) & (hue < _WOOD_HUES[1])
        wood &= (chroma > _WOOD_CHROMA[0]) & (chroma < _WOOD_CHROMA[1])
    return np.asarray(wood)


def _has_colour(colours: Array) -> bool:
    return bool(np.abs(colours[::4, ::4, 1:]).max() > _GREY_CHROMA)


def _masks(colours: Array) -> Iterator[Bools]:
    """Guesses at which pixels are board."""
    lightness, red, yellow = cv2.split(colours)
    chroma, hue = cv2.cartToPolar(red, yellow, angleInDegrees=True)
    wood = wood_coloured(colours)
    if _has_colour(colours):
        yield from (wood & (chroma > level) for level in _CHROMA_LEVELS)
        for level in _HUE_LEVELS:
            yield from (wood & (hue < level), wood & (hue > level))
    yield wood
    yield from (wood & (lightness > level) for level in _LIGHTNESS_LEVELS)
    steps = np.linalg.norm(cv2.morphologyEx(colours, cv2.MORPH_GRADIENT, np.ones((2, 2))), axis=2)
    yield from (wood & (steps < level) for level in _STEP_LEVELS)


def _contours(mask: Bools) -> list[Array]:
    """The outer outline of each large patch, those in the holes of others too."""
    disc = cv2.getStructuringElement(cv2.MORPH_ELLIPSE, (5, 5))
    opened = cv2.morphologyEx(mask.astype(np.uint8), cv2.MORPH_OPEN, disc)
    contours = cv2.findContours(opened, cv2.RETR_LIST, cv2.CHAIN_APPROX_SIMPLE)[0]
    # Outer outlines go round one way and holes the other.
    return [c for c in contours if -cv2.contourArea(c, oriented=True) > _SMALLEST_SHARE * mask.size]


def _as_board(contour: Array, colours: Array) -> _Patch | None:
    """The patch, if it is a rectangle that stands out from what is round it."""
    area, hull = cv2.contourArea(contour), cv2.convexHull(contour)
    if area < _LEAST_SOLIDITY * cv2.contourArea(hull):
        return None
    corners, last = hull[:, 0].astype(float), np.array(colours.shape[1::-1]) - 1
    sides = np.roll(corners, -1, axis=0) - corners
    lengths, middles = np.linalg.norm(sides, axis=1), corners + sides / 2
    in_view = lengths * ((middles > 1) & (middles < last - 1)).all(axis=1)
    if in_view.sum() < _LEAST_OUTLINE * lengths.sum():
        return None
    # Four times an angle is the same for all sides of a rectangle.
    slant = float(np.angle(in_view**2 @ np.exp(4j * np.arctan2(sides[:, 1], sides[:, 0]))) / 4)
    board, turn = PicturedBoard(corners, slant), rotation(-slant)
    box = (corners @ turn.T).min(axis=0) + board.extent * [(0, 0), (1, 0), (1, 1), (0, 1)]
    frame = last * np.array([(0, 0), (1, 0), (1, 1), (0, 1)])
    seen = cv2.intersectConvexConvex((box @ turn).astype(np.float32), frame.astype(np.float32))[0]
    if board.extent.min() < _NARROWEST or board.area < _LEAST_FILL * seen:
        return None
    side = np.repeat(np.arange(len(sides)), np.ceil(in_view).astype(int))
    along = (np.arange(len(side)) - np.searchsorted(side, side) + 0.5) / lengths[side]
    points = corners[side] + along[:, None] * sides[side]
    across = _SIDE_REACH * sides[side, ::-1] * (1, -1) / lengths[side, None]
    x, y = np.moveaxis(
        np.clip([points + across, points - across], 0, last).round().astype(int), -1, 0
    )
    contrasts = np.linalg.norm(colours[y[0], x[0]] - colours[y[1], x[1]], axis=1)
    is_inside = in_view.sum() > _WHOLLY_CLEAR * lengths.sum()
    clear = np.mean(contrasts > (_LEAST_CONTRAST if is_inside else _LEAST_BAND_CONTRAST))
    if clear < _LEAST_CLEAR_SHARE:
        return None
    # Of two outlines of one board, the one without a piece of clutter on it is the squarer.
    merit = float(board.area * clear * min(1, area / max(seen, 1)) ** 3)
    is_whole = clear * in_view.sum() > _WHOLLY_CLEAR * lengths.sum()
    return _patch(board, merit, bool(is_whole), colours)


def _is_close_up(pixels: Pixels, colours: Array) -> bool:
    """Whether one grain fills the picture, so that no time need be spent on seeking sides."""
    contrast = grain_contrast(thumbnail(pixels))
    is_all_wood = wood_coloured(colours).mean() > _LEAST_EVEN_SHARE
    return bool(is_all_wood and max(contrast, 1 / contrast) > _CLOSE_UP_GRAIN)


def _by_their_sides(colours: Array, known: list[_Patch]) -> list[_Patch]:
    """The rectangles of one colour of wood that no patch has shown."""
    patches, wood = [], wood_coloured(colours)
    for corners, slant in find_rectangles(colours):
        board = PicturedBoard(corners, slant)
        inside = _covered(board, colours)
        if not inside.any() or wood[inside].mean() < _LEAST_EVEN_SHARE:
            continue
        unlike = (colours[inside] - np.median(colours[inside], axis=0)) * _SHADING_DISCOUNT
        is_even = np.mean(np.linalg.norm(unlike, axis=1) < _OTHER_MATERIAL) > _LEAST_EVEN_SHARE
        # Boards that lie side by side make a rectangle too.
        is_new = not any(
            other.is_whole
            and _LEAST_PART < other.board.area / board.area < _MOST_PART
            and _overlap(board, other.board)
            for other in known
        )
        if is_even and is_new and (patch := _patch(board, board.area, True, colours)):
            patches.append(patch)
    return patches


def _covered(board: PicturedBoard, colours: Array) -> Bools:
    mask = np.zeros(colours.shape[:2], np.uint8)
    return np.asarray(cv2.fillConvexPoly(mask, board.outline.round().astype(np.int32), 1) > 0)


def _patch(board: PicturedBoard, merit: float, is_whole: bool, colours: Array) -> _Patch | None:
    is_squat = board.extent.max() < _SQUAT * board.extent.min()
    is_rounded = board.area < _SHARP_CORNERS * board.extent.prod()
    if is_squat and is_rounded and board.area < _SMALLEST_SQUAT * colours[..., 0].size:
        return None
    colour = np.array(cv2.mean(colours, _covered(board, colours).view(np.uint8))[:3])
    if _has_colour(colours) and np.hypot(*colour[1:]) < _PALEST_BOARD:
        return None
    return _Patch(
        board, merit, colour, is_whole and board.area > _SMALLEST_ON_TOP * colours[..., 0].size
    )
