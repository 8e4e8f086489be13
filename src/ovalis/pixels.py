"""Conversions that every detector applies before it looks at an image."""

import cv2
import numpy as np

from ovalis.arrays import Pixels
from ovalis.levels import black_and_white, without_outliers

LUMINANCE = np.array([0.299, 0.587, 0.114])
"""The weights of red, green and blue in `to_grey`."""
MID_GREY = 128
"""What a network sees beyond the border of a picture."""


def to_grey(pixels: Pixels) -> Pixels:
    """(H, W) luminance of the same type."""
    return cv2.cvtColor(pixels, cv2.COLOR_RGB2GRAY) if pixels.ndim == 3 else pixels


def to_rgb(pixels: Pixels) -> Pixels:
    """(H, W, 3) of the same type."""
    return cv2.cvtColor(pixels, cv2.COLOR_GRAY2RGB) if pixels.ndim == 2 else pixels


def to_rgba(pixels: Pixels, out: Pixels | None = None) -> Pixels:
    """(H, W, 4), as the exported networks take it."""
    return cv2.cvtColor(
        pixels, cv2.COLOR_GRAY2RGBA if pixels.ndim == 2 else cv2.COLOR_RGB2RGBA, out
    )


def to_8_bit(pixels: Pixels) -> Pixels:
    """uint8 with the brightest patch at 255, so that exposure and bit depth do not matter.

    Hot pixels and no-data values do not set the scale, and data on an offset lose it.
    """
    pixels = without_outliers(pixels)
    black, white = black_and_white(pixels)
    if white == 255 and pixels.dtype == np.uint8:
        return pixels
    rows = pixels.reshape(len(pixels), -1)
    if black:
        rows = np.maximum(rows - np.float32(black), 0)
    gain = 255 / (white - black) if white > black else 1
    return cv2.convertScaleAbs(rows, alpha=gain).reshape(pixels.shape)


def for_display(pixels: Pixels) -> Pixels:
    """8-bit pictures as they are, and deeper ones stretched to 8 bits."""
    return pixels if pixels.dtype == np.uint8 else to_8_bit(pixels)


def resize(pixels: Pixels, width: int, height: int) -> Pixels:
    """Resample without aliasing. Exact halvings first: they are many times faster than one step."""
    while pixels.shape[1] >= 2 * width and pixels.shape[0] >= 2 * height:
        rows, columns = pixels.shape[:2]
        pixels = cv2.resize(pixels, (columns // 2, rows // 2), interpolation=cv2.INTER_LINEAR)
    if pixels.shape[:2] == (height, width):
        return pixels
    uneven = pixels.shape[1] > 2 * width or pixels.shape[0] > 2 * height
    method = cv2.INTER_AREA if uneven else cv2.INTER_LINEAR
    return cv2.resize(pixels, (width, height), interpolation=method)


def resize_by(pixels: Pixels, factor: float) -> Pixels:
    """Resample both sides by one factor, to whole pixels."""
    return resize(pixels, *(max(1, round(side * factor)) for side in pixels.shape[1::-1]))
