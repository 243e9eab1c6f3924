"""The end of the data: a last date on which only some markets have closed."""

from dataclasses import dataclass, replace

import pandas as pd

from odni_torch.data import Dataset
from odni_torch.data.notes import label, listing
from odni_torch.data.returns import returns_of
from odni_torch.errors import require
from odni_torch.market import Meaning
from odni_torch.market.hours import trading_hours

_USUAL_ROWS = 20
# Enough earlier prices for a return across the longest holiday.
_BRIDGE_ROWS = 300


@dataclass(frozen=True, eq=False)
class Latest:
    """A dataset of whole rows. In a morning run, `morning` is the next row so far, and `waiting` have yet to close."""

    dataset: Dataset
    morning: pd.Series | None = None
    waiting: tuple = ()
    problems: tuple[str, ...] = ()


def split_last_row(dataset: Dataset) -> Latest:
    """Take off a last row that is incomplete. With closing times it is kept apart, and otherwise left out."""
    returns = _with_dropped_row(dataset)
    require(len(returns) > 1, "a forecast needs more than one row of returns. Give more.")
    whole, last = replace(dataset, closes=None), returns.iloc[-1]
    regular = returns.columns[returns.iloc[-1 - _USUAL_ROWS : -1].notna().mean() > 0.5]
    closed = last[regular].notna().to_numpy()
    before = replace(whole, returns=returns.iloc[:-1])

    if dataset.closes is not None and closed.any():
        closes = trading_hours(dataset.closes, regular, returns.index[-_USUAL_ROWS:]).closes
        # A market that closes before one that is in has had a holiday.
        waiting = regular[~closed & (closes > closes[closed].max())]
        if len(waiting):
            return Latest(before, last, tuple(waiting))
        return Latest(replace(whole, returns=returns))
    if len(returns) == len(dataset.returns) and 2 * closed.sum() >= len(closed):
        return Latest(whole)
    problem = f"{label(last.name)} is left out, so the forecast is for that date: "
    if closed.any():
        problem += (
            f"only {listing(regular[closed])} traded on it. If the other markets have yet to close, give closing "
            "times (--closes) to use those moves."
        )
    else:
        problem += "it has next to no values."
    return Latest(before, problems=(problem,))


def _with_dropped_row(dataset: Dataset) -> pd.DataFrame:
    """The returns, and after them the file's last date if the calendar dropped it."""
    returns, table = dataset.returns, dataset.table
    if dataset.reading is None or not isinstance(table.index, pd.DatetimeIndex) or returns.empty:
        return returns
    if table.index[-1] <= returns.index[-1]:
        return returns
    every_date = replace(dataset.reading, calendar="all")
    later = returns_of(table.iloc[-_BRIDGE_ROWS:], dataset.kind, every_date)[0].reindex(
        columns=returns.columns
    )
    later = later[later.index > returns.index[-1]]
    if later.empty:
        return returns
    meaning = Meaning.of(dataset)
    # What traded over a weekend adds up to one move since the last whole row.
    moves = meaning.from_log(meaning.to_log(later).sum(min_count=1)).where(later.iloc[-1].notna())
    return pd.concat([returns, moves.to_frame(later.index[-1]).T]).rename_axis(returns.index.name)
