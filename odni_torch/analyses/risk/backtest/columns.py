"""What the columns of a walk-forward's tables mean."""

from odni_torch.analyses.risk.backtest.verdict import AFTERMATH, WINDOW
from odni_torch.results import Column

NAMES = {
    "constant": "a constant rate",
    "historical": "filtered historical simulation",
    "volatility": "volatility alone",
    "network": "with the network",
}
_CLEARLY = "Above 2, the network is clearly better; below -2, clearly worse."


def columns(levels: tuple[float, ...]) -> dict[str, Column]:
    return {
        "scope": Column("Scored on", "All assets together, or the portfolio."),
        "level": Column(
            "Level",
            "The share of forecasts in which the loss should exceed the value at risk.",
            words={level: percent(level) for level in levels},
        ),
        "model": Column(
            "Model",
            "Filtered historical simulation is the usual method: past returns, rescaled to today's volatility.",
            words={name: words.capitalize() for name, words in NAMES.items()},
        ),
        "check": Column(
            "Check",
            f"Breaches overall, within {AFTERMATH} forecasts of another, in the worst {WINDOW} forecasts in a row, and "
            "at the worst time of day or weekday; and their size beside the expected shortfall.",
        ),
        "where": Column("Where"),
        "forecasts": Column("Forecasts"),
        "days": Column("Forecasts"),
        "breaches": Column("Breaches", "Losses that exceeded the value at risk."),
        "ratio": Column("Ratio", "What happened over what should have. 1 is right.", decimals=2),
        "p_value": Column("p-value", "How often a right forecast would do as badly."),
        "result": Column("Result", "A check fails if it is both clearly off and far enough off to matter."),
        "var": Column("Value at risk", "The loss that was forecast to be exceeded at that level."),
        "realised": Column("Realised", "An asset's return, or the portfolio's profit."),
        "breach_rate": Column("Breach rate", "The share of forecasts that were breached.", percent=True),
        "breach_t": Column(
            "t of breach rate", "Beyond 2 either way, the rate is clearly not the level.", decimals=1
        ),
        "quantile_loss": Column("Quantile loss", "The score that the true value at risk makes lowest."),
        "loss_ratio": Column(
            "The network's loss over its",
            "The network's quantile loss over this model's. Below 1, the network does better.",
            short="Network over it",
            decimals=3,
        ),
        "loss_t": Column("t of quantile loss", _CLEARLY, decimals=1),
        "log_loss": Column(
            "Log loss",
            "How surprising the crashes and surges were to the model. Lower is better.",
            decimals=4,
        ),
        "log_loss_t": Column("t of log loss", _CLEARLY, decimals=1),
        "brier": Column(
            "Brier score", "The mean squared error of the probabilities. Lower is better.", decimals=4
        ),
        "brier_t": Column("t of Brier score", _CLEARLY, decimals=1),
        "kupiec_p_value": Column(
            "Kupiec's p-value", "Below 0.05, the breach rate is unlikely to be the level."
        ),
        "independence_p_value": Column(
            "Independence p-value", "Below 0.05, a breach seems to depend on the one before."
        ),
        "christoffersen_p_value": Column(
            "Christoffersen's p-value", "Of the rate and independence together."
        ),
        "shortfall_ratio": Column(
            "Loss over shortfall",
            "The mean loss on breaches over their expected shortfall. 1 is right.",
            decimals=2,
        ),
    }


def percent(level: float) -> str:
    return f"{100 * level:g}%"
