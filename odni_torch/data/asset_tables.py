"""Small side files keyed by asset, such as sectors and closing times."""

from pathlib import Path

import pandas as pd


def read_asset_table(path: str | Path) -> pd.DataFrame:
    """A table of text, indexed by asset (its first column)."""
    return pd.read_csv(path, dtype=str, keep_default_na=False, index_col=0).rename_axis("asset")
