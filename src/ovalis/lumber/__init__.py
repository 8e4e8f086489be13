"""Whole boards: straightening scans, finding each knot once, and joining four faces in 3-D."""

from ovalis.geometry.cone import Cone
from ovalis.lumber.align import Alignment, align
from ovalis.lumber.area_ratio import knot_area_ratios
from ovalis.lumber.board import Board
from ovalis.lumber.cones import KnotBody, fit_cone, fit_cones
from ovalis.lumber.crops import square_crops
from ovalis.lumber.face import Face, read_face
from ovalis.lumber.grading import Grade, grade
from ovalis.lumber.limits import GradingRules
from ovalis.lumber.matching import match_confidence, match_faces
from ovalis.lumber.pith import find_pith
from ovalis.lumber.report import write_report
from ovalis.lumber.scans import read_board
from ovalis.lumber.section import KnotFaces, Section

__all__ = [
    "Alignment",
    "Board",
    "Cone",
    "Face",
    "Grade",
    "GradingRules",
    "KnotBody",
    "KnotFaces",
    "Section",
    "align",
    "find_pith",
    "fit_cone",
    "fit_cones",
    "grade",
    "knot_area_ratios",
    "match_confidence",
    "match_faces",
    "read_board",
    "read_face",
    "square_crops",
    "write_report",
]
