"""`predict`: each asset's chance of a tail event next, and what a crash today would do to it."""

import dataclasses
from collections.abc import Hashable, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd
import torch
from torch import Tensor

from odni_torch.core.history import History
from odni_torch.core.volatility import over_past_volatility
from odni_torch.data.frames import locate
from odni_torch.display import Viewable
from odni_torch.errors import require
from odni_torch.execution.output import staged, versions, write_csv, write_json
from odni_torch.execution.progress import show_progress
from odni_torch.network.panel import prepare
from odni_torch.options.config import from_keywords
from odni_torch.options.infer import InferOptions
from odni_torch.risk.chances import Chances, Forecaster

# An asset with no return in this many last rows has stopped trading, and gets no probability.
_RECENT_ROWS = 6


@dataclass(frozen=True, eq=False)
class Prediction(Viewable):
    """Probabilities for the row after `date`.

    `probabilities` has each asset's `upper` and `lower`, and both from volatility alone; under a what-if, also
    both for the day as it really was. `sources` has a row per link: the source's state, and how much it adds.
    """

    _view = "prediction"

    date: Hashable
    probabilities: pd.DataFrame
    sources: pd.DataFrame
    record: dict[str, Any]

    def summary(self) -> pd.DataFrame:
        """`probabilities`, the likeliest crash first."""
        return self.probabilities.sort_values("lower", ascending=False, kind="stable", ignore_index=True)

    def save(self, folder: str | Path) -> None:
        """Write probabilities.csv, sources.csv and run.json."""
        with staged(folder) as stage:
            write_csv(self.probabilities, stage / "probabilities.csv")
            write_csv(self.sources, stage / "sources.csv")
            write_json(
                {"format": "odni_torch.prediction", "format_version": 1, **self.record}, stage / "run.json"
            )


def predict(
    returns: Any,
    *,
    crash: Hashable | Sequence[Hashable] = (),
    surge: Hashable | Sequence[Hashable] = (),
    controls: Any = None,
    cross_sessions: bool = False,
    device: str | torch.device = "auto",
    memory: str | int | None = None,
    progress: bool | None = None,
    **options: Any,
) -> Prediction:
    """Each asset's probability of an upper and of a lower tail event on the row after the last.

    `crash` and `surge` name assets whose last return is replaced by the mean of their lower or upper tail.
    Other arguments are those of `infer`.
    """
    chosen = from_keywords(InferOptions, options)
    market = prepare(returns, chosen, device, memory, controls=controls, cross_sessions=cross_sessions)
    assets, days = market.returns.columns, len(market.y)
    shocks = [
        locate(assets, names if isinstance(names, list | tuple) else [names], what)
        for what, names in (("surge", surge), ("crash", crash))
    ]
    require(
        not np.intersect1d(shocks[0], shocks[1]).size, "an asset cannot both crash and surge. Name it once."
    )

    # The last row is left out of the fit, so that a what-if changes the inputs and not the model.
    forecaster = Forecaster(market, days - 1)
    depth = chosen.fit_position
    y = torch.nn.functional.pad(market.y, (0, 0, 0, 1), value=torch.nan)
    with show_progress(progress):
        parents, history = forecaster.parents(), forecaster.history(y)
        actual = chances = forecaster.chances(history, parents, days)
        if shocked := any(map(len, shocks)):
            history = forecaster.history(_shocked(y, history.events[depth, 0], shocks, chosen))
            chances = forecaster.chances(history, parents, days)

    columns = {"": chances.network, "_volatility": chances.volatility} | (
        {"_actual": actual.network} if shocked else {}
    )
    table = pd.DataFrame({"asset": assets})
    trading = market.returns.tail(_RECENT_ROWS).notna().any().to_numpy()
    for suffix, values in columns.items():
        table[[f"upper{suffix}", f"lower{suffix}"]] = np.where(
            trading[:, None], values[..., 0].cpu().numpy(), np.nan
        )
    sources = _sources(history, parents, chances, assets)
    sources = sources[sources["target"].isin(assets[trading])].reset_index(drop=True)
    record = {"options": dataclasses.asdict(chosen), "date": market.returns.index[-1], "versions": versions()}
    record |= {"surge": assets[shocks[0]].tolist(), "crash": assets[shocks[1]].tolist()}
    return Prediction(market.returns.index[-1], table, sources, record)


def _shocked(y: Tensor, events: Tensor, shocks: list[np.ndarray], options: InferOptions) -> Tensor:
    scaled = over_past_volatility(y) if options.adaptive else y
    # Adaptive tails are in units of past volatility, which a probe return of 1 reads off.
    unit = (
        1 / over_past_volatility(torch.cat([y[:-2], torch.ones_like(y[:1])]))[-1] if options.adaptive else 1
    )
    y = y.clone()
    for tail, assets in zip(events.chunk(2), shocks, strict=True):
        typical = scaled.T.masked_fill(~tail, torch.nan)[:, :-2].nanmean(-1) * unit
        y[-2, assets] = typical[assets]
    return y


def _sources(history: History, parents: Tensor, chances: Chances, assets: pd.Index) -> pd.DataFrame:
    target, slot = (parents[..., 1] >= 0).nonzero().unbind(-1)
    position, source, depth = parents[target, slot].unbind(-1)
    lag = position.new_tensor(history.timing.lags)[position]
    up, down = (
        history.events[depth, 0, source + side * len(assets), -1 - lag].cpu().numpy() for side in (0, 1)
    )
    added = (chances.network[target] - chances.without[target, slot])[..., 0].cpu().numpy()
    table = pd.DataFrame(
        {"source": assets[source.tolist()], "target": assets[target.tolist()], "lag": lag.tolist()}
    )
    table["state"] = np.select([up, down], ["POS", "NEG"], "quiet")
    table["upper_added"], table["lower_added"] = added.T
    return table.iloc[np.argsort(-added.max(1, initial=0), kind="stable")]
