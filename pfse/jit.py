"""The two ways a function becomes compiled code."""

from collections.abc import Callable
from typing import TypeVar, cast

import numba

F = TypeVar("F", bound=Callable[..., object])


def kernel(function: F) -> F:
    """Compile `function` on first use, cache it on disk, and release the GIL while it runs."""
    return cast(F, numba.njit(nogil=True, cache=True, error_model="numpy", no_cfunc_wrapper=True)(function))


def inner(function: F) -> F:
    """Compile `function` as a part of the kernels that call it. Python cannot call it.

    It borrows its arrays, so it may neither allocate nor return one. In exchange a call counts no
    references, which would cost more than most of these functions' own work, and it compiles faster.
    """
    options = {"_nrt": False, "no_cpython_wrapper": True, "no_cfunc_wrapper": True}
    return cast(F, numba.njit(error_model="numpy", **options)(function))
