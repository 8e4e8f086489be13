"""Inspection: rendered good and scrap parts through four cameras, and real photographs.

OVALIS_PARTS sets how many parts of each sort are rendered, and OVALIS_SEED their seed.
"""

import os
import time
from collections import Counter, defaultdict
from collections.abc import Iterator
from dataclasses import replace
from pathlib import Path

import cv2
import numpy as np

import ovalis
from benchmarks.common import run_parts, table
from ovalis.arrays import Floats, Pixels
from ovalis.geometry.outline import outline_points
from ovalis.inspection.draft import make_draft
from ovalis.inspection.spec import HoleSpec, Spec
from ovalis.inspection.trials import BLIND
from ovalis.io.images import read_image
from ovalis.synthetic.camera import Camera, dot_grid
from ovalis.synthetic.parts import FAULTS, POSITION_TOLERANCE, TOLERANCE, Plate
from ovalis.synthetic.sensor import CAMERAS, Sensor

PARTS = int(os.environ.get("OVALIS_PARTS", 1000))
SEED = int(os.environ.get("OVALIS_SEED", 3))
LINEAR_JPEG = "linear JPEG"
DETECTOR = ovalis.load(threads=1)


def drawing(plate: Plate) -> Spec:
    """As written from a drawing: no polarity, no camera, and default limits on flaws."""
    holes = HoleSpec(
        diameter=plate.diameter,
        tolerance=TOLERANCE,
        roundness=TOLERANCE,
        count=len(plate.places),
        positions=[(place.real, place.imag) for place in plate.places],
    )
    return Spec(unit="px", position_tolerance=POSITION_TOLERANCE, holes=[holes])


def photographed(
    sort: int, number: int, camera: str, fault: str | None = None
) -> tuple[Plate, Sensor, Pixels, np.ndarray, Floats]:
    rng = np.random.default_rng([SEED, sort, number])
    plate, sensor = Plate.random(rng), Sensor.random(camera.replace(LINEAR_JPEG, "srgb"), rng)
    if camera == LINEAR_JPEG:
        sensor = replace(sensor, srgb=False)
    light, centres, diameters = plate.render(rng, fault)
    return plate, sensor, sensor.photograph(light, rng), centres, diameters


def scrap(data: Path) -> None:
    """A part counts as caught by name only if its faulty hole fails for more than a doubt."""
    tally = Counter[tuple[str, str]]()
    for number in range(PARTS):
        fault, camera = FAULTS[number % len(FAULTS)], CAMERAS[number % len(CAMERAS)]
        plate, _, picture, _, _ = photographed(0, number, camera, fault)
        verdict = ovalis.inspect(picture, drawing(plate), DETECTOR)
        kinds = {own.kind for own in verdict.faults}
        tally[
            fault, "passed" if not kinds else "doubt" if kinds == {"unmeasured"} else "named"
        ] += 1
    outcomes = ("passed", "named", "doubt")
    rows = [[fault, *(tally[fault, outcome] for outcome in outcomes)] for fault in FAULTS]
    rows.append(["all", *np.sum([row[1:] for row in rows], axis=0).tolist()])
    table(["Fault", "Passed", "Failed by a fault", "Failed as not measured"], rows)


def good(data: Path) -> None:
    reasons = defaultdict[str, Counter[str]](Counter)
    for number in range(PARTS):
        camera = CAMERAS[number % 2]
        plate, _, picture, _, _ = photographed(1, number, camera)
        faults = ovalis.inspect(picture, drawing(plate), DETECTOR).faults
        reasons[camera][faults[0].kind if faults else "passed"] += 1
    rows = [[camera, own.total(), own.pop("passed"), dict(own)] for camera, own in reasons.items()]
    table(["Camera", "Parts", "Passed", "Failed as"], rows)


def sizes(data: Path) -> None:
    """`detect` on good parts. An error is positive where the bright side has grown."""
    rows = []
    for camera in (*CAMERAS, LINEAR_JPEG):
        errors, stated = [], []
        for number in range(PARTS // 4):
            plate, _, picture, centres, diameters = photographed(2, number, camera)
            found = DETECTOR(picture, rims="inner", diameter=(0.7 * plate.diameter, None))
            found = found[found.fitted]
            gaps = np.abs(found.cx + 1j * found.cy - centres[:, None])
            own = gaps.min(axis=0, initial=np.inf) < 2
            wrong = found.diameter[own] - diameters[gaps.argmin(axis=0)[own]]
            errors += list(wrong * (1 if plate.backlit else -1))
            stated += list(found.diameter_se[own])
        within = np.mean(np.abs(errors) < 2 * np.array(stated))
        spread = float(np.sqrt(np.mean(np.square(errors))))
        figures = float(np.mean(errors)), spread, float(np.median(stated))
        rows.append([camera, len(errors), *figures, f"{within:.1%}"])
    table(["Camera", "Holes", "Bias, px", "RMS, px", "Median stated error", "Within two"], rows)


def moved(pixels: Pixels, rng: np.random.Generator) -> Pixels:
    shift = np.column_stack([np.eye(2), rng.uniform(-5, 5, 2)])
    warped = cv2.warpAffine(pixels, shift, pixels.shape[1::-1], borderMode=cv2.BORDER_REPLICATE)
    return (warped + rng.normal(0, 2, warped.shape)).round().clip(0, 255).astype(np.uint8)


def painted(pixels: Pixels, hole: Floats, rng: np.random.Generator) -> Iterator[Pixels]:
    """A plug over 40% of the hole in the colour round it, then a crack and a chip in its own."""

    def ring(share: float, px: float = 0) -> Floats:
        return outline_points((hole * (1, 1, share, share, 1) + (0, 0, px, px, 0))[None], 48)[0]

    def colour(points: Floats) -> list[float]:
        x, y = points.round().astype(int).clip(0, np.array(pixels.shape[1::-1]) - 1).T
        return np.median(pixels[y, x], axis=0).tolist()

    def fixed(point: Floats) -> list[int]:
        return (16 * point).round().astype(int).tolist()

    inside, outside = colour(np.vstack([ring(0.7), ring(0.4)])), colour(ring(1, 3))
    centre, tip, radius = hole[:2], ring(1)[rng.integers(48)], np.sqrt(hole[2] * hole[3])
    outward, smooth = (tip - centre) / np.hypot(*(tip - centre)), (cv2.LINE_AA, 4)
    plug = fixed(centre + 0.3 * (tip - centre))
    yield cv2.circle(pixels.copy(), plug, int(16 * 0.63 * radius), outside, -1, *smooth)
    end = tip + outward * max(6, 0.7 * radius)
    yield cv2.line(pixels.copy(), fixed(tip - outward), fixed(end), inside, 2, *smooth)
    yield cv2.circle(
        pixels.copy(), fixed(tip), int(16 * max(2.5, 0.35 * radius)), inside, -1, *smooth
    )


def photographs(data: Path) -> None:
    """Five moved copies of each, and five each of plugs, cracks and chips in random gauged holes."""
    rng, rows = np.random.default_rng(SEED), []
    for path in sorted((data / "holes/images").iterdir()):
        pixels, draft = read_image(path), make_draft(path, DETECTOR)

        def passes(picture: Pixels, spec: Spec = draft.spec) -> bool:
            return ovalis.inspect(picture, spec, DETECTOR).passed

        holes = ovalis.inspect(pixels, draft.spec, DETECTOR).holes
        holes = holes[np.char.find(holes.name, "/") < 0]
        chosen = holes.params[rng.integers(len(holes), size=5)]
        caught = np.sum(
            [[not passes(own) for own in painted(pixels, hole, rng)] for hole in chosen], axis=0
        )
        steady = sum(passes(moved(pixels, rng)) for _ in range(5))
        blind = sum(own.reason == BLIND for own in draft.left_out)
        rows.append([path.stem, len(holes), len(draft.left_out), blind, steady, *caught.tolist()])
    rows.append(["all", *np.sum([row[1:] for row in rows], axis=0).tolist()])
    counts = "Gauged", "Left out", "Of those, as a flaw might not show"
    table(["Photograph", *counts, "Moved: pass", "Plug: fail", "Crack", "Chip"], rows)


def speed(data: Path) -> None:
    """CPU time on one thread, for 100 holes of 36 px in 1024x768."""
    picture = Camera().photograph(dot_grid(10, 10, 12), np.random.default_rng(0))
    spec = make_draft(picture, DETECTOR).spec
    work = (lambda: DETECTOR(picture), lambda: ovalis.inspect(picture, spec, DETECTOR))
    times = np.zeros((15, len(work)))
    for attempt, own in np.ndindex(times.shape):
        began = time.process_time()
        work[own]()
        times[attempt, own] = 1000 * (time.process_time() - began)
    detect, inspect = np.median(times, axis=0).tolist()
    table(["detect, ms", "inspect, ms", "Ratio"], [[detect, inspect, inspect / detect]])


if __name__ == "__main__":
    run_parts(__doc__, scrap, good, sizes, photographs, speed)
