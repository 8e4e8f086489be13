"""A sawn board in 3-D, with growth rings and conical knots, and raw scans of its four faces."""

from dataclasses import dataclass

import cv2
import numpy as np
from numpy.random import Generator

from ovalis.arrays import Array, Floats, Ints, Pixels
from ovalis.geometry import Ellipses
from ovalis.geometry.cone import Cone, square_to
from ovalis.geometry.outline import from_pixels
from ovalis.synthetic import textures
from ovalis.synthetic.noise import log_uniform, noise

_EARLY, _LATE = np.array([232.0, 200, 146]), np.array([186.0, 140, 84])
_LIVE, _DEAD = np.array([150.0, 98, 52]), np.array([84.0, 54, 32])


@dataclass(frozen=True)
class RenderedBoard:
    """Lengths are in millimetres: x along, y across, z through."""

    length: float
    width: float
    thickness: float
    pith: Floats
    """Its y and z."""
    cones: list[Cone]
    dead: list[bool]

    def face_points(self, face: int, px_per_mm: tuple[float, float]) -> Array:
        """(across, along, 3): where each pixel of a face lies, going round the board."""
        corners = np.array(
            [[0, 0], [self.width, 0], [self.width, self.thickness], [0, self.thickness], [0, 0]]
        )
        start, side = corners[face], corners[face + 1] - corners[face]
        rows, columns = (
            round(float(np.hypot(*side)) * px_per_mm[1]),
            round(self.length * px_per_mm[0]),
        )
        points = np.empty((rows, columns, 3), np.float32)
        points[..., 0] = (np.arange(columns) + 0.5) * self.length / columns
        points[..., 1:] = (start + (np.arange(rows)[:, None] + 0.5) / rows * side)[:, None]
        return points


def random_board(
    rng: Generator, length: float = 1200, width: float = 140, thickness: float = 38
) -> RenderedBoard:
    """Branches leave a pith behind face 0 every 110 mm or so."""
    pith = np.array([width * rng.uniform(0.35, 0.65), -rng.uniform(35, 70)])
    cones = []
    for x in np.arange(70, length - 60, 110.0):
        origin = np.array(
            [x + rng.uniform(-25, 25), width * rng.uniform(0.06, 0.94), thickness / 2]
        )
        direction = np.array([0, *(origin[1:] - pith)])
        direction[0] = np.linalg.norm(direction) * rng.normal(0.1, 0.1)
        reach, radius = float(np.linalg.norm(direction)), log_uniform(rng, 4.5, 13)
        section = square_to(direction / reach) * radius * np.array([[rng.uniform(1, 1.2)], [1]])
        cones.append(Cone(origin, direction / reach, section, 1 / reach))
    return RenderedBoard(
        length, width, thickness, pith, cones, [bool(rng.random() < 0.4) for _ in cones]
    )


def render_face(
    board: RenderedBoard, face: int, rng: Generator, px_per_mm: tuple[float, float] = (2, 4)
) -> tuple[Pixels, Ellipses]:
    """A face running left to right, and its knots' visible parts with their `knot` numbers."""
    points = board.face_points(face, px_per_mm)
    rows, columns = points.shape[:2]
    along, across = px_per_mm
    age = np.hypot(points[..., 1] - board.pith[0], points[..., 2] - board.pith[1])
    age += 1.1 * noise(rng, rows, columns, 260 * along, 45 * across)
    fibres = noise(rng, rows, columns, 9 * along, max(1.0, 0.35 * across))
    near = []
    for cone in board.cones:
        span = slice(
            *(int(np.clip((cone.origin[0] + side) * along, 0, columns)) for side in (-110, 110))
        )
        share = cone.radius_share(points[:, span].astype(np.float64))
        # Rings swell round a branch, further along the stem than across it.
        offsets = (points[:, span] - cone.origin) * (0.45, 1, 1)
        fade = np.hanning(share.shape[1]) ** 0.5
        age[:, span] -= (
            0.8
            * np.linalg.norm(cone.section[1])
            * fade
            / (1 + 0.25 * cone.radius_share(cone.origin + offsets) ** 2)
        )
        near.append((span, share))
    phase = (age / 2.6 + 0.35 * np.sin(age / 4.1)) % 1
    late = cv2.GaussianBlur(phase**3, (0, 0), 0.8)[..., None] * 0.8
    glow = 0.93 + 0.022 * fibres + 0.035 * noise(rng, rows, columns, 120 * along, 22 * across)
    wood = ((_EARLY + late * (_LATE - _EARLY)) * glow[..., None]).astype(np.float32)

    truth = []
    for number, ((span, share), dead) in enumerate(zip(near, board.dead, strict=True), 1):
        rough = noise(rng, rows, share.shape[1], 3)
        tone = 1 + 0.09 * np.cos(share * 22) + 0.06 * rough - 0.5 * np.exp(-((share / 0.14) ** 2))
        tone -= (0.55 if dead else 0.15) * np.exp(-(((share - 0.92) / 0.1) ** 2))
        halo = (0.4 * np.exp(-((share / 1.45) ** 2)))[..., None]
        cover = ((0.97 - share + 0.02 * rough) * (14 if dead else 5) + 0.5).clip(0, 1)[..., None]
        stained = wood[:, span] + halo * (_LIVE - wood[:, span])
        wood[:, span] = stained + cover * ((_DEAD if dead else _LIVE) * tone[..., None] - stained)
        y, x = np.nonzero(share < 1)
        if len(x) > 8 * along * across:
            truth.append(
                Ellipses(
                    from_pixels(x + span.start, y), 1, "dead" if dead else "live", {"knot": number}
                )
            )
    return textures.photograph(wood, rng, 0.6, 2.0), Ellipses.concatenate(truth)


def raw_scan(
    face: Pixels, rng: Generator, margin: int = 60, bumpiness: float = 12
) -> tuple[Pixels, Ints]:
    """The face on a dark belt, jolted as on rollers, and how far down each of its columns lies."""
    rows, columns = face.shape[:2]
    jolts = (
        noise(rng, 1, columns, 150)[0, :]
        + np.repeat(rng.normal(0, 0.6, columns // 300 + 1), 300)[:columns]
    )
    offsets = margin + (bumpiness * jolts / 1.5).clip(8 - margin, margin - 8).round().astype(
        np.intp
    )
    belt = (20 + 4 * noise(rng, rows + 2 * margin, columns + 2 * margin, 5)).clip(0)
    scan = textures.tinted(belt, np.array([0.8, 1, 1.1])).astype(np.uint8)
    scan[np.arange(rows)[:, None] + offsets, margin + np.arange(columns)] = face
    return scan, offsets
