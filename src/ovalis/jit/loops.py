"""Kernels that are called as plain machine code, without Numba."""

import ctypes
import hashlib
import logging
import os
import pickle
import subprocess
import sys
import threading
from collections.abc import Callable, Iterator
from concurrent.futures import ThreadPoolExecutor
from functools import cached_property
from types import ModuleType
from typing import Any, NamedTuple, get_type_hints

import numpy as np

from ovalis.jit import machine_code
from ovalis.jit.kernels import OPTIONS, Kernel, explain_pause

_MOST_COMPILERS = 3  # processes; the edge fit alone is nearly half of the work
_DEBUG_SWITCHES = ("NUMBA_DISABLE_JIT", "NUMBA_BOUNDSCHECK")  # these need Numba's own dispatcher
_C_TYPES: dict[Any, Any] = {int: ctypes.c_ssize_t, float: ctypes.c_double}

_LOG = logging.getLogger("ovalis")
_LOCK = threading.Lock()
_LOOPS: list["Loop"] = []


class ArrayType(NamedTuple):
    """Of a C-contiguous array."""

    dtype: np.dtype[Any]
    ndim: int


class Loop(Kernel):
    """A kernel with one signature. It is an ordinary kernel where its code cannot stand alone."""

    def __init__(self, function: Callable[..., Any]) -> None:
        super().__init__(function)
        self._call: Callable[..., Any] | None = None
        self._code: bytes | None = None
        """Empty if the compiler has failed."""
        _LOOPS.append(self)

    @cached_property
    def signature(self) -> tuple[list[Any], type]:
        """Each argument's `ArrayType`, `int` or `float`; and the type that is returned."""
        hints = get_type_hints(self.function, include_extras=True)
        returned = hints.pop("return")
        return [
            hint if hint in _C_TYPES else _array_type(hint) for hint in hints.values()
        ], returned

    @cached_property
    def ingredients(self) -> bytes:
        """All that the machine code depends on: also the kernels and the constants that it uses."""
        parts = [repr(self.signature), sorted(OPTIONS["fastmath"]), *_ingredients(self, set())]
        return repr(parts).encode()

    @cached_property
    def symbol(self) -> str:
        """The name of the machine code, which changes with its ingredients and the processor."""
        digest = hashlib.sha256(self.ingredients + machine_code.target().encode()).hexdigest()
        return f"{self.function.__name__}_{digest[:20]}"

    @cached_property
    def _arrays(self) -> list[tuple[int, np.dtype[Any], int]]:
        """The place, the type and the dimensions of each array among the arguments."""
        kinds = enumerate(self.signature[0])
        return [(k, kind.dtype, kind.ndim) for k, kind in kinds if kind not in _C_TYPES]

    def __call__(self, *arguments: Any, **named: Any) -> Any:
        if len(arguments) != len(self.signature[0]):
            raise TypeError(f"{self.function.__name__} takes {len(self.signature[0])} arguments")
        for place, dtype, ndim in self._arrays:
            value = arguments[place]
            if not (isinstance(value, np.ndarray) and value.flags.c_contiguous):
                raise TypeError(f"{self.function.__name__} takes only C-contiguous arrays")
            if value.ndim != ndim or (value.dtype is not dtype and value.dtype != dtype):
                raise TypeError(f"{self.function.__name__} needs {ndim}-D {dtype}, not {value!r}")
        if self._call is None:
            with _LOCK:
                self._call = self._call or self._link()
        return self._call(*arguments, **named)

    def _link(self) -> Callable[..., Any]:
        # Only on Linux is the loader known to find the C library's mathematics.
        if sys.platform == "linux" and not any(map(os.environ.get, _DEBUG_SWITCHES)):
            if self._is_missing():
                _compile([loop for loop in _LOOPS if loop._is_missing()])
            if self._code:
                kinds, returned = self.signature
                arguments = [_C_TYPES.get(kind, ctypes.py_object) for kind in kinds]
                prototype = ctypes.CFUNCTYPE(_C_TYPES.get(returned), *arguments)  # frees the GIL
                return prototype(machine_code.load(self._code, self.symbol))
        return super().__call__

    def _is_missing(self) -> bool:
        if self._code is None:
            self._code = machine_code.read_cached(self.symbol)
        return self._code is None


def _array_type(hint: Any) -> ArrayType:
    dtype, ndim = hint.__metadata__
    return ArrayType(np.dtype(dtype), ndim)


def _ingredients(kernel: Kernel, met: set[Kernel]) -> Iterator[Any]:
    """A kernel's bytecode and the values of its globals, and the same of the kernels among those."""
    if kernel in met:
        return
    met.add(kernel)
    code, scope = kernel.function.__code__, kernel.function.__globals__
    yield code.co_code.hex(), code.co_consts, code.co_names
    values = [scope[name] for name in code.co_names if name in scope]
    for value in values:
        if isinstance(value, Kernel):
            yield from _ingredients(value, met)
        elif isinstance(value, np.ndarray):
            yield value.shape, hashlib.sha256(value.tobytes()).hexdigest()
        elif not isinstance(value, ModuleType):
            yield getattr(value, "_fields", None), getattr(value, "__qualname__", value)
        elif value.__name__.startswith("ovalis."):
            values += [vars(value)[name] for name in code.co_names if name in vars(value)]


def _compile(loops: list[Loop]) -> None:
    """All at once, since Numba uses one core for each process."""
    explain_pause()
    waiting = sorted(loops, key=lambda loop: len(loop.ingredients))
    processes = min(len(loops), len(os.sched_getaffinity(0)), _MOST_COMPILERS)
    with ThreadPoolExecutor(processes) as pool:
        feeds = [pool.submit(_feed_a_compiler, waiting) for _ in range(processes)]
    for failure in filter(None, (feed.exception() for feed in feeds)):
        _LOG.debug("A compiler's process failed: %r", failure)
    for loop in loops:
        loop._code = loop._code or b""


def _feed_a_compiler(waiting: list[Loop]) -> None:
    """Start a process of `jit.compiler`, and give it the largest waiting loop until none is left."""
    if getattr(sys, "frozen", False):  # then `sys.executable` is the user's program
        return
    command = [sys.executable, *["-O"] * sys.flags.optimize, "-P", "-m", "ovalis.jit.compiler"]
    path = os.pathsep.join(str(folder) for folder in sys.path if folder)
    home = str(machine_code.PACKAGE.parents[1])
    environment = os.environ | {
        "PYTHONPATH": os.pathsep.join([path, home]),
        "OPENBLAS_NUM_THREADS": "1",
    }
    pipe, quiet = subprocess.PIPE, subprocess.DEVNULL
    with subprocess.Popen(command, stdin=pipe, stdout=pipe, stderr=quiet, env=environment) as child:
        assert child.stdin and child.stdout
        while waiting:
            loop = waiting.pop()
            name = f"{loop.function.__module__}:{loop.function.__name__}"
            pickle.dump((name, loop.symbol), child.stdin)
            child.stdin.flush()
            answer = pickle.load(child.stdout)
            if isinstance(answer, bytes):
                loop._code = answer
                machine_code.write_cached(loop.symbol, answer)
            else:
                _LOG.debug("%s is left to Numba: %s", loop.symbol, answer)
