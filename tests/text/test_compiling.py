import errno
import os
import runpy
import tempfile

import numba
import pytest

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
    return lambda: runpy.run_path(source, run_name=__name__)["twice"].jitted


def refuse_writes(monkeypatch, code):
    """Permissions would not stop root."""

    def refuse(*_, **__):
        raise OSError(code, os.strerror(code))

    monkeypatch.setattr(tempfile, "TemporaryFile", refuse)
    monkeypatch.setattr(os, "replace", refuse)


def test_a_cache_that_has_become_read_only_is_still_read(start, tmp_path, monkeypatch):
    monkeypatch.setattr(numba.config, "CACHE_DIR", str(folder := tmp_path / "compiled"))
    assert start()(1) == 2
    files = sorted(folder.rglob("*"))

    refuse_writes(monkeypatch, errno.EROFS)
    twice = start()
    assert (twice(2), twice.stats.cache_hits.total(), twice.stats.cache_misses.total()) == (4, 1, 0)
    assert twice(0.5) == 1  # a new type is compiled, and is not saved
    assert sorted(folder.rglob("*")) == files


def test_a_loop_runs_though_the_disk_is_too_full_to_save_it(start, tmp_path, monkeypatch):
    monkeypatch.setattr(numba.config, "CACHE_DIR", str(folder := tmp_path / "compiled"))
    twice = start()
    refuse_writes(monkeypatch, errno.ENOSPC)
    assert twice(1) == 2
    assert not list(folder.rglob("*.nb?"))


def test_a_cache_folder_that_is_missing_is_made(start, tmp_path, monkeypatch):
    monkeypatch.setattr(numba.config, "CACHE_DIR", str(folder := tmp_path / "new" / "compiled"))
    assert start()(1) == 2
    assert list(folder.rglob("*.nbi"))
