"""A function that becomes a Numba dispatcher when it is first needed."""

import logging
from collections.abc import Callable
from functools import cache, cached_property, update_wrapper
from typing import Any

OPTIONS: dict[str, Any] = {
    # Everything in fast-math except the promise that no NaN or infinity occurs.
    "fastmath": {"nsz", "arcp", "contract", "afn", "reassoc"},
    "error_model": "numpy",
}


@cache
def explain_pause() -> None:
    """Say once why a first run is slow."""
    logging.getLogger("ovalis").info(
        "First run: compiling for this processor. Later runs skip these few seconds."
    )


@cache
def _explain_numbas_pauses() -> None:
    from numba.core import event

    class Notice(event.Listener):
        def on_start(self, event: Any) -> None:
            if event.data["dispatcher"].py_func.__module__.startswith("ovalis."):
                explain_pause()

        def on_end(self, event: Any) -> None:
            pass

    event.register("numba:compile", Notice())


def _cached_dispatcher(function: Callable[..., Any]) -> Any:
    import numba

    _explain_numbas_pauses()
    try:
        return numba.njit(cache=True, nogil=True, **OPTIONS)(function)
    except RuntimeError:  # neither the install nor the user's cache folder is writable
        return numba.njit(nogil=True, **OPTIONS)(function)


class Kernel:
    """Callable from Python and from other kernels."""

    make_dispatcher = staticmethod(_cached_dispatcher)
    """A process of `jit.compiler` puts its own here."""

    def __init__(self, function: Callable[..., Any]) -> None:
        self.function = function
        update_wrapper(self, function)

    @cached_property
    def dispatcher(self) -> Any:
        """Numba's own callable."""
        return self.make_dispatcher(self.function)

    @property
    def _numba_type_(self) -> Any:
        return self.dispatcher._numba_type_

    def __call__(self, *arguments: Any, **named: Any) -> Any:
        return self.dispatcher(*arguments, **named)
