"""What the compiled loops share: their decorators and the types of their arrays.

Numba takes most of a second to load, and far longer to compile, so a few posts are scored sooner by
running the same loops as plain Python. A loop must therefore mean the same to NumPy as to Numba,
which widens small types by itself: write `1 << np.int64(kind)`, and `np.float64(value)` where a
float32 meets a Python number. `tests/scoring/test_uncompiled.py` compares the two ways.

Loops use NumPy only to make arrays. With its searches and sums, such as `argmin`, Numba imports
SciPy's linear algebra at every start.
"""

import re
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from contextvars import ContextVar
from functools import cached_property, update_wrapper
from pathlib import Path
from typing import Any, TypeAlias, TypeVar, cast
from zlib import crc32

import numpy as np
from numpy.typing import NDArray

Codes: TypeAlias = NDArray[np.uint32]
Flags: TypeAlias = NDArray[np.bool_]
Floats: TypeAlias = NDArray[np.float32]
Indices: TypeAlias = NDArray[np.int64]
Keys: TypeAlias = NDArray[np.uint64]
Kinds: TypeAlias = NDArray[np.uint8]

_DECORATED = rb"\n@(compiled|inlined|intrinsic)"
_Function = TypeVar("_Function", bound=Callable[..., Any])
_compiling = ContextVar("compiling", default=True)


def _checksum_of_sources() -> int:
    """Of each folder that has a compiled loop, since loops hold its constants too."""
    package = Path(__file__).parents[2]
    paths = sorted(path for name in ("text", "scoring") for path in (package / name).rglob("*.py"))
    sources = {path: path.read_bytes() for path in paths}
    folders = {path.parent for path, code in sources.items() if re.search(_DECORATED, code)}
    return crc32(b"".join(code for path, code in sources.items() if path.parent in folders))


_SOURCES = _checksum_of_sources()


@contextmanager
def uncompiled() -> Iterator[None]:
    """Within this, on this thread, loops run as plain Python and give the same results."""
    token = _compiling.set(False)
    try:
        with np.errstate(all="ignore"):  # hashes overflow on purpose
            yield
    finally:
        _compiling.reset(token)


def is_compiling() -> bool:
    return _compiling.get()


class Loop:
    """A function that Numba sees only when it is first needed compiled."""

    def __init__(self, function: Callable[..., Any], kind: str) -> None:
        update_wrapper(self, function)
        self.py_func, self._kind = function, kind

    def __call__(self, *arguments: Any) -> Any:
        is_jitted = self._kind == "compiled" and _compiling.get()  # only loops can call the others
        return (self.jitted if is_jitted else self.py_func)(*arguments)

    @cached_property
    def jitted(self) -> Any:
        from upstander.text.kernels import jit

        if self._kind == "intrinsic":
            return jit.intrinsic(self.py_func.__name__)
        if self._kind == "inlined":
            return jit.inlined(self.py_func)
        return jit.cached(self.py_func, _SOURCES)

    # Numba reads these two, and `py_func`, where one loop calls another.
    @property
    def _numba_type_(self) -> Any:
        from upstander.text.kernels import jit

        return jit.type_of(self.jitted)

    @property
    def targetoptions(self) -> dict[str, Any]:
        return getattr(self.jitted, "targetoptions", {})


def compiled(function: _Function) -> _Function:
    """Compile at the first call."""
    return cast(_Function, Loop(function, "compiled"))


def inlined(function: _Function) -> _Function:
    """For a function that only loops call. It can't make an array, and calling it costs nothing."""
    return cast(_Function, Loop(function, "inlined"))


def intrinsic(function: _Function) -> _Function:
    """Compiled loops call the function of the same name in `intrinsics.py` in its place."""
    return cast(_Function, Loop(function, "intrinsic"))


@inlined
def between(start: int, stop: int) -> range:
    """A range of unsigned numbers, which index without a test for counting from the end."""
    return range(np.uint64(start), np.uint64(stop))
