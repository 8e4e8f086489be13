"""A small picture of each outline and its surroundings, and the network that reads it."""

import math
from pathlib import Path
from typing import NamedTuple

import numpy as np

from ovalis.arrays import Array, Floats, Pixels
from ovalis.detectors.picture import Picture
from ovalis.detectors.runtime import Network
from ovalis.errors import OvalisError
from ovalis.jit import kernel
from ovalis.pixels import MID_GREY

PATCH_NETWORK_FILE = "patches.onnx"
PATCH = 32
"""A patch's side in pixels."""
LOOK_LENGTH = 16
SAME_KIND_LOGIT = 3.0
"""Two looks are of one kind with the logit of this less their squared distance."""

_PATCH_RADIUS = 9.0  # px, of the outline in its patch
_SHARP_RADIUS = 10.5  # px; beyond it the surroundings are squeezed ever more ...
_SQUEEZE = 0.55  # ... by this over a pixel, so that the patch shows 3 radii, and 10 in its corners
_LONGEST_STEP = 1.6  # px between samples; a larger outline is read from a halved picture
_SPREAD = 52  # grey levels, to which a patch's standard deviation is brought
_NOISE_FLOOR = 4  # grey levels; a flatter patch is not amplified in full
_PATCHES_AT_ONCE = 512
_TURNS = np.arange(8) * np.pi / 4
_INSIDE, _OUTSIDE = (
    np.round(share * _PATCH_RADIUS * np.array([np.sin(_TURNS), np.cos(_TURNS)]) + PATCH / 2).astype(
        int
    )
    for share in (0.6, 1.35)
)


def _sample_places() -> Floats:
    """(`PATCH`², 2): where each pixel of a patch looks, if the outline is the unit circle."""
    places = np.mgrid[:PATCH, :PATCH][::-1].reshape(2, -1).T - (PATCH - 1) / 2
    distance = np.hypot(*places.T)[:, None]
    reach = distance + _SQUEEZE * (distance - _SHARP_RADIUS).clip(0) ** 2
    return np.ascontiguousarray(places / distance * reach / _PATCH_RADIUS)


SAMPLE_PLACES = _sample_places()


class Appearance(NamedTuple):
    """What the patch network makes of N outlines."""

    logit: Floats
    """That the outline is a real object's."""
    look: Array
    """(N, `LOOK_LENGTH`): things of one kind lie close together."""
    contrast: Floats
    """The patch's standard deviation in grey levels."""
    greyness: Floats
    """The share of the step from outside to inside that is in brightness and not in colour."""


class PatchReader:
    """The patch network of a model."""

    def __init__(self, folder: Path, threads: int) -> None:
        self._network = Network(folder / PATCH_NETWORK_FILE, threads)
        if [shape[-1:] for shape in self._network.output_shapes] != [[1 + LOOK_LENGTH]]:
            raise OvalisError(f"{folder / PATCH_NETWORK_FILE} is damaged: it does not read patches")

    def __call__(self, picture: Picture, params: Floats) -> Appearance:
        starts = range(0, len(params), _PATCHES_AT_ONCE)
        parts = [self.read(*cut_patches(picture, params[k : k + _PATCHES_AT_ONCE])) for k in starts]
        return Appearance(*map(np.concatenate, zip(*parts, strict=True)))

    def read(self, patches: Pixels, contrast: Floats) -> Appearance:
        """For what `cut_patches` gives. The patches go in as one tall image, which is the fastest."""
        outputs = self._network(patches.reshape(1, -1, PATCH, 4))[0].reshape(len(patches), -1)
        inside, outside = (patches[:, y, x, :3].mean(axis=1) for y, x in (_INSIDE, _OUTSIDE))
        step = inside - outside
        greyness = step.mean(axis=1) ** 2 / ((step**2).mean(axis=1) + 1)
        return Appearance(outputs[:, 0].astype(np.float64), outputs[:, 1:], contrast, greyness)


def cut_patches(picture: Picture, params: Floats) -> tuple[Pixels, Floats]:
    """(N, `PATCH`, `PATCH`, 4) uint8 RGBA at one contrast, and each one's contrast before that.

    Each is stretched so that its outline is the same circle. Beyond the border lies mid-grey.
    """
    patches, contrast = np.empty((len(params), PATCH, PATCH, 4), np.uint8), np.empty(len(params))
    steps = np.sqrt(params[:, 2] * params[:, 3]) / _PATCH_RADIUS
    halvings = np.ceil(np.log2(steps / _LONGEST_STEP)).clip(0).astype(int)
    table = np.ascontiguousarray(params)
    for count in np.unique(halvings).tolist():
        level = picture.halved(count)
        rows = np.flatnonzero(halvings == count)
        _cut(level.reshape(*level.shape[:2], -1), 0.5**count, table, rows, patches, contrast)
    return patches, contrast


@kernel
def _cut(
    level: Pixels, zoom: float, params: Floats, rows: Array, patches: Pixels, contrast: Floats
) -> None:
    height, width, channels = level.shape
    flat, line = level.ravel(), width * channels
    values = np.empty((PATCH * PATCH, 3), np.float32)
    seen = np.empty(PATCH * PATCH, np.bool_)
    for row in rows:
        # The symmetric matrix that maps the unit circle to the ellipse, so nothing is turned.
        a, b = params[row, 2] * zoom, params[row, 3] * zoom
        cos, sin = math.cos(params[row, 4]), math.sin(params[row, 4])
        xx, xy, yy = (
            a * cos * cos + b * sin * sin,
            (a - b) * cos * sin,
            a * sin * sin + b * cos * cos,
        )
        cx, cy = (params[row, 0] + 0.5) * zoom - 0.5, (params[row, 1] + 0.5) * zoom - 0.5
        total, squares, count = 0.0, 0.0, 1e-9
        for k in range(PATCH * PATCH):
            u, v = SAMPLE_PLACES[k, 0], SAMPLE_PLACES[k, 1]
            x, y = cx + xx * u + xy * v, cy + xy * u + yy * v
            seen[k] = 0 <= x < width - 1 and 0 <= y < height - 1
            if seen[k]:
                right, down = np.float32(x - int(x)), np.float32(y - int(y))
                corner = int(y) * line + int(x) * channels
                for channel in range(3):
                    at = np.uint64(corner + (channel if channels == 3 else 0))
                    beside, below = np.uint64(channels), np.uint64(line)
                    upper, lower = np.float32(flat[at]), np.float32(flat[at + below])
                    upper += right * (np.float32(flat[at + beside]) - upper)
                    lower += right * (np.float32(flat[at + below + beside]) - lower)
                    values[k, channel] = upper + down * (lower - upper)
                    total += values[k, channel]
                    squares += values[k, channel] * values[k, channel]
                count += 3
        mean = total / count
        contrast[row] = math.sqrt(max(squares / count - mean * mean, 0.0))
        gain = _SPREAD / (contrast[row] + _NOISE_FLOOR)
        patch = patches[row].reshape(PATCH * PATCH, 4)
        for k in range(PATCH * PATCH):
            for channel in range(3):
                value = MID_GREY + gain * (values[k, channel] - mean) if seen[k] else MID_GREY
                patch[k, channel] = int(min(max(value + 0.5, 0.0), 255.0))
            patch[k, 3] = MID_GREY
