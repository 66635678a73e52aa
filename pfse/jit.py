"""The one way a function becomes a compiled kernel."""

from collections.abc import Callable
from typing import TypeVar, cast

import numba

F = TypeVar("F", bound=Callable[..., object])


def kernel(function: F) -> F:
    """Compile `function` on first use, cache it on disk, and release the GIL while it runs."""
    return cast(F, numba.njit(nogil=True, cache=True, error_model="numpy")(function))
