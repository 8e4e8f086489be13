"""Mask images: one ellipse for each connected region of one value."""

from pathlib import Path

import numpy as np

from ovalis.arrays import Array, Pixels
from ovalis.errors import OvalisError
from ovalis.geometry.outline import from_pixels
from ovalis.io.folders import child, list_images, without_suffix
from ovalis.io.images import read_image
from ovalis.io.labels.format import Format, Source
from ovalis.io.labels.labelled import Annotation

_MOST_VALUES = 20_000
_CHANNEL_WEIGHTS = np.array([1 << 16, 1 << 8, 1], np.int32)
"""These turn an RGB colour into one number."""
_HALF_OF_8_BITS = 127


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


def _pixel_values(mask: Pixels, lossy: bool) -> Array:
    """One number for each pixel, 0 for the background."""
    if lossy:  # only in or out can be told
        return np.asarray(np.atleast_3d(mask).max(axis=2) > _HALF_OF_8_BITS)
    return mask if mask.ndim == 2 else mask.astype(np.int32) @ _CHANNEL_WEIGHTS


def _read_mask(path: Path, name: str) -> Annotation:
    from scipy import ndimage

    mask = read_image(path)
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
    return image


FORMAT = Format("masks", recognise, read, file_per_image=True)
