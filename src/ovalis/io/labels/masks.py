"""Mask images: one ellipse for each connected region of one value."""

from pathlib import Path

import cv2
import numpy as np

from ovalis.arrays import Array
from ovalis.errors import OvalisError
from ovalis.geometry.outline import from_pixels
from ovalis.io.folders import child, list_images, without_suffix
from ovalis.io.images import read_channels
from ovalis.io.labels.format import Format, Source
from ovalis.io.labels.labelled import Annotation
from ovalis.io.splits import split_named

_MOST_VALUES = 20_000
_CHANNEL_WEIGHTS = np.array([1 << 32, 1 << 16, 1], np.int64)
"""These turn an RGB colour into one number."""
_HALF_OF_8_BITS = 127
_SOFT_SHARE = 0.2
"""Of the pixels on edges. Anti-aliasing puts about half on a ramp, and touching objects none."""
_FAINTEST_SHARE = 0.1
"""In a soft mask, a blot under this share of the brightest is ringing from resampling."""


def recognise(source: Source) -> bool:
    """Whether this is a set's folder with `masks/` in it."""
    return source.path.is_dir() and child(source.path, "masks") is not None


def read(source: Source) -> list[Annotation]:
    """Read each mask, which has its image's stem, with or without `_mask` after it."""
    home = child(source.path, "masks")
    assert home
    by_stem = {without_suffix(name): name for name in source.image_names}
    images = []
    for mask in list_images(home):
        stem = without_suffix(mask)
        name = by_stem.get(stem) or by_stem.get(stem.removesuffix("_mask"), mask)
        images.append(_read_mask(home / mask, name))
    return images


def _pixel_values(channels: Array, lossy: bool) -> Array:
    """One number for each pixel, 0 for the background."""
    mask = np.atleast_3d(channels)
    if mask.shape[2] in (2, 4):
        mask, alpha = mask[..., :-1], mask[..., -1:]
        if alpha.min() < alpha.max():  # what is drawn is an object, even in black
            mask = np.where(alpha > alpha.max() / 2, np.maximum(mask, 1), 0)
    brightness = mask.max(axis=2)
    if lossy:  # only in or out can be told
        return np.asarray(brightness > _HALF_OF_8_BITS)
    if _has_soft_edges(brightness.astype(np.float32)):
        return _above_half_of_peak(brightness)
    return mask[..., 0] if mask.shape[2] == 1 else mask.astype(np.int64) @ _CHANNEL_WEIGHTS


def _has_soft_edges(values: Array) -> bool:
    """Whether edges pass through values that lie between their neighbours' and fill no area."""
    around, block = np.ones((3, 3), np.uint8), np.ones((2, 2), np.uint8)
    lowest, highest = cv2.erode(values, around), cv2.dilate(values, around)
    is_even_block = cv2.erode(values, block) == cv2.dilate(values, block)
    fills_area = cv2.dilate(is_even_block.astype(np.uint8), block, anchor=(0, 0))
    ramp = np.count_nonzero((lowest < values) & (values < highest) & (fills_area == 0))
    return bool(ramp > _SOFT_SHARE * np.count_nonzero((lowest < highest) & (values != 0)))


def _above_half_of_peak(values: Array) -> Array:
    """Each blot is cut at half of its own peak, since classes may have different values."""
    count, numbered = cv2.connectedComponents((values > 0).astype(np.uint8))
    blots = np.asarray(numbered, np.int32)
    peaks = np.zeros(count)
    np.maximum.at(peaks, blots[blots > 0], values[blots > 0])
    peaks[peaks < _FAINTEST_SHARE * peaks.max()] = np.inf
    return np.asarray(values > peaks[blots] / 2)


def _read_mask(path: Path, name: str) -> Annotation:
    from scipy import ndimage

    mask = read_channels(path)
    values = _pixel_values(mask, lossy=path.suffix.lower() in (".jpg", ".jpeg"))
    kinds = np.unique(np.append(values[values != 0], 0))
    if len(kinds) > _MOST_VALUES:
        raise OvalisError(f"{path} has over {_MOST_VALUES:,} different values: it is not a mask")
    numbered = np.searchsorted(kinds, values)
    image = Annotation(name, str(path), (mask.shape[1], mask.shape[0]))
    for kind, window in enumerate(ndimage.find_objects(numbered), 1):
        parts, _ = ndimage.label(numbered[window] == kind, np.ones((3, 3)))
        for y, x in ndimage.value_indices(parts, ignore_value=0).values():
            image.add(from_pixels(x + window[1].start, y + window[0].start), "", str(path))
    image.split = split_named(name.partition("/")[0])
    return image


FORMAT = Format("masks", recognise, read, file_per_image=True)
