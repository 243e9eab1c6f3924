"""The ODNI paper's matrices, as attributes of a network."""

from functools import cached_property

import numpy as np
import pandas as pd
import torch
from scipy.sparse import csr_array

from odni_torch.core.weights import CHANNELS
from odni_torch.network.effects import Effects
from odni_torch.network.events import Events
from odni_torch.options.infer import InferOptions

TAILS = ("POS", "NEG")


class PaperMatrices:
    """The part of `Network` that labels the paper's quantities. Each is built when first read."""

    options: InferOptions
    assets: pd.Index
    dates: pd.Index
    _events: Events
    _effects: Effects

    @property
    def targets(self) -> pd.Index:
        """The assets whose links in were tested."""
        return self.assets[self._effects.pairs.targets].rename("target")

    @property
    def sources(self) -> pd.Index:
        """The assets whose links out were tested."""
        return self.assets[self._effects.pairs.sources].rename("source")

    @cached_property
    def events(self) -> pd.DataFrame:
        """Whether each day is in each asset's upper (POS) or lower (NEG) tail (Eq. 7)."""
        return pd.DataFrame(
            self._events.flags(self.options.fit_position), self.dates, _channel_labels(self.assets)
        )

    @cached_property
    def observed(self) -> pd.DataFrame:
        """Which returns were present."""
        return pd.DataFrame(self._events.observed(), self.dates, self.assets)

    @cached_property
    def epsilon(self) -> pd.Series:
        """How often each target has a tail day that no source explains (Eq. 14)."""
        rates = self._effects.epsilon.numpy()[self._effects.target_channels]
        return pd.Series(rates, _channel_labels(self.targets), name="epsilon")

    @cached_property
    def p_cond(self) -> pd.DataFrame:
        """How often the target has a tail day right after the source does (Eq. 8)."""
        lagged = self._events.lagged(self.options.fit_position)
        counts = lagged.counts(torch.from_numpy(self._effects.target_channels))
        return self._by_channel(counts.p_cond[0, :, lagged.columns].numpy())

    @cached_property
    def p_edge(self) -> pd.DataFrame:
        """The share of those days that the fit credits to the source (Eq. 13)."""
        return self._by_channel(self._effects.dense(self._effects.p_edge))

    @cached_property
    def p_eff(self) -> pd.DataFrame:
        """The probability that a source's tail day triggers the target's: `p_cond` times `p_edge` (Eq. 15)."""
        return self._by_channel(self._effects.dense(self._effects.p_eff))

    @cached_property
    def channel_weights(self) -> pd.DataFrame:
        """`p_cond` above the spontaneous rate, times `p_edge` (Eq. 17)."""
        return self._by_channel(self._effects.dense(self._effects.weights))

    @cached_property
    def channel_networks(self) -> dict[str, pd.DataFrame]:
        """`channel_weights` between different assets, for each of the four channels."""
        matrices = map(self._effects.channel_weights, range(4))
        return dict(zip(CHANNELS, map(self._by_asset, matrices), strict=True))

    @cached_property
    def same_tail(self) -> pd.DataFrame:
        """The weight of rise after rise plus fall after fall (Eq. 18)."""
        return self._by_asset(self._effects.same_and_cross()[0])

    @cached_property
    def cross_tail(self) -> pd.DataFrame:
        """The weight of fall after rise plus rise after fall (Eq. 19)."""
        return self._by_asset(self._effects.same_and_cross()[1])

    @cached_property
    def weights(self) -> pd.DataFrame:
        """The paper's score: the larger of `same_tail` and `cross_tail` (Eq. 20), at the pair's best lag."""
        return self._by_asset(self._effects.pair_weights)

    @property
    def sparse_weights(self) -> csr_array:
        """`weights` as a SciPy sparse array."""
        return self._effects.pair_weights

    def _by_asset(self, matrix: csr_array) -> pd.DataFrame:
        return pd.DataFrame(matrix.toarray(), self.targets, self.sources, copy=False)

    def _by_channel(self, matrix: np.ndarray) -> pd.DataFrame:
        """Rows are (tail, asset); with several lags, columns are (lag, tail, asset)."""
        lags = self._events.timing.lags
        columns = pd.MultiIndex.from_product([lags, TAILS, self.assets], names=["lag", "tail", "asset"])
        columns = columns if lags[1:] else columns.droplevel("lag")
        return pd.DataFrame(matrix, _channel_labels(self.targets), columns, copy=False)


def _channel_labels(assets: pd.Index) -> pd.MultiIndex:
    return pd.MultiIndex.from_product([TAILS, assets], names=["tail", "asset"])
