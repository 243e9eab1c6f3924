"""The paper's matrices, kept sparse and made dense on request."""

from functools import cached_property

import numpy as np
import pandas as pd
import torch
from scipy.sparse import csr_array
from torch import Tensor

from odni_torch.core import weights as equations
from odni_torch.core.weights import CHANNELS
from odni_torch.network.record import Record
from odni_torch.network.tallies import Tallies

TAILS = ("POS", "NEG")


class Matrices:
    """Labelled views of the fit. Rows are targets and columns sources; each is built when first read."""

    def __init__(self, record: Record) -> None:
        self.record = record
        self._tallies = Tallies(record)

    @property
    def assets(self) -> pd.Index:
        return self.record.assets

    @property
    def lags(self) -> tuple[int, ...]:
        """The lags that competed, with 0 first where closing times were given."""
        return self._tallies.timing.lags

    @cached_property
    def events(self) -> pd.DataFrame:
        """Tail events at the fitted depth (Eq. 7), with columns (tail, asset)."""
        flags = self._tallies.unpacked(self.record.events[self.record.options.fit_position])
        return pd.DataFrame(flags, self.record.dates, self._channel_labels(slice(None)))

    @cached_property
    def observed(self) -> pd.DataFrame:
        """Which returns were present."""
        return pd.DataFrame(self._tallies.unpacked(self.record.observed), self.record.dates, self.assets)

    @cached_property
    def epsilon(self) -> pd.Series:
        """Spontaneous rates (Eq. 14), by (tail, asset)."""
        rates = self.record.epsilon[self._channels_of(self.record.targets)]
        return pd.Series(rates, self._channel_labels(self.record.targets), name="epsilon")

    @cached_property
    def p_cond(self) -> pd.DataFrame:
        """Eq. 8, by (tail, asset); with several lags, columns are (lag, tail, asset)."""
        rows = torch.from_numpy(self._channels_of(self.record.targets))
        lagged = self._tallies.lagged(self.record.options.fit_position)
        return self._channel_frame(lagged.counts(rows).p_cond[0, :, lagged.columns].numpy())

    @cached_property
    def p_edge(self) -> pd.DataFrame:
        """Eq. 13, labelled as `p_cond`."""
        return self._scattered(equations.edge_probability(*torch.from_numpy(self.record.effect_values).T))

    @cached_property
    def p_eff(self) -> pd.DataFrame:
        """Eq. 15, labelled as `p_cond`."""
        return self._scattered(torch.from_numpy(self.record.effect_values[:, 0]))

    @cached_property
    def channel_weights(self) -> pd.DataFrame:
        """Eq. 17, labelled as `p_cond`."""
        return self._scattered(self._effect_weights)

    @cached_property
    def channel_networks(self) -> dict[str, pd.DataFrame]:
        """Eq. 17 between different assets, for each of the four channels."""
        return {
            label: self._frame(self._over_lags(self._blocks[1][:, c])) for c, label in enumerate(CHANNELS)
        }

    @cached_property
    def same_tail(self) -> pd.DataFrame:
        """Eq. 18."""
        return self._frame(self._over_lags(equations.same_and_cross(self._blocks[1], -1)[0]))

    @cached_property
    def cross_tail(self) -> pd.DataFrame:
        """Eq. 19."""
        return self._frame(self._over_lags(equations.same_and_cross(self._blocks[1], -1)[1]))

    @cached_property
    def sparse_weights(self) -> csr_array:
        """Eq. 20 as a SciPy sparse array; with several lags, each pair's largest."""
        return self._over_lags(equations.pair_weights(self._blocks[1], -1))

    @cached_property
    def weights(self) -> pd.DataFrame:
        """Eq. 20."""
        return self._frame(self.sparse_weights)

    @cached_property
    def _effect_weights(self) -> Tensor:
        epsilon = torch.from_numpy(self.record.epsilon[self.record.effect_index[:, 0]])
        p_eff, p_cond = torch.from_numpy(self.record.effect_values).T
        return equations.channel_weights(p_eff, p_cond, epsilon)

    @cached_property
    def _blocks(self) -> tuple[np.ndarray, Tensor]:
        """Each (pair, lag) that has any weight, as ``flat pair * lags + lag``, and its four channel weights."""
        record, count = self.record, len(self.assets)
        row, lag, column = record.effect_index.astype(int).T
        (target_tail, target), (source_tail, source) = divmod(row, count), divmod(column, count)
        kept = (target != source) & np.isin(source, record.sources)
        pair = record.targets.searchsorted(target) * len(record.sources) + record.sources.searchsorted(source)
        keys, position = np.unique((pair * len(self.lags) + lag)[kept], return_inverse=True)
        blocks = np.zeros((len(keys), 2, 2))
        blocks[position, target_tail[kept], source_tail[kept]] = self._effect_weights.numpy()[kept]
        return keys, equations.by_channel(torch.from_numpy(blocks))[..., 0, 0]

    def _weights_at(self, pair: np.ndarray, lag: np.ndarray) -> Tensor:
        """The four channel weights of flat pairs at lag positions."""
        keys, blocks = self._blocks
        position = pd.Index(keys).get_indexer(pair * len(self.lags) + lag)
        return torch.cat([blocks, blocks.new_zeros(1, 4)])[torch.from_numpy(position)]

    def _over_lags(self, values: Tensor) -> csr_array:
        pairs, first = np.unique(self._blocks[0] // len(self.lags), return_index=True)
        largest = np.maximum.reduceat(values.numpy(), first)
        shape = self.record.score.shape
        matrix = csr_array((largest, np.unravel_index(pairs, shape)), shape)
        matrix.eliminate_zeros()
        return matrix

    def _frame(self, matrix: csr_array) -> pd.DataFrame:
        rows, columns = self.assets[self.record.targets], self.assets[self.record.sources]
        return pd.DataFrame(matrix.toarray(), rows.rename("target"), columns.rename("source"), copy=False)

    def _channels_of(self, assets: np.ndarray) -> np.ndarray:
        return np.r_[assets, assets + len(self.assets)]

    def _channel_labels(self, assets: np.ndarray | slice) -> pd.MultiIndex:
        return pd.MultiIndex.from_product([TAILS, self.assets[assets]], names=["tail", "asset"])

    def _scattered(self, values: Tensor) -> pd.DataFrame:
        rows, channels = self._channels_of(self.record.targets), 2 * len(self.assets)
        target, lag, source = self.record.effect_index.T
        dense = np.zeros((len(rows), len(self.lags) * channels))
        dense[rows.searchsorted(target), lag * channels + source] = values.numpy()
        return self._channel_frame(dense)

    def _channel_frame(self, dense: np.ndarray) -> pd.DataFrame:
        columns = pd.MultiIndex.from_product([self.lags, TAILS, self.assets], names=["lag", "tail", "asset"])
        columns = columns if self.lags[1:] else columns.droplevel("lag")
        return pd.DataFrame(dense, self._channel_labels(self.record.targets), columns, copy=False)
