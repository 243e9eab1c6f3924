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
from odni_torch.analyses.risk.forecast.scenarios import Scenarios
from odni_torch.analyses.risk.latest import Latest
from odni_torch.analyses.risk.model.parts import Filtered, Model, moved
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

    def after(self, latest: Latest) -> Tables:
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
        contributions = best_trades = whole = None
        if self.amounts is not None:
            contributions, best_trades = self._of_portfolio(scenarios, self.amounts)
            whole = contributions.groupby("level")[["var", "es"]].sum().to_numpy()
        risk = self._risk(found, assets, whole)
        expected = pd.Series(self.meaning.from_log(found.forecast.mean[:, 0]).cpu().numpy(), self.fitted)
        sources = self._sources(filtered, found, latest)
        return Tables(
            probabilities, sources, risk, contributions, best_trades, moved(scenarios, "cpu"), expected
        )

    def baseline(self, latest: Latest) -> tuple[np.ndarray, pd.DataFrame]:
        """The part of `after` that a what-if stands beside: ``[asset, 2]`` probabilities, and the table `risk`."""
        found, assets = self._ahead(latest), latest.dataset.returns.columns
        whole = None if self.amounts is None else self._book_losses(self._scenarios(found))
        return self._by_asset(found.probabilities.T, assets), self._risk(found, assets, whole)

    def of_book(self, latest: Latest) -> BookForecast:
        """The part of `after` that says how risky the book is, at a fraction of its cost."""
        found = self._ahead(latest)
        scenarios = self._scenarios(found)
        var, shortfall = self._book_losses(scenarios)[0].tolist()
        figures = torch.cat([self.meaning.from_log(found.forecast.mean.T), found.probabilities]).T
        assets = pd.DataFrame(
            self._by_asset(figures, scenarios.assets), scenarios.assets, ["mean", "upper", "lower"]
        )
        return BookForecast(var, shortfall, assets, scenarios)

    def _ahead(self, latest: Latest) -> Ahead:
        filtered, usual, part_row = self._state(latest)
        return look_ahead(filtered, self.model.network, usual, part_row, self.options, self.memory_bytes)

    def _book_losses(self, scenarios: Scenarios) -> np.ndarray:
        """``[level, 2]``: the book's value at risk and shortfall."""
        assert self.amounts is not None
        returns = scenarios.simple_returns(self.amounts.index, self.memory_bytes)
        held = torch.tensor(self.amounts.to_numpy(float), device=self.device)
        # As the sum of their parts, so that they agree with `after` to the last digit of a large book.
        return (measures.marginal_losses(returns, held, self.options.levels) @ held).cpu().numpy()

    def _risk(self, found: Ahead, assets: pd.Index, of_book: np.ndarray | None) -> pd.DataFrame:
        """The table `risk`, with the book's losses last if there are any."""
        losses = self._by_asset(self._losses(found).flatten(0, 1).T, assets)
        if of_book is None:
            return self._by_level(assets, losses)
        return self._by_level(assets.append(pd.Index([PORTFOLIO])), np.vstack([losses, of_book.ravel()]))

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
            return torch.stack([found.forecast.losses(level, convert)[..., 0] for level in levels])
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

    def _of_portfolio(self, scenarios: Scenarios, amounts: pd.Series) -> tuple[pd.DataFrame, pd.DataFrame]:
        """Each holding's contributions, and the best trade at each level."""
        levels, held = self.options.levels, torch.tensor(amounts.to_numpy(float), device=self.device)
        returns = scenarios.simple_returns(amounts.index, self.memory_bytes)
        marginal = measures.marginal_losses(returns, held, levels)
        parts = marginal * held
        table = self._by_level(amounts.index, parts.flatten(0, 1).T.cpu().numpy())
        table.insert(1, "weight", amounts.to_numpy().repeat(len(levels)))
        shortfalls = table.groupby("level")["es"]
        table["share"] = table["es"] / shortfalls.transform("sum")
        table["marginal_es"] = marginal[:, 1].T.flatten().cpu().numpy()
        side = held.sign()
        alone = measures.losses(returns * side[:, None].float(), levels)[:, 0]
        table["adverse_move"] = (-side * alone).T.flatten().cpu().numpy()

        trades = [measures.best_trade(returns, held, *each) for each in zip(levels, parts[:, 1], strict=True)]
        asset, change, shortfall = (torch.stack(column).cpu().numpy() for column in zip(*trades, strict=True))
        columns = {"level": levels, "asset": amounts.index[asset], "trade": change}
        return table, pd.DataFrame(columns | {"es": shortfalls.sum().to_numpy(), "es_after": shortfall})

    def _sources(self, filtered: Filtered, found: Ahead, latest: Latest) -> pd.DataFrame:
        is_link = self.model.network.response.parents.source >= 0
        events, added = (each[:, is_link].cpu().numpy() for each in link_effects(filtered, found.forecast))
        table = self.risk_model.links().assign(
            state=np.select(list(events), ["POS", "NEG"], "quiet"), upper_added=added[0], lower_added=added[1]
        )
        table = table.iloc[np.argsort(-added.max(0), kind="stable")]
        # In a morning run, the sources of a market that has closed may not have.
        targets = self.fitted if latest.morning is None else pd.Index(latest.waiting)
        return table[table["target"].isin(targets) & ~table["target"].isin(self.stopped)].reset_index(
            drop=True
        )

    def _by_level(self, names: pd.Index, losses: np.ndarray) -> pd.DataFrame:
        levels, (at_risk, shortfall) = self.options.levels, losses.reshape(-1, 2).T
        labels = {"asset": names.repeat(len(levels)), "level": np.tile(levels, len(names))}
        return pd.DataFrame(labels | {"horizon": self.options.horizon, "var": at_risk, "es": shortfall})

    def _by_asset(self, values: Tensor, assets: pd.Index) -> np.ndarray:
        """A row for each of `assets`, empty for those with no forecast."""
        table = pd.DataFrame(values.double().cpu().numpy(), self.fitted)
        return table.drop(self.stopped).reindex(assets).to_numpy()
