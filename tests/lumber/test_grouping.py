import numpy as np
import pytest
from scipy.optimize import LinearConstraint, milp

from ovalis.lumber import KnotFaces, Section, match_faces
from ovalis.lumber.matching import Weights, _candidates


@pytest.mark.parametrize("length", [200, 2000])
def test_the_grouping_has_the_total_that_integer_programming_finds(rng, length):
    section, face, radius = Section(140, 38), rng.integers(0, 4, 25), rng.uniform(3, 15, 25)
    across = rng.random(25) * np.where(face % 2, 38, 140)
    params = np.column_stack([rng.uniform(0, length, 25), across, radius, radius, 0 * radius])
    gains = _candidates(faces := KnotFaces(face, params), section, Weights())
    uses = [[row in group for group in gains] for row in range(25)]
    best = milp(
        -np.array(list(gains.values())),
        constraints=LinearConstraint(np.array(uses, float), 1, 1),
        integrality=1,
        options={"mip_rel_gap": 0},
    )
    numbers = match_faces(faces, section)
    knots = [frozenset(np.flatnonzero(numbers == knot).tolist()) for knot in set(numbers)]
    assert sum(gains[knot] for knot in knots) == pytest.approx(-best.fun)
