"""The ways a function becomes compiled code."""

import hashlib
import logging
import sys
from collections.abc import Callable
from functools import cache
from pathlib import Path
from types import ModuleType
from typing import Any, Generic, ParamSpec, TypeVar, cast

import numba
import numpy as np
from numba.extending import intrinsic, register_jitable

F = TypeVar("F", bound=Callable[..., object])
P = ParamSpec("P")
R = TypeVar("R")

_INNER = {
    "error_model": "numpy",
    "_nrt": False,
    "no_cpython_wrapper": True,
    "no_cfunc_wrapper": True,
    "no_rewrites": True,
}

#: Makes a constant or an array's element a plain 64-bit integer. Numba compiles a function again for each
#: type of integer that it is called with, and for each constant.
as_int64 = cast(Callable[[Any], int], int if numba.config.DISABLE_JIT else np.int64)

#: Marks an index as not negative, which spares an inner loop the test for indexing from the end.
as_index = cast(Callable[[Any], int], int if numba.config.DISABLE_JIT else np.uint64)


def _mark_small(_: Any) -> Any:
    def emit(context: Any, builder: Any, signature: Any, arguments: Any) -> None:
        builder.function.attributes.add("optsize")

    return numba.types.none(), emit


#: Called in a function whose loops are short, it keeps the compiler from unrolling and vectorising them.
#: That would make them no faster, and would multiply the time to compile it and every caller.
short_loops = cast(Callable[[], None], (lambda: None) if numba.config.DISABLE_JIT else intrinsic(_mark_small))


def kernel(function: F) -> F:
    """Compile `function` on first use, cache it on disk, and release the GIL while it runs."""
    return _cached(function)


def quick_kernel(function: F) -> F:
    """A `kernel` that keeps the GIL, for work of microseconds.

    Each release wakes a thread that is waiting for the GIL, which by then is mostly taken again.
    """
    return _cached(function, nogil=False)


def borrowing_kernel(function: F) -> F:
    """A `kernel` that may neither allocate an array nor return one.

    In exchange it counts no references, which can cost more than a small function's own work, and it
    compiles faster.
    """
    return _cached(function, _nrt=False)


def inner(function: F) -> F:
    """Compile `function` as a part of the kernels that call it. It borrows too, and Python cannot call it."""
    return cast(F, numba.njit(**_INNER)(function))


def shared(function: F) -> F:
    """A large `inner` function that several kernels call. It is cached too, so only the first pays for it."""
    return _cached(function, nogil=False, _nrt=False, no_cpython_wrapper=True, no_rewrites=True)


def tiny(function: F) -> F:
    """An `inner` function of a few instructions, which is never worth a call."""
    return cast(F, numba.njit(forceinline=True, **_INNER)(function))


def also_in_kernels(function: F) -> F:
    """Leave `function` plain Python, and let kernels call it too.

    A kernel must call it through its module, as in `stats.poisson_evidence`, for its cache to follow it.
    """
    return cast(F, register_jitable(error_model="numpy")(function))


def inlined(function: F) -> F:
    """Paste `function` into its one caller. Each level of calls compiles all that is below it once more."""
    return cast(F, numba.njit(inline="always")(function))


class FixedTypes(Generic[P, R]):
    """Calls a kernel whose arguments always have the types that they had at the first call.

    Numba works out the types at each call. For tuples of many arrays that takes longer than the kernel's work
    on a small window. Nothing checks the types here, so arrays must have been through `plain`, and
    whole numbers must be of Python's own type and fit in 64 signed bits.
    """

    def __init__(self, function: Callable[P, R]) -> None:
        self._kernel: Any = function
        self._compiled = function if numba.config.DISABLE_JIT else None

    def __call__(self, *arguments: P.args, **_: P.kwargs) -> R:
        if self._compiled is None:
            self._compiled = self._kernel.compile(tuple(map(numba.typeof, arguments)))
        return self._compiled(*arguments, **_)


def _cached(function: F, nogil: bool = True, **options: bool) -> F:
    # Numba checks its cache against the function's own file only, so after an upgrade it would go on running
    # the old code of callees in other files. It names the cache after the function, so the name covers them.
    # The name covers its own file too: Numba fails on an old cache whose argument's class has been renamed.
    name = function.__qualname__
    function.__qualname__ = f"{name}_{_imports_digest(function.__module__)}"
    compiled = numba.njit(nogil=nogil, error_model="numpy", no_cfunc_wrapper=True, **options)(function)
    try:
        if not numba.config.DISABLE_JIT:
            compiled.enable_caching()
    except RuntimeError:
        _warn_of_no_cache()
    function.__qualname__ = name
    return cast(F, compiled)


@cache
def _warn_of_no_cache() -> None:
    logging.getLogger(__name__).warning(
        "no folder for compiled code is writable, so every start compiles it again: "
        "set NUMBA_CACHE_DIR to a writable folder"
    )


def _imports_digest(module: str) -> str:
    """A hash of `module`, and of those that it takes compiled functions, tuples or constants from.

    Constants count only where their module is imported whole, as in `cost.TRACE`.
    """
    found = [module, __name__]
    for name in found:
        for value in vars(sys.modules[name]).values():
            if hasattr(value, "py_func") or (isinstance(value, type) and issubclass(value, tuple)):
                home = value.__module__
            elif isinstance(value, ModuleType) and value.__name__.startswith("pfse."):
                home = value.__name__
            else:
                continue
            if home not in found:
                found.append(home)
    return hashlib.sha256(b"".join(_digest(name) for name in sorted(found))).hexdigest()[:8]


@cache
def _digest(module: str) -> bytes:
    file = getattr(sys.modules[module], "__file__", None)
    return hashlib.sha256(Path(file).read_bytes()).digest() if file else b""
