import os
import runpy

import numba
import pytest

from upstander.text.kernels import jit

LOOP = """
from upstander.text.kernels.loops import compiled

@compiled
def twice(number):
    return 2 * number
"""


@pytest.fixture
def start(tmp_path):
    """Gives the loop as a new process would find it."""
    (source := tmp_path / "loop.py").write_text(LOOP)

    def start():
        jit._copy_read_only_cache.cache_clear()
        return runpy.run_path(source, run_name=__name__)["twice"].jitted

    yield start
    jit._copy_read_only_cache.cache_clear()


def test_a_cache_that_has_become_read_only_is_still_read(start, tmp_path, monkeypatch):
    monkeypatch.setattr(numba.config, "CACHE_DIR", str(folder := tmp_path / "compiled"))
    assert start()(1) == 2
    files = sorted(folder.rglob("*"))

    monkeypatch.setattr(os, "access", lambda *_: False)  # permissions would not stop root
    twice = start()
    assert (twice(2), twice.stats.cache_hits.total(), twice.stats.cache_misses.total()) == (4, 1, 0)
    assert twice(0.5) == 1  # a new type is compiled, and is saved only in the copy
    assert sorted(folder.rglob("*")) == files


def test_a_cache_folder_that_is_missing_is_made(start, tmp_path, monkeypatch):
    monkeypatch.setattr(numba.config, "CACHE_DIR", str(folder := tmp_path / "new" / "compiled"))
    assert start()(1) == 2
    assert list(folder.rglob("*.nbi"))
