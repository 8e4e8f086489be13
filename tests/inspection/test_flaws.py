import cv2
import numpy as np
import pytest

from ovalis import OvalisError, inspect, load
from ovalis.inspection.master import with_master
from ovalis.inspection.spec import Spec
from ovalis.synthetic.parts import FAULTS, POSITION_TOLERANCE, TOLERANCE, Plate
from ovalis.synthetic.sensor import CAMERAS, Sensor
from tests.parts import PLACES, RADIUS, drawing, holes_of, kinds, light, part, round_hole, stored
from tests.pictures import plate


def slit(width, depth):
    return lambda z: round_hole(z) | ((abs(z.imag) < width / 2) & (abs(z.real - RADIUS) < depth))


def chamfered(bore, outer, level=0.4):
    return lambda z: np.maximum(abs(z) < bore, level * (abs(z) < outer))


SCRAP = {
    "burr": ("burr", lambda z: round_hole(z) & (abs(z - RADIUS) > 3)),
    "flat": ("burr", lambda z: round_hole(z) & (z.real < RADIUS - 2)),
    "chip": ("chip", lambda z: round_hole(z) | (abs(z - RADIUS) < 3)),
    "crack": ("crack", slit(2.5, 12)),
    "hairline": ("crack", slit(1, 12)),
    "hairline by dust": (
        "crack",
        lambda z: np.maximum(slit(1, 12)(z), 0.5 * (abs(z - 26 - 5j) < 2)),
    ),
    "two hairlines": ("crack", lambda z: slit(1, 9)(z) | slit(1, 9)(-z)),
    "half a slug": ("blocked", lambda z: round_hole(z) & (z.real < 3)),
    "lobes": ("roundness", lambda z: abs(z) < RADIUS + 0.5 * np.cos(3 * np.angle(z))),
    "slug": ("blocked", lambda z: round_hole(z) & (abs(z - 2) > 12.5)),
    "wire": ("blocked", lambda z: round_hole(z) & (abs(z.real - 5) > 0.8)),
    "film": ("blocked", lambda z: 0.35 * round_hole(z)),
    "small bore": ("diameter", chamfered(15, RADIUS)),
    "small bore in a faint chamfer": ("diameter", chamfered(15, RADIUS, 0.8)),
}


@pytest.mark.parametrize(("camera", "bright"), [("linear", False), ("srgb", True)])
@pytest.mark.parametrize("name", SCRAP)
def test_a_flaw_fails_a_stored_spec_by_name(find_round, name, camera, bright):
    kind, shape = SCRAP[name]
    verdict = inspect(part(shape, len(name), camera, bright), drawing(), find_round)
    assert kind in kinds(verdict)
    assert [hole.hole for hole in verdict.parts[0].holes if hole.verdict == "FAIL"] == ["M4-1"]


def test_an_oval_of_the_right_area_fails_a_spec_without_roundness(find_round):
    spec = Spec(unit="px", holes=[{"diameter": 2 * RADIUS, "tolerance": 0.5, "count": 4}])
    oval = part(lambda z: np.hypot(1.03 * z.real, z.imag / 1.03) < RADIUS)
    assert kinds(inspect(oval, spec, find_round)) == ["roundness"]


def test_the_form_is_measured_and_drawn(find_round):
    picture = part(slit(10, 4), turn=np.pi / 2)
    verdict = inspect(picture, drawing(), find_round)
    hole, good = verdict.parts[0].holes[:2]
    assert (hole.flaw, hole.inscribed) == pytest.approx((4.2, 40), abs=0.4)
    assert hole.enclosing == pytest.approx(44.3, abs=0.5)
    assert hole.flaw_degrees == pytest.approx(90, abs=12)
    assert (good.inscribed, good.enclosing, good.roundness) == pytest.approx((40, 40, 0), abs=0.15)
    x, y = round(3 * hole.cx + 1), round(3 * (hole.cy + RADIUS + 4) + 1)
    assert (verdict.overlay(picture)[y - 2 : y + 3, x] == (255, 230, 0)).all(axis=1).any()

    lobed = inspect(part(SCRAP["lobes"][1]), drawing(), find_round).parts[0].holes[0]
    assert (lobed.measured, lobed.roundness) == pytest.approx((40, 1), abs=0.1)
    slug = inspect(part(lambda z: round_hole(z) & (abs(z + 3) > 9)), drawing(), find_round)
    assert slug.parts[0].holes[0].open_share == pytest.approx(1 - (9 / RADIUS) ** 2, abs=0.02)


@pytest.mark.parametrize("bright", [False, True])
def test_scratches_dust_and_uneven_light_pass(find_round, bright):
    clean = light(holes_of(), bright=bright)
    marks = np.zeros(clean.shape, np.float32)
    for ends in (((30, 60), (200, 90)), ((150, 10), (148, 190)), ((20, 148), (200, 150))):
        cv2.line(marks, *ends, 0.25, 1)
    for place in ((70, 44), (122, 75), (177, 128)):
        cv2.circle(marks, place, 2, 0.8, -1)
    material = np.abs(clean - clean[0, 0]) < 0.35
    marks = cv2.GaussianBlur(marks * material, (0, 0), 1) * (0.7 if bright else -0.7)
    lit = (clean + marks) * np.linspace(0.65, 1.15, clean.shape[1])
    assert inspect(stored(lit), drawing(), find_round).faults == []


@pytest.mark.parametrize("camera", ["linear", "srgb"])
@pytest.mark.parametrize("width", [5, 9])
def test_a_good_bore_in_a_chamfer_passes(find_round, width, camera):
    shape = chamfered(RADIUS, RADIUS + width)
    verdict = inspect(part(shape, camera=camera, bright=False, others=shape), drawing(), find_round)
    assert verdict.faults == []
    assert verdict.holes.diameter == pytest.approx(2 * RADIUS, abs=0.15)


def test_a_speck_below_the_limit_does_not_hide_its_hole(find_round):
    picture = part(lambda z: round_hole(z) & (abs(z - 1) > 4))
    assert inspect(picture, drawing(ignore_below=10), find_round).passed
    assert kinds(inspect(picture, drawing(), find_round)) == ["blocked"]
    slug = part(SCRAP["slug"][1])
    assert kinds(inspect(slug, drawing(ignore_below=35), find_round)) == ["blocked"]


def test_a_clipped_picture_is_not_measured_until_a_master_is(find_round):
    def clipped(radius, exposure=1.0):
        shape = lambda z: abs(z) < radius  # noqa: E731
        return stored(exposure * light(holes_of(shape, radius, others=shape)), "clipped")

    verdict = inspect(clipped(RADIUS), drawing(), find_round)
    assert set(kinds(verdict)) == {"unmeasured"}
    assert "Lower the exposure" in verdict.faults[0].message
    spec = with_master(drawing(), clipped(RADIUS), find_round)
    good = inspect(clipped(RADIUS + 0.1), spec, find_round)
    assert good.passed
    assert good.holes.diameter == pytest.approx(2 * RADIUS + 0.2, abs=0.05)
    assert set(kinds(inspect(clipped(RADIUS - 0.4), spec, find_round))) == {"diameter"}
    # More light makes small holes look right.
    assert not inspect(clipped(RADIUS - 0.4, exposure=1.6), spec, find_round).passed
    with pytest.raises(OvalisError, match="not a good one: missing"):
        with_master(drawing(), part(lambda z: 0 * abs(z)), find_round)


def two_plates(second):
    """Dark plates on a bright table."""
    picture = light([*holes_of(), *holes_of(second, 2, middle=330 + 100j)], (200, 440))
    picture[:, 212:228] = picture.max()
    return stored(picture)


def test_each_of_several_parts_has_its_verdict(find_round):
    assert [own.passed for own in inspect(two_plates(round_hole), drawing(), find_round).parts] == [
        True,
        True,
    ]
    verdict = inspect(two_plates(SCRAP["chip"][1]), drawing(), find_round)
    assert [own.passed for own in verdict.parts] == [True, False]
    assert verdict.faults[0].message.startswith("part 2, hole M4-1")


def test_a_surplus_hole_is_not_a_second_part(find_round):
    spec = Spec(unit="px", holes=[{"diameter": 2 * RADIUS, "tolerance": 0.5, "count": 1}])
    picture = light(holes_of(places=PLACES[:2]))
    assert kinds(inspect(stored(picture), spec, find_round)) == ["extra"]
    picture[:, 104:116] = picture.max()
    assert [own.passed for own in inspect(stored(picture), spec, find_round).parts] == [True, True]


@pytest.mark.parametrize("direction", np.arange(0, 3, 0.5))
def test_a_stray_hole_among_four_shows_its_whole_error(find_round, direction):
    places = PLACES + np.array([1.6 * np.exp(1j * direction), 0.08, -0.08j, 0])
    (found,) = inspect(part(places=places), drawing(), find_round).parts
    assert [hole.faults for hole in found.holes] == ["position", "", "", ""]
    assert found.holes[0].off_position == pytest.approx(1.6, abs=0.2)


def test_a_flipped_part_passes_only_if_the_spec_allows(find_round):
    picture = part(turn=1)[::-1]
    assert not inspect(picture, drawing(), find_round).passed
    (flipped,) = inspect(picture, drawing(allow_flip=True), find_round).parts
    assert flipped.passed and flipped.flipped
    assert not inspect(part(turn=1), drawing(allow_flip=True), find_round).parts[0].flipped


def test_no_rendered_scrap_passes_and_good_plates_do(find_round, rng):
    for number, fault in enumerate([*FAULTS, None, None, None, None]):
        plate = Plate.random(rng)
        sensor = Sensor.random(CAMERAS[number % (4 if fault else 2)], rng)
        hole = {
            "diameter": plate.diameter,
            "tolerance": TOLERANCE,
            "roundness": TOLERANCE,
            "count": 4,
        }
        hole["positions"] = [(place.real, place.imag) for place in plate.places]
        spec = Spec(unit="px", position_tolerance=POSITION_TOLERANCE, holes=[hole])
        picture = sensor.photograph(plate.render(rng, fault)[0], rng)
        assert inspect(picture, spec, find_round).passed == (fault is None), fault


def test_one_narrow_chamfer_among_many_holes_is_seen_through(find_round):
    places = [complex(30 + 40 * k, 30 + 40 * j) for j in range(4) for k in range(5)]
    holes = [
        (at, chamfered(*((11, 14, 0.5) if k == 7 else (12.5, 0)))) for k, at in enumerate(places)
    ]
    spec = Spec(unit="px", holes=[{"diameter": 25, "tolerance": 0.5, "count": 20}])
    verdict = inspect(stored(light(holes)), spec, find_round)
    (row,) = {fault.row for fault in verdict.faults}
    assert verdict.holes.diameter[row] == pytest.approx(22, abs=0.3)


@pytest.mark.parametrize("seed", range(3))
def test_a_wall_on_one_side_is_not_taken_for_a_chamfer(find_round, seed):
    def walled(z):
        floor = (0.95 + 0.002 * z.real) * (abs(z - 4) < RADIUS)
        return (abs(z) < RADIUS) * np.maximum(floor, 0.78)

    picture = stored(light(holes_of(walled, others=walled), bright=False), seed=seed)
    verdict = inspect(picture, drawing(gamma=1), find_round)
    assert verdict.holes.diameter == pytest.approx(2 * RADIUS, abs=0.5)


def test_an_exact_extra_hole_fails_though_the_model_doubts_it():
    def doubt_small_ones(picture, found):
        return found.with_columns(score=np.where(found.diameter < 30, 0.1, found.score))

    doubter = load()
    doubter.stages = [*doubter.stages, doubt_small_ones]
    spec = Spec(unit="px", holes=[{"diameter": 40, "tolerance": 1, "count": 2}])
    holes = [(40, 50, 20), (150, 50, 20)]
    assert inspect(plate(holes), spec, doubter).passed
    assert kinds(inspect(plate([*holes, (100, 110, 10)]), spec, doubter)) == ["extra"]


@pytest.mark.parametrize(
    ("seed", "camera"),
    [([44, 0, 215], "sharpened"), ([46, 0, 725], "srgb"), ([50, 0, 11], "sharpened")],
)
def test_a_chamfer_whose_two_edges_cannot_be_fitted_does_not_pass(find_round, seed, camera):
    rng = np.random.default_rng(seed)
    scrap, sensor = Plate.random(rng), Sensor.random(camera, rng)
    picture = sensor.photograph(scrap.render(rng, "chamfer")[0], rng)
    spec = Spec(unit="px", holes=[{"diameter": scrap.diameter, "tolerance": TOLERANCE, "count": 4}])
    assert kinds(inspect(picture, spec, find_round)) == ["unmeasured"]
