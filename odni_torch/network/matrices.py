"""The paper's matrices with their labels: rows are targets and columns are sources."""

from dataclasses import dataclass

import numpy as np
import pandas as pd
from scipy.sparse import csr_array

from odni_torch.network.pairs import Pairs

TAILS = ("POS", "NEG")


@dataclass(frozen=True, eq=False)
class MatrixLabels:
    assets: pd.Index
    pairs: Pairs
    lags: tuple[int, ...]

    @property
    def targets(self) -> pd.Index:
        return self.assets[self.pairs.targets].rename("target")

    @property
    def sources(self) -> pd.Index:
        return self.assets[self.pairs.sources].rename("source")

    def by_asset(self, matrix: csr_array) -> pd.DataFrame:
        return pd.DataFrame(matrix.toarray(), self.targets, self.sources, copy=False)

    def by_channel(self, matrix: np.ndarray) -> pd.DataFrame:
        """Rows are (tail, asset); with several lags, columns are (lag, tail, asset)."""
        columns = pd.MultiIndex.from_product([self.lags, TAILS, self.assets], names=["lag", "tail", "asset"])
        columns = columns if self.lags[1:] else columns.droplevel("lag")
        return pd.DataFrame(matrix, channel_labels(self.targets), columns, copy=False)


def channel_labels(assets: pd.Index) -> pd.MultiIndex:
    return pd.MultiIndex.from_product([TAILS, assets], names=["tail", "asset"])
