"""The round holes of an Excellon drill file, whose dialects often leave the decimal point open."""

import logging
import re
from pathlib import Path
from typing import Any

import numpy as np

from ovalis.arrays import Floats
from ovalis.errors import OvalisError, needs_extra
from ovalis.inspection.nearest import Points

_BESIDE_ALLEGROS = ("nc_param.txt", "ncdrill.log")  # files that hold its number format
_LARGEST_INCH_TOOL = 0.26  # the smallest tool of a file in inches is below this
_MOST_OVERLAPPING = 0.25  # of the holes; some boards drill a slot as a row of them

_TOOL = re.compile(r"^T\d+(?:[BFHSZ][.\d]+)*C([.\d]+)", re.MULTILINE)
_NOT_EXCELLON = re.compile(r"[\x00-\x08]|%FS")
_SLOT = re.compile(r"^[XY].*G85.*$", re.MULTILINE)
_FOR_THE_MACHINE = re.compile(r"^(?:R,[A-Z]+|/|DETECT,.*|ATC,.*|TCST,.*|M47,.*)\s*$", re.MULTILINE)
_SPEEDS = re.compile(r"[BFHSZ]-?[.\d]+")
_KICADS_FORMAT = re.compile(r"^; ?FORMAT=\{(\d:\d).*", re.MULTILINE)
_STATED_FORMAT = re.compile(r"FILE_FORMAT=|; Format\s*:|^(?:METRIC|INCH).*0\.0", re.MULTILINE)
_NO_POINT = re.compile(r"^[XY][-+]?\d{3,}(?![.\d])", re.MULTILINE)
_log = logging.getLogger("ovalis")


def drilled_circles(path: Path) -> Floats:
    """(N, 3) x, y and diameter in millimetres."""
    with needs_extra("cad"):
        from gerbonara.excellon import ExcellonFile
        from gerbonara.utils import MM
    text = _KICADS_FORMAT.sub(r";FILE_FORMAT=\1", path.read_text("latin-1"))
    if _NOT_EXCELLON.search(text):
        raise OvalisError(f"{path} is a binary or a Gerber file. Export an ASCII Excellon file.")
    text, slots = _SLOT.subn("", text)
    allegros = not _TOOL.search(text) and any((path.parent / n).is_file() for n in _BESIDE_ALLEGROS)
    try:
        if allegros:
            drills = ExcellonFile.open(path)
        else:
            drills = ExcellonFile.from_string(_plain(text), _usual_settings(text), path.name)
        rows = [
            (MM(hole.x, hole.unit), MM(hole.y, hole.unit), MM(hole.tool.diameter, hole.tool.unit))
            for hole in drills.drills()
        ]
    except Exception as error:  # gerbonara has many kinds for a damaged file
        raise OvalisError(f"{path} is not a readable Excellon drill file: {error}") from None
    if slots := slots + len(list(drills.slots())):
        _log.info(f"Left out: slots, of which the file has {slots}")
    circles = np.array(rows, float).reshape(-1, 3)
    if len(circles) and _NO_POINT.search(text) and not (allegros or _STATED_FORMAT.search(text)):
        _place_the_point(circles, path)
    return circles


def _plain(text: str) -> str:
    """Without what is only for the drilling machine, which gerbonara refuses or misreads."""
    text = _FOR_THE_MACHINE.sub("", text)
    text = re.sub(r"(?m)^T\d.*", lambda tool: _SPEEDS.sub("", tool[0]), text)
    if re.search(r"(?m)^T0+C", text):  # elsewhere, tool 0 only ends the program
        text = re.sub(r"(?m)^T0+(?!\d)", "T9999", text)
    # A tool that is defined right above its holes is selected too.
    return re.sub(r"(?m)^(T\d+)(C[.\d]+)\s*\n(?=[XY])", r"\1\2\n\1\n", text)


def _usual_settings(text: str) -> Any:
    """The standard's number format for the tools' unit. What the file states overrides it."""
    from gerbonara.cam import FileSettings
    from gerbonara.utils import MM, Inch

    if not (sizes := _TOOL.findall(text)):
        return None
    stated = re.search(r"(?m)^(?:(INCH|M72)|METRIC|M71)", text)
    inches = stated[1] if stated else min(map(float, sizes)) < _LARGEST_INCH_TOOL
    unit, digits = (Inch, (2, 4)) if inches else (MM, (3, 3))
    return FileSettings(unit=unit, number_format=digits, zeros="leading")


def _place_the_point(circles: Floats, path: Path) -> None:
    """Where the usual number format makes the holes overlap, the file has one decimal fewer."""
    places = circles[:, :2] @ (1, 1j)
    gaps, nearest = Points(places).nearest(places, beyond=0.0)
    if np.mean(2 * gaps < circles[:, 2] + circles[nearest, 2]) > _MOST_OVERLAPPING:
        circles[:, :2] *= 10
    width, height = np.ptp(circles[:, :2], axis=0)
    _log.warning(
        f"{path} does not state its number format. Check that its holes span {width:.1f} x "
        f"{height:.1f} mm. If not, put a line such as ;FILE_FORMAT=2:5 after M48."
    )
