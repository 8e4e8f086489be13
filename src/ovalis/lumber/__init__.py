"""Whole boards: straightening scans, finding each knot once, and joining four faces in 3-D."""

from ovalis.lumber.align import Alignment, align
from ovalis.lumber.board import Board, read_board
from ovalis.lumber.cones import Cone, fit_cone, knot_area_ratios
from ovalis.lumber.crops import square_crops
from ovalis.lumber.face import Face, read_face
from ovalis.lumber.grading import Grade, GradingRules, grade
from ovalis.lumber.matching import match_faces
from ovalis.lumber.report import write_report
from ovalis.lumber.section import KnotFaces, Section

__all__ = [
    "Alignment",
    "Board",
    "Cone",
    "Face",
    "Grade",
    "GradingRules",
    "KnotFaces",
    "Section",
    "align",
    "fit_cone",
    "grade",
    "knot_area_ratios",
    "match_faces",
    "read_board",
    "read_face",
    "square_crops",
    "write_report",
]
