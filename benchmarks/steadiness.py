"""How many inner outlines jump when a photograph moves by whole pixels and gains a little noise."""

from pathlib import Path

import numpy as np

import ovalis
from benchmarks.common import load, run_parts, table
from ovalis.arrays import Bools, Pixels

SHIFTS = ((3, 2), (5, 7), (1, 4))  # px cut from the left and from the top
JUMP = 0.5  # px of radius


def jumps(detector: ovalis.Detector, pixels: Pixels, rng: np.random.Generator) -> Bools:
    """For each shift and each inner outline clear of the border, whether it vanished or jumped."""
    before = detector(pixels, rims="inner")
    before = before[~before.cut & (before.to_boxes()[:, :2] > np.max(SHIFTS)).all(axis=1)]
    jumped = []
    for x, y in SHIFTS:
        moved = pixels[y:, x:] + rng.normal(0, 1, pixels[y:, x:].shape)
        after = detector(moved.round().clip(0, 255).astype(np.uint8), rims="inner")
        gaps = np.hypot(before.cx[:, None] - x - after.cx, before.cy[:, None] - y - after.cy)
        changes = np.abs(before.diameter[:, None] - after.diameter) / 2
        jumped.append(~((gaps < before.b[:, None]) & (changes <= JUMP)).any(axis=1))
    return np.concatenate(jumped)


def holes(data: Path) -> None:
    rng, detector = np.random.default_rng(0), ovalis.load()
    each = [jumps(detector, pixels, rng) for pixels, _ in load(data / "holes")]
    shares = np.concatenate(each).mean(), np.mean([own.mean() for own in each if len(own)])
    table(["Of all outlines", "Mean over the images"], [[f"{share:.1%}" for share in shares]])


if __name__ == "__main__":
    run_parts(__doc__, holes)
