"""A monitor's two tables: their columns, and cutting and joining them by date."""

from collections.abc import Sequence

import numpy as np
import pandas as pd

from odni_torch.analyses.monitor.alerts import STRESS
from odni_torch.analyses.monitor.history import History, zoned_like
from odni_torch.execution.stores import Arrays
from odni_torch.options.monitor import MonitorOptions

# The fingerprint of a date that no window has covered.
UNMEASURED = 0
# That of a measured date whose stored fingerprint cannot be compared.
UNKNOWN = 1
CHANNEL_SUFFIXES = ("", "_pos_pos", "_neg_neg", "_pos_neg", "_neg_pos")
BY_ASSET = {"odni": ("sent", "received", "lead_score"), "bayes": ("median_order", "relative_order")}


def network_columns(options: MonitorOptions) -> list[str]:
    """What a window's own network gives."""
    if options.method == "bayes":
        levels = ["density", "distance", "strength"]
        return [*levels, *(f"{name}_floor" for name in levels), "plain_density", "arcs", "score"]
    levels = [f"{name}{suffix}" for suffix in CHANNEL_SUFFIXES for name in ("density", "strength")]
    levels += ["links"] * options.significant
    with_floors = [name + floor for name in levels for floor in ("", "_floor")]
    return [*with_floors, "distance", "sent_floor", "unconverged"]


def measured(options: MonitorOptions) -> list[str]:
    """Every column that is measured on a window. It stays empty where it is skipped."""
    stress = [
        *(name + floor for name in STRESS for floor in ("", "_floor")),
        "breadth_noise",
        "rising_breadth",
        "moving_assets",
    ]
    return stress * (options.method == "odni") + network_columns(options)


def in_order(table: pd.DataFrame, options: MonitorOptions) -> pd.DataFrame:
    """`table` with the alerts first, and then the indicators that raise them."""
    front = ["date", "assets", "alert", "alert_possible"]
    front += [name + part for name in STRESS for part in ("", "_floor", "_limit", "_alert") if name in table]
    return table[list(dict.fromkeys([*front, *measured(options), "market_return", *table.columns]))]


def table(market: pd.Series, assets: np.ndarray, networks: Arrays, with_network: np.ndarray) -> pd.DataFrame:
    """A row per date of `market`. `networks` holds the figures of the rows `with_network`."""
    front = pd.DataFrame({"date": market.index, "assets": assets, "market_return": market.to_numpy()})
    daily = {name: values for name, values in networks.items() if values.ndim == 1}
    return front.join(pd.DataFrame(daily, with_network))


def ranks(dates: pd.Index, assets: pd.Index, networks: Arrays, options: MonitorOptions) -> pd.DataFrame:
    """A row per date and asset in its network."""
    names = BY_ASSET[options.method]
    by_asset = {name: networks.get(name, np.empty((0, len(assets)))) for name in names}
    for name, role in (("sent", "sender"), ("received", "receiver")):
        if name in by_asset:
            # Rounded, so that twins tie however their sums were batched.
            places = pd.DataFrame(by_asset[name].round(6)).rank(axis=1, method="min", ascending=False)
            by_asset[f"{role}_rank"] = places.fillna(0).to_numpy(int)
    row, asset = np.nonzero(~np.isnan(by_asset[names[0]]))
    columns = {name: values[row, asset] for name, values in by_asset.items()}
    return pd.DataFrame({"date": dates[row], "asset": assets[asset], **columns})


def unmeasured(options: MonitorOptions, market: pd.Series) -> History:
    """Empty rows, so that dates which no window covers show as dates on which no alert was possible."""
    rows = table(market, np.zeros(len(market), int), {}, np.arange(0))
    return History(options, rows, pd.DataFrame(), np.full(len(market), UNMEASURED, np.uint64))


def relabelled(history: History, dates: pd.Index, assets: pd.Index) -> History:
    """`history` with dates and names of the same types as these."""
    table, ranks = (
        part.assign(date=zoned_like(pd.Index(part["date"]), dates)).astype({"date": dates.dtype})
        for part in (history.table, history.ranks)
    )
    if not pd.api.types.is_string_dtype(assets):
        names = {str(asset): asset for asset in assets}
        ranks["asset"] = [names.get(asset, asset) for asset in ranks["asset"]]
    return history._replace(table=table, ranks=ranks)


def taken(history: History, rows: np.ndarray) -> History:
    table = history.table[rows].reset_index(drop=True)
    ranks = history.ranks[history.ranks["date"].isin(table["date"])]
    return History(history.options, table, ranks, history.fingerprints[rows])


def joined(parts: Sequence[History], places: np.ndarray) -> History:
    """The parts' dates, sorted by their `places`."""
    order = np.argsort(places, kind="stable")
    table = pd.concat([part.table for part in parts if len(part.table)]).iloc[order].reset_index(drop=True)
    filled = [part.ranks for part in parts if len(part.ranks)]
    ranks = pd.concat(filled) if filled else parts[0].ranks
    ranks = ranks.iloc[np.argsort(pd.Index(table["date"]).get_indexer(ranks["date"]), kind="stable")]
    fingerprints = np.concatenate([part.fingerprints for part in parts])[order]
    return History(parts[0].options, table, ranks.reset_index(drop=True), fingerprints)
