import os
import subprocess
import sys

import numpy as np
import pytest

from ovalis.fitting.products import _add_product
from ovalis.io.images import write_image
from tests.pictures import THREE_HOLES, plate

pytestmark = pytest.mark.skipif(sys.platform != "linux", reason="elsewhere a loop is a kernel")

INNER = """
from ovalis.jit import kernel
FACTOR = {}
@kernel
def scaled(value):
    return FACTOR * value
"""
OUTER = """
import numpy as np
from inner import scaled
from ovalis.jit import Matrix, loop
@loop
def total(table: Matrix, start: int) -> float:
    result = 0.0
    for row in range(start, len(table)):
        result += scaled(table[row, -1]){}
    return result
"""
PROGRAM = """
import logging, sys, numpy as np, outer
logging.basicConfig(level="INFO", stream=sys.stdout, format="compiled%(message).0s")
{}
print(outer.total(np.arange(6.0).reshape(3, 2), 1), "numba" in sys.modules)
"""


def run(folder, factor=2, term="", first=""):
    (folder / "inner.py").write_text(INNER.format(factor))
    (folder / "outer.py").write_text(OUTER.format(term))
    environment = os.environ | {
        "NUMBA_CACHE_DIR": str(folder / "cache"),
        "PYTHONPATH": os.pathsep.join([str(folder), *sys.path]),
    }
    command = [sys.executable, "-B", "-c", PROGRAM.format(first)]
    return subprocess.check_output(command, env=environment, text=True).split()


def test_a_loop_is_compiled_again_only_when_it_changes_or_its_file_is_damaged(tmp_path):
    assert run(tmp_path) == ["compiled", "16.0", "False"]
    assert run(tmp_path) == ["16.0", "False"]
    (cached,) = tmp_path.rglob("total_*.bin")
    cached.write_bytes(cached.read_bytes()[:-100])
    assert run(tmp_path) == ["compiled", "16.0", "False"]
    assert run(tmp_path, factor=3) == ["compiled", "24.0", "False"]


@pytest.mark.parametrize(
    "obstacle", [{"term": " + np.zeros(1)[0]"}, {"first": "sys.executable = 'no-such-python'"}]
)
def test_numba_runs_a_loop_that_cannot_stand_alone(tmp_path, obstacle):
    assert run(tmp_path, **obstacle) == ["compiled", "16.0", "True"]


@pytest.mark.parametrize(
    "wrong", [np.ones((2, 2)), np.ones(4, np.float32), np.ones((2, 4), np.float32)[:, ::2], [[1]]]
)
def test_a_loop_refuses_an_array_that_it_would_misread(wrong):
    right = np.ones((2, 2), np.float32)
    with pytest.raises(TypeError):
        _add_product(wrong, right, right.copy())


def test_a_detection_imports_neither_numba_nor_scipy(tmp_path):
    write_image(tmp_path / "plate.png", plate(THREE_HOLES))
    program = "import sys, ovalis; print(ovalis.detect(sys.argv[1]).count, *sys.modules)"
    count, *modules = subprocess.check_output(
        [sys.executable, "-c", program, tmp_path / "plate.png"], text=True
    ).split()
    assert count == "3" and not {"numba", "scipy"} & set(modules)
