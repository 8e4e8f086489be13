"""Calibration and inspection."""

from collections import Counter
from pathlib import Path

import numpy as np

import ovalis
from benchmarks.common import run_parts, table
from ovalis.gauging.calibration import Calibration
from ovalis.inspection.calibrate import calibrate
from ovalis.inspection.dot_grid import order_grid
from ovalis.inspection.spec import HoleSpec, Spec
from ovalis.inspection.verdict import inspect
from ovalis.synthetic.camera import Camera, dot_grid

CAMERA = Camera(tilt_degrees=30, distortion=(-0.25, 0.08))
PIXEL = 1 / CAMERA.px_per_mm


def calibrated(rng: np.random.Generator) -> Calibration:
    return calibrate([CAMERA.photograph(dot_grid(11, 9, 12), rng)], (11, 9), 12)


def rendered(data: Path) -> None:
    rng, errors = np.random.default_rng(0), []
    calibration = calibrated(rng)
    for _ in range(10):
        holes = dot_grid(5, 4, 26) + rng.uniform(-1, 1, (20, 5)) * (1, 1, 0, 0, 0)
        holes[:, 2:4] = rng.uniform(1.5, 10, (20, 1))
        found = ovalis.detect(CAMERA.photograph(holes, rng), scale=calibration).columns
        gaps = np.abs(
            found["x_mm"] - 60 + 1j * (found["y_mm"] - 48) - (holes[:, :2] @ (1, 1j))[:, None]
        )
        errors.append(
            [found["diameter_mm"][gaps.argmin(axis=1)] - 2 * holes[:, 2], gaps.min(axis=1)]
        )
    diameter, position = np.sqrt(np.mean(np.square(errors), axis=(0, 2))) / PIXEL
    table(
        ["Residual, px", "Diameter RMS, px", "Position RMS, px"],
        [[calibration.residual_px, float(diameter), float(position)]],
    )


def targets(data: Path) -> None:
    """How equal the dots come out. Pitch is what the calibration fits; diameter is independent."""
    rows = []
    for path in sorted((data / "targets/images").glob("circle*")):
        calibration = calibrate([path], (10, 7), 1)
        dots = order_grid(ovalis.detect(path, rims="outer", scale=calibration), 10, 7)
        row: list[object] = [path.stem, calibration.residual_px]
        for x, y, diameter in (
            (dots.cx, dots.cy, dots.diameter),
            map(dots.columns.get, ("x_mm", "y_mm", "diameter_mm")),
        ):
            places = (x + 1j * y).reshape(7, 10)
            pitches = np.abs(
                np.concatenate([np.diff(places, axis=axis).ravel() for axis in (0, 1)])
            )
            row += [f"{values.std() / values.mean():.2%}" for values in (diameter, pitches)]
        rows.append(row)
    table(
        [
            "Image",
            "Residual, px",
            "Diameter spread before",
            "Pitch before",
            "Diameter after",
            "Pitch after",
        ],
        rows,
    )


def inspection(data: Path) -> None:
    """Good parts use up to 80% of the size tolerance and half of the position tolerance."""
    rng, tolerance = np.random.default_rng(1), 0.5 * PIXEL
    places = np.array(
        [*(30 * np.exp(2j * np.pi * np.arange(6) / 6)), 2, 15 + 8j, -16 - 6j, -10 + 16j]
    )
    sizes = np.array([6.0] * 6 + [14.0] + [3.0] * 3)
    holes = [
        HoleSpec(
            diameter=size,
            tolerance=tolerance,
            roundness=tolerance,
            count=len(own),
            positions=[(z.real, z.imag) for z in own],
        )
        for size in set(sizes.tolist())
        for own in [places[sizes == size]]
    ]
    spec, scale, tally = (
        Spec(unit="mm", position_tolerance=tolerance, holes=holes),
        calibrated(rng),
        Counter[tuple[str, bool]](),
    )
    detector, beyond = ovalis.load(), tolerance + 0.3 * PIXEL
    for number in range(200):
        fault = (
            ("diameter", "position", "roundness", "missing")[number % 4] if number < 100 else "none"
        )
        diameters = sizes + rng.uniform(-0.8, 0.8, 10) * tolerance
        moved, flattening = (
            places + rng.uniform(0, 0.5, 10) * tolerance * np.exp(7j * rng.random(10)),
            np.zeros(10),
        )
        row = rng.integers(10)
        if fault == "diameter":
            diameters[row] = sizes[row] + rng.choice([-1, 1]) * beyond
        if fault == "position":
            moved[row] = places[row] + beyond * np.exp(7j * rng.random())
        flattening[row] = beyond / 4 * (fault == "roundness")
        moved = moved * np.exp(7j * rng.random()) + complex(*rng.uniform(-10, 10, 2))
        part = np.column_stack(
            [
                moved.real,
                moved.imag,
                diameters / 2 + flattening,
                diameters / 2 - flattening,
                rng.random(10) * 3,
            ]
        )
        image = CAMERA.photograph(np.delete(part, row, axis=0) if fault == "missing" else part, rng)
        tally[fault, inspect(image, spec, detector, scale).passed] += 1
    table(
        ["Planted fault", "Passed", "Failed"],
        [
            [fault, tally[fault, True], tally[fault, False]]
            for fault in dict.fromkeys(f for f, _ in tally)
        ],
    )


if __name__ == "__main__":
    run_parts(__doc__, rendered, targets, inspection)
