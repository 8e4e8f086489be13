"""A board from its raw scans: one face, or four joined into knots in 3-D."""

import os
from collections.abc import Sequence
from dataclasses import dataclass, field

import numpy as np

from ovalis.api import Detector
from ovalis.errors import OvalisError
from ovalis.geometry import Ellipses
from ovalis.geometry.gaussian import transform
from ovalis.io.images import ImageLike
from ovalis.lumber.area_ratio import AreaRatio, knot_area_ratios
from ovalis.lumber.cones import KnotBody, fit_cones
from ovalis.lumber.face import Face, in_millimetres, read_face
from ovalis.lumber.matching import match_faces
from ovalis.lumber.section import KnotFaces, Section
from ovalis.parallel import core_count, map_threads

_LENGTH_TOLERANCE = 0.05  # the share by which the faces of one board may differ in length
_CLEARLY_WIDER = 1.3  # a ratio of widths that tells a wide face from a narrow one


@dataclass(frozen=True)
class Board:
    """The faces and knots of one board. `read_board` makes it."""

    faces: list[Face]
    knots: Ellipses
    """A row for each knot on each face, in that face's pixels, with `face` and `knot` columns."""
    knot_classes: list[str]
    """The classes that the model tells apart."""
    length_mm: float | None = None
    widths_mm: list[float] = field(default_factory=list)
    """Of each face. Empty, and `length_mm` is None, if no scale was given."""
    length_assumed: bool = False
    """Whether the scale along the board comes from assuming square pixels."""
    cones: list[KnotBody] = field(default_factory=list)
    """For four faces: knot k is `cones[k - 1]`."""
    area_ratio: AreaRatio | None = None
    """For four faces."""

    @property
    def knot_count(self) -> int:
        """The number of knots. One that shows on several faces counts once."""
        return int(self.knots.columns["knot"].max(initial=0))


def read_board(
    scans: Sequence[ImageLike],
    size: tuple[float, float] | None = None,
    length: float | None = None,
    mm_per_px: tuple[float, float] | None = None,
    model: str | os.PathLike[str] | Detector = "knots",
) -> Board:
    """Find and measure the knots in one wide face, or in four faces in order round the board.

    Args:
        scans: one raw scan or four, a wide face first; each a path, an array or a Pillow image.
        size: width and thickness in millimetres; four faces need it.
        length: in millimetres. Without it or `mm_per_px`, pixels are taken to be square.
        mm_per_px: along and across the first face.
        model: a shipped model's name, a model folder or a loaded `Detector`.

    Returns:
        The board with its knots, measured in millimetres if a size or a scale was given. Four
        faces also give each knot's cone and the knot area ratio.

    Raises:
        OvalisError: if a scan shows no board, or the faces do not fit each other.

    Example:
        board = read_board([f"face{k}.png" for k in range(4)], size=(140, 38), length=1200)
        print(board.knot_count, board.area_ratio.highest)
    """
    if len(scans) not in (1, 4):
        raise OvalisError(f"Give one face or all four, not {len(scans)}")
    if len(scans) == 4 and not size:
        raise OvalisError("Four faces need the board's size in millimetres, such as --size 140x38")
    if not all(
        0 < value < np.inf for value in (*(mm_per_px or ()), 1 if length is None else length)
    ):
        raise OvalisError("The length and the millimetres per pixel must be above 0")
    section = Section(*size) if size else None
    detector = model if isinstance(model, Detector) else Detector(model)
    classes = detector.card.classes
    faces = map_threads(read_face, scans, min(2, core_count()))
    _check_faces(faces, section)

    if section:
        widths = [section.span(k) for k in range(len(faces))]
    else:
        widths = [mm_per_px[1] * faces[0].width] if mm_per_px else []
    if not widths:
        if length:
            raise OvalisError("A length needs the board's size too, such as --size 140x38")
        found = faces[0].find_knots(detector)
        return Board(faces, found.with_columns(face=0, knot=np.arange(len(found)) + 1), classes)
    assumed = not (length or mm_per_px)
    length = length or faces[0].length * (mm_per_px[0] if mm_per_px else widths[0] / faces[0].width)
    scales = [
        (length / face.length, width / face.width)
        for face, width in zip(faces, widths, strict=True)
    ]
    by_face = [face.find_knots(detector, scale) for face, scale in zip(faces, scales, strict=True)]
    knots = Ellipses.concatenate(found.with_columns(face=k) for k, found in enumerate(by_face))
    if section is None or len(faces) == 1:
        knots = knots.with_columns(knot=np.arange(len(knots)) + 1)
        return Board(faces, knots, classes, length, widths, assumed)

    # Going round the board, faces 2 and 3 are scanned against the direction of y and z.
    flat = [
        transform(
            in_millimetres(found.params, scale),
            np.array([[1, 0, 0], [0, -1, width] if k > 1 else [0, 1, 0]]),
        )
        for k, (found, scale, width) in enumerate(zip(by_face, scales, widths, strict=True))
    ]
    surface = KnotFaces(knots.columns["face"], np.concatenate(flat))
    numbers = match_faces(surface, section)
    cones = fit_cones(surface.split(numbers), section)
    _, y, z = surface.centres(section).T
    ratio = AreaRatio(*knot_area_ratios(cones, section, length))
    knots = knots.with_columns(knot=numbers, y_mm=y, z_mm=z)
    return Board(faces, knots, classes, length, widths, assumed, cones, ratio)


def _check_faces(faces: Sequence[Face], section: Section | None) -> None:
    """Refuse faces that are not of one board, or not in order round it."""
    usual = float(np.median([face.length for face in faces]))
    odd = max(faces, key=lambda face: abs(face.length - usual))
    if abs(odd.length - usual) > _LENGTH_TOLERANCE * usual:
        raise OvalisError(
            f"{odd.name}: the board is {odd.length} scan lines long here "
            f"but about {usual:.0f} in the other faces"
        )
    if section and len(faces) == 4 and section.width > _CLEARLY_WIDER * section.thickness:
        for wide, narrow in zip(faces[::2], faces[1::2], strict=True):
            if narrow.width > _CLEARLY_WIDER * wide.width:
                raise OvalisError(
                    f"{narrow.name} shows a wider face than {wide.name}. "
                    "Give the faces in order round the board, a wide one first."
                )
