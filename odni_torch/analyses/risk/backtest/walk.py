"""Collecting the forecasts of one fit after another, with what happened, into a backtest's two long tables."""

import math

import numpy as np
import pandas as pd
import torch
from torch import Tensor

from odni_torch.analyses.risk.backtest.forecasts import OutOfSample, historical_simulation
from odni_torch.analyses.risk.fit.training import Trained, control_covariates
from odni_torch.analyses.risk.model.copula import Mixtures
from odni_torch.analyses.risk.model.paths import scenarios_of_a_row
from odni_torch.analyses.risk.model.scale import WARM_UP
from odni_torch.analyses.risk.slots import slots_of
from odni_torch.errors import require
from odni_torch.execution.chunks import chunk_size, in_chunks
from odni_torch.market import Market
from odni_torch.market.book import PORTFOLIO
from odni_torch.network.matrices import TAILS
from odni_torch.options.risk import WalkForwardOptions

# Rows forecast at once, however seldom the model is fitted.
_MOST_ROWS = 500

Columns = dict[str, np.ndarray]


class Walk:
    """Forecasts from the row ``options.first`` on, of each asset that had `needed` returns when it was fitted.

    On each row the book holds those of its `amounts` that trade on it and can be forecast.
    """

    def __init__(
        self,
        market: Market,
        amounts: pd.Series | None,
        options: WalkForwardOptions,
        needed: int,
        memory_bytes: int,
    ) -> None:
        assets, device = market.returns.columns, market.device
        self.market, self.options, self.needed, self.memory_bytes = market, options, needed, memory_bytes
        self.amounts = self.mixtures = None
        if amounts is not None:
            self.amounts = torch.tensor(amounts.reindex(assets, fill_value=0).to_numpy(float), device=device)
        if amounts is not None or options.horizon > 1:
            self.mixtures = Mixtures.draw(scenarios_of_a_row(options), options.seed, device)
        self.seen, self.slots = ~market.y.T.isnan(), torch.tensor(slots_of(market.clock), device=device)
        self.always_scored = np.ones(len(assets), bool)
        self._tails: list[Columns] = []
        self._losses: list[Columns] = []

    def score(self, trained: Trained, known: int, stop: int) -> None:
        """Forecast the rows from `known` to `stop` with a model of the rows before."""
        kept = torch.tensor(trained.kept, device=self.market.device)
        scored = self.seen[kept, :known].sum(-1, keepdim=True) >= self.needed
        self.always_scored &= np.isin(np.arange(len(self.seen)), trained.kept[scored[:, 0].cpu().numpy()])
        for start in range(known, stop, _MOST_ROWS):
            end = min(start + _MOST_ROWS, stop)
            forecasts = self._forecast(trained, kept, start, end)
            # A return that spans a gap is in the tails more often than one row's.
            seen = self.seen[kept, start - 1 : end]
            usable = seen[:, 1:] & seen[:, :-1] & scored
            self._tails.append(_long(forecasts.tails(), usable, np.arange(start, end), trained.kept))
            self._score_losses(forecasts, kept, scored, start)

    def tables(self) -> tuple[pd.DataFrame, pd.DataFrame]:
        """The probabilities of tail events, and the losses."""
        require(
            all(sum(len(part["date"]) for part in parts) for parts in (self._tails, self._losses)),
            f"no asset has the {self.needed} earlier returns that a forecast needs. Give more rows.",
        )
        assets = self.market.returns.columns
        held = assets if self.amounts is None else assets.insert(len(assets), PORTFOLIO)
        return (
            self._labelled(self._tails, assets, "tail", pd.Index(TAILS)),
            self._labelled(self._losses, held, "level", pd.Index(self.options.levels)),
        )

    def _log_returns(self, kept: Tensor, start: int, stop: int) -> Tensor:
        return self.market.meaning.to_log(self.market.y[start:stop].T[kept])

    def _forecast(self, trained: Trained, kept: Tensor, start: int, stop: int) -> OutOfSample:
        """Run the model up to `stop`, from early enough that its moving means have settled by `start`."""
        market, first = self.market, max(start - WARM_UP, 0)
        returns = self._log_returns(kept, first, stop)
        controls = None if market.controls is None else market.controls.iloc[first : stop - 1]
        covariates = control_covariates(trained.controls, controls, self.options.of_links(), kept.device)
        filtered = trained.model.filter(
            returns[:, :-1], self.slots[first:stop], covariates, self.memory_bytes
        )
        forecasts = OutOfSample(
            filtered, returns[:, start - first :], market.meaning, self.options, self.memory_bytes
        )
        if market.hours is not None:
            earlier = torch.tensor(market.hours.earlier(), device=kept.device)
            forecasts.use_earlier_closes(earlier[kept][:, kept])
        return forecasts

    def _score_losses(self, forecasts: OutOfSample, kept: Tensor, scored: Tensor, start: int) -> None:
        """Set the losses forecast from row `start` on beside what happened, on spans that do not overlap."""
        meaning, horizon = self.market.meaning, self.options.horizon
        days = min(forecasts.days, len(self.slots) - horizon + 1 - start)
        origins = range(((self.options.first or 0) - start) % horizon, days, horizon)
        if not origins:
            return
        rows = slice(start + origins[0], start + origins[-1] + horizon)
        spans = self._log_returns(kept, rows.start, rows.stop).unflatten(-1, (-1, horizon))
        total, usable, assets = spans.nansum(-1), ~spans.isnan().all(-1) & scored, kept.cpu().numpy()
        realised, held = meaning.from_log(total), None
        if self.amounts is not None:
            held = self.amounts[kept, None] * usable
            realised = torch.cat([realised, (held * meaning.log_to_simple(total)).sum(0, keepdim=True)])
            usable = torch.cat([usable, (held != 0).any(0, keepdim=True)])
            held, assets = held.float(), np.append(assets, len(self.seen))

        if horizon == 1 or self.mixtures is None:
            alone, network = forecasts.day_losses(held, self.mixtures)
        else:
            usual = forecasts.model.timetable.usual(self.slots[rows]).unflatten(-1, (-1, horizon))
            alone, network = forecasts.path_losses(origins, usual, held, self.mixtures, start)
        historical = self._historical(kept, scored, start, days)[..., origins.start :: horizon]
        columns = {
            "var": network[:, 0],
            "es": network[:, 1],
            "realised": realised.expand(len(historical), -1, -1),
            "var_volatility": alone[:, 0],
            "var_historical": historical.double(),
        }
        self._losses.append(_long(columns, usable, start + np.array(origins), assets))

    def _historical(self, kept: Tensor, scored: Tensor, start: int, days: int) -> Tensor:
        """``[level, held, day]``: the rival's value at risk, which grows as the square root of the horizon."""
        options, meaning, first = self.options, self.market.meaning, max(start - self.options.window, 0)
        history = self._log_returns(kept, first, start + days).float()
        if self.amounts is not None:
            profit = (self.amounts[kept, None] * scored).T.float() @ meaning.log_to_simple(
                history
            ).nan_to_num(0)
            history = torch.cat([history, profit])

        def work(tile: slice) -> Tensor:
            return historical_simulation(history[tile], start - first, options.levels)

        size = chunk_size(
            64 * history.shape[-1], self.memory_bytes, kept.device, "one asset's historical simulation"
        )
        quantiles = torch.cat(list(in_chunks(work, len(history), size)), 1) * math.sqrt(options.horizon)
        return -torch.cat([meaning.from_log(quantiles[:, : len(kept)]), quantiles[:, len(kept) :]], 1)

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
        "kind": np.tile(np.arange(kinds, dtype=np.int16), len(day)),
    }
    return positions | {
        name: column.cpu().numpy()[:, asset, day].T.ravel() for name, column in columns.items()
    }
