"""What the compiled loops share: their decorator and the types of their arrays."""

import re
from collections.abc import Callable
from contextlib import suppress
from pathlib import Path
from typing import Any, TypeAlias, TypeVar, cast
from zlib import crc32

import numba
import numpy as np
from numpy.typing import NDArray

from upstander.scoring.kernels.cache import Cache

Codes: TypeAlias = NDArray[np.uint32]
Flags: TypeAlias = NDArray[np.bool_]
Floats: TypeAlias = NDArray[np.float32]
Indices: TypeAlias = NDArray[np.int64]
Keys: TypeAlias = NDArray[np.uint64]
Kinds: TypeAlias = NDArray[np.uint8]

_DECORATED = rb"\n@(compiled|inlined|intrinsic)"
_Function = TypeVar("_Function", bound=Callable[..., Any])


def _checksum_of_sources() -> int:
    """Of each folder that has a compiled loop, since loops hold its constants too."""
    sources = {path: path.read_bytes() for path in sorted(Path(__file__).parents[1].rglob("*.py"))}
    folders = {path.parent for path, code in sources.items() if re.search(_DECORATED, code)}
    return crc32(b"".join(code for path, code in sources.items() if path.parent in folders))


_SOURCES = _checksum_of_sources()


def compiled(function: _Function) -> _Function:
    """Compile at the first call. Without fast-math, sums keep their order."""
    # Numba checks only a function's own file, and would keep stale copies of those that it calls.
    function.__qualname__ += f"_{_SOURCES:08x}"
    jit = numba.njit(function, nogil=True, error_model="numpy")
    with suppress(RuntimeError):  # there is no cache to read, and nowhere to write one
        jit._cache = Cache(function)  # type: ignore[no-untyped-call]
    return cast(_Function, jit)


def inlined(function: _Function) -> _Function:
    """For a function that loops call with arrays: a real call would count their references."""
    return cast(_Function, numba.njit(function, inline="always"))


@inlined
def between(start: int, stop: int) -> range:
    """A range of unsigned numbers, which index without a test for counting from the end."""
    return range(np.uint64(start), np.uint64(stop))
