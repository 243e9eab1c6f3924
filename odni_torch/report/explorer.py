"""The data behind the page's network explorer."""

from typing import Any

import numpy as np
import pandas as pd

from odni_torch.network import Network, words
from odni_torch.report.charts import CHANNEL_STYLES
from odni_torch.report.rings import MOST_ASSETS, MOST_LINKS

# Rows kept of the pairs, and of the channel links. With plotly.js, that holds a page to about 8 MB.
MOST_ROWS = 10_000
_CUTS = (1e-6, 1e-4, 0.001, 0.01, 0.05, 0.1, 0.2, 0.5, 1.0)
_WIDEST_WHEN_LARGE = 0.2
_PROFILE_CELLS = 30_000
_ENDS = ["source", "target"]


def explorer_data(
    network: Network, order: pd.Index, groups: Any, planted: pd.DataFrame | None
) -> dict[str, Any]:
    """Links up to the widest cut, best supported first, and exact counts of those that do not fit.

    Assets are positions in `order`. A link's `step` is the first cut that selects it.
    """
    options, by_weight = network.options, network.options.rule != "fdr"
    widest = 1 if network.pair_count <= MOST_ROWS else max(_WIDEST_WHEN_LARGE, options.fdr)
    cuts = sorted({cut for cut in _CUTS if cut <= widest} | {options.fdr})
    counts, tables = {}, {}
    for name, links in (("pairs", network.edges), ("channels", network.channel_edges)):
        table = links(fdr=widest).assign(chosen=False)
        if by_weight:
            keys = _ENDS + ["channel"] * (name == "channels")
            table = pd.concat([links().assign(chosen=True), table]).drop_duplicates(keys)
        table = table.assign(**{end: order.get_indexer(table[end]) for end in _ENDS})
        table = table[table["source"] != table["target"]]
        table = table.assign(step=np.searchsorted(cuts, table["q_value"]))
        parts = (
            {"all": table} if name == "pairs" else {c: table[table["channel"] == c] for c in CHANNEL_STYLES}
        )
        for label, part in parts.items():
            at_cuts = np.bincount(part["step"], minlength=len(cuts))[: len(cuts)].cumsum()
            counts[label] = {"cuts": at_cuts, "chosen": part["chosen"].sum()}
        tables[name] = table.head(MOST_ROWS).drop(columns="days")
    return {
        "assets": [str(name) for name in order],
        "groups": None if groups is None else groups[order],
        "planted": None
        if planted is None
        else np.c_[tuple(order.get_indexer(planted[end]) for end in _ENDS)],
        "cuts": cuts,
        "start": cuts.index(options.fdr),
        "rule": words.selection(options) if by_weight else None,
        "counts": counts,
        "lags": network.lags,
        "profiles": _profiles(network, order, widest),
        "styles": CHANNEL_STYLES,
        "most": {"assets": MOST_ASSETS, "links": MOST_LINKS},
        **tables,
    }


def _profiles(network: Network, order: pd.Index, widest: float) -> dict[str, Any]:
    """By "source,target": the channel, and the link's lift and weight at each lag."""
    if (count := len(network.lags)) == 1:
        return {}
    table = network.lag_profiles(fdr=widest).head(_PROFILE_CELLS // count * count)
    first, (lifts, weights) = (
        table[::count],
        (table[n].to_numpy().reshape(-1, count) for n in ("lift", "weight")),
    )
    if len(hours := network.record.hours):
        # A source that closes after the target is no candidate at lag 0.
        source, target = (hours[network.assets.get_indexer(first[end]), 1] for end in _ENDS)
        lifts = np.where((source >= target)[:, None] & (np.arange(count) == 0), np.nan, lifts)
    keys = map("{},{}".format, *(order.get_indexer(first[end]) for end in _ENDS))
    return dict(zip(keys, zip(first["channel"], lifts, weights, strict=True), strict=True))
