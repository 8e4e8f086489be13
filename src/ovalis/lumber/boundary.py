"""A knot's own boundary, where the picture shows one.

The networks learnt from masks drawn loosely round each knot. The boundary is sought on rays from
the knot's centre, as the closed path along which dark gives way to the surrounding wood.
Contrasts are differences of log brightness, and the constants are empirical.
"""

from typing import NamedTuple

import cv2
import numpy as np

from ovalis.arrays import Array, Bools, Floats, Ints, Pixels
from ovalis.fitting.numerics import MAD_TO_SIGMA
from ovalis.geometry import Ellipses
from ovalis.geometry.outline import from_polygon, outline_points
from ovalis.geometry.overlap import overlapping_pairs
from ovalis.pixels import to_grey

_SAME_KNOT_IOU = 0.15  # neighbouring knots overlap less, even with loose outlines
_RAYS = 40
_STEP = 0.025  # of the outline's radius, between samples on a ray
_RADII = np.arange(0, 2.0, _STEP)
_WOOD_FROM = 1.35  # radii; beyond this lies the wood that the knot is compared with
_LOOSEST_MASK = 0.018  # board widths by which an outline may lie outside the knot, however small
_NEAREST = 0.2  # radii
_LEAST_DEPTH_PX = 2.0
_BEND_COST = 0.006  # for a path that moves by one sample between rays; it grows as the square
_MOST_BEND = 4  # samples
_DARK_OUTSIDE_COST = 0.5  # so that a ring within the knot is not taken for its boundary
_LEAST_CONTRAST = 0.09
_LEAST_CONTRAST_SIGMAS = 1.2  # of the surrounding wood's unevenness
_LEAST_CLEAR_SHARE = 0.65  # of the rays that end on the board
_FEWEST_RAYS = 10
_DARKEST = 8  # grey levels, added so that the log is finite


class _Search(NamedTuple):
    """How a boundary is sought, in radii of the outline that it starts from."""

    inward: float
    outward: float
    depth: float
    """On each side of the boundary, over which its contrast is taken."""


# A soft boundary shows only to a deep search. A sharp one is then placed exactly.
_BROAD = _Search(inward=0.3, outward=0.3, depth=0.22)
_FINE = _Search(inward=0.17, outward=0.25, depth=0.0)


def join_pieces(knots: Ellipses) -> Ellipses:
    """One outline for each knot that was found in overlapping pieces, as long spikes are."""
    first, second, overlap = overlapping_pairs(knots.params, knots.params)
    are_pieces = (overlap > _SAME_KNOT_IOU) & (knots.score[first] > knots.score[second])
    params, is_kept = knots.params.copy(), np.ones(len(knots), bool)
    for better, worse in zip(first[are_pieces], second[are_pieces], strict=True):
        if is_kept[better] and is_kept[worse]:
            points = outline_points(params[[better, worse]]).reshape(-1, 2).astype(np.float32)
            params[better] = from_polygon(cv2.convexHull(points)[:, 0].astype(np.float64))
            is_kept[worse] = False
    return knots.with_params(params)[is_kept]


def fit_boundaries(
    picture: Pixels, params: Floats, columns: tuple[float, float]
) -> tuple[Floats, Bools]:
    """Move (N, 5) outlines onto their knots' boundaries, and say which showed one.

    The board runs down the 8-bit picture, between these two columns.
    """
    light = np.log(to_grey(picture).astype(np.float32) + _DARKEST)
    fitted, seen = params.copy(), np.zeros(len(params), bool)
    slack = _LOOSEST_MASK * (columns[1] - columns[0])
    for row, outline in enumerate(params):
        if (broad := _boundary(light, outline, columns, _BROAD, slack)) is not None:
            fine = _boundary(light, broad, columns, _FINE, 0)
            fitted[row], seen[row] = broad if fine is None else fine, True
    return fitted, seen


def _boundary(
    light: Array, outline: Floats, columns: tuple[float, float], search: _Search, slack: float
) -> Floats | None:
    """The ellipse of the boundary near an outline, which may be too large by `slack` pixels."""
    spokes = outline_points(outline[None], _RAYS)[0] - outline[:2]
    lengths = np.linalg.norm(spokes, axis=1, keepdims=True)
    points = (outline[:2] + _RADII[:, None] * spokes[:, None]).astype(np.float32)
    on_board = ((points >= (columns[0], 0)) & (points <= (columns[1], len(light) - 1))).all(axis=2)
    around = on_board & (_RADII > _WOOD_FROM)
    if not (on_board[:, 0].all() and around.any()):
        return None
    rays = _sample(light, points)
    wood = np.median(rays[around])
    unevenness = MAD_TO_SIGMA * np.median(np.abs(rays[around] - wood))
    rays = np.minimum(np.where(on_board, rays, wood), wood + unevenness)  # glints are no boundary

    radius = float(np.sqrt(outline[2] * outline[3]))
    depth = max(2, round(max(search.depth, _LEAST_DEPTH_PX / radius) / _STEP))
    inside = cv2.blur(rays, (depth, 1), anchor=(depth - 1, 0), borderType=cv2.BORDER_REPLICATE)
    outside = cv2.blur(rays, (depth, 1), anchor=(0, 0), borderType=cv2.BORDER_REPLICATE)
    contrast = outside - inside
    merit = contrast - _DARK_OUTSIDE_COST * (wood - outside).clip(0)
    nearest = (1 - np.maximum(search.inward, slack / lengths)).clip(_NEAREST)
    merit[(nearest > _RADII) | (1 + search.outward < _RADII)] = -np.inf
    path, every = _best_closed_path(merit), np.arange(_RAYS)

    is_free = on_board[every, np.minimum(path + depth, len(_RADII) - 1)]
    is_clear = contrast[every, path] > max(_LEAST_CONTRAST, _LEAST_CONTRAST_SIGMAS * unevenness)
    if is_free.sum() < _FEWEST_RAYS or is_clear[is_free].mean() < _LEAST_CLEAR_SHARE:
        return None
    found = from_polygon(points[every, path].astype(np.float64))
    return found if found[3] > 0.5 else None


def _sample(light: Array, points: Array) -> Array:
    """The picture at (rays, radii, 2) points. Only a window is passed, as OpenCV limits its size."""
    top = max(0, int(points[..., 1].min()))
    window = light[top : int(points[..., 1].max()) + 2]
    x, y = cv2.split(points - np.array([0, top], np.float32))
    return cv2.remap(window, x, y, cv2.INTER_LINEAR, borderMode=cv2.BORDER_REPLICATE)


def _best_closed_path(merit: Array) -> Ints:
    """For each ray, the sample on the smooth path of greatest merit.

    The path is followed for two laps and the middle one is kept, so that its ends meet.
    """
    rays, samples = merit.shape
    bends = np.abs(np.arange(samples)[:, None] - np.arange(samples))
    costs = np.where(bends <= _MOST_BEND, _BEND_COST * bends**2, _MOST_BEND)
    total, came_from = np.zeros(samples), []
    for row in np.tile(merit, (2, 1)):
        options = total - costs
        came_from.append(options.argmax(axis=1))
        total = options.max(axis=1) + row
    path = [int(total.argmax())]
    for before in came_from[:0:-1]:
        path.append(int(before[path[-1]]))
    return np.roll(path[::-1][rays // 2 : rays // 2 + rays], rays // 2)
