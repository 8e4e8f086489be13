"""Rectangles from their four straight sides, for boards that colour alone does not part from a table.

Colours are CIE Lab, and the constants are empirical.
"""

from collections.abc import Iterator

import cv2
import numpy as np

from ovalis.arrays import Array, Floats, Ints
from ovalis.geometry.gaussian import rotation

_SHORTEST_SEGMENT = 14  # px
_SHORTEST_SIDE = 20  # px
_SAME_DIRECTION = np.radians(2.5)
_MOST_DIRECTIONS = 12
_MOST_LINES = 20  # in each direction
_COLOUR_GAIN = 4  # brings the colour axes to the range in which segments are sought
_SMOOTHING = 5  # px along a side
_LEAST_STEP = 4.5  # between the pixels on either side of one
_LEAST_DOMINANCE = 1.5  # of the step across a side over that along it
_WEAKEST_SIDE = 0.7  # the share of each side that shows a step ...
_WEAKEST_MEAN = 0.88  # ... and that of all four
_MOST_RECTANGLES = 6  # in each direction, the largest


def find_rectangles(colours: Array) -> Iterator[tuple[Floats, float]]:
    """Each rectangle's (4, 2) corners, and its slant within ±π/4."""
    segments = _segments(colours)
    steps = segments[:, 1] - segments[:, 0]
    lengths, angles = np.linalg.norm(steps, axis=1), np.arctan2(steps[:, 1], steps[:, 0])
    # Four times an angle is the same for all sides of a rectangle.
    phases, is_open = np.exp(4j * angles), np.ones(len(segments), bool)
    for _ in range(_MOST_DIRECTIONS):
        if not is_open.any():
            return
        alike = (
            np.abs(np.angle(phases / phases[(lengths * is_open).argmax()])) < 4 * _SAME_DIRECTION
        )
        slant = float(np.angle(lengths[alike] ** 2 @ phases[alike]) / 4)
        is_open &= ~alike
        yield from _at_slant(colours, segments[alike][np.argsort(-lengths[alike])], slant)


def _segments(colours: Array) -> Floats:
    """(N, 2, 2) ends of the straight edges in any channel."""
    stored = (
        (colours * (2.55, _COLOUR_GAIN, _COLOUR_GAIN) + (0, 64, 32)).clip(0, 255).astype(np.uint8)
    )
    found = [cv2.createLineSegmentDetector().detect(channel)[0] for channel in cv2.split(stored)]
    parts = [part.reshape(-1, 2, 2) for part in found if part is not None]
    segments = np.concatenate([np.empty((0, 2, 2)), *parts])
    return np.asarray(
        segments[np.linalg.norm(segments[:, 1] - segments[:, 0], axis=1) > _SHORTEST_SEGMENT]
    )


def _at_slant(colours: Array, segments: Floats, slant: float) -> Iterator[tuple[Floats, float]]:
    """The rectangles whose sides lie on these segments, which come longest first."""
    turn = rotation(-slant)
    ends = segments @ turn.T
    corner = np.floor(ends.min(axis=(0, 1))) - _SMOOTHING
    size = (ends.max(axis=(0, 1)) - corner + _SMOOTHING).astype(int)
    is_upright = np.ptp(ends[..., 0], axis=1) < np.ptp(ends[..., 1], axis=1)
    middles = ends.mean(axis=1) - corner
    lefts, rights = _pairs(middles[is_upright, 0])
    tops, feet = _pairs(middles[~is_upright, 1])
    if not (len(lefts) and len(tops)):
        return
    back = np.column_stack([turn.T, turn.T @ corner])
    square = cv2.warpAffine(
        colours,
        back,
        size.tolist(),
        flags=cv2.INTER_LINEAR | cv2.WARP_INVERSE_MAP,
        borderMode=cv2.BORDER_REPLICATE,
    )
    down, across = _steps_so_far(square), _steps_so_far(cv2.transpose(square))
    tops, feet = tops[:, None], feet[:, None]
    shown = np.array(
        [(down[feet, x] - down[tops, x]) / (feet - tops) for x in (lefts, rights)]
        + [(across[rights, y] - across[lefts, y]) / (rights - lefts) for y in (tops, feet)]
    )
    is_closed = (shown.min(axis=0) > _WEAKEST_SIDE) & (shown.mean(axis=0) > _WEAKEST_MEAN)
    areas = is_closed * (feet - tops) * (rights - lefts)
    for best in np.argsort(-areas.ravel())[: min(_MOST_RECTANGLES, int(is_closed.sum()))]:
        i, j = np.unravel_index(best, areas.shape)
        left, right, top, foot = lefts[j], rights[j], tops[i, 0], feet[i, 0]
        box = np.array([(left, top), (right, top), (right, foot), (left, foot)])
        yield (box + corner) @ turn, slant


def _pairs(places: Floats) -> tuple[Ints, Ints]:
    """The nearer and the further of every two lines that could be opposite sides."""
    lines = np.array(
        list(dict.fromkeys(places.round().astype(int).tolist()))[:_MOST_LINES], np.intp
    )
    first, second = np.nonzero(lines - lines[:, None] >= _SHORTEST_SIDE)
    return lines[first], lines[second]


def _steps_so_far(colours: Array) -> Array:
    """For each pixel, how many above it in its column lie on an upright edge."""
    smooth = cv2.blur(colours, (1, _SMOOTHING))
    over, along = (
        np.linalg.norm(np.roll(smooth, 1, axis) - np.roll(smooth, -1, axis), axis=2)
        for axis in (1, 0)
    )
    is_edge = (over > _LEAST_STEP) & (over > _LEAST_DOMINANCE * along)
    return np.cumsum(
        cv2.dilate(is_edge.astype(np.uint8), np.ones((1, 3), np.uint8)), axis=0, dtype=np.intp
    )
