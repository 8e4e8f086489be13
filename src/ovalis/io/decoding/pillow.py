"""The formats that Pillow opens, animations among them."""

import io
import re
from typing import Any, BinaryIO

import numpy as np

from ovalis.arrays import Array
from ovalis.io.decoding.pages import Pages, check_size
from ovalis.io.decoding.stills import OpaqueStill

_FORMATS = ("PNG", "BMP", "PPM", "GIF", "WEBP", "AVIF", "JPEG2000", "SUN")
_FOR_OPENCV = ("BMP", "PPM", "WEBP", "JPEG2000", "SUN")


class PillowPages:
    """The frames of a file. Each builds on the one before, so reading them in order is fastest."""

    def __init__(self, size: tuple[int, int], count: int) -> None:
        self._size, self.count = size, count
        self._image: Any = None

    def decode(self, file: BinaryIO, index: int) -> Array:
        """One frame, as a player shows it."""
        check_size(*self._size)
        image, self._image = self._image, None  # one that fails is not used again
        image = image or _open(io.BytesIO(file.read()))
        image.seek(index)
        check_size(*image.size)
        pixels = from_pillow(image)
        self._image = image
        return pixels


def open_with_pillow(file: BinaryIO) -> Pages:
    """Read the headers, or raise Pillow's own error."""
    from PIL.Image import DecompressionBombError, DecompressionBombWarning

    try:
        image = _open(file)
    except (DecompressionBombError, DecompressionBombWarning) as refusal:
        return OpaqueStill(_refused_size(refusal))
    count = getattr(image, "n_frames", 1)
    if count == 1 and image.format in _FOR_OPENCV and not image.has_transparency_data:
        return OpaqueStill(image.size)
    return PillowPages(image.size, count)


def from_pillow(image: Any) -> Array:
    """The upright pixels of a Pillow image, with their alpha if it has any."""
    from PIL import ImageOps

    image = ImageOps.exif_transpose(image)
    if image.mode == "F" or image.mode.startswith("I"):
        return np.asarray(image)
    if image.has_transparency_data:
        return np.asarray(image.convert("RGBA"))
    return np.asarray(image.convert("L" if image.mode in ("1", "L") else "RGB"))


def _open(file: BinaryIO) -> Any:
    from PIL import Image, UnidentifiedImageError

    try:
        return Image.open(file, formats=_FORMATS)
    except UnidentifiedImageError:
        from pi_heif import HeifImageFile  # an extra; used so, it registers nothing with Pillow

        file.seek(0)
        return HeifImageFile(file)


def _refused_size(refusal: Exception) -> tuple[int, int]:
    """Pillow's limit is lower than ours and is the host's to set. Its message has the area."""
    (pixels,) = re.findall(r"\((\d+) pixels\)", str(refusal))
    return int(pixels), 1
