"""The columns of a stress test's tables, and the views of them that the terminal and the page share."""

from functools import partial
from typing import TYPE_CHECKING

import pandas as pd

from odni_torch.analyses.risk.history.columns import amount_column, largest_first, move_column
from odni_torch.results import Column

if TYPE_CHECKING:
    from odni_torch.analyses.stress.result import Stress

# The next row's expected profit is worth showing from this share of its value at risk.
NOTABLE_MEAN = 0.1


def columns(result: "Stress") -> dict[str, Column]:
    amount, move = partial(amount_column, result.book), partial(move_column, result.meaning)
    row = result.step.name
    after = "next day" if row == "trading day" else f"next {row}"
    worst, best = f"worst {100 * result.crash_rate:g}%", f"best {100 * result.surge_rate:g}%"
    return {
        "scenario": Column("Scenario"),
        "kind": Column("Kind", words={"reverse": "reverse test"}),
        "pnl": amount("Profit"),
        "start": Column("From"),
        "end": Column("To"),
        "rows": Column("Length", f"In {row}s."),
        "worst_pnl": amount("At its worst", "The lowest profit on the way."),
        "worst_date": Column("Worst on"),
        "pnl_historical": amount(
            "Profit (history)", "The profit if the others move as on such days in the whole history."
        ),
        "pnl_recent": amount("Profit (recent)", "The profit if the others follow recent correlations."),
        "like_days": Column("Such days", "The 5% of all days that went furthest in the shock's direction."),
        "since": Column("Earliest such day"),
        "days_as_far": Column(
            "Days as far", "Days in the data that went as far as the shock, or lost as much."
        ),
        "chance": Column("Chance", f"The model's chance of such a loss on the {after}.", percent=True),
        "next_mean": amount(
            f"Expected {after}", f"The mean profit that the model expects on the {after}.", "Next mean"
        ),
        "next_var": amount(
            f"Value at risk, {after}", f"The loss on the {after} that has a chance of 1 in 100.", "Next VaR"
        ),
        "next_es": amount(f"Shortfall, {after}", "The mean loss beyond that value at risk.", "Next ES"),
        "asset": Column("Asset"),
        "amount": amount("Amount"),
        "move": move("Move"),
        "basis": Column("Basis"),
        "shocked": Column("Shocked"),
        "historical": move(
            "Move (history)", "Its move on such days in the whole history, scaled to the shock."
        ),
        "recent": move(
            "Move (recent)", "Its move by recent correlations. The assumed move is the mean of the two."
        ),
        "extreme_mean": move(
            "Mean on extreme days",
            "Its real mean move on the ten most extreme such days, unscaled.",
            "Extreme days",
        ),
        "extreme_rose": Column(
            "Rises, of 10", "On how many of the ten most extreme such days the asset rose."
        ),
        "extreme_days": Column("Days with prices, of 10"),
        "date": Column("Date"),
        "mean": move("Expected move", f"The mean move that the model expects on the {after}."),
        "lower": Column("Crash", f"The probability of one of the asset's {worst} of moves.", percent=True),
        "lower_actual": Column(
            "Crash, today", "The probability of a crash without the scenario.", percent=True
        ),
        "upper": Column("Surge", f"The probability of one of the asset's {best} of moves.", percent=True),
        "upper_actual": Column(
            "Surge, today", "The probability of a surge without the scenario.", percent=True
        ),
    }


def scenario_view(result: "Stress") -> pd.DataFrame:
    """The scenarios, the worst first, with the columns that a committee reads."""
    table = result.scenarios.sort_values("pnl", kind="stable")
    shown = [
        "scenario",
        "pnl",
        "start",
        "end",
        "worst_pnl",
        "pnl_historical",
        "pnl_recent",
        "next_mean",
        "next_var",
    ]
    # Without links the expected profit is only the assets' drift.
    if not (table["next_mean"].abs() > NOTABLE_MEAN * table["next_var"]).any():
        shown.remove("next_mean")
    return table[shown].dropna(axis=1, how="all")


def holding_view(result: "Stress", scenario: str) -> pd.DataFrame:
    """One scenario's holdings, the largest profit or loss first, with what a shock's moves rest on."""
    held = result.holdings[result.holdings["scenario"] == scenario].drop(columns="scenario")
    moves = result.moves[result.moves["scenario"] == scenario].set_index("asset")
    evidence = moves[["historical", "recent", "extreme_mean", "extreme_rose"]]
    series = result.book.holdings.loc[held["asset"], "asset"]
    return largest_first(held.join(evidence.reindex(series).set_axis(held.index)).dropna(axis=1, how="all"))
