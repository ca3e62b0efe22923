"""The starter models beside their peers, on text that they never saw."""

import pandas as pd

from upstander.terminal import out


def show(title: str, table: pd.DataFrame | pd.Series) -> None:
    out.print(f"\n{title}\n{table.to_string(float_format='{:.3f}'.format)}")
