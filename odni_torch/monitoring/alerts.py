"""Which indicators are extreme against their own past and clear their noise floor."""

import pandas as pd

from odni_torch.options.monitor import MonitorOptions

WATCHED = ("density", "distance", "strength", "links")
_PAST_DAYS, _LEAST_DAYS, _NOISE_DAYS, _FLOOR_DAYS = 1250, 60, 250, 10


def alert_levels(indicators: pd.DataFrame, options: MonitorOptions) -> pd.DataFrame:
    """For each watched indicator that has a floor, the level that it must pass on each date. Looks only back."""
    days, score, levels = options.days, options.alert_score, {}
    for name in WATCHED:
        if f"{name}_floor" not in indicators:
            continue
        # A change enters the window a day at a time. Were the past to run up to today, it would rise in step.
        past = indicators[name].shift(days // 2).rolling(max(_PAST_DAYS, 3 * days), max(_LEAST_DAYS, days))
        floor = indicators[f"{name}_floor"]
        noise = floor.rolling(_NOISE_DAYS, _LEAST_DAYS).std()
        # The floor of order distance rises with dependence, so only its last few days say where it stands.
        above_floor = (floor.rolling(_FLOOR_DAYS, 1).mean() + score * noise).clip(lower=floor)
        # A past of a few overlapping windows understates the spread. Floors are drawn afresh each day.
        spread = (past.std() * (1 + 2 * days / past.count())).clip(lower=noise)
        both = pd.concat([past.mean() + score * spread, above_floor], axis=1)
        levels[name] = both.max(axis=1, skipna=False)
    return pd.DataFrame(levels)


def with_alerts(indicators: pd.DataFrame, options: MonitorOptions) -> pd.DataFrame:
    """Add ``<indicator>_limit``, ``<indicator>_alert`` and ``alert``, which is any of them."""
    limits = alert_levels(indicators, options)
    # The margin keeps a constant indicator from passing its own rounded mean.
    passed = indicators[limits.columns] > limits + 1e-9
    added = [limits.add_suffix("_limit"), passed.add_suffix("_alert"), passed.any(axis=1).rename("alert")]
    return pd.concat([indicators, *added], axis=1)


def list_alerts(indicators: pd.DataFrame) -> pd.DataFrame:
    """One row per alert: date, indicator, value, limit and floor."""
    tables = []
    for name in WATCHED:
        if f"{name}_alert" in indicators:
            rows = indicators[indicators[f"{name}_alert"]]
            figures = {"value": rows[name], "limit": rows[f"{name}_limit"], "floor": rows[f"{name}_floor"]}
            tables.append(pd.DataFrame({"date": rows["date"], "indicator": name, **figures}))
    return pd.concat(tables).sort_index(kind="stable").reset_index(drop=True)
