"""Draws docs/board.png: the raw scans of a rendered board, and the knots that are found on it.

python docs/make_board_picture.py
"""

from pathlib import Path

import cv2
import numpy as np
from PIL import Image

from ovalis.arrays import Pixels
from ovalis.drawing import class_colour, draw_outlines
from ovalis.geometry import Ellipses
from ovalis.geometry.gaussian import resize_affine
from ovalis.lumber import Face, read_board
from ovalis.pixels import resize
from ovalis.synthetic.lumber import random_board, raw_scan, render_face

LENGTH, WIDTH, THICKNESS = 640, 140, 38  # mm
PX_PER_MM = 1.4
GAP = 8  # px between faces
HEADING = 34  # px


def with_knots(face: Face, knots: Ellipses, width_mm: float) -> Pixels:
    """A face in true proportions. The faces of one knot share a colour and a number."""
    size = round(LENGTH * PX_PER_MM), round(width_mm * PX_PER_MM)
    knots = knots.transform(resize_affine(size[0] / face.length, size[1] / face.width))
    numbers = knots.columns["knot"]
    numbered = Ellipses(knots.params, columns={"object": numbers})
    colours = [class_colour(number) for number in numbers]
    return draw_outlines(resize(cv2.transpose(face.wood), *size), numbered, colours)


def strip(height: int, text: str = "") -> Pixels:
    """A white band as wide as the picture."""
    white = np.full((height, round(LENGTH * PX_PER_MM), 3), 255, np.uint8)
    return cv2.putText(white, text, (2, height - 10), cv2.FONT_HERSHEY_SIMPLEX, 0.6, (30, 30, 30))


def main() -> None:
    """Render, measure and draw."""
    rng = np.random.default_rng(0)
    rendered = random_board(rng, LENGTH, WIDTH, THICKNESS)
    scans = [raw_scan(render_face(rendered, face, rng)[0], rng, 40)[0] for face in range(4)]
    board = read_board(scans, (WIDTH, THICKNESS), LENGTH)
    raw = resize(scans[0], round(LENGTH * PX_PER_MM), round(len(scans[0]) * PX_PER_MM / 4))
    parts = [strip(HEADING, "The raw scan of face 0"), raw]
    parts.append(strip(HEADING, "Faces 0 to 3, straightened, with each knot's faces matched"))
    for face, knots, width in zip(board.faces, board.knots_by_face, board.widths_mm, strict=True):
        parts += [with_knots(face, knots, width), strip(GAP)]
    picture = Image.fromarray(np.vstack(parts[:-1])).quantize(96, Image.Quantize.FASTOCTREE)
    picture.save(Path(__file__).with_name("board.png"), optimize=True)


if __name__ == "__main__":
    main()
