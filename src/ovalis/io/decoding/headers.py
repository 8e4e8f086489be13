"""The segments of a JPEG and the chunks of a PNG.

Pillow's readers of these cost a fifth of decoding a small frame, and refuse some sound files.
"""

import re
import struct
from collections.abc import Iterator
from typing import BinaryIO

from ovalis.io.decoding.pages import JPEG_START, PNG_START

JPEG_END = 0xD9
_JPEG_MARKER = re.compile(rb"\xff[\xc0-\xcf\xd9-\xfe]")  # all but padding and restart markers
_JPEG_FRAME_MARKERS = set(range(0xC0, 0xD0)) - {0xC4, 0xC8, 0xCC}  # those three are tables
_JPEG_SCAN = 0xDA
_JPEG_TAG_MARKERS = (0xE1, 0xE2)  # EXIF, and the ICC profile
_JPEG_HEAD_BYTES = 4096  # holds all the segments before the pixels, unless there are tags
_PNG_TAG_CHUNKS = (b"iCCP", b"sRGB", b"gAMA", b"eXIf")
_PNG_CHECKSUM_BYTES = 4


def jpeg_segments(data: bytes) -> Iterator[tuple[int, int]]:
    """Each marker, and where its content begins. A thumbnail inside a segment is stepped over."""
    place = len(JPEG_START)
    while marker := _JPEG_MARKER.search(data, place):
        yield marker[0][1], marker.end() + 2
        place = marker.end() + int.from_bytes(data[marker.end() : marker.end() + 2])


def jpeg_shape(data: bytes) -> tuple[int, int, int]:
    """The height, width and number of channels, before any turning."""
    start = next(start for marker, start in jpeg_segments(data) if marker in _JPEG_FRAME_MARKERS)
    height, width, channels = struct.unpack_from(">xHHB", data, start)
    return height, width, channels


def png_chunks(file: BinaryIO) -> Iterator[tuple[bytes, int]]:
    """The kind and length of each chunk before the pixels, with the file at its content."""
    end = len(PNG_START)
    while True:
        file.seek(end)
        length, kind = struct.unpack(">I4s", file.read(8))
        if kind == b"IDAT":
            return
        if not kind.isalpha():
            raise ValueError("the chunks are damaged")
        end = file.tell() + length + _PNG_CHECKSUM_BYTES
        yield kind, length


def is_untagged(file: BinaryIO) -> bool:
    """Whether this is a JPEG or PNG that says nothing of its colours."""
    head = file.read(_JPEG_HEAD_BYTES)
    if head.startswith(PNG_START):
        return not any(kind in _PNG_TAG_CHUNKS for kind, _ in png_chunks(file))
    telling = (*_JPEG_TAG_MARKERS, _JPEG_SCAN)
    markers = (marker for marker, _ in jpeg_segments(head) if marker in telling)
    return head.startswith(JPEG_START) and next(markers, None) == _JPEG_SCAN
