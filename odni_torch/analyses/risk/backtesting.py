"""`walk_forward`: how the forecasts would have done on days that the model had not seen."""

from collections.abc import Sequence
from dataclasses import replace
from typing import Any

import torch

from odni_torch.analyses.risk.backtest import WalkForward
from odni_torch.analyses.risk.portfolios import portfolio_weights, require_forecasts
from odni_torch.analyses.risk.training import train
from odni_torch.analyses.risk.walk import Walk
from odni_torch.data import as_dataset, row_unit
from odni_torch.data.dataset import Closes
from odni_torch.data.names import Weights
from odni_torch.data.notes import listing
from odni_torch.errors import require
from odni_torch.execution.progress import progress_bar
from odni_torch.execution.verbs import verb
from odni_torch.market import Needs, as_text, prepare
from odni_torch.options.risk import WalkForwardOptions

# An asset is scored once it has this many times the rows that `min_events` needs, so that its thresholds are firm.
_EVENTS_FACTOR = 4


@verb(WalkForwardOptions)
def walk_forward(
    returns: Any,
    *,
    first: int | None = None,
    refit: int = WalkForwardOptions.refit,
    portfolio: Weights | None = None,
    horizon: int = WalkForwardOptions.horizon,
    paths: int = WalkForwardOptions.paths,
    seed: int = WalkForwardOptions.seed,
    tail: float | str | Sequence[float] = WalkForwardOptions.tail,
    upper: float | None = None,
    lower: float | None = None,
    adaptive: bool = False,
    lag: int | str | Sequence[int] = WalkForwardOptions.lag,
    fdr: float = WalkForwardOptions.fdr,
    min_events: int = WalkForwardOptions.min_events,
    window: int = WalkForwardOptions.window,
    controls: Any = None,
    closes: Closes | None = None,
    cross_sessions: bool = False,
    device: str | torch.device = "auto",
    memory: str | int | None = None,
    progress: bool | None = None,
) -> WalkForward:
    """Forecast past days from earlier rows alone, and score the probabilities and the value at risk.

    Parameters
    ----------
    portfolio
        Weights by asset, as a mapping or a file. Each row holds the assets that trade on it and can be forecast.
    horizon
        Rows over which losses add up. The spans that are scored do not overlap.
    controls
        Series that help to forecast, such as the VIX: a table of returns or levels, or names of columns of
        `returns`, which then get no forecast.
    closes
        Trading hours, as in `infer`. The network's forecast of one asset's day then also knows the markets that
        closed before it opened.

    Returns
    -------
    WalkForward
        Printing it gives the finding; `risk` and `forecasts` hold every forecast.

    Examples
    --------
    >>> scores = odni.walk_forward(odni.load_indices(), portfolio={"London": 0.6, "Tokyo": 0.4})
    >>> tests = scores.coverage()
    """
    options = WalkForwardOptions.among(locals())
    dataset = as_dataset(returns, controls=controls, closes=closes, cross_sessions=cross_sessions)
    weights = portfolio_weights(portfolio, dataset.returns.columns)
    market = prepare(dataset, Needs.of_links(options.of_links()), device, memory)
    if weights is not None:
        require_forecasts(weights.index, as_text(market.set_aside), "the portfolio")
    days, needed = (
        len(market.y),
        max(_EVENTS_FACTOR * market.needs.rows, options.of_links().lags[-1] + 1),
    )
    first = options.first or max(days // 2, needed)
    require(
        needed <= first <= days - options.horizon,
        f"the first fit needs at least {needed} rows, and must leave some of the {days} to forecast, so it cannot "
        f"take {first}. Change first, or give more rows.",
    )
    options = replace(options, first=first)

    walk = Walk(market, weights, options, first, needed)
    with progress_bar(days - first, "Walking forward") as bar:
        for known in range(first, days, options.refit):
            stop = min(known + options.refit, days)
            if trained := train(market, options.of_links(), known, options.window):
                walk.score(trained, known, stop)
            bar.update(stop - known)
    forecasts, rivals = walk.tables()

    assets = market.returns.columns
    never = assets[~assets.isin(forecasts["asset"].unique())]
    problems = (
        [f"Never scored, for want of {needed} earlier returns: {listing(never)}."] if len(never) else []
    )
    remarks = []
    if weights is not None and len(late := weights.index[weights.index.isin(assets[~walk.always_scored])]):
        remarks.append(f"The portfolio leaves out each asset while it cannot be forecast: {listing(late)}.")
    return WalkForward(
        options=options,
        provenance=market.provenance,
        problems=(*market.problems, *problems),
        remarks=tuple(remarks),
        forecasts=forecasts,
        rivals=rivals,
        weights=weights,
        unit=row_unit(market.returns.index),
        log_returns=dataset.kind == "prices",
    )
