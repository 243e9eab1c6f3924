"""Running a fitted model on the latest rows, and labelling what it expects."""

from dataclasses import dataclass
from functools import cached_property
from typing import NamedTuple

import numpy as np
import pandas as pd
import torch
from torch import Tensor

from odni_torch.analyses.risk import measures
from odni_torch.analyses.risk.fit.result import RiskModel
from odni_torch.analyses.risk.fit.training import control_covariates
from odni_torch.analyses.risk.forecast.figures import Ahead, PartRow, link_effects, look_ahead
from odni_torch.analyses.risk.forecast.scenarios import BookScenarios, Scenarios
from odni_torch.analyses.risk.latest import Latest
from odni_torch.analyses.risk.model.copula import Copula
from odni_torch.analyses.risk.model.parts import Filtered, Model, moved
from odni_torch.analyses.risk.model.paths import scenarios_of_a_row
from odni_torch.analyses.risk.model.scale import WARM_UP
from odni_torch.analyses.risk.slots import slots_ahead, slots_of
from odni_torch.execution.chunks import chunk_size
from odni_torch.market import Clock, Meaning
from odni_torch.market.book import PORTFOLIO
from odni_torch.market.controls import aligned
from odni_torch.options.risk import PredictOptions


class Tables(NamedTuple):
    """The tables of a `Prediction`, which describes them, and each asset's `expected` move on the next row."""

    probabilities: pd.DataFrame
    sources: pd.DataFrame
    risk: pd.DataFrame
    contributions: pd.DataFrame | None
    best_trades: pd.DataFrame | None
    last_row: pd.DataFrame | None
    scenarios: Scenarios
    expected: pd.Series


class BookForecast(NamedTuple):
    """The book's `var` and `es` at the first level; and by asset, the `mean` move and both tails' probabilities."""

    var: float
    es: float
    assets: pd.DataFrame
    scenarios: Scenarios


@dataclass(frozen=True, eq=False)
class Predictor:
    """A fitted model, ready to forecast what follows any `Latest` rows, real or supposed.

    Attributes
    ----------
    meaning
        What the numbers in those rows are.
    stopped
        The model's assets that get no forecast.
    amounts
        The portfolio's, if there is one.
    """

    risk_model: RiskModel
    meaning: Meaning
    stopped: pd.Index
    amounts: pd.Series | None
    options: PredictOptions
    device: torch.device
    memory_bytes: int

    @cached_property
    def model(self) -> Model:
        return self.risk_model._model.to(self.device)

    @cached_property
    def fitted(self) -> pd.Index:
        return self.risk_model.fitted

    def after(self, latest: Latest, *, scores_last_row: bool = False) -> Tables:
        """The forecast of the rows after `latest`. Assets that are still waiting are forecast for its morning."""
        model, assets = self.model, latest.dataset.returns.columns
        filtered, usual, part_row = self._state(latest)

        # Without the network only probabilities are wanted, and those need no step beyond the horizon's first.
        first_steps = usual[:, : 1 + (part_row is not None)]
        alone = look_ahead(
            filtered, model.alone, first_steps, part_row, self.options, self.memory_bytes
        ).probabilities
        found = look_ahead(filtered, model.network, usual, part_row, self.options, self.memory_bytes)
        probabilities = pd.DataFrame(
            self._by_asset(torch.cat([found.probabilities, alone]).T, assets),
            columns=["upper", "lower", "upper_volatility", "lower_volatility"],
        )
        probabilities.insert(0, "asset", assets)

        scenarios = self._scenarios(found)
        last_row = self._last_row(latest, filtered) if scores_last_row else None
        book = None if self.amounts is None else self._held(scenarios)
        return Tables(
            probabilities=probabilities,
            sources=self._sources(filtered, found, latest),
            risk=self._risk(found, assets, book),
            contributions=book and book.contributions(self.options.horizon),
            best_trades=book and book.best_trades(),
            last_row=last_row,
            scenarios=moved(scenarios, "cpu"),
            expected=pd.Series(self.meaning.from_log(found.forecast.mean[:, 0]).cpu().numpy(), self.fitted),
        )

    def baseline(self, latest: Latest) -> tuple[np.ndarray, pd.DataFrame]:
        """The part of `after` that a what-if stands beside: ``[asset, 2]`` probabilities, and the table `risk`."""
        found, assets = self._ahead(latest), latest.dataset.returns.columns
        book = None if self.amounts is None else self._held(self._scenarios(found))
        return self._by_asset(found.probabilities.T, assets), self._risk(found, assets, book)

    def of_book(self, latest: Latest) -> BookForecast:
        """The part of `after` that says how risky the book is, at a fraction of its cost."""
        found = self._ahead(latest)
        scenarios = self._scenarios(found)
        var, shortfall = self._held(scenarios).losses[0].tolist()
        figures = torch.cat([self.meaning.from_log(found.forecast.mean.T), found.probabilities]).T
        assets = pd.DataFrame(
            self._by_asset(figures, scenarios.assets), scenarios.assets, ["mean", "upper", "lower"]
        )
        return BookForecast(var, shortfall, assets, scenarios)

    def _ahead(self, latest: Latest) -> Ahead:
        filtered, usual, part_row = self._state(latest)
        return look_ahead(filtered, self.model.network, usual, part_row, self.options, self.memory_bytes)

    def _held(self, scenarios: Scenarios) -> BookScenarios:
        assert self.amounts is not None
        returns = scenarios.simple_returns(self.amounts.index, self.memory_bytes)
        return BookScenarios(returns, self.amounts, self.options.levels)

    def _last_row(self, latest: Latest, filtered: Filtered) -> pd.DataFrame | None:
        """The profit of today's positions on the last whole row, and their value at risk from the rows before it."""
        assert self.amounts is not None
        moves = latest.dataset.returns.iloc[-1][self.amounts.index]
        if moves.isna().all():
            return None
        held = torch.tensor(self.fitted.get_indexer(self.amounts.index), device=self.device)
        joint = Copula(filtered, self.model.network, 2, held).after(slice(0, 1))
        count = scenarios_of_a_row(self.options)
        before = Scenarios(self.amounts.index, self.meaning, count, self.options.seed, joint)
        profit = self.meaning.to_simple(moves.fillna(0)) @ self.amounts
        at_risk = self._held(before).losses[0, 0]
        return pd.DataFrame(
            {"date": [moves.name], "level": self.options.levels[0], "pnl": profit, "var": at_risk}
        )

    def _risk(self, found: Ahead, assets: pd.Index, book: BookScenarios | None) -> pd.DataFrame:
        """The table `risk`, with the book's losses last if there are any."""
        losses = self._by_asset(self._losses(found).flatten(0, 1).T, assets)
        if book is not None:
            assets, losses = assets.append(pd.Index([PORTFOLIO])), np.vstack([losses, book.losses.ravel()])
        levels, (at_risk, shortfall) = self.options.levels, losses.reshape(-1, 2).T
        labels = {"asset": assets.repeat(len(levels)), "level": np.tile(levels, len(assets))}
        return pd.DataFrame(labels | {"horizon": self.options.horizon, "var": at_risk, "es": shortfall})

    def _state(self, latest: Latest) -> tuple[Filtered, Tensor, PartRow | None]:
        """The model run up to the last whole row, the usual sizes of the rows ahead, and any part of the next."""
        slots, ahead = self.slots(latest)
        filtered = self._filter(latest, np.r_[slots[-WARM_UP:], ahead[0]])
        usual = self.model.timetable.usual(torch.tensor(ahead, device=self.device))
        return filtered, usual, self._part_row(latest)

    def slots(self, latest: Latest) -> tuple[np.ndarray, np.ndarray]:
        """The slots of the whole rows, on the clock that the model was fitted on, and those of the rows to forecast."""
        returns, zone = latest.dataset.returns, getattr(self.risk_model.dates, "tz", None)
        dates = returns.index
        slots = slots_of(Clock(dates.tz_convert(zone) if zone and getattr(dates, "tz", None) else dates))
        traded = ~np.isnan(np.fmax.reduce(returns.to_numpy(), axis=1))
        return slots, slots_ahead(slots, traded, self.options.horizon + (latest.morning is not None))

    def log_returns(self, values: pd.DataFrame | pd.Series) -> Tensor:
        """The numbers as the model reads them, on its device."""
        return self.meaning.to_log(torch.from_numpy(np.array(values, float)).to(self.device))

    def _filter(self, latest: Latest, slots: np.ndarray) -> Filtered:
        returns, controls, training = (
            latest.dataset.returns,
            latest.dataset.controls,
            self.risk_model._controls,
        )
        if controls is not None and training is not None:
            controls = aligned(controls, returns.index)[training.columns].iloc[-WARM_UP:]
        covariates = control_covariates(training, controls, self.options.of_links(), self.device)
        recent = self.log_returns(returns.iloc[-WARM_UP:][self.fitted]).T
        return self.model.filter(
            recent, torch.tensor(slots, device=self.device), covariates, self.memory_bytes // 2
        )

    def _part_row(self, latest: Latest) -> PartRow | None:
        if latest.morning is None:
            return None
        row = latest.morning[self.fitted]
        known = torch.tensor(np.flatnonzero(row.notna()), device=self.device)
        late = torch.tensor(~self.fitted.isin(latest.waiting), device=self.device)
        return PartRow(known, self.log_returns(row)[known, None], late)

    def _losses(self, found: Ahead) -> Tensor:
        """``[level, 2, asset]``: each asset's value at risk and shortfall, in the units of its returns."""
        levels, meaning = self.options.levels, self.meaning
        if found.paths is None:
            convert = meaning.from_log if meaning.kind == "returns" else None
            return found.forecast.losses(levels, convert)[..., 0]
        size = chunk_size(32 * self.options.paths, self.memory_bytes // 4, self.device, "one asset's losses")
        return torch.cat(
            [measures.losses(meaning.from_log(part), levels) for part in found.paths.split(size)], -1
        )

    def _scenarios(self, found: Ahead) -> Scenarios:
        is_live = ~self.fitted.isin(self.stopped)
        live = slice(None) if is_live.all() else torch.tensor(np.flatnonzero(is_live), device=self.device)
        joint = None if found.joint is None else found.joint.take(live)
        paths = None if found.paths is None else found.paths[live]
        return Scenarios(
            self.fitted[is_live], self.meaning, self.options.paths, self.options.seed, joint, paths
        )

    def _sources(self, filtered: Filtered, found: Ahead, latest: Latest) -> pd.DataFrame:
        is_link = self.model.network.response.parents.source >= 0
        events, added = (each[:, is_link].cpu().numpy() for each in link_effects(filtered, found.forecast))
        table = self.risk_model.links().assign(
            state=np.select(list(events), ["POS", "NEG"], "quiet"), upper_added=added[0], lower_added=added[1]
        )
        # In a morning run, the sources of a market that has closed may not have.
        targets = self.fitted if latest.morning is None else pd.Index(latest.waiting)
        is_shown = table["target"].isin(targets.difference(self.stopped, sort=False)).to_numpy()
        order = np.argsort(-added.max(0), kind="stable")
        return table.iloc[order[is_shown[order]]].reset_index(drop=True)

    def _by_asset(self, values: Tensor, assets: pd.Index) -> np.ndarray:
        """A row for each of `assets`, empty for those with no forecast."""
        rows = self.fitted.get_indexer(assets)
        has_none = (rows < 0) | assets.isin(self.stopped)
        return np.where(has_none[:, None], np.nan, values.double().cpu().numpy()[rows])
