"""The report of a forecast or a what-if."""

import numpy as np

from odni_torch.analyses.risk import Prediction
from odni_torch.analyses.risk.forecast.words import span, units
from odni_torch.report.charts import (
    BLUE,
    GREY,
    INK,
    RED,
    Axis,
    Chart,
    Subplot,
    dots,
    rows,
    segments,
    short,
    upright,
)
from odni_torch.report.page import Column, Page, Table, day, sentences
from odni_torch.report.rings import tally

_MOST_ROWS = 30
_TAILS = (("lower", "crash", RED), ("upper", "surge", BLUE))
_PROBABILITIES = {
    "lower": Column("Probability of a crash", "Of a fall into the asset's lower tail.", percent=True),
    "lower_actual": Column(
        "Crash, without the shock", "That probability for the day as it really was.", percent=True
    ),
    "lower_history": Column(
        "Crashes after such days", "How often a crash followed days like the supposed one.", percent=True
    ),
    "lower_volatility": Column(
        "Crash, from volatility alone", "That probability without the other assets' returns.", percent=True
    ),
    "upper": Column("Probability of a surge", "Of a rise into the asset's upper tail.", percent=True),
    "upper_actual": Column(
        "Surge, without the shock", "That probability for the day as it really was.", percent=True
    ),
    "upper_history": Column(
        "Surges after such days", "How often a surge followed days like the supposed one.", percent=True
    ),
}
_SOURCES = {
    "lag": Column("Lag", "Trading days, or other steps of the data, from the source's move to the target's."),
    "state": Column(
        "Source's day", "Whether the source was in a tail.", words={"NEG": "crash", "POS": "surge"}
    ),
    "lower_added": Column(
        "Adds to a crash", "What the source's day adds to the probability, against a flat day.", percent=True
    ),
    "upper_added": Column("Adds to a surge", "The same for the probability of a surge.", percent=True),
}
_HOLDINGS = {
    "weight": Column("Weight", "As given, and not rescaled."),
    "share": Column(
        "Share of the risk", "The holding's part of the portfolio's 1% expected shortfall.", percent=True
    ),
}


def probabilities_chart(result: Prediction) -> Chart | None:
    """No asset has a forecast."""
    table, subplots = result.probabilities.dropna(subset="lower"), []
    if table.empty:
        return None
    top = 1.08 * table.drop(columns="asset").max(axis=None)
    for (tail, move, colour), usual in zip(_TAILS, result.options.usual_rates()[::-1], strict=True):
        shown = table.nlargest(_MOST_ROWS, tail)
        y, calm = range(len(shown)), shown[f"{tail}_volatility"]
        layers = [upright(usual, len(shown)), segments(calm, y, shown[tail], y, colour=colour)]
        layers += dots(calm, y, name="From volatility alone", colour=GREY, hollow=True)
        if f"{tail}_actual" in shown:
            layers += dots(
                shown[f"{tail}_actual"], y, name="Without the shock", colour=INK, symbol="x", size=6
            )
        layers += dots(shown[tail], y, name=f"{move.capitalize()}, with the network", colour=colour, size=6)
        x = Axis("Probability", (0, max(top, 1.2 * usual)), percent=True)
        subplots.append(
            Subplot(f"A {move} ({tail} tail)", layers, x, rows(list(shown["asset"]), "Asset", 20))
        )
    when = (
        "At each asset's next close"
        if result.waiting
        else f"On the next {result.unit} after {day(result.date)}"
    )
    caption = f"{when}. {_caveat(result)}The dotted line is the usual rate.{_cut(len(table), 'likeliest')}"
    return Chart("The probability of a crash or a surge", caption, subplots, 2, _height(len(table)))


def losses_chart(result: Prediction) -> Chart | None:
    """No losses were forecast."""
    table = result.overview()
    if "var_1" not in table or (table := table.dropna(subset="var_1")).empty:
        return None
    shown = table.nlargest(_MOST_ROWS, "var_1")
    y = range(len(shown))
    layers = [upright(0, len(shown)), segments(shown["var_5"], y, shown["es_1"], y, colour=GREY, size=0.8)]
    layers += dots(shown["var_5"], y, name="Exceeded 1 time in 20", colour=RED, hollow=True)
    layers += dots(shown["var_1"], y, name="Exceeded 1 time in 100", colour=RED, size=6)
    layers += dots(shown["es_1"], y, name="Mean loss on that 1 in 100", colour=INK, symbol="diamond", size=6)
    if "var_1_actual" in shown:
        layers += dots(
            shown["var_1_actual"], y, name="1 in 100, without the shock", colour=INK, symbol="x", size=6
        )
    x = Axis("Fall in price" if result.log_returns else f"Loss, {units(result)}", percent=result.log_returns)
    caption = f"Value at risk and expected shortfall {span(result)}. {_caveat(result)}".strip()
    subplot = Subplot("", layers, x, rows(list(shown["asset"]), "Asset", 20))
    return Chart(
        "What each asset may lose",
        caption + _cut(len(table), "riskiest"),
        [subplot],
        height=_height(len(table)),
    )


def contributions_chart(result: Prediction) -> Chart | None:
    """No portfolio was given."""
    if (held := result.holdings()) is None:
        return None
    shown = held.loc[held["share"].abs().nlargest(_MOST_ROWS).index]
    y, share = range(len(shown)), shown["share"]
    layers = [upright(0, len(shown)), *dots(share, y, 0, share, name="Share of the risk", colour=RED, size=6)]
    layers += dots(
        shown["weight"] / held["weight"].abs().sum(), y, name="Share of the weights", colour=GREY, hollow=True
    )
    subplot = Subplot("", layers, Axis("Share", percent=True), rows(list(shown["asset"]), "Holding", 20))
    caption = "Each holding's part of the 1% expected shortfall. A hedge has a negative part."
    return Chart(
        "Where the portfolio's risk lies",
        caption + _cut(len(held), "largest"),
        [subplot],
        height=_height(len(held)),
    )


def sources_chart(result: Prediction) -> Chart | None:
    """No source is in a tail."""
    table = result.sources.query("state != 'quiet'")
    if (shown := table.head(_MOST_ROWS)).empty:
        return None
    moves = _SOURCES["state"].words
    names = [
        f"{short(each.source)} {moves[each.state]} → {short(each.target)}" for each in shown.itertuples()
    ]
    layers = [upright(0, len(shown))]
    for (tail, move, colour), shift, symbol in zip(_TAILS, (-0.15, 0.15), ("circle", "diamond"), strict=True):
        added, y = 100 * shown[f"{tail}_added"], np.arange(len(shown)) + shift
        layers += dots(
            added, y, 0, added, name=f"To the probability of a {move}", colour=colour, symbol=symbol, size=6
        )
    subplot = Subplot("", layers, Axis("Percentage points added"), rows(names, "Link", 50))
    caption = f"Links whose source is in a tail, the largest effect first: {tally(len(shown), len(table))}."
    return Chart("The sources behind it", caption, [subplot], height=80 + 18 * len(shown))


FIGURES = {
    "probabilities": probabilities_chart,
    "losses": losses_chart,
    "contributions": contributions_chart,
    "sources": sources_chart,
}


def page(result: Prediction) -> Page:
    overview, percent = result.overview(), result.log_returns
    measure = "As changes in price." if percent else f"{units(result).capitalize()}."
    losses = {
        "var_1": Column("Value at risk, 1%", "The loss that is exceeded 1 time in 100.", percent=percent),
        "var_1_actual": Column(
            "1%, without the shock", "That loss for the day as it really was.", percent=percent
        ),
        "es_1": Column(
            "Expected shortfall, 1%", "The mean loss beyond the 1% value at risk.", percent=percent
        ),
        "var_5": Column("Value at risk, 5%", "The loss that is exceeded 1 time in 20.", percent=percent),
        "es_5": Column(
            "Expected shortfall, 5%", "The mean loss beyond the 5% value at risk.", percent=percent
        ),
    }
    moves = {
        "actual": Column("Real move", "What the asset did on the last date.", percent=percent),
        "assumed": Column("Assumed move", "What the what-if supposes for the last date.", percent=percent),
    }
    tables = [Table.of("Probabilities", overview, _PROBABILITIES)]
    if "var_1" in overview:
        riskiest = overview.sort_values("var_1", ascending=False)
        tables.append(Table.of(f"Losses {span(result)}", riskiest, losses, measure))
    if "assumed" in overview:
        tables.append(Table.of("Assumed moves", overview.sort_values("assumed"), moves, measure))
    if (held := result.holdings()) is not None:
        parts = {
            name: Column(f"Part of the {loss}", "At 1%. The parts add up.", percent=result.is_invested())
            for name, loss in (("var", "value at risk"), ("es", "expected shortfall"))
        }
        tables.append(Table.of("Holdings", held, _HOLDINGS | parts))
    tables.append(
        Table.of("Links whose source is in a tail", result.sources.query("state != 'quiet'"), _SOURCES)
    )
    title = "Tomorrow's risk" if result.moves is None else "A what-if"
    return Page(title, sentences(result.finding()), tables)


def _caveat(result: Prediction) -> str:
    return "" if result.moves is None else "This is a what-if, not a forecast. "


def _cut(total: int, first: str) -> str:
    return f" The {_MOST_ROWS} {first} of {total:,} are shown." if total > _MOST_ROWS else ""


def _height(total: int) -> int:
    return 90 + 14 * min(total, _MOST_ROWS)
