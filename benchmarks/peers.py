"""OpenCV's circle and ellipse finders. Most need opencv-contrib-python-headless."""

from collections.abc import Sequence
from functools import partial

import cv2
import numpy as np

from benchmarks.common import Find, Labelled
from ovalis.arrays import Pixels
from ovalis.evaluation import Rules, score
from ovalis.geometry import Ellipses
from ovalis.geometry.gaussian import resize_affine
from ovalis.pixels import to_grey

HOUGH_SETTINGS = (
    (cv2.HOUGH_GRADIENT_ALT, 1.5, 150, 0.8),
    (cv2.HOUGH_GRADIENT_ALT, 1.5, 100, 0.5),
    (cv2.HOUGH_GRADIENT, 1.0, 120, 18),
    (cv2.HOUGH_GRADIENT, 1.0, 120, 30),
)


def hough(
    pixels: Pixels, truth: Ellipses, setting: tuple[int, float, int, float], told: bool = True
) -> Ellipses:
    """If `told`, it gets the image's true range of radii."""
    radii = truth.diameter[~truth.columns["ignore"]] / 2
    low, high = (int(0.85 * radii.min()), int(1.15 * radii.max()) + 1) if told else (0, 0)
    method, step, edge, votes = setting
    grey = cv2.GaussianBlur(to_grey(pixels), (5, 5), 1)
    found = cv2.HoughCircles(
        grey,
        method,
        step,
        max(2 * low, 10),
        param1=edge,
        param2=votes,
        minRadius=low,
        maxRadius=high,
    )
    return Ellipses(
        [] if found is None else [(x, y, r, r, 0) for x, y, r in found.reshape(-1, 3) if r > 0]
    )


def tuned_hough(images: Sequence[Labelled], rules: Rules, told: bool = True) -> Find:
    """The best of four settings on these very images; of the two fast ones if not `told`."""
    options = [
        partial(hough, setting=setting, told=told) for setting in HOUGH_SETTINGS[: 4 if told else 2]
    ]
    return max(
        options,
        key=lambda find: score([(find(*i), i[1]) for i in images], rules=rules)["f1_per_image"],
    )


def edge_drawing(pixels: Pixels, zoom: int = 1) -> Ellipses:
    grey, finder = to_grey(pixels), cv2.ximgproc.createEdgeDrawing()  # type: ignore[attr-defined]
    finder.detectEdges(
        cv2.resize(grey, None, fx=zoom, fy=zoom, interpolation=cv2.INTER_CUBIC)
        if zoom > 1
        else grey
    )
    found = finder.detectEllipses()
    rows = [] if found is None else found.reshape(-1, 6)
    shapes = [
        (x, y, r + a, r + b, np.radians(turn))
        for x, y, r, a, b, turn in rows
        if min(r + a, r + b) > 0
    ]
    return Ellipses(shapes).transform(resize_affine(1 / zoom, 1 / zoom))


def jia(pixels: Pixels) -> Ellipses:
    """Jia et al. 2017, with the thresholds that OpenCV documents."""
    found = cv2.ximgproc.findEllipses(to_grey(pixels))  # type: ignore[attr-defined]
    rows = [] if found is None else found.reshape(-1, 6)
    return Ellipses([row[:5] for row in rows if min(row[2:4]) > 0 and np.isfinite(row).all()])
