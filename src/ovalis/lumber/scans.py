"""A board from its raw scans: one face, two or four."""

import os
from collections.abc import Sequence
from dataclasses import replace

import numpy as np

from ovalis.api import Detector
from ovalis.errors import OvalisError
from ovalis.geometry import Ellipses
from ovalis.geometry.gaussian import half_sides
from ovalis.io.images import ImageLike
from ovalis.lumber.board import Board, join_faces
from ovalis.lumber.capture import join_frames
from ovalis.lumber.face import Face, in_millimetres, read_face, scan_name
from ovalis.lumber.orientation import Flip, describe_flips, find_flips, flip_faces
from ovalis.lumber.outlines import extents_along
from ovalis.lumber.scale import StatedScale
from ovalis.lumber.section import KnotFaces, Section
from ovalis.lumber.soundness import Stretch, clear_lengths, joined, unsound_stretches
from ovalis.parallel import core_count, map_threads

_LENGTH_TOLERANCE = 0.05  # the share by which the faces of one board may differ in length
_CLEARLY_WIDER = 1.3  # a ratio of widths that tells a wide face from a narrow one
_SHORTEST_FACE = 0.7  # scan lines for each pixel of width; anything shorter is a single frame
_LONGEST_KNOTS = 2.2  # the median knot's length along over its width; real ones are near 1 or less
_FEWEST_KNOTS_FOR_SHAPE = 3
# Going round the board, faces 2 and 3 are scanned against the direction of y and z.
_UNROLLED = [Flip(), Flip(), Flip(across=True), Flip(across=True)]


def read_board(
    scans: Sequence[ImageLike],
    size: tuple[float, float] | None = None,
    length: float | None = None,
    mm_per_px: tuple[float, float] | None = None,
    model: str | os.PathLike[str] | Detector = "knots",
    frames: bool = False,
) -> Board:
    """Find and measure the knots in one wide face, in two faces, or in four round the board.

    Faces that are out of order, mirrored or end for end are put right where their widths and knots
    show it, and `corrections` says so.

    Args:
        scans: one raw scan, two or four, a wide face first; each a path, an array or a Pillow
            image. Five or more short ones are taken as `frames`.
        size: width and thickness in millimetres; several faces need it.
        length: in millimetres. Without it or `mm_per_px`, pixels are taken to be square, and the
            board cannot be graded.
        mm_per_px: along and across the first face.
        model: a shipped model's name, a model folder or a loaded `Detector`.
        frames: whether the scans are consecutive frames of one face, with no overlap.

    Returns:
        The board with its knots, measured in millimetres if a size or a scale was given. Several
        faces also give each knot's body and the knot area ratio.

    Raises:
        OvalisError: if a scan shows no board, the faces do not fit each other, or the scale cannot
            be a board's.

    Example:
        board = read_board([f"face{k}.png" for k in range(4)], size=(140, 38), length=1200)
        print(board.knot_count, board.area_ratio.highest)
    """
    stated = StatedScale(Section(*size) if size else None, length, mm_per_px)
    section, faces = stated.section, _read_faces(scans, frames, bool(size))
    detector = model if isinstance(model, Detector) else Detector(model)
    board = Board(faces, Ellipses(), detector.card.classes)
    if section and len(faces) > 1:
        board = _in_order(board, section)
    if (measured := stated.measure(board.faces[0])) is None:
        return _with_stretches(_searched(board, detector, [None]))
    widths = [section.span(k) for k in board.face_numbers] if section else [measured[1]]
    board = replace(
        board, length_mm=measured[0], widths_mm=widths, length_assumed=stated.assumes_square_pixels
    )
    board = _searched(board, detector, _scales(board))
    _check_knot_shapes(board)
    if section and len(faces) > 1:
        board = _turned_right(board, section)
        board = join_faces(board, _surface(board, section), section, measured[0])
    return _with_stretches(board)


def _read_faces(scans: Sequence[ImageLike], frames: bool, has_size: bool) -> list[Face]:
    if len(scans) > 4 or (frames and len(scans) > 1):
        name = f"{scan_name(scans[0])} and {len(scans) - 1} more"
        return [read_face(join_frames(scans, must_be_short=not frames), name)]
    if len(scans) not in (1, 2, 4):
        raise OvalisError(
            f"Give one face, two or all four, not {len(scans)}; or add --frames for frames of one face"
        )
    if len(scans) > 1 and not has_size:
        raise OvalisError("Several faces need the board's size, such as --size 140x38")
    faces = map_threads(read_face, scans, min(2, core_count()))
    if len(faces) > 1 and all(face.length < _SHORTEST_FACE * face.width for face in faces):
        raise OvalisError("These look like frames of one face. Add --frames to join them.")
    usual = float(np.median([face.length for face in faces]))
    odd = max(faces, key=lambda face: abs(face.length - usual))
    if abs(odd.length - usual) > _LENGTH_TOLERANCE * usual:
        others = np.median([face.length for face in faces if face is not odd])
        raise OvalisError(
            f"{odd.name}: the board is {odd.length} scan lines long here "
            f"but about {others:.0f} in the other faces"
        )
    for face in faces[1:]:
        if any(np.array_equal(face.picture, other.picture) for other in faces if other is not face):
            raise OvalisError(f"{face.name} is the same picture as another face")
    return faces


def _in_order(board: Board, section: Section) -> Board:
    """Wide and narrow faces in turn, as far as the scans' widths tell them apart."""
    faces, widest = board.faces, max(face.width for face in board.faces)
    wide = [k for k, face in enumerate(faces) if _CLEARLY_WIDER * face.width > widest]
    narrow = [k for k in range(len(faces)) if k not in wide]
    if not narrow or section.width < _CLEARLY_WIDER * section.thickness:
        return replace(board, face_numbers=[0, 2] if len(faces) == 2 else [0, 1, 2, 3])
    if len(wide) != len(narrow):
        widths = ", ".join(str(face.width) for face in faces)
        raise OvalisError(
            f"The faces are {widths} px wide, but a board has two wide and two narrow"
        )
    order = [k for pair in zip(wide, narrow, strict=True) for k in pair]
    places = ", ".join(str(k + 1) for k in order)
    moved = (
        [f"by their widths, the scans go in the order {places}"] if order != sorted(order) else []
    )
    return replace(
        board, faces=[faces[k] for k in order], face_numbers=sorted(order), corrections=moved
    )


def _scales(board: Board) -> list[tuple[float, float]]:
    """Each face's millimetres per pixel, along and across."""
    assert board.length_mm
    return [
        (board.length_mm / face.length, width / face.width)
        for face, width in zip(board.faces, board.widths_mm, strict=True)
    ]


def _searched(
    board: Board, detector: Detector, scales: Sequence[tuple[float, float] | None]
) -> Board:
    """The board with its knots, and a stretch for each large one that is in doubt."""
    by_face, stretches = [], []
    for number, face, scale in zip(board.face_numbers, board.faces, scales, strict=True):
        knots, faint = face.search(detector, scale)
        by_face.append(knots)
        ends = faint.to_boxes()[:, ::2].clip(0, face.length) * (scale[0] if scale else 1)
        stretches += [
            Stretch(number, start, stop, "perhaps a large knot") for start, stop in ends.tolist()
        ]
    return _with_knots(replace(board, stretches=stretches), by_face)


def _with_knots(board: Board, by_face: Sequence[Ellipses]) -> Board:
    numbered = zip(board.face_numbers, by_face, strict=True)
    knots = Ellipses.concatenate(found.with_columns(face=number) for number, found in numbered)
    return replace(board, knots=knots.with_columns(knot=np.arange(len(knots)) + 1))


def _outlines_mm(board: Board) -> KnotFaces:
    """The knots as they lie on the unrolled surface."""
    pairs = zip(board.knots_by_face, _scales(board), strict=True)
    params = np.concatenate([in_millimetres(found.params, scale) for found, scale in pairs])
    return KnotFaces(board.knots.columns["face"], params)


def _surface(board: Board, section: Section) -> KnotFaces:
    return flip_faces(_outlines_mm(board), _UNROLLED, section, None)


def _check_knot_shapes(board: Board) -> None:
    """Refuse a stated length that draws the knots out along the board."""
    along, across = half_sides(_outlines_mm(board).params)[~board.knots.columns["touches_edge"]].T
    if len(along) < _FEWEST_KNOTS_FOR_SHAPE or board.length_assumed:
        return
    if (stretch := np.median(along / across)) > _LONGEST_KNOTS:
        raise OvalisError(
            f"At {board.length_mm:.0f} mm, the board's knots would be {stretch:.1f} times as "
            "long as they are wide. Check the length and the size."
        )


def _turned_right(board: Board, section: Section) -> Board:
    """The board with each face lying the way that its knots show."""
    flips = find_flips(_surface(board, section), section, board.length_mm)
    faces, by_face = [], []
    for number, face, found, scale in zip(
        board.face_numbers, board.faces, board.knots_by_face, _scales(board), strict=True
    ):
        faces.append(face.flipped(flips[number]))
        moved = found.transform(flips[number].affine(face.length - 1, face.width - 1))
        by_face.append(faces[-1].measure(moved, scale))
    corrections = [*board.corrections, *describe_flips(flips)]
    length = board.length_mm or 0
    stretches = [
        each._replace(start=length - each.stop, stop=length - each.start)
        if flips[each.face].along
        else each
        for each in board.stretches
    ]
    board = replace(board, faces=faces, corrections=corrections, stretches=stretches)
    return _with_knots(board, by_face)


def _with_stretches(board: Board) -> Board:
    """The board with what is not sound wood, and the clear lengths that are left."""
    length = board.length_mm or board.faces[0].length
    widths = board.widths_mm or [board.faces[0].width]
    parts = zip(board.faces, board.face_numbers, board.knots_by_face, widths, strict=True)
    stretches = [
        stretch
        for face, number, found, width in parts
        for stretch in unsound_stretches(face, number, found, length, width, widths[0])
    ]
    board = replace(board, stretches=joined(board.stretches + stretches))
    if not board.length_mm:
        return board
    taken = [(each.start, each.stop) for each in board.stretches] + extents_along(
        _outlines_mm(board)
    )
    return replace(board, clear_lengths=clear_lengths(taken, length))
