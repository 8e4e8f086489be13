"""PNG, JPEG and the other formats of one picture, whose pixels OpenCV decodes.

It is faster than Pillow, and keeps 16 bits of colour.
"""

import os
import struct
from dataclasses import dataclass
from typing import BinaryIO

import cv2
import numpy as np

from ovalis.arrays import Array
from ovalis.io.decoding.headers import jpeg_shape, png_chunks
from ovalis.io.decoding.pages import ORIENTATION_TAG, PNG_START, check_size, upright

_PNG_COLOUR_BIT, _PNG_ALPHA_BIT = 2, 4  # of the header's colour type
_AS_STORED = cv2.IMREAD_ANYDEPTH | cv2.IMREAD_ANYCOLOR


@dataclass(frozen=True)
class OpaqueStill:
    """One picture with no transparency."""

    size: tuple[int, int]
    is_plain_rgb: bool = False
    """Whether it is known to be colour in 8 bits."""
    count = 1

    def decode(self, file: BinaryIO, index: int) -> Array:
        """The upright pixels."""
        check_size(*self.size)
        return _by_opencv(_all_of(file), self.is_plain_rgb)


class Jpeg:
    """Always one page, so it is counted without parsing. A phone's further pictures are previews."""

    count = 1

    def decode(self, file: BinaryIO, index: int) -> Array:
        """The upright pixels."""
        data = _all_of(file)
        height, width, channels = jpeg_shape(data)
        check_size(width, height)
        return _by_opencv(data, is_plain_rgb=channels == 3)


@dataclass(frozen=True)
class TransparentPng:
    """A PNG with an alpha channel or a transparent colour."""

    size: tuple[int, int]
    exif: bytes
    count = 1

    def decode(self, file: BinaryIO, index: int) -> Array:
        """The pixels with their alpha, which OpenCV leaves out for a transparent grey."""
        from imagecodecs import png_decode
        from PIL.Image import Exif

        check_size(*self.size)
        tags = Exif()
        tags.load(self.exif)
        return upright(png_decode(file.read()), tags.get(ORIENTATION_TAG))


def open_png(file: BinaryIO) -> OpaqueStill | TransparentPng | None:
    """None for an animation or another format."""
    if file.read(len(PNG_START)) != PNG_START:
        return None
    needed = (b"IHDR", b"acTL", b"tRNS", b"eXIf")
    chunks: dict[bytes, bytes] = {}
    for kind, length in png_chunks(file):
        if kind in needed:
            chunks.setdefault(kind, file.read(length))
    if b"acTL" in chunks:
        return None
    width, height, bits, colour_type = struct.unpack_from(">IIBB", chunks[b"IHDR"])
    if colour_type & _PNG_ALPHA_BIT or b"tRNS" in chunks:
        return TransparentPng((width, height), chunks.get(b"eXIf", b""))
    return OpaqueStill((width, height), bool(colour_type & _PNG_COLOUR_BIT) and bits <= 8)


def _all_of(file: BinaryIO) -> bytes:
    """Told the size, Python reads in one piece and does not copy it to join the header on."""
    size = file.seek(0, os.SEEK_END)
    file.seek(0)
    return file.read(size)


def _by_opencv(data: bytes, is_plain_rgb: bool) -> Array:
    """OpenCV turns the pixels as their EXIF says. Asked for RGB, it spares a pass over them."""
    mode = cv2.IMREAD_COLOR_RGB if is_plain_rgb else _AS_STORED
    pixels = cv2.imdecode(np.frombuffer(data, np.uint8), mode)
    if pixels is None:
        raise ValueError("the pixels are damaged")
    if pixels.ndim == 3 and not is_plain_rgb:
        cv2.cvtColor(pixels, cv2.COLOR_BGR2RGB, dst=pixels)
    return pixels
