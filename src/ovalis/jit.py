"""The one way that loops are compiled."""

import logging
from collections.abc import Callable
from typing import Any, TypeVar, cast

import numba
from numba.core import event

Function = TypeVar("Function", bound=Callable[..., Any])

# Everything in fast-math except the promise that no NaN or infinity occurs.
_FAST_MATH = {"nsz", "arcp", "contract", "afn", "reassoc"}


def kernel(function: Function) -> Function:
    """Compile with Numba on first call, without the GIL, cached on disk where that is writable."""
    options: dict[str, Any] = {"nogil": True, "fastmath": _FAST_MATH, "error_model": "numpy"}
    try:
        return cast(Function, numba.njit(cache=True, **options)(function))
    except RuntimeError:  # neither the install nor the user's cache folder is writable
        return cast(Function, numba.njit(**options)(function))


class _FirstCompileNotice(event.Listener):
    """Explains the pause of a first run."""

    said = False

    def on_start(self, event: Any) -> None:
        if not self.said and event.data["dispatcher"].py_func.__module__.startswith("ovalis."):
            self.said = True
            logging.getLogger("ovalis").info(
                "First run: compiling for this processor. Later runs skip these few seconds."
            )

    def on_end(self, event: Any) -> None:
        pass


event.register("numba:compile", _FirstCompileNotice())
