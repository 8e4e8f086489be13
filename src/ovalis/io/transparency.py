"""Showing a picture with an alpha channel as a viewer does."""

import cv2
import numpy as np

from ovalis.arrays import Array

_TOO_LIGHT_FOR_WHITE = 0.85
"""An outline brighter than this share of white would hardly show on a white page."""
_ROWS_AT_ONCE = 256


def on_backdrop(colours: Array, alpha: Array) -> Array:
    """Lay (H, W, C) colours on white, or on black if their outline is itself near white.

    An alpha that is the same everywhere outlines nothing, and is often only padding.
    """
    if alpha.min() == alpha.max():
        return colours
    # Deeper types seldom use their whole range, so the picture's own maxima stand for it.
    is_8_bit = colours.dtype == np.uint8
    white = 255.0 if is_8_bit else float(colours.max()) or float(alpha.max())
    opaque = 255.0 if is_8_bit else float(alpha.max())
    on_outline = alpha > cv2.erode(alpha, np.ones((3, 3), np.uint8))
    backdrop = 0.0 if colours[on_outline].mean() > _TOO_LIGHT_FOR_WHITE * white else white

    shown = np.empty_like(colours)
    rounding = 0.5 if colours.dtype.kind == "u" else 0.0
    for top in range(0, len(shown), _ROWS_AT_ONCE):
        rows = slice(top, top + _ROWS_AT_ONCE)
        opacity = alpha[rows, :, None] / np.float32(opaque)
        shown[rows] = colours[rows] * opacity + (backdrop * (1 - opacity) + rounding)
    return shown
