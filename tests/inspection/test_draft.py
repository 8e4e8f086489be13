import statistics

import ezdxf
import numpy as np
import pytest

from ovalis import OvalisError, inspect
from ovalis.inspection.drawings import draft_from_drawing
from ovalis.inspection.spec import Spec
from ovalis.inspection.verdict import draft_spec
from ovalis.io.images import write_image
from tests.parts import PLACES, RADIUS, drawing, holes_of, kinds, light, part, round_hole, stored
from tests.pictures import read_rows


def washer(outside=50, bore=20, off=0, gap=0):
    def ring(z):
        return (abs(z) < outside) & (abs(z - off) >= bore) & ~((abs(z.imag) < gap) & (z.real > 0))

    return stored(light([(110 + 100j, ring)], bright=False))


def sized(radius):
    return lambda z: abs(z) < radius


def test_a_draft_knows_a_washer(find_round, tmp_path):
    (tmp_path / "washer.toml").write_text(draft_spec(washer(), find_round, 0.2).to_toml())
    spec = Spec.load(tmp_path / "washer.toml")
    assert inspect(np.roll(washer(), 9, axis=1), spec, find_round).passed
    assert "polarity" in kinds(inspect(washer(outside=20, bore=0), spec, find_round))
    assert kinds(inspect(washer(outside=42), spec, find_round)) == ["diameter"]
    assert kinds(inspect(washer(off=3), spec, find_round)) == ["concentricity"]
    assert "crack" in kinds(inspect(washer(gap=2), spec, find_round))
    pair = inspect(np.hstack([washer(), washer(off=3)]), spec, find_round)
    assert [own.passed for own in pair.parts] == [True, False]


def test_a_keyway_of_the_good_part_hides_no_chip_elsewhere(find_round):
    def keyed(z):
        return round_hole(z) | ((abs(z.imag) < 4) & (abs(z.real - RADIUS) < 6))

    spec = draft_spec(part(keyed, 0.3), find_round)
    assert inspect(part(keyed, 2.5), spec, find_round).passed
    chipped = part(lambda z: keyed(z) | (abs(z + RADIUS) < 3), 2.5)
    assert kinds(inspect(chipped, spec, find_round)) == ["chip"]


def test_tolerances_follow_the_spread_of_several_parts(find_round):
    radii = [19.7, 20.0, 20.1, 20.4]
    parts = [part(sized(radius), radius, others=sized(radius)) for radius in radii]
    (holes,) = draft_spec(parts, find_round).holes
    assert holes.diameter == pytest.approx(2 * statistics.mean(radii), abs=0.03)
    assert holes.tolerance == pytest.approx(4 * statistics.stdev(4 * radii) * 2, abs=0.15)
    with pytest.raises(OvalisError, match="Image 2 shows 3 of the 4 holes"):
        draft_spec([parts[0], part(sized(0))], find_round)


def test_a_draft_takes_filters_and_says_what_it_leaves_out(run, tmp_path):
    holes = [*holes_of(sized(9)), (215 + 100j, round_hole)]
    write_image(tmp_path / "good.png", stored(light(holes)))
    done = run(
        "inspect", "good.png", "--draft", "part.toml", "--diameter", "30:", "--draw", "marked"
    )
    assert (
        "3 x 40 px" in done.out
        and "Left out 1, at the border of the image: at (215, 100)" in done.out
    )
    assert (tmp_path / "marked/good.png.overlay.jpg").exists()
    assert run("inspect", "good.png", "--spec", "part.toml").status == 0
    write_image(tmp_path / "extra.png", stored(light([*holes, (112 + 98j, sized(9))])))
    assert "not in the spec" in run("inspect", "extra.png", "--spec", "part.toml").out

    assert run("inspect", "good.png", "--spec", "part.toml", "--polarity", "dark").status == 2
    with (tmp_path / "part.toml").open("a") as file:
        file.write("# checked\n")
    assert "has been changed" in run("inspect", "good.png", "--draft", "part.toml").err


@pytest.mark.parametrize(("units", "per_mm"), [(4, 1), (1, 1 / 25.4), (0, 1), (6, 1)])
def test_a_draft_from_a_dxf_drawing(run, tmp_path, units, per_mm):
    sheet = ezdxf.new(setup=["linetypes"], units=units)
    view, radius = sheet.modelspace(), 0.1 * RADIUS * per_mm
    first, second, third, fourth = ((z.real, -z.imag) for z in 0.1 * per_mm * PLACES)
    view.add_circle(first, radius)
    view.add_circle((-second[0], second[1]), radius, {"extrusion": (0, 0, -1)})
    view.add_arc(third, radius, 0, 180)
    view.add_arc(third, radius, 180, 360)
    sheet.blocks.new("hole").add_circle((0, 0), radius)
    view.add_blockref("hole", fourth)
    view.add_circle(first, 1.4 * radius, {"linetype": "CENTER"})
    view.add_arc((30, 30), radius, 0, 90)
    sheet.saveas(tmp_path / "part.dxf")
    assert "4 x 4 mm" in run("inspect", "part.dxf", "--draft", "part.toml", "--mm-per-px", 0.1).out
    write_image(tmp_path / "good.png", part(turn=1))
    assert run("inspect", "good.png", "--spec", "part.toml").status == 0


def test_a_draft_from_a_drill_file(tmp_path):
    text = "M48\nINCH,LZ\nT1C0.0400\nT2C0.1250\n%\nT1\nX01000Y02000\nX01500Y02000\nT2\nX0025Y003\nM30\n"
    (tmp_path / "board.drl").write_text(text.replace("M48\n", "M48\n;FILE_FORMAT=2:4\n"))
    small, large = draft_from_drawing(tmp_path / "board.drl").holes
    assert (small.diameter, large.diameter) == (1.016, 3.175)
    assert small.positions == [(25.4, -50.8), (38.1, -50.8)]
    assert draft_from_drawing(tmp_path / "board.drl", diameter_mm=(2, None)).holes == [large]
    for name in ("notes.txt", "part.dxf"):
        (tmp_path / name).write_text("not a drawing")
        with pytest.raises(OvalisError, match=name):
            draft_from_drawing(tmp_path / name)


def test_tables_name_each_hole_however_the_part_is_turned(run, tmp_path):
    text = drawing().to_toml().replace('"M4"', '"=M4"')
    (tmp_path / "part.toml").write_text(text)
    diameters = [40.1, 40.2, 40.3]
    for number, diameter in enumerate(diameters):
        write_image(tmp_path / f"parts/{number}.png", part(sized(diameter / 2), 2 * number))
    write_image(tmp_path / "parts/3.png", part(sized(0), 5))
    (tmp_path / "parts/4.png").write_text("no picture")
    tables = "--csv", "holes.csv", "--summary", "parts.csv", "--stats", "stats.csv"
    done = run("inspect", "parts", "--spec", "part.toml", *tables)
    assert done.status == 2 and "=M4-1: mean 40." in done.out

    first = [row for row in read_rows(tmp_path / "holes.csv") if row["hole"] == "'=M4-1"]
    assert [float(row["measured"]) for row in first[:3]] == pytest.approx(diameters, abs=0.03)
    assert [float(row["deviation"]) for row in first[:3]] == pytest.approx(
        [0.1, 0.2, 0.3], abs=0.03
    )
    assert (first[3]["measured"], first[3]["verdict"], first[3]["faults"]) == (
        "",
        "FAIL",
        "missing",
    )
    verdicts = [row["verdict"] for row in read_rows(tmp_path / "parts.csv")]
    assert verdicts == ["PASS", "PASS", "PASS", "FAIL", "ERROR"]
    stats = read_rows(tmp_path / "stats.csv")[0]
    assert (stats["hole"], stats["measured"], stats["failed"]) == ("'=M4-1", "3", "1")
    assert float(stats["cpk"]) == pytest.approx((0.5 - 0.2) / (3 * 0.1), abs=0.2)
