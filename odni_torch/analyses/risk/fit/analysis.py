"""`fit_risk`: a risk model that is fitted once, and forecasts any later day."""

from collections.abc import Sequence
from dataclasses import replace
from typing import Any

import torch

from odni_torch.analyses.risk.fit.result import RiskModel
from odni_torch.analyses.risk.fit.training import describe_absent, in_doubt, needs_of, train
from odni_torch.analyses.risk.latest import split_last_row
from odni_torch.analyses.risk.model.fitting import LEAST_MOVES
from odni_torch.data import as_dataset
from odni_torch.errors import InputError
from odni_torch.execution.verbs import verb
from odni_torch.market import Market, Reason, as_text, prepare
from odni_torch.options.risk import RiskOptions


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
    latest = split_last_row(as_dataset(returns, controls=controls, cross_sessions=cross_sessions))
    market = prepare(latest.dataset, needs_of(options), device, memory)
    market.require_sound_losses()
    model = fit_market(market, options)
    if latest.problems or latest.morning is not None:
        return replace(
            model, remarks=(*model.remarks, "The last row is incomplete, and is left out of the fit.")
        )
    return model


def fit_market(market: Market, options: RiskOptions) -> RiskModel:
    """`fit_risk` of a market whose rows are whole."""
    dates = market.returns.index[-options.window :]
    trained = train(market, options, len(market.returns), market.memory_bytes)
    too_few = f"under {LEAST_MOVES} moves that follow a move, in the last {len(dates):,} rows"
    if trained is None:
        raise InputError(f"no asset can be fitted: each has {too_few}. Give more rows.")
    set_aside = market.set_aside | dict.fromkeys(market.returns.columns.delete(trained.kept), Reason(too_few))
    set_aside |= in_doubt(market)
    return RiskModel(
        options=options,
        provenance=market.provenance,
        problems=(f"Set aside, with no forecast: {describe_absent(set_aside, market)}",) if set_aside else (),
        remarks=market.remarks,
        assets=market.dataset.returns.columns,
        set_aside=as_text(set_aside),
        dates=dates,
        meaning=market.meaning,
        inverted=market.dataset.inverted,
        _model=trained.model.to("cpu"),
        _controls=trained.controls,
    )
