"""`predict`: what may be lost next, and what a shock today would do to that."""

from collections.abc import Sequence
from pathlib import Path
from typing import Any

import torch

from odni_torch.analyses.risk.fit.result import RiskModel
from odni_torch.analyses.risk.forecast.preparation import prepare_forecast
from odni_torch.analyses.risk.forecast.result import Prediction
from odni_torch.analyses.risk.forecast.what_if import Names, named_shocks, what_if
from odni_torch.analyses.risk.history.shocks import Shocks
from odni_torch.data import as_dataset
from odni_torch.data.dataset import Closes
from odni_torch.execution.verbs import verb
from odni_torch.market.book import Portfolio, read_book
from odni_torch.options.book import BookOptions, Pairs, PositionKind
from odni_torch.options.risk import PredictOptions
from odni_torch.results import Provenance


@verb(PredictOptions, BookOptions)
def predict(
    returns: Any,
    *,
    model: RiskModel | str | Path | None = None,
    shock: Shocks | None = None,
    crash: Names = (),
    surge: Names = (),
    portfolio: Portfolio | None = None,
    horizon: int = PredictOptions.horizon,
    levels: float | Sequence[float] = PredictOptions.levels,
    paths: int = PredictOptions.paths,
    seed: int = PredictOptions.seed,
    tail: float | str | Sequence[float] = PredictOptions.tail,
    upper: float | None = None,
    lower: float | None = None,
    adaptive: bool = False,
    lag: int | str | Sequence[int] = PredictOptions.lag,
    fdr: float = PredictOptions.fdr,
    min_events: int = PredictOptions.min_events,
    window: int = PredictOptions.window,
    position_column: str | None = None,
    position_kind: PositionKind | None = None,
    proxy: Pairs = (),
    leave_out: str | Sequence[str] = (),
    exchange_rates: Pairs = (),
    controls: Any = None,
    closes: Closes | None = None,
    cross_sessions: bool = False,
    device: str | torch.device = "auto",
    memory: str | int | None = None,
    progress: bool | None = None,
) -> Prediction:
    """Forecast each asset's probability of a crash and of a surge, and what it or a portfolio may lose.

    Parameters
    ----------
    model
        What `fit_risk` returned, or its folder. Without it, a model is fitted on `returns`.
    shock
        What if these assets had moved so on the last row: ``{"SPX": -0.07}`` in the units of the returns, or
        ``{"SPX": "-7%"}`` as a change in price. The other assets move as they do on such days, as in `stress`.
    crash
        Assets to shock by their mean crash, or by their real move if that was worse.
    surge
        Assets to shock by their mean surge, or by their real move if that was greater.
    portfolio
        Money or weights by asset, negative for a short: a mapping, a table, or a broker's or a fund's file.
    controls
        Series that help to forecast, such as the VIX: a table of returns or levels, or names of columns of
        `returns`, which then get no forecast.
    closes
        Trading hours, as in `infer`. With them, a last row that holds only the markets that have closed is used.

    Returns
    -------
    Prediction
        Printing it gives the finding; `probabilities` and `risk` hold the figures.

    Examples
    --------
    >>> returns = odni.load_indices()
    >>> what_if = odni.predict(returns, crash="New York", portfolio={"London": 0.6, "Tokyo": 0.4}, horizon=5)
    >>> losses = what_if.risk
    """
    options, book_options = PredictOptions.among(locals()), BookOptions.among(locals())
    dataset = as_dataset(returns, controls=controls, closes=closes, cross_sessions=cross_sessions)
    shocks = named_shocks(shock, crash, surge, dataset)
    if portfolio is None:
        book_options.refuse(book_options.keywords(), "without a portfolio")
    book = None if portfolio is None else read_book(portfolio, dataset, book_options)
    prepared = prepare_forecast(dataset, book, model, options, device, memory)
    predictor, latest = prepared.predictor, prepared.latest
    if len(shocks):
        tables, fields, grounds = what_if(prepared, dataset, shocks, book)
    else:
        tables, grounds = predictor.after(latest, scores_last_row=book is not None), []
        fields = {"waiting": tuple(predictor.fitted[predictor.fitted.isin(latest.waiting)])}
    return Prediction(
        options=predictor.options,
        provenance=Provenance.of(dataset, device=predictor.device),
        problems=(*(book.problems() if book else ()), *prepared.problems),
        remarks=(*grounds, *prepared.remarks),
        date=latest.dataset.returns.index[-1] if latest.morning is None else latest.morning.name,
        meaning=prepared.meaning,
        step=prepared.market.clock.step,
        book=book,
        estimated=prepared.estimated,
        probabilities=tables.probabilities,
        sources=tables.sources,
        risk=tables.risk,
        contributions=tables.contributions,
        best_trades=tables.best_trades,
        last_row=tables.last_row,
        _scenarios=tables.scenarios,
        **fields,
    )
