"""The data behind the page's network explorer."""

from typing import Any

import numpy as np
import pandas as pd

from odni_torch.network import Network
from odni_torch.network.words import when
from odni_torch.report import link_tables
from odni_torch.report.charts import CHANNEL_STYLES, MOVES, SEVERAL_CHANNELS
from odni_torch.report.link_tables import ENDS
from odni_torch.report.rings import MOST_ASSETS, MOST_LINKS
from odni_torch.report.tables import Column

# With plotly.js, this many pairs hold a page to about 7 MB.
MOST_ROWS = 10_000
_CUTS = (0.0001, 0.001, 0.01, 0.05, 0.1, 0.2, 0.5, 1.0)
_WIDEST_WHEN_LARGE = 0.2
_PROFILE_CELLS = 30_000


def explorer_data(
    network: Network, order: pd.Index, groups: pd.Series | None, planted: pd.DataFrame | None
) -> dict[str, Any]:
    """Pairs up to the widest cut, best supported first, and exact counts of those that do not fit.

    Assets are positions in `order`. A pair's `step` is the first cut that selects it, and it is `chosen` if the
    network's own rule does.
    """
    options, rule, links = network.options, network.rule(), network.edges()
    widest = 1 if network.pair_count <= MOST_ROWS else max(_WIDEST_WHEN_LARGE, options.fdr)
    cuts = sorted({cut for cut in _CUTS if cut <= widest} | {options.fdr})
    pairs = pd.concat([links.assign(chosen=True), network.edges(fdr=widest).assign(chosen=False)])
    pairs = pairs.drop_duplicates(ENDS, ignore_index=True)
    pairs["step"] = np.searchsorted(cuts, pairs["q_value"])
    counts = np.bincount(pairs["step"], minlength=len(cuts))[: len(cuts)].cumsum()

    pairs = pairs.head(MOST_ROWS)
    further = link_tables.further_channels(network, pairs)
    pairs = link_tables.with_channels(pairs, further)
    shares = np.array([sum(options.sides(depth)) for depth in options.depths])
    pairs["depth"] = abs(pairs["tail"].to_numpy()[:, None] - shares).argmin(1)
    columns = link_tables.shown_columns(network, pairs)
    if planted is not None:
        pairs["planted"] = pd.MultiIndex.from_frame(pairs[ENDS]).isin(pd.MultiIndex.from_frame(planted[ENDS]))
        columns["planted"] = Column("Planted", "Whether the simulation holds this link.")
    styles = {label: look | {"moves": MOVES[label]} for label, look in CHANNEL_STYLES.items()}
    return {
        "assets": [str(name) for name in order],
        "groups": None if groups is None else groups[order],
        "set_aside": network.set_aside.rename(str).reset_index(),
        "planted": None if planted is None else len(planted),
        "cuts": [f"{100 * cut:g}%" for cut in cuts],
        "start": cuts.index(options.fdr),
        "counts": counts,
        "rule": str(rule) if rule.by_weight else None,
        "chosen": len(links),
        "pairs": _by_position(pairs.drop(columns=["days", "tail", "several"]), order),
        "also": _by_position(further[[*ENDS, "channel", "events", "exposures", "lift", "lift_low"]], order),
        "lags": network.lags,
        "profiles": _profiles(network, order, widest),
        "columns": columns,
        "styles": styles | {"several": SEVERAL_CHANNELS},
        "most": {"assets": MOST_ASSETS, "links": MOST_LINKS},
        "sentence": link_tables.SENTENCE,
        "beyond_counts": link_tables.BEYOND_COUNTS,
        "about_channels": link_tables.CHANNEL_VIEWS,
        "when": {lag: when(lag, network.unit) for lag in network.lags},
        "depths": [link_tables.tail_words(options, depth) for depth in options.depths],
    }


def _by_position(table: pd.DataFrame, order: pd.Index) -> pd.DataFrame:
    ends = {"from": order.get_indexer(table["source"]), "to": order.get_indexer(table["target"])}
    return table.drop(columns=ENDS).assign(**ends)


def _profiles(network: Network, order: pd.Index, widest: float) -> dict[str, np.ndarray]:
    """By "source,target": the link's lift at each lag."""
    if (count := len(network.lags)) == 1:
        return {}
    table = network.lag_profiles(fdr=widest).head(_PROFILE_CELLS // count * count)
    first, lifts = table[::count], table["lift"].to_numpy().reshape(-1, count)
    if (closes := network.closing_times) is not None:
        # A source that closes with or after the target is no candidate at lag 0.
        source, target = (closes.loc[first[end]].to_numpy() for end in ENDS)
        lifts = np.where((source >= target)[:, None] & (np.array(network.lags) == 0), np.nan, lifts)
    keys = map("{},{}".format, *(order.get_indexer(first[end]) for end in ENDS))
    return dict(zip(keys, lifts, strict=True))
