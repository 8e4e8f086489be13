"""Overlays: outlines on the picture, numbered and coloured by class, with a legend below."""

import math
from collections.abc import Sequence
from typing import NamedTuple

import cv2
import numpy as np

from ovalis.arrays import Floats, Pixels
from ovalis.geometry import Ellipses
from ovalis.geometry.gaussian import resize_affine
from ovalis.geometry.outline import outline_points
from ovalis.geometry.rims import select_rims
from ovalis.pixels import for_display, resize_by, to_rgb

Colour = tuple[int, int, int]
PALETTE: tuple[Colour, ...] = (
    (0, 220, 130),
    (255, 80, 170),
    (40, 170, 255),
    (255, 190, 0),
    (175, 120, 255),
    (255, 110, 40),
    (0, 225, 225),
    (200, 235, 60),
)
GOOD, BAD = PALETTE[0], (255, 55, 55)
FLAW = (255, 230, 0)
_DARK, _LIGHT = (22, 24, 29), (236, 238, 242)
_SMALLEST_SIDE = 600  # px; a smaller picture is enlarged, so that its numbers can be read
_LARGEST_SIDE = 16_000  # px; many viewers open nothing larger
_SCREEN_SIDE = 900  # px
_LEAST_ROOM = 36  # px square for each object, below which numbers would hide the picture
_FONT = cv2.FONT_HERSHEY_SIMPLEX
_FONT_HEIGHT = 22  # px, at OpenCV's scale 1
_TAG_HEIGHT = 11  # line units
_SUBPIXEL_BITS = 4
_CHORD_ERROR_PX = 0.1  # finer than the eye sees of a smoothed line
_CORNERS = (16, 72)  # the fewest and the most of an outline's polygon


class Tag(NamedTuple):
    """A few words on the picture, whose lower left corner is at x, y."""

    text: str
    x: float
    y: float
    colour: Colour


def class_colour(index: int) -> Colour:
    """The colour of a class or a size class, counted from 0."""
    return PALETTE[index % len(PALETTE)]


def draw(
    pixels: Pixels,
    ellipses: Ellipses,
    colours: Sequence[Colour],
    legend: Sequence[tuple[str, Colour]] = (),
    crossed: Ellipses | None = None,
    stretches: Sequence[Floats] = (),
    tags: Sequence[Tag] = (),
) -> Pixels:
    """An 8-bit RGB overlay to look at, with a red cross on each of `crossed` and a legend below.

    `stretches` are (K, 2) lines in pixels, such as the faulty part of an edge.
    Tiny and huge pictures are resized.
    """
    longest = max(pixels.shape[:2])
    zoom = min(math.ceil(_SMALLEST_SIDE / longest), _LARGEST_SIDE / longest)
    resized = resize_by(for_display(pixels), zoom)
    to_picture = resize_affine(*np.divide(resized.shape[1::-1], pixels.shape[1::-1]))
    unit = _line_unit(resized)
    below = [_legend(resized.shape[1], legend, unit)] if legend else []
    whole = np.vstack([to_rgb(resized), *below])
    picture = whole[: len(resized)]
    _outline(picture, ellipses.transform(to_picture), colours)
    marks = crossed.transform(to_picture).params.round().astype(int).tolist() if crossed else ()
    for x, y, a, _, _ in marks:
        size, width = max(12, 2 * a), round(3 * unit)
        cv2.drawMarker(picture, (x, y), BAD, cv2.MARKER_TILTED_CROSS, size, width, cv2.LINE_AA)
    for stretch in stretches:
        line = (stretch @ to_picture[:, :2].T + to_picture[:, 2]) * 2**_SUBPIXEL_BITS
        curve = [line.round().astype(np.int32)]
        cv2.polylines(picture, curve, False, FLAW, round(2 * unit), cv2.LINE_AA, _SUBPIXEL_BITS)
    for tag in tags:
        x, y = to_picture @ (tag.x, tag.y, 1)
        _write(picture, tag.text, x, y, _TAG_HEIGHT * unit / _FONT_HEIGHT, tag.colour)
    return whole


def draw_outlines(pixels: Pixels, ellipses: Ellipses, colours: Sequence[Colour]) -> Pixels:
    """An 8-bit RGB copy of the picture with each row in its colour, and the objects' numbers."""
    picture = to_rgb(for_display(pixels)).copy()
    _outline(picture, ellipses, colours)
    return picture


def _outline(picture: Pixels, ellipses: Ellipses, colours: Sequence[Colour]) -> None:
    unit = _line_unit(picture)
    thickness = np.minimum(ellipses.b / 7, 2 * unit).clip(1).round().astype(int).tolist()
    # A chord of a turn's Nth part lies a·π²/(2N²) inside the curve.
    corners = math.pi * math.sqrt(ellipses.a.max(initial=0) / (2 * _CHORD_ERROR_PX))
    points = outline_points(ellipses.params, int(np.clip(corners, *_CORNERS)))
    curves = (points * 2**_SUBPIXEL_BITS).round().astype(np.int32)
    for curve, colour, width in zip(curves, colours, thickness, strict=True):
        if width > 1:
            cv2.polylines(picture, [curve], True, _DARK, width + 1, cv2.LINE_AA, _SUBPIXEL_BITS)
        cv2.polylines(picture, [curve], True, colour, width, cv2.LINE_AA, _SUBPIXEL_BITS)
    if "object" in ellipses.columns:
        objects = select_rims(ellipses.with_columns(row=np.arange(len(ellipses))), "outer")
        _number(picture, objects, colours, unit)


def _line_unit(picture: Pixels) -> float:
    """The width in pixels of a line that stays visible when the whole picture is on a screen."""
    return max(1.0, math.sqrt(picture.shape[0] * picture.shape[1]) / _SCREEN_SIDE)


def _number(picture: Pixels, objects: Ellipses, colours: Sequence[Colour], unit: float) -> None:
    """Each object's number at its upper right, unless there is no room to read it."""
    room = (picture.shape[0] * picture.shape[1] / max(1, len(objects))) ** 0.5
    if room < _LEAST_ROOM:
        return
    numbers, rows = objects.columns["object"].tolist(), objects.columns["row"]
    for (x, y, a, b, _), number, row in zip(objects.params.tolist(), numbers, rows, strict=True):
        size = min(max(0.5 * b, 8 * unit), 14 * unit, room / 5) / _FONT_HEIGHT
        reach = 0.72 * (a * b) ** 0.5
        _write(picture, str(number), x + reach, y - reach, size, colours[row])


def _write(picture: Pixels, text: str, x: float, y: float, size: float, colour: Colour) -> None:
    """Text on a dark patch, moved as far as it takes to stay in the picture."""
    (width, height), _ = cv2.getTextSize(text, _FONT, size, 1)
    left = int(min(max(x, 1), picture.shape[1] - width - 2))
    base = int(min(max(y, height + 1), picture.shape[0] - 3))
    cv2.rectangle(picture, (left - 1, base - height), (left + width + 1, base + 2), _DARK, -1)
    cv2.putText(picture, text, (left, base), _FONT, size, colour, 1, cv2.LINE_AA)


def _legend(width: int, entries: Sequence[tuple[str, Colour]], unit: float) -> Pixels:
    size, line = 0.55 * unit, round(28 * unit)
    places, x, y = [], line // 2, 0
    for text, _ in entries:
        span = cv2.getTextSize(text, _FONT, size, 1)[0][0] + round(1.4 * line)
        if x + span > width and x > line // 2:
            x, y = line // 2, y + line
        places.append((x, y))
        x += span
    strip = np.full((y + line, width, 3), _DARK, np.uint8)
    for (text, colour), (x, y) in zip(entries, places, strict=True):
        cv2.circle(strip, (x + line // 5, y + line // 2), line // 5, colour, -1, cv2.LINE_AA)
        at = (x + round(0.6 * line), y + round(0.68 * line))
        cv2.putText(strip, text, at, _FONT, size, _LIGHT, 1, cv2.LINE_AA)
    return strip
