"""The ways in which different programs write the same holes."""

import ezdxf
import numpy as np
import pytest

from ovalis import OvalisError
from ovalis.inspection.drawings import draft_from_drawing

# Each has holes of 0.04 inches at (1, 0.5), (1.1, 0.5) and (1.1, 0.6).
DIALECTS = {
    "drilled slot": "M48 INCH T1C0.04 % G05 T1 X1.0Y0.5 X1.1Y0.5 X2.0Y1.0G85X2.1Y1.0 G05 X1.1Y0.6 T0",
    "no header": "% T1C0.04F200S100 X010000Y005000 X011000Y005000 X011000Y006000",
    "tool 0": "M72 M48 T0C0.04 T1C0.1 % T0 X10000Y5000 X11000 Y6000",
    "three decimals": "M48 INCH,TZ T01F00S00C0.040 % T01 X1000Y500 X1100Y500 X1100Y600",
    "unit after the tools": "M48 T01C1.016 R,H / % G90 M71 T01 X25400Y12700 X27940 Y15240 T00",
    "format in a comment": "M48 ;FORMAT={4:2/absolute/metric} METRIC,TZ T1C1.016 % T1 X2540Y1270 X2794 Y1524",
}


@pytest.mark.parametrize("dialect", DIALECTS)
def test_each_dialect_of_excellon(tmp_path, dialect):
    (tmp_path / "board.drl").write_text("\r\n".join([*DIALECTS[dialect].split(), "M30", ""]))
    (holes,) = draft_from_drawing(tmp_path / "board.drl").holes
    assert holes.diameter == 1.016
    assert holes.positions == [(25.4, -12.7), (27.94, -12.7), (27.94, -15.24)]


def test_a_guessed_number_format_is_said(tmp_path, caplog):
    (tmp_path / "board.drl").write_text("\n".join(DIALECTS["three decimals"].split()))
    draft_from_drawing(tmp_path / "board.drl")
    assert "span 2.5 x 2.5 mm" in caplog.text


@pytest.mark.parametrize("content", [b"\x54\x80\x01\x02", b"%FSLAX24Y24*%\n%MOIN*%\n"])
def test_other_files_of_a_board_are_refused(tmp_path, content):
    (tmp_path / "board.drl").write_bytes(content)
    with pytest.raises(OvalisError, match="binary or a Gerber"):
        draft_from_drawing(tmp_path / "board.drl")


def test_each_way_to_draw_a_circle_counts_and_nothing_else(tmp_path):
    def polygon(x, corners):
        return [(z.real, z.imag) for z in x + 2 * np.exp(2j * np.pi * np.arange(corners) / corners)]

    sheet = ezdxf.new(setup=True, units=4)
    view = sheet.modelspace()
    view.add_ellipse((0, 0), (2, 0), 1)
    view.add_ellipse((10, 0), (2, 0), 1).to_spline()
    view.add_lwpolyline(polygon(20, 48), close=True)
    view.add_lwpolyline([(28, 0, 1), (32, 0, 1)], "xyb", close=True)

    view.add_lwpolyline(polygon(40, 6), close=True)
    view.add_ellipse((50, 0), (2, 0), 0.9)
    for _ in range(2):
        view.add_arc((60, 0), 2, 0, 180)
    view.add_linear_dim(
        (0, 20), (0, 10), (30, 10), override={"dimblk": "DOTBLANK", "dimtsz": 0}
    ).render()
    sheet.saveas(tmp_path / "part.dxf")
    holes = draft_from_drawing(tmp_path / "part.dxf").holes
    assert [hole.diameter for hole in holes] == pytest.approx([4] * len(holes), abs=0.002)
    places = sorted(place for hole in holes for place in hole.positions)
    np.testing.assert_allclose(places, [(0, 0), (10, 0), (20, 0), (30, 0)], atol=0.002)
