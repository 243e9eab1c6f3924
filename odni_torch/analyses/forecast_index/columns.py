"""The headings and meanings of the columns of an index's forecasts."""

from odni_torch.results import Column

RIVALS = {"placebo_H1": "White noise", "ewma": "Moving average"}
_COLUMNS = {
    "response": Column("Forecast of", words={"loss": "Loss", "absolute_return": "Size of the move"}),
    "days": Column("Dates tested"),
    "significant": Column("Dates with a lead", "Dates on which any lag passed its Granger test."),
    "shifted_mean": Column("By chance", "The same count with the indicators shifted in time, on average."),
    "shifted_p_value": Column(
        "p-value of the count", "How often shifted indicators give as many such dates."
    ),
    "change_vs_H0": Column("Error against own past", "The change in RMSE. Negative is better.", percent=True),
    "change_vs_ewma": Column(
        "Error against moving average", "The change in RMSE. Negative is better.", percent=True
    ),
    "p_vs_ewma": Column(
        "p-value against moving average",
        "Diebold and Mariano's test of a change either way, with no allowance for many tries.",
    ),
    "forecast": Column("Forecast", "In the units of the index's returns."),
}


def model_names(predictors: dict[str, str]) -> dict[str, str]:
    return {model: name.capitalize() for model, name in predictors.items()} | {"H2": "Both"}


def columns_for(predictors: dict[str, str]) -> dict[str, Column]:
    words = model_names(predictors) | RIVALS | {"H0": "The index's own past"}
    return _COLUMNS | {"model": Column("Using", words=words)}
