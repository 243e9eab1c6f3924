"""From a labelled market to a model of the assets that can be fitted."""

from dataclasses import replace
from typing import NamedTuple

import numpy as np
import pandas as pd
import torch
from jaxtyping import Float
from torch import Tensor

from odni_torch.analyses.risk.dynamics import Model
from odni_torch.analyses.risk.fitting import can_fit, fit_model
from odni_torch.market import Market
from odni_torch.network.controls import control_features
from odni_torch.network.pipeline import Pipeline
from odni_torch.options.infer import InferOptions


class Trained(NamedTuple):
    """A model of the market's assets at the positions `kept`, and the controls on its training rows."""

    model: Model
    kept: np.ndarray
    controls: pd.DataFrame | None


def train(market: Market, options: InferOptions, known: int, window: int) -> Trained | None:
    """Fit on the last `window` of the first `known` rows; None if fewer than two assets can be fitted."""
    rows, history = slice(max(known - window, 0), known), market.y[:known].T
    fits = can_fit(history[:, rows])
    kept = np.flatnonzero(fits.cpu().numpy())
    if len(kept) < 2:
        return None
    if len(kept) < len(history):
        history = history[fits]
    controls = None if market.controls is None else market.controls.iloc[rows]
    covariates = control_covariates(controls, controls, options, history.device)
    # Closing times enter a forecast through same-day dependence, so one model serves at any hour.
    timing = replace(market.timing(options.lags).rows(rows), earlier=None)
    pipeline = Pipeline(options, timing, market.memory_bytes - market.y.nbytes, covariates)
    return Trained(fit_model(history, known - rows.start, pipeline), kept, controls)


def control_covariates(
    training: pd.DataFrame | None, controls: pd.DataFrame | None, options: InferOptions, device: torch.device
) -> Float[Tensor, "control time"] | None:
    """The covariates of `controls`, in the units of the `training` rows and around their mean."""
    if training is None or controls is None:
        return None
    known = len(training)
    covariates = control_features(pd.concat([training, controls], ignore_index=True), options, device, known)
    return covariates[:, known:] - covariates[:, :known].mean(-1, keepdim=True)
