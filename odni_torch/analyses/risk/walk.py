"""Collecting the forecasts of one fit after another into a backtest's two long tables."""

import math

import numpy as np
import pandas as pd
import torch
from torch import Tensor

from odni_torch.analyses.risk.dynamics import WARM_UP
from odni_torch.analyses.risk.paths import positive
from odni_torch.analyses.risk.portfolios import PORTFOLIO
from odni_torch.analyses.risk.stretches import Stretch, historical_simulation
from odni_torch.analyses.risk.training import Trained, control_covariates
from odni_torch.errors import require
from odni_torch.execution.chunks import chunk_size, in_chunks
from odni_torch.market import Market
from odni_torch.network.matrices import TAILS
from odni_torch.options.risk import LEVELS, WalkForwardOptions

# Rows forecast at once, however seldom the model is fitted.
_LONGEST_STRETCH = 500

Columns = dict[str, np.ndarray]


class Walk:
    """Forecasts from the row `first` on, of each asset that has `needed` earlier returns."""

    def __init__(
        self, market: Market, weights: pd.Series | None, options: WalkForwardOptions, first: int, needed: int
    ) -> None:
        assets = market.returns.columns
        self.market, self.options, self.first, self.needed = market, options, first, needed
        self.weights = None
        if weights is not None:
            self.weights = torch.tensor(
                weights.reindex(assets, fill_value=0).to_numpy(), device=market.y.device
            )
        self.seen, self.budget = ~market.y.T.isnan(), market.memory_bytes // 5
        self.always_scored = np.ones(len(assets), bool)
        self._tails: list[Columns] = []
        self._losses: list[Columns] = []

    def score(self, trained: Trained, known: int, stop: int) -> None:
        """Forecast the rows from `known` to `stop` with a model of the rows before."""
        market, kept = self.market, torch.tensor(trained.kept, device=self.market.y.device)
        scored = self.seen[kept, :known].sum(-1, keepdim=True) >= self.needed
        self.always_scored &= np.isin(np.arange(len(self.seen)), trained.kept[scored[:, 0].cpu().numpy()])
        for start in range(known, stop, _LONGEST_STRETCH):
            days = min(_LONGEST_STRETCH, stop - start)
            rows = slice(max(start - WARM_UP, 0), start + days)
            controls = None if market.controls is None else market.controls.iloc[rows]
            covariates = control_covariates(trained.controls, controls, self.options.of_links(), kept.device)
            stretch = Stretch(trained.model, market.y[rows].T[kept], covariates, days, self.budget)
            if market.hours is not None:
                earlier = torch.tensor(market.hours.earlier(), device=market.device)
                stretch.use_earlier_closes(earlier[kept][:, kept])
            # A return that spans a gap is in the tails more often than one row's.
            seen = self.seen[kept, start - 1 : start + days]
            usable = seen[:, 1:] & seen[:, :-1] & scored
            self._tails.append(_long(stretch.tails(), usable, np.arange(start, start + days), trained.kept))
            self._score_losses(stretch, kept, scored, start)

    def tables(self) -> tuple[pd.DataFrame, pd.DataFrame]:
        """The probabilities of tail events, and the losses."""
        require(
            all(sum(len(part["date"]) for part in parts) for parts in (self._tails, self._losses)),
            f"no asset has the {self.needed} earlier returns that a forecast needs. Give more rows.",
        )
        assets = self.market.returns.columns
        held = assets if self.weights is None else assets.insert(len(assets), PORTFOLIO)
        return (
            self._labelled(self._tails, assets, "tail", pd.Index(TAILS)),
            self._labelled(self._losses, held, "level", pd.Index(LEVELS)),
        )

    def _score_losses(self, stretch: Stretch, kept: Tensor, scored: Tensor, start: int) -> None:
        y, horizon = self.market.y, self.options.horizon
        days = min(stretch.returns.shape[-1], len(y) - horizon + 1 - start)
        origins = range((self.first - start) % horizon, days, horizon)
        if not origins:
            return
        spans = y[start + origins[0] : start + origins[-1] + horizon].T[kept].unflatten(-1, (-1, horizon))
        realised, usable, assets = spans.nansum(-1), ~spans.isnan().all(-1) & scored, kept.cpu().numpy()
        earlier = max(start - self.options.window, 0)
        history, weights = y[earlier : start + days].T[kept].float(), None
        if self.weights is not None:
            held = self.weights[kept, None] * usable
            realised = torch.cat([realised, (held * realised).sum(0, keepdim=True)])
            usable = torch.cat([usable, (held != 0).any(0, keepdim=True)])
            history = torch.cat(
                [history, (self.weights[kept, None] * scored).T.float() @ history.nan_to_num(0)]
            )
            weights, assets = held.float(), np.append(assets, len(self.seen))

        size = chunk_size(64 * history.shape[-1], self.budget, y.device, "one asset's historical simulation")
        pieces = in_chunks(
            lambda tile: historical_simulation(history[tile], start - earlier), len(history), size
        )
        historical = torch.cat(list(pieces), 1)[..., origins.start :: horizon] * math.sqrt(horizon)
        if horizon == 1:
            losses = stretch.day_losses(weights)
        else:
            losses = stretch.path_losses(origins, weights, self.options, start)
        alone, network = map(positive, losses.double())
        columns = {
            "var": network[:, 0],
            "es": network[:, 1],
            "realised": realised.expand(len(LEVELS), -1, -1),
            "var_volatility": alone[:, 0],
            "var_historical": historical.double(),
        }
        self._losses.append(_long(columns, usable, start + np.array(origins), assets))

    def _labelled(self, parts: list[Columns], assets: pd.Index, name: str, kinds: pd.Index) -> pd.DataFrame:
        columns = {key: np.concatenate([part.pop(key) for part in parts]) for key in list(parts[0])}
        labels = {
            "date": self.market.returns.index[columns.pop("date")],
            "asset": assets[columns.pop("asset")],
            name: kinds[columns.pop("kind")],
        }
        return pd.DataFrame(labels | columns, copy=False)


def _long(columns: dict[str, Tensor], usable: Tensor, rows: np.ndarray, assets: np.ndarray) -> Columns:
    """Columns ``[kind, asset, day]`` as a row per usable day, asset and kind (a tail or a level), by position."""
    day, asset = np.nonzero(usable.T.cpu().numpy())
    kinds = len(next(iter(columns.values())))
    positions: Columns = {
        "date": rows[day].astype(np.int32).repeat(kinds),
        "asset": assets[asset].astype(np.int32).repeat(kinds),
        "kind": np.tile(np.arange(kinds, dtype=np.int8), len(day)),
    }
    return positions | {
        name: column.cpu().numpy()[:, asset, day].T.ravel() for name, column in columns.items()
    }
