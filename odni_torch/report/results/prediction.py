"""The report of next-day probabilities."""

import numpy as np
import pandas as pd

from odni_torch.errors import listed
from odni_torch.options.infer import InferOptions
from odni_torch.report.charts import (
    BLUE,
    GREY,
    INK,
    RED,
    Axis,
    Chart,
    Panel,
    dots,
    rows,
    segments,
    short,
    upright,
)
from odni_torch.report.page import Page, Table, day
from odni_torch.report.rings import tally
from odni_torch.risk.prediction import Prediction

_MOST_ROWS = 30
_TAILS = (("lower", "crash", RED), ("upper", "surge", BLUE))


def probabilities_chart(result: Prediction) -> Chart:
    table, panels = result.probabilities.dropna(subset="lower"), []
    top = 1.08 * table.drop(columns="asset").max(axis=None)
    for (tail, move, colour), usual in zip(_TAILS, _usual(result), strict=True):
        shown = table.nlargest(_MOST_ROWS, tail)
        y, calm = range(len(shown)), shown[f"{tail}_volatility"]
        layers = [upright(usual, len(shown)), segments(calm, y, shown[tail], y, colour=colour)]
        layers += dots(calm, y, name="From volatility alone", colour=GREY, hollow=True)
        if f"{tail}_actual" in shown:
            layers += dots(
                shown[f"{tail}_actual"], y, name="Without the what-if", colour=INK, symbol="x", size=6
            )
        layers += dots(shown[tail], y, name=f"{move.capitalize()}, with the network", colour=colour, size=6)
        x = Axis("Probability", (0, max(top, 1.2 * usual)), percent=True)
        panels.append(Panel(f"A {move} ({tail} tail)", layers, x, rows(list(shown["asset"]), "Asset", 20)))
    caption = " ".join(
        [f"For the row after {day(result.date)}.", *_what_if(result), "The dotted line is the usual rate."]
    )
    if len(table) > _MOST_ROWS:
        caption += f" The {_MOST_ROWS} likeliest of {len(table):,} assets are shown."
    return Chart("The chance of a tail event next", caption, panels, 2, 90 + 14 * min(len(table), _MOST_ROWS))


def sources_chart(result: Prediction) -> Chart | None:
    """No source is in a tail."""
    table = result.sources[result.sources["state"] != "quiet"]
    if (shown := table.head(_MOST_ROWS)).empty:
        return None
    moves = {"NEG": "crash", "POS": "surge"}
    names = [
        f"{short(each.source)} {moves[each.state]} → {short(each.target)}" for each in shown.itertuples()
    ]
    layers = [upright(0, len(shown))]
    for (tail, move, colour), shift, symbol in zip(_TAILS, (-0.15, 0.15), ("circle", "diamond"), strict=True):
        added, y = 100 * shown[f"{tail}_added"], np.arange(len(shown)) + shift
        layers += dots(
            added, y, 0, added, name=f"To the chance of a {move}", colour=colour, symbol=symbol, size=6
        )
    panel = Panel("", layers, Axis("Percentage points added"), rows(names, "Link", 50))
    caption = f"Sources that are in a tail now, the largest effect first: {tally(len(shown), len(table))}."
    return Chart("The sources behind it", caption, [panel], height=80 + 18 * len(shown))


FIGURES = {"probabilities": probabilities_chart, "sources": sources_chart}


def page(result: Prediction, health: pd.DataFrame | None = None) -> Page:
    table, record, (usual, _) = result.summary(), result.record, _usual(result)
    known, first = table.dropna(subset="lower"), table.iloc[0]
    finding = [
        f"{short(first['asset'], 40)} is the likeliest to crash on the row after {day(result.date)}: "
        f"{first['lower']:.1%}, against a usual {usual:.1%}."
    ]
    if supposed := _what_if(result):
        finding = [f"What if: {finding[0]}", *supposed]
    for tail, move, _ in _TAILS:
        leaders = known.nlargest(5, tail)
        chances = map("{} ({:.1%})".format, leaders["asset"], leaders[tail])
        finding.append(f"Likeliest to {move}: {', '.join(chances)}.")
    active = (result.sources["state"] != "quiet").sum()
    finding.append(f"The source is in a tail now for {active:,} of the {len(result.sources):,} links.")
    stopped = list(table.loc[table["lower"].isna(), "asset"])
    return Page(
        "Next-day tail probabilities",
        finding,
        [Table("Probabilities", table), Table("Sources", result.sources)],
        record,
        notes=[f"No recent returns, and so no probability: {listed(stopped)}."] if stopped else (),
        reading=record.get("reading_notes", ()),
        health=health,
    )


def _what_if(result: Prediction) -> list[str]:
    names = {move: [short(name, 40) for name in result.record[move]] for move in ("crash", "surge")}
    shocks = [f"a {move} in {listed(assets)}" for move, assets in names.items() if assets]
    return [f"This is no forecast: it supposes {' and '.join(shocks)} on the last day."] if shocks else []


def _usual(result: Prediction) -> tuple[float, float]:
    options = InferOptions(**result.record["options"])
    return options.sides(options.fit_depth)[::-1]
