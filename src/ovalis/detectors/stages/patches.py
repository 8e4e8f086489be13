"""A small picture of each outline and its surroundings, and the network that reads it."""

import math
from pathlib import Path
from typing import Annotated, Any, NamedTuple

import numpy as np

from ovalis.arrays import Array, Floats, Pixels
from ovalis.detectors.picture import Picture
from ovalis.detectors.runtime import Network
from ovalis.errors import OvalisError
from ovalis.fitting.frames import to_frames
from ovalis.fitting.numerics import XX, XY, YY
from ovalis.jit import Indices, Matrix32, Vector, kernel, loop
from ovalis.parallel import over_rows
from ovalis.pixels import MID_GREY

PATCH_NETWORK_FILE = "patches.onnx"
PATCH = 32
"""A patch's side in pixels."""
_AREA = PATCH * PATCH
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
_LEAST_ROWS_A_THREAD = 40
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
_ACROSS, _DOWN = np.array(SAMPLE_PLACES.T, np.float32, order="C")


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
    patches, contrast = np.empty((len(params), _AREA * 4), np.uint8), np.empty(len(params))
    steps = np.sqrt(params[:, 2] * params[:, 3]) / _PATCH_RADIUS
    halvings = np.ceil(np.log2(steps / _LONGEST_STEP)).clip(0).astype(int)
    # A frame's matrix is symmetric, so nothing is turned.
    from_corner = to_frames(params) + np.array([0.5, 0.5, 0, 0, 0])
    frames = (from_corner * 0.5 ** halvings[:, None]).astype(np.float32)
    levels = {
        count: np.ascontiguousarray(picture.halved(count)) for count in set(halvings.tolist())
    }

    def cut(span: slice) -> None:
        places, values = np.empty((3, _AREA), np.int32), np.empty(_AREA * 4, np.int32)
        for count, level in levels.items():
            rows, (height, width) = (
                span.start + np.flatnonzero(halvings[span] == count),
                level.shape[:2],
            )
            _cut(level.ravel(), height, width, frames, rows, places, values, patches, contrast)

    over_rows(cut, len(params), picture.threads, _LEAST_ROWS_A_THREAD)
    return patches.reshape(-1, PATCH, PATCH, 4), contrast


@loop
def _cut(
    level: Annotated[Pixels, np.uint8, 1],
    height: int,
    width: int,
    frames: Matrix32,
    rows: Indices,
    places: Annotated[Array, np.int32, 2],
    values: Annotated[Array, np.int32, 1],
    patches: Annotated[Pixels, np.uint8, 2],
    contrast: Vector,
) -> None:
    """`places` and `values` are scratch space. Places are in 64ths of a pixel."""
    channels = len(level) // (height * width)
    beside, below = np.uint64(channels), np.uint64(width * channels)
    next_channel = np.uint64(channels // 3)
    for row in rows:
        cx, cy = frames[row, 0] - np.float32(0.5), frames[row, 1] - np.float32(0.5)
        xx, xy, yy = frames[row, XX], frames[row, XY], frames[row, YY]
        for k in range(_AREA):
            u, v = _ACROSS[k], _DOWN[k]
            x, y = cx + xx * u + xy * v, cy + xy * u + yy * v
            places[0, k], places[1, k] = x * np.float32(64), y * np.float32(64)
            places[2, k] = (x >= 0) & (x < width - 1) & (y >= 0) & (y < height - 1)
        for k in range(_AREA):
            values[4 * k] = values[4 * k + 1] = values[4 * k + 2] = values[4 * k + 3] = -1
            if places[2, k]:
                right, down = places[0, k] & 63, places[1, k] & 63
                at = np.uint64(((places[1, k] >> 6) * width + (places[0, k] >> 6)) * channels)
                values[4 * k] = _between(level, at, beside, below, right, down)
                at += next_channel
                values[4 * k + 1] = _between(level, at, beside, below, right, down)
                at += next_channel
                values[4 * k + 2] = _between(level, at, beside, below, right, down)
        total = squares = count = np.float32(0)
        for k in range(_AREA * 4):
            value = np.float32(values[k]) * np.float32(1 / 4096) - np.float32(MID_GREY)
            seen = np.float32(values[k] >= 0)
            total += seen * value
            squares += seen * value * value
            count += seen
        mean = total / (count + 1e-9)
        contrast[row] = math.sqrt(abs(squares / (count + 1e-9) - mean * mean))
        gain = _SPREAD / (contrast[row] + _NOISE_FLOOR)
        slope, offset = (
            np.float32(gain / 4096),
            np.float32(MID_GREY + 0.5 - gain * (mean + MID_GREY)),
        )
        for k in range(_AREA * 4):
            shown = np.int32(offset + slope * np.float32(values[k]))
            clipped = 0 if shown < 0 else 255 if shown > 255 else shown
            patches[row, k] = clipped if values[k] >= 0 else MID_GREY


@kernel
def _between(level: Pixels, at: Any, beside: Any, below: Any, right: int, down: int) -> Any:
    """4,096 times the value that lies so many 64ths of a pixel from the one at `at`."""
    upper = (64 - right) * level[at] + right * level[at + beside]
    lower = (64 - right) * level[at + below] + right * level[at + below + beside]
    return (64 - down) * upper + down * lower
