"""Flat parts photographed through a known lens from a known angle, for exact tests of measuring."""

import math
from dataclasses import dataclass

import cv2
import numpy as np
from numpy.random import Generator

from ovalis.arrays import Floats, Pixels
from ovalis.geometry.outline import outline_points
from ovalis.synthetic.textures import photograph

_FINE = 6


@dataclass(frozen=True)
class Camera:
    """A camera that looks at a plane, with a tilt and a distorting lens."""

    width: int = 1024
    height: int = 768
    px_per_mm: float = 6.0
    """At the middle of the picture."""
    tilt_degrees: float = 0.0
    distortion: tuple[float, float] = (0.0, 0.0)
    """OpenCV's k1 and k2; the focal length is the picture's width."""

    def project(self, points: Floats) -> Floats:
        """(..., 2) millimetres from the middle of the part's plane, to pixels."""
        lens = np.array(
            [[self.width, 0, self.width / 2 + 4], [0, self.width, self.height / 2 - 7], [0, 0, 1]],
            float,
        )
        turn = math.radians(self.tilt_degrees) * np.array([0.96, 0.28, 0])
        solid = np.insert(points.reshape(-1, 2), 2, 0, axis=1)
        place = np.array([0, 0, self.width / self.px_per_mm])
        projected = cv2.projectPoints(solid, turn, place, lens, np.array([*self.distortion, 0, 0]))[
            0
        ]
        return np.asarray(projected, np.float64).reshape(points.shape)

    def photograph(
        self, holes: Floats, rng: Generator, blur: float = 0.9, noise: float = 2.5
    ) -> Pixels:
        """A grey picture of dark (N, 5) holes, given in millimetres, in a bright plate."""
        scene = np.full((self.height, self.width), 195, np.float32)
        for outline in self.project(outline_points(holes, 360)) if len(holes) else ():
            left, top = np.maximum(outline.min(axis=0) - 1, 0).astype(int)
            patch = scene[
                top : max(0, int(outline[:, 1].max()) + 3),
                left : max(0, int(outline[:, 0].max()) + 3),
            ]
            if patch.size:
                patch -= 150 * _coverage(outline - (left, top), *patch.shape)
        return photograph(scene, rng, blur, noise)


def _coverage(outline: Floats, height: int, width: int) -> Floats:
    """Of each pixel by a convex polygon: exact along x, and sampled finely along y."""
    outline = np.roll(outline, -outline[:, 1].argmin(), axis=0)
    lowest = outline[:, 1].argmax()
    y = (np.arange(height * _FINE) + 0.5) / _FINE - 0.5
    sides = outline[: lowest + 1], np.vstack([outline[lowest:], outline[:1]])[::-1]
    start, stop = np.sort([np.interp(y, side[:, 1], side[:, 0]) for side in sides], axis=0)[
        ..., None
    ]
    x = np.arange(width)
    return np.asarray(
        (np.minimum(stop, x + 0.5) - np.maximum(start, x - 0.5))
        .clip(0)
        .reshape(height, _FINE, width)
        .mean(axis=1)
    )


def dot_grid(columns: int, rows: int, pitch: float) -> Floats:
    """(N, 5) dots in millimetres about the origin, row by row."""
    y, x = (
        np.mgrid[:rows, :columns].reshape(2, -1) - np.array([[rows - 1], [columns - 1]]) / 2
    ) * pitch
    return np.column_stack([x, y, np.full((len(x), 2), pitch / 4), np.zeros(len(x))])
