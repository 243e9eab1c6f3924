"""The link test of one market, kept small enough for thousands of assets."""

from collections.abc import Iterable
from dataclasses import dataclass
from functools import cached_property
from statistics import NormalDist

import numpy as np
import pandas as pd
import torch
from torch import Tensor

from odni_torch.core.discoveries import ascending_q_values, p_values, q_values
from odni_torch.core.indicators import positions
from odni_torch.network.evidence import Evidence
from odni_torch.network.pairs import Pairs
from odni_torch.network.pipeline import Pipeline
from odni_torch.network.selection import Rule

# Per-channel and per-lag scores are kept for about this many pairs, those of smallest p-value.
DETAILED_PAIRS = 500_000
# The usual false discovery rate. Ranking only the pairs that could pass it saves sorting millions.
_STRONG = 0.05
_DETAILS = ("expected", "by_channel", "by_lag", "by_size")


@dataclass(frozen=True, eq=False)
class Scores:
    """Normal scores, on the CPU. Only `best` and `test` grow with all pairs. Methods take pairs by number."""

    pairs: Pairs
    lags: int
    depths: int
    tests_per_pair: int
    tests_per_channel: int
    failed: Tensor  # [target]
    best: Tensor  # [pair]: the best test's score
    test: Tensor  # [pair]: its (lag, depth, channel) positions as one number
    detailed: Tensor  # ascending numbers of the pairs that have the three below
    expected: Tensor  # [detailed]: events that volatility alone predicts in the best channel
    by_channel: Tensor  # [detailed, 4]
    by_lag: Tensor  # [detailed, lag]
    # A network stored in format version 1 has neither of these.
    days: Tensor | None = None  # [target]: those that the test could use
    twins: Tensor | None = None  # [twin, (target position, source, its near twin)], a link's best first
    # And one stored in version 1 or 2 has not this.
    by_size: Tensor | None = None  # [detailed]: the best score of size or excess alone

    @classmethod
    def of(cls, tiles: Iterable[Evidence], pairs: Pairs, pipeline: Pipeline) -> "Scores":
        """From the evidence of each tile of targets in turn."""
        lags, depths = len(pipeline.timing.lags), len(pipeline.options.depths)
        total, all_sources = pairs.shape[0] * pairs.shape[1], torch.from_numpy(pairs.sources)
        best = torch.empty(total, dtype=torch.float32, device="cpu")
        test = torch.empty(
            total, dtype=torch.uint8 if 4 * lags * depths <= 256 else torch.int16, device="cpu"
        )
        # The score at which a pair's p-value is the share of pairs that keep their details.
        share = DETAILED_PAIRS / total
        least = -np.inf if share >= 1 else -NormalDist().inv_cdf(share / pipeline.tests_per_pair)
        start, pieces = 0, []
        for tile in tiles:
            sources = all_sources.to(tile.score.device)
            asked = sources if len(sources) < tile.score.shape[-1] else slice(None)
            codes = (tile.lag.to(test.dtype) * depths + tile.depth) * 4 + tile.channel
            score = tile.score[0][:, asked]
            span = slice(start, start + score.numel())
            best[span], test[span] = score.flatten().cpu(), codes[0][:, asked].flatten().cpu()
            kept = positions(score >= least)
            row, column = kept // len(sources), kept % len(sources)
            piece = {name: getattr(tile, name)[0, row, sources[column]] for name in _DETAILS}
            piece["detailed"] = start + kept
            piece |= {
                "failed": tile.failed[0],
                "days": tile.days[0],
                "twins": _twins(tile, start // len(sources)),
            }
            pieces.append({name: part.cpu() for name, part in piece.items()})
            start = span.stop
        joined = {name: torch.cat([piece[name] for piece in pieces]) for name in pieces[0]}
        per_pair, per_channel = pipeline.tests_per_pair, pipeline.tests_per_channel
        return cls(pairs, lags, depths, per_pair, per_channel, best=best, test=test, **joined)

    def ranked(self, numbers: np.ndarray) -> np.ndarray:
        """The pairs, the best supported first."""
        return numbers[np.argsort(-self.best.numpy()[numbers], kind="stable")]

    def strongest(self, count: int) -> np.ndarray:
        numbers = self.best.topk(min(count, len(self.best))).indices.numpy()
        return numbers[np.not_equal(*self.pairs.ends(numbers))]

    def best_test(self, numbers: np.ndarray) -> tuple[np.ndarray, ...]:
        """The lag, depth and channel of each pair's best test, as positions."""
        return np.unravel_index(self.test.numpy()[numbers], (self.lags, self.depths, 4))

    def p_value(self, numbers: np.ndarray) -> np.ndarray:
        return p_values(self.best[numbers], self.tests_per_pair).numpy()

    def q_value(self, numbers: np.ndarray) -> np.ndarray:
        best, (scores, q) = self.best[numbers], self._strong_steps
        if (best < self._least_passing(Rule("fdr", _STRONG))).any():
            scores, q = self._all_steps
        return q[torch.searchsorted(scores, best, right=True) - 1].numpy()

    def selected(self, rule: Rule) -> np.ndarray:
        """The numbers of the pairs that pass a false discovery rate."""
        numbers = np.flatnonzero(self.best.numpy() >= self._least_passing(rule))
        return numbers[np.not_equal(*self.pairs.ends(numbers))]

    def twins_of(self, numbers: np.ndarray) -> dict[int, list[int]]:
        """For those of the pairs that have any, the assets that would have done as well as the source."""
        found: dict[int, list[int]] = {}
        if self.twins is not None:
            row, source, twin = self.twins.numpy().T
            pair = self.pairs.numbers(source, self.pairs.targets[row])
            wanted = np.isin(source, self.pairs.sources) & np.isin(pair, numbers)
            for number, asset in dict.fromkeys(
                zip(pair[wanted].tolist(), twin[wanted].tolist(), strict=True)
            ):
                found.setdefault(number, []).append(asset)
        return found

    def expected_events(self, numbers: np.ndarray) -> np.ndarray:
        return self._detail(self.expected[:, None], numbers, 0).double().numpy()

    def size_score(self, numbers: np.ndarray) -> np.ndarray:
        """Each pair's best score in the tests that ignore which way the target moves; NaN if not kept."""
        if self.by_size is None:
            return np.full(len(numbers), np.nan)
        return self._detail(self.by_size[:, None], numbers, 0).double().numpy()

    def lag_p_value(self, numbers: np.ndarray, lag: np.ndarray) -> np.ndarray:
        return p_values(self._detail(self.by_lag, numbers, lag), self.tests_per_pair // self.lags).numpy()

    def channel_score(self, numbers: np.ndarray, channel: np.ndarray) -> np.ndarray:
        return self._detail(self.by_channel, numbers, channel).numpy()

    def channel_p_value(self, numbers: np.ndarray, channel: np.ndarray) -> np.ndarray:
        return p_values(self._detail(self.by_channel, numbers, channel), self.tests_per_channel).numpy()

    def channel_q_value(self, numbers: np.ndarray, channel: np.ndarray) -> np.ndarray:
        return self._detail(self._channel_q, numbers, channel).numpy()

    def selected_channels(self, rule: Rule) -> tuple[np.ndarray, np.ndarray]:
        """The pair and the channel of each channel test that passes a false discovery rate."""
        row, channel = rule.select(self._channel_q, self.pairs.count).nonzero().numpy().T
        numbers = self.detailed.numpy()[row]
        different = np.not_equal(*self.pairs.ends(numbers))
        return numbers[different], channel[different]

    def _detail(self, values: Tensor, numbers: np.ndarray, column: np.ndarray | int) -> Tensor:
        """NaN for a pair whose details were not kept."""
        row = torch.from_numpy(pd.Index(self.detailed.numpy()).get_indexer(numbers))
        return torch.nn.functional.pad(values, (0, 0, 0, 1), value=torch.nan)[row, column]

    def _least_passing(self, rule: Rule) -> float:
        scores, q = self._strong_steps if rule.value <= _STRONG else self._all_steps
        passing = scores[rule.select(q, self.pairs.count)]
        return float(passing[0]) if len(passing) else np.inf

    @cached_property
    def _strong_steps(self) -> tuple[Tensor, Tensor]:
        return self._q_steps(below=2 * _STRONG)

    @cached_property
    def _all_steps(self) -> tuple[Tensor, Tensor]:
        return self._q_steps(below=1)

    def _q_steps(self, below: float) -> tuple[Tensor, Tensor]:
        """The q-value as a step function of the score: ascending scores at which it falls, and its values.

        It is right for the q-values `below` a bound, on which no p-value above that bound has any bearing.
        """
        best = self.best.numpy()
        scores = torch.from_numpy(best[best > -NormalDist().inv_cdf(below / self.tests_per_pair)])
        scores.numpy().sort()  # NumPy's sort keeps no indices, and is many times as fast
        scores, q = ascending_q_values(scores, self.tests_per_pair, self.pairs.count)
        falls = q.diff(prepend=q.new_ones(1)) < 0
        return torch.cat([scores.new_tensor([-torch.inf]), scores[falls]]), torch.cat(
            [q.new_ones(1), q[falls]]
        )

    @cached_property
    def _channel_q(self) -> Tensor:
        p = p_values(self.by_channel, self.tests_per_channel)
        return q_values(p.flatten(), 4 * self.pairs.count).view_as(p)


def _twins(tile: Evidence, first_row: int) -> Tensor:
    row, slot, place = (tile.twins[0] >= 0).nonzero().unbind(-1)
    return torch.stack(
        [first_row + row, tile.parents[0, row, slot].long(), tile.twins[0, row, slot, place].long()], -1
    )
