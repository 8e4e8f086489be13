"""Find, measure and count ellipses and circles in industrial images."""

import importlib
import os
from typing import TYPE_CHECKING, Any

from ovalis.errors import OvalisError

if TYPE_CHECKING:
    from ovalis import lumber
    from ovalis.api import Detector, detect, draw, load, refine
    from ovalis.detectors.examples import Examples
    from ovalis.evaluation import evaluate
    from ovalis.gauging.calibration import Calibration
    from ovalis.geometry import Ellipses
    from ovalis.inspection.calibrate import calibrate
    from ovalis.inspection.spec import Spec
    from ovalis.inspection.verdict import inspect
    from ovalis.io.inputs import read_frames
    from ovalis.io.sets import read_set
    from ovalis.training.teach import train

__version__ = "0.1.0"
__all__ = [
    "Calibration",
    "Detector",
    "Ellipses",
    "Examples",
    "OvalisError",
    "Spec",
    "calibrate",
    "detect",
    "draw",
    "evaluate",
    "inspect",
    "load",
    "lumber",
    "read_frames",
    "read_set",
    "refine",
    "train",
]

# Each name is imported on first use, so that `ovalis --help` does not wait for Numba and onnxruntime.
_HOMES = {
    "Calibration": "gauging.calibration",
    "Ellipses": "geometry",
    "Examples": "detectors.examples",
    "Spec": "inspection.spec",
    "calibrate": "inspection.calibrate",
    "evaluate": "evaluation",
    "inspect": "inspection.verdict",
    "read_frames": "io.inputs",
    "read_set": "io.sets",
    "train": "training.teach",
}

os.environ.setdefault("ORT_DISABLE_TELEMETRY", "1")  # onnxruntime reads this once, as it loads


def __getattr__(name: str) -> Any:
    if name not in __all__:
        raise AttributeError(f"module 'ovalis' has no attribute '{name}'")
    if name == "lumber":
        return importlib.import_module("ovalis.lumber")
    return getattr(importlib.import_module(f"ovalis.{_HOMES.get(name, 'api')}"), name)


def __dir__() -> list[str]:
    return [*__all__, "__version__"]
