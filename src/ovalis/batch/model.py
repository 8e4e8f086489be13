"""A model as workers know it: by its name or folder, and a digest that proves it is the same."""

import hashlib
import os
import threading
from dataclasses import dataclass
from functools import lru_cache
from pathlib import Path

from ovalis.api import Detector
from ovalis.detectors.card import CARD_FILE, find_model, shipped_models
from ovalis.errors import OvalisError

_MODEL_SUFFIXES = (".json", ".onnx", ".npz")
_LOADING = threading.Lock()


@dataclass(frozen=True)
class Model:
    """A reference to a model that is cheap to send with every piece of work."""

    name: str
    """A shipped model's name, or the absolute path of a folder."""
    digest: str

    @staticmethod
    def find(model: str | os.PathLike[str]) -> "Model":
        """Refer to a shipped model by its name, or to a model folder."""
        name = str(model if model in shipped_models() else find_model(model).absolute())
        return Model(name, _digest(name))

    @property
    def card_path(self) -> Path:
        """The path of its `model.json`."""
        return find_model(self.name) / CARD_FILE

    def load(self, threads: int) -> Detector:
        """Its detector, which is loaded once in each process."""
        with _LOADING:
            return _load(self, threads)


@lru_cache(maxsize=2)
def _load(model: Model, threads: int) -> Detector:
    if _digest(model.name) != model.digest:
        raise OvalisError(f"The model '{model.name}' is not the same on every worker")
    return Detector(model.name, threads)


def _digest(name: str) -> str:
    digest = hashlib.sha256()
    for path in sorted(find_model(name).iterdir()):
        if path.is_file() and path.suffix in _MODEL_SUFFIXES:
            with path.open("rb") as file:
                digest.update(hashlib.file_digest(file, "sha256").digest())
    return digest.hexdigest()
