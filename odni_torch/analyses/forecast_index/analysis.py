"""`forecast_index`: every rolling test and forecast of an index from a monitor's indicators."""

from typing import Any

import numpy as np
import pandas as pd

from odni_torch.analyses.forecast_index.accuracy import rmse_table, tail_thresholds
from odni_torch.analyses.forecast_index.granger import granger_table, positive_shares, significant_days
from odni_torch.analyses.forecast_index.inputs import Aligned, align, indicator_table, with_stand_ins
from odni_torch.analyses.forecast_index.lasso import lasso_forecasts
from odni_torch.analyses.forecast_index.models import (
    RESPONSES,
    Predictors,
    complete_windows,
    hypotheses,
    responses,
    white_noise,
)
from odni_torch.analyses.forecast_index.result import Forecast
from odni_torch.data import Dataset
from odni_torch.data.dataset import as_dataset
from odni_torch.execution.verbs import verb
from odni_torch.market import Needs, prepare
from odni_torch.options.forecast import ForecastOptions
from odni_torch.results import Provenance

# RiskMetrics' daily decay.
_DECAY = 0.94


@verb(ForecastOptions)
def forecast_index(
    indicators: Any,
    returns: Any,
    *,
    density: str = ForecastOptions.density,
    distance: str = ForecastOptions.distance,
    window: int = ForecastOptions.window,
    lags: int = ForecastOptions.lags,
    joint_lags: int = ForecastOptions.joint_lags,
    level: float = ForecastOptions.level,
    folds: int = ForecastOptions.folds,
    tail_window: int = ForecastOptions.tail_window,
    percentiles: tuple[float, ...] = ForecastOptions.percentiles,
    placebos: int = ForecastOptions.placebos,
    seed: int = ForecastOptions.seed,
    progress: bool | None = None,
) -> Forecast:
    """Test whether a monitor's indicators lead an index's loss and absolute return.

    Parameters
    ----------
    indicators
        A `Monitor`, its folder or its indicators.csv. Or any table with a row per date and the two columns, with
        the dates in a ``date`` column or as the index.
    returns
        The index's returns, by date. Days before the first indicator inform the tail-day thresholds and
        the plain volatility forecast.

    Returns
    -------
    Forecast
        `outlook` has the next day's forecasts, and `summary` how well each model has done.

    Examples
    --------
    >>> returns = odni.load_indices()
    >>> result = odni.forecast_index(odni.monitor(returns, window=250), returns.mean(axis=1), placebos=4)
    """
    asked, index = ForecastOptions.among(locals()), as_dataset(returns)
    market = prepare(index, Needs(analysis="the test of forecasts", assets=1, moves=False))
    table, inputs = indicator_table(indicators)
    options, remarks = with_stand_ins(table, asked)
    aligned = align(table, market.returns, options, inputs[0]["path"] if inputs else "indicators")
    days, problems = aligned.days, [*market.problems, *aligned.notes]
    for role in ("density", "distance"):
        if days[role].nunique() == 1:
            problems.append(f"'{getattr(options, role)}' never changes, so it can predict nothing.")
    models = hypotheses(days["density"].to_numpy(), days["distance"].to_numpy())
    models |= white_noise(len(days), options.seed)
    made = _forecasts(aligned, models, options)
    forecasts = made[made["actual"].notna()].astype({"date": days.index.dtype}).reset_index(drop=True)
    outlook = made.loc[made["made_on"] == made["made_on"].max(), ["made_on", "response", "model", "forecast"]]
    thresholds = tail_thresholds(aligned.returns, options)
    return Forecast(
        granger=granger_table(days, models, options),
        significant_days=significant_days(days, options),
        forecasts=forecasts,
        outlook=outlook.reset_index(drop=True),
        rmse=rmse_table(forecasts, thresholds),
        positive_shares=positive_shares(days, options),
        series=days.dropna().reset_index(),
        thresholds=thresholds,
        options=options,
        provenance=Provenance.of(
            index, Dataset(returns=days[["density", "distance"]], table=days, inputs=inputs)
        ),
        problems=tuple(problems),
        remarks=remarks + market.remarks,
    )


def _forecasts(aligned: Aligned, models: Predictors, options: ForecastOptions) -> pd.DataFrame:
    """Every model's forecast from every complete window, beside the index's next day."""
    returns, days, _ = aligned
    shared = days["index_return"].to_numpy()
    complete = complete_windows(shared, options.window)
    made_on = days.index[options.window - 1 :][complete]
    next_date = returns.index.to_series().shift(-1).loc[made_on].to_numpy()
    outcomes = responses(returns.shift(-1).loc[made_on].to_numpy())
    size = returns.abs().ewm(alpha=1 - _DECAY).mean().loc[made_on].to_numpy()
    # With no drift, the expected loss is half the expected absolute return.
    plain = dict(zip(RESPONSES, (size / 2, size), strict=True))
    tables = []
    for response, y in responses(shared).items():
        columns = {}
        for model, predictors in ({"H0": np.empty((0, len(y)))} | models).items():
            lags = options.joint_lags if model.endswith("H2") else options.lags
            columns[model] = lasso_forecasts(y, predictors, options.window, lags, options.folds)[complete]
        labels = {"date": next_date, "made_on": made_on, "response": response}
        tables += [
            pd.DataFrame(labels | {"model": model, "forecast": values, "actual": outcomes[response]})
            for model, values in (columns | {"ewma": plain[response]}).items()
        ]
    return pd.concat(tables, ignore_index=True)
