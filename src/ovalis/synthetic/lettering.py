"""Text in real fonts, printed or embossed. Its O, 0, 6 and 8 are round, and must not be counted."""

import math
import string
from functools import lru_cache
from pathlib import Path
from typing import NamedTuple

import cv2
import numpy as np
from numpy.random import Generator
from PIL import Image, ImageDraw, ImageFont

from ovalis.arrays import Floats, Pixels
from ovalis.geometry.gaussian import rotation
from ovalis.synthetic.canvas import BLACK, WHITE, Canvas
from ovalis.synthetic.noise import log_uniform, noise
from ovalis.synthetic.textures import contrasting

_ALPHABETS = (
    string.digits + "000689",
    string.ascii_uppercase + "OOOOCDGQ",
    string.ascii_lowercase + "ooooabdegp",
    string.ascii_letters + string.digits * 3 + "OOoo00#%&-.:@",
)
_LOOPED = "666999888235abdegpqBCDGPQRS@&"
_FONT_SIZES = (12, 20, 32, 52, 84)  # px; text is drawn at the nearest and then resampled


class Style(NamedTuple):
    """How a piece of text is made."""

    font: Path | None
    """None is Pillow's own."""
    ink: Floats
    opacity: float
    relief: float
    """0 for print. Otherwise the text is raised or sunk, and this is the depth of its shading."""
    light: float
    """The direction of the light, in radians."""


def random_style(canvas: Canvas, ground: Floats, embossed_share: float = 0.25) -> Style:
    """A font, and an ink or a relief that shows on `ground`."""
    rng = canvas.rng
    font = canvas.fonts[int(rng.integers(len(canvas.fonts)))] if canvas.fonts else None
    light = rng.uniform(0, 2 * np.pi)
    if rng.random() < embossed_share:
        return Style(font, ground * rng.uniform(0.6, 1.4), 0.7, rng.uniform(0.2, 0.8), light)
    return Style(font, contrasting(rng, ground), rng.uniform(0.15, 1) ** 0.5, 0.0, light)


def random_word(rng: Generator, longest: int = 9) -> str:
    """Two or more characters, since a lone O is a ring to anyone."""
    alphabet = list(_ALPHABETS[rng.integers(len(_ALPHABETS))])
    return "".join(rng.choice(alphabet, rng.integers(2, longest + 1)))


def write(
    canvas: Canvas, text: str, style: Style, centre: Floats, frame: Floats, widest: float = math.inf
) -> None:
    """Write text about a centre. `frame` (2, 2) maps the font's em square to pixels.

    Text that is longer than `widest` ems is made smaller until it fits.
    """
    em = math.sqrt(abs(frame[0, 0] * frame[1, 1] - frame[0, 1] * frame[1, 0]))
    size = min(_FONT_SIZES, key=lambda size: abs(math.log(size / em / 1.2)))
    glyphs = _glyphs(text, style.font, size)
    extent = np.array(glyphs.shape[::-1])
    linear = frame / max(size, extent[0] / widest)
    reach = np.abs(linear) @ extent / 2 + 3
    left, top = np.maximum(centre - reach, 0).astype(int).tolist()
    right, bottom = np.minimum(centre + reach, (canvas.width, canvas.height)).astype(int).tolist()
    if right <= left or bottom <= top:
        return
    window = canvas.pixels[top:bottom, left:right]

    def cover(shift: Floats) -> Pixels:
        offset = centre + shift - (left, top) - linear @ extent / 2
        mask = cv2.warpAffine(glyphs, np.column_stack([linear, offset]), window.shape[1::-1])
        return mask[..., None].astype(np.float32) / 255

    face = cover(np.zeros(2))
    layers = [(style.ink, face * style.opacity)]
    if style.relief:
        beside = cover(rotation(style.light)[:, 0] * (0.7 + em / 35)) - face
        layers += [
            (BLACK, beside.clip(0) * style.relief),
            (WHITE, (-beside).clip(0) * style.relief),
        ]
    for ink, alpha in layers:
        window += alpha * (ink.astype(np.float32) - window)


def write_on_disc(canvas: Canvas, shape: Floats, style: Style, legend: bool) -> None:
    """A value or a brand across a disc's face and, with `legend`, letters round its rim."""
    rng = canvas.rng
    face = rotation(shape[4]) * shape[2:4] @ rotation(rng.uniform(0, 2 * np.pi))
    height = rng.uniform(0.35, 1.0)
    centre = shape[:2] + face @ (0, rng.normal(0, 0.1))
    word = random_word(rng, rng.choice([2, 4, 7]))
    write(canvas, word, style, centre, face * height, widest=(1.1 if legend else 1.5) / height)
    if legend and shape[3] > 14:
        height = rng.uniform(0.2, 0.32)
        for place, letter in enumerate(random_word(rng, 12) + random_word(rng, 12)):
            upright = face @ rotation(place * height)
            write(canvas, letter, style, shape[:2] + upright @ (0, -0.75), upright * height)


def paragraphs(canvas: Canvas, ground: Floats) -> None:
    """Words and lines of text anywhere, all in one plane."""
    rng = canvas.rng
    plane = _random_plane(rng)
    for _ in range(rng.integers(1, 5)):
        style, em = random_style(canvas, ground), log_uniform(rng, 9, 0.45 * canvas.width)
        centre = rng.uniform(0.05, 0.95, 2) * (canvas.width, canvas.height)
        for line in range(rng.integers(1, 2 + int(70 / em))):
            text = " ".join(random_word(rng) for _ in range(rng.integers(1, 2 + int(30 / em))))
            write(canvas, text, style, centre + plane @ (0, 1.2 * em * line), plane * em)


def lone_characters(canvas: Canvas, ground: Floats) -> None:
    """Scattered digits and short marks with loops in them, as on keys, dials and rulers; some worn."""
    rng, clean = canvas.rng, canvas.pixels.copy()
    plane, style = _random_plane(rng), random_style(canvas, ground, embossed_share=0.35)
    em = log_uniform(rng, 12, 70)
    for _ in range(rng.integers(2, 4 + int(canvas.width / em))):
        text = str(rng.choice(list(_LOOPED)))
        if rng.random() < 0.45:
            text = "".join(
                rng.permutation([text if rng.random() < 0.3 else "0", *random_word(rng, 2)])[:2]
            )
        if rng.random() < 0.3:
            style = random_style(canvas, ground, embossed_share=0.35)
        centre = rng.uniform(0.03, 0.97, 2) * (canvas.width, canvas.height)
        write(canvas, text, style, centre, plane * em * rng.uniform(0.8, 1.25))
    if rng.random() < 0.4:
        wear = noise(rng, canvas.height, canvas.width, em / rng.uniform(3, 10))
        canvas.stencil((wear * 150 + 40).clip(0, 230), clean)


def graduations(canvas: Canvas, ground: Floats) -> None:
    """A ruler's or a dial's ticks and numbers, which stand alone."""
    rng, mask = canvas.rng, canvas.blank_mask()
    plane, style = _random_plane(rng), random_style(canvas, ground)
    pitch = log_uniform(rng, 3, 12)
    em, first = pitch * rng.uniform(2.5, 6), rng.choice([1, 4, 16, 96])
    origin = rng.uniform(0.2, 0.8, 2) * (canvas.width, canvas.height)
    digits = plane @ rotation(rng.choice([0, np.pi / 2])) * em
    for tick in range(-40, 41):
        length = pitch * (3.5 if tick % 5 == 0 else 2)
        ends = origin + np.array([(tick * pitch, 0), (tick * pitch, length)]) @ plane.T
        cv2.polylines(mask, [(ends * 16).astype(np.int32)], False, 255, 1, cv2.LINE_AA, 4)
        if tick % 10 == 0:
            centre = origin + plane @ (tick * pitch, length + 0.7 * em)
            write(canvas, str(first + 4 + tick // 10), style, centre, digits)
    canvas.stencil(mask, style.ink, style.opacity)


def _random_plane(rng: Generator) -> Floats:
    """A (2, 2) map of a flat surface: upright or turned, and perhaps seen aslant."""
    squash = rng.choice([1, rng.uniform(0.5, 1.6)])
    slant = rng.choice([0, rng.uniform(0, np.pi)])
    angle = rng.choice([0, rng.uniform(0, 2 * np.pi)])
    return np.asarray(rotation(slant) * (1, squash) @ rotation(angle - slant))


@lru_cache(maxsize=1024)
def _font(path: Path | None, size: int) -> ImageFont.FreeTypeFont | ImageFont.ImageFont:
    if path is None:
        return ImageFont.load_default(size)
    return ImageFont.truetype(path, size, layout_engine=ImageFont.Layout.BASIC)


@lru_cache(maxsize=8192)
def _glyphs(text: str, path: Path | None, size: int) -> Pixels:
    """A tight uint8 mask of the text."""
    font = _font(path, size)
    left, top, right, bottom = map(int, font.getbbox(text))
    mask = Image.new("L", (right - left + 4, bottom - top + 4))
    ImageDraw.Draw(mask).text((2 - left, 2 - top), text, 255, font)
    return np.asarray(mask)
