"""A slow model's outputs, kept on disk as they come, so that a build can resume."""

import sqlite3
from collections.abc import Callable, Sequence
from contextlib import closing

import numpy as np
from numpy.typing import NDArray
from rich.progress import track

from starter import CACHE
from upstander.terminal import err


def cached_outputs(
    name: str,
    texts: Sequence[str],
    predict: Callable[[list[str]], NDArray[np.float32]],
    *,
    batch: int,
    length: Callable[[str], int] = len,
) -> NDArray[np.float32]:
    """One flat row for each text. The missing ones are asked in batches of like length."""
    CACHE.mkdir(exist_ok=True)
    with closing(sqlite3.connect(CACHE / f"{name}.sqlite", timeout=60)) as store:
        store.execute("CREATE TABLE IF NOT EXISTS scores (text TEXT PRIMARY KEY, row BLOB)")
        rows = dict(store.execute("SELECT text, row FROM scores"))
        missing = sorted(sorted(set(texts) - rows.keys()), key=length)
        starts = range(0, len(missing), batch)
        for start in track(starts, f"Asking {name}", console=err, disable=not missing):
            asked = missing[start : start + batch]
            fresh = dict(zip(asked, map(bytes, predict(asked)), strict=True))
            rows |= fresh
            with store:
                store.executemany("INSERT OR IGNORE INTO scores VALUES (?, ?)", fresh.items())
    return np.frombuffer(b"".join(rows[text] for text in texts), np.float32).reshape(len(texts), -1)
