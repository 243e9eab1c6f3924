"""From a labelled market to a model of the assets that can be fitted."""

from collections.abc import Hashable
from dataclasses import replace
from typing import NamedTuple

import numpy as np
import pandas as pd
import torch
from jaxtyping import Float
from torch import Tensor

from odni_torch.analyses.risk.model.fitting import can_fit, fit_model
from odni_torch.analyses.risk.model.parts import Model
from odni_torch.analyses.risk.slots import slots_of
from odni_torch.market import Market, Needs, Reason, describe
from odni_torch.network.controls import control_features
from odni_torch.network.pipeline import Pipeline
from odni_torch.options.infer import InferOptions
from odni_torch.options.risk import RiskOptions

DOUBTED = "the losses cannot be trusted"


class Trained(NamedTuple):
    """A model of the market's assets at the positions `kept`, and the controls on its training rows."""

    model: Model
    kept: np.ndarray
    controls: pd.DataFrame | None


def needs_of(options: RiskOptions) -> Needs:
    """What a risk model asks of its market: what the link test does, but that one asset is enough."""
    return Needs.of_links(options.of_links(), analysis="a risk model", assets=1)


def in_doubt(market: Market) -> dict[Hashable, Reason]:
    """The assets that get no forecast because a jump or their unit is unexplained."""
    return {name: Reason(DOUBTED, doubt.rstrip(".")) for name, doubt in market.loss_doubts.items()}


def describe_absent(reasons: dict[Hashable, Reason], market: Market) -> str:
    """The assets that get no forecast. Their doubts follow the list, being whole sentences."""
    brief = {name: Reason(DOUBTED) if why.cause == DOUBTED else why for name, why in reasons.items()}
    return f"{describe(brief)}. {market.explain_doubts(reasons)}".rstrip()


def train(market: Market, options: RiskOptions, known: int, memory_bytes: int) -> Trained | None:
    """Fit a model of log returns to the first `known` rows; None if no asset can be fitted."""
    rows, history = slice(max(known - options.window, 0), known), market.meaning.to_log(market.y[:known].T)
    fits, links = can_fit(history[:, rows]), options.of_links()
    # A false jump would pass into the others' scales too.
    kept = np.flatnonzero(fits.cpu().numpy() & ~market.returns.columns.isin(market.loss_doubts))
    if not len(kept):
        return None
    if len(kept) < len(history):
        history = history[torch.tensor(kept, device=market.device)]
    controls = None if market.controls is None else market.controls.iloc[rows]
    covariates = control_covariates(controls, controls, links, market.device)
    # Closing times enter a forecast through same-day dependence, so one model serves at any hour.
    timing = replace(market.timing(links.lags).rows(rows), earlier=None)
    copies = 2 if market.meaning.kind == "returns" else 1
    pipeline = Pipeline(links, timing, memory_bytes - copies * market.y.nbytes, covariates)
    slots = torch.tensor(slots_of(market.clock)[:known], device=market.device)
    return Trained(fit_model(history, slots, known - rows.start, pipeline), kept, controls)


def control_covariates(
    training: pd.DataFrame | None, controls: pd.DataFrame | None, options: InferOptions, device: torch.device
) -> Float[Tensor, "control time"] | None:
    """The covariates of `controls`, in the units of the `training` rows and around their mean."""
    if training is None or controls is None:
        return None
    known = len(training)
    covariates = control_features(pd.concat([training, controls], ignore_index=True), options, device, known)
    return covariates[:, known:] - covariates[:, :known].mean(-1, keepdim=True)
