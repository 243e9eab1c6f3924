"""The table of scenarios behind a prediction."""

from dataclasses import dataclass

import numpy as np
import pandas as pd
import torch
from jaxtyping import Float
from torch import Tensor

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
        mixtures = Mixtures.draw(self.count, self.seed, device)
        returns = self.joint.take(rows.to(device)).returns(mixtures, memory_bytes - table_bytes)
        return self.meaning.log_to_simple(returns[:, 0])

    def frame(self, memory_bytes: int) -> pd.DataFrame:
        """A row a scenario, and a column an asset. An asset's draws are its own, so a few are drawn at a time."""
        spare = memory_bytes - (MIXTURE_BYTES + SCENARIO_BYTES) * self.count
        size, values = max(1, spare // (16 * self.count)), np.empty((self.count, len(self.assets)), order="F")
        for start in range(0, len(self.assets), size):
            part = slice(start, start + size)
            values[:, part] = self.simple_returns(self.assets[part], memory_bytes).cpu().numpy().T
        return pd.DataFrame(values, pd.RangeIndex(self.count, name="scenario"), self.assets, copy=False)
