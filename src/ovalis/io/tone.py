"""The tone curve that an image file states in its tags."""

import io
import math
import os
from contextlib import suppress
from functools import lru_cache
from pathlib import Path
from typing import Any

from ovalis.io.decoding.headers import is_untagged

_SRGB_GAMMA = 2.2
_EXIF_SETTINGS = 0x8769  # the EXIF standard's numbers for its tags
_EXIF_GAMMA = 0xA500
_EXIF_COLOUR_SPACE = 0xA001
_EXIF_SRGB = 1
_TAGGED_SUFFIXES = (".png", ".jpg", ".jpeg", ".tif", ".tiff", ".webp")
_PLAUSIBLE_GAMMAS = (0.8, 3.0)
_MID_GREY = 128


def stated_gamma(image: object) -> float | None:
    """The exponent that turns a file's or a Pillow image's values into light, if its tags give one.

    An ICC profile comes first, then PNG's sRGB and gAMA chunks, then EXIF. An array has no tags.
    """
    gamma = None
    # Pillow raises many kinds of error for damaged tags, and the pixels may still be good.
    with suppress(Exception):
        if hasattr(image, "getexif"):
            gamma = _from_tags(image)
        elif isinstance(image, str | os.PathLike) and _may_have_tags(Path(image)):
            from PIL import Image
            from PIL.JpegImagePlugin import JpegImageFile

            # `Image.open` warns of a large photograph, though only its header is read here.
            is_jpeg = Path(image).suffix.lower() in (".jpg", ".jpeg")
            with JpegImageFile(Path(image)) if is_jpeg else Image.open(image) as opened:
                gamma = _from_tags(opened)
    return gamma if gamma and _PLAUSIBLE_GAMMAS[0] <= gamma <= _PLAUSIBLE_GAMMAS[1] else None


def gamma_of_bytes(data: bytes) -> float | None:
    """The `stated_gamma` of an encoded image."""
    with suppress(Exception):  # Pillow does not open every file that can be decoded
        if not is_untagged(io.BytesIO(data)):
            from PIL import Image

            return stated_gamma(Image.open(io.BytesIO(data)))
    return None


def _may_have_tags(path: Path) -> bool:
    if not (path.suffix.lower() in _TAGGED_SUFFIXES and path.is_file()):
        return False
    with path.open("rb") as file:
        return not is_untagged(file)


def _from_tags(image: Any) -> float | None:
    if profile := image.info.get("icc_profile"):
        return _from_profile(profile)
    if "srgb" in image.info:
        return _SRGB_GAMMA
    if "gamma" in image.info:
        return float(1 / image.info["gamma"])
    if "exif" not in image.info:  # asked for it, Pillow would decode a whole PNG to look
        return None
    settings = image.getexif().get_ifd(_EXIF_SETTINGS)
    if _EXIF_GAMMA in settings:
        return float(settings[_EXIF_GAMMA])
    return _SRGB_GAMMA if settings.get(_EXIF_COLOUR_SPACE) == _EXIF_SRGB else None


@lru_cache(maxsize=4)
def _from_profile(profile: bytes) -> float:
    """The exponent that gives mid-grey the same light as an ICC profile does."""
    from PIL import Image, ImageCms

    source = ImageCms.ImageCmsProfile(io.BytesIO(profile))
    mode = "L" if source.profile.xcolor_space.strip() == "GRAY" else "RGB"
    to_lab = ImageCms.buildTransform(source, ImageCms.createProfile("LAB"), mode, "LAB")
    lab = to_lab.apply(Image.new("L", (1, 1), _MID_GREY).convert(mode))
    lightness = 100 * lab.tobytes()[0] / 255
    light = ((lightness + 16) / 116) ** 3  # CIE 1976
    return round(math.log(light) / math.log(_MID_GREY / 255), 1)
