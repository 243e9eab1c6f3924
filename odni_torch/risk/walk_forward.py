"""`walk_forward`: whether the network's probabilities beat simpler ones on days that it has not seen."""

import dataclasses
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd
import torch

from odni_torch.display import Viewable
from odni_torch.errors import require
from odni_torch.execution.output import staged, versions, write_csv, write_json
from odni_torch.execution.progress import progress_bar, show_progress
from odni_torch.network.closes import Closes
from odni_torch.network.matrices import TAILS
from odni_torch.network.panel import prepare
from odni_torch.options.config import from_keywords
from odni_torch.options.infer import InferOptions
from odni_torch.risk.chances import Forecaster

MODELS = ("constant", "volatility", "network")
_BINS = (0, 0.01, 0.02, 0.035, 0.05, 0.075, 0.1, 0.15, 0.25, 0.4, 0.6, 1)
# A baseline has about 25 coefficients, so an asset is forecast once it has this many times `min_events`.
_EVENTS_FACTOR = 4


@dataclass(frozen=True, eq=False)
class WalkForward(Viewable):
    """`forecasts` has a row per date, asset and tail: whether the `event` came, and each model's probability."""

    _view = "walk_forward"

    forecasts: pd.DataFrame
    record: dict[str, Any]

    def summary(self) -> pd.DataFrame:
        """Each model's mean log loss and Brier score (lower is better).

        The t columns compare its daily losses with the network's: above 2, the network is clearly better.
        """
        event, chances = self.forecasts[["event"]].to_numpy(), self.forecasts[list(MODELS)]
        losses = {
            "log_loss": -np.log(chances.where(event.repeat(len(MODELS), 1), 1 - chances)),
            "brier": (chances - event) ** 2,
        }
        table = pd.DataFrame({name: loss.mean() for name, loss in losses.items()})
        for name, loss in losses.items():
            gaps = loss.sub(loss["network"], axis=0).groupby(self.forecasts["date"]).sum()
            # Sums over a month absorb the dependence between assets and between nearby days.
            months = gaps.groupby(np.arange(len(gaps)) // 21).sum()
            table[f"{name}_t"] = (months.mean() / months.sem()).where(months.abs().max() > 1e-3)
        return table.rename_axis("model").reset_index()

    def reliability(self) -> pd.DataFrame:
        """For bins of each model's probability: the mean forecast, and how often the event came."""
        long = self.forecasts.melt("event", list(MODELS), "model", "forecast")
        bins = long.groupby(["model", np.digitize(long["forecast"], _BINS)])
        table = bins.agg(forecast=("forecast", "mean"), frequency=("event", "mean"), count=("event", "size"))
        return table.droplevel(1).reset_index()

    def save(self, folder: str | Path) -> None:
        """Write scores.csv, reliability.csv, forecasts.parquet and run.json."""
        with staged(folder) as stage:
            write_csv(self.summary(), stage / "scores.csv")
            write_csv(self.reliability(), stage / "reliability.csv")
            self.forecasts.astype({"asset": str}).to_parquet(stage / "forecasts.parquet", index=False)
            write_json(
                {"format": "odni_torch.walk_forward", "format_version": 1, **self.record}, stage / "run.json"
            )


def walk_forward(
    returns: Any,
    *,
    first: int | None = None,
    refit: int = 250,
    controls: Any = None,
    closes: Closes | None = None,
    cross_sessions: bool = False,
    device: str | torch.device = "auto",
    memory: str | int | None = None,
    progress: bool | None = None,
    **options: Any,
) -> WalkForward:
    """Forecast each day's tail events from earlier rows alone.

    Thresholds, links and coefficients are learnt on the `first` rows (by default half), and again on all
    earlier rows after every `refit` more. Other arguments are those of `infer`.
    """
    chosen = from_keywords(InferOptions, options)
    market = prepare(
        returns, chosen, device, memory, controls=controls, closes=closes, cross_sessions=cross_sessions
    )
    days, needed = len(market.y), max(_EVENTS_FACTOR * chosen.rows_needed, chosen.lags[-1] + 1)
    first = max(days // 2, needed) if first is None else first
    require(refit >= 1, f"refit is {refit}, and must be a number of rows.")
    require(
        needed <= first < days,
        f"the first fit needs at least {needed} rows and fewer than the {days} given, not {first}.",
    )

    tables, depth = [], chosen.fit_position
    with show_progress(progress), progress_bar(days - first, "Walking forward") as bar:
        for known in range(first, days, refit):
            forecaster = Forecaster(market, known)
            history = forecaster.history(market.y[: known + refit])
            chances = forecaster.chances(history, forecaster.parents(), known)
            events, seen = history.events[depth, 0].unflatten(0, (2, -1)).transpose(0, 1), history.seen[0] > 0
            counts = seen[:, :known].sum(-1)
            everyone = torch.arange(len(seen), device=seen.device)
            usable = history.usable(everyone * 0, everyone)[:, known - history.timing.first :] > 0
            day, asset, tail = (
                (usable & (counts >= needed)[:, None]).T[..., None].expand(-1, -1, 2).nonzero().T
            )
            constant = (events[..., :known].sum(-1) + 0.5).double() / (counts[:, None] + 1)
            columns = {
                "event": events[asset, tail, known + day],
                "constant": constant[asset, tail],
                "volatility": chances.volatility[asset, tail, day],
                "network": chances.network[asset, tail, day],
            }
            labels = {
                "date": market.returns.index[known + day.cpu().numpy()],
                "asset": market.returns.columns[asset.cpu().numpy()],
                "tail": pd.Index(TAILS)[tail.cpu().numpy()],
            }
            tables.append(
                pd.DataFrame(labels | {name: column.cpu().numpy() for name, column in columns.items()})
            )
            bar.update(min(refit, days - known))
    forecasts = pd.concat(tables, ignore_index=True)
    require(
        len(forecasts), f"no asset has the {needed} earlier returns that a forecast needs. Give more rows."
    )
    record = {"options": dataclasses.asdict(chosen), "first": first, "refit": refit, "versions": versions()}
    return WalkForward(forecasts, record)
