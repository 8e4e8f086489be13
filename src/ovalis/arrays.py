"""Names for the array types that recur in signatures."""

from typing import Any

import numpy as np
from numpy.typing import NDArray

Array = NDArray[Any]
Floats = NDArray[np.float64]
Ints = NDArray[np.intp]
Bools = NDArray[np.bool_]

Pixels = NDArray[Any]
"""An image: (H, W) grey or (H, W, 3) RGB, as uint8, uint16 or float32."""
