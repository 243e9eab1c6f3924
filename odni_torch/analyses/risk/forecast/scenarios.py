"""The table of scenarios behind a prediction, and a book's figures from it."""

from dataclasses import dataclass

import numpy as np
import pandas as pd
import torch
from jaxtyping import Float
from torch import Tensor

from odni_torch.analyses.risk import measures
from odni_torch.analyses.risk.model.copula import MIXTURE_BYTES, SCENARIO_BYTES, Joint, Mixtures
from odni_torch.execution.chunks import require_memory
from odni_torch.market import Meaning


@dataclass(frozen=True, eq=False)
class Scenarios:
    """Equally likely moves of the `assets` over the horizon.

    Simulated `paths` of log returns are kept. Those of a single row are drawn from the `joint` distribution when
    they are wanted, and only for the assets that are: `count` of them, always the same for one `seed`.
    """

    assets: pd.Index
    meaning: Meaning
    count: int
    seed: int
    joint: Joint | None = None
    paths: Float[Tensor, "asset scenario"] | None = None

    def simple_returns(self, assets: pd.Index, memory_bytes: int) -> Float[Tensor, "held scenario"]:
        """The changes in price of some `assets`, on the device that holds the scenarios."""
        table_bytes = 8 * len(assets) * self.count
        needed = table_bytes + (MIXTURE_BYTES + SCENARIO_BYTES) * self.count * (self.paths is None)
        require_memory(needed, memory_bytes, f"a table of {self.count:,} scenarios of {len(assets):,} assets")
        rows = torch.from_numpy(self.assets.get_indexer(assets))
        if self.paths is not None:
            return self.meaning.log_to_simple(self.paths[rows.to(self.paths.device)])
        assert self.joint is not None
        device = self.joint.mean.device
        joint, mixtures = self.joint.take(rows.to(device)), Mixtures.draw(self.count, self.seed, device)
        residuals = joint.residuals(mixtures, memory_bytes - table_bytes)[:, 0]
        return self.meaning.log_to_simple(residuals.mul_(joint.scale).add_(joint.mean))

    def frame(self, memory_bytes: int) -> pd.DataFrame:
        """A row a scenario, and a column an asset. An asset's draws are its own, so a few are drawn at a time."""
        spare = memory_bytes - (MIXTURE_BYTES + SCENARIO_BYTES) * self.count
        size, values = max(1, spare // (16 * self.count)), np.empty((self.count, len(self.assets)), order="F")
        for start in range(0, len(self.assets), size):
            part = slice(start, start + size)
            values[:, part] = self.simple_returns(self.assets[part], memory_bytes).cpu().numpy().T
        return pd.DataFrame(values, pd.RangeIndex(self.count, name="scenario"), self.assets, copy=False)


class BookScenarios:
    """A book of `amounts`, and the simple `returns` of its holdings in each scenario.

    Attributes
    ----------
    losses
        ``[level, 2]``: the book's value at risk and expected shortfall, as the sums of the holdings' parts.
    """

    def __init__(
        self, returns: Float[Tensor, "held scenario"], amounts: pd.Series, levels: tuple[float, ...]
    ) -> None:
        self.returns, self.amounts, self.levels = returns, amounts, levels
        self._held = torch.tensor(amounts.to_numpy(float), device=returns.device)
        self._marginal = measures.marginal_losses(returns, self._held, levels)
        self.losses = (self._marginal @ self._held).cpu().numpy()

    def contributions(self, horizon: int) -> pd.DataFrame:
        """A row per holding and level, as `Prediction` describes it."""
        side, assets, weights = self._held.sign(), self.amounts.index, self.amounts.to_numpy(float)
        alone = measures.losses_of_each(self.returns, side, self.levels)[:, 0]
        adverse_move = (-side * alone).cpu().numpy()
        marginal_var, marginal_es = self._marginal.cpu().numpy().swapaxes(0, 1)
        with np.errstate(invalid="ignore"):
            share = weights * marginal_es / self.losses[:, 1:]
        by_level = {
            "var": weights * marginal_var,
            "es": weights * marginal_es,
            "share": share,
            "marginal_es": marginal_es,
            "adverse_move": adverse_move,
        }
        labels = {
            "asset": assets.repeat(len(self.levels)),
            "weight": weights.repeat(len(self.levels)),
            "level": np.tile(self.levels, len(assets)),
            "horizon": horizon,
        }
        return pd.DataFrame(labels | {name: values.T.ravel() for name, values in by_level.items()})

    def best_trades(self) -> pd.DataFrame:
        """At each level, the trade in one holding that cuts the expected shortfall most."""
        trades = [
            measures.best_trade(self.returns, self._held, level, marginal * self._held)
            for level, marginal in zip(self.levels, self._marginal[:, 1], strict=True)
        ]
        asset, change, after = (torch.stack(column).cpu().numpy() for column in zip(*trades, strict=True))
        columns = {"level": self.levels, "asset": self.amounts.index[asset], "trade": change}
        return pd.DataFrame(columns | {"es": self.losses[:, 1], "es_after": after})
