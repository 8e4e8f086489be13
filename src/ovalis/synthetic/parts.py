"""Stamped plates in linear light, good or with one known fault, for proving an inspection.

Lengths are in pixels, and points are complex numbers.
"""

from collections.abc import Callable
from dataclasses import dataclass

import cv2
import numpy as np
from numpy.random import Generator

from ovalis.arrays import Array, Bools, Floats
from ovalis.synthetic.sensor import SAMPLES

FAULTS = (
    *("burr", "chip", "crack", "hairline", "keyway", "flat", "lobed", "oval"),
    *("slug", "wire", "plug", "chamfer", "large", "small", "moved", "missing", "extra"),
)
TOLERANCE = 0.5  # of a diameter and of roundness
POSITION_TOLERANCE = 1.0
_FINE = 2  # points across each of a sensor's samples
_LAYOUT = np.array([-1 - 0.7j, 1 - 0.7j, 1 + 0.7j, -0.45 + 0.7j])  # pitches; it has no symmetry
_PLATE = 1.8 + 1.5j  # half its width and height, in pitches


@dataclass(frozen=True)
class Plate:
    """A plate with four like holes, and how it is lit."""

    diameter: float
    backlit: bool
    """Whether the holes are bright. Otherwise they are dark."""
    dark: float
    bright: float
    """Shares of what saturates the camera."""

    @staticmethod
    def random(rng: Generator) -> "Plate":
        """Holes of 24 to 64 px, with a contrast of 4:1 to 40:1."""
        dark = float(np.exp(rng.uniform(np.log(0.02), np.log(0.15))))
        return Plate(rng.uniform(24, 64), rng.random() < 0.5, dark, rng.uniform(0.6, 0.82))

    @property
    def places(self) -> Array:
        """Where the holes belong, from the plate's middle."""
        return np.asarray(_LAYOUT * self._pitch)

    @property
    def _pitch(self) -> float:
        return 0.85 * self.diameter + 12

    def render(self, rng: Generator, fault: str | None = None) -> tuple[Array, Array, Floats]:
        """The light for a `Sensor`, the plate turned and moved, and each hole's true centre and diameter.

        A `fault` is on the first hole. Every plate has scratches, dust and uneven light, and uses
        up to 40% of its tolerances.
        """
        side = int(2 * abs(_PLATE) * self._pitch) + 12
        turn, middle = np.exp(2j * np.pi * rng.random()), side / 2 * (1 + 1j) + _point(rng, 4)
        slips = np.array([_point(rng, 0.3 * POSITION_TOLERANCE) for _ in _LAYOUT])
        centres = (self.places + slips) * turn + middle
        diameters = self.diameter + rng.uniform(-0.4, 0.4, len(centres)) * TOLERANCE
        if fault in ("large", "small"):
            beyond = TOLERANCE + rng.uniform(0.2, 1.5)
            diameters[0] = self.diameter + (beyond if fault == "large" else -beyond)
        if fault == "moved":
            centres[0] += (POSITION_TOLERANCE + rng.uniform(0.8, 3)) * np.exp(7j * rng.random())

        local = (_points(side * SAMPLES, side * SAMPLES, SAMPLES) - middle) / turn / self._pitch
        beyond_edge = np.maximum(abs(local.real) - _PLATE.real, abs(local.imag) - _PLATE.imag)
        openness = (beyond_edge * self._pitch * SAMPLES + 0.5).clip(0, 1)
        for number, (centre, diameter) in enumerate(zip(centres, diameters, strict=True)):
            _punch(
                openness, centre, diameter / 2, _hole(None if number else fault, diameter / 2, rng)
            )
        if fault == "extra":
            radius = rng.uniform(0.21, 0.3) * self.diameter
            _punch(openness, middle - 0.1 * self._pitch * turn, radius, _hole(None, radius, rng))

        material, hole = (self.dark, self.bright)[:: 1 if self.backlit else -1]
        marks = _marks(side, centres, diameters, rng).repeat(SAMPLES, 0).repeat(SAMPLES, 1)
        surface = material + (hole - material) * marks
        light = surface.clip(self.dark / 2, 0.9) * (1 - openness) + hole * openness
        return light * (1 + (local * _point(rng, 0.07)).real), centres, diameters


def _point(rng: Generator, reach: float) -> complex:
    return complex(rng.uniform(0, reach) * np.exp(2j * np.pi * rng.random()))


def _points(rows: int, columns: int, per_pixel: int) -> Array:
    """The places of a grid of samples, from the first pixel's centre."""
    y, x = (
        (np.arange(count, dtype=np.float32) + 0.5) / per_pixel - 0.5 for count in (rows, columns)
    )
    return np.asarray(x + 1j * y[:, None])


def _hole(fault: str | None, radius: float, rng: Generator) -> Callable[[Array], Array]:
    """How open each point is, given from the hole's centre."""
    turn, size = np.exp(2j * np.pi * rng.random()), rng.random()
    aside = rng.uniform(-0.6, 0.6) * radius

    def between(least: float, most: float) -> float:
        return float(least * (most / least) ** size)

    def openness(points: Array) -> Array:
        z = points * turn
        bore: Bools = abs(z) < radius

        def slit(width: float, depth: float) -> Bools:
            return np.asarray((abs(z.imag) < width / 2) & (z.real > 0) & (z.real < radius + depth))

        def lobes(count: int, zone: float) -> Bools:
            return np.asarray(abs(z) < radius + zone / 2 * np.cos(count * np.angle(z)))

        shapes: dict[str | None, Callable[[], Array]] = {
            "burr": lambda: bore & (abs(z - radius) > between(2, 6)),
            "chip": lambda: bore | (abs(z - radius) < between(2, 8)),
            "crack": lambda: bore | slit(between(2, 4), 10),
            "hairline": lambda: bore | slit(between(1.3, 2), 10),
            "keyway": lambda: bore | slit(0.5 * radius, between(1.5, 8)),
            "flat": lambda: bore & (z.real < radius - between(1.3, 5)),
            "lobed": lambda: lobes(3, between(0.9, 3)),
            "oval": lambda: lobes(2, between(0.7, 3)),
            "slug": lambda: bore & (abs(z - aside / 2) > radius * between(0.25, 0.75)),
            "wire": lambda: bore & (abs(z.real - aside) > between(1.5, 5) / 2),
            "plug": lambda: bore * between(0.1, 0.4),
            "chamfer": lambda: np.maximum(
                bore * (0.5 + aside / radius / 2), abs(z) < radius - between(2, 6)
            ),
            "missing": lambda: bore * 0,
        }
        return shapes.get(fault, lambda: bore)()

    return openness


def _punch(openness: Array, centre: complex, radius: float, hole: Callable[[Array], Array]) -> None:
    reach = int(radius) + 12
    left, top = int(centre.real) - reach, int(centre.imag) - reach
    patch = openness[top * SAMPLES :, left * SAMPLES :][
        : 2 * reach * SAMPLES, : 2 * reach * SAMPLES
    ]
    points = _points(len(patch) * _FINE, patch.shape[1] * _FINE, SAMPLES * _FINE)
    fine = hole(points + complex(left, top) - centre).astype(np.float32)
    np.maximum(patch, cv2.resize(fine, patch.shape[::-1], interpolation=cv2.INTER_AREA), out=patch)


def _marks(side: int, centres: Array, diameters: Floats, rng: Generator) -> Array:
    """Scratches, which may cross a hole's rim, and dust beside holes, as shares of the contrast."""
    marks = np.zeros((side, side))
    points = _points(side, side, 1)
    for _ in range(rng.integers(2, 9)):
        along = (points - complex(*rng.uniform(0, side, 2))) * np.exp(7j * rng.random())
        line = (rng.uniform(1, 2) / 2 + 0.5 - abs(along.imag)).clip(0, 1)
        marks += line * (abs(along.real) < rng.uniform(20, side / 2)) * rng.uniform(-0.35, 0.35)
    for _ in range(rng.integers(3, 12)):
        hole, radius = rng.integers(len(centres)), rng.uniform(0.8, 3)
        away = (diameters[hole] / 2 + radius + rng.uniform(3, 12)) * np.exp(7j * rng.random())
        if (abs(centres[hole] + away - centres) > diameters / 2 + radius + 3).all():
            speck = (radius + 0.5 - abs(points - centres[hole] - away)).clip(0, 1)
            marks += speck * (rng.uniform(-0.3, 0.8) - marks)
    return marks
