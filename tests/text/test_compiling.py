import errno
import runpy
import tempfile

import numba
import pytest
from numba.core.caching import IndexDataCacheFile

LOOP = """
from upstander.text.kernels.compiled import compiled

@compiled
def twice(number):
    return 2 * number
"""


def read_only(*_, **__):
    raise OSError(errno.EROFS, "Read-only file system")


@pytest.mark.parametrize("folder", ["", "compiled"], ids=["__pycache__", "NUMBA_CACHE_DIR"])
def test_a_cache_that_has_become_read_only_is_still_read(folder, tmp_path, monkeypatch):
    """Permissions would not stop root, so Numba's two ways of writing fail instead."""
    monkeypatch.setattr(numba.config, "CACHE_DIR", folder and str(tmp_path / folder))
    monkeypatch.setenv("XDG_CACHE_HOME", str(tmp_path / "home"))
    (source := tmp_path / "loop.py").write_text(LOOP)
    assert runpy.run_path(source, run_name=__name__)["twice"](1) == 2

    monkeypatch.setattr(tempfile, "TemporaryFile", read_only)
    monkeypatch.setattr(IndexDataCacheFile, "_open_for_write", read_only)
    twice = runpy.run_path(source, run_name=__name__)["twice"].jitted
    assert (twice(2), twice.stats.cache_hits.total(), twice.stats.cache_misses.total()) == (4, 1, 0)
    assert twice(0.5) == 1  # a new type is compiled, though it can't be saved
