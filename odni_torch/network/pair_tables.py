"""Tables of pairs: their tests, and the rules that select links."""

import dataclasses
from collections.abc import Hashable
from functools import cached_property
from statistics import NormalDist
from typing import Any

import numpy as np
import pandas as pd
import torch

from odni_torch.core import weights as equations
from odni_torch.core.discoveries import by_weight, p_values, q_of_descending, q_values, share_of
from odni_torch.core.significance import TESTS_PER_DEPTH
from odni_torch.core.weights import CHANNELS
from odni_torch.data.frames import locate
from odni_torch.errors import require
from odni_torch.network.matrices import Matrices
from odni_torch.options.infer import InferOptions

_RULES = ("fdr", "threshold", "top", "share")
_LABELS = pd.Index(list(CHANNELS))
_LEADING = ["source", "target", "channel", "lag", "weight", "lift", "events", "p_value", "q_value"]


class PairTables(Matrices):
    """Pairs are flat positions in ``record.score``.

    Where a method takes `**rule`, that is one of fdr, threshold, top and share, in place of the network's own.
    """

    @property
    def pair_count(self) -> int:
        """How many ordered pairs were tested."""
        return self.record.score.size - len(np.intersect1d(self.record.targets, self.record.sources))

    def edges(self, *, source: Hashable = None, target: Hashable = None, **rule: Any) -> pd.DataFrame:
        """The links, best supported first; optionally only those out of `source` or into `target`."""
        chosen = self._rule(rule)
        pairs = self._selected(chosen)
        pairs = (
            pairs[np.isin(pairs, self._pairs_of(source, target))]
            if (source, target) != (None, None)
            else pairs
        )
        return self._pair_table(pairs)

    def pairs(self, *, source: Hashable = None, target: Hashable = None) -> pd.DataFrame:
        """The columns of `edges` for every ordered pair of different assets, selected or not."""
        return self._pair_table(self._pairs_of(source, target))

    def channels(self) -> pd.DataFrame:
        """A row per pair and channel, with q-values in the family of all channel tests.

        Beyond 500,000 pairs, only about that many, those of smallest p-value, are listed.
        """
        detailed = self.record.detailed
        detailed = detailed[np.not_equal(*self._ends(detailed))]
        return self._channel_table(np.repeat(detailed, 4), np.tile(np.arange(4), len(detailed)))

    def channel_edges(self, **rule: Any) -> pd.DataFrame:
        """The four channel networks' links. A rule by weight applies to each channel on its own."""
        chosen = self._rule(rule)
        if chosen.rule == "fdr":
            row, channel = np.nonzero(self._channel_q <= chosen.fdr)
            return self._channel_table(self.record.detailed[row], channel)
        picks = [self._by_weight(self._over_lags(self._blocks[1][:, c]), chosen) for c in range(4)]
        return self._channel_table(np.concatenate(picks), np.repeat(np.arange(4), [len(p) for p in picks]))

    def lag_profiles(self, **rule: Any) -> pd.DataFrame:
        """A row per link and lag: its weight, lift and p-value there, given the target's other sources."""
        links, count = self._ranked(self._selected(self._rule(rule))), len(self.lags)
        pairs, lag = np.repeat(links, count), np.tile(np.arange(count), len(links))
        _, depth, channel = self._tests(pairs)
        tests = TESTS_PER_DEPTH * len(self.record.options.depths)
        return self._table(
            pairs,
            channel,
            lag,
            depth,
            weight=equations.pair_weights(self._weights_at(pairs, lag), -1).numpy(),
            p_value=_p(self._detail(self.record.by_lag, pairs, lag), tests),
        )

    def _rule(self, rule: dict[str, Any]) -> InferOptions:
        require(set(rule) <= set(_RULES), f"unknown option among {', '.join(rule)}. Use {', '.join(_RULES)}.")
        require(len(rule) <= 1, f"{' and '.join(rule)} are rival selection rules. Give one of them.")
        cleared: dict[str, Any] = dict.fromkeys(_RULES[1:]) if rule else {}
        return dataclasses.replace(self.record.options, **(cleared | rule))

    def _selected(self, rule: InferOptions) -> np.ndarray:
        if rule.rule != "fdr":
            return self._by_weight(self.sparse_weights, rule)
        if rule.fdr == 1:
            return self._pairs_of(None, None)
        scores, q = self._q_steps
        return np.flatnonzero(self.record.score >= scores[q <= rule.fdr].min(initial=np.inf))

    def _by_weight(self, weights: Any, rule: InferOptions) -> np.ndarray:
        if rule.threshold == 0:
            return self._pairs_of(None, None)
        entries = weights.tocoo()
        count = rule.top or share_of(self.pair_count, rule.share or 1)
        kept = by_weight(torch.from_numpy(np.r_[entries.data, 0])[None], rule.threshold, count)[
            0, :-1
        ].numpy()
        return np.ravel_multi_index(entries.coords, weights.shape)[kept]

    @property
    def _tests_per_channel(self) -> int:
        return len(self.lags) * len(self.record.options.depths)

    @cached_property
    def _q_steps(self) -> tuple[np.ndarray, np.ndarray]:
        """The q-value as a step function of the score: ascending scores at which it falls, and its values."""
        tests = TESTS_PER_DEPTH * self._tests_per_channel
        scores = self.record.score[self.record.score > NormalDist().inv_cdf(1 - 1 / tests)]  # p < 1
        scores.sort()
        q = q_of_descending(p_values(torch.from_numpy(scores), tests), self.pair_count).numpy()
        falls = np.flatnonzero(np.diff(q, prepend=1) < 0)
        return np.r_[np.float32(-np.inf), scores[falls]], np.r_[1, q[falls]]

    @cached_property
    def _channel_q(self) -> np.ndarray:
        p = p_values(torch.from_numpy(self.record.by_channel), self._tests_per_channel)
        return q_values(p.flatten(), 4 * self.pair_count).view_as(p).numpy()

    def _pairs_of(self, source: Hashable, target: Hashable) -> np.ndarray:
        record = self.record
        rows, columns = (
            np.arange(len(among)) if name is None else locate(self.assets[among], [name], what)
            for name, among, what in ((target, record.targets, "target"), (source, record.sources, "source"))
        )
        flat = rows[:, None] * len(record.sources) + columns
        return flat[record.targets[rows, None] != record.sources[columns]]

    def _ends(self, pairs: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        row, column = divmod(pairs, len(self.record.sources))
        return self.record.sources[column], self.record.targets[row]

    def _tests(self, pairs: np.ndarray) -> tuple[np.ndarray, ...]:
        return np.unravel_index(self.record.test.flat[pairs], (len(self.lags), len(self.record.events), 4))

    def _detail(self, values: np.ndarray, pairs: np.ndarray, column: np.ndarray) -> np.ndarray:
        row = pd.Index(self.record.detailed).get_indexer(pairs)
        return np.where(row < 0, np.nan, values[row, column])

    def _ranked(self, pairs: np.ndarray) -> np.ndarray:
        return pairs[np.argsort(-self.record.score.flat[pairs], kind="stable")]

    def _pair_table(self, pairs: np.ndarray) -> pd.DataFrame:
        pairs = self._ranked(pairs)
        score, (lag, depth, channel), (steps, q) = (
            self.record.score.flat[pairs],
            self._tests(pairs),
            self._q_steps,
        )
        weights = self.sparse_weights[np.unravel_index(pairs, self.record.score.shape)] if len(pairs) else []
        table = self._table(
            pairs,
            channel,
            lag,
            depth,
            weight=np.asarray(weights, float),
            p_value=_p(score, TESTS_PER_DEPTH * self._tests_per_channel),
            q_value=q[steps.searchsorted(score, "right") - 1],
        )
        expected = self._detail(self.record.expected[:, None], pairs, np.zeros_like(pairs))
        table.insert(len(_LEADING), "adjusted_lift", table["events"] / expected.astype(float))
        return table

    def _channel_table(self, pairs: np.ndarray, channel: np.ndarray) -> pd.DataFrame:
        score = self._detail(self.record.by_channel, pairs, channel)
        order = np.argsort(-score, kind="stable")
        pairs, channel, score = pairs[order], channel[order], score[order]
        lag, depth, _ = self._tests(pairs)
        by_lag = [self._weights_at(pairs, np.full_like(pairs, each)) for each in range(len(self.lags))]
        return self._table(
            pairs,
            channel,
            lag,
            depth,
            weight=torch.stack(by_lag).amax(0).numpy()[np.arange(len(pairs)), channel],
            p_value=_p(score, self._tests_per_channel),
            q_value=self._detail(self._channel_q, pairs, channel),
        )

    def _table(
        self,
        pairs: np.ndarray,
        channel: np.ndarray,
        lag: np.ndarray,
        depth: np.ndarray,
        **figures: np.ndarray,
    ) -> pd.DataFrame:
        record, (source, target), lags = self.record, self._ends(pairs), np.array(self.lags)[lag]
        columns = {
            "source": self.assets[source],
            "target": self.assets[target],
            "channel": _LABELS[channel],
            "lag": lags,
            **figures,
            **self._tallies.columns(source, target, channel, lag, depth),
            "days": self._tallies.shared_days(source, target, lag),
            "tail": np.array([sum(record.options.sides(each)) for each in record.options.depths])[depth],
        }
        if len(record.hours):
            columns["overlap"] = record.hours[source, 1] - 1440 * lags > record.hours[target, 0]
        leading = {name: columns[name] for name in _LEADING if name in columns}
        return pd.DataFrame(leading | columns, copy=False)


def _p(scores: np.ndarray, tests: int) -> np.ndarray:
    return p_values(torch.from_numpy(scores), tests).numpy()
