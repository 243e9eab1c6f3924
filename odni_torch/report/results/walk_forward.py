"""The report of walk-forward scores."""

from typing import Any

import numpy as np
import pandas as pd
from scipy.special import betaincinv

from odni_torch.report.charts import BLUE, GREY, ORANGE, Axis, Chart, Layer, Panel, segments, series, times
from odni_torch.report.page import Page, Table, day
from odni_torch.risk.walk_forward import WalkForward

_RIVALS = {"volatility": "volatility alone", "constant": "the constant rate"}
_LOOKS: dict[str, dict[str, Any]] = {
    "volatility": {"colour": ORANGE, "symbol": "square", "size": 6},
    "network": {"colour": BLUE, "size": 6},
}
_LEAST_FORECASTS, _CLEAR_T = 30, 2


def reliability_chart(result: WalkForward) -> Chart:
    table = result.reliability()
    table = table[table["count"] >= min(_LEAST_FORECASTS, table["count"].max())]
    top = 1.15 * table[["forecast", "frequency"]].max(axis=None)
    reliable = [segments(0, 0, top, top, colour=GREY, dash="dot", name="Perfect reliability")]
    counted = []
    for model, look in _LOOKS.items():
        bins = table[table["model"] == model]
        x, y, colour = bins["forecast"], bins["frequency"], look["colour"]
        # Jeffreys' interval, which stays open where no event came.
        low, high = (
            betaincinv(y * bins["count"] + 0.5, (1 - y) * bins["count"] + 0.5, p) for p in (0.025, 0.975)
        )
        reliable += [
            segments(x, low, x, high, colour=colour, size=0.8),
            Layer("line", x, y, colour=colour),
            Layer("points", x, y, name=_RIVALS.get(model, model).capitalize(), **look),
        ]
        counted += [Layer("line", x, bins["count"], colour=colour), Layer("points", x, bins["count"], **look)]
    x = Axis("Forecast probability", (0, top), percent=True)
    panels = [
        Panel("How often the event came", reliable, x, Axis("Observed frequency", (0, top), percent=True)),
        Panel("How often each forecast was made", counted, x, Axis("Forecasts in the bin", log=True)),
    ]
    caption = (
        "A reliable forecast lies on the diagonal. Bars are 95% intervals that take forecasts as independent. "
        f"Bins of under {_LEAST_FORECASTS} forecasts are left out."
    )
    return Chart("Reliability of the probabilities", caption, panels, 2, 300)


def advantage_chart(result: WalkForward) -> Chart:
    table, panels = result.forecasts, []
    scores = {
        name: np.log(table[name].where(table["event"], 1 - table[name])) for name in ("network", *_RIVALS)
    }
    for model, name in _RIVALS.items():
        gain = (scores["network"] - scores[model]).groupby(table["date"], sort=False).sum().cumsum()
        x, axis = times(gain.index)
        layers = [
            segments(x[0], 0, x[-1], 0, colour=GREY, dash="dot"),
            series(x, gain, colour=BLUE, size=1.3),
        ]
        panels.append(Panel(f"Over {name}", layers, axis, Axis("Cumulative gain in log score")))
    caption = (
        "The line rises while the network's forecasts are the better ones, and falls while they are worse."
    )
    return Chart("When the network helped", caption, panels, 2, 220)


FIGURES = {"reliability": reliability_chart, "advantage": advantage_chart}


def page(result: WalkForward, health: pd.DataFrame | None = None) -> Page:
    summary, forecasts, record = result.summary(), result.forecasts, result.record
    scores, verdicts, details = summary.set_index("model"), [], []
    for model, name in _RIVALS.items():
        t = scores.loc[model, ["log_loss_t", "brier_t"]]
        clear = "clearly beat" if (t > _CLEAR_T).all() else "clearly trail" if (t < -_CLEAR_T).all() else None
        verdicts.append(f"{clear or 'do not clearly beat'} {name}")
        change = scores.loc["network", ["log_loss", "brier"]] / scores.loc[model, ["log_loss", "brier"]] - 1
        tests = " (t = {:.1f} and {:.1f})".format(*t) if t.notna().all() else ""
        details.append(
            f"Against {name}, log loss changes by {change['log_loss']:+.2%} and the Brier score by "
            f"{change['brier']:+.2%}{tests}."
        )
    dates = forecasts["date"]
    return Page(
        "Walk-forward scores",
        [f"The network's probabilities {', and '.join(verdicts)}.", *details, "Lower scores are better."],
        [Table("Scores", summary), Table("Reliability", result.reliability())],
        {**record, "walk forward": {name: record[name] for name in ("first", "refit")}},
        figures={
            "forecasts": f"{len(forecasts):,}",
            "tail events": f"{forecasts['event'].sum():,}",
            "assets": f"{forecasts['asset'].nunique():,}",
            f"rows, {day(dates.iloc[0])} to {day(dates.iloc[-1])}": f"{dates.nunique():,}",
        },
        reading=record.get("reading_notes", ()),
        health=health,
    )
