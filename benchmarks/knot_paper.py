"""The experiments of Pan et al. 2021 on our data. Finished runs are kept in runs/ and not repeated."""

import json
from collections.abc import Iterator
from dataclasses import replace
from functools import cache, partial
from pathlib import Path

import cv2
import numpy as np

import ovalis
from benchmarks.common import Labelled, blind, load, milliseconds, run_parts, table
from ovalis.detectors.card import CARD_FILE, WorkingScale, find_model
from ovalis.detectors.rcnn.proposals import RcnnSettings
from ovalis.evaluation import Rules, match, score
from ovalis.io.sets import read_set
from ovalis.training import recipes
from ovalis.training.augment import crops
from ovalis.training.rcnn.trainer import train_rcnn
from ovalis.training.runs import Validation, prepare_output
from ovalis.training.samples import Sample
from ovalis.training.schedule import Schedule

RUNS = Path("runs/knot-paper")
SCALE = WorkingScale(
    zoom=0.83, largest_radius=256
)  # one fixed scale, so that only the setting differs
SETTINGS = {
    "RPN, L2": (RcnnSettings(proposals="rpn", loss="l2"), "63.63 ± 2.52"),
    "GPN, L2": (RcnnSettings(loss="l2"), "65.81 ± 0.83"),
    "GPN, KL": (RcnnSettings(loss="kl"), "72.66 ± 0.95"),
    "GPN, Wasserstein": (RcnnSettings(), "73.05 ± 0.18"),
    "GPN, Wasserstein, oriented pooling": (RcnnSettings(pooling="oriented"), ""),
}
SHORT = Schedule(steps=700, batch=12, learning_rate=2e-3)
VGG, VGG_SCHEDULE = RcnnSettings(backbone="vgg16.tv_in1k"), Schedule(minutes=4, batch=2)


@cache
def training_frames(data: Path) -> list[Sample]:
    return [
        Sample.from_labelled(image, ["knot"]).resized(SCALE.zoom)
        for image in read_set(data / "knots/train")
    ]


def turned(image: Labelled, degrees: float) -> Labelled:
    height, width = image[0].shape[:2]
    affine = cv2.getRotationMatrix2D((0, 0), degrees, 1)
    corners = np.array([(0, 0), (width, 0), (0, height), (width, height)]) @ affine[:, :2].T
    affine[:, 2] = -corners.min(axis=0)
    size = np.ptp(corners, axis=0).astype(int).tolist()
    return cv2.warpAffine(image[0], affine, size, borderValue=(128, 128, 128)), image[1].transform(
        affine
    )


def trained_scores(
    data: Path, name: str, settings: RcnnSettings, schedule: Schedule
) -> dict[str, float]:
    """One run, scored on frames that did not choose its threshold."""
    out, light = RUNS / name, settings.backbone == "light"
    if not (out / CARD_FILE).exists():
        prepare_output(out, resume=True)
        changes = {
            "method": "rcnn",
            "classes": ["knot"],
            "scale": SCALE,
            "settings": settings.model_dump(),
        }
        how = replace(
            recipes.KNOT_AUGMENTATION,
            size=128,
            zoom=(0.8, 1.25),
            stretch=(0.85, 1.3),
            turn_share=0.7 * light,
        )
        validation = [Validation(read_set(data / "knots/val")[1 :: 16 if light else 24])]
        start = find_model("knots") if light else None
        train_rcnn(
            recipes.KNOT_CARD.model_copy(update=changes),
            crops(training_frames(data), how),
            schedule,
            validation,
            out,
            start,
        )
    if not (out / "scores.json").exists():
        images, detector = load(data / "knots/val", 4), ovalis.load(out)
        if light:
            images += list(
                map(turned, images, np.random.default_rng(0).uniform(0, 180, len(images)))
            )
        (out / "scores.json").write_text(
            json.dumps(score([(detector(pixels), truth) for pixels, truth in images]))
        )
    return dict(json.loads((out / "scores.json").read_text()))


def table_1(data: Path) -> None:
    def rows() -> Iterator[list[object]]:
        for title, (settings, paper) in SETTINGS.items():
            name = f"{settings.proposals}-{settings.loss}-{settings.pooling}"
            runs = [
                trained_scores(data, f"{name}-{seed}", settings, replace(SHORT, seed=seed))
                for seed in range(3)
            ]
            values = np.array(
                [
                    [100 * run["iou_of_hits"], 100 * run["f1"], run["angle_error_deg"]]
                    for run in runs
                ]
            )
            yield [
                title,
                *(f"{column.mean():.2f} ± {column.std(ddof=1):.2f}" for column in values.T),
                paper,
            ]

    table(
        ["Setting", "Mean IoU of hits, %", "F1, %", "Angle error, °", "The paper's mean IoU"],
        rows(),
    )


def vgg(data: Path) -> None:
    scores = trained_scores(data, "vgg16", VGG, VGG_SCHEDULE)
    print({key: scores[key] for key in ("f1", "iou_of_hits", "angle_error_deg")})
    square = np.vstack([pixels for pixels, _ in load(data / "knots/val", 500)])[:512, 50:562]
    heavy, light = (ovalis.load(model).at_fixed_scale() for model in (RUNS / "vgg16", "knots-rcnn"))
    # The VGG run's card shrinks pictures, so it gets one that becomes 512 px.
    larger = cv2.resize(square, None, fx=1 / SCALE.zoom, fy=1 / SCALE.zoom)
    times = [milliseconds(partial(light, square), 20), milliseconds(partial(heavy, larger))]
    table(["`knots-rcnn`, ms at 512x512", "VGG-16, ms", "Ratio"], [[*times, times[1] / times[0]]])


def geometric(data: Path) -> None:
    """Section 5.4, and Figure 6 as the spread of one knot's ellipse over nine shifted crops."""
    from benchmarks.peers import edge_drawing, jia

    frames, rng, rows = load(data / "knots/val", 4), np.random.default_rng(0), []
    methods = {"Jia (`findEllipses`)": blind(jia), "EdgeDrawing": blind(edge_drawing)}
    methods |= {f"`{name}`": blind(ovalis.load(name)) for name in ("knots-rcnn", "knots")}
    corners = rng.integers(0, (24, 32), (9, 2))
    for name, find in methods.items():
        recall = score([(find(*image), image[1]) for image in frames])["recall"]
        tracks = []
        for pixels, truth in frames[::4]:
            truth = truth[np.abs(truth.cy - 112) < 70 - truth.a]
            seen = np.full((len(corners), len(truth), 3), np.nan)
            for own, (x, y) in zip(seen, corners, strict=True):
                found = find(
                    np.ascontiguousarray(pixels[y : y + 192, x : x + 588]), truth
                ).transform([[1, 0, x], [0, 1, y]])
                hits = match(found, truth, Rules())
                own[hits.truth] = np.column_stack([found.cx, found.cy, found.diameter])[hits.found]
            tracks.append(seen)
        seen = np.concatenate(tracks, axis=1)
        times_found = np.isfinite(seen[..., 0]).sum(axis=0)
        if not (times_found > 1).any():
            rows.append([name, f"{recall:.1%}", "", "", ""])
            continue
        spread = np.nanvar(seen[:, times_found > 1], axis=0, ddof=1).mean(axis=0)
        always = (times_found == len(corners)).sum() / max(1, (times_found > 0).sum())
        rows.append(
            [
                name,
                f"{recall:.1%}",
                f"{always:.0%}",
                float(np.sqrt(spread[:2].sum())),
                float(np.sqrt(spread[2])),
            ]
        )
    table(
        [
            "Method",
            "Knots found",
            "Found in all nine crops, of those found once",
            "Centre moves, px RMS",
            "Diameter moves",
        ],
        rows,
    )


if __name__ == "__main__":
    run_parts(__doc__, table_1, vgg, geometric)
