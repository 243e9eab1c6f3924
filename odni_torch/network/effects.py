"""The paper's fit of one market. Few of its effects are positive, so only those are kept."""

from collections.abc import Iterable
from dataclasses import dataclass
from functools import cached_property

import numpy as np
import pandas as pd
import torch
from scipy.sparse import csr_array
from torch import Tensor

from odni_torch.core import weights as equations
from odni_torch.core.solve import Solution
from odni_torch.network.pairs import Pairs


@dataclass(frozen=True, eq=False)
class Effects:
    """Channels are numbered over all assets: upper tails, then lower tails. Tensors are on the CPU."""

    pairs: Pairs
    lags: int
    epsilon: Tensor  # [channel]; NaN where not fitted
    converged: Tensor  # [channel]
    index: Tensor  # [effect, (target channel, lag position, source channel)], where P_eff > 0
    p_eff: Tensor  # [effect]
    p_cond: Tensor  # [effect]

    @classmethod
    def of(cls, tiles: Iterable[tuple[Tensor, Solution]], pairs: Pairs, assets: int, lags: int) -> "Effects":
        """From each tile of target channels, with its solution."""
        channels = 2 * assets
        epsilon = torch.full((channels,), torch.nan, dtype=torch.float64, device="cpu")
        converged = torch.ones(channels, dtype=torch.bool, device="cpu")
        pieces = []
        for tile, solution in tiles:
            place = tile.cpu()
            epsilon[place], converged[place] = solution.epsilon[0].cpu(), solution.converged[0].cpu()
            row, column, p_eff, p_cond = solution.positive()
            index = torch.stack([tile[row], column // channels, column % channels], -1).int()
            pieces.append([part.cpu() for part in (index, p_eff, p_cond)])
        return cls(pairs, lags, epsilon, converged, *map(torch.cat, zip(*pieces, strict=True)))

    @property
    def target_channels(self) -> np.ndarray:
        return np.r_[self.pairs.targets, self.pairs.targets + len(self.epsilon) // 2]

    @property
    def p_edge(self) -> Tensor:
        return equations.edge_probability(self.p_eff, self.p_cond)

    @cached_property
    def weights(self) -> Tensor:
        """Eq. 17 for each effect."""
        return equations.channel_weights(self.p_eff, self.p_cond, self.epsilon[self.index[:, 0]])

    def dense(self, values: Tensor) -> np.ndarray:
        """A value for each effect as ``[target channel, (lag, source channel)]``."""
        rows, channels = self.target_channels, len(self.epsilon)
        target, lag, source = self.index.numpy().T
        matrix = np.zeros((len(rows), self.lags * channels))
        matrix[rows.searchsorted(target), lag * channels + source] = values.numpy()
        return matrix

    @cached_property
    def pair_weights(self) -> csr_array:
        """Eq. 20 as ``[target, source]``; with several lags, each pair's largest."""
        return self._over_lags(equations.pair_weights(self._blocks[1], -1))

    def channel_weights(self, channel: int) -> csr_array:
        """Eq. 17 between different assets, for one of the four channels."""
        return self._over_lags(self._blocks[1][:, channel])

    def same_and_cross(self) -> list[csr_array]:
        """Eqs. 18 and 19."""
        return [self._over_lags(values) for values in equations.same_and_cross(self._blocks[1], -1)]

    def at(self, numbers: np.ndarray, lag: np.ndarray | int) -> Tensor:
        """The four channel weights of pairs at lag positions, as ``[pair, 4]``."""
        keys, blocks = self._blocks
        position = pd.Index(keys).get_indexer(numbers * self.lags + lag)
        return torch.cat([blocks, blocks.new_zeros(1, 4)])[torch.from_numpy(position)]

    @cached_property
    def _blocks(self) -> tuple[np.ndarray, Tensor]:
        """Each (pair, lag) that has any weight, as ``pair * lags + lag``, and its four channel weights."""
        assets = len(self.epsilon) // 2
        row, lag, column = self.index.long().numpy().T
        (target_tail, target), (source_tail, source) = divmod(row, assets), divmod(column, assets)
        kept = (target != source) & np.isin(source, self.pairs.sources)
        keys = self.pairs.numbers(source, target) * self.lags + lag
        keys, position = np.unique(keys[kept], return_inverse=True)
        blocks = self.weights.new_zeros(len(keys), 2, 2)
        blocks.numpy()[position, target_tail[kept], source_tail[kept]] = self.weights.numpy()[kept]
        return keys, equations.by_channel(blocks)[..., 0, 0]

    def _over_lags(self, values: Tensor) -> csr_array:
        numbers, first = np.unique(self._blocks[0] // self.lags, return_index=True)
        largest = np.maximum.reduceat(values.numpy(), first)
        matrix = csr_array((largest, np.unravel_index(numbers, self.pairs.shape)), self.pairs.shape)
        matrix.eliminate_zeros()
        return matrix
