"""The report of a forecast or a what-if. With a portfolio it is about the book, and other assets come last."""

import numpy as np
import pandas as pd

from odni_torch.analyses.risk import Prediction
from odni_torch.analyses.risk.forecast.columns import (
    asset_view,
    at_level,
    book_columns,
    book_view,
    day_view,
    holding_columns,
    link_view,
    odds,
)
from odni_torch.data.notes import label
from odni_torch.market.book import Book
from odni_torch.report.charts import (
    BLUE,
    GREY,
    INK,
    RED,
    Axis,
    Chart,
    NoChart,
    Subplot,
    dots,
    rows,
    segments,
    short,
    upright,
)
from odni_torch.report.page import Page, Table, day
from odni_torch.report.rings import tally

_MOST_ROWS, _FRONT_ROWS, _FRONT_LEVELS = 30, 10, 2
_TAILS = (("lower", "crash", RED), ("upper", "surge", BLUE))


def contributions_chart(result: Prediction) -> Chart | NoChart:
    """Each holding's share of the risk, beside its share of the money."""
    if (held := result.holdings()) is None:
        return NoChart("No portfolio was given.")
    shown = _largest(held, _MOST_ROWS)
    y, share = range(len(shown)), shown["share"]
    layers = [upright(0, len(shown)), *dots(share, y, 0, share, name="Share of the risk", colour=RED, size=6)]
    layers += dots(
        shown["weight"] / held["weight"].abs().sum(),
        y,
        name="Share of the gross value",
        colour=GREY,
        hollow=True,
    )
    subplot = Subplot("", layers, Axis("Share", percent=True), rows(list(shown["asset"]), "Holding", 20))
    caption = (
        f"Each holding's part of the {100 * result.options.levels[0]:g}% expected shortfall. A hedge has a negative "
        f"part.{_cut(len(held), 'largest')}"
    )
    return Chart("Where the book's risk lies", caption, [subplot], height=_height(len(held)))


def probabilities_chart(result: Prediction) -> Chart | NoChart:
    """Each tail's probability, with and without the network and the shock."""
    table, subplots = result.probabilities.dropna(subset="lower"), []
    if table.empty:
        return NoChart("No asset has a forecast.")
    top = 1.08 * table.drop(columns="asset").max(axis=None)
    for (tail, move, colour), usual in zip(_TAILS, result.options.usual_rates()[::-1], strict=True):
        shown = _leaders(result, table, tail)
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
        else f"{result.step.ahead().capitalize()} after {day(result.date)}"
    )
    caption = f"{when}. {_caveat(result)}The dotted line is the usual rate.{_cut(len(table), 'likeliest')}"
    return Chart("The probability of a crash or a surge", caption, subplots, 2, _height(len(table)))


def losses_chart(result: Prediction) -> Chart | NoChart:
    """Each asset's value at risk and expected shortfall."""
    first, last = result.options.levels[0], result.options.levels[-1]
    var, shortfall, milder = at_level("var", first), at_level("es", first), at_level("var", last)
    table = result.overview()
    if var not in table or (table := table.dropna(subset=var)).empty:
        return NoChart("No losses were forecast.")
    shown = _leaders(result, table, var)
    y, is_returns = range(len(shown)), result.meaning.is_returns
    layers = [upright(0, len(shown)), segments(shown[milder], y, shown[shortfall], y, colour=GREY, size=0.8)]
    if last != first:
        layers += dots(shown[milder], y, name=f"Value at risk, {odds(last)}", colour=RED, hollow=True)
    layers += dots(shown[var], y, name=f"Value at risk, {odds(first)}", colour=RED, size=6)
    layers += dots(shown[shortfall], y, name="Mean loss beyond that", colour=INK, symbol="diamond", size=6)
    if f"{var}_actual" in shown:
        layers += dots(
            shown[f"{var}_actual"],
            y,
            name=f"{odds(first)}, without the shock",
            colour=INK,
            symbol="x",
            size=6,
        )
    x = Axis("Fall in price" if is_returns else "Loss, in the data's units", percent=is_returns)
    caption = f"Of a long position, {result.step.ahead(result.options.horizon)}. {_caveat(result)}".strip()
    subplot = Subplot("", layers, x, rows(list(shown["asset"]), "Asset", 20))
    return Chart(
        "What each asset may lose",
        caption + _cut(len(table), "riskiest"),
        [subplot],
        height=_height(len(table)),
    )


def sources_chart(result: Prediction) -> Chart | NoChart:
    """What each link adds to its target's probabilities."""
    table = link_view(result)
    if (shown := table.head(_MOST_ROWS)).empty:
        return NoChart("The model has no links.")
    states = {"NEG": " crash", "POS": " surge", "quiet": ""}
    names = [
        f"{short(each.source)}{states[each.state]} → {short(each.target)}" for each in shown.itertuples()
    ]
    layers = [upright(0, len(shown))]
    for (tail, move, colour), shift, symbol in zip(_TAILS, (-0.15, 0.15), ("circle", "diamond"), strict=True):
        added, y = 100 * shown[f"{tail}_added"], np.arange(len(shown)) + shift
        layers += dots(
            added, y, 0, added, name=f"To the probability of a {move}", colour=colour, symbol=symbol, size=6
        )
    subplot = Subplot("", layers, Axis("Percentage points added"), rows(names, "Link", 50))
    caption = f"The links, the largest effect first: {tally(len(shown), len(table))}. A link is predictive, not causal."
    return Chart("The sources behind it", caption, [subplot], height=80 + 18 * len(shown))


FIGURES = {
    "contributions": contributions_chart,
    "probabilities": probabilities_chart,
    "losses": losses_chart,
    "sources": sources_chart,
}


def page(result: Prediction) -> Page:
    title = "Tomorrow's risk" if result.moves is None else "A what-if"
    assets = asset_view(result)
    # The page has room for the columns that the terminal leaves out.
    assets = assets.join(result.overview().drop(columns=assets.columns))
    note = "Moves and losses are changes in price." if result.meaning.is_returns else "In the data's units."
    tables = [
        Table(
            "Each asset", assets, note + " Assets that are not held come last." * (result.book is not None)
        ),
        Table("Links", link_view(result)),
    ]
    if (book := result.book) is None or (held := result.holdings()) is None:
        return Page(title, tables)
    columns, level = book_columns(result), f"{100 * result.options.levels[0]:g}%"
    when = result.step.ahead(result.options.horizon)
    on_the_day, losses, of_holdings = day_view(result), book_view(result), holding_columns(result)
    front = [
        Table("The largest profits and losses on the day", on_the_day.head(_FRONT_ROWS), columns=columns),
        Table(
            f"The largest contributions to the risk {when}, at {level}",
            _largest(held, _FRONT_ROWS),
            columns=of_holdings,
        ),
    ]
    # A table that the front shows whole is not repeated.
    of_book = []
    if len(on_the_day) > _FRONT_ROWS:
        of_book.append(Table("Profit on the day", on_the_day, columns=columns))
    if len(held) > _FRONT_ROWS:
        note = f"Each holding's part of the book's figures at {level}."
        of_book.append(Table("Holdings", held, note, columns=of_holdings))
    if result.moves is not None or len(losses) > _FRONT_LEVELS:
        of_book.append(Table(f"The book's losses {when}", losses, columns=columns))
    if result.best_trades is not None:
        of_book.append(Table("The trade that cuts the risk most", result.best_trades, columns=columns))
    return Page(title, of_book + tables, figures=_book_figures(result, book), front=front)


def _book_figures(result: Prediction, book: Book) -> dict[str, str]:
    figures = {}
    if result.on_the_day is not None:
        figures["Profit on the day"] = book.text(result.on_the_day["pnl"].sum(), signed=True)
    after, levels = ("", _FRONT_LEVELS) if result.moves is None else (" after it", 1)
    for row in book_view(result).head(levels).itertuples():
        figures[f"Value at risk{after}, {100 * row.level:g}%"] = book.text(row.var)
        figures[f"Expected shortfall{after}, {100 * row.level:g}%"] = book.text(row.es)
    figures |= {"Net value": book.text(book.net), "Gross value": book.text(book.gross)}
    if (last := result.last_row) is not None:
        figures[f"Profit on {label(last['date'].iloc[0])}"] = book.text(last["pnl"].iloc[0], signed=True)
        figures["Its value at risk"] = book.text(last["var"].iloc[0])
    return figures


def _largest(held: pd.DataFrame, most: int) -> pd.DataFrame:
    """The holdings with the largest parts of the risk, hedges among them, in their order."""
    return held[held.index.isin(held["share"].abs().nlargest(most).index)]


def _leaders(result: Prediction, table: pd.DataFrame, column: str) -> pd.DataFrame:
    """The rows that are highest in `column`, but any held assets first."""
    table = table.sort_values(column, ascending=False, kind="stable")
    return (table if result.book is None else result.book.held_first(table)).head(_MOST_ROWS)


def _caveat(result: Prediction) -> str:
    what_if = "This is a what-if, not a forecast. " * (result.moves is not None)
    return what_if + "Held assets come first. " * (result.book is not None)


def _cut(total: int, first: str) -> str:
    return f" The {_MOST_ROWS} {first} of {total:,} are shown." if total > _MOST_ROWS else ""


def _height(total: int) -> int:
    return 90 + 14 * min(total, _MOST_ROWS)
