"""Image files and arrays in, pixels out."""

import itertools
import os
from collections.abc import Iterator
from pathlib import Path
from typing import TYPE_CHECKING, Any, TypeAlias

import cv2
import numpy as np

from ovalis.arrays import Array, Pixels
from ovalis.errors import OvalisError
from ovalis.io.files import replacing
from ovalis.limits import MAX_IMAGE_BYTES, MAX_PIXELS, read_limited

if TYPE_CHECKING:
    from PIL.Image import Image

ImageLike: TypeAlias = "str | os.PathLike[str] | Array | Image"
_AS_STORED = cv2.IMREAD_ANYDEPTH | cv2.IMREAD_ANYCOLOR
_TOO_LARGE = f"is larger than the limit of {MAX_PIXELS // 10**6} megapixels"


def decode_image(data: bytes, name: str = "The image", page: int | None = None) -> Pixels:
    """The upright pixels of an encoded image, with all their bits. Pages count from 1."""
    pixels = _decode(data, name, page or 1)
    if pixels is None:
        raise OvalisError(f"{name} is not a readable image" + (f" at page {page}" if page else ""))
    if page is None and _decode(data, name, 2) is not None:
        raise OvalisError(
            f"{name} has several pages. Give it to `ovalis detect`, or pass one page at a time."
        )
    return pixels


def read_image(path: str | os.PathLike[str], page: int | None = None) -> Pixels:
    """An image file, or one page of it, counted from 1."""
    return decode_image(read_limited(Path(path), MAX_IMAGE_BYTES), str(path), page)


def read_pages(path: str | os.PathLike[str]) -> Iterator[tuple[int | None, Pixels]]:
    """Each page of an image file with its number, which is None if it is the only one."""
    data, name = read_limited(Path(path), MAX_IMAGE_BYTES), str(path)
    pixels = _decode(data, name, 1)
    if pixels is None:
        raise OvalisError(f"{name} is not a readable image")
    for page in itertools.count(1):
        following = _decode(data, name, page + 1)
        yield None if page == 1 and following is None else page, pixels
        if following is None:
            return
        pixels = following


def count_pages(path: Path) -> list[int | None]:
    """The numbers that `read_pages` would give a TIFF file's pages, without decoding them."""
    stack = path.suffix.lower() in (".tif", ".tiff") and str(path).isprintable()
    count = cv2.imcount(str(path)) if stack else 1
    return [None] if count <= 1 else list(range(1, count + 1))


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
    holders = {"uint16": (".png", ".tif", ".tiff", ".pgm"), "float32": (".tif", ".tiff")}
    if suffix not in (allowed := holders.get(pixels.dtype.name, (suffix,))):
        raise OvalisError(f"{suffix} cannot hold {pixels.dtype} pixels; use {' or '.join(allowed)}")
    stored = cv2.cvtColor(pixels, cv2.COLOR_RGB2BGR) if pixels.ndim == 3 else pixels
    done, data = cv2.imencode(suffix, stored)
    if not done:
        raise OvalisError(f"{suffix} cannot hold an image of shape {pixels.shape}; use .png")
    return data.tobytes()


def write_image(path: str | os.PathLike[str], pixels: Pixels) -> None:
    with replacing(Path(path)) as scratch:
        scratch.write_bytes(encode_image(pixels, Path(path).suffix))


def _decode(data: bytes, name: str, page: int) -> Pixels | None:
    buffer = np.frombuffer(data, np.uint8)
    try:
        if page == 1:
            pixels = cv2.imdecode(buffer, _AS_STORED)
        else:
            pages = cv2.imdecodemulti(buffer, _AS_STORED, range=(page - 1, page))[1]
            pixels = pages[0] if pages else None
    except cv2.error as error:
        if "CV_IO_MAX_IMAGE" in str(error):
            raise OvalisError(f"{name} {_TOO_LARGE}") from None
        return None
    if pixels is None:
        return None
    pixels = _checked(pixels, name)
    return cv2.cvtColor(pixels, cv2.COLOR_BGR2RGB, dst=pixels) if pixels.ndim == 3 else pixels


def _upright_pillow(image: Any) -> Any:
    from PIL import ImageOps

    image = ImageOps.exif_transpose(image)
    return image if image.mode in ("L", "F") or image.mode.startswith("I") else image.convert("RGB")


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
