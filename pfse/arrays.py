"""Names for the array types that the library passes around."""

import numpy as np
from numpy.typing import NDArray

Bools = NDArray[np.bool_]
Codes = NDArray[np.int32]
Floats = NDArray[np.float64]
Hashes = NDArray[np.uint64]
Ints = NDArray[np.int64]
#: Positions in other arrays. Compiled code indexes faster with them, as they cannot be negative.
Places = NDArray[np.uint32]
