"""The headings and meanings of a monitor's columns."""

from dataclasses import replace

from odni_torch.analyses.monitor.alerts import STRESS
from odni_torch.results import Column

_MEANINGS = {
    "breadth": "Breadth is the share of recent moves that were among an asset's worst in the window.",
    "triggered_share": "The triggered share is that of extreme moves which follow other assets' extreme moves.",
    "density": "Density is the share of possible links that the network has.",
    "distance": "Distance is how much the network changed in a day.",
    "strength": "Strength is how much its links explain.",
    "links": "Links counts those that pass the significance test.",
}
NAMES = {name: name.replace("_", " ").capitalize() for name in _MEANINGS}
_COLUMNS = {
    "start": Column("From"),
    "end": Column("To"),
    "peak": Column("Peak", "The date on which an indicator was furthest past its alert level."),
    "alert_days": Column("Dates on alert"),
    "latest": Column("Latest"),
    "limit": Column("Alert level", "The level that the indicator must pass for an alert."),
    "mean": Column("Mean"),
    "mean_floor": Column(
        "Mean noise floor", "The same measure with the days shuffled, where there is nothing to find."
    ),
    "sent": Column("Weight sent", "The sum of the weights from this asset to the others."),
    "received": Column("Weight received", "The sum of the weights from the others to this asset."),
    "relative_order": Column("Place in the order", "1 is first in the network's order, and 0 is last."),
}


def main_indicators(measured: list[str]) -> list[str]:
    """Those of the `measured` indicators that a reader needs. Beside those of stress, pairwise weights add noise."""
    return [name for name in measured if name in (*STRESS, "links")] if "breadth" in measured else measured


def columns_for(indicators: list[str]) -> dict[str, Column]:
    """The columns of tables of these indicators. Those of stress are shares, and the networks' are not all."""
    are_shares = set(indicators) <= set(STRESS)
    figures = {
        name: replace(_COLUMNS[name], percent=are_shares)
        for name in ("latest", "limit", "mean", "mean_floor")
    }
    meaning = " ".join(_MEANINGS[name] for name in indicators)
    return _COLUMNS | figures | {"indicator": Column("Indicator", meaning, words=NAMES)}
