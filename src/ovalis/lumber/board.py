"""A measured board: its knots on each face, joined in 3-D, and what a person should look at."""

from dataclasses import dataclass, field, replace

import numpy as np

from ovalis.arrays import Floats, Ints
from ovalis.geometry import Ellipses
from ovalis.lumber.area_ratio import AreaRatio, knot_area_ratios, margin_area_ratio
from ovalis.lumber.cones import KnotBody, fit_cones
from ovalis.lumber.face import Face
from ovalis.lumber.matching import match_confidence, match_faces
from ovalis.lumber.outlines import touches_edge
from ovalis.lumber.section import KnotFaces, Section
from ovalis.lumber.soundness import Stretch

_FEWEST_STRAYS = 3  # knots on a face, of which some would be seen on another
_SURE_MATCH = 0.7  # the confidence below which a match that sets the ratio is pointed out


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
    """For two or four faces: knot k is `cones[k - 1]`."""
    area_ratio: AreaRatio | None = None
    """For four faces. For two, it counts only what those show."""
    margin_ratio: AreaRatio | None = None
    """The same within the outer quarter of the width, on the worse side."""
    face_numbers: list[int] = field(default_factory=lambda: [0])
    """Where each face lies round the board, 0 to 3."""
    corrections: list[str] = field(default_factory=list)
    """What was wrong with the faces' order or direction, and has been put right."""
    stretches: list[Stretch] = field(default_factory=list)
    """Parts that are not sound, full-width wood."""
    doubts: list[str] = field(default_factory=list)
    """Anything else that a person should check."""
    clear_lengths: Floats = field(default_factory=lambda: np.empty((0, 2)))
    """(N, 2): the millimetres at which each length with no knot and no such stretch begins and ends."""

    @property
    def knot_count(self) -> int:
        """The number of knots. One that shows on several faces counts once."""
        return int(self.knots.columns["knot"].max(initial=0))

    @property
    def knots_by_face(self) -> list[Ellipses]:
        """The rows of `knots` for each of `faces`."""
        return [self.knots[self.knots.columns["face"] == number] for number in self.face_numbers]


def join_faces(board: Board, surface: KnotFaces, section: Section, length: float) -> Board:
    """The board with its knots matched and given bodies. `surface` has a row for each of theirs."""
    numbers = match_faces(surface, section)
    confidence = match_confidence(surface, numbers, section)
    cones = fit_cones(surface.split(numbers), section)
    _, y, z = surface.centres(section).T
    volumes = np.array([cone.volume for cone in cones])[numbers - 1]
    knots = board.knots.with_columns(
        knot=numbers, y_mm=y, z_mm=z, volume_mm3=volumes, match_confidence=confidence
    )
    ratio = AreaRatio(*knot_area_ratios(cones, section, length))
    unsure = set(numbers[confidence < _SURE_MATCH].tolist()) & set(ratio.worst_knots)
    doubts = [f"the faces of knot {knot} may be matched wrongly" for knot in sorted(unsure)]
    return replace(
        board,
        knots=knots,
        cones=cones,
        area_ratio=ratio,
        margin_ratio=margin_area_ratio(cones, section, length),
        doubts=[*board.doubts, *_stray_faces(surface, numbers, section), *doubts],
    )


def _stray_faces(surface: KnotFaces, numbers: Ints, section: Section) -> list[str]:
    """The faces whose knots should go on to another face, and of which none does."""
    is_joined = np.bincount(numbers)[numbers] > 1
    should_join = touches_edge(surface, section) & (len(set(surface.face)) > 2)
    return [
        f"no knot of face {face} goes on to another, so it may be turned or of another board"
        for face in range(4)
        if not is_joined[own := surface.face == face].any()
        and (should_join[own].any() or own.sum() >= _FEWEST_STRAYS)
    ]
