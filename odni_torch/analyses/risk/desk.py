"""Running a fitted model on the latest rows, with or without a shock, and labelling what it expects."""

from typing import Any

import numpy as np
import pandas as pd
import torch
from torch import Tensor

from odni_torch.analyses.risk.dynamics import WARM_UP
from odni_torch.analyses.risk.latest import Latest
from odni_torch.analyses.risk.outlook import Morning, Outlook, outlook
from odni_torch.analyses.risk.portfolios import PORTFOLIO
from odni_torch.analyses.risk.risk_model import RiskModel
from odni_torch.analyses.risk.shocks import assumed_moves, precedents
from odni_torch.analyses.risk.training import control_covariates
from odni_torch.market.controls import aligned
from odni_torch.options.risk import LEVELS, PredictOptions


class Desk:
    """`forecast` and `what_if` give a `Prediction`'s tables. Assets that have `stopped` trading stay empty."""

    def __init__(
        self,
        risk_model: RiskModel,
        latest: Latest,
        stopped: pd.Index,
        weights: pd.Series | None,
        options: PredictOptions,
        device: torch.device,
        budget: int,
    ) -> None:
        dataset = latest.dataset
        self.returns, self.fitted, self.stopped = dataset.returns, risk_model.fitted, stopped
        self.model, self.links = risk_model._model.to(device), risk_model.links()
        self.tails = risk_model._model.tails  # on the CPU, where the history is
        self.weights, self.options, self.device, self.budget = weights, options, device, budget
        self.recent = self._tensor(self.returns.iloc[-WARM_UP:][self.fitted]).T
        controls = None if dataset.controls is None else aligned(dataset.controls, self.returns.index)
        training = risk_model._controls
        if controls is not None and training is not None:
            controls = controls[training.columns].iloc[-WARM_UP:]
        self.controls = control_covariates(training, controls, options.of_links(), device)
        self.morning = None if latest.morning is None else latest.morning[self.fitted]
        self.waiting = self.fitted[self.fitted.isin(latest.waiting)]

    def forecast(self) -> dict[str, Any]:
        return self._tables(self._look(None, self.waiting), self.waiting)

    def what_if(self, shocks: pd.DataFrame) -> dict[str, Any]:
        actual = self.returns.iloc[-1][self.fitted] if self.morning is None else self.morning
        units = self.model.tails.units(self.recent)[:, -2 if self.morning is None else -1].cpu().numpy()
        moves = assumed_moves(shocks, actual, self.model, units, self.waiting)
        # To suppose a move in a market that is still open is to suppose that the day is over.
        waiting = self.waiting[:0] if self.waiting.isin(shocks.index).any() else self.waiting
        real, supposed = self._look(None, waiting), self._look(moves["assumed"], waiting)
        unknown = self.fitted.isin(self.waiting) & moves["assumed"].isna()
        moves["assumed"] = moves["assumed"].mask(unknown, supposed.mean.cpu().numpy())

        history = self.returns[self.fitted]
        bounds = self.tails.bounds(torch.from_numpy(np.array(history)).T)[..., :-1]
        followed, likeness = precedents(shocks, history, bounds.numpy())
        tables = self._tables(supposed, waiting)
        tables["probabilities"][["upper_actual", "lower_actual"]] = self._by_asset(real.network.T)
        moves, followed = (
            each.drop(self.stopped).rename_axis("asset").reset_index() for each in (moves, followed)
        )
        return tables | {
            "risk_actual": self._risk(real),
            "moves": moves,
            "history": followed,
            "likeness": likeness,
        }

    def _look(self, assumed: pd.Series | None, waiting: pd.Index) -> Outlook:
        """The outlook, with `assumed` moves in place of the last row's. `waiting` are forecast for that same row."""
        recent, morning = self.recent, None
        if self.morning is not None:
            row = self.morning if assumed is None else assumed
            known = torch.tensor(np.flatnonzero(row.notna()), device=self.device)
            late = torch.tensor(~self.fitted.isin(waiting), device=self.device)
            morning = Morning(known, self._tensor(row)[known, None], late)
        elif assumed is not None:
            recent = torch.cat([recent[:, :-1], self._tensor(assumed)[:, None]], -1)
        weights = (
            None if self.weights is None else self._tensor(self.weights.reindex(self.fitted, fill_value=0))
        )
        return outlook(self.model, recent, self.controls, morning, weights, self.options, self.budget)

    def _tables(self, found: Outlook, waiting: pd.Index) -> dict[str, Any]:
        probabilities = pd.DataFrame(
            self._by_asset(torch.cat([found.network, found.alone]).T),
            columns=["upper", "lower", "upper_volatility", "lower_volatility"],
        )
        probabilities.insert(0, "asset", self.returns.columns)
        return {
            "probabilities": probabilities,
            "sources": self._sources(found, waiting),
            "risk": self._risk(found),
            "contributions": self._contributions(found),
            "waiting": tuple(waiting),
        }

    def _risk(self, found: Outlook) -> pd.DataFrame:
        names, losses = self.returns.columns, self._by_asset(found.losses.flatten(0, 1).T)
        if found.holdings is not None:
            names = names.insert(len(names), PORTFOLIO)
            losses = np.vstack([losses, found.holdings.sum(-1).flatten().cpu().numpy()])
        return self._by_level(names, losses)

    def _contributions(self, found: Outlook) -> pd.DataFrame | None:
        if found.holdings is None or self.weights is None:
            return None
        held = found.holdings.flatten(0, 1).T.cpu().numpy()[self.fitted.get_indexer(self.weights.index)]
        table = self._by_level(self.weights.index, held)
        table.insert(1, "weight", self.weights.to_numpy().repeat(len(LEVELS)))
        return table.assign(share=table["es"] / table.groupby("level")["es"].transform("sum"))

    def _sources(self, found: Outlook, waiting: pd.Index) -> pd.DataFrame:
        is_link = self.model.network.response.parents.source >= 0
        events, added = (each[:, is_link].cpu().numpy() for each in (found.events, found.added))
        table = self.links.assign(
            state=np.select(list(events), ["POS", "NEG"], "quiet"), upper_added=added[0], lower_added=added[1]
        )
        table = table.iloc[np.argsort(-added.max(0), kind="stable")]
        # In a morning run, the sources of a market that has closed may not have.
        targets = self.fitted if self.morning is None else waiting
        return table[table["target"].isin(targets.difference(self.stopped, sort=False))].reset_index(
            drop=True
        )

    def _by_level(self, names: pd.Index, losses: np.ndarray) -> pd.DataFrame:
        at_risk, shortfall = losses.reshape(-1, 2).T
        labels = {"asset": names.repeat(len(LEVELS)), "level": np.tile(LEVELS, len(names))}
        return pd.DataFrame(labels | {"horizon": self.options.horizon, "var": at_risk, "es": shortfall})

    def _by_asset(self, values: Tensor) -> np.ndarray:
        """A row for every asset of the returns, empty for those with no forecast."""
        table = pd.DataFrame(values.double().cpu().numpy(), self.fitted)
        return table.drop(self.stopped).reindex(self.returns.columns).to_numpy()

    def _tensor(self, values: pd.DataFrame | pd.Series) -> Tensor:
        return torch.from_numpy(np.array(values, float)).to(self.device)
