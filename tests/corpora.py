"""Where the public corpora are, for the tests that can use them."""

import os
from pathlib import Path

import pytest

CORPORA = Path(os.environ.get("CORPORA", Path(__file__).parents[2] / "shared" / "corpora"))

needs_corpora = pytest.mark.skipif(
    not CORPORA.is_dir(), reason="the public corpora are not here; set CORPORA to their folder"
)
