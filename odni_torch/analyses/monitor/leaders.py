"""Which assets lead by more than noise."""

import numpy as np
import pandas as pd

from odni_torch.analyses.monitor.alerts import above_noise, recent_level
from odni_torch.options.monitor import MonitorOptions

_LEAST_LEAD_SCORE = 2.0
_HEAD_OF_THE_ORDER = 3
# Each date's search starts afresh, so a place that holds on this many dates in a row is no accident of the search.
_SEARCHES = 10


def leaders(table: pd.DataFrame, ranks: pd.DataFrame, options: MonitorOptions) -> pd.DataFrame:
    """The rows of `ranks` whose assets lead on their date, the strongest first within each date."""
    place = pd.Index(table["date"]).get_indexer(ranks["date"])
    if options.method == "bayes":
        by, order = "relative_order", ranks["relative_order"]
        first = order.groupby(place).rank(method="max", ascending=False) <= _HEAD_OF_THE_ORDER
        steady = (
            (first & (order > 0.5)).groupby(ranks["asset"], sort=False).rolling(_SEARCHES).min().droplevel(0)
        )
        clear = _order_is_clear(table, ranks, place, options).to_numpy()[place]
        leading = (steady.reindex(ranks.index) == 1) & clear
    elif "lead_score" in ranks:
        by = "sent"
        clear = (table["strength"] > recent_level(table["strength_floor"])).to_numpy()[place]
        needed = above_noise(table["sent_floor"], options.alert_score).to_numpy()[place]
        leading = clear & (ranks["sent"] > needed) & (ranks["lead_score"] > _LEAST_LEAD_SCORE)
    else:
        return ranks.iloc[:0]
    order = np.lexsort((-ranks[by][leading], place[leading]))
    return ranks[leading].iloc[order].reset_index(drop=True)


def _order_is_clear(
    table: pd.DataFrame, ranks: pd.DataFrame, place: np.ndarray, options: MonitorOptions
) -> pd.Series:
    """For each date, whether the Bayesian network has more arcs than noise gives, and a second search agrees."""
    share = ranks["relative_order"] / ranks["relative_order"].groupby(place).transform("sum")
    by_date = share.groupby(place)
    # The order distance to the same places dealt out at random, which is twice their Gini coefficient.
    size = by_date.transform("size")
    unrelated = (2 * share * (2 * by_date.rank() - size - 1) / size).groupby(place).sum()
    repeatable = recent_level(table["distance_floor"]) < unrelated.reindex(table.index) / 2
    # Arcs are whole, so one chance arc would pass a floor that is nearly always empty.
    but_one_arc = table["density"] * (1 - 1 / table["arcs"].clip(lower=1))
    return repeatable & (but_one_arc > above_noise(table["density_floor"], options.alert_score))
