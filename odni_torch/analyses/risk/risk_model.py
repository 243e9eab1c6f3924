"""`fit_risk`: a risk model that is fitted once, and forecasts any later day."""

from collections.abc import Hashable, Sequence
from dataclasses import dataclass, replace
from typing import Any

import numpy as np
import pandas as pd
import torch

from odni_torch.analyses.risk.dynamics import Model
from odni_torch.analyses.risk.fitting import LEAST_MOVES
from odni_torch.analyses.risk.latest import split_last_row
from odni_torch.analyses.risk.training import train
from odni_torch.data import Dataset, as_dataset, row_unit
from odni_torch.data.notes import count, label, listing
from odni_torch.errors import InputError
from odni_torch.execution.verbs import verb
from odni_torch.market import Needs, Reason, as_text, describe, prepare
from odni_torch.options.risk import RiskOptions
from odni_torch.results import Result


@dataclass(frozen=True, kw_only=True, eq=False, repr=False)
class RiskModel(Result):
    """Every asset's next-day distribution, given the days before. Pass it to `predict` with newer returns.

    Attributes
    ----------
    assets
        The assets that it was given.
    set_aside
        Those that could not be fitted, with the reason.
    dates
        Its training rows.
    log_returns
        Whether the returns were taken from prices, and so are log returns.
    """

    kind = "risk_model"
    files = ("assets.csv", "links.csv")

    options: RiskOptions
    assets: pd.Index
    set_aside: dict[Hashable, str]
    dates: pd.Index
    log_returns: bool
    _model: Model
    _controls: pd.DataFrame | None

    @property
    def fitted(self) -> pd.Index:
        """The assets that it forecasts."""
        return self.assets.drop(list(self.set_aside))

    def finding(self) -> str:
        unit, table = row_unit(self.dates), self.summary()
        helped = table.loc[table["uses_network"], "asset"]
        fit = (
            f"A risk model of {count(len(self.fitted), 'asset')}, fitted on {count(len(self.dates), unit)} "
            f"up to {label(self.dates[-1])}."
        )
        network = (
            f"Other assets' moves help to forecast {listing(helped)}. It holds {count(len(self.links()), 'link')}; "
            "a link is predictive, not causal."
            if len(helped)
            else "No asset's moves clearly help to forecast another's, so it forecasts from volatility alone."
        )
        return f"{fit}\n{network}\nPass it to predict (--model) with newer returns. walk_forward tests its forecasts."

    def summary(self) -> pd.DataFrame:
        """A row per asset: its mean absolute return, the thresholds of its tails, and what forecasts it."""
        model = self._model
        response, (high, low) = model.network.response, model.tails.thresholds[..., 0].numpy()
        sources = self.links()["target"].value_counts().reindex(self.fitted, fill_value=0).to_numpy()
        on_others = (response.mean.slopes != model.alone.response.mean.slopes).any(-1).numpy()
        columns = {
            "usual_move": model.volatility.unit[:, 0].double().numpy(),
            "lower_threshold": low,
            "upper_threshold": high,
            "sources": sources,
        }
        table = pd.DataFrame(columns, self.fitted).reindex(self.assets)
        table["uses_network"] = self.assets.isin(self.fitted[on_others | (sources > 0)])
        return table.rename_axis("asset").reset_index()

    def links(self) -> pd.DataFrame:
        """The links that it holds, each target's best supported first."""
        parents, fitted = self._model.network.response.parents, self.fitted
        row, slot = np.nonzero(parents.source.numpy() >= 0)
        return pd.DataFrame(
            {
                "source": fitted[parents.source.numpy()[row, slot]],
                "target": fitted[parents.target.numpy()[row]],
                "lag": parents.lag.numpy()[row, slot],
            }
        )

    def tables(self) -> dict[str, pd.DataFrame]:
        return {"assets": self.summary(), "links": self.links()}


@verb(RiskOptions)
def fit_risk(
    returns: Any,
    *,
    tail: float | str | Sequence[float] = RiskOptions.tail,
    upper: float | None = None,
    lower: float | None = None,
    adaptive: bool = False,
    lag: int | str | Sequence[int] = RiskOptions.lag,
    fdr: float = RiskOptions.fdr,
    min_events: int = RiskOptions.min_events,
    window: int = RiskOptions.window,
    controls: Any = None,
    cross_sessions: bool = False,
    device: str | torch.device = "auto",
    memory: str | int | None = None,
    progress: bool | None = None,
) -> RiskModel:
    """Fit a model of each asset's next return, to save and to forecast later days with.

    Parameters
    ----------
    controls
        Series that help to forecast, such as the VIX: a table of returns or levels, or names of columns of
        `returns`, which then get no forecast. `predict` needs the same series.

    Returns
    -------
    RiskModel
        For ``predict(returns, model=...)``. `save` and `load` keep it whole.

    Examples
    --------
    >>> returns = odni.load_indices()
    >>> model = odni.fit_risk(returns[:-20])
    >>> tomorrow = odni.predict(returns, model=model)
    """
    options = RiskOptions.among(locals())
    dataset = as_dataset(returns, controls=controls, cross_sessions=cross_sessions)
    latest = split_last_row(dataset)
    model = fit_dataset(latest.dataset, options, device, memory)
    if latest.problems or latest.morning is not None:
        return replace(model, remarks=("The last row is incomplete, and is left out of the fit.",))
    return model


def fit_dataset(
    dataset: Dataset, options: RiskOptions, device: str | torch.device, memory: str | int | None
) -> RiskModel:
    """`fit_risk` of a dataset whose rows are whole."""
    market = prepare(dataset, Needs.of_links(options.of_links()), device, memory)
    trained = train(market, options.of_links(), len(market.y), options.window)
    too_few = f"under {LEAST_MOVES} moves that follow a move, in the last {min(len(market.y), options.window):,} rows"
    if trained is None:
        raise InputError(f"fewer than two assets can be fitted: the rest have {too_few}. Give more rows.")
    set_aside = market.set_aside | dict.fromkeys(market.returns.columns.delete(trained.kept), Reason(too_few))
    return RiskModel(
        options=options,
        provenance=market.provenance,
        problems=(f"Set aside, with no forecast: {describe(set_aside)}.",) if set_aside else (),
        assets=dataset.returns.columns,
        set_aside=as_text(set_aside),
        dates=market.returns.index[-options.window :],
        log_returns=dataset.kind == "prices",
        _model=trained.model.to("cpu"),
        _controls=trained.controls,
    )
