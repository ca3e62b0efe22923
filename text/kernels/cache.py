"""Numba's cache of compiled loops, changed to be read even where it can't be written to."""

from contextlib import suppress
from pathlib import Path
from typing import Any

from numba.core import caching
from numba.core.runtime.nrt import rtsys


class _MayBeReadOnly(caching._CacheLocator):
    def ensure_cache_path(self) -> None:
        if not Path(self.get_cache_path()).is_dir():  # type: ignore[no-untyped-call]
            super().ensure_cache_path()  # type: ignore[no-untyped-call]


class _NamedFolder(_MayBeReadOnly, caching.UserProvidedCacheLocator):
    """NUMBA_CACHE_DIR."""


class _BesideTheSource(_MayBeReadOnly, caching.InTreeCacheLocator):
    """`__pycache__`."""


class _Folders(caching.CompileResultCacheImpl):
    _locator_classes = [  # noqa: RUF012
        _NamedFolder,
        caching.InTreeCacheLocator,
        caching.UserWideCacheLocator,
        _BesideTheSource,
    ]


class Cache(caching.FunctionCache):
    _impl_class = _Folders

    def load_overload(self, sig: Any, target_context: Any) -> Any:
        """Numba would first load all that compiling needs, which takes longer than the rest."""
        rtsys.initialize(target_context)
        with self._guard_against_spurious_io_errors():
            return self._load_overload(sig, target_context)  # type: ignore[no-untyped-call]

    def save_overload(self, sig: Any, data: Any) -> None:
        with suppress(OSError):  # read-only or full: the loop is compiled again at the next start
            super().save_overload(sig, data)  # type: ignore[no-untyped-call]
