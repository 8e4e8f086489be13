"""PNG, JPEG and the other formats of one picture: Pillow reads the header, OpenCV the pixels.

OpenCV is the faster of the two, and keeps 16 bits of colour.
"""

from dataclasses import dataclass
from typing import BinaryIO

import cv2
import numpy as np

from ovalis.arrays import Array
from ovalis.io.decoding.pages import ORIENTATION_TAG, PNG_START, check_size, upright

_PNG_CHUNKS_NEEDED = (b"IHDR", b"acTL", b"tRNS", b"eXIf")
_PNG_CHECKSUM_BYTES = 4


@dataclass(frozen=True)
class OpaqueStill:
    """One picture with no transparency."""

    size: tuple[int, int]
    count = 1

    def decode(self, file: BinaryIO, index: int) -> Array:
        """The pixels, which OpenCV turns as their EXIF says."""
        check_size(*self.size)
        data = np.frombuffer(file.read(), np.uint8)
        pixels = cv2.imdecode(data, cv2.IMREAD_ANYDEPTH | cv2.IMREAD_ANYCOLOR)
        if pixels is None:
            raise ValueError("the pixels are damaged")
        return cv2.cvtColor(pixels, cv2.COLOR_BGR2RGB, dst=pixels) if pixels.ndim == 3 else pixels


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
    """None for an animation or another format.

    Chunks of text are passed over, since Pillow refuses the long ones that editors leave.
    """
    from PIL.PngImagePlugin import PngStream

    if file.read(len(PNG_START)) != PNG_START:
        return None
    header = PngStream(file)
    while (chunk := header.read())[0] != b"IDAT":
        kind, start, length = chunk
        if kind in _PNG_CHUNKS_NEEDED:
            header.call(kind, start, length)
        file.seek(start + length + _PNG_CHECKSUM_BYTES)
    if header.im_n_frames:
        return None
    if header.im_mode in ("LA", "RGBA") or "transparency" in header.im_info:
        return TransparentPng(header.im_size, bytes(header.im_info.get("exif", b"")))
    return OpaqueStill(header.im_size)
