"""Steel plates with holes: the demo's, and ones like the circle paper's."""

import math

import cv2
import numpy as np
from numpy.random import Generator

from ovalis.arrays import Floats, Pixels
from ovalis.geometry import Ellipses
from ovalis.geometry.outline import fit_points, outline_points
from ovalis.synthetic import clutter, textures
from ovalis.synthetic.canvas import Canvas, Shade, scaled
from ovalis.synthetic.noise import brushing, noise


def steel_plate(rng: Generator, width: int = 1008, height: int = 756) -> tuple[Pixels, Ellipses]:
    """A scratched plate seen aslant in uneven light, with holes of about 20 to 60 px."""
    steel = rng.uniform(70, 200) * np.exp(rng.normal(0, 0.03, 3))
    canvas = _brushed(rng, width, height, steel, rng.uniform(0.02, 0.07))
    clutter.scratches(canvas, int(rng.integers(5, 70) * width * height / 762_048) + 1)
    sizes = [
        *rng.uniform(22, 38, rng.integers(1, 3)),
        rng.uniform(22, 38) if rng.random() < 0.6 else rng.uniform(40, 55),
    ]
    pitch = max(sizes) * 1.3 + rng.uniform(40, 70)
    y, x = np.mgrid[-height:height:pitch, -width:width:pitch].reshape(2, -1) + rng.uniform(
        0, pitch, (2, 1)
    )
    radii = rng.choice(sizes, len(x)) / 2
    circles = np.column_stack([x, y, radii, radii, 0 * x])[rng.random(len(x)) < 0.85]

    tilt, turn, direction = rng.uniform(0, 0.55), rng.uniform(0, np.pi), rng.uniform(0, 2 * np.pi)
    points = outline_points(circles, 16) @ (1, 1j) * np.exp(1j * turn)
    points = (points.real + 1j * points.imag * math.cos(tilt)) / (
        1 + points.imag * math.sin(tilt) / (3 * width)
    )
    points = points * np.exp(1j * direction) + complex(width, height) / 2
    holes = fit_points(np.stack([points.real, points.imag], axis=-1))
    inside = (
        (holes[:, :2] > holes[:, 2:3] + 2) & (holes[:, :2] < (width, height) - holes[:, 2:3] - 3)
    ).all(axis=1)

    floor = np.full(
        3, steel.mean() * (rng.uniform(0.05, 0.6) if rng.random() < 0.75 else rng.uniform(1.4, 2))
    )
    lean = (
        np.array([-math.sin(direction), math.cos(direction)]) * math.sin(tilt) * rng.uniform(2, 9)
    )
    light = rng.uniform(0, 2 * np.pi)
    for hole in holes[inside]:
        _drill(canvas, hole, steel, floor, lean, light)
    clutter.scratches(canvas, int(rng.integers(0, 8)))
    _light(canvas, rng.uniform(0.05, 0.25))
    picture = textures.photograph(
        canvas.pixels, rng, rng.uniform(0.5, 1.2), rng.uniform(1, 5), int(rng.uniform(70, 95))
    )
    return picture, Ellipses(holes[inside], label="round", columns={"ignore": False})


def demo_plate(rng: Generator) -> tuple[Pixels, Ellipses]:
    """A mounting plate: a bore in a ring of bolt holes, vents, and slots that must not count."""
    width, height, steel = 1200, 640, np.array([168.0, 174, 183])
    canvas = _brushed(rng, width, height, steel, 0.035)
    clutter.scratches(canvas, 14)
    ring = 330 + 320j + 190 * np.exp(2j * np.pi * (np.arange(8) + 0.5) / 8)
    vents = [
        complex(690 + 62 * column + 31 * (row % 2), 150 + 54 * row)
        for row in range(5)
        for column in range(7 - row % 2)
    ]
    corners = [complex(x, y) for x in (62, width - 62) for y in (62, height - 62)]
    dark, lean = np.array([22.0, 24, 30]), np.array([0.8, 1.2])
    for places, radius in (([330 + 320j], 105), (ring, 24), (vents, 14), (corners, 15)):
        for place in places:
            hole = np.array(
                [place.real + rng.random(), place.imag + rng.random(), radius, radius, 0]
            )
            if places is corners:
                canvas.paint(scaled(hole, 2.2), steel * 0.62, Shade(0.35, 0.9, 0.2, grain=0.02))
                canvas.label(scaled(hole, 2.2))
            _drill(canvas, hole, steel, dark, lean, 0.9)
    canvas.paint(np.array([780.0, 480, 20, 20, 0]), dark, boundary=clutter.rounded_box(4.5, 1))
    canvas.paint(np.array([950.0, 480, 34, 34, 0]), dark, boundary=clutter.polygon(6, 0))
    canvas.paint(np.array([1050.0, 480, 26, 26, 0]), dark, boundary=clutter.rounded_box(1, 0.1))
    _light(canvas, 0.08)
    return textures.photograph(canvas.pixels, rng, 0.7, 1.5), canvas.truth(5)


def _brushed(rng: Generator, width: int, height: int, steel: Floats, depth: float) -> Canvas:
    return Canvas(textures.tinted(1 + depth * brushing(rng, height, width), steel), rng)


def _drill(
    canvas: Canvas, hole: Floats, steel: Floats, floor: Floats, lean: Floats, light: float
) -> None:
    canvas.paint(scaled(hole, 1 + 1.5 / hole[3]), steel, Shade(0.25, light))
    canvas.paint(hole, steel * 0.5, Shade(0.4, light))
    canvas.paint(scaled(hole, 1, lean), floor, Shade(0.1, light), within=hole)
    canvas.label(hole)


def _light(canvas: Canvas, unevenness: float) -> None:
    field = noise(canvas.rng, canvas.height, canvas.width, canvas.width / 1.5)
    canvas.pixels *= cv2.merge([np.exp(unevenness * field)] * 3)
