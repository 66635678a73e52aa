"""Names for the array types that the library passes around."""

import mmap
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

#: The times that fit in `Ints`.
EARLIEST, LATEST = -(2**63), 2**63 - 1


def lazy_zeros(count: int, dtype: type = np.float64) -> NDArray[Any]:
    """Zeros for a large array that is mostly never touched, and then takes next to no memory.

    NumPy asks for huge pages for a large array, and the first touch of each has 2 MiB cleared.
    """
    return np.frombuffer(mmap.mmap(-1, count * np.dtype(dtype).itemsize, access=mmap.ACCESS_COPY), dtype)


def plain(column: NDArray[Any], dtype: type) -> NDArray[Any]:
    """`column` as a writable, contiguous array of `dtype`.

    Numba would compile every kernel again for a strided or read-only array.
    """
    if column.dtype.type is dtype and column.flags.carray and column.dtype.isnative:
        return column
    return column.astype(dtype, order="C")
