import re
import subprocess
import sys
from contextlib import ExitStack

import pytest

from ovalis.io.images import write_image
from tests.pictures import THREE_HOLES, plate


@pytest.fixture
def folder(tmp_path):
    for name in ("a.png", "b.png", "c.png"):
        write_image(tmp_path / "parts" / name, plate(THREE_HOLES))
    return tmp_path / "parts"


@pytest.fixture
def serve(folder):
    """Starts the real command on loopback; returns the process and its address."""
    with ExitStack() as stack:

        def start(port=0):
            command = [
                sys.executable,
                "-m",
                "ovalis",
                "serve",
                folder,
                "--model",
                "round",
                "--port",
                str(port),
            ]
            process = stack.enter_context(
                subprocess.Popen(command, stderr=subprocess.PIPE, text=True)
            )
            stack.callback(process.kill)
            return process, next(
                found[0] for line in process.stderr if (found := re.search(r"http://\S+", line))
            )

        yield start
