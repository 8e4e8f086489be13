import os
import subprocess
import sys
import zipfile
from pathlib import Path

from ovalis.io.images import write_image
from tests.pictures import THREE_HOLES, plate

# The extras are hidden, and Numba is left with nowhere to keep its cache.
BARE = """
import sys
sys.modules.update(dict.fromkeys("torch timm sklearn onnx fastapi uvicorn distributed pandas".split()))
import numba.core.caching
numba.core.caching.CacheImpl._locator_classes = []
import ovalis.jit.machine_code
ovalis.jit.machine_code.cache_folders = list
import ovalis.cli.main
assert "unpacked" in ovalis.__file__
ovalis.cli.main.main()
"""


def test_the_wheel_runs_alone_and_read_only(tmp_path):
    build = [sys.executable, "-m", "build", "--wheel", "--no-isolation", "--outdir", tmp_path]
    subprocess.run([*build, Path(__file__).parents[1]], check=True, capture_output=True)
    with zipfile.ZipFile(next(tmp_path.glob("*.whl"))) as wheel:
        assert {
            "ovalis/py.typed",
            "ovalis/web/static/index.html",
            "ovalis/lumber/report.html",
        } <= set(wheel.namelist())
        wheel.extractall(tmp_path / "unpacked")
    write_image(tmp_path / "plate.png", plate(THREE_HOLES))

    def bare(*words):
        environment = os.environ | {"PYTHONPATH": str(tmp_path / "unpacked")}
        return subprocess.run(
            [sys.executable, "-c", BARE, *words],
            cwd=tmp_path,
            env=environment,
            capture_output=True,
            text=True,
        )

    done = bare("detect", "plate.png")
    assert (done.returncode, done.stdout[:20]) == (
        0,
        "plate.png: 3 objects",
    ) and "First run" in done.stderr
    assert not [file for file in tmp_path.rglob("*") if file.suffix in (".nbi", ".bin")]
    assert 'pip install ".[train]"' in bare("train", ".", "--out", "model").stderr
    assert 'pip install ".[web]"' in bare("serve").stderr
