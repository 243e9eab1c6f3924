"""The headings and meanings of the columns of an index's forecasts."""

from odni_torch.results import Column

RIVALS = {"placebo_H1": "White noise", "ewma": "Moving average"}
_INDICATORS = {
    "density": "Density is the share of pairs of assets that the monitor's network links.",
    "distance": "Distance is how much that network changed in a day.",
}
_COLUMNS = {
    "response": Column("Forecast of", words={"loss": "Loss", "absolute_return": "Size of the move"}),
    "days": Column("Dates tested"),
    "significant": Column(
        "Dates with a lead", "Dates on which an indicator's past added to the index's own (Granger's test)."
    ),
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
        "How often luck gives so large a change either way (Diebold and Mariano's test), in one try.",
    ),
    "forecast": Column("Forecast", "In the units of the index's returns."),
}


def model_names(predictors: dict[str, str]) -> dict[str, str]:
    return {model: name.capitalize() for model, name in predictors.items()} | {"H2": "Both"}


def columns_for(predictors: dict[str, str]) -> dict[str, Column]:
    words = model_names(predictors) | RIVALS | {"H0": "The index's own past"}
    glosses = [_INDICATORS[name] for name in predictors.values() if name in _INDICATORS]
    return _COLUMNS | {"model": Column("Using", " ".join(glosses), words=words)}
