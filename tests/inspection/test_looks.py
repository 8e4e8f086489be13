"""Holes with a thread and a glint, which are judged against their pictures in the spec."""

import numpy as np
import pytest

from ovalis import OvalisError, inspect
from ovalis.inspection.draft import make_draft
from ovalis.inspection.spec import Spec
from tests.parts import PLACES, RADIUS, holes_of, kinds, light, stored


def threaded(z):
    """A coil glints in its bore, and its rim is rough towards +x."""
    coils = np.where(abs(z.real + 9) < 3, 0.2, 1) * (abs(z) < RADIUS - 4)
    groove = (abs(z) >= RADIUS - 4) & (abs(z) < RADIUS)
    shadow = (abs(z) < RADIUS + 4) & (z.real > 0.8 * abs(z)) & (abs(z) >= RADIUS)
    return np.maximum(coils + groove, 0.25 * shadow).astype(np.float32)


def photograph(first=threaded, turn=0.0, exposure=1.0, seed=1):
    holes = holes_of(first, turn, others=threaded)
    return stored(exposure * light(holes, bright=False), seed=seed)


@pytest.fixture(scope="module", params=[None, (0.1, 0.1)], ids=["px", "mm"])
def spec(find_round, tmp_path_factory, request):
    """With limits so wide that only the looks can see a flaw."""
    drafted = make_draft(photograph(seed=0), find_round, request.param).spec
    wide = {"burr": 99, "chip": 99, "crack": 9, "roundness": 99, "min_open": 0}
    holes = [hole.model_copy(update=wide) for hole in drafted.holes]
    path = tmp_path_factory.mktemp("looks") / "part.toml"
    path.write_text(drafted.model_copy(update={"holes": holes, "min_coverage": 0}).to_toml())
    return Spec.load(path)


@pytest.mark.parametrize(("turn", "exposure"), [(0, 1), (2.2, 1), (4, 0.8)])
def test_a_good_part_passes_turned_and_in_other_light(spec, find_round, turn, exposure):
    assert len(spec.looks) == 4
    assert inspect(photograph(turn=turn, exposure=exposure), spec, find_round).passed


def test_a_scratch_and_dust_beside_the_hole_pass(spec, find_round):
    def marked(z):
        scratch = 0.3 * ((abs(z.imag) < 1) & (abs(z.real) < 34))
        return np.maximum(threaded(z), np.maximum(scratch, 0.8 * (abs(z - 27j) < 2.5)))

    assert inspect(photograph(marked, 1), spec, find_round).passed


@pytest.mark.parametrize(
    ("flawed", "kind"),
    [
        (lambda z: threaded(z) * (abs(z - 4) > 11), "blocked"),
        (lambda z: np.maximum(threaded(z), abs(z - RADIUS) < 4), "chip"),
        (lambda z: np.maximum(threaded(z), (abs(z.real) < 1.2) & (abs(z.imag - 23) < 4)), "chip"),
    ],
    ids=["plug", "chip", "crack"],
)
def test_a_flaw_fails_its_hole(spec, find_round, flawed, kind):
    verdict = inspect(photograph(flawed, 2.2), spec, find_round)
    assert kinds(verdict) == [kind]
    place = 110 + 100j + PLACES[0] * np.exp(2.2j)
    row = verdict.faults[0].row
    assert abs(complex(verdict.holes.cx[row], verdict.holes.cy[row]) - place) < 1


def test_a_wide_shallow_chip_does_not_pass_for_a_larger_hole(spec, find_round):
    def chipped(z):
        return np.maximum(threaded(z), (abs(z + RADIUS - 15) < 18) & (abs(z) > RADIUS - 1))

    assert "chip" in kinds(inspect(photograph(chipped, 2.2), spec, find_round))


def test_a_hole_that_could_hide_a_chip_is_not_gauged_but_a_plug_in_it_fails(find_round):
    def beside_a_slot(z):
        return np.maximum(threaded(z), (abs(z.imag) < 4.5) & (abs(z.real + 27) < 8))

    draft = make_draft(photograph(beside_a_slot), find_round)
    assert len(draft.gauged) == 3
    assert ["might not show" in own.reason for own in draft.left_out] == [True]
    assert inspect(photograph(beside_a_slot, seed=2), draft.spec, find_round).passed
    plugged = photograph(lambda z: beside_a_slot(z) * (abs(z) > 13))
    (fault,) = inspect(plugged, draft.spec, find_round).faults
    assert fault.message.startswith("ungauged hole at (7") and fault.kind == "blocked"


def test_a_damaged_look_is_an_error(spec, find_round):
    looks = [look.model_copy(update={"picture": look.picture[:400]}) for look in spec.looks]
    with pytest.raises(OvalisError, match="damaged"):
        inspect(photograph(), spec.model_copy(update={"looks": looks}), find_round)


def test_a_trace_that_runs_astray_on_the_drafted_hole_is_no_fault(spec, find_round):
    holes = [hole.model_copy(update={"min_open": 0.99}) for hole in spec.holes]
    tight = spec.model_copy(update={"holes": holes})
    assert inspect(photograph(turn=1), tight, find_round).passed
    assert kinds(inspect(photograph(), tight.model_copy(update={"looks": []}), find_round))
    specked = photograph(lambda z: threaded(z) * (abs(z - 6) > 4))
    assert kinds(inspect(specked, tight, find_round)) == ["blocked"]
