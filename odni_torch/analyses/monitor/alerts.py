"""When an indicator is unusual enough for an alert, and the periods that alerts form. Every rule looks only back."""

import numpy as np
import pandas as pd

from odni_torch.options.monitor import MonitorOptions

STRESS = ("breadth", "triggered_share")
NETWORK = ("density", "distance", "strength", "links")
# Of the weights behind breadth, in days.
HALF_LIFE = 5
# The triggered share is compared with its value this many days earlier.
RISE_DAYS = 10
# Volatility always clusters a little, which is no crisis. Breadth must pass its usual level by this and its noise.
_BREADTH_MARGIN = 0.075
# A larger turnover among the assets moves the triggered share by itself.
_MOST_TURNOVER = 0.02
_PAST_DAYS, _LEAST_DAYS, _NOISE_DAYS, _LEAST_NOISE_DAYS, _FLOOR_DAYS = 1250, 60, 250, 20, 10
# Alerts at most this many days apart form one period.
_PERIOD_GAP = 20


def with_alerts(table: pd.DataFrame, options: MonitorOptions) -> pd.DataFrame:
    """Add ``<indicator>_limit`` and ``<indicator>_alert``, and ``alert`` and ``alert_possible`` for any of them."""
    with_floors = [name for name in NETWORK if f"{name}_floor" in table]
    limits = pd.DataFrame({name: _network_limit(table, name, options) for name in with_floors})
    if "breadth" in table:
        # Pairwise weights lag a crisis by months, so they decide only on dates that lack the faster indicators.
        limits = limits.mask(table["breadth"].notna(), axis=0)
        limits.insert(0, "breadth", _breadth_limit(table, options))
        limits.insert(1, "triggered_share", _triggered_limit(table, options.alert_score))
    values = table[limits.columns]
    limits = limits.where(values.notna())
    # The margin keeps a constant indicator from passing its own rounded mean.
    passed = values > limits + 1e-9
    table = table.assign(**limits.add_suffix("_limit"), **passed.add_suffix("_alert"))
    return table.assign(alert=passed.any(axis=1), alert_possible=alert_possible(table))


def above_noise(floor: pd.Series, score: float) -> pd.Series:
    """The level `score` standard deviations above a floor's recent values. Floors are drawn afresh each day."""
    recent = floor.rolling(_NOISE_DAYS, _LEAST_NOISE_DAYS)
    return recent.mean() + score * recent.std()


def recent_level(floor: pd.Series) -> pd.Series:
    return floor.rolling(_FLOOR_DAYS, 1).mean()


def _breadth_limit(table: pd.DataFrame, options: MonitorOptions) -> pd.Series:
    usual = options.tail / 2
    limit = usual + _BREADTH_MARGIN + options.alert_score * table["breadth_noise"]
    # Breadth is highest when all of every asset's worst days are the latest ones.
    highest = 1 - 0.5 ** (np.ceil(options.days * usual) / HALF_LIFE)
    return limit.where(limit < highest)


def _triggered_limit(table: pd.DataFrame, score: float) -> pd.Series:
    """The share stays high for a whole window after a crisis, so only a sharp rise is news."""
    floor, assets = table["triggered_share_floor"], table["moving_assets"]
    noise = floor.rolling(_NOISE_DAYS, _LEAST_NOISE_DAYS).std()
    limit = np.maximum(table["triggered_share"].shift(RISE_DAYS) + score * noise, above_noise(floor, score))
    turnover = assets.diff().abs().rolling(RISE_DAYS).sum() / assets
    return limit.where((turnover <= _MOST_TURNOVER) & (limit < 1) & table["breadth_noise"].notna())


def _network_limit(table: pd.DataFrame, name: str, options: MonitorOptions) -> pd.Series:
    """The higher of two levels: one above the indicator's own past, and one above its floor."""
    days, score, floor = options.days, options.alert_score, table[f"{name}_floor"]
    # A change enters the window a day at a time. Were the past to run up to today, it would rise in step.
    past = table[name].shift(days // 2).rolling(max(_PAST_DAYS, 3 * days), max(_LEAST_DAYS, days))
    noise = floor.rolling(_NOISE_DAYS, _LEAST_DAYS).std()
    # The floor of order distance rises with dependence, so only its last few days say where it stands.
    above_floor = (recent_level(floor) + score * noise).clip(lower=floor)
    # A past of a few overlapping windows understates the spread.
    spread = (past.std() * (1 + 2 * days / past.count())).clip(lower=noise)
    return np.maximum(past.mean() + score * spread, above_floor)


def watched(table: pd.DataFrame) -> list[str]:
    """The indicators that have a limit in this table."""
    return [name for name in (*STRESS, *NETWORK) if f"{name}_limit" in table]


def alert_possible(table: pd.DataFrame) -> pd.Series:
    return table[[f"{name}_limit" for name in watched(table)]].notna().any(axis=1)


def wide_rises(table: pd.DataFrame) -> pd.Series:
    """Dates with no alert, on which breadth would have raised one if every series were turned over."""
    measured = table.reindex(columns=["rising_breadth", "breadth_limit"])
    return (measured["rising_breadth"] > measured["breadth_limit"]) & ~table["alert"]


def list_alerts(table: pd.DataFrame) -> pd.DataFrame:
    """One row per alert: date, indicator, value, limit and floor. The index is the date's position."""
    tables = []
    for name in watched(table):
        rows = table[table[f"{name}_alert"]]
        figures = {"value": rows[name], "limit": rows[f"{name}_limit"], "floor": rows[f"{name}_floor"]}
        tables.append(pd.DataFrame({"date": rows["date"], "indicator": name, **figures}))
    return pd.concat(tables).sort_index(kind="stable")


def stressed_periods(table: pd.DataFrame) -> pd.DataFrame:
    """Runs of alerts, ranked by how far and for how long their indicators passed the limits."""
    alerts = list_alerts(table)
    excess = (alerts["value"] / alerts["limit"].clip(lower=1e-9)).groupby(level=0).max()
    period = (excess.index.to_series().diff() > _PERIOD_GAP).cumsum()
    places, dates = excess.index.to_series().groupby(period), table["date"]
    periods = pd.DataFrame(
        {
            "start": dates[places.min()].array,
            "end": dates[places.max()].array,
            "peak": dates[excess.groupby(period).idxmax()].array,
            "alert_days": places.size().to_numpy(),
        }
    )
    return periods.iloc[np.argsort(-excess.groupby(period).sum().to_numpy(), kind="stable")].reset_index(
        drop=True
    )
