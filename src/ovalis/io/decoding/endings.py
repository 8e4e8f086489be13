"""Whether a file ends where its format says, which tells a whole file from one that was cut."""

import os
from typing import BinaryIO

from ovalis.io.decoding.headers import JPEG_END, jpeg_segments
from ovalis.io.decoding.pages import JPEG_START, PNG_START

_PNG_END = b"IEND\xaeB`\x82"
_MATROSKA_START = b"\x1aE\xdf\xa3"
_MP4_FIRST_BOXES = (b"ftyp", b"moov", b"mdat", b"wide", b"free")
_TS_SYNC = b"G"
_TS_PACKET_BYTES = 188


def has_end_marker(file: BinaryIO) -> bool | None:
    """Whether a JPEG or PNG reaches its end marker. None for a format that has none."""
    file.seek(0)
    start = file.read(len(PNG_START))
    if start == PNG_START:
        return file.read().rfind(_PNG_END) >= 0
    if not start.startswith(JPEG_START):
        return None
    return any(marker == JPEG_END for marker, _ in jpeg_segments(start + file.read()))


def is_cut_video(file: BinaryIO) -> bool:
    """Whether an AVI, MP4, Matroska or MPEG-TS file is shorter than its own structure says."""
    size = file.seek(0, os.SEEK_END)
    file.seek(0)
    start = file.read(_TS_PACKET_BYTES + 1)
    if start.startswith(b"RIFF"):
        return _riff_end(file) > size
    if start[4:8] in _MP4_FIRST_BOXES:
        return _mp4_end(file) > size
    if start.startswith(_MATROSKA_START):
        return _matroska_end(file) > size
    return start[::_TS_PACKET_BYTES] == 2 * _TS_SYNC and size % _TS_PACKET_BYTES != 0


def _riff_end(file: BinaryIO) -> int:
    """An AVI above 1 GB is several RIFF chunks in a row."""
    end = file.seek(0)
    while (header := file.read(8)).startswith(b"RIFF"):
        length = int.from_bytes(header[4:], "little")
        end = file.seek(end + end % 2 + len(header) + length)
    return end


def _mp4_end(file: BinaryIO) -> int:
    end = file.seek(0)
    while len(header := file.read(8)) == 8 and header[4:].isalnum():
        length = int.from_bytes(header[:4])
        if length == 1:  # a length of 64 bits follows
            length = int.from_bytes(file.read(8))
        if length < len(header):  # the box runs to the end of the file
            break
        end += length
        file.seek(min(end, os.fstat(file.fileno()).st_size))
    return end


def _matroska_end(file: BinaryIO) -> int:
    """The end of the segment, which follows the header. A live recording does not state it."""
    end = 0
    for _ in ("header", "segment"):
        file.seek(end + len(_MATROSKA_START))
        first = int.from_bytes(file.read(1))
        width = 9 - first.bit_length()  # leading zeros count the bytes of the length
        all_ones = (1 << 7 * width) - 1
        length = int.from_bytes(bytes([first]) + file.read(width - 1)) & all_ones
        if not first or length == all_ones:
            return 0
        end = file.tell() + length
    return end
