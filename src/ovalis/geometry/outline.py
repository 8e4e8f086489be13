"""Between ellipses and the points or regions that they stand for."""

import cv2
import numpy as np

from ovalis.arrays import Array, Bools, Floats
from ovalis.geometry.gaussian import from_covariance, half_sides


def outline_points(params: Floats, count: int = 64) -> Floats:
    """(N, count, 2) points round each ellipse, evenly spaced in its parameter."""
    angle = np.linspace(0, 2 * np.pi, count, endpoint=False)
    cx, cy, a, b, theta = params.T[:, :, None]
    points = (a * np.cos(angle) + 1j * b * np.sin(angle)) * np.exp(1j * theta) + cx + 1j * cy
    return np.stack([points.real, points.imag], axis=-1)


def from_polygon(points: Array) -> Floats:
    """The (5,) ellipse with the moments of a filled (K, 2) polygon; zero axes if it has no area."""
    origin = points.mean(axis=0)
    moments = cv2.moments((points - origin).astype(np.float32))
    area = moments["m00"]
    if area <= 0:
        return np.array([*origin, 0.0, 0.0, 0.0])
    centre = origin + np.array([moments["m10"], moments["m01"]]) / area
    spread = np.array([[moments["mu20"], moments["mu11"]], [moments["mu11"], moments["mu02"]]])
    ellipse: Floats = from_covariance(centre[None], 4 * spread[None] / area)[0]
    return ellipse


def from_pixels(x: Array, y: Array) -> Floats:
    """The (5,) ellipse with the moments of these pixels, each a unit square."""
    points = np.stack([x, y]).astype(np.float64)
    spread = np.cov(points, bias=True) + np.eye(2) / 12
    ellipse: Floats = from_covariance(points.mean(axis=1)[None], 4 * spread[None])[0]
    return ellipse


def fit_points(points: Floats) -> Floats:
    """(N, 5) least-squares ellipses through (N, K, 2) points that lie all round them."""
    middle = points.mean(axis=1)
    local = points - middle[:, None]
    unit = np.sqrt((local**2).mean(axis=(1, 2)))[:, None]
    x, y = local[..., 0] / unit, local[..., 1] / unit
    terms = np.stack([x * x, 2 * x * y, y * y, 2 * x, 2 * y], axis=1)
    conic = np.linalg.solve(terms @ terms.swapaxes(1, 2), terms.sum(axis=2)[..., None])[..., 0]
    inverse = np.linalg.inv(conic[:, [0, 1, 1, 2]].reshape(-1, 2, 2))
    centre = -(inverse @ conic[:, 3:, None])[..., 0]
    level = 1 - (centre * conic[:, 3:]).sum(axis=1, keepdims=True)
    return from_covariance(middle + centre * unit, inverse * (level * unit**2)[..., None])


def crosses_border(params: Floats, width: int, height: int) -> Bools:
    """Which ellipses reach outside an image of this size."""
    reach = half_sides(params)
    low, high = params[:, :2] - reach, params[:, :2] + reach
    return np.asarray(((low < -0.5) | (high > (width - 0.5, height - 0.5))).any(axis=1))


def visible_parts(params: Floats, width: int, height: int) -> tuple[Floats, Floats]:
    """The ellipse of the part of each that lies in the image, and that part's share of the area."""
    parts, share = params.copy(), np.ones(len(params))
    cut = np.flatnonzero(crosses_border(params, width, height))
    # Clamping a convex outline to the frame traces the boundary of its visible part.
    outlines = outline_points(params[cut]).clip(-0.5, (width - 0.5, height - 0.5))
    for row, outline in zip(cut, outlines, strict=True):
        area = cv2.contourArea(outline.astype(np.float32))
        share[row] = area / (np.pi * params[row, 2] * params[row, 3])
        if share[row] > 1e-3:
            parts[row] = from_polygon(outline)
    return parts, share
