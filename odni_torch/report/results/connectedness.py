"""The report of Diebold and Yilmaz's connectedness."""

from collections.abc import Hashable, Sequence

import numpy as np
import pandas as pd

from odni_torch.analyses.connectedness import Connectedness
from odni_torch.analyses.connectedness.words import band_words, quantile_name
from odni_torch.autoregression.decomposition import band_names
from odni_torch.data.names import locate
from odni_torch.data.notes import label
from odni_torch.report import rings
from odni_torch.report.charts import (
    BLUE,
    GREY,
    INK,
    RED,
    Axis,
    Chart,
    Layer,
    NoChart,
    Subplot,
    band,
    dots,
    rows,
    series,
    shade,
    short,
    style,
    times,
    upright,
)
from odni_torch.report.matrices import matrix
from odni_torch.report.page import Column, Page, Table

Assets = Sequence[Hashable] | None

_MOST_SERIES, _MOST_PANELS, _MOST_PAIRS, _MOST_QUANTILES = 40, 24, 12, 3
# A small panel cannot show more dates than this, and the page must hold dozens of panels.
_PANEL_DATES = 1200
_FLOOR = "Total of unrelated series"
_NO_TIMES = NoChart("It needs a rolling window, or the model tvp.")


def total_chart(result: Connectedness) -> Chart | NoChart:
    if result.ends.empty:
        return _NO_TIMES
    x, axis = times(result.ends)
    levels: Sequence[float | None] = result.options.levels or [None]
    subplots = []
    if len(levels) > _MOST_QUANTILES:
        levels = [levels[0], levels[len(levels) // 2], levels[-1]]
    for level in levels:
        one = result.at(level)
        layers = [series(x[[0, -1]], [one.window_floor] * 2, name=_FLOOR, colour=GREY, dash="dot")]
        layers.append(series(x, one.total, name="Total connectedness", colour=BLUE))
        for number, name in enumerate([] if one.band else band_names(one.options.cuts), start=1):
            look = {"name": band_words(name, result).capitalize(), "colour": style(number)["colour"]}
            layers.append(series(x, one.at(band=name).total, **look))
        if result.options.drifts:
            layers.append(
                shade(x, np.arange(len(x)) < result.options.prior - result.lags, name="Starting dates")
            )
        subplots.append(Subplot(f"At {quantile_name(level)}" if level else "", layers, axis, Axis("Percent")))
    caption = "The shaded dates start the filter. After them, each date uses only the dates up to it."
    if result.options.window:
        caption = f"Each date uses the {result.options.window:,} dates up to it."
    return Chart(
        "Total connectedness over time", caption, subplots, height=260 if len(subplots) == 1 else 170
    )


def quantiles_chart(result: Connectedness) -> Chart | NoChart:
    if len(result.options.levels) < 2:
        return NoChart("It needs several quantiles.")
    totals = result.totals().query("over == 'all dates'").drop_duplicates("quantile")
    x = totals["quantile"].to_numpy()
    layers = [
        band(x, totals["low"], totals["high"], colour=BLUE, opacity=0.15),
        Layer("line", x, totals["floor"].to_numpy(), name=_FLOOR, colour=GREY, dash="dot"),
        Layer(
            "line", x, totals["centred"].to_numpy(), name="Without the common offset", colour=RED, dash="dash"
        ),
        Layer("line", x, totals["total"].to_numpy(), name="Total connectedness", colour=BLUE),
        Layer("points", x, totals["total"].to_numpy(), colour=BLUE, size=5),
    ]
    interval = ", with a 95% interval" * bool(totals["low"].notna().any())
    caption = f"Over all dates{interval}. The total rises in the tails even for unrelated series."
    subplot = Subplot("", layers, Axis("Quantile", (0, 1), percent=True), Axis("Percent", (0, 100)))
    return Chart("Total connectedness by quantile", caption, [subplot])


def quantile_time_chart(result: Connectedness) -> Chart | NoChart:
    if len(result.options.levels) < 2 or result.ends.empty:
        return NoChart("It needs several quantiles and a rolling window.")
    totals = _thinned(result.total)
    (x, axis), names = times(totals.index), [f"{100 * level:g}%" for level in totals.columns]
    y, subplots = Axis("Quantile", (-0.5, len(names) - 0.5), names=names), []
    for title, figures in (
        ("The total", totals),
        ("Above its floor", (totals - result.window_floor).clip(lower=0)),
    ):
        z = figures.to_numpy().T
        cells = Layer("cells", x, np.arange(len(names)), z=z, name="Percent", size=100)
        subplots.append(Subplot(title, [cells], axis, y))
    caption = f"Each date uses the {result.options.window:,} dates up to it. A high floor leaves little room above it."
    return Chart("Total connectedness by quantile and time", caption, subplots, height=110 + 7 * len(names))


def net_chart(result: Connectedness, quantile: float | None = None, band: str | None = None) -> Chart:
    one, scope = _one(result, quantile, band)
    nodes = _extremes(one, _MOST_SERIES)
    y, names = np.arange(len(nodes)), rows(list(nodes["asset"]), "", 20)
    net = dots(nodes["net"], y, nodes["net_low"], nodes["net_high"], name="Net", colour=GREY)
    both = [
        *dots(nodes["to"], y, name="To the others", colour=RED),
        *dots(nodes["from"], y, name="From the others", colour=BLUE, symbol="diamond"),
    ]
    subplots = [
        Subplot("Given less taken", [upright(0, len(nodes)), *net], Axis("Percentage points"), names),
        Subplot("Given and taken", both, Axis("Percentage points"), names),
    ]
    intervals = ", with 95% intervals" * bool(nodes["net_low"].notna().any())
    caption = f"{scope}Over all dates{intervals}. What a series gives is summed over the others, so it can pass 100."
    return Chart("Who gives and who takes", caption + _shown(one), subplots, 2, 90 + 14 * len(nodes))


def network_chart(result: Connectedness, quantile: float | None = None, band: str | None = None) -> Chart:
    one, scope = _one(result, quantile, band)
    pairs = one.pairs().sort_values("clear", ascending=False, kind="stable")
    assets = rings.members(one.series, pairs)
    # Every pair has some net figure, and all of them would be a thicket.
    drawn = rings.among(pairs, assets).head(3 * len(assets))
    drawn = drawn.assign(width=0.6 + np.ceil(4 * drawn["net"] / max(drawn["net"].max(), 1e-9)) / 2)
    styled = [
        (drawn[~drawn["clear"]], {"name": "May be chance", "colour": GREY, "dash": "dash"}),
        (drawn[drawn["clear"]], {"name": "Clear direction", "colour": INK, "dash": "solid"}),
    ]
    caption = (
        f"{scope}Over all dates. An arrow runs from the series that gives more to the one that takes more, and is "
        f"wider for a larger difference. It shows {rings.tally(len(drawn), len(pairs), 'pair')}, the clear ones first."
    )
    return rings.chart("Net connectedness between pairs", caption, assets, {"": styled}, 1)


def table_chart(result: Connectedness, quantile: float | None = None, band: str | None = None) -> Chart:
    one, scope = _one(result, quantile, band)
    assets = list(_extremes(one, _MOST_SERIES)["asset"])
    shares = one.table.loc[assets, assets].mask(np.eye(len(assets), dtype=bool))
    caption = "The share of a target's forecast-error variance that goes with each source. Its own is blank."
    return matrix("The connectedness table", scope + caption + _shown(one), shares, "Percent")


def rolling_chart(
    result: Connectedness, quantile: float | None = None, band: str | None = None, assets: Assets = None
) -> Chart | NoChart:
    caption = "Above zero a series gives more than it takes."
    return _each_series(*_one(result, quantile, band), assets, "net", "Net connectedness over time", caption)


def to_chart(
    result: Connectedness, quantile: float | None = None, band: str | None = None, assets: Assets = None
) -> Chart | NoChart:
    caption = "Its shares of the other series' forecast-error variances, summed."
    return _each_series(
        *_one(result, quantile, band), assets, "to", "What each series gives over time", caption
    )


def from_chart(
    result: Connectedness, quantile: float | None = None, band: str | None = None, assets: Assets = None
) -> Chart | NoChart:
    caption = "The share of its forecast-error variance that goes with the others."
    return _each_series(
        *_one(result, quantile, band), assets, "from", "What each series takes over time", caption
    )


def pairs_chart(
    result: Connectedness, quantile: float | None = None, band: str | None = None, assets: Assets = None
) -> Chart | NoChart:
    one, scope = _one(result, quantile, band)
    if (rolling := one.rolling_pairs) is None:
        return NoChart("It needs the option pairwise.")
    pairs = one.pairs() if assets is None else rings.among(one.pairs(), _chosen(one, assets))
    over_time = rolling.groupby(["source", "target"], sort=False)["net"]
    lines = []
    for source, target in pairs[["source", "target"]].head(_MOST_PAIRS).itertuples(index=False):
        is_stored = one.series.get_loc(source) > one.series.get_loc(target)
        net = over_time.get_group((source, target)) if is_stored else -over_time.get_group((target, source))
        lines.append(net.set_axis(one.ends).rename(f"{short(source)} to {short(target)}"))
    caption = f"{scope}Above zero the first series gives more than it takes. The largest net pairs are shown."
    return (
        _panels("Net connectedness between pairs over time", caption, lines)
        if lines
        else NoChart("It needs two series.")
    )


FIGURES = {
    "total": total_chart,
    "quantiles": quantiles_chart,
    "quantile_time": quantile_time_chart,
    "net": net_chart,
    "network": network_chart,
    "table": table_chart,
    "rolling": rolling_chart,
    "to": to_chart,
    "from": from_chart,
    "pairs": pairs_chart,
}


def page(result: Connectedness, quantile: float | None = None, band: str | None = None) -> Page:
    one, scope = _one(result, quantile, band)
    tables = [
        Table("Each series, over all dates", _filled(result.summary()), "In percentage points."),
        Table("Totals beside their floors", _filled(result.totals()), "In percent."),
    ]
    if one.options.cuts and not one.band:
        by_band = {name: one.at(band=name).summary() for name in band_names(one.options.cuts)}
        nodes = pd.concat(by_band, names=["band"]).reset_index("band")
        tables.append(Table("Each series, by frequency", _filled(nodes), f"{scope}In percentage points."))
    if len(one.series) <= _MOST_SERIES:
        over = "The mean of the windows" if one.options.window else "Over all dates"
        note = f"{scope}{over}, in percent. A row is a target, and a column a source. The total is in the corner."
        spillovers = one.spillovers
        # Numbered columns, since a series may have any name.
        columns = {f"source {place}": Column(str(name), decimals=1) for place, name in enumerate(spillovers)}
        cells = spillovers.set_axis(list(columns), axis=1).reset_index()
        tables.append(Table("The connectedness table", cells, note, columns=columns))
    tables.append(Table("Each pair, over all dates", _filled(one.pairs()), f"{scope}In percentage points."))
    there = f" at {quantile_name(one.options.levels[0])}" if one.options.levels else ""
    figures = {
        f"points above chance{there}": f"{one.overall - one.floor:.1f}",
        "total connectedness": f"{one.overall:.2f}%",
        "for unrelated series": f"{one.floor:.1f}%",
    }
    if len(one.ends) and len(totals := one.total.dropna()):
        latest = f"on {label(totals.index[-1])}, against {one.window_floor:.1f}% for unrelated series"
        figures[latest] = f"{totals.iloc[-1]:.1f}%"
    figures |= {"series": f"{len(one.series):,}", "dates": f"{len(one.dates):,}"}
    title = "Connectedness (Diebold and Yilmaz)"
    return Page(title, tables, figures=figures)


def _one(result: Connectedness, quantile: float | None, band: str | None) -> tuple[Connectedness, str]:
    """The result at one quantile, by default the lowest, and a sentence that says which part of it this is."""
    if quantile is None and result.options.levels:
        quantile = result.options.levels[0]
    one = result.at(quantile, band)
    scope = f"At {quantile_name(quantile)}. " if quantile else ""
    return one, scope + (f"The part {band_words(one.band, one)}. " if one.band else "")


def _each_series(
    one: Connectedness, scope: str, assets: Assets, column: str, title: str, caption: str
) -> Chart | NoChart:
    if (rolling := one.rolling) is None:
        return _NO_TIMES
    figures = pd.DataFrame(rolling[column].to_numpy().reshape(len(one.ends), -1), one.ends, one.series)
    names = _extremes(one, _MOST_PANELS)["asset"] if assets is None else _chosen(one, assets)
    cut = _shown(one, _MOST_PANELS) if assets is None else ""
    return _panels(title, scope + caption + cut, [figures[name] for name in names])


def _panels(title: str, caption: str, lines: list[pd.Series]) -> Chart:
    subplots = []
    for line in map(_thinned, lines):
        x, axis = times(line.index)
        layers = [series(x[[0, -1]], [0, 0], colour=GREY, dash="dot"), series(x, line, colour=BLUE)]
        # One huge day can make the model explode for a few windows, which would flatten all the rest.
        low, high = line.quantile([0.005, 0.995]).fillna(0)
        room = 0.15 * (high - low) + 1
        y = Axis("Points", (min(low, 0) - room, max(high, 0) + room))
        subplots.append(Subplot(short(line.name, 44), layers, axis, y))
    caption += " Brief spikes may be missed, or run off the scale."
    return Chart(title, caption, subplots, min(len(lines), 2), 115)


def _thinned(by_date: pd.DataFrame | pd.Series) -> pd.DataFrame | pd.Series:
    """Evenly spaced dates that end on the last."""
    return by_date.iloc[:: -(1 + len(by_date) // _PANEL_DATES)].iloc[::-1]


def _chosen(result: Connectedness, assets: Sequence[Hashable]) -> pd.Index:
    return result.series[locate(result.series, [assets] if isinstance(assets, str) else assets, "assets")]


def _filled(table: pd.DataFrame) -> pd.DataFrame:
    return table.dropna(axis=1, how="all")


def _extremes(result: Connectedness, most: int) -> pd.DataFrame:
    nodes = result.summary()
    return nodes if len(nodes) <= most else pd.concat([nodes.head(most // 2), nodes.tail(most // 2)])


def _shown(result: Connectedness, most: int = _MOST_SERIES) -> str:
    total = len(result.series)
    return f" Of {total:,} series, the {most // 2} largest net givers and takers are shown." * (total > most)
