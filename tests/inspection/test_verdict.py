import numpy as np
import pytest

from ovalis import OvalisError
from ovalis.inspection.spec import Spec
from ovalis.inspection.verdict import draft_spec, inspect
from ovalis.io.images import write_image
from ovalis.synthetic.camera import Camera

CAMERA = Camera(480, 400, px_per_mm=5)
PART = np.array(
    [
        (-20, -15, 2, 2, 0),
        (20, -15, 2, 2, 0),
        (20, 15, 2, 2, 0),
        (-20, 15, 2, 2, 0),
        (5, 0, 6, 6, 0),
    ],
    float,
)
SPEC = """
unit = "mm"
mm_per_px = 0.2
position_tolerance = 0.1

[[holes]]
name = "bolt"
diameter = 4
tolerance = 0.1
roundness = 0.1
count = 4
positions = [[-20, -15], [20, -15], [20, 15], [-20, 15]]

[[holes]]
Diameter = 12
tolerance = 0.1
count = 1
positions = [[5, 0]]
"""


@pytest.fixture
def spec(tmp_path):
    (tmp_path / "part.toml").write_text("\ufeff" + SPEC, encoding="utf-8")
    return Spec.load(tmp_path / "part.toml")


def photograph(holes, rng, shift=0):
    centres = (
        holes[:, :2] @ (1, 1j) * np.exp(1j * rng.uniform(0, 7))
        + complex(*rng.uniform(-5, 5, 2))
        + shift
    )
    return CAMERA.photograph(np.column_stack([centres.real, centres.imag, holes[:, 2:]]), rng)


def changed(row, change):
    holes = PART.copy()
    holes[row] += change
    return holes


@pytest.mark.parametrize(
    ("holes", "kinds"),
    [
        (PART, []),
        (changed(1, (0, 0, 0.08, 0.08, 0)), ["diameter"]),
        (changed(2, (0.16, 0, 0, 0, 0)), ["position"]),
        (changed(3, (0, 0, 0.04, -0.04, 0)), ["roundness"]),
        (PART[1:], ["missing"]),
        (np.vstack([PART, (-8, 0, 2, 2, 0)]), ["extra"]),
    ],
)
def test_each_fault_is_named_however_the_part_lies(spec, find_round, rng, holes, kinds):
    for _ in range(4):
        assert [
            fault.kind for fault in inspect(photograph(holes, rng), spec, find_round).faults
        ] == kinds


def test_a_missing_hole_is_marked_where_it_belongs(spec, find_round, rng):
    image = CAMERA.photograph(PART[1:], rng)
    verdict = inspect(image, spec, find_round)
    x, y = CAMERA.project(PART[0, :2])
    assert verdict.missing.params[0, :2] == pytest.approx((x, y), abs=0.2)
    assert verdict.overlay(image)[round(2 * y), round(2 * x)].tolist() == [255, 55, 55]


def test_what_was_not_measured_never_passes(spec, find_round, rng):
    assert not inspect(np.zeros((400, 480), np.uint8), spec, find_round).passed
    cut = inspect(CAMERA.photograph(PART, rng)[:, 138:], spec, find_round)
    assert [fault.kind for fault in cut.faults] == ["unmeasured"] * 2


def test_a_spec_may_be_given_by_its_path(spec, find_round, rng, tmp_path):
    assert inspect(photograph(PART, rng), tmp_path / "part.toml", find_round).passed
    assert not inspect(photograph(PART[1:], rng), str(tmp_path / "part.toml"), find_round).passed


def test_the_exit_status_is_that_of_the_worst_part(spec, run, rng, tmp_path):
    write_image(tmp_path / "good.png", photograph(PART, rng))
    write_image(tmp_path / "bad.png", photograph(PART[1:], rng))
    (tmp_path / "broken.png").write_bytes(b"not a picture")
    assert run("inspect", "good.png", "--spec", "part.toml").status == 0
    failed = run("inspect", "bad.png", "good.png", "--spec", "part.toml")
    assert failed.status == 1
    assert "bad.png: FAIL" in failed.out and "good.png: PASS" in failed.out
    assert run("inspect", "bad.png", "broken.png", "--spec", "part.toml").status == 2


def test_counts_alone(spec, find_round, rng):
    holes = [hole.model_copy(update={"positions": None}) for hole in spec.holes]
    loose = spec.model_copy(update={"holes": holes, "position_tolerance": None})
    assert inspect(photograph(changed(0, (9, 2, 0, 0, 0)), rng), loose, find_round).passed
    assert [
        fault.message for fault in inspect(photograph(PART[1:], rng), loose, find_round).faults
    ] == ["missing: hole bolt-4"]


def test_a_drafted_spec_passes_its_like(tmp_path, find_round, rng):
    (tmp_path / "draft.toml").write_text(
        draft_spec(photograph(PART, rng), find_round, 0.2).to_toml()
    )
    spec = Spec.load(tmp_path / "draft.toml")
    assert [(hole.count, round(hole.diameter, 1)) for hole in spec.holes] == [(4, 4), (1, 12)]
    assert inspect(photograph(PART, rng), spec, find_round).passed
    assert not inspect(photograph(PART[:-1], rng), spec, find_round).passed


@pytest.mark.parametrize(
    ("old", "new", "message"),
    [
        ("roundness", "roundnes", "unknown key 'holes 1 roundnes'"),
        ("count = 4", "count = 5", "4 positions"),
        ("0.2", "0,2", "line 3"),
        ("position_tolerance = 0.1", "", "go together"),
        ("tolerance = 0.1\nround", "tolerance = nan\nround", "tolerance"),
    ],
)
def test_a_mistyped_spec_is_an_error(tmp_path, old, new, message):
    (tmp_path / "part.toml").write_text(SPEC.replace(old, new))
    with pytest.raises(OvalisError, match=message):
        Spec.load(tmp_path / "part.toml")
