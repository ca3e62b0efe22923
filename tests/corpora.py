"""Where the public corpora are, for the tests that can use them."""

import pytest

from starter import CORPORA

needs_corpora = pytest.mark.skipif(
    not CORPORA.is_dir(), reason="the public corpora are not here; set CORPORA to their folder"
)
