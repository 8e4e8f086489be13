"""Image files and arrays in, pixels out."""

import io
import mmap
import os
from collections.abc import Iterator
from contextlib import suppress
from pathlib import Path
from typing import TYPE_CHECKING, Any, BinaryIO, TypeAlias, cast

import cv2
import numpy as np

from ovalis.arrays import Array, Pixels
from ovalis.errors import OvalisError
from ovalis.io.files import replacing
from ovalis.io.headers import TIFF_MARKS, Header, read_header
from ovalis.limits import MAX_IMAGE_BYTES, MAX_PIXELS, read_limited

if TYPE_CHECKING:
    from PIL.Image import Image

ImageLike: TypeAlias = "str | os.PathLike[str] | Array | Image"
_AS_STORED = cv2.IMREAD_ANYDEPTH | cv2.IMREAD_ANYCOLOR
_TOO_LARGE = f"is larger than the limit of {MAX_PIXELS // 10**6} megapixels"
_SINGLE_PAGE_SUFFIXES = (".png", ".jpg", ".jpeg", ".bmp", ".pgm")
"""Such files are not opened to be counted, which would hold up a run over a large archive."""
_SUFFIXES_FOR_DEPTH = {"uint16": (".png", ".tif", ".tiff", ".pgm"), "float32": (".tif", ".tiff")}
"""The formats that hold more than 8 bits."""
_Encoded: TypeAlias = bytes | mmap.mmap


def decode_image(data: _Encoded, name: str = "The image", page: int | None = None) -> Pixels:
    """The upright pixels of an encoded image, with all their bits. Pages count from 1.

    An image above the pixel limit is refused by its header, before it is decoded.
    """
    header = _header(data, page or 1)
    pixels = None
    if header and (page or 1) <= header.pages:
        if header.pixels > MAX_PIXELS:
            raise OvalisError(f"{name} {_TOO_LARGE}")
        if page is None and header.pages > 1:
            raise OvalisError(
                f"{name} has several pages. Give it to `ovalis detect`, or pass one page at a time."
            )
        pixels = _decode(data, name, page or 1)
    if pixels is None:
        raise OvalisError(f"{name} is not a readable image" + (f" at page {page}" if page else ""))
    return pixels


def read_image(path: str | os.PathLike[str], page: int | None = None) -> Pixels:
    """Decode an image file, or one page of it, counted from 1."""
    data = _map_file(Path(path)) if page else read_limited(Path(path), MAX_IMAGE_BYTES)
    return decode_image(data, str(path), page)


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
    """The numbers of a file's pages, from its header; [None] if it has one or cannot be read."""
    with suppress(OSError):  # the fault is reported when the file is decoded
        if path.suffix.lower() not in _SINGLE_PAGE_SUFFIXES and path.is_file():
            with path.open("rb") as file:
                header = read_header(file)
            if header and header.pages > 1:
                return list(range(1, header.pages + 1))
    return [None]


def as_pixels(image: ImageLike) -> Pixels:
    """The pixels of a path, a NumPy array (grey, RGB or RGBA) or a Pillow image."""
    if isinstance(image, str | os.PathLike):
        return read_image(image)
    if hasattr(image, "getexif"):
        return _checked(np.asarray(_upright_pillow(image)), "The image")
    return _checked(np.asarray(image), "The image")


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


def _map_file(path: Path) -> _Encoded:
    """A file's bytes, of which only those that are used are read: one page of a long stack."""
    with suppress(OSError):  # `read_limited` names the fault, or reads what cannot be mapped
        if path.is_file() and 0 < path.stat().st_size <= MAX_IMAGE_BYTES:
            with path.open("rb") as file:
                return mmap.mmap(file.fileno(), 0, access=mmap.ACCESS_READ)
    return read_limited(path, MAX_IMAGE_BYTES)


def _header(data: _Encoded, page: int) -> Header | None:
    if isinstance(data, mmap.mmap) and data[:4] in TIFF_MARKS:
        return read_header(cast(BinaryIO, data), page)  # without copying the whole stack
    return read_header(io.BytesIO(data), page)


def _decode(data: _Encoded, name: str, page: int) -> Pixels | None:
    if page > 1 and data[:4] not in TIFF_MARKS:
        return _decode_animation(data, name, page)
    buffer = np.frombuffer(data, np.uint8)
    try:
        if page == 1:
            pixels = cv2.imdecode(buffer, _AS_STORED)
        else:
            pages = cv2.imdecodemulti(buffer, _AS_STORED, range=(page - 1, page))[1]
            pixels = pages[0] if pages else None
    except cv2.error:
        return None
    if pixels is None:
        return None
    pixels = _checked(pixels, name)
    return cv2.cvtColor(pixels, cv2.COLOR_BGR2RGB, dst=pixels) if pixels.ndim == 3 else pixels


def _decode_animation(data: _Encoded, name: str, page: int) -> Pixels | None:
    # Asked for a later picture of an animation, OpenCV gives a wrong one.
    from PIL import Image

    try:
        image = Image.open(io.BytesIO(data))
        image.seek(page - 1)
        pixels = np.asarray(_upright_pillow(image))
    except (OSError, EOFError, ValueError, Image.DecompressionBombError):
        return None
    return _checked(pixels, name)


def _upright_pillow(image: Any) -> Any:
    from PIL import ImageOps

    image = ImageOps.exif_transpose(image)
    is_grey = image.mode in ("L", "F") or image.mode.startswith("I")
    return image if is_grey else image.convert("RGB")


def _checked(pixels: Array, name: str) -> Pixels:
    shaped = pixels.ndim == 2 or (pixels.ndim == 3 and pixels.shape[2] <= 4)
    if not (shaped and pixels.size and pixels.dtype.kind in "buif"):
        raise OvalisError(
            f"{name} must be numbers of shape (H, W), (H, W, 3) or (H, W, 4); "
            f"it is {pixels.dtype} of shape {pixels.shape}"
        )
    if pixels.shape[0] * pixels.shape[1] > MAX_PIXELS:
        raise OvalisError(f"{name} {_TOO_LARGE}")
    if pixels.ndim == 3:
        pixels = pixels[..., :3] if pixels.shape[2] >= 3 else pixels[..., 0]
    if pixels.dtype not in (np.uint8, np.uint16):
        pixels = np.nan_to_num(pixels.astype(np.float32), copy=False, posinf=0, neginf=0)
    return np.ascontiguousarray(pixels)
