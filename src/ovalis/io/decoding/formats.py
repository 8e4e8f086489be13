"""Choosing a file's decoder by its content, whatever its name."""

from typing import BinaryIO

from ovalis.io.decoding.pages import JPEG_START, TIFF_BYTE_ORDERS, Pages
from ovalis.io.decoding.pillow import open_with_pillow
from ovalis.io.decoding.stills import Jpeg, open_png


def open_pages(file: BinaryIO) -> Pages | None:
    """Read a file's headers. None if they are damaged or of no known format."""
    try:
        if (start := file.read(2)) == JPEG_START:
            return Jpeg()
        if start in TIFF_BYTE_ORDERS:
            from ovalis.io.decoding.tiff import TiffPages

            return TiffPages(file)
        file.seek(0)
        return open_png(file) or open_with_pillow(file)
    except Exception:  # each library reports damage with exceptions of its own
        return None
