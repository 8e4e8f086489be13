"""Alignment, whole boards, face matching and cones."""

import itertools
import tempfile
import time
from collections import defaultdict
from collections.abc import Iterator
from pathlib import Path

import cv2
import numpy as np

from benchmarks.common import command, load, run_parts, table
from ovalis.api import Detector
from ovalis.arrays import Array, Pixels
from ovalis.io.images import write_image
from ovalis.io.tables import read_table
from ovalis.lumber import (
    KnotFaces,
    Section,
    align,
    fit_cones,
    knot_area_ratios,
    match_confidence,
    match_faces,
    read_board,
)
from ovalis.lumber.align import Method, shift_lines
from ovalis.lumber.area_ratio import WINDOW_MM, margin_area_ratio
from ovalis.lumber.edges import survey
from ovalis.lumber.face_table import read_face_table
from ovalis.lumber.matching import Weights
from ovalis.lumber.orientation import Flip, find_flips, flip_faces
from ovalis.lumber.outlines import chords
from ovalis.synthetic.lumber import random_board, raw_scan, render_face

METHODS: tuple[Method, ...] = ("robust", "paper", "threshold")
INCHES = Section(5.5, 1.5)
BOARD = Section(139.7, 38.1)


def stacked(data: Path) -> Pixels:
    frames = [pixels for pixels, _ in load(data / "board")]
    return np.vstack([frame[:, : min(f.shape[1] for f in frames)] for frame in frames])


def off_centre(values: Array) -> float:
    return float(np.abs(values - np.median(values)).mean())


def alignment(data: Path) -> None:
    rng, lines, whole = np.random.default_rng(0), np.arange(1024), stacked(data)
    cases = []
    for frame, _ in load(data / "board")[:24:2]:
        notched, first = frame.copy(), survey(frame).first
        for y in (200, 520, 800):
            cv2.ellipse(notched, (int(first[y]), y), (90, 70), 0, 0, 360, (14, 20, 22), -1)
        bumps = (
            (20 * np.sin(lines / rng.uniform(30, 150)) + np.repeat(rng.normal(0, 6, 16), 64))
            .round()
            .astype(int)
        )
        cases.append((frame, shift_lines(notched, bumps, False), bumps))
    scan = survey(whole)
    middle, seams = (scan.first + scan.last) / 2, np.arange(1, 24) * 1024

    def step(track: Array) -> float:
        return float(
            np.mean([abs(np.median(track[s : s + 8]) - np.median(track[s - 8 : s])) for s in seams])
        )

    def rows() -> Iterator[list[object]]:
        for method in METHODS:
            left = [
                (align(bumped, method).shifts + bumps, align(frame, method).shifts)
                for frame, bumped, bumps in cases
            ]
            errors = np.mean(
                [(off_centre(ours - own), off_centre(ours)) for ours, own in left], axis=0
            )
            yield [f"`{method}`", *map(float, errors), step(middle + align(whole, method).shifts)]

    print(f"Mean step at the seams before: {step(middle):.1f} px\n")
    table(
        [
            "Method",
            "Error beyond the frame's own shifts, px",
            "Error against the bumps alone",
            "Step left at the seams",
        ],
        rows(),
    )


def speed(data: Path) -> None:
    whole, rng = stacked(data), np.random.default_rng(0)
    face = cv2.transpose(cv2.resize(whole[:12_000], (2048, 8000), interpolation=cv2.INTER_AREA))
    face = shift_lines(face, np.cumsum(rng.normal(0, 0.3, 8000)).round().astype(int), True)
    with tempfile.TemporaryDirectory() as scratch:
        paths = [Path(scratch, name) for name in ("face.png", "whole.png", "out.png")]
        write_image(paths[0], face)
        write_image(paths[1], whole)
        jobs = {
            f"`align --method {m}`, 8000x2048": ("align", paths[0], paths[2], "--method", m)
            for m in METHODS
        }
        jobs |= {"`board`, 8000x2048": ("board", paths[0], "--size", "150x38", "--out", scratch)}
        jobs |= {"`board`, 25,600x2766": ("board", paths[1], "--size", "150x38", "--out", scratch)}
        table(
            ["Command", "Seconds", "Peak MB"],
            ([name, *min(command(*words) for _ in range(2))] for name, words in jobs.items()),
        )

    lines, places = (
        cv2.cvtColor(face, cv2.COLOR_RGB2GRAY).T[:160].astype(np.float32),
        np.arange(2048),
    )
    began = time.perf_counter()
    for i in range(100, 160):
        for shift in range(-64, 65):
            np.linalg.norm(
                lines[i - 100 : i] - lines[i][(places - shift).clip(0, 2047)], axis=1
            ) @ (1 / np.arange(100, 0, -1))
    print(
        f"\nThe direct NumPy loop, from 60 of the 8000 lines: {(time.perf_counter() - began) / 60 * 8000:.0f} s"
    )


def _exact(faces: KnotFaces, knots: Array, weights: Weights) -> tuple[int, int]:
    """How many true knots come out with exactly their faces, and how many there are."""
    numbers = match_faces(faces, INCHES, weights)
    true = {tuple(np.flatnonzero(knots == knot)) for knot in set(knots) - {""}}
    return len(true & {tuple(np.flatnonzero(numbers == number)) for number in set(numbers)}), len(
        true
    )


def matching(data: Path) -> None:
    boards = [
        (faces, np.array([row.text("knot") for row in rows]))
        for rows, faces in read_face_table(data / "knot-faces.csv", INCHES).values()
    ]
    rng = np.random.default_rng(0)

    def spoiled(
        faces: KnotFaces, knots: Array, missing: float, false: float
    ) -> tuple[KnotFaces, Array]:
        kept = np.flatnonzero(rng.random(len(knots)) >= missing)
        extra = faces.take(rng.integers(len(knots), size=rng.poisson(false * len(knots))))
        extra.params[:, 0] = rng.uniform(0, 144, len(extra.face))
        joined = KnotFaces(*map(np.concatenate, zip(faces.take(kept), extra, strict=True)))
        return joined, np.append(knots[kept], [""] * len(extra.face))

    grid = [
        Weights(*values)
        for values in itertools.product((8, 12), (1, 2), (0.5, 1), (0.5, 1), (1.5, 3), (2, 4))
    ]
    counts = np.array([[_exact(*board, weights) for board in boards] for weights in grid])
    folds = np.arange(len(boards)) % 5
    held_out = sum(
        counts[counts[:, folds != k, 0].sum(axis=1).argmax(), folds == k, 0].sum() for k in range(5)
    )
    rows = [
        ["weights chosen on other boards (five folds)", f"{held_out / counts[0, :, 1].sum():.1%}"]
    ]
    for missing, false in ((0, 0), (0.1, 0), (0, 0.1), (0.1, 0.1)):
        right, total = np.sum(
            [_exact(*spoiled(*board, missing, false), Weights()) for board in boards], axis=0
        )
        rows.append(
            [
                f"shipped weights, {missing:.0%} of faces missing, {false:.0%} false",
                f"{right / total:.1%}",
            ]
        )
    judged = []
    for faces, knots in boards:
        numbers = match_faces(faces, INCHES)
        confidence = match_confidence(faces, numbers, INCHES)
        for own in (numbers == number for number in set(numbers)):
            judged.append((confidence[own][0], np.array_equal(own, knots == knots[own][0])))
    sureness, is_right = np.array(judged).T
    for low, high in ((0, 0.7), (0.7, 0.9), (0.9, 1)):
        band = (sureness > low) & (sureness <= high)
        rows.append(
            [f"the {band.sum()} with confidence {low} to {high}", f"{is_right[band].mean():.1%}"]
        )
    table(["Case", "Knots exactly right"], rows)


def _chord_ratio(knots: list[KnotFaces]) -> float:
    """As a grader does it: each knot's chords are joined on a drawing of the end section."""
    drawings, places = [], np.array([knot.params[:, 0].mean() for knot in knots])
    for knot in knots:
        ends = BOARD.place(knot.face[:, None], np.zeros(1), chords(knot, BOARD))[..., 1:]
        hull = cv2.convexHull((10 * ends.reshape(-1, 2)).astype(np.int32))
        drawings.append(cv2.fillConvexPoly(np.zeros((381, 1397), np.uint8), hull, 1))
    windows = ((places >= start) & (places <= start + WINDOW_MM) for start in places)
    return max(float(np.array(drawings)[window].any(axis=0).mean()) for window in windows)


def area_ratio(data: Path) -> None:
    from scipy.stats import spearmanr

    listed = read_face_table(data / "knot-faces.csv", INCHES)
    strengths = {
        row.text("board"): row.number("tensile_strength_ksi")
        for row in read_table(data / "board-strength.csv", ["board"])
    }
    figures = defaultdict(list)
    for rows, inches in listed.values():
        given = KnotFaces(inches.face, inches.params * (25.4, 25.4, 25.4, 25.4, 1))
        turned = flip_faces(given, find_flips(given, BOARD, None), BOARD, None)
        true = np.array([row.number("knot") for row in rows]).astype(np.intp)
        figures["Largest `minor_mm`"].append(2 * given.params[:, 3].max())
        for state, faces in (("as given", given), ("reoriented", turned)):
            bodies = fit_cones(faces.split(true), BOARD)
            matched = fit_cones(faces.split(match_faces(faces, BOARD)), BOARD)
            for name, value in {
                "Chords": _chord_ratio(faces.split(true)),
                "Knot area ratio": knot_area_ratios(bodies, BOARD, 3700)[1].max(),
                "The same with our matching": knot_area_ratios(matched, BOARD, 3700)[1].max(),
                "Margin ratio": margin_area_ratio(bodies, BOARD, 3700).highest,
                "Knot volume, cm³": sum(body.volume for body in bodies) / 1000,
            }.items():
                figures[f"{name}, {state}"].append(value)
    strength = [strengths[name] for name in listed]
    table(
        ["Figure", "Median", "Highest", "Spearman with strength"],
        (
            [name, float(np.median(values)), float(max(values)), spearmanr(values, strength)[0]]
            for name, values in figures.items()
        ),
    )


def orientation(data: Path) -> None:
    """From the true outlines of rendered boards, of which a tenth are dropped."""
    section, rng = Section(140, 38), np.random.default_rng(0)
    slips = {
        "none": (0, Flip()),
        "a wide face mirrored": (2, Flip(across=True)),
        "a narrow face mirrored": (1, Flip(across=True)),
        "a wide face end for end": (2, Flip(along=True)),
        "a narrow face end for end": (3, Flip(along=True)),
    }
    errors = defaultdict(list)

    def ratio(faces: KnotFaces) -> float:
        bodies = fit_cones(faces.split(match_faces(faces, section)), section)
        return float(knot_area_ratios(bodies, section, 1200)[1].max())

    for _ in range(20):
        board = random_board(rng)
        seen = [render_face(board, face, rng, (1, 1))[1].params for face in range(4)]
        numbers = np.repeat(range(4), list(map(len, seen)))
        faces = KnotFaces(numbers, np.concatenate(seen)).take(
            np.flatnonzero(rng.random(len(numbers)) > 0.1)
        )
        faces = flip_faces(faces, [Flip(across=face > 1) for face in range(4)], section, None)
        for name, (face, flip) in slips.items():
            flips = [flip if k == face else Flip() for k in range(4)]
            wrong = flip_faces(faces, flips, section, 1200)
            found = find_flips(wrong, section, 1200)
            change = ratio(flip_faces(wrong, found, section, 1200)) - ratio(faces)
            errors[name].append((found == flips, abs(change)))
    table(
        ["Slip", "Boards of 20 put exactly right", "Worst change in the ratio"],
        (
            [name, sum(row[0] for row in rows), max(row[1] for row in rows)]
            for name, rows in errors.items()
        ),
    )


def sizes(data: Path) -> None:
    errors, missed = [], 0
    for pixels, truth in load(data.parent / "cases/sized-knots"):
        knots = read_board([pixels], mm_per_px=(0.25, 0.25)).knots
        for x, y, a, b, _ in truth.params:
            apart = np.hypot(knots.scan_x - x, knots.scan_y - y)
            if apart.min() < a:
                errors.append(knots.width_across_mm[apart.argmin()] / (b / 2) - 1)
            else:
                missed += 1
    real = read_board([stacked(data)], (150, 38), 3000).knots
    print(f"{missed} painted knots are missed and {len(errors)} found")
    print(f"The worst width is off by {np.abs(errors).max():.1%}")
    print(f"On `board`, {real.fitted.sum()} of {len(real)} knots show a boundary")


def soundness(data: Path) -> None:
    frames, detector = load(data / "knots/val", 3), Detector("knots")
    flagged = sum(
        bool(read_board([pixels], (150, 38), 128, model=detector).stretches) for pixels, _ in frames
    )
    print(f"{flagged} of {len(frames)} frames have a stretch to look at")


def cones(data: Path) -> None:
    angles, ratios, counts = [], [], []
    for seed in range(100, 108):
        board = random_board(rng := np.random.default_rng(seed))
        found = read_board(
            [raw_scan(render_face(board, face, rng)[0], rng)[0] for face in range(4)],
            (140, 38),
            1200,
        )
        assert found.area_ratio
        nearest = [
            min(found.cones, key=lambda cone: abs(cone.origin[0] - true.origin[0]))
            for true in board.cones
        ]
        angles += [
            np.degrees(np.arccos(min(1, p.axis @ q.axis)))
            for p, q in zip(nearest, board.cones, strict=True)
        ]
        ratios.append(
            found.area_ratio.highest
            - knot_area_ratios(board.cones, Section(140, 38), 1200)[1].max()
        )
        counts.append((found.knot_count, len(board.cones)))
    table(
        [
            "Knots found / true",
            "Axis error, median °",
            "90th percentile",
            "Area ratio error, mean",
            "worst",
        ],
        [
            [
                "{} / {}".format(*np.sum(counts, axis=0)),
                *map(
                    float, (*np.quantile(angles, (0.5, 0.9)), np.mean(ratios), max(ratios, key=abs))
                ),
            ]
        ],
    )


if __name__ == "__main__":
    run_parts(__doc__, alignment, speed, matching, cones, area_ratio, orientation, sizes, soundness)
