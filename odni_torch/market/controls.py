"""A user's control series, such as a market index or the VIX, on a market's rows."""

import pandas as pd

from odni_torch.errors import require

MAX_CONTROLS = 30


def aligned(controls: pd.DataFrame, days: pd.Index) -> pd.DataFrame:
    """The controls on the returns' rows."""
    require(0 < controls.shape[1] <= MAX_CONTROLS, f"give from 1 to {MAX_CONTROLS} controls.")
    if isinstance(controls.index, pd.RangeIndex) or controls.index.equals(days):
        require(len(controls) == len(days), f"undated controls need {len(days)} rows, as the returns have.")
        controls = controls.set_axis(days)
    else:
        require(controls.index.is_unique, "controls have repeated row labels. Keep one row per date.")
        controls = controls.reindex(days)
    for name, series in controls.items():
        require(
            2 * series.count() >= len(days) and series.nunique() > 1,
            f"control {name} is constant, or missing on most dates of the returns. "
            "Check its dates, or shorten the returns to match.",
        )
    return controls
