"""Hands loops to Numba. Importing this loads it."""

from collections.abc import Callable
from contextlib import suppress
from typing import Any

import numba
from numba.core.registry import cpu_target

from upstander.text.kernels import intrinsics
from upstander.text.kernels.cache import Cache


def cached(function: Callable[..., Any], checksum: int) -> Any:
    """Without fast-math, sums keep their order."""
    # Numba checks only a function's own file, and would keep stale copies of those that it calls.
    function.__qualname__ = f"{function.__name__}_{checksum:08x}"
    jitted = numba.njit(function, nogil=True, error_model="numpy")
    with suppress(RuntimeError):  # there is no cache to read, and nowhere to write one
        jitted._cache = Cache(function)  # type: ignore[no-untyped-call]
    return jitted


def inlined(function: Callable[..., Any]) -> Any:
    """Without Numba's runtime it counts no references, and with no wrappers it compiles sooner."""
    options: dict[str, Any] = {"_nrt": False, "no_cpython_wrapper": True, "no_cfunc_wrapper": True}
    return numba.njit(function, forceinline=True, error_model="numpy", **options)


def intrinsic(name: str) -> Any:
    return getattr(intrinsics, name)


def type_of(jitted: Any) -> Any:
    return cpu_target.typing_context.resolve_value_type(jitted)
