"""`walk_forward`: how the forecasts would have done on days that the model had not seen."""

import math
from collections.abc import Sequence
from dataclasses import replace
from typing import Any

import numpy as np
import pandas as pd
import torch
from torch import Tensor

from odni_torch.data import as_dataset, row_unit
from odni_torch.data.dataset import Closes
from odni_torch.data.names import Weights
from odni_torch.data.notes import listing
from odni_torch.errors import require
from odni_torch.execution.progress import progress_bar
from odni_torch.execution.verbs import verb
from odni_torch.network.market import Market, prepare
from odni_torch.network.matrices import TAILS
from odni_torch.options.risk import LEVELS, WalkForwardOptions
from odni_torch.risk.backtest import WalkForward
from odni_torch.risk.dynamics import WARM_UP
from odni_torch.risk.portfolios import PORTFOLIO, portfolio_weights, require_forecasts
from odni_torch.risk.stretches import Stretch, historical_simulation
from odni_torch.risk.training import Trained, control_covariates, train

# An asset is scored once it has this many times the rows that `min_events` needs, so that its thresholds are firm.
_EVENTS_FACTOR = 4
# Rows forecast at once, however seldom the model is fitted.
_LONGEST_STRETCH = 500

Columns = dict[str, np.ndarray]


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
    market = prepare(dataset, options.of_links(), device, memory)
    if weights is not None:
        require_forecasts(weights.index, market.set_aside, "the portfolio")
    days, needed = (
        len(market.y),
        max(_EVENTS_FACTOR * market.options.rows_needed, market.options.lags[-1] + 1),
    )
    first = options.first or max(days // 2, needed)
    require(
        needed <= first <= days - options.horizon,
        f"the first fit needs at least {needed} rows, and must leave some of the {days} to forecast, so it cannot "
        f"take {first}. Change first, or give more rows.",
    )
    options = replace(options, first=first)

    walk = _Walk(market, weights, options, needed)
    with progress_bar(days - first, "Walking forward") as bar:
        for known in range(first, days, options.refit):
            stop = min(known + options.refit, days)
            if trained := train(market, known, options.window):
                walk.score(trained, known, stop)
            bar.update(stop - known)
    forecasts, rivals = walk.tables()

    assets = market.returns.columns
    never = assets[~assets.isin(forecasts["asset"].unique())]
    problems = (
        [f"Never scored, for want of {needed} earlier returns: {listing(never)}."] if len(never) else []
    )
    remarks = []
    if weights is not None and len(late := weights.index[weights.index.isin(assets[walk.ever_left_out])]):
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


class _Walk:
    """Collects each fit's forecasts, with rows and assets as positions."""

    def __init__(
        self, market: Market, weights: pd.Series | None, options: WalkForwardOptions, needed: int
    ) -> None:
        self.market, self.options, self.needed, self.has_portfolio = (
            market,
            options,
            needed,
            weights is not None,
        )
        assets = market.returns.columns
        held = np.zeros(len(assets)) if weights is None else weights.reindex(assets, fill_value=0).to_numpy()
        self.weights = torch.tensor(held, device=market.y.device)
        self.seen = ~market.y.T.isnan()
        self.ever_left_out = np.zeros(len(assets), bool)
        self.forecasts: list[Columns] = []
        self.losses: list[Columns] = []

    def score(self, trained: Trained, known: int, stop: int) -> None:
        market, kept = self.market, torch.tensor(trained.kept, device=self.market.y.device)
        counts = self.seen[kept, :known].sum(-1, keepdim=True)
        scored = counts >= self.needed
        self.ever_left_out |= ~np.isin(np.arange(len(self.seen)), trained.kept[scored[:, 0].cpu().numpy()])
        history = market.y[:known].T[kept]
        high, low = trained.model.tails.bounds(history)[..., :-1]
        events = torch.stack([(history >= high).sum(-1), (history <= low).sum(-1)])
        constant = (events[..., None] + 0.5).double() / (counts + 1)
        del history

        for start in range(known, stop, _LONGEST_STRETCH):
            days = min(_LONGEST_STRETCH, stop - start)
            rows = slice(max(start - WARM_UP, 0), start + days)
            controls = None if market.controls is None else market.controls.iloc[rows]
            covariates = control_covariates(trained.controls, controls, market.options, kept.device)
            stretch = Stretch(trained.model, market.y[rows].T[kept], covariates, days, market.budget // 4)
            alone, network = stretch.forecasts[0], stretch.forecasts[-1]
            if market.timing.earlier is not None:
                network = stretch.given_earlier_closes(market.timing.earlier[kept][:, kept])
            columns = {
                "event": stretch.events(),
                "constant": constant.expand(-1, -1, days),
                "volatility": alone.tail_probabilities(*stretch.bounds),
                "network": network.tail_probabilities(*stretch.bounds),
            }
            # A return that spans a gap is in the tails more often than one row's.
            seen = self.seen[kept, start - 1 : start + days]
            usable = seen[:, 1:] & seen[:, :-1] & scored
            self.forecasts.append(_long(columns, usable, np.arange(start, start + days), trained.kept))
            self._score_losses(stretch, (alone, network), kept, scored, start)

    def _score_losses(
        self, stretch: Stretch, forecasts: tuple, kept: Tensor, scored: Tensor, start: int
    ) -> None:
        y, options, horizon = self.market.y, self.options, self.options.horizon
        days = min(stretch.returns.shape[-1], len(y) - horizon + 1 - start)
        origins = range((options.first - start) % horizon, days, horizon)  # type: ignore[operator]
        if not origins:
            return
        spans = y[start + origins[0] : start + origins[-1] + horizon].T[kept].unflatten(-1, (-1, horizon))
        realised, trades = spans.nansum(-1), ~spans.isnan().all(-1) & scored
        weights = self.weights[kept, None] * trades
        if horizon > 1:
            daily = torch.zeros_like(stretch.returns, dtype=torch.float32)
            daily[:, origins.start : origins.stop : horizon] = weights
            losses = stretch.path_losses(origins, daily, options, start)
        else:
            losses = torch.stack(
                [torch.stack([each.losses(level) for level in LEVELS]) for each in forecasts]
            )
            whole = stretch.portfolio_losses(weights.float()) if self.has_portfolio else losses[..., 0, :]
            whole = whole.expand(len(losses), -1, -1, -1)
            losses = torch.cat([losses, whole[..., None, :]], -2)

        earlier = max(start - options.window, 0)
        recent = y[earlier : start + days].T[kept].float()
        held = (self.weights[kept] * scored[:, 0]).float() @ recent.nan_to_num(0)
        historical = historical_simulation(torch.cat([recent, held[None]]), start - earlier)
        columns = {
            "var": losses[-1, :, 0].double(),
            "es": losses[-1, :, 1].double(),
            "realised": torch.cat([realised, (weights * realised).sum(0, True)]).expand(len(LEVELS), -1, -1),
            "var_volatility": losses[0, :, 0].double(),
            "var_historical": historical[..., origins.start :: horizon].double() * math.sqrt(horizon),
        }
        usable = torch.cat([trades, (weights != 0).any(0, keepdim=True)])
        assets = np.append(kept.cpu().numpy(), len(self.seen))
        self.losses.append(_long(columns, usable, start + np.array(origins), assets))

    def tables(self) -> tuple[pd.DataFrame, pd.DataFrame]:
        require(
            all(sum(len(part["date"]) for part in parts) for parts in (self.forecasts, self.losses)),
            f"no asset has the {self.needed} earlier returns that a forecast needs. Give more rows.",
        )
        assets = self.market.returns.columns
        with_portfolio = assets.insert(len(assets), PORTFOLIO) if self.has_portfolio else assets
        return (
            self._labelled(self.forecasts, assets, "tail", pd.Index(TAILS)),
            self._labelled(self.losses, with_portfolio, "level", pd.Index(LEVELS)),
        )

    def _labelled(self, parts: list[Columns], assets: pd.Index, name: str, kinds: pd.Index) -> pd.DataFrame:
        columns = {key: np.concatenate([part[key] for part in parts]) for key in parts[0]}
        labels = {
            "date": self.market.returns.index[columns.pop("date")],
            "asset": assets[columns.pop("asset")],
            name: kinds[columns.pop("kind")],
        }
        return pd.DataFrame(labels | columns, copy=False)


def _long(columns: dict[str, Tensor], usable: Tensor, rows: np.ndarray, assets: np.ndarray) -> Columns:
    """Columns ``[kind, asset, day]`` as a row per usable day, asset and kind (a tail or a level)."""
    day, asset = np.nonzero(usable.T.cpu().numpy())
    values = {name: column.cpu().numpy()[:, asset, day].T for name, column in columns.items()}
    kinds = len(next(iter(columns.values())))
    positions = {
        "date": rows[day].repeat(kinds),
        "asset": assets[asset].repeat(kinds),
        "kind": np.tile(np.arange(kinds), len(day)),
    }
    return positions | {name: column.ravel() for name, column in values.items()}
