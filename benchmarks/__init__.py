"""Measurements behind the figures in the docs. Run each with `python -m benchmarks.NAME`."""

import os
from pathlib import Path

CORPORA = Path(os.environ.get("CORPORA", Path(__file__).parents[2] / "shared" / "corpora"))
CACHE = Path(__file__).parents[1] / ".cache"
