import logging
import sys
from typing import NamedTuple
from unittest.mock import Mock

import numpy as np
import pytest

import ovalis
from ovalis.cli.main import main
from ovalis.synthetic.lumber import random_board, render_face


class Ran(NamedTuple):
    status: int
    out: str
    err: str


@pytest.fixture
def rng():
    return np.random.default_rng(7)


@pytest.fixture
def run(tmp_path, monkeypatch, capsys):
    """The command, in this process and in an empty folder."""
    monkeypatch.chdir(tmp_path)
    monkeypatch.setattr("ovalis.cli.main.gc", Mock())
    for name in ("handlers", "propagate", "level"):
        monkeypatch.setattr(
            logging.getLogger("ovalis"), name, getattr(logging.getLogger("ovalis"), name)
        )

    def command(*words):
        monkeypatch.setattr(sys, "argv", ["ovalis", *map(str, words)])
        capsys.readouterr()
        with pytest.raises(SystemExit) as stop:
            main()
        return Ran(stop.value.code, *capsys.readouterr())

    return command


@pytest.fixture(scope="session")
def find_round():
    return ovalis.load("round")


@pytest.fixture(scope="session")
def board():
    """A rendered board, and each face with its knots."""
    rng = np.random.default_rng(0)
    solid = random_board(rng, length=700)
    return solid, [render_face(solid, face, rng) for face in range(4)]
