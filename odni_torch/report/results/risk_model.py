"""The report of a fitted risk model."""

from odni_torch.analyses.risk import RiskModel
from odni_torch.market import Step
from odni_torch.report.charts import BLUE, GREY, RED, Axis, Chart, Subplot, dots, rows, segments, upright
from odni_torch.report.page import Column, Page, Table

_MOST_ROWS = 30


def thresholds_chart(result: RiskModel) -> Chart:
    table = result.summary().dropna(subset="lower_threshold")
    shown = table.nsmallest(_MOST_ROWS, "lower_threshold")
    y, low, high = range(len(shown)), shown["lower_threshold"], shown["upper_threshold"]
    layers = [upright(0, len(shown)), segments(low, y, high, y, colour=GREY, size=0.8)]
    layers += dots(low, y, name="A crash is below this", colour=RED, size=6)
    layers += dots(high, y, name="A surge is above this", colour=BLUE, symbol="diamond", size=6)
    subplot = Subplot(
        "", layers, Axis(_threshold_units(result).capitalize()), rows(list(shown["asset"]), "Asset", 20)
    )
    caption = "The thresholds come from all the data that the model was given."
    if len(table) > len(shown):
        caption += f" The {len(shown)} widest of {len(table):,} assets are shown."
    return Chart("What counts as a crash and as a surge", caption, [subplot], height=90 + 14 * len(shown))


FIGURES = {"thresholds": thresholds_chart}


def page(result: RiskModel) -> Page:
    units = _threshold_units(result)
    assets = {
        "usual_move": Column("Usual move", f"The mean size of a {_returns(result)} while the model learnt."),
        "lower_threshold": Column("Crash threshold", f"A crash is a {units} at or below this."),
        "upper_threshold": Column("Surge threshold", f"A surge is a {units} at or above this."),
        "sources": Column("Sources", "Links into the asset."),
        "uses_network": Column("Other assets help", "Whether other assets' returns enter its forecast."),
    }
    links = {
        "lag": Column(
            "Lag", f"{Step.of(result.dates).name.capitalize()}s from the source's move to the target's."
        )
    }
    tables = [Table.of("Assets", result.summary(), assets), Table.of("Links", result.links(), links)]
    return Page("A risk model", tables)


def _returns(result: RiskModel) -> str:
    return "log return" if result.log_returns else "return"


def _threshold_units(result: RiskModel) -> str:
    return "return over past volatility" if result.options.adaptive else _returns(result)
