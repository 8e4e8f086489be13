"""The experiments of Pan et al. 2021 on our data. Finished runs are kept in runs/ and not repeated."""

import sys
from collections.abc import Iterator, Sequence
from dataclasses import replace
from functools import cache, partial
from pathlib import Path

import cv2
import numpy as np
import torch

import ovalis
from benchmarks.common import Labelled, blind, load, milliseconds, run_parts, table
from ovalis.detectors.card import CARD_FILE, ModelCard, WorkingScale, read_card
from ovalis.detectors.rcnn.proposals import RcnnSettings
from ovalis.evaluation import Rules, match, score
from ovalis.geometry.gaussian import half_sides, normalise, rotation, transform
from ovalis.io.sets import read_set
from ovalis.pixels import MID_GREY
from ovalis.training import recipes
from ovalis.training.augment import crops, label_crop, recolour
from ovalis.training.loop import fit
from ovalis.training.rcnn.protocol import train_by_protocol
from ovalis.training.rcnn.trainer import prepare_rcnn, write_rcnn
from ovalis.training.runs import Validation, finish, prepare_output
from ovalis.training.samples import Sample, Source
from ovalis.training.schedule import Progress, Schedule

RUNS = Path("runs/knot-paper")
SCALE = WorkingScale(
    zoom=0.83, largest_radius=256
)  # one fixed scale, so that only the setting differs
SETTINGS = {
    "RPN, L2": (RcnnSettings(proposals="rpn", loss="l2"), "63.63 ± 2.52"),
    "GPN, L2": (RcnnSettings(loss="l2"), "65.81 ± 0.83"),
    "GPN, KL": (RcnnSettings(loss="kl"), "72.66 ± 0.95"),
    "GPN, Wasserstein": (RcnnSettings(), "73.05 ± 0.18"),
}
BOXES = Schedule(steps=2_000, batch=12, seed=9)
EACH_RUN = Schedule(steps=1_200, batch=12, learning_rate=2e-3)
LONG = 2  # a long knot's axes differ by this factor or more
CROP = 128  # px
VGG, VGG_SCHEDULE = RcnnSettings(backbone="vgg16.tv_in1k"), Schedule(minutes=4, batch=2)
PROTOCOL, PROTOCOL_EPOCHS = Schedule(learning_rate=2e-3), 20
PROTOCOL_STEP = 10  # every tenth training frame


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


def long_and_turned(data: Path) -> Source:
    """Crops on long knots, at any angle."""
    knots = [
        (frame, knot[:2])
        for frame in training_frames(data)
        for knot in frame.params
        if knot[2] >= LONG * knot[3]
    ]

    def source(rng: np.random.Generator) -> Sample:
        frame, centre = knots[rng.integers(len(knots))]
        linear = rotation(rng.uniform(0, 2 * np.pi)) * (1, rng.choice([-1, 1]))
        linear *= rng.uniform(0.85, 1.2)
        affine = np.column_stack([linear, CROP * rng.uniform(0.2, 0.8, 2) - linear @ centre])
        pixels = cv2.warpAffine(frame.pixels, affine, (CROP, CROP), borderValue=(MID_GREY,) * 3)
        crop = Sample(recolour(pixels, 0.5, rng), transform(frame.params, affine), frame.classes)
        return label_crop(crop, by_visible_part=True)

    return source


def boxed(crop: Sample) -> Sample:
    """Each label as its upright box, which tells nothing of its angle."""
    centres, angles = crop.params[:, :2], np.zeros(len(crop.params))
    return replace(crop, params=normalise(np.c_[centres, half_sides(crop.params), angles]))


@cache
def neutral_backbone(data: Path) -> dict[str, torch.Tensor]:
    """The light backbone after training on boxes alone, with no Gaussian loss."""
    settings, source = SETTINGS["RPN, L2"][0], long_and_turned(data)
    objective, schedule = prepare_rcnn(card_for(settings), BOXES, None)
    RUNS.mkdir(parents=True, exist_ok=True)
    network = fit(objective, lambda rng: boxed(source(rng)), schedule, RUNS / "boxes.pt").network
    return network.proposer.backbone.state_dict()


def trained(
    data: Path, name: str, settings: RcnnSettings, schedule: Schedule, source: Source
) -> Path:
    """The folder of one run. Odd frames of `knots/val` choose its threshold, and even ones score it."""
    out, card, light = RUNS / name, card_for(settings), settings.backbone == "light"
    if not (out / CARD_FILE).exists():
        checkpoint = prepare_output(out, resume=True)
        start = neutral_backbone(data) if light else None
        objective, schedule = prepare_rcnn(card, schedule, None)
        if start:
            objective.network.proposer.backbone.load_state_dict(start)
        network = fit(objective, source, schedule, checkpoint).network
        validation = [Validation(read_set(data / "knots/val")[1 :: 16 if light else 24])]
        finish(partial(write_rcnn, network, source), card, validation, out)
    return out


def scores_of(model: Path, images: Sequence[Labelled]) -> dict[str, float]:
    detector = ovalis.load(model)
    return score([(detector(pixels), truth) for pixels, truth in images])


def table_1(data: Path) -> None:
    source, rng, images = long_and_turned(data), np.random.default_rng(0), []
    for pixels, knots in load(data / "knots/val", 2):
        if (is_long := knots.a >= LONG * knots.b).any():
            image = pixels, knots.with_columns(ignore=~is_long)
            images.append(turned(image, rng.uniform(0, 180)))
    count = sum((~knots.columns["ignore"]).sum() for _, knots in images)
    print(f"{count} long knots in {len(images)} turned frames\n")

    def rows() -> Iterator[list[object]]:
        for title, (settings, paper) in SETTINGS.items():
            name, values = f"{settings.proposals}-{settings.loss}-{settings.pooling}", []
            for seed in range(3):
                schedule = replace(EACH_RUN, seed=seed)
                run = scores_of(trained(data, f"{name}-{seed}", settings, schedule, source), images)
                shares = (100 * run[key] for key in ("iou_of_hits", "iou_per_object", "f1"))
                values.append([*shares, run["angle_error_deg"]])
            columns = np.transpose(values)
            yield [title, *(f"{own.mean():.2f} ± {own.std(ddof=1):.2f}" for own in columns), paper]

    header = ["Mean IoU of hits, %", "A miss as 0, %", "F1, %", "Angle error, °"]
    table(["Setting", *header, "The paper's mean IoU"], rows())


def protocol(data: Path) -> None:
    """Section 5.1 as the paper runs it, but with the light backbone, from nothing."""
    out = RUNS / "protocol"
    if not (out / CARD_FILE).exists():
        prepare_output(out, resume=True)
        frames = read_set(data / "knots/train")[::PROTOCOL_STEP]
        card = card_for(RcnnSettings())
        train_by_protocol(card, frames, PROTOCOL, out, None, print_progress, PROTOCOL_EPOCHS)
    table(["Figure", "Value"], read_card(out).scores.items())


def print_progress(progress: Progress) -> None:
    if progress.step % 250 == 0:
        print(f"step {progress.step}: loss {sum(progress.losses.values()):.3f}", file=sys.stderr)


def card_for(settings: RcnnSettings) -> ModelCard:
    changes = {"method": "rcnn", "classes": ["knot"], "scale": SCALE}
    return recipes.KNOT_CARD.model_copy(update=changes | {"settings": settings.model_dump()})


def vgg(data: Path) -> None:
    how = replace(
        recipes.KNOT_AUGMENTATION, size=CROP, zoom=(0.8, 1.25), stretch=(0.85, 1.3), turn_share=0
    )
    model = trained(data, "vgg16", VGG, VGG_SCHEDULE, crops(training_frames(data), how))
    scores = scores_of(model, load(data / "knots/val", 4))
    print({key: scores[key] for key in ("f1", "iou_of_hits", "angle_error_deg")})
    square = np.vstack([pixels for pixels, _ in load(data / "knots/val", 500)])[:512, 50:562]
    heavy, light = (ovalis.load(name).at_fixed_scale() for name in (model, "knots-rcnn"))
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
    run_parts(__doc__, table_1, protocol, vgg, geometric)
