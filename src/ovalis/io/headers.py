"""An image's size and number of pages, read from its header without decoding any pixels.

PNG, JPEG and TIFF are read here and the other formats by Pillow. Pillow refuses sound files of
these three (long PNG metadata, 64-bit TIFF), and importing it would add to every start.
"""

import os
import re
import struct
from typing import BinaryIO, NamedTuple

_PNG = b"\x89PNG\r\n\x1a\n"
_JPEG = b"\xff\xd8\xff"
_JPEG_MARKER = re.compile(rb"\xff[\xc0-\xcf\xd8-\xfe]")
"""The start of a segment. Padding, stray bytes and restart marks are passed over, as in libjpeg."""
_JPEG_FRAME_MARKERS = set(range(0xC0, 0xD0)) - {0xC4, 0xC8, 0xCC}
_TIFF = (b"II*\0", b"MM\0*")
_BIG_TIFF = (b"II+\0", b"MM\0+")
TIFF_MARKS = _TIFF + _BIG_TIFF
"""The first four bytes of a TIFF file."""
_WIDTH_TAG = 256
_HEIGHT_TAG = 257
_TIFF_INTEGERS = {1: "B", 3: "H", 4: "I", 8: "h", 9: "i", 16: "Q"}
"""The `struct` code of each TIFF type that a size may have."""
_MOST_TIFF_TAGS = 65_535
_PILLOW_FORMATS = ("BMP", "WEBP", "PPM", "GIF", "AVIF", "JPEG2000", "SUN")
_TEXT_HEADER_BYTES = 4096
_TEXT_HEADERS = (
    rb"#\?R.*?\n-Y\s*(?P<height>\d+)\s*\+X\s*(?P<width>\d+)",  # Radiance HDR
    rb"P[Ff]\s+(?P<width>\d+)\s+(?P<height>\d+)",  # PFM
    rb"P7\s.*?WIDTH\s+(?P<width>\d+).*?HEIGHT\s+(?P<height>\d+)",  # PAM
)
"""Formats that OpenCV decodes and Pillow does not open."""


class Header(NamedTuple):
    """The number of pixels in one page, and the number of pages in its file."""

    pixels: int
    pages: int = 1


def read_header(file: BinaryIO, page: int = 1) -> Header | None:
    """Read the header of a page, counted from 1. None if it is damaged or of no known format."""
    start = file.read(16)
    file.seek(0)
    try:
        if start.startswith(_PNG):
            return _png_header(file)
        if start.startswith(TIFF_MARKS):
            return _tiff_header(file, start, page)
        if start.startswith(_JPEG):
            return _jpeg_header(file)
        return _text_header(file) or _pillow_header(file)
    except Exception:  # each of Pillow's plugins reports damage with its own exceptions
        return None


def _png_header(file: BinaryIO) -> Header | None:
    file.seek(len(_PNG))
    _, chunk, width, height = struct.unpack(">I4sII", file.read(16))
    return Header(width * height) if chunk == b"IHDR" else None


def _jpeg_header(file: BinaryIO) -> Header | None:
    """Skip from segment to segment, past any thumbnail inside them, to the frame's header."""
    data = file.read()
    position = 2  # after the mark that starts the image
    while marker := _JPEG_MARKER.search(data, position):
        if data[marker.end() - 1] in _JPEG_FRAME_MARKERS:
            _, _, height, width = struct.unpack_from(">HBHH", data, marker.end())
            return Header(width * height)
        (length,) = struct.unpack_from(">H", data, marker.end())
        position = marker.end() + length
    return None


class _TiffLayout(NamedTuple):
    """A TIFF is a chain of pages, each a count of tags, the tags, and a link to the next page."""

    byte_order: str
    tag_count: struct.Struct
    tag: struct.Struct
    """Its number, its type, how many values it has, and the bytes of the value."""
    link: struct.Struct

    @staticmethod
    def of(start: bytes) -> "_TiffLayout":
        order = "<" if start.startswith(b"II") else ">"
        codes = ("Q", "HHQ8s", "Q") if start.startswith(_BIG_TIFF) else ("H", "HHI4s", "I")
        return _TiffLayout(order, *(struct.Struct(order + code) for code in codes))


def _tiff_header(file: BinaryIO, start: bytes, page: int) -> Header:
    layout = _TiffLayout.of(start)
    offsets = _tiff_page_offsets(file, layout)
    count = _number_at(file, offsets[page - 1], layout.tag_count)
    tags = file.read(min(count, _MOST_TIFF_TAGS) * layout.tag.size)
    sides: dict[int, int] = {}
    for number, kind, _, value in layout.tag.iter_unpack(tags):
        if number in (_WIDTH_TAG, _HEIGHT_TAG):
            (side,) = struct.unpack_from(layout.byte_order + _TIFF_INTEGERS[kind], value)
            sides.setdefault(number, side)  # the decoder, too, takes the first of repeated tags
    return Header(sides[_WIDTH_TAG] * sides[_HEIGHT_TAG], len(offsets))


def _tiff_page_offsets(file: BinaryIO, layout: _TiffLayout) -> list[int]:
    """Where each page begins. The chain ends where it leaves the file or meets itself."""
    file.seek(0, os.SEEK_END)
    end = file.tell()
    offsets: dict[int, None] = {}
    link_at = layout.link.size  # the first link stands after as many bytes as it is long
    while link_at + layout.link.size <= end:
        offset = _number_at(file, link_at, layout.link)
        if not 0 < offset <= end - layout.tag_count.size or offset in offsets:
            break
        offsets[offset] = None
        count = _number_at(file, offset, layout.tag_count)
        link_at = offset + layout.tag_count.size + count * layout.tag.size
    return list(offsets)


def _number_at(file: BinaryIO, offset: int, number: struct.Struct) -> int:
    file.seek(offset)
    return int(number.unpack(file.read(number.size))[0])


def _text_header(file: BinaryIO) -> Header | None:
    text = file.read(_TEXT_HEADER_BYTES)
    for pattern in _TEXT_HEADERS:
        if size := re.match(pattern, text, re.DOTALL):
            return Header(int(size["width"]) * int(size["height"]))
    return None


def _pillow_header(file: BinaryIO) -> Header | None:
    from PIL import Image

    try:
        image = Image.open(file, formats=_PILLOW_FORMATS)
    except Image.DecompressionBombError as refusal:
        # Pillow's limit is lower than ours and is the host's to set. Its message has the size.
        size = re.search(r"\((\d+) pixels\)", str(refusal))
        return Header(int(size[1])) if size else None
    return Header(image.width * image.height, getattr(image, "n_frames", 1))
