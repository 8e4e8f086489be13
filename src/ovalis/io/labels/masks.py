"""Mask images: one ellipse for each connected region of one value."""

from pathlib import Path

import numpy as np

from ovalis.errors import OvalisError
from ovalis.geometry.outline import from_pixels
from ovalis.io.images import read_image
from ovalis.io.labels.regions import Annotation

_MOST_VALUES = 20_000


def read(path: Path, name: str) -> Annotation:
    from scipy import ndimage

    mask = read_image(path)
    values = (
        mask if mask.ndim == 2 else mask.astype(np.int32) @ np.array([1 << 16, 1 << 8, 1], np.int32)
    )
    if path.suffix.lower() in (".jpg", ".jpeg"):  # lossy, so only in or out can be told
        values = np.atleast_3d(mask).max(axis=2) > 127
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
