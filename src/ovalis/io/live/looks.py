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
from ovalis.io.folders import UNREAD_SUFFIXES, is_video
from ovalis.io.images import decode_page
from ovalis.limits import MAX_IMAGE_BYTES, open_limited

_MOST_BYTES_HELD = 64_000_000  # a larger file is read from its disk when its turn comes
_SAMPLE_BYTES = 65_536
_UNFILLED_TAIL = bytes(256)
"""A copy to a share first sets the file's length, so zeros stand where it has yet to write."""
_TEMPORARY_NAME = re.compile(r"^(~|tmp)|(^|[._-])te?mp[._-]|\.part\.\w+$", re.IGNORECASE)


@dataclass(frozen=True)
class Look:
    """What a file held at one moment."""

    digest: bytes = b""
    """Of its content; empty if it could not be read."""
    sample: bytes = b""
    """See `sample_of`."""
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
                sample = sample_of(stored, size)
                fault = f"{path} is cut short" if not size or is_cut_video(stored) else ""
                return Look(sample + size.to_bytes(8), sample, None, fault, doubtful=True)
            data = stored.read() if size <= _MOST_BYTES_HELD else None
            return _look_at_image(path, stored if data is None else io.BytesIO(data), size, data)
    except OvalisError as error:
        return Look(fault=str(error))


def sample_of(file: BinaryIO, size: int) -> bytes:
    """A digest of bytes that stay as they are when pages are added to a file of this size.

    They lie beyond the header and before the last page, which a writer comes back to.
    """
    file.seek(size // 8)
    return hashlib.sha256(file.read(min(_SAMPLE_BYTES, size // 4))).digest()[:16]


def _look_at_image(path: Path, file: BinaryIO, size: int, data: bytes | None) -> Look:
    digest = hashlib.file_digest(file, "sha256").digest()[:16]  # type: ignore[call-overload]
    sample, ends = sample_of(file, size), has_end_marker(file)
    file.seek(0)
    pages = None if path.suffix.lower() in UNREAD_SUFFIXES else open_pages(file)
    if ends is False or not pages:
        fault = "is cut short" if ends is False else "is not a readable image"
        return Look(digest, sample, fault=f"{path} {fault}")
    doubtful = bool(_TEMPORARY_NAME.search(path.name))
    if ends is None:
        try:
            decode_page(file, pages, str(path), pages.count if pages.count > 1 else None)
        except OvalisError as error:
            return Look(digest, sample, fault=str(error))
        file.seek(max(0, size - len(_UNFILLED_TAIL)))
        doubtful |= file.read() == _UNFILLED_TAIL or _is_unfinished_tiff(file)
    return Look(digest, sample, data if pages.count == 1 else None, doubtful=doubtful)


def _is_unfinished_tiff(file: BinaryIO) -> bool:
    from ovalis.io.decoding.tiff import looks_unfinished

    try:
        return looks_unfinished(file)
    except Exception:  # damaged tags raise errors of many kinds
        return True
