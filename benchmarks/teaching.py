"""Ten images and three minutes. The balls part needs ROUND_BASE, the folder of `round-base`."""

import os
import tempfile
from pathlib import Path

import numpy as np

from benchmarks.common import command, run_parts, table
from ovalis.detectors.card import read_card
from ovalis.evaluation import evaluate
from ovalis.geometry import Ellipses
from ovalis.io.convert import write_set
from ovalis.io.images import write_image
from ovalis.io.results import to_csv
from ovalis.io.sets import LabelledImage, read_set
from ovalis.synthetic import textures
from ovalis.synthetic.canvas import ANGLES, Canvas, Shade, scaled
from ovalis.synthetic.clutter import lumpy
from ovalis.synthetic.noise import mottle


def teach(start: str, labels: Path, images: list[LabelledImage]) -> None:
    out = labels.parent / "model"
    seconds, _ = command("train", labels, "--from", start, "--minutes", 3, "--out", out)
    before, after = (evaluate(images, model, excuse_other_rims=True) for model in (start, out))
    card = read_card(out)
    print(f"Threshold {card.threshold}, stages {[stage.name for stage in card.stages]}\n")
    table(
        ["Seconds", "F1 before", "F1 after", "Count error before", "after"],
        [[seconds, *(s[k] for k in ("f1", "count_error") for s in (before, after))]],
    )


def balls(data: Path) -> None:
    """Every third photograph of snooker balls teaches a model that has seen none; the rest test it."""
    images = read_set(data / "kinds/balls")
    with tempfile.TemporaryDirectory() as scratch:
        write_set(images[:30:3], Path(scratch, "ten"), "csv")
        rest = [image for number, image in enumerate(images) if number not in range(0, 30, 3)]
        teach(os.environ["ROUND_BASE"], Path(scratch, "ten"), rest)


def new_kind(data: Path) -> None:
    """Rendered trays of toothed, mottled pinions that touch and overlap, which `round` has not seen."""
    rng = np.random.default_rng(0)
    with tempfile.TemporaryDirectory() as scratch:
        for name in ("ten", "test"):
            results = []
            for number in range(10):
                canvas = Canvas(
                    textures.tinted(1 + 0.25 * mottle(rng, 480, 640), np.array([90.0, 85, 75])),
                    rng,
                )
                y, x = np.mgrid[25:460:27, 25:610:31].reshape(2, -1) + rng.normal(
                    0, 2.5, (2, 17 * 19)
                )
                shapes = np.column_stack(
                    [
                        x + 15 * (np.arange(len(x)) // 19 % 2),
                        y,
                        *rng.uniform(13, 17, (2, len(x))),
                        0 * x,
                    ]
                )
                shapes = rng.permutation(shapes)[: int(0.9 * len(x))]
                for shape in shapes:
                    teeth = lumpy(rng, 0.03) + 0.17 * np.sign(
                        np.cos(9 * ANGLES + rng.uniform(0, 7))
                    )
                    canvas.paint(
                        scaled(shape, 1, (2, 2)),
                        np.zeros(3),
                        boundary=teeth,
                        softness=3,
                        opacity=0.6,
                    )
                    canvas.paint(
                        shape,
                        np.array([125.0, 110, 80]) * rng.uniform(0.7, 1.3),
                        Shade(0.2, 1, 0.3, grain=0.2),
                        boundary=teeth,
                    )
                write_image(
                    Path(scratch, name, f"{number}.png"),
                    textures.photograph(canvas.pixels, rng, 0.8, 4),
                )
                results.append((f"{number}.png", Ellipses(shapes, label="pinion")))
            Path(scratch, name, "labels.csv").write_text(to_csv(results))
        teach("round", Path(scratch, "ten"), read_set(Path(scratch, "test")))


if __name__ == "__main__":
    run_parts(__doc__, balls, new_kind)
