import json
import os
import subprocess
import sys

import numpy as np
import pytest

from ovalis import Ellipses, OvalisError
from ovalis.batch.journal import Journal, fingerprints


def test_options_that_print_alike_are_told_apart():
    mask = np.zeros((500, 500), bool)
    other = mask.copy()
    other[250, 250] = True
    assert str(mask) == str(other)
    assert fingerprints({"region": [mask]}) != fingerprints({"region": [other]})
    assert fingerprints({"region": [mask, mask]}) == fingerprints({"region": [mask, mask.copy()]})
    near = [fingerprints({"like": Ellipses([[5, 5, 2 + d, 2, 0]])}) for d in (0, 0, 1e-6)]
    assert near[0] == near[1] != near[2]


def test_a_file_counts_by_its_content(tmp_path):
    (path := tmp_path / "examples.csv").write_text("one")
    before = fingerprints({"like": path})
    path.write_text("two")
    assert fingerprints({"like": path}) != before


def test_a_fingerprint_is_the_same_in_every_process():
    script = (
        "from ovalis.batch.journal import fingerprints\n"
        "from ovalis.inspection.spec import HoleSpec\n"
        "print(fingerprints({'spec': HoleSpec(name='M6', diameter=6, tolerance=1, count=2)}))"
    )
    first, second = (
        subprocess.check_output(
            [sys.executable, "-c", script], env=os.environ | {"PYTHONHASHSEED": seed}
        )
        for seed in "12"
    )
    assert first == second


def test_another_versions_journal_is_refused(tmp_path):
    (path := tmp_path / "journal").write_text(json.dumps({"format_version": 1, "files": 3}))
    with pytest.raises(OvalisError, match="another version"):
        Journal.load(path)
