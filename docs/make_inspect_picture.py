"""Render a plate with four faults, inspect it, and write the overlay to docs/guides/inspect.jpg."""

from pathlib import Path

import numpy as np

import ovalis
from ovalis.inspection.verdict import draft_spec
from ovalis.io.images import write_image
from ovalis.synthetic.sensor import SAMPLES, Sensor

WIDTH, HEIGHT, RADIUS = 900, 380, 45  # px
MM_PER_PX = 6 / (2 * RADIUS)
PLACES = [(130, 110), (340, 110), (550, 110), (760, 110), (130, 270), (410, 270), (690, 270)]
PLATE, BACKLIGHT = 0.06, 0.75  # shares of white


def photograph(faulty: bool) -> np.ndarray:
    y, x = np.mgrid[: HEIGHT * SAMPLES, : WIDTH * SAMPLES] / SAMPLES
    spokes = [x - cx + 1j * (y - cy) for cx, cy in PLACES]
    holes = [RADIUS - abs(z) for z in spokes]  # how far inside each hole a point lies
    if faulty:
        holes[1] = np.maximum(holes[1], 9 - abs(spokes[1] - RADIUS * np.exp(2.3j)))
        holes[2] = np.minimum(holes[2], abs(spokes[2] - 5 + 4j) - 20)
        holes[4] = np.minimum(holes[4], abs(spokes[4] - RADIUS) - 7)
        del holes[6]
    openness = (np.max(holes, axis=0) * SAMPLES + 0.5).clip(0, 1)
    light = PLATE + (BACKLIGHT - PLATE) * openness
    return Sensor(srgb=True).photograph(light, np.random.default_rng(0))


if __name__ == "__main__":
    spec = draft_spec(photograph(faulty=False), scale=MM_PER_PX)
    spec = spec.model_copy(update={"holes": [spec.holes[0].model_copy(update={"name": "M6"})]})
    picture = photograph(faulty=True)
    overlay = ovalis.inspect(picture, spec).overlay(picture)
    write_image(Path(__file__).parent / "guides/inspect.jpg", overlay)
