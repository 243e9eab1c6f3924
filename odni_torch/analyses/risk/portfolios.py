"""A portfolio's weights. Its return is the weighted sum of its assets' returns."""

from collections.abc import Hashable, Mapping

import pandas as pd

from odni_torch.data.names import Weights, asset_weights
from odni_torch.errors import require
from odni_torch.market import Reason, describe

PORTFOLIO = "portfolio"


def portfolio_weights(portfolio: Weights | None, assets: pd.Index) -> pd.Series | None:
    """The weights that are not 0, in the order of `assets`."""
    if portfolio is None:
        return None
    require(
        PORTFOLIO not in assets, f"an asset is called {PORTFOLIO}, as the portfolio's rows are. Rename it."
    )
    weights = asset_weights(portfolio, assets, PORTFOLIO).values.astype(float)
    return weights[weights != 0]


def require_forecasts(assets: pd.Index, without: Mapping[Hashable, str], what: str) -> None:
    """Refuse to hold or to shock any of the assets `without` a forecast."""
    absent = {name: Reason(without[name]) for name in assets if name in without}
    require(not absent, f"{what} names assets that cannot be forecast: {describe(absent)}. Leave them out.")
