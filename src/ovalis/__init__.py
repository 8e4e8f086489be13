"""Find, measure and count ellipses and circles in industrial images."""

import importlib
import os
from typing import TYPE_CHECKING, Any

from ovalis.errors import OvalisError
from ovalis.limits import MAX_PIXELS

if TYPE_CHECKING:
    from ovalis.api import Detector, detect, load, refine
    from ovalis.geometry import Ellipses

__version__ = "0.1.0"
__all__ = ["Detector", "Ellipses", "OvalisError", "detect", "load", "refine"]

# Both libraries read these once, as they load. OpenCV then refuses a decompression bomb by its header.
os.environ.setdefault("OPENCV_IO_MAX_IMAGE_PIXELS", str(MAX_PIXELS))
os.environ.setdefault("ORT_DISABLE_TELEMETRY", "1")


def __getattr__(name: str) -> Any:
    # Imported on first use, so that `ovalis --help` does not wait for Numba and onnxruntime.
    if name not in __all__:
        raise AttributeError(f"module 'ovalis' has no attribute '{name}'")
    home = "ovalis.geometry" if name == "Ellipses" else "ovalis.api"
    return getattr(importlib.import_module(home), name)


def __dir__() -> list[str]:
    return [*__all__, "__version__"]
