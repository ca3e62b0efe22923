"""Builds the starter model: `python -m starter`. Not part of the installed package."""

import os
from pathlib import Path

CORPORA = Path(os.environ.get("CORPORA", Path(__file__).parents[2] / "shared" / "corpora"))
CACHE = Path(__file__).parents[1] / ".cache"
SEED = 0
