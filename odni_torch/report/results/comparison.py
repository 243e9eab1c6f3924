"""The report of a comparison of two periods."""

import math

import pandas as pd

from odni_torch.analyses.compare import Comparison
from odni_torch.network import Network
from odni_torch.report import links, networks, rings
from odni_torch.report.charts import BLUE, RED, Chart, NoChart
from odni_torch.report.page import Page, Table, day

_CHANGE = ("source", "target", "lag", "before", "during", "change", "q_value")
_LINK = ("source", "target", "lag", "transmission", "pass_through", "pass_through_ordinary", "q_value")
_CLOSEST = 10


def changes_chart(result: Comparison) -> Chart | NoChart:
    """Both periods' pass-through in the pairs that changed, or else in those that came closest."""
    changed = result.edges()
    shown = changed.head(links.MOST_ROWS) if len(changed) else _closest(result)
    if shown.empty:
        return NoChart("No pair has enough days in both periods.")
    looks = {
        "before": {"name": "Before", "colour": BLUE},
        "during": {"name": "During", "colour": RED, "symbol": "diamond"},
    }
    which = (
        f"{rings.tally(len(shown), len(changed), 'pair')} that changed, the clearest first"
        if len(changed)
        else "the pairs that came closest to a change, none of which is shown to be one"
    )
    caption = (
        f"The share of the source's move that reappears in the target, for {which}: 0.5 means that a fall of 1% is "
        "followed by one of 0.5%. Bars are 95% intervals."
    )
    return links.two_pass_throughs(
        "Pass-through before and during", caption, shown, looks, links.link_rows(shown)
    )


def networks_chart(result: Comparison) -> Chart:
    """Each period's own links, on the same ring."""
    periods = {"Before": result.before, "During": result.during}
    edges = {name: network.edges() for name, network in periods.items()}
    # Taking the periods in turn gives each a share of a full ring.
    in_turn = pd.concat(edges.values()).sort_index(kind="stable")
    assets = rings.members(result.before.assets, in_turn, 40)
    subplots = {}
    for name, network in periods.items():
        drawn = rings.among(edges[name], assets)
        heading = f"{name} ({_dates(network)}): {rings.tally(len(drawn), len(edges[name]))}"
        subplots[heading] = networks.by_transmission(drawn)
    caption = (
        f"Each period's links {result.before.rule()}. A link on one side only is no evidence of a change: shorter "
        f"or noisier samples show fewer. {rings.ARROWS}"
    )
    return rings.chart("The two networks", caption, assets, subplots, 2)


FIGURES = {"changes": changes_chart, "networks": networks_chart}


def page(result: Comparison) -> Page:
    changed, has_lags = result.edges(), len(result.before.lags) > 1

    def table(title: str, rows: pd.DataFrame, names: tuple[str, ...], note: str = "") -> Table:
        return Table(title, rows[[name for name in names if has_lags or name != "lag"]], note)

    if len(changed):
        first = table(
            "Pairs that changed", changed, _CHANGE + ("echoes",) * bool(changed["echoes"].notna().any())
        )
    else:
        note = "None is shown to have changed: each difference may well be chance."
        first = table("The pairs that came closest", _closest(result), (*_CHANGE, "detectable_change"), note)
    tables = [
        first,
        table(
            "Pairs that changed only when taken alone",
            result.echoes(),
            (*_CHANGE, "q_value_alone"),
            "Another source's change, or more volatile common news, can move a pair like this.",
        ),
        table("Links before", result.before.edges(), _LINK),
        table("Links during", result.during.edges(), _LINK),
        Table("Set aside", result.set_aside.reset_index()),
    ]
    figures = {f"of {result.before.pair_count:,} pairs changed": f"{len(changed):,}"}
    for name, network in (("before", result.before), ("during", result.during)):
        figures[f"{network.unit}s {name}, {_dates(network)}"] = f"{len(network.dates):,}"
    if math.isfinite(detectable := result.detectable_change()):
        figures["change of pass-through that a typical pair could hide"] = f"{detectable:.2g}"
    return Page("Did the network change?", tables, figures=figures)


def _closest(result: Comparison) -> pd.DataFrame:
    return result.pairs().dropna(subset="change").head(_CLOSEST)


def _dates(network: Network) -> str:
    return f"{day(network.dates[0])} to {day(network.dates[-1])}"
