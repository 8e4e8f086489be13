"""Exact renders that share no code with the product, and small sets made of them."""

import csv

import cv2
import numpy as np

FINE = 8


def discs(shapes, size=(160, 200), ground=200.0, fill=40.0, blur=0.8, noise=0.0, seed=0):
    """Float pixels. Each shape is cx, cy, a, b, theta, or cx, cy, r; `fill` may be a list."""
    image = np.full(size, ground, np.float64)
    for shape, level in zip(shapes, np.broadcast_to(fill, len(shapes)), strict=True):
        cx, cy, a, b, theta = shape if len(shape) == 5 else (*shape, shape[2], 0)
        reach = max(a, b) + 4 * blur + 2
        left, top = max(0, int(cx - reach)), max(0, int(cy - reach))
        patch = image[top : int(cy + reach) + 1, left : int(cx + reach) + 1]
        fine = FINE if a < 100 else 2
        y, x = (np.mgrid[: patch.shape[0] * fine, : patch.shape[1] * fine] + 0.5) / fine - 0.5
        x, y = x + left - cx, y + top - cy
        u, v = x * np.cos(theta) + y * np.sin(theta), y * np.cos(theta) - x * np.sin(theta)
        inside = ((u / a) ** 2 + (v / b) ** 2 <= 1).astype(np.float32)
        cover = cv2.resize(
            cv2.GaussianBlur(inside, (0, 0), blur * fine),
            patch.shape[::-1],
            interpolation=cv2.INTER_AREA,
        )
        patch += cover * (level - patch)
    return image + np.random.default_rng(seed).normal(0, noise, size)


def plate(shapes, **options):
    """The same in 8 bits, with a little noise."""
    return discs(shapes, **{"noise": 1.5} | options).round().clip(0, 255).astype(np.uint8)


def grid(columns, rows, pitch, radius, seed=0):
    y, x = np.mgrid[:rows, :columns].reshape(2, -1) * pitch + pitch / 2
    centres = np.column_stack([x, y]) + np.random.default_rng(seed).uniform(0, 1, (len(x), 2))
    return np.column_stack([centres, np.broadcast_to(radius, len(x))])


THREE_HOLES = [(40.3, 50.6, 12), (100.2, 80.9, 20), (160.7, 120.1, 12)]


def make_set(folder, count=4):
    """Dark holes and bright pins, labelled in the native format."""
    (folder / "images").mkdir(parents=True)
    rows = [["image", "cx", "cy", "a", "b", "theta", "label"]]
    for number in range(count):
        rng = np.random.default_rng(number)
        circles, dark = grid(4, 4, 44, rng.uniform(8, 15, 16), number), rng.random(16) < 0.5
        image = plate(
            circles, size=(176, 176), ground=130, fill=np.where(dark, 25, 240), seed=number
        )
        cv2.imwrite(str(folder / "images" / f"{number}.png"), image)
        rows += [
            [f"{number}.png", x, y, r, r, 0, "hole" if d else "pin"]
            for (x, y, r), d in zip(circles, dark, strict=True)
        ]
    with (folder / "labels.csv").open("w", newline="") as file:
        csv.writer(file).writerows(rows)
    return folder


def random_ellipses(rng, count, spread=30.0):
    axes = np.sort(np.exp(rng.uniform(np.log(2), np.log(40), (count, 2))), axis=1)[:, ::-1]
    return np.column_stack(
        [rng.uniform(0, spread, (count, 2)), axes, rng.uniform(-1.57, 1.57, count)]
    )


def read_rows(path):
    with path.open(encoding="utf-8", newline="") as file:
        return list(csv.DictReader(file))
