"""What a decoder provides."""

from typing import BinaryIO, Protocol

import numpy as np

from ovalis.arrays import Array
from ovalis.limits import MAX_PIXELS

ORIENTATION_TAG = 274
"""In TIFF and in EXIF."""
JPEG_START = b"\xff\xd8"
PNG_START = b"\x89PNG\r\n\x1a\n"
TIFF_BYTE_ORDERS = (b"II", b"MM")
TOO_LARGE = f"is larger than the limit of {MAX_PIXELS // 10**6} megapixels"


class UnfitImageError(Exception):
    """A page that is not decoded for a known reason, which is worded to follow the file's name."""


class Pages(Protocol):
    """The pictures of one file, as its headers list them. It keeps no file open."""

    @property
    def count(self) -> int:
        """The number of pages, damaged ones included."""

    def decode(self, file: BinaryIO, index: int) -> Array:
        """One upright page, counted from 0: grey or RGB, with or without alpha after it."""


def check_size(width: int, height: int) -> None:
    """Refuse a page above the pixel limit. Called before its pixels are decoded."""
    if width * height > MAX_PIXELS:
        raise UnfitImageError(TOO_LARGE)


def upright(pixels: Array, orientation: object) -> Array:
    """Undo the turn or mirroring that an orientation tag, from 1 to 8, records."""
    if orientation in (5, 6, 7, 8):
        pixels = np.swapaxes(pixels, 0, 1)
    if orientation in (2, 3, 6, 7):
        pixels = pixels[:, ::-1]
    return pixels[::-1] if orientation in (3, 4, 7, 8) else pixels
