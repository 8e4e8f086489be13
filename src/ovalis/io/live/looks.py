"""One look at a file that may still be being written: what it holds, and whether that is whole."""

import hashlib
import io
import os
import re
from dataclasses import dataclass
from pathlib import Path
from typing import BinaryIO

from ovalis.errors import OvalisError
from ovalis.io.decoding.endings import has_end_marker, is_cut_video
from ovalis.io.decoding.formats import open_pages
from ovalis.io.decoding.pages import TIFF_BYTE_ORDERS
from ovalis.io.folders import UNREAD_SUFFIXES, is_video
from ovalis.io.images import decode_page
from ovalis.limits import MAX_IMAGE_BYTES, open_limited

_MOST_BYTES_HELD = 64_000_000  # a larger file is read from its disk when its turn comes
_BLOCK_BYTES = 1_000_000
_DIGEST_BYTES = 16
_UNFILLED_TAIL = bytes(256)
"""A copy to a share first sets the file's length, so zeros stand where it has yet to write."""
_TEMPORARY_NAME = re.compile(r"^(~|tmp)|(^|[._-])te?mp[._-]|\.part\.\w+$", re.IGNORECASE)


@dataclass(frozen=True)
class Look:
    """What a file held at one moment."""

    digest: bytes = b""
    """Of its content; empty if it could not be read."""
    link: int = 0
    """In a TIFF, the place that will point to the next page if one is added."""
    data: bytes | None = None
    """All of it, if it is one picture of moderate size."""
    fault: str = ""
    """Why it is not whole, if that is certain."""
    doubtful: bool = False
    """Whether it looks whole, as it also would if it were not."""


def look_at(path: Path) -> Look:
    """Read a file and judge it."""
    video = is_video(path.name)
    try:
        with open_limited(path, 2**63 if video else MAX_IMAGE_BYTES) as stored:
            size = os.fstat(stored.fileno()).st_size
            if video:
                # Nothing in a video says that its recorder will add no more.
                fault = f"{path} is cut short" if not size or is_cut_video(stored) else ""
                return Look(_video_digest(stored, size), fault=fault, doubtful=True)
            data = stored.read() if size <= _MOST_BYTES_HELD else None
            return _look_at_image(path, stored if data is None else io.BytesIO(data), size, data)
    except OvalisError as error:
        return Look(fault=str(error))


def has_grown(path: Path, size: int, digest: bytes, link: int) -> bool:
    """Whether a file is what an earlier look found at this size, with more added."""
    try:
        with path.open("rb") as file:
            if os.fstat(file.fileno()).st_size <= size:
                return False
            video = is_video(path.name)
            return digest == (_video_digest(file, size) if video else _digest(file, size, link))
    except OSError:
        return False


def _digest(file: BinaryIO, size: int, link: int = 0) -> bytes:
    """Of the first `size` bytes, as they were while a TIFF's link led nowhere."""
    digest = hashlib.sha256()

    def add_up_to(end: int) -> None:
        while block := file.read(min(_BLOCK_BYTES, max(0, end - file.tell()))):
            digest.update(block)

    file.seek(0)
    if link:
        link_bytes = 8 if b"+" in file.read(4) else 4  # BigTIFF has that version number
        file.seek(0)
        add_up_to(link)
        digest.update(bytes(link_bytes))
        file.seek(link + link_bytes)
    add_up_to(size)
    return digest.digest()[:_DIGEST_BYTES]


def _video_digest(file: BinaryIO, size: int) -> bytes:
    """Of its last stretch only: it may be huge, and a recorder comes back to the header."""
    start = file.seek(max(size // 8, size - _BLOCK_BYTES))
    return hashlib.sha256(size.to_bytes(8) + file.read(size - start)).digest()[:_DIGEST_BYTES]


def _look_at_image(path: Path, file: BinaryIO, size: int, data: bytes | None) -> Look:
    digest, ends = _digest(file, size), has_end_marker(file)
    file.seek(0)
    pages = None if path.suffix.lower() in UNREAD_SUFFIXES else open_pages(file)
    if ends is False or not pages:
        fault = "is cut short" if ends is False else "is not a readable image"
        return Look(digest, fault=f"{path} {fault}")
    link, doubtful = 0, bool(_TEMPORARY_NAME.search(path.name))
    if ends is None:
        try:
            decode_page(file, pages, str(path), pages.count if pages.count > 1 else None)
        except OvalisError as error:
            return Look(digest, fault=str(error))
        link, is_unfinished = _tiff_ending(file)
        file.seek(max(0, size - len(_UNFILLED_TAIL)))
        doubtful |= is_unfinished or file.read() == _UNFILLED_TAIL
    return Look(digest, link, data if pages.count == 1 else None, doubtful=doubtful)


def _tiff_ending(file: BinaryIO) -> tuple[int, bool]:
    file.seek(0)
    if file.read(2) not in TIFF_BYTE_ORDERS:
        return 0, False
    from ovalis.io.decoding.tiff import last_page_state

    try:
        return last_page_state(file)
    except Exception:  # damaged tags raise errors of many kinds
        return 0, True
