"""Names for the array types that the library passes around."""

from typing import Any

import numpy as np
from numpy.typing import NDArray

Bools = NDArray[np.bool_]
Codes = NDArray[np.int32]
Floats = NDArray[np.float64]
Hashes = NDArray[np.uint64]
Ints = NDArray[np.int64]
#: Positions in other arrays. Compiled code indexes faster with them, as they cannot be negative.
Places = NDArray[np.uint32]


def plain(column: NDArray[Any], dtype: type) -> NDArray[Any]:
    """`column` as a writable, contiguous array of `dtype`.

    Numba would compile every kernel again for a strided or read-only array.
    """
    if column.dtype == dtype and column.flags.carray:
        return column
    return column.astype(dtype, order="C")
