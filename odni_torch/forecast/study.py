"""The whole rolling study of a monitor's indicators against an index."""

import hashlib
import warnings
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd

from odni_torch.errors import OdniWarning
from odni_torch.forecast.accuracy import rmse_table, tail_thresholds
from odni_torch.forecast.granger import granger_table, positive_shares, significant_days
from odni_torch.forecast.inputs import Aligned, align, indicators_file, read_indicators
from odni_torch.forecast.lasso import lasso_forecasts
from odni_torch.forecast.models import (
    RESPONSES,
    Predictors,
    complete_windows,
    hypotheses,
    responses,
    white_noise,
)
from odni_torch.forecast.result import Forecast
from odni_torch.options.config import from_keywords
from odni_torch.options.forecast import ForecastOptions
from odni_torch.reading.sources import fingerprint

# RiskMetrics' daily decay.
_DECAY = 0.94


def forecast_index(
    indicators: pd.DataFrame | str | Path, returns: pd.Series | pd.DataFrame, **options: Any
) -> Forecast:
    """Test whether a monitor's indicators lead an index's loss and absolute return.

    Parameters
    ----------
    indicators
        A row per date with ``density`` and ``distance``, the dates in a ``date`` column or as the index;
        or the path of a monitor's indicators.csv or output folder.
    returns
        The index's returns, by date. Days before the first indicator inform the tail-day thresholds and
        the plain volatility forecast.
    **options
        The fields of `ForecastOptions`.
    """
    settings = from_keywords(ForecastOptions, options)
    file = None
    if isinstance(indicators, str | Path):
        file = indicators_file(indicators)
        indicators = read_indicators(file)
    aligned = align(indicators, returns, settings, str(file or "indicators"))
    days = aligned.days
    notes = list(aligned.notes)
    for role in ("density", "distance"):
        if days[role].nunique() == 1:
            notes.append(f"'{getattr(settings, role)}' never changes, so it can predict nothing.")
    for note in notes:
        warnings.warn(note, OdniWarning, stacklevel=2)
    models = hypotheses(days["density"].to_numpy(), days["distance"].to_numpy())
    models |= white_noise(len(days), settings.seed)
    made = _forecasts(aligned, models, settings)
    forecasts = made[made["actual"].notna()].astype({"date": days.index.dtype}).reset_index(drop=True)
    outlook = made.loc[made["made_on"] == made["made_on"].max(), ["made_on", "response", "model", "forecast"]]
    thresholds = tail_thresholds(aligned.returns, settings)
    return Forecast(
        granger=granger_table(days, models, settings),
        significant_days=significant_days(days, settings),
        forecasts=forecasts,
        outlook=outlook.reset_index(drop=True),
        rmse=rmse_table(forecasts, thresholds),
        positive_shares=positive_shares(days, settings),
        series=days.dropna().reset_index(),
        thresholds=thresholds,
        options=settings,
        notes=tuple(notes),
        inputs=(
            fingerprint(file) if file else _digest("indicators", days[["density", "distance"]]),
            _digest("returns", aligned.returns),
        ),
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


def _digest(name: str, table: pd.DataFrame | pd.Series) -> dict[str, Any]:
    """What run.json records of an input that was no file."""
    return {"name": name, "sha256": hashlib.sha256(table.to_csv(lineterminator="\n").encode()).hexdigest()}
