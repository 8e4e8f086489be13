"""Matrix products that wake no other thread.

BLAS shares even a small product among its threads, which then spin on the cores that the
network and the edge fit need next. That costs a third of a call on two cores.
"""

import numpy as np

from ovalis.arrays import Array
from ovalis.jit import Matrix32, loop


def product(first: Array, second: Array) -> Array:
    """`first @ second` in float32, for (N, K) and (K, M). It is fastest where M is not small."""
    result = np.zeros((len(first), second.shape[1]), np.float32)
    _add_product(
        np.ascontiguousarray(first, np.float32), np.ascontiguousarray(second, np.float32), result
    )
    return result


@loop
def _add_product(first: Matrix32, second: Matrix32, result: Matrix32) -> None:
    for row in range(len(first)):
        for inner in range(len(second)):
            factor = first[row, inner]
            if factor != 0:
                for column in range(second.shape[1]):
                    result[row, column] += factor * second[inner, column]
