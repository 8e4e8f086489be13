"""Image files and arrays in, pixels out."""

import io
import os
import threading
from collections.abc import Iterator
from contextlib import suppress
from pathlib import Path
from typing import TYPE_CHECKING, BinaryIO, TypeAlias

import cv2
import numpy as np

from ovalis.arrays import Array, Pixels
from ovalis.errors import OvalisError, needs_extra
from ovalis.io.decoding.formats import open_pages
from ovalis.io.decoding.pages import TOO_LARGE, Pages, UnfitImageError
from ovalis.io.decoding.pillow import from_pillow
from ovalis.io.files import replacing
from ovalis.io.folders import HEIF_SUFFIXES, UNREAD_SUFFIXES, is_video
from ovalis.io.transparency import on_backdrop
from ovalis.levels import fill_gaps
from ovalis.limits import MAX_IMAGE_BYTES, MAX_PIXELS, open_limited

if TYPE_CHECKING:
    from PIL.Image import Image

ImageLike: TypeAlias = "str | os.PathLike[str] | Array | Image"
_SUFFIXES_FOR_DEPTH = {"uint16": (".png", ".tif", ".tiff", ".pgm"), "float32": (".tif", ".tiff")}
"""The formats that hold more than 8 bits."""
_OFFSET_THAT_COSTS_BITS = 4096
"""Values this many times their range leave float32 only 12 bits for the picture."""


class _LastStack(threading.local):
    """The file of several pages that a thread read last, so that it is not listed for each page."""

    identity: object = None
    pages: Pages | None = None


_last_stack = _LastStack()


def decode_image(data: bytes, name: str = "The image", page: int | None = None) -> Pixels:
    """The upright pixels of an encoded image, with all their bits. Pages count from 1.

    An image above the pixel limit is refused by its header, before it is decoded.
    """
    file = io.BytesIO(data)
    return _shown(decode_page(file, open_pages(file), name, page), name)


def read_image(path: str | os.PathLike[str], page: int | None = None) -> Pixels:
    """Decode an image file, or one page of it or one frame of a video, counted from 1."""
    if is_video(os.fspath(path)):
        from ovalis.io.video import read_video_frame

        if page is None:
            raise OvalisError(
                f"{path} is a video. Give it to `ovalis detect`, or take its frames from "
                "`ovalis.read_frames`."
            )
        return read_video_frame(Path(path), page)
    return _shown(read_channels(Path(path), page), str(path))


def read_channels(path: Path, page: int | None = None) -> Array:
    """A file's upright values as they are stored: grey or RGB, and then any alpha."""
    with open_limited(path, MAX_IMAGE_BYTES) as file:
        return decode_page(file, _pages_of(path, file), str(path), page)


def decode_page(file: BinaryIO, pages: Pages | None, name: str, page: int | None) -> Array:
    """One page of an open file whose headers have been read, as `read_channels` gives it."""
    unreadable = f"{name} is not a readable image" + (f" at page {page}" if page else "")
    if not pages or (page or 1) > pages.count:
        raise OvalisError(unreadable)
    if page is None and pages.count > 1:
        raise OvalisError(
            f"{name} has several pages. Give it to `ovalis detect`, or pass one page at a time."
        )
    file.seek(0)
    try:
        return pages.decode(file, (page or 1) - 1)
    except UnfitImageError as reason:
        raise OvalisError(f"{name} {reason}") from None
    except MemoryError:
        raise
    except Exception as error:  # each codec reports damage with exceptions of its own
        raise OvalisError(unreadable) from error


def read_pages(path: str | os.PathLike[str]) -> Iterator[tuple[int | None, Pixels]]:
    """Decode the pages of an image file, one at a time.

    Args:
        path: any image file.

    Returns:
        An iterator of page numbers and pixels. Pages count from 1, and the number is None in a
        file with only one. Pixels are upright, (H, W) grey or (H, W, 3) RGB, and uint8, uint16
        or float32 as the file's depth needs.

    Example:
        >>> import tempfile
        >>> with tempfile.TemporaryDirectory() as folder:
        ...     _ = cv2.imwritemulti(f"{folder}/stack.tif", [np.zeros((4, 6), np.uint8)] * 2)
        ...     [(page, pixels.shape) for page, pixels in read_pages(f"{folder}/stack.tif")]
        [(1, (4, 6)), (2, (4, 6))]
    """
    for page in count_pages(Path(path)):
        yield page, read_image(path, page)


def count_pages(path: Path) -> list[int | None]:
    """The numbers of a file's pages, from its headers; [None] if it has one or cannot be read."""
    # A fault is reported when the file is decoded.
    with suppress(OvalisError), open_limited(path, MAX_IMAGE_BYTES) as file:
        if (pages := _pages_of(path, file)) and pages.count > 1:
            return list(range(1, pages.count + 1))
    return [None]


def as_pixels(image: ImageLike) -> Pixels:
    """The pixels of a path, a NumPy array (grey, RGB or RGBA) or a Pillow image."""
    if isinstance(image, str | os.PathLike):
        return read_image(image)
    return _shown(
        from_pillow(image) if hasattr(image, "getexif") else np.asarray(image), "The image"
    )


def encode_image(pixels: Pixels, suffix: str) -> bytes:
    """The bytes of a file in the format that the suffix names, which must hold every bit."""
    suffix = suffix.lower()
    if not suffix.isascii() or not cv2.haveImageWriter("image" + suffix):
        raise OvalisError(f"'{suffix}' is not an image format; use .png, .tif or .jpg")
    allowed = _SUFFIXES_FOR_DEPTH.get(pixels.dtype.name)
    if allowed and suffix not in allowed:
        raise OvalisError(f"{suffix} cannot hold {pixels.dtype} pixels; use {' or '.join(allowed)}")
    stored = cv2.cvtColor(pixels, cv2.COLOR_RGB2BGR) if pixels.ndim == 3 else pixels
    done, data = cv2.imencode(suffix, stored)
    if not done:
        raise OvalisError(f"{suffix} cannot hold an image of shape {pixels.shape}; use .png")
    return data.tobytes()


def write_image(path: str | os.PathLike[str], pixels: Pixels) -> None:
    """Save pixels in the format that the path's suffix names. The file appears only once whole."""
    with replacing(Path(path)) as scratch:
        scratch.write_bytes(encode_image(pixels, Path(path).suffix))


def _pages_of(path: Path, file: BinaryIO) -> Pages | None:
    if path.suffix.lower() in UNREAD_SUFFIXES:  # a raw file would pass for a TIFF of its preview
        raise OvalisError(
            f"{path} is in a format that Ovalis does not read. Save it as TIFF or PNG."
        )
    if _last_stack.pages and _identity(path, file) == _last_stack.identity:
        return _last_stack.pages
    pages = open_pages(file)
    if pages and pages.count > 1:
        _last_stack.identity, _last_stack.pages = _identity(path, file), pages
    if not pages and path.suffix.lower() in HEIF_SUFFIXES:
        with needs_extra("heic", str(path)):
            import pi_heif  # noqa: F401
    return pages


def _identity(path: Path, file: BinaryIO) -> object:
    status = os.fstat(file.fileno())
    return path, status.st_ino, status.st_size, status.st_mtime_ns, status.st_ctime_ns


def _shown(channels: Array, name: str) -> Pixels:
    """Stored channels as the grey or RGB picture that a viewer shows."""
    shaped = channels.ndim == 2 or (channels.ndim == 3 and channels.shape[2] <= 4)
    if not (shaped and channels.size and channels.dtype.kind in "buif"):
        raise OvalisError(
            f"{name} must be numbers of shape (H, W), (H, W, 3) or (H, W, 4); "
            f"it is {channels.dtype} of shape {channels.shape}"
        )
    if channels.shape[0] * channels.shape[1] > MAX_PIXELS:
        raise OvalisError(f"{name} {TOO_LARGE}")
    if channels.dtype == np.uint8 and channels.shape[2:] in ((), (3,)):  # as nearly all are
        return np.ascontiguousarray(channels)
    pixels = np.atleast_3d(channels)
    if pixels.dtype not in (np.uint8, np.uint16):
        pixels = fill_gaps(_as_float32(pixels))
    if pixels.shape[2] in (2, 4):
        pixels = on_backdrop(pixels[..., :-1], np.ascontiguousarray(pixels[..., -1]))
    return np.ascontiguousarray(pixels[..., 0] if pixels.shape[2] == 1 else pixels)


def _as_float32(values: Array) -> Array:
    if values.dtype.itemsize >= 4 and values.dtype != np.float32:
        low, high = float(np.fmin.reduce(values, None)), float(np.fmax.reduce(values, None))
        if abs(low) > _OFFSET_THAT_COSTS_BITS * (high - low) > 0:
            values = values - values.dtype.type(low)
    with np.errstate(over="ignore"):  # what does not fit becomes a gap
        return values.astype(np.float32)
