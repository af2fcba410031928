"""Names for the array types that pass between stages."""

from typing import Any

import numpy as np
from numpy.typing import NDArray

Bytes = NDArray[np.uint8]
Floats = NDArray[np.float32]
Doubles = NDArray[np.float64]
Ints = NDArray[np.int32]
Longs = NDArray[np.int64]
Mask = NDArray[np.bool_]

Real = float | np.float32
"""A kernel's scalar. As float32, it keeps the arithmetic round it in single precision."""

Arrays = dict[str, NDArray[Any]]
"""Named plain arrays: the only form in which the engine saves anything."""
