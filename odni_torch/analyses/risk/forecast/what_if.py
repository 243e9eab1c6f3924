"""A what-if: the forecast once the last row is rewritten with a shock, beside the real one."""

from dataclasses import replace
from typing import Any

import numpy as np
import pandas as pd
import torch

from odni_torch.analyses.risk.forecast.shocks import assumed_moves, precedents
from odni_torch.analyses.risk.forecast.tables import Predictor, Tables
from odni_torch.analyses.risk.latest import Latest
from odni_torch.analyses.risk.model.scale import WARM_UP


def what_if(predictor: Predictor, latest: Latest, shocks: pd.DataFrame) -> tuple[Tables, dict[str, Any]]:
    """The tables under the `shocks`, and the further fields of a `Prediction` that describe them."""
    fitted, meaning = predictor.fitted, predictor.meaning
    history, waiting = latest.dataset.returns[fitted], fitted[fitted.isin(latest.waiting)]
    actual = history.iloc[-1] if latest.morning is None else latest.morning[fitted]
    units = predictor.model.tails.units(predictor.log_returns(history.iloc[-WARM_UP:]).T)
    units = units[:, -2 if latest.morning is None else -1].cpu().numpy()
    in_logs = shocks.assign(size=meaning.to_log(shocks["size"]))
    moves = assumed_moves(in_logs, meaning.to_log(actual), predictor.model, units, waiting)
    moves[["assumed", "threshold"]] = meaning.from_log(moves[["assumed", "threshold"]])
    moves["assumed"] = moves["assumed"].mask(
        meaning.to_log(actual) == meaning.to_log(moves["assumed"]), actual
    )
    moves["actual"] = actual

    # To suppose a move in a market that is still open is to suppose that the day is over.
    if waiting.isin(shocks.index).any():
        latest = replace(latest, waiting=())
    if latest.morning is None:
        recent = history.iloc[:-1]
        returns = pd.concat([recent, moves["assumed"].to_frame(history.index[-1]).T])
        supposed = replace(
            latest,
            dataset=replace(latest.dataset, returns=returns.reindex(columns=latest.dataset.returns.columns)),
        )
    else:
        supposed = replace(latest, morning=moves["assumed"])
    real, tables = predictor.after(latest), predictor.after(supposed)
    unknown = fitted.isin(waiting) & moves["assumed"].isna()
    moves["assumed"] = moves["assumed"].mask(unknown, tables.expected)
    tables.probabilities[["upper_actual", "lower_actual"]] = real.probabilities[["upper", "lower"]]

    history = meaning.to_log(history)
    bounds = predictor.risk_model._model.tails.bounds(torch.from_numpy(np.array(history)).T)[..., :-1]
    followed, likeness = precedents(in_logs, history, bounds.numpy())
    moves, followed = (
        each.drop(predictor.stopped).rename_axis("asset").reset_index() for each in (moves, followed)
    )
    fields = {"risk_actual": real.risk, "moves": moves, "history": followed, "likeness": likeness}
    return tables, fields | {"waiting": tuple(fitted[fitted.isin(latest.waiting)])}
