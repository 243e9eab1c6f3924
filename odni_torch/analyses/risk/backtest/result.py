"""The result of `walk_forward`."""

from dataclasses import dataclass
from functools import cached_property
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd

from odni_torch.analyses.risk.backtest import columns, words
from odni_torch.analyses.risk.backtest.scores import coverage_tests, quantile_loss, t_statistic
from odni_torch.analyses.risk.backtest.verdict import COLUMNS, Verdict, checks_of, verdict_of
from odni_torch.data.notes import count
from odni_torch.market.book import PORTFOLIO
from odni_torch.options.risk import WalkForwardOptions
from odni_torch.results import Column, Result

MODELS = ("constant", "volatility", "network")
# The column that holds each model's value at risk.
RISK_MODELS = {"historical": "var_historical", "volatility": "var_volatility", "network": "var"}
RISK_COLUMNS = ["date", "asset", "level", "var", "es", "realised"]
_SCORE_COLUMNS = [
    "scope",
    "level",
    "model",
    "breach_rate",
    "breach_t",
    "quantile_loss",
    "loss_ratio",
    "loss_t",
]
_BINS = (0, 0.01, 0.02, 0.035, 0.05, 0.075, 0.1, 0.15, 0.25, 0.4, 0.6, 1)


@dataclass(frozen=True, kw_only=True, eq=False, repr=False)
class WalkForward(Result):
    """Forecasts of past rows, each made from earlier rows alone, beside what happened.

    Attributes
    ----------
    forecasts
        A row per date, asset and tail: whether the `event` came, and each model's probability.
    rivals
        `risk`, with the value at risk from volatility alone (`var_volatility`) and from filtered historical
        simulation (`var_historical`).
    weights
        The portfolio's amounts, if there is one.
    unit
        What a row is, such as a trading day.
    log_returns
        Whether the assets' figures are log returns.
    """

    kind = "walk_forward"
    files = (
        "scores.csv",
        "reliability.csv",
        "risk_scores.csv",
        "coverage.csv",
        "checks.csv",
        "forecasts.parquet",
        "risk.parquet",
    )

    options: WalkForwardOptions
    forecasts: pd.DataFrame
    rivals: pd.DataFrame
    weights: pd.Series | None = None
    unit: str = "row"
    log_returns: bool = False

    @property
    def risk(self) -> pd.DataFrame:
        """A row per date, asset and level: `var` and `es` as positive losses, and the `realised` return.

        The portfolio's are profit and loss. A breach is ``realised < -var``.
        Over a longer horizon, `date` is the first row of a span.
        """
        return self.rivals[RISK_COLUMNS]

    @property
    def verdict(self) -> Verdict:
        """Whether the value at risk ``"held"``, ``"did not hold"``, or the test ``"cannot tell"``.

        It is the portfolio's if there is one, and otherwise that of all assets together. `checks` gives the reasons.
        """
        return verdict_of(self._in_scope(self._checks))

    def checks(self) -> pd.DataFrame:
        """What the verdict weighs, for the portfolio and for all assets together, at each level.

        The checks are of the breach `rate`; of `clustering`; of the `worst window` of 250 forecasts; of the worst
        `time of day` and `weekday`; and of the `shortfall`. `ratio` is what happened over what should have. The
        `result` is "passed", "failed", "doubtful", or "too few" where twice the rate cannot be ruled out.
        """
        return self._checks.copy()

    def breaches(self) -> pd.DataFrame:
        """The rows of `risk` on which the loss exceeded the value at risk."""
        risk = self.risk
        return risk[risk["realised"] < -risk["var"]].drop(columns="es").reset_index(drop=True)

    def finding(self) -> str:
        # The first release scored no value at risk.
        if self._checks.empty:
            return words.on_probabilities(self._summary)
        horizon = self.options.horizon
        occasions = f"{self.unit}s" if horizon == 1 else f"spans of {count(horizon, self.unit)}"
        return words.on_breaches(self._in_scope(self._checks), occasions)

    def notes(self) -> list[str]:
        """The problems, then how the forecasts compare with their rivals', then the other remarks."""
        checks, coverage, notes = self._checks, self._coverage, []
        if len(checks):
            notes += words.on_quantile_loss(self._in_scope(self._risk_scores))
            if self.weights is not None:
                notes.append(words.in_brief(checks[checks["scope"] != PORTFOLIO]))
                coverage = coverage[coverage["asset"] != PORTFOLIO]
            notes += [words.on_each_asset(coverage), words.on_probabilities(self._summary)]
        return [*self.problems, *notes, words.on_dates(self.forecasts["date"], self.unit), *self.remarks]

    def columns(self) -> dict[str, Column]:
        return columns.columns(self.options.levels)

    def summary(self) -> pd.DataFrame:
        """Each model's mean log loss and Brier score for crashes and surges (lower is better).

        The t columns compare its losses with the network's: above 2, the network is clearly better.
        """
        return self._summary.copy()

    def reliability(self) -> pd.DataFrame:
        """For bins of each model's probability: the mean forecast, and how often the event came."""
        forecasts = self.forecasts
        tables = {
            model: forecasts.groupby(np.digitize(forecasts[model], _BINS)).agg(
                forecast=(model, "mean"), frequency=("event", "mean"), count=("event", "size")
            )
            for model in sorted(MODELS)
        }
        return pd.concat(tables, names=["model", None]).droplevel(1).reset_index()

    def gains(self) -> pd.DataFrame:
        """For each date, by how much the network's log loss so far is below each other model's."""
        *others, network = self._log_losses()
        gaps = pd.DataFrame({model: loss - network for model, loss in zip(MODELS, others, strict=False)})
        return gaps.groupby(self.forecasts["date"], sort=False).sum().cumsum().reset_index()

    def risk_scores(self) -> pd.DataFrame:
        """Each model's breach rate and quantile loss, for all assets together and for the portfolio.

        `breach_t` compares the breach rate with the level. `loss_ratio` is the network's loss over that model's,
        and above 2 `loss_t` says that the network is clearly better.
        """
        return self._risk_scores.copy()

    def coverage(self) -> pd.DataFrame:
        """For each asset and level: the breaches, Kupiec's and Christoffersen's tests, and the shortfall's size.

        `shortfall_ratio` is the mean loss on breach days over their mean `es`, and should be near 1.
        """
        return self._coverage.copy()

    def tables(self) -> dict[str, pd.DataFrame]:
        tables = {"scores": self.summary(), "reliability": self.reliability()}
        return tables | {
            "risk_scores": self.risk_scores(),
            "coverage": self.coverage(),
            "checks": self.checks(),
        }

    def facts(self) -> dict[str, Any]:
        options = self.options
        return super().facts() | {
            "verdict": self.verdict,
            "checks": self.checks(),
            "first": options.first,
            "refit": options.refit,
            "risk_scores": self.risk_scores(),
        }

    def export(self, folder: Path) -> None:
        super().export(folder)
        for name, table in (("forecasts", self.forecasts), ("risk", self.rivals)):
            table.astype({"asset": str}).to_parquet(folder / f"{name}.parquet", index=False)

    def _log_losses(self) -> np.ndarray:
        forecasts = self.forecasts
        probability = forecasts[list(MODELS)].to_numpy().T
        return -np.log(np.where(forecasts["event"], probability, 1 - probability))

    def _in_scope(self, table: pd.DataFrame) -> pd.DataFrame:
        """The rows that the verdict is about."""
        return table[table["scope"] == ("assets" if self.weights is None else PORTFOLIO)]

    @cached_property
    def _is_portfolio(self) -> pd.Series:
        return (self.rivals["asset"] == PORTFOLIO) & (self.weights is not None)

    @cached_property
    def _checks(self) -> pd.DataFrame:
        risk, rows = self.risk, []
        for scope, chosen in ((PORTFOLIO, self._is_portfolio), ("assets", ~self._is_portfolio)):
            rows += checks_of(risk if chosen.all() else risk[chosen], scope)
        return pd.DataFrame(rows, columns=COLUMNS)

    @cached_property
    def _summary(self) -> pd.DataFrame:
        forecasts = self.forecasts
        event, probability = forecasts["event"].to_numpy(), forecasts[list(MODELS)].to_numpy().T
        losses = {"log_loss": self._log_losses(), "brier": (probability - event) ** 2}
        table = pd.DataFrame({"model": MODELS} | {name: loss.mean(-1) for name, loss in losses.items()})
        dates = pd.factorize(forecasts["date"])[0]
        for name, loss in losses.items():
            table[f"{name}_t"] = [t_statistic(each - loss[-1], dates, 1e-3) for each in loss]
        return table

    @cached_property
    def _risk_scores(self) -> pd.DataFrame:
        rivals, scores = self.rivals, []
        for (whole, level), rows in rivals.groupby([self._is_portfolio, "level"]):
            realised = rows["realised"].to_numpy()
            losses = {
                model: quantile_loss(realised, rows[name].to_numpy(), level)
                for model, name in RISK_MODELS.items()
            }
            network, dates = losses["network"], pd.factorize(rows["date"])[0]
            for model, loss in losses.items():
                breaches = realised < -rows[RISK_MODELS[model]].to_numpy()
                rate = breaches.mean(), t_statistic(breaches - level, dates)
                beside = network.mean() / loss.mean(), t_statistic(loss - network, dates)
                scores.append((PORTFOLIO if whole else "assets", level, model, *rate, loss.mean(), *beside))
        return pd.DataFrame(scores, columns=_SCORE_COLUMNS)

    @cached_property
    def _coverage(self) -> pd.DataFrame:
        rivals, tests = self.rivals, []
        realised, at_risk, shortfall = (rivals[name].to_numpy() for name in ("realised", "var", "es"))
        for (asset, level), rows in rivals.groupby(["asset", "level"], sort=False).indices.items():
            breaches = realised[rows] < -at_risk[rows]
            beyond = rows[breaches]
            ratio = -realised[beyond].sum() / shortfall[beyond].sum() if len(beyond) else np.nan
            tests.append(
                {"asset": asset, "level": level, **coverage_tests(breaches, level), "shortfall_ratio": ratio}
            )
        return pd.DataFrame(tests) if tests else pd.DataFrame(columns=["asset", "level"])
