"""A small fully connected network in NumPy, which turns a row of evidence into a chance."""

from dataclasses import dataclass
from pathlib import Path

import numpy as np

from ovalis.arrays import Array, Floats
from ovalis.errors import OvalisError
from ovalis.fitting.products import product
from ovalis.io.files import read_arrays

_LAYERS = 3


@dataclass(frozen=True)
class Perceptron:
    """Each layer is (inputs + 1, outputs), with its bias as the last row."""

    layers: tuple[Array, ...]

    @staticmethod
    def load(path: Path, inputs: int) -> "Perceptron":
        """Read one that takes this many inputs."""
        arrays = read_arrays(path)
        layers = tuple(arrays.get(f"layer{k}", np.empty(0)) for k in range(_LAYERS))
        for layer in layers:
            sound = layer.ndim == 2 and layer.dtype == np.float32 and np.isfinite(layer).all()
            if not sound or len(layer) != inputs + 1:
                raise OvalisError(f"{path} is damaged: its layers do not fit together")
            inputs = layer.shape[1]
        return Perceptron(layers)

    def save(self, path: Path) -> None:
        """Write it as an npz file."""
        np.savez(path, allow_pickle=False, **{f"layer{k}": m for k, m in enumerate(self.layers)})

    def __call__(self, evidence: Array) -> Floats:
        """(N,) chances for (N, inputs) evidence."""
        values = evidence.astype(np.float32)
        for layer in self.layers[:-1]:
            values = np.maximum(product(values, layer[:-1]) + layer[-1], 0)
        last = self.layers[-1]
        return sigmoid((product(values, last[:-1]) + last[-1])[:, 0].astype(np.float64))


def sigmoid(logits: Array) -> Array:
    """Logits to chances."""
    return np.asarray(0.5 + 0.5 * np.tanh(logits / 2))


def logit(chances: Array) -> Array:
    """Chances to logits, of at most about 7 either way."""
    return np.asarray(np.log((chances + 1e-3) / (1 - chances + 1e-3)))
