"""The series and dates that one joint model can use: it needs every series on every one of its dates."""

from collections.abc import Hashable
from dataclasses import dataclass, replace

import numpy as np
import pandas as pd

from odni_torch.autoregression.fitting import COLLINEAR
from odni_torch.data.notes import count, label, listing
from odni_torch.errors import require
from odni_torch.market import Market, Reason, describe
from odni_torch.options.connectedness import ConnectednessOptions

ENDS_EARLY, TOO_SHORT = "ends early", "would cost the others too many dates"
REDUNDANT = Reason("adds nothing to the series before it")

# A short series may cost the others dates, until this share of them is left.
_LEAST_SHARE = 1 / 3
# Prices are this close to their last value; volatilities and their logarithms are not.
_PRICE_MEMORY = 0.98


@dataclass(frozen=True)
class Sample:
    """A table with no gaps, and sentences on how it differs from the one that was given."""

    values: pd.DataFrame
    problems: list[str]
    remarks: list[str]


def complete_sample(market: Market, options: ConnectednessOptions) -> Sample:
    """The dates that every series has, after setting aside the series that cannot enter the model."""
    table, set_aside = market.returns, dict(market.set_aside)

    def without(table: pd.DataFrame, reasons: dict[Hashable, Reason]) -> pd.DataFrame:
        set_aside.update(reasons)
        require(
            table.shape[1] - len(reasons) > 1, f"fewer than two usable series remain: {describe(set_aside)}."
        )
        return table.drop(columns=list(reasons)) if reasons else table

    table = without(table, _ending_early(market))
    table = without(table, _too_short(table, options))
    values = table.dropna()
    series = f"{values.shape[1]:,}{' usable' * bool(set_aside)} series"
    require_dates(len(values), values.shape[1], options, f"all {series} have a value on", "more dates")
    values = without(values, dict.fromkeys(values.columns[_is_redundant(values.to_numpy())], REDUNDANT))

    # Nothing is converted, so the market's remarks on what sort of returns these are do not apply.
    problems, remarks = list(replace(market, set_aside=set_aside).problems), []
    if market.dataset.reading is None and (prices := _prices(values)):
        problems.append(
            f"{listing(prices)} may be prices, and are taken as they are. "
            "For the connectedness of returns, pass them to to_returns first."
        )
    if (traded := len(table.dropna(how="all"))) > len(values):
        gaps = traded - table.count()
        remarks.append(
            f"Only the dates on which every series has a value are used, as if consecutive: {len(values):,} of "
            f"{traded:,}. Most often missing: {listing(gaps[gaps > 0].nlargest(3).index)}."
        )
    return Sample(values, problems, remarks)


def require_dates(dates: int, series: int, options: ConnectednessOptions, what: str, remedy: str) -> None:
    """Refuse a fit of too few `dates`. `what` says which they are, and `remedy` how to have more."""
    needed, lags = options.dates_needed(series), options.fewest_lags
    model, remedies = f"{series:,} series with {count(lags, 'lag')}", f"{remedy}, fewer series (--assets)"
    if options.levels:
        model += f" at the quantile {max(options.levels, key=lambda level: abs(level - 0.5)):g}"
        remedies += ", a less extreme quantile"
    require(
        dates >= needed,
        f"{what} {count(dates, 'date')}, which is too few: {model} need {needed:,} dates. "
        f"Give {remedies} or fewer lags.",
    )


def _ending_early(market: Market) -> dict[Hashable, Reason]:
    """The series that stopped trading while most others went on. Each would cut off all the later dates."""
    table = market.returns
    last_moves = len(table) - 1 - (np.abs(table.to_numpy()) > 0)[::-1].argmax(0)
    # At least two series, and at least half of them, reach this row.
    usual_end = np.sort(last_moves)[min(len(last_moves) // 2, len(last_moves) - 2)]
    has_stopped = ~market.trading(np.array([usual_end]))[0] & (last_moves < usual_end)
    return {
        name: Reason(ENDS_EARLY, f"its last move is on {label(table.index[row])}")
        for name, row in zip(table.columns[has_stopped], last_moves[has_stopped], strict=True)
    }


def _too_short(table: pd.DataFrame, options: ConnectednessOptions) -> dict[Hashable, Reason]:
    """The series that would cost the others too many dates, if they were taken in, the longest first."""
    present = table.notna().to_numpy()
    if present.all():
        return {}
    counts = present.sum(0)
    order = np.argsort(-counts, kind="stable")
    shared = np.logical_and.accumulate(present[:, order], axis=1).sum(0)
    comfortable = 3 * np.array([options.dates_needed(series + 1) for series in range(len(order))])
    enough = np.clip(comfortable, _LEAST_SHARE * shared[1], 0.9 * shared[1])
    return {
        table.columns[column]: Reason(TOO_SHORT, f"it has {counts[column]:,} of {len(table):,}")
        for column in np.sort(order[shared < enough])
    }


def _is_redundant(values: np.ndarray) -> np.ndarray:
    """Mark the columns that are constant, or a sum of multiples of earlier ones."""
    centred = values - values[0]
    centred -= centred.mean(0)
    own = np.diag(np.linalg.qr(centred, mode="r")) ** 2
    return own <= COLLINEAR * (centred**2).sum(0)


def _prices(values: pd.DataFrame) -> list[Hashable]:
    positive = values.columns[values.to_numpy().min(0) > 0]
    return [name for name in positive if values[name].autocorr() > _PRICE_MEMORY]
