"""The data behind the page's network explorer.

All channels together show `Network.edges`, and one channel shows `Network.channel_edges`, each at the cut that
the reader picks. So every view is a table that the network itself gives, with that table's own figures.
"""

from collections.abc import Callable
from typing import Any

import numpy as np
import pandas as pd

from odni_torch.network import Network, words
from odni_torch.network.columns import LIFT
from odni_torch.report import link_tables
from odni_torch.report.charts import CHANNEL_STYLES, MOVES
from odni_torch.report.link_tables import ENDS
from odni_torch.report.rings import MOST_ASSETS, MOST_LINKS
from odni_torch.results import Column

# With plotly.js, this many pairs and as many channel tests hold a page to about 8 MB.
MOST_ROWS = 10_000
_CUTS = (0.0001, 0.001, 0.01, 0.05, 0.1, 0.2, 0.5, 1.0)
_WIDEST_WHEN_LARGE = 0.2
_PROFILE_CELLS = 30_000
# What the evidence beside the picture needs, besides the columns of the table.
_EVIDENCE = (
    *(
        "channel",
        "lag",
        "events",
        "exposures",
        "lift",
        "lift_low",
        "lift_high",
        "p_value",
        "q_value",
        "weight",
    ),
    *("overlap", "step", "chosen", "reading", "catches_up"),
)


def explorer_data(
    network: Network, order: pd.Index, groups: pd.Series | None, planted: pd.DataFrame | None
) -> dict[str, Any]:
    """Pairs and channel tests up to the widest cut, best supported first, and exact counts of those that do not fit.

    Assets are positions in `order`.
    """
    options, rule = network.options, network.rule()
    widest = 1 if network.pair_count <= MOST_ROWS else max(_WIDEST_WHEN_LARGE, options.fdr)
    cuts = sorted({cut for cut in _CUTS if cut <= widest} | {options.fdr})
    pairs = _up_to(cuts, network.edges, ENDS, rule.by_weight, options.fdr)
    tests = _up_to(cuts, network.channel_edges, [*ENDS, "channel"], rule.by_weight, options.fdr)
    views = {"all": pairs} | {channel: tests[tests["channel"] == channel] for channel in CHANNEL_STYLES}
    pairs, tests = _with_readings(network, pairs.head(MOST_ROWS)), tests.head(MOST_ROWS)

    columns = link_tables.shown_columns(network, pairs)
    if planted is not None:
        pairs, tests = (each.assign(planted=_among(each, planted)) for each in (pairs, tests))
        columns["planted"] = Column("Planted", "Whether the simulation holds this link.")
    channels = {label: look | {"moves": MOVES[label]} for label, look in CHANNEL_STYLES.items()}
    return {
        "assets": [str(name) for name in order],
        "groups": None if groups is None else groups[order],
        "set_aside": network.set_aside.rename(str).reset_index(),
        "planted": None if planted is None else len(planted),
        "cuts": [f"{100 * cut:g}%" for cut in cuts],
        "start": cuts.index(options.fdr),
        "rule": str(rule) if rule.by_weight else None,
        "counts": {view: _counts(rows, len(cuts)) for view, rows in views.items()},
        "chosen": {view: rows["chosen"].sum() for view, rows in views.items()},
        "pairs": _for_page(network, pairs, columns, order),
        "tests": _for_page(network, tests, columns, order),
        "columns": columns,
        "channel_columns": {
            name: each for name, each in columns.items() if name in tests and name != "channel"
        },
        "lags": network.lags,
        "profiles": _profiles(network, order, widest),
        "styles": channels | link_tables.TRANSMISSION_STYLES | {"unmeasured": link_tables.UNMEASURED},
        "most": {"assets": MOST_ASSETS, "links": MOST_LINKS},
        "sentence": link_tables.SENTENCE,
        "lift": LIFT,
        "catching_up": f"{words.CATCHING_UP.capitalize()}.",
        "beyond_counts": link_tables.BEYOND_COUNTS,
        "about_channels": link_tables.about_channels(network),
        "when": {lag: words.later(lag, network.step) for lag in network.lags},
        "depths": [link_tables.tail_words(options, depth) for depth in options.depths],
    }


def _up_to(
    cuts: list[float], select: Callable[..., pd.DataFrame], keys: list[str], by_weight: bool, fdr: float
) -> pd.DataFrame:
    """What the widest cut selects. A row's `step` is the first cut that does. It is `chosen` if the network does."""
    rows = select(fdr=cuts[-1])
    rows = rows.assign(chosen=(rows["q_value"] <= fdr) & (not by_weight))
    if by_weight:
        rows = pd.concat([select().assign(chosen=True), rows]).drop_duplicates(keys, ignore_index=True)
    return rows.assign(step=np.searchsorted(cuts, rows["q_value"]))


def _counts(rows: pd.DataFrame, cuts: int) -> np.ndarray:
    """How many rows each cut selects."""
    return np.bincount(rows["step"], minlength=cuts)[:cuts].cumsum()


def _with_readings(network: Network, pairs: pd.DataFrame) -> pd.DataFrame:
    measured, meaning = pairs.dropna(subset="transmission"), network.meaning
    readings = [words.reading(link, meaning) for link in measured.to_dict("records")]
    return pairs.assign(reading=pd.Series(readings, measured.index, str), catches_up=words.catches_up(pairs))


def _among(rows: pd.DataFrame, links: pd.DataFrame) -> np.ndarray:
    return pd.MultiIndex.from_frame(rows[ENDS]).isin(pd.MultiIndex.from_frame(links[ENDS]))


def _for_page(
    network: Network, rows: pd.DataFrame, columns: dict[str, Column], order: pd.Index
) -> pd.DataFrame:
    """The columns that the page shows, with positions in place of assets and of tail depths."""
    shares = np.array([sum(network.options.sides(depth)) for depth in network.options.depths])
    positions = {
        "from": order.get_indexer(rows["source"]),
        "to": order.get_indexer(rows["target"]),
        "depth": abs(rows["tail"].to_numpy()[:, None] - shares).argmin(1),
    }
    return (
        rows.filter(dict.fromkeys([*columns, *_EVIDENCE]))
        .drop(columns=ENDS, errors="ignore")
        .assign(**positions)
    )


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
