"""The way that loops are compiled. Numba compiles them, and is imported only when it has to.

A `kernel` is an ordinary Numba function. A `loop` is a kernel with one signature that allocates
nothing. Its machine code stands alone, so a run that calls only loops never imports Numba, which
would double its start-up. Kernels and loops can call one another.
"""

from collections.abc import Callable
from typing import Annotated, Any, TypeVar, cast

import numpy as np

from ovalis.arrays import Array, Bools, Floats, Ints
from ovalis.jit.kernels import Kernel
from ovalis.jit.loops import Loop

Function = TypeVar("Function", bound=Callable[..., Any])

# A loop's array arguments are annotated with their type and their number of dimensions.
Vector = Annotated[Floats, np.float64, 1]
Matrix = Annotated[Floats, np.float64, 2]
Indices = Annotated[Ints, np.intp, 1]
Matrix32 = Annotated[Array, np.float32, 2]
Flags = Annotated[Bools, np.bool_, 1]


def as_matrix(table: Array) -> Matrix:
    """The table itself if a loop can take it, and else a copy that it can."""
    return np.ascontiguousarray(table, np.float64)


def kernel(function: Function) -> Function:
    """Compile on first call, without the GIL, cached on disk where that is writable."""
    return cast(Function, Kernel(function))


def loop(function: Function) -> Function:
    """A `kernel` for calling from Python on the path of a detection.

    Each argument is annotated as `int`, as `float` or like `Matrix`, and arrays are C-contiguous.
    It returns nothing or one number. Neither it nor a kernel that it calls may allocate or raise.
    """
    return cast(Function, Loop(function))
