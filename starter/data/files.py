"""Reading the corpora's files."""

from typing import Any

import pandas as pd

from starter import CORPORA


def read(pattern: str, **options: Any) -> pd.DataFrame:
    files = sorted(CORPORA.glob(pattern))
    if not files:
        raise SystemExit(f"There is no {CORPORA / pattern}; set CORPORA to the corpora's folder.")
    tables = (pd.read_csv(file, keep_default_na=False, **options) for file in files)
    return pd.concat(tables, ignore_index=True)


def table(name: str) -> pd.DataFrame:
    """One of the corpora that have the columns `text`, `abusive` and `lang`."""
    return read(f"tables/{name}.csv.gz")
