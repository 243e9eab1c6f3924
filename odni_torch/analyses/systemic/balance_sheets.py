"""Each firm's market value beside its liabilities, on the dates of a ranking."""

from typing import NamedTuple

import numpy as np
import pandas as pd

from odni_torch.analyses.systemic.amounts import Amounts
from odni_torch.data.notes import label, listing
from odni_torch.errors import require

# The usual firm's liabilities over its market value: about 0.5 in industry and 5 to 50 in finance. Thousands taken
# for millions leave this range either way.
PLAUSIBLE_RATIOS = (0.08, 200.0)
# No group of firms borrows or repays this many times its debts between two of the dates compared.
_OTHER_UNIT = 100
_DATES_COMPARED = 20


class BalanceSheets(NamedTuple):
    """What was known of each firm, as ``[date, asset]`` in one unit of money. NaN is unknown."""

    market_value: np.ndarray
    liabilities: np.ndarray

    def beside(self, srisk: np.ndarray) -> dict[str, np.ndarray]:
        """The columns that go with `srisk`. One firm's spare capital is no help to another, so it has no share."""
        shortfall = srisk.clip(min=0)
        total = np.nansum(shortfall, 1, keepdims=True)
        return {
            "srisk_share": shortfall / np.where(total > 0, total, 1),
            "srisk_to_value": srisk / self.market_value,
            "leverage": (self.liabilities + self.market_value) / self.market_value,
            **self._asdict(),
        }


def balance_sheets(
    market_values: Amounts, liabilities: Amounts, dates: pd.Index, rows: np.ndarray, lag_days: int
) -> BalanceSheets:
    """The market values and the liabilities known on some `rows` of `dates`, checked against each other.

    A 0 is taken as unknown, since vendors so mark a firm that has failed or is not yet listed.
    """
    history = np.linspace(0, len(dates) - 1, _DATES_COMPARED).astype(int)
    sample = dates[np.r_[history, rows]]
    known = market_values.known_on(sample), liabilities.known_on(sample, lag_days)
    for what, table in zip(("weights", "liabilities"), known, strict=True):
        negative = table.columns[(table < 0).any()]
        require(negative.empty, f"{what} are negative for {listing(negative)}. SRISK needs sums of money.")
    equity, debt = (table.where(table > 0).to_numpy() for table in known)
    last = label(dates[-1])
    require(
        np.isfinite(equity[-1]).any(),
        f"weights give no market value in the 18 months to {last}. Check their dates.",
    )
    require(
        np.isfinite(equity[-1] + debt[-1]).any(),
        f"no firm with a market value has liabilities on {last}: a balance sheet counts from {lag_days} days after "
        "its date, for 18 months. Check the dates, or change reporting_lag.",
    )
    _require_one_unit(equity[: len(history)], debt[: len(history)], dates[history])
    return BalanceSheets(equity[len(history) :], debt[len(history) :])


def _require_one_unit(equity: np.ndarray, debt: np.ndarray, dates: pd.Index) -> None:
    """Refuse plainly different units. A crash makes leverage extreme, so `dates` span the whole history."""
    ratio = np.nanmedian(debt / equity)
    require(
        PLAUSIBLE_RATIOS[0] <= ratio <= PLAUSIBLE_RATIOS[1],
        f"the usual firm's liabilities are {ratio:,.3g} times its market value, so the two seem to be in different "
        "units. Give liabilities and weights as sums of money in the same unit, such as millions.",
    )
    growth = pd.DataFrame(debt[1:] / debt[:-1], dates[1:]).median(axis=1)
    jumps = growth.index[(growth > _OTHER_UNIT) | (growth < 1 / _OTHER_UNIT)]
    require(
        jumps.empty,
        f"the usual firm's liabilities have changed over {_OTHER_UNIT}-fold by {listing(jumps)}, so they seem to be in "
        "different units. Give every date's in the unit of weights.",
    )
