"""Giving freed memory back to the system, which glibc does not do by itself. Elsewhere, a no-op."""

import ctypes

_LIBC = ctypes.CDLL(None)
_M_ARENA_MAX = -8


def share_one_heap() -> None:
    """Make all threads allocate from one heap. Call it before any starts.

    Otherwise each keeps a heap of its own, as large as it ever was.
    """
    if hasattr(_LIBC, "gnu_get_libc_version"):
        _LIBC.mallopt(_M_ARENA_MAX, 1)


def release_freed_memory() -> None:
    """Give back what loading or scoring has freed, which takes a few milliseconds."""
    if trim := getattr(_LIBC, "malloc_trim", None):
        trim(0)
